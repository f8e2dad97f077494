import { describe, expect, test } from 'vitest';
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
} from '../../test/support/simulation.ts';
import { outageTest } from './failure-runs.ts';
import { Latency } from './latency.ts';

const FOR_GOOD = Number.POSITIVE_INFINITY;
const failing =
  (share, random, bad = failure(), good = answer()) =>
  () =>
    random() < share ? bad : good;
/** One call a second, each of which ends as its letter says: answered, failed, or not found. */
const play = (letters) => {
  const results = { a: answer(), f: failure(), n: answer(10, 404) };
  return simulate(traffic(1, letters.length * 1000), (nowMs) => results[letters[nowMs / 1000]]);
};

describe('failures', () => {
  test.each([0.02, 1, 50, 900])('at %s calls a second, the tenth opens it, after 2,000 successes', (rate) => {
    const downMs = 2_000_000 / rate;
    const { trips, between } = simulate(
      traffic(rate, downMs + 10_500 / rate),
      during([[downMs - 1e-3, FOR_GOOD]], failure()),
    );
    expect(trips.map(({ trip }) => trip)).toEqual([
      { reason: 'failure-rate', calls: 10, failures: 10, slow: 0, overdue: 0 },
    ]);
    expect(between().failed).toBe(10);
  });

  test('nine do not', () => {
    expect(play(`${'f'.repeat(9)}${'a'.repeat(20)}`).trips).toEqual([]);
  });

  test.each(['a', 'n'])('an answer (%s) among them is worth three', (letter) => {
    const { trips } = play(`fffff${letter}${'f'.repeat(12)}`);
    expect(trips[0]).toMatchObject({ atMs: 13_001, trip: { calls: 14, failures: 13 } });
  });

  test('a brownout of over half opens it, though no ten fail in a row', () => {
    expect(play('fffa'.repeat(30)).trips[0].trip).toMatchObject({ reason: 'failure-rate', calls: 90, failures: 68 });
    expect(play('fa'.repeat(300)).trips).toEqual([]);
  });

  test.each([0.15, 1 / 3, 0.45])('%s of 30,000 calls failing at random never opens it', (share) => {
    const { between } = simulate(traffic(500, 60_000), failing(share, seeded(1)));
    expect(between().refused).toBe(0);
  });

  test('the quick failures of a burst do not open it before the slow successes are in', () => {
    const { between } = simulate(burst(500, 0), failing(0.4, seeded(2), failure(), answer(50)));
    expect(between().refused).toBe(0);
  });

  test('the timeouts of a blip that is long over do not open it', () => {
    const { trips, between } = simulate(traffic(1000, 4000), during([[1000, 1050]], HANG));
    expect([trips, between().failed]).toEqual([[], 50]);
  });

  test('most calls timing out opens it, although the others are answered at once', () => {
    const { trips } = simulate(traffic(50, 20_000), failing(0.8, seeded(3), HANG));
    expect(trips[0].trip.reason).toBe('failure-rate');
  });

  test('it opens with thousands of calls in flight', () => {
    const settings = autoSettings(1000, { bulkhead: { max: 5000 } });
    const { trips } = simulate(traffic(4000, 900), () => failure(500, { afterMs: 800 }), { settings });
    expect(trips[0]).toMatchObject({ atMs: 802.25, trip: { failures: 10 } });
  });

  test('background errors are learned, and an outage is not', () => {
    const random = seeded(4);
    const rateAfter = (upstream) =>
      simulate(traffic(100, 20_000), upstream).gate.breaker.learned(20_000).backgroundFailureRate;
    expect(rateAfter(failing(0.3, random))).toBeCloseTo(0.3, 0.8);
    expect(rateAfter(failing(0.3, random, failure(500, { afterMs: 200 })))).toBeCloseTo(0.3, 0.8);
    expect(rateAfter(during([[5000, 19_000]], failure(), answer(200)))).toBe(0);
  });

  test('the more usual errors are, the more of them it takes', () => {
    expect([0, 0.15, 0.3, 0.4, 0.5, 0.9].map((rate) => outageTest(rate).threshold)).toEqual([10, 10, 14, 19, 25, 25]);
  });

  test('after an outage, 40% of calls go on failing, and under 3% of the good ones are refused', () => {
    const upstream = during([[60_000, 120_000]], failure(), during([[0, 60_000]], answer(), failing(0.4, seeded(5))));
    const { calls, refused } = simulate(traffic(20, 1_920_000), upstream).between(120_000);
    expect(refused / calls).toBeLessThan(0.03);
  });

  test('blips that end before opening can pay are left to end, and a longer outage still opens it', () => {
    const blips = Array.from({ length: 10 }, (_, index) => [20_000 * (index + 1), 20_000 * (index + 1) + 400]);
    const upstream = during([...blips, [240_000, FOR_GOOD]], failure(500, { afterMs: 200 }), answer(200));
    const { trips, between } = simulate(traffic(50, 260_000), upstream);
    expect(trips.filter(({ atMs }) => atMs < 240_000)).toHaveLength(2);
    expect(trips.at(-1).atMs).toBeGreaterThan(240_000);
    expect(between(240_000).sent).toBeLessThan(120);
  });
});

describe('a hang', () => {
  const hangFrom = (atMs) => during([[atMs, FOR_GOOD]], HANG);

  test('opens it long before any timeout, and the overdue calls run on to theirs', () => {
    const { trips, calls } = simulate(traffic(100, 6000), hangFrom(5000), { settings: autoSettings(10_000) });
    expect(trips[0]).toMatchObject({ atMs: 5490, trip: { reason: 'overdue', calls: 10, overdue: 10, failures: 0 } });
    expect(calls.find(({ atMs }) => atMs === 5000).endMs).toBe(15_000);
  });

  test('nine overdue calls do not, nor do any before a latency is known', () => {
    const settings = autoSettings(10_000);
    expect(simulate([...traffic(100, 1090), { atMs: 5000 }], during([[1000, 2000]], HANG), { settings }).trips).toEqual(
      [],
    );
    expect(simulate(traffic(100, 900), hangFrom(0), { settings }).trips[0].atMs).toBeGreaterThan(10_000);
  });

  test('calls that hang among later ones that are answered do not', () => {
    const { trips } = simulate(traffic(100, 20_000), (nowMs) => (nowMs % 30 === 0 ? HANG : answer()));
    expect(trips).toEqual([]);
  });

  test('late answers close it with no probe, and the next such pause is waited out', () => {
    const pause = (nowMs) => answer(1000 - (nowMs % 1000) + 10);
    const upstream = during(
      [
        [5000, 6000],
        [60_000, 61_000],
      ],
      pause,
    );
    const settings = autoSettings(10_000, { breaker: { cooldown: { initial: 30_000 } } });
    const { transitions, between, gate } = simulate(traffic(20, 70_000), upstream, { settings });
    expect(transitions.map(({ reason, atMs }) => [reason, atMs])).toEqual([
      ['overdue', 5850],
      ['late-answer', 6010],
      ['probes-succeeded', 6010],
    ]);
    expect([between(6010).refused, gate.breaker.learned(0).outagesMs]).toEqual([0, undefined]);
  });

  test('a long hang whose calls are answered in the end is not learned as the usual latency', () => {
    const held = (nowMs) => answer(25_000 - nowMs);
    const { trips } = simulate(traffic(100, 28_000), during([[5000, 25_000]], held, hangFrom(26_000)), {
      settings: autoSettings(5000),
    });
    expect(trips[1].atMs).toBeLessThan(26_600);
  });

  test('it leaves slots for the upstream to come back to', () => {
    const { between } = simulate(traffic(500, 8000), during([[2000, 3000]], HANG), { settings: autoSettings(5000) });
    expect(between().failed).toBeLessThan(70);
    expect(between(3600).refused).toBe(0);
  });

  test('after our own process has stalled, the answers get time to be read', () => {
    const calls = [...traffic(100, 1000), ...burst(20, 1000), ...burst(5, 1400)];
    const upstream = during([[1000, 1001]], answer(450));
    expect(simulate(calls, upstream).trips).toHaveLength(1);
    expect(simulate(calls, upstream, { host: { mayStall: true } }).trips).toEqual([]);
    const hung = simulate([...calls, { atMs: 1500 }], hangFrom(1000), { host: { mayStall: true } });
    expect(hung.trips[0].atMs).toBe(1500);
  });

  test.each([
    ['a tenth of the timeout', 5, 2000, 200],
    ['at least 100 ms', 5, 500, 100],
    ['a pause of at most 400 ms', 5, 60_000, 400],
    ['eleven times the mean', 100, 60_000, 1100],
    ['half of the timeout', 100, 1000, 500],
    ['twice the peak', 400, 1000, 800],
  ])('a call is overdue after %s', (_, latencyMs, timeoutMs, overdueMs) => {
    const latency = new Latency();
    latency.add(latencyMs);
    expect(latency.overdueMs(timeoutMs)).toBe(overdueMs);
  });

  test('one slow call raises the bar, which then sinks', () => {
    const latency = new Latency();
    latency.add(1000);
    for (let call = 0; call < 200; call++) latency.add(10);
    expect(latency.peakMs).toBeCloseTo(500, -1);
    expect(latency.meanMs).toBeCloseTo(10, 1);
  });
});

describe('slowness that does no harm loses no call:', () => {
  test.each([1, 20, 200])('latency rises tenfold at %s calls a second', (rate) => {
    const { between } = simulate(traffic(rate, 60_000), during([[20_000, 50_000]], answer(400), answer(40)));
    expect(between()).toMatchObject({ refused: 0, failed: 0 });
  });

  test('latency creeps up to 80% of the timeout', () => {
    const random = seeded(6);
    const upstream = (nowMs) => answer(Math.min(800, 20 + nowMs / 100) * (0.9 + 0.2 * random()));
    const { calls, good } = simulate(traffic(40, 600_000, { random }), upstream).between();
    expect(good / calls).toBeGreaterThan(0.998);
  });

  test('fast and slow calls are mixed', () => {
    const random = seeded(7);
    const { between } = simulate(traffic(100, 100_000, { random }), failing(0.3, random, answer(900), answer(3)));
    expect(between()).toMatchObject({ refused: 0, failed: 0 });
  });
});
