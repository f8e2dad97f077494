import { expect, test } from 'vitest';
import { EPOCH, traceOf, workload } from '../../../test/support/workload.ts';
import { resolveSettings } from '../../config/resolve.ts';
import { histogram, replayWithPeriods, sharesOf, timeline } from './timeline.ts';

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const calls = workload({
  outages: [
    [100, 125],
    [590, 600],
  ],
});
const failures = calls.filter(({ outcome }) => outcome === 'failure').length;

test('a timeline and a histogram hold every call, in a bounded number of steps', () => {
  const steps = timeline(traceOf(calls));
  expect([steps.calls.length, sum(steps.calls), sum(steps.failures)]).toEqual([300, calls.length, failures]);
  expect(steps.p50Ms[0] / 40).toBeCloseTo(1, 0);

  const { fromMs, good, failed } = histogram(traceOf(calls), [5000]);
  expect([sum(good), sum(failed), fromMs.at(-1) > 5000]).toEqual([calls.length - failures, failures, true]);
  expect(fromMs.filter((_, bin) => good[bin] > 0)).toEqual([17.8, 20.5, 23.7, 27.4, 31.6, 36.5, 42.2, 48.7, 56.2]);
});

test('a breaker is open from its trip, through failed probes, to its close or the end of the log', () => {
  const breaker = { window: { calls: 10 }, cooldown: { initial: '20s', factor: 1, jitter: 0 } };
  const { open: periods } = replayWithPeriods(
    traceOf(calls),
    resolveSettings('a', { timeout: { total: 1000 }, breaker }),
  );
  expect(
    periods.flatMap(({ startMs, endMs }) => [startMs, endMs].map((ms) => Math.floor((ms - EPOCH) / 2000) * 2)),
  ).toEqual([100, 140, 590, Number.POSITIVE_INFINITY]);
  const steps = timeline(traceOf(calls));
  expect((sum(sharesOf(steps, periods)) * steps.stepMs) / 10_000).toBeCloseTo(5, 1);
});
