import { expect, test } from 'vitest';
import { EPOCH, traceOf, workload } from '../../../test/support/workload.ts';
import { blipsOf, profile } from './profile.ts';

const profileOf = (options) => profile(traceOf(workload(options)));
const secondsOf = ({ incidents }) =>
  incidents.map(({ startMs, endMs }) => [(startMs - EPOCH) / 1000, (endMs - EPOCH) / 1000]);

test('counts, nearest-rank quantiles and concurrency are exact', () => {
  const outcomes = ['failure', 'ignored', 'ignored'];
  const calls = Array.from({ length: 100 }, (_, i) => ({
    startMs: i * 10,
    durationMs: i + 1,
    outcome: outcomes[i] ?? 'success',
  }));
  expect(profile(traceOf([...calls, { startMs: 5, durationMs: 0, outcome: 'refused' }]))).toMatchObject({
    calls: 101,
    failures: 1,
    ignored: 2,
    refused: 1,
    latencyMs: { p50: 50, p99: 99 },
    healthy: { calls: 99, peakConcurrency: 10 },
    backgroundFailureRate: 1 / 98,
  });
});

test.each([
  ['busy traffic', { rate: 300 }, 0.2],
  ['under one call a second', { rate: 0.5 }, 9],
  ['15% background failures and many 4xx', { failing: 0.15, ignored: 0.3 }, 2],
  ['a hang', { during: { durationMs: 5000 } }, 0.5],
  ['successes that are far too slow', { during: { durationMs: 8000, outcome: 'success' } }, 0.5],
])('incidents are found in %s', (_, options, toleranceS) => {
  const outages = [
    [100, 140],
    [400, 460],
  ];
  const found = secondsOf(profileOf({ ...options, outages }));
  expect(found).toHaveLength(2);
  for (const [index, second] of found.flat().entries())
    expect(Math.abs(second - outages.flat()[index])).toBeLessThan(toleranceS);
});

test.each([0, 0.01, 0.15, 0.4])('a steady failure rate of %f is no incident', (failing) => {
  const { incidents, backgroundFailureRate } = profileOf({ failing, rate: 100 });
  expect(incidents).toEqual([]);
  expect(backgroundFailureRate).toBeCloseTo(failing, 2);
});

test('incidents stay out of the healthy figures, and a pile of equal durations is a timeout', () => {
  const found = profileOf({ outages: [[100, 200]], during: { durationMs: 3000 } });
  expect(found).toMatchObject({ latencyMs: { p99: 3000 }, backgroundFailureRate: 0, existingTimeoutMs: 3000 });
  expect(found.healthy.latencyMs.max).toBeLessThanOrEqual(60);
  expect(found.healthy.peakConcurrency).toBeLessThan(10);
  expect(profileOf({ outages: [[100, 200]] }).existingTimeoutMs).toBeUndefined();
});

test('a stretch of 4xx is no recovery', () => {
  const calls = workload({ outages: [[100, 160]] }).map((call) =>
    call.startMs > EPOCH + 120_000 && call.startMs < EPOCH + 140_000 ? { ...call, outcome: 'ignored' } : call,
  );
  expect(profile(traceOf(calls)).incidents).toHaveLength(1);
});

test('an incident that the log cuts off has no known recovery', () => {
  const { incidents } = profileOf({
    outages: [
      [0, 30],
      [300, 330],
      [570, 600],
    ],
  });
  expect(incidents.map(({ recovery }) => recovery)).toEqual(['unknown', 'seen', 'unknown']);
});

test('a day of silence in the log bends neither the rate nor an incident', () => {
  const day = workload({ seconds: 100, outages: [[80, 100]] });
  const next = workload({ seconds: 100 }).map((call) => ({ ...call, startMs: call.startMs + 86_400_000 }));
  const found = profile(traceOf([...day, ...next]));
  expect(Math.abs(found.callsPerSecond.typical - 20)).toBeLessThan(2);
  expect(secondsOf(found).flat().map(Math.round)).toEqual([80, 100]);
});

test('a partial outage is one incident, and stays out of the background', () => {
  const calls = workload({ seconds: 1200 }).map((call, index) =>
    call.startMs > EPOCH + 300_000 && call.startMs < EPOCH + 600_000 && index % 50 < 10
      ? { ...call, outcome: 'failure' }
      : call,
  );
  const { incidents, backgroundFailureRate } = profile(traceOf(calls));
  expect([incidents, backgroundFailureRate]).toEqual([
    [expect.objectContaining({ severity: expect.closeTo(0.2, 1) })],
    0,
  ]);
});

test.each([
  ['a 499', { outcome: 'ignored', durationMs: 30_000 }],
  ['a cancel', { outcome: 'cancelled', durationMs: 400 }],
])('a hang that callers left with %s is an incident', (_, during) => {
  const found = profileOf({ outages: [[100, 160]], during });
  expect([secondsOf(found).flat().map(Math.round), found.healthy.latencyMs.max < 61]).toEqual([[100, 160], true]);
});

test('an outage across bursts of traffic is one incident, of unknown recovery', () => {
  const calls = Array.from({ length: 2000 }, (_, i) => ({
    startMs: Math.floor(i / 50) * 300_000 + (i % 50) * 10,
    durationMs: 5,
    outcome: i >= 500 && i < 1000 ? 'failure' : 'success',
  }));
  expect(profile(traceOf(calls))).toMatchObject({ incidents: [{ recovery: 'unknown' }], backgroundFailureRate: 0 });
});

test('failures on both sides of hours of silence are two incidents of unknown length', () => {
  const after = workload({ seconds: 100, outages: [[0, 20]] }).map((call) => ({
    ...call,
    startMs: call.startMs + 20_000_000,
  }));
  const { incidents } = profile(traceOf([...workload({ seconds: 100, outages: [[80, 100]] }), ...after]));
  expect(incidents.map(({ startMs, endMs, recovery }) => [Math.round((endMs - startMs) / 1000), recovery])).toEqual([
    [20, 'unknown'],
    [20, 'unknown'],
  ]);
});

test('a whole batch that fails in a moment is an incident, and no background', () => {
  const calls = Array.from({ length: 4000 }, (_, i) => {
    const batch = Math.floor(i / 200);
    return { startMs: EPOCH + batch * 30_000 + (i % 200), durationMs: 5, outcome: batch === 7 ? 'failure' : 'success' };
  });
  const { incidents, backgroundFailureRate } = profile(traceOf(calls));
  expect([incidents.map(({ recovery }) => recovery), backgroundFailureRate]).toEqual([['unknown'], 0]);
});

test('a mild, short incident may be a blip if it comes from metrics, and is none in a log', () => {
  const incident = (startMs, lengthMs, severity) => ({
    startMs,
    endMs: startMs + lengthMs,
    severity,
    recovery: 'seen',
  });
  const logged = { incidents: [incident(0, 10_000, 0.125), incident(60_000, 300_000, 0.125)], bursts: [] };
  expect(blipsOf(logged)).toEqual([]);
  expect(blipsOf({ ...logged, estimate: { scrapeMs: 15_000 } })).toEqual([{ startMs: 0, endMs: 1250 }]);
});
