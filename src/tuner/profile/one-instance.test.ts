import { describe, expect, test } from 'vitest';
import { scratchFile } from '../../../test/support/scratch.ts';
import { csvOf, seeded, traceOf, workload } from '../../../test/support/workload.ts';
import { readLogs } from '../logs/read-logs.ts';
import { replay } from '../replay/replay.ts';
import { tune } from '../tune.ts';
import { oneInstance } from './one-instance.ts';
import { profile } from './profile.ts';

const TRAFFIC = {
  rate: 40,
  failing: 0.05,
  outages: [
    [100, 130],
    [300, 330],
  ],
};
const calls = (seed) => workload({ ...TRAFFIC, seed }).map((call) => ({ ...call, durationMs: call.durationMs * 10 }));
const sampled = (all, share, random = seeded(9)) => all.filter(() => random() < share);
const fleet = [2, 3, 4, 5, 6].flatMap(calls);

test.each([
  ['merged from five instances', fleet, { instances: 5 }],
  ['sampled', sampled(calls(2), 0.1), { sampleRate: 0.1 }],
  ['merged and sampled', sampled(fleet, 0.05), { instances: 5, sampleRate: 0.05 }],
])("a log that was %s gives settings that fit one instance's real calls", (_, logged, coverage) => {
  const real = traceOf(calls(1));
  const { trace, profile: seen } = oneInstance(traceOf(logged), coverage);
  const ratio = (figure) => figure(seen) / figure(profile(real));
  expect(seen.calls).toBe(logged.length);
  expect(ratio(({ callsPerSecond }) => callsPerSecond.typical)).toBeCloseTo(1, 1);
  expect(ratio(({ healthy }) => healthy.peakConcurrency)).toBeCloseTo(1, 0);
  expect(seen.healthy.possibleConcurrency).toBeUndefined();
  // Stray failures must not have grown into bursts.
  expect([profile(trace).incidents.length, profile(trace).bursts.length]).toEqual([2, 0]);

  // One probe in twenty fails by chance and costs a cooldown, so the middle of several runs is judged.
  const { settings } = tune(trace, seen, { breaker: 'fixed' });
  const runs = [1, 7, 8, 9, 10].map((seed) => replay(traceOf(calls(seed)), settings));
  const { trips, goodCallsLost } = runs.sort((a, b) => a.goodCallsLost - b.goodCallsLost)[2];
  expect([trips, goodCallsLost < 400]).toEqual([2, true]);
});

test('taken at its word, the sampled log gives a bulkhead that refuses healthy calls', () => {
  const { trace, profile: seen } = oneInstance(traceOf(sampled(calls(2), 0.1)));
  expect(replay(traceOf(calls(1)), tune(trace, seen, { breaker: 'fixed' }).settings).goodCallsLost).toBeGreaterThan(
    2000,
  );
});

test.each([{ instances: 1000 }, { sampleRate: 0.01 }])('one call, or several at one moment, survive %j', (coverage) => {
  for (const count of [1, 30]) {
    const logged = traceOf(Array(count).fill({ startMs: 1e12, durationMs: 5, outcome: 'success' }));
    expect(oneInstance(logged, coverage).trace.length).toBeGreaterThan(0);
  }
});

describe('where the log hides a fan-out of 30, the bulkhead still fits it, and is marked as assumed', () => {
  const fanOuts = (seed) =>
    workload({ rate: 0.1, seconds: 2000, seed }).flatMap((call) =>
      Array.from({ length: 30 }, (_, i) => ({ ...call, startMs: call.startMs + i / 10 })),
    );
  const inWholeSeconds = async () => {
    const log = csvOf(fanOuts(2)).replace(/\.\d+Z/g, 'Z');
    return (await readLogs([scratchFile('a.csv', log)])).traces.get('stock');
  };

  test.each([
    ['a fleet', () => traceOf([2, 3, 4, 5, 6, 7].flatMap(fanOuts)), { instances: 6 }],
    ['a sample', () => traceOf(sampled(fanOuts(2), 0.1)), { sampleRate: 0.1 }],
    ['whole seconds', inWholeSeconds, {}],
  ])('%s', async (_, logged, coverage) => {
    const { trace, profile: seen } = oneInstance(await logged(), coverage);
    const { settings, reasons } = tune(trace, seen, { breaker: 'fixed' });
    expect([settings.bulkhead.max >= 45, reasons['bulkhead.max'].basis]).toEqual([true, 'assumed']);
  });
});
