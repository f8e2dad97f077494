// An upstream whose workers take requests first in, first out, and never check whether the caller is still there.
import { createServer } from 'node:http';
import { listen } from '../harness/loopback.mjs';
import { serve } from '../harness/processes.mjs';

const { workers, answerMs } = JSON.parse(process.argv[2]);
/** When each worker is next free, soonest first. Planning by these times keeps late timers from lowering the capacity. */
const freeAtMs = Array(workers).fill(0);
let received = 0;

const server = createServer(({ url }, response) => {
  received++;
  const doneAtMs = Math.max(freeAtMs.shift(), performance.now()) + answerMs;
  freeAtMs.push(doneAtMs);
  setTimeout(() => response.end(url), doneAtMs - performance.now());
});

serve({ origin: await listen(server) }, { count: () => ({ received }) });
