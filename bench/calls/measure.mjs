// Prints the nanoseconds per call of one contender in one case.
import { equal, ok } from 'node:assert/strict';
import { SETTINGS } from '../guards/settings.mjs';
import { chosen } from '../harness/chosen.mjs';
import { drive } from '../harness/drive.mjs';
import { inSlices } from '../harness/slices.mjs';
import { stopwatch } from '../harness/stopwatch.mjs';
import { checkArmed } from './armed.mjs';
import { calls } from './suite.mjs';
import { countedWork } from './work.mjs';

const { contender, inFlight, open, rejects, readsSignal } = chosen(calls);
const { guard, isOpenError, ceiling } = await import(`../guards/${contender}.mjs`);
const { state, work } = countedWork(readsSignal);
const call = guard(work, {
  name: 'bench',
  fallback: rejects ? undefined : () => 'fallback',
  readsSignal,
  staysOpen: open,
});
const expected = rejects ? { error: isOpenError } : { value: open ? 'fallback' : 'live' };

if (open) {
  state.instead = () => Promise.reject(new Error('down'));
  for (let i = 0; i < 2 * SETTINGS.minCalls; i++) await call().catch(() => {});
  ok(state.runs >= SETTINGS.minCalls, 'The breaker opened early');
  state.instead = undefined;
}

await drive(call, expected, { inFlight, forMs: 400 });
Object.assign(state, { runs: 0, signalsRead: 0 });
const { made, wallNs } = await inSlices(8, async () => {
  const elapsed = stopwatch();
  return { made: await drive(call, expected, { inFlight, forMs: 100 }), ...elapsed() };
});

equal(state.runs, open ? 0 : made, 'The work must run for each call, unless the breaker is open');
if (readsSignal) equal(state.signalsRead, made, 'Each call must have a live signal of its own');
if (!open) await checkArmed(call, state, { readsSignal, ceiling });
console.log(JSON.stringify({ ns: wallNs / made }));
