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
import { OutageDetector } from './outage-detector.ts';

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

describe('the detector, call by call', () => {
  /** A detector that has learned a latency of 10 ms, so that a call is overdue after 110 ms. */
  function warm(mayStall = false) {
    const detector = new OutageDetector(1000, mayStall);
    const send = (count, nowMs) =>
      Array.from({ length: count }, () => {
        detector.onSent(detector.recent.newest + 1, nowMs);
        return detector.recent.newest;
      });
    const answered = (permit, nowMs) => {
      detector.onGood(permit);
      detector.onAnswer(permit, 10, nowMs);
    };
    const failed = (permits, nowMs) => permits.map((permit) => detector.onFailure(permit, 5, nowMs)).at(-1);
    answered(send(1, 0)[0], 10);
    return { detector, send, answered, failed };
  }

  test('failed calls count towards the ten of a hang, ignored ones do not, and one at least must be overdue', () => {
    const tripWith = (failures, ignored) => {
      const { detector, send, failed } = warm();
      const permits = send(10, 1000);
      failed(permits.slice(0, failures), 1005);
      for (const permit of permits.slice(10 - ignored)) detector.onIgnored(permit);
      return detector.checkOverdue(1110);
    };
    expect(tripWith(3, 0)).toEqual({ reason: 'overdue', calls: 10, failures: 3, slow: 0, overdue: 7 });
    expect([tripWith(3, 1), tripWith(10, 0)]).toEqual([undefined, undefined]);
  });

  test('an answer leaves a hang standing only if ten later calls are still unanswered', () => {
    const overdueAfterAnswerTo = (index) => {
      const { detector, send, answered } = warm();
      const earlier = send(3, 900);
      answered(earlier[2], 910);
      const permits = [...earlier, ...send(10, 1000)];
      answered(permits[index], 1010);
      return detector.checkOverdue(1110)?.overdue;
    };
    expect([0, 3].map(overdueAfterAnswerTo)).toEqual([10, undefined]);
  });

  test('a hang is put off while answers to earlier calls keep coming', () => {
    const { detector, send, answered } = warm();
    const [slow, quick] = send(2, 900);
    answered(quick, 910);
    send(10, 1000);
    answered(slow, 1100);
    expect([1154, 1155].map((nowMs) => detector.checkOverdue(nowMs)?.reason)).toEqual([undefined, 'overdue']);
  });

  test('a stall is suspected only after a gap in the calls, and only once', () => {
    const [busy, idle] = [warm(true), warm(true)];
    for (const { send } of [busy, idle]) send(10, 1000);
    busy.send(1, 1055);
    expect(busy.detector.checkOverdue(1110)).toBeDefined();
    expect([1110, 1209, 1210].map((nowMs) => idle.detector.checkOverdue(nowMs) !== undefined)).toEqual([
      false,
      false,
      true,
    ]);
  });

  test('a false alarm lengthens the wait for ten minutes', () => {
    const isOverdueAt = (sentMs) => {
      const { detector, send } = warm();
      detector.onFalseAlarm(400, 0);
      Object.assign(detector.latency, { meanMs: 10, peakMs: 10 });
      send(10, sentMs);
      return [599, 600].map((afterMs) => detector.checkOverdue(sentMs + afterMs) !== undefined);
    };
    expect([isOverdueAt(599_999), isOverdueAt(600_000)]).toEqual([
      [false, true],
      [true, true],
    ]);
  });

  test('an outage dates from its first failure, and a hang from its first unanswered call', () => {
    const { detector, send, answered, failed } = warm();
    failed(send(1, 100), 105);
    for (const permit of send(3, 200)) answered(permit, 210);
    const [first] = send(1, 300);
    const [second] = send(1, 400);
    failed([second], 405);
    failed(send(1, 500), 505);
    expect(detector.answered).toBe(4);
    expect(detector.onsetOf({ reason: 'failure-rate' }, 600)).toEqual({ permit: second, atMs: 400 });
    expect(detector.onsetOf({ reason: 'overdue' }, 600)).toEqual({ permit: first, atMs: 300 });
  });

  test('failures that end out of order open it when the last gap is filled', () => {
    const { send, failed } = warm();
    const permits = send(10, 1000);
    expect([failed(permits.slice(1), 1005), failed([permits[0]], 1006)?.failures]).toEqual([undefined, 10]);
  });

  test('ignored calls among the failures neither add to a run nor break it', () => {
    const { detector, send, failed } = warm();
    const permits = send(20, 1000);
    for (const permit of permits.filter((each) => each % 2 === 0)) detector.onIgnored(permit);
    expect(
      failed(
        permits.filter((each) => each % 2 === 1),
        1005,
      ),
    ).toMatchObject({ calls: 10, failures: 10 });
  });

  test('late failures open it only while most of the calls sent since are not answered, and then take a long run', () => {
    const tripWith = (failures, answers) => {
      const { send, answered, failed } = warm();
      const early = send(failures, 1000);
      for (const permit of send(10, 1010).slice(0, answers)) answered(permit, 1020);
      return failed(early, 1100)?.failures;
    };
    expect([tripWith(10, 0), tripWith(39, 1), tripWith(40, 5), tripWith(40, 6)]).toEqual([
      10,
      undefined,
      40,
      undefined,
    ]);
  });

  test('it takes two losses in a row to wait out a blip, and a large gain ends that', () => {
    const failuresToOpen = (gains) => {
      const { detector, send, failed } = warm();
      for (const gain of gains) detector.onOutageEnd(gain, 30);
      return send(50, 1000).findIndex((permit) => failed([permit], 1005)) + 1;
    };
    expect([[-5], [-5, -5], [-5, -5, 20], [1000, -60, -5], [1000, -40, -4]].map(failuresToOpen)).toEqual([
      10, 30, 10, 30, 10,
    ]);
  });
});

test('the deviation of the latency is the mean distance from its mean', () => {
  const latency = new Latency();
  for (let call = 0; call < 200; call++) latency.add(call % 2 === 0 ? 80 : 120);
  expect(latency.deviationMs).toBeCloseTo(20.6, 0);
});
