// Prints the nanoseconds per call of one contender in one case. Every result is checked, so doing less can't win.
import { equal } from 'node:assert/strict';
import { setImmediate as turn } from 'node:timers/promises';
import { CASES } from './cases.mjs';
import { CONTENDERS } from './contenders.mjs';

const [contender, name] = process.argv.slice(2);
const { inFlight, calls, expected, open = false } = CASES[name];

let failing = open;
let reached = 0;
const work = async () => {
  if (failing) throw new Error('down');
  reached++;
  return 'live';
};
const call = await CONTENDERS[contender](work, expected === 'rejected' ? undefined : () => 'fallback');
for (let i = 0; open && i < 20; i++) await call().catch(() => {});
failing = false;

async function lane(count) {
  for (let i = 0; i < count; i++) {
    let result;
    try {
      result = await call();
    } catch {
      result = 'rejected';
    }
    if (result !== expected) throw new Error(`${contender} gave ${result}, not ${expected}`);
  }
}

async function run(total) {
  // The event loop turns between batches, as it would in a service, so that timers get to run.
  for (let done = 0; done < total; done += 10_000) {
    await Promise.all(Array.from({ length: inFlight }, () => lane(10_000 / inFlight)));
    await turn();
  }
}

await run(calls / 5);
reached = 0;
const began = performance.now();
await run(calls);
const tookMs = performance.now() - began;
equal(reached, open ? 0 : calls);
console.log((tookMs * 1e6) / calls);
