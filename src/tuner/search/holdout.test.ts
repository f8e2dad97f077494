import { expect, test } from 'vitest';
import { traceOf, workload } from '../../../test/support/workload.ts';
import { profile } from '../profile/profile.ts';
import { holdout } from './holdout.ts';

test("the held-back search sizes the bulkhead for a log's whole seconds, as the main one does", () => {
  const calls = workload({
    seconds: 200,
    outages: [
      [30, 45],
      [120, 135],
    ],
  });
  const fanOut = Array(30).fill({ ...calls.at(-1), outcome: 'success' });
  const lost = (wholeSeconds) => {
    const trace = { ...traceOf([...calls, ...fanOut]), wholeSeconds };
    return holdout(trace, profile(trace), {}).resultOf('fixed').replay.recommended.goodCallsLost;
  };
  expect(lost(false) - lost(true)).toBeGreaterThan(15);
});
