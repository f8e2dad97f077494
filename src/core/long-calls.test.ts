import { describe, expect, it } from 'vitest';
import {
  answer,
  autoSettings,
  burst,
  during,
  failure,
  HANG,
  seeded,
  simulate,
  traffic,
  workers,
} from '../../test/support/simulation.ts';

// The dependency's timeout is 1 s.
const REPORT = { operation: 'report', ownTimeout: { total: 30_000 } };
const isReport = ({ operation }) => operation === 'report';
const isQuick = (call) => !isReport(call);
const either = (report, quick) => (nowMs, call) => {
  const result = isReport(call) ? report : quick;
  return typeof result === 'function' ? result(nowMs, call) : result;
};
const healthy = either(answer(20_000), answer(10));
const fixed = (more = {}) => ({
  timeout: { total: 1000 },
  breaker: {
    window: { calls: 10 },
    minCalls: 10,
    failureRate: 0.5,
    cooldown: { initial: 5000, factor: 1, max: 5000, jitter: 0 },
    probes: 3,
    ...more,
  },
  bulkhead: { max: 100, queue: 0 },
});

describe.each([
  ['with no key', {}],
  ['under one key', { key: 'eu' }],
])('20 s reports beside 10 ms calls, %s,', (_, key) => {
  const reports = { ...REPORT, ...key };

  it.each([
    ['rare ones', 100, traffic(0.05, 120_000, { fromMs: 1000, ...reports })],
    ['many between rare quick calls', 0.2, traffic(2, 120_000, { fromMs: 1000, ...reports })],
    ['bursts', 0.5, [...burst(40, 5100, reports), ...burst(40, 65_100, reports)]],
  ])('look like neither a hang nor overload: %s', (_, perSecond, slow) => {
    let wasLimited = false;
    const onCall = (gate) => {
      wasLimited ||= gate.capacity.overload.limiting;
    };
    const run = simulate([...traffic(perSecond, 120_000, key), ...slow], healthy, { onCall });
    expect(run.transitions).toEqual([]);
    expect(run.between()).toMatchObject({ refused: 0, failed: 0 });
    expect(wasLimited).toBe(false);
  });

  it('do not put off the notice of a hang of the quick calls', () => {
    const upstream = either(answer(20_000), during([[60_000, 90_000]], HANG));
    const noticedAtMs = (slow) => simulate([...traffic(100, 70_000, key), ...slow], upstream).trips[0].atMs;
    const alone = noticedAtMs([]);
    expect(alone).toBeLessThan(60_300);
    expect(noticedAtMs(traffic(1, 70_000, { fromMs: 1025, ...reports }))).toBeLessThanOrEqual(alone + 30);
  });
});

describe('a long operation', () => {
  it('that hangs is refused before its timeout, and the others go on', () => {
    const upstream = either(during([[60_000, 200_000]], HANG, answer(2000)), answer(10));
    const run = simulate([...traffic(50, 120_000), ...traffic(1, 120_000, REPORT)], upstream);
    expect(run.trips).toMatchObject([{ operation: 'report', reason: 'overdue' }]);
    expect(run.trips[0].atMs).toBeLessThan(90_000);
    expect(run.between(0, 120_000, isQuick)).toMatchObject({ refused: 0, failed: 0 });
  });

  it('that hangs is noticed early even if it is the only one', () => {
    const run = simulate(traffic(1, 120_000, REPORT), during([[60_000, 200_000]], HANG, answer(2000)));
    expect(run.trips[0].reason).toBe('overdue');
    expect(run.trips[0].atMs).toBeLessThan(90_000);
  });

  it('that is waiting for its answer is not taken for a second broken one', () => {
    const calls = [
      ...traffic(100, 20_000, { operation: 'broken' }),
      ...traffic(0.5, 20_000),
      ...burst(1, 4100, REPORT),
    ];
    const broken = during([[5000, 20_000]], failure());
    const run = simulate(calls, (nowMs, call) => (call.operation === 'broken' ? broken : healthy)(nowMs, call));
    expect(run.trips.map(({ operation }) => operation)).toEqual(['broken']);
  });

  it('does not make the queue refuse a burst of quick calls', () => {
    const calls = [...traffic(10, 30_000), ...burst(30, 1000, REPORT), ...burst(3000, 20_990)];
    expect(simulate(calls, healthy).between()).toMatchObject({ refused: 0, failed: 0 });
  });

  it("waits in the queue for longer than the dependency's timeout", () => {
    const run = simulate([...traffic(10, 1000), ...burst(300, 2000, REPORT)], either(answer(5000), answer(10)));
    expect(run.between()).toMatchObject({ refused: 0, failed: 0 });
  });

  it('leaves slots to the quick calls, even in its first burst', () => {
    const run = simulate([...traffic(100, 30_000), ...burst(150, 2005, REPORT)], healthy);
    expect(run.between(0, 30_000, isQuick)).toMatchObject({ refused: 0, failed: 0 });
  });

  it('is not sent from the queue once it has too little time left for its own latency', () => {
    const run = simulate([...traffic(10, 1000), ...burst(150, 2000, REPORT)], healthy);
    expect(run.between(2000)).toMatchObject({ good: 90, failed: 0, refused: 60 });
  });

  it('that overloads its upstream is limited, as under a timeout for the whole dependency', () => {
    const goodWith = (more, total) => {
      const calls = traffic(2, 1_800_000, { random: seeded(1), ...more });
      return simulate(
        calls,
        workers(2, () => 2000),
        { settings: autoSettings(total) },
      ).between().good;
    };
    expect(goodWith({}, 30_000)).toBeGreaterThan(1500);
    expect(goodWith(REPORT, 1000)).toBeGreaterThan(1500);
  });

  it('is never slow for a fixed breaker', () => {
    const settings = fixed({ slow: { after: 400, rate: 0.5 } });
    expect(simulate(traffic(1, 60_000, REPORT), healthy, { settings }).transitions).toEqual([]);
  });

  it("leaves a fixed breaker's probes to the quick calls", () => {
    const upstream = during([[1000, 3000]], failure(), healthy);
    const withReports = (reports) => simulate([...traffic(5, 30_000), ...reports], upstream, { settings: fixed() });
    const alone = withReports([]);
    const halfOpenAtMs = alone.trips[0].atMs + alone.trips[0].waitMs;
    expect(withReports(burst(3, halfOpenAtMs, REPORT)).closings[0].atMs).toBe(alone.closings[0].atMs);
  });

  it('can close the breaker by itself', () => {
    const calls = [...traffic(100, 2000), ...traffic(1, 60_000, { fromMs: 3000, ...REPORT })];
    const run = simulate(calls, during([[1000, 3000]], failure(), healthy));
    expect(run.trips).toHaveLength(1);
    expect(run.gate.breaker.stateAt(90_000)).toBe('closed');
  });
});

it('a short operation that always times out is refused alone, and sets no limit on the others', () => {
  const short = { operation: 'lookup', ownTimeout: { total: 50 } };
  const run = simulate([...traffic(50, 60_000), ...traffic(100, 60_000, { fromMs: 5000, ...short })], () =>
    answer(400),
  );
  expect(run.trips.map(({ operation }) => operation)).toEqual(['lookup']);
  expect(run.between(0, 60_000, ({ operation }) => operation === undefined)).toMatchObject({ refused: 0, failed: 0 });
});
