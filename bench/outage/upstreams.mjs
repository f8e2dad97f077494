// Two upstreams that answer with the path they were asked for. On command, the sick one holds its requests.
import { createServer } from 'node:http';
import { listen } from '../harness/loopback.mjs';
import { serve } from '../harness/processes.mjs';
import { ROUTES, SCENARIO } from './scenario.mjs';

const answered = { healthy: 0, sick: 0 };
const sick = { duringHang: 0, waiting: 0, firstSecond: 0 };
/** The responses held back whose caller is still connected. */
const held = new Set();
let hanging = false;
let recoveredAtMs = Number.NEGATIVE_INFINITY;

function answer(route, response) {
  answered[route]++;
  setTimeout(() => response.end(response.req.url), SCENARIO.answerMs);
}

const HANDLERS = {
  healthy: (_, response) => answer('healthy', response),
  sick(_, response) {
    if (hanging) {
      sick.duringHang++;
      held.add(response.on('close', () => held.delete(response)));
      return;
    }
    if (performance.now() - recoveredAtMs < 1000) sick.firstSecond++;
    answer('sick', response);
  },
};

const origins = {};
for (const route of ROUTES) origins[route] = await listen(createServer(HANDLERS[route]));

serve(
  { origins },
  {
    hang() {
      hanging = true;
    },
    recover() {
      hanging = false;
      recoveredAtMs = performance.now();
      sick.waiting = held.size;
      for (const response of held) answer('sick', response);
    },
    report: () => ({ answered, sick }),
  },
);
