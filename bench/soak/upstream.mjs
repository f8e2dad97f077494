// An upstream that has whichever fault it was last told to have, and remembers how many different writes it applied.
import { createServer } from 'node:http';
import { listen } from '../harness/loopback.mjs';
import { serve } from '../harness/processes.mjs';

const applied = new Set();
let served = 0;

function answer(response) {
  const { method, headers } = response.req;
  if (method === 'POST') applied.add(headers['idempotency-key']);
  response.end('{"ok":true}');
}
const busy = (response) => response.writeHead(503).end('{}');

const FAULTS = {
  none: answer,
  errors: busy,
  brownout: (response) => (served % 3 === 0 ? busy(response) : answer(response)),
  throttled: (response) => response.writeHead(429, { 'retry-after': served % 2 }).end('{}'),
  hang: () => {},
  slow: (response) => setTimeout(answer, served % 300, response),
  resets: (response) => response.socket.resetAndDestroy(),
  'broken bodies': (response) => response.write('{"o', () => response.destroy()),
  'one shard hangs': (response) => response.req.url.startsWith('/shard-0/') || answer(response),
  down: answer,
};
let fault = FAULTS.none;

const server = createServer((request, response) => {
  served++;
  request.resume().on('end', () => fault(response));
});
const origin = await listen(server);

function change(name) {
  fault = FAULTS[name];
  if (name === 'down') server.close().closeAllConnections();
  else if (!server.listening) server.listen(Number(new URL(origin).port), '127.0.0.1');
}

const commands = Object.fromEntries(Object.keys(FAULTS).map((name) => [name, () => change(name)]));
serve({ origin, faults: Object.keys(FAULTS) }, { ...commands, count: () => ({ applied: applied.size }) });
