// Prints the nanoseconds per failure with a window of one kind and size.
import { deepEqual, equal, ok } from 'node:assert/strict';
import { fakeClock } from '../../dist/testing.mjs';
import { SETTINGS } from '../guards/settings.mjs';
import { benchDependency } from '../guards/switchgear.mjs';
import { chosen } from '../harness/chosen.mjs';
import { SIZES, window } from './suite.mjs';

const SPAN_MS = 60_000;
/** A lap has too few failures to open the breaker. Only they are timed. */
const LAP = { calls: 100, failures: 40 };
/** Enough to fill the larger window. Both sizes run as many, so both are as warm. */
const WARM_UP_LAPS = SIZES.large / LAP.calls;
const TIMED_LAPS = 3000;

const { id, contender } = chosen(window);
const size = SIZES[contender];
// On a real clock, the speed of the machine would decide how many calls a time window holds.
const clock = fakeClock();
const { minCalls, failureRate, slots } = SETTINGS;
// Only the fixed breaker has a window to size.
const breaker = { window: id === 'time' ? { time: SPAN_MS } : { calls: size }, minCalls, failureRate };
const guarded = benchDependency({ breaker, bulkhead: { max: slots }, clock });

// Made once, since a stack trace would cost more than all that is being compared.
const down = new Error('down');
const succeed = async () => 'live';
const fail = () => Promise.reject(down);

async function lap() {
  await clock.advance((SPAN_MS * LAP.calls) / size);
  for (let i = LAP.failures; i < LAP.calls; i++) equal(await guarded.call(succeed), 'live');
  const beganMs = performance.now();
  for (let i = 0; i < LAP.failures; i++) {
    try {
      await guarded.call(fail);
    } catch (error) {
      if (error === down) continue;
    }
    throw new Error("A call did not end in its work's error");
  }
  return performance.now() - beganMs;
}

for (let i = 0; i < WARM_UP_LAPS; i++) await lap();
let tookMs = 0;
for (let i = 0; i < TIMED_LAPS; i++) {
  tookMs += await lap();
  // A time window forgets a sixtieth of its calls at once.
  const held = guarded.stats().window.calls;
  ok(held <= size && held >= size * 0.98, `The window holds ${held} calls, not ${size}`);
}

const { state, failures } = guarded.stats();
deepEqual({ state, failures }, { state: 'closed', failures: (WARM_UP_LAPS + TIMED_LAPS) * LAP.failures });
console.log(JSON.stringify({ ns: (tookMs * 1e6) / (TIMED_LAPS * LAP.failures) }));
