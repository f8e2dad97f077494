// The service under test: /healthy/… and /sick/… each pass on the answer of their own upstream.
import { createServer } from 'node:http';
import { listen } from '../harness/loopback.mjs';
import { serve } from '../harness/processes.mjs';
import { capped } from './cap.mjs';
import { CLIENTS } from './clients.mjs';
import { watchPeaks } from './peaks.mjs';
import { ROUTES, SCENARIO } from './scenario.mjs';

const { contender, isCapped, origins } = JSON.parse(process.argv[2]);
const peaks = watchPeaks();
const clients = {};
for (const route of ROUTES) clients[route] = await CLIENTS[contender](route, origins[route]);

async function handle({ url }, response) {
  try {
    response.end(await clients[url.split('/')[1]](url));
  } catch {
    response.writeHead(502).end();
  }
}

const server = createServer(isCapped ? capped(handle, SCENARIO.cap) : handle);
serve({ origin: await listen(server) }, { report: () => peaks });
