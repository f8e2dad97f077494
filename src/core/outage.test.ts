import { describe, expect, test } from 'vitest';
import {
  answer,
  autoSettings,
  bucket,
  burst,
  during,
  failure,
  HANG,
  seeded,
  simulate,
  traffic,
} from '../../test/support/simulation.ts';
import { Easing } from './easing.ts';
import { Outage } from './outage.ts';
import { probeGapMs } from './probe-gap.ts';
import { ProbeWaits } from './probe-waits.ts';

const FOR_GOOD = Number.POSITIVE_INFINITY;
const down = (fromMs, toMs = FOR_GOOD, bad = failure()) => during([[fromMs, toMs]], bad);
const bounded = (cooldown) => ({ settings: autoSettings(1000, { breaker: { cooldown } }) });
const gapsMs = (calls) => calls.slice(1).map(({ sentMs }, index) => sentMs - calls[index].sentMs);

describe('the gap between probes', () => {
  test('is 2√(age / rate) with nothing learned', () => {
    expect(probeGapMs(100_000, 0.1, [])).toBe(2000);
  });

  test('is longer before the usual length, shorter around it, and plain again long after', () => {
    const stretch = (ageMs, pastMs = [60_000, 61_000, 59_000, 60_000]) =>
      probeGapMs(ageMs, 0.1, pastMs) / probeGapMs(ageMs, 0.1, []);
    expect(stretch(20_000)).toBe(4);
    expect(stretch(60_000)).toBeLessThan(0.2);
    expect(stretch(200_000)).toBeCloseTo(1, 0.8);
    expect(stretch(60_000, [6000, 600_000, 20_000, 180_000])).toBeGreaterThan(0.7);
  });

  test.each([1, 20, 1000])('at %s calls a second, an outage of n calls costs about 2√n', (rate) => {
    const [fromMs, toMs] = [10_000, 10_000 + 20_000_000 / rate / (rate === 1 ? 100 : 1)];
    const { between } = simulate(traffic(rate, toMs * 1.2), down(fromMs, toMs));
    const root = Math.sqrt(between(fromMs, toMs).calls);
    expect(between().failed - 10).toBeGreaterThan(0.6 * root);
    expect(between().failed - 10).toBeLessThan(1.2 * root);
    expect(between(toMs).refused).toBeLessThan(2.3 * root);
  });

  test('starts at one or two calls, in case it was a blip', () => {
    expect(simulate(traffic(1, 60_000), down(10_000, 20_000)).between()).toMatchObject({ failed: 10, refused: 1 });
  });

  test.each([
    [10, 30_000],
    [0.25, 60_000],
    [0.05, 120_000],
  ])('at %s calls a second, stops growing at %s ms', (rate, longestMs) => {
    const { waitsMs } = simulate(traffic(rate, 3_600_000), down(0));
    expect(waitsMs.at(-1) / longestMs).toBeCloseTo(1, 1);
  });

  test('is never under 50 ms, and is about 300 ms after a few calls in one instant', () => {
    expect(Math.min(...simulate(traffic(5000, 7000), down(6000)).waitsMs)).toBe(50);
    expect(simulate(burst(10, 0), down(0)).waitsMs).toEqual([273]);
  });

  test('has up to a tenth of jitter', () => {
    expect(simulate(burst(10, 0), down(0), { host: { random: () => 0.5 } }).waitsMs).toEqual([287]);
  });

  test('is cut short when traffic wakes up', () => {
    const calls = [...traffic(1 / 60, 3_600_000), ...traffic(100, 3_700_000, { fromMs: 3_600_000 })];
    expect(simulate(calls, down(0, 3_600_000)).between(3_600_000).refused).toBeLessThan(110);
  });

  test('keeps within the floor and the ceiling, whatever the traffic', () => {
    const { waitsMs, probes } = simulate(traffic(100, 600_000), down(0), bounded({ initial: 2000, max: 3000 }));
    expect([waitsMs[0], waitsMs.at(-1)]).toEqual([2000, 3000]);
    expect(Math.min(...gapsMs(probes))).toBeGreaterThanOrEqual(2000);
    expect(simulate(traffic(10, 2000), down(0), bounded({ initial: 300_000 })).waitsMs).toEqual([300_000]);
  });

  test('outages of a usual length come to cost less', () => {
    const spells = Array.from({ length: 10 }, (_, index) => [100_000 * index + 50_000, 100_000 * index + 80_000]);
    const { between, gate } = simulate(traffic(20, 1_000_000), during(spells, failure()));
    const cost = ([fromMs, toMs]) => between(fromMs, toMs).failed + between(toMs, toMs + 20_000).refused;
    expect(cost(spells[9])).toBeLessThan(0.7 * cost(spells[0]));
    const { outagesMs } = gate.breaker.learned(0);
    expect(outagesMs).toHaveLength(8);
    for (const lengthMs of outagesMs) expect(lengthMs / 30_000).toBeCloseTo(1, 1);
  });

  test('is short after a round that only a background error failed', () => {
    const results = [...Array(40).fill([200, 200, 200, 500]).flat(), 200, ...Array(30).fill(500), 200, 500];
    const { waitsMs } = simulate(traffic(10, 100_000), () => answer(1, results.shift() ?? 200));
    expect(waitsMs.at(-1)).toBeLessThan(waitsMs.at(-2) / 4);
  });
});

describe('Retry-After', () => {
  test.each([
    [503, 2000, 2000],
    [429, 2000, 2000],
    [503, 300_000, 300_000],
    [429, 300_000, 300_000],
    [503, 86_400_000, 600_000],
  ])('on a %s, of %s ms, gives a wait of %s ms', (status, retryAfterMs, waitMs) => {
    const { waitsMs, probes } = simulate(
      traffic(50, 700_000),
      down(10_000, FOR_GOOD, failure(status, { retryAfterMs })),
    );
    expect(waitsMs.slice(0, 2)).toEqual([waitMs, waitMs]);
    expect(probes[0].sentMs).toBeGreaterThan(10_000 + waitMs);
  });

  test('keeps within the floor and the ceiling', () => {
    const firstWaitMs = (retryAfterMs) =>
      simulate(traffic(1, 10_000), () => failure(503, { retryAfterMs }), bounded({ initial: 5000, max: 900_000 }))
        .waitsMs[0];
    expect([2000, 800_000, 1_000_000].map(firstWaitMs)).toEqual([5000, 800_000, 900_000]);
  });

  test('is obeyed even if our own wait would be longer, but only once', () => {
    const { waitsMs } = simulate(traffic(0.1, 130_000), () => failure(503, { retryAfterMs: 2000 }));
    expect(waitsMs[0]).toBe(2000);
    expect(waitsMs[1]).toBeGreaterThan(10_000);
  });

  test('from before an answer is forgotten', () => {
    const results = [failure(503, { retryAfterMs: 300_000 }), answer()];
    expect(simulate(traffic(10, 2000), () => results.shift() ?? failure()).waitsMs[0]).toBeLessThan(1000);
  });
});

describe('probes', () => {
  test('go one at a time, and after an answer the other two go together', () => {
    const { probes } = simulate(traffic(1000, 9000), during([[6000, 7000]], failure(), answer(20)));
    const [first, second, third] = probes.filter(({ outcome }) => outcome === 'good');
    expect([second.sentMs - first.sentMs, third.sentMs - second.sentMs]).toEqual([20, 1]);
    expect(probes.filter(({ outcome }) => outcome === 'good')).toHaveLength(3);
  });

  test('a burst after a long quiet brings all three', () => {
    const { between } = simulate([...burst(10, 0), ...burst(50, 60_000), ...burst(50, 70_000)], down(0, 1000));
    expect([between(60_000, 70_000).good, between(70_000).good]).toEqual([3, 50]);
  });

  test('one that hangs does not hold up the next, nor reopen the breaker after that is answered', () => {
    const calls = [...traffic(100, 8000), ...traffic(0.2, 40_000, { fromMs: 10_000 })];
    const { transitions, between } = simulate(calls, down(5000, 9000, HANG), { settings: autoSettings(10_000) });
    expect(between(5500, 8000).sent).toBeGreaterThan(2);
    expect(between(5500, 8000).sent).toBeLessThan(7);
    expect(transitions.map(({ to }) => to)).toEqual(['open', 'half-open', 'closed']);
  });

  test('calls that were in flight behind the failures count as probes', () => {
    const { transitions, closings } = simulate(
      traffic(100, 9000),
      during([[6000, 6100]], failure(500, { afterMs: 100 }), answer(100)),
    );
    expect(transitions.map(({ reason }) => reason)).toEqual(['failure-rate', 'late-answer', 'probes-succeeded']);
    expect(closings[0].atMs).toBe(6220);
  });

  test('slow answers to calls from before the failures do not', () => {
    const { closings } = simulate(traffic(100, 9000), during([[6000, FOR_GOOD]], failure(), answer(500)));
    expect(closings).toEqual([]);
  });

  test('writes that may end in doubt probe no more often than the fixed defaults would', () => {
    const { probes, trips } = simulate(traffic(10, 400_000, { probeCost: 'high' }), down(0));
    const secondsApart = gapsMs([{ sentMs: trips[0].atMs }, ...probes]).map((gapMs) => Math.round(gapMs / 1000));
    expect(secondsApart).toEqual([30, 60, 120, 120]);
  });

  test.each(['medium', 'high'])('a read is preferred to a write of %s cost', (probeCost) => {
    const calls = [...traffic(50, 200_000, { probeCost }), ...traffic(10, 200_000)];
    const { probes } = simulate(calls, down(0));
    expect(probes.length).toBeGreaterThan(50);
    expect(probes.filter((probe) => probe.probeCost !== undefined && probe.atMs > 1000)).toEqual([]);
  });

  test('POSTs alone still find the recovery soon', () => {
    const { between } = simulate(traffic(50, 30_000, { probeCost: 'medium' }), down(5000, 15_000));
    expect(between(17_500).refused).toBe(0);
  });
});

describe('an upstream that comes back', () => {
  test('gets ten calls at first, and twice as many with each round trip', () => {
    const calls = [...traffic(10, 3000), ...burst(200, 3000)];
    const { calls: all, between } = simulate(calls, down(0, 1000));
    const sentAt = (atMs) => all.filter(({ sentMs }) => sentMs === atMs).length;
    expect(sentAt(3000)).toBeLessThan(30);
    expect([sentAt(3010), between(3000).good]).toEqual([2 * sentAt(3000), 200]);
  });

  test('gets the whole bulkhead again after ten seconds', () => {
    const { calls } = simulate([...traffic(10, 3000), ...burst(200, 20_000)], down(0, 1000));
    expect(calls.filter(({ sentMs }) => sentMs === 20_000)).toHaveLength(100);
  });

  /** It is down for 10 s. For 30 s after that, more than `perSecond` knocks it down again. */
  function fragile(perSecond) {
    let backAtMs = 20_000;
    let bears = bucket(() => perSecond, failure(), 10);
    return during([[0, 10_000]], answer(), (nowMs) => {
      if (nowMs < backAtMs) return failure();
      if (nowMs > backAtMs + 30_000 || bears(nowMs).status === 200) return answer();
      backAtMs = nowMs + 10_000;
      bears = bucket(() => perSecond, failure(), 10);
      return failure();
    });
  }

  test.each([40, 10])('and falls over above %s calls a second of 100 is eased in until it stays up', (perSecond) => {
    const { trips, between } = simulate(traffic(100, 400_000), fragile(perSecond));
    expect(trips.length).toBeLessThanOrEqual(5);
    expect(between(300_000).good).toBe(10_000);
    expect(trips.slice(1).map(({ waitMs }) => waitMs >= 500)).not.toContain(false);
  });

  test('and goes by itself every few seconds loses little of its good spells', () => {
    const random = seeded(1);
    const spells = Array.from({ length: 40 }, (_, index) => [
      10_000 * (index + 1),
      10_000 * (index + 1) + 3000 + 4000 * random(),
    ]);
    const upstream = during(spells, failure());
    const { calls } = simulate(traffic(100, 410_000), upstream);
    const possible = calls.filter(({ atMs }) => upstream(atMs).status === 200);
    expect(possible.filter(({ outcome }) => outcome === 'good').length / possible.length).toBeGreaterThan(0.93);
  });
});

describe('easing', () => {
  /** After an outage of 9 s, the upstream stays up for each of these times in turn. */
  function after(upsMs, { callsPerMs = 1, barelyUp = false, outageMs = 9000 } = {}) {
    const easing = new Easing();
    let nowMs = 0;
    for (const upMs of upsMs) {
      easing.onRecovery(outageMs, nowMs);
      easing.onOutage(nowMs + upMs, callsPerMs, barelyUp);
      nowMs += upMs + outageMs;
    }
    return easing;
  }

  test.each([
    ['a quick fall starts it', [2999], { share: 0.2, holdMs: 9000, relapses: 1 }],
    ['a later one does not', [3000], undefined],
    ['a quick fall under it lowers the share', [100, 100], { share: 0.2 * 0.4, holdMs: 9000, relapses: 2 }],
    ['a fall as the share rises lengthens the hold', [100, 9000], { share: 0.2, holdMs: 18_000, relapses: 2 }],
    ['so does one just after the rise', [100, 16_000], { share: 0.2, holdMs: 18_000, relapses: 2 }],
    ['a fall long after it ends it', [100, 16_500], undefined],
    ['a fall in the middle of the hold shows that it is futile', [100, 5000, 100], undefined],
    ['that is forgotten in time', [100, 5000, 600_000, 100], { share: 0.2, holdMs: 9000, relapses: 1 }],
    ['the share has a floor', Array(6).fill(100), { share: 0.02, holdMs: 9000, relapses: 6 }],
  ])('%s', (_, upsMs, plan) => {
    expect(after(upsMs).plan).toEqual(plan);
  });

  test('it is for floods, and for an upstream that barely passes its probes even if it was futile', () => {
    expect(after([100], { callsPerMs: 0.002 }).plan).toBeUndefined();
    expect(after([100, 5000, 100], { barelyUp: true }).plan).toBeDefined();
  });

  test('the hold is from 2 to 20 s at first, and a quick fall is within 5 s', () => {
    expect([900, 600_000].map((outageMs) => after([100], { outageMs }).plan.holdMs)).toEqual([2000, 20_000]);
    expect(after([5000], { outageMs: 600_000 }).plan).toBeUndefined();
  });

  test('the share is held, then rises to all of the calls, and the rest doubles', () => {
    const shares = [0, 9000, 11_250, 13_500].map((ageMs) => after([100]).shareAt(ageMs));
    expect(shares).toEqual([0.2, 0.2, 0.2 ** 0.5, 1]);
    expect([[], [100], [100, 100], [100, 100, 100]].map((upsMs) => after(upsMs).restMs)).toEqual([0, 500, 1000, 2000]);
  });
});

describe('calls wait for the probes', () => {
  test('when the last sign of the outage is old', () => {
    const hourly = (upstream) => simulate([...burst(500, 0), ...burst(500, 3_600_000)], upstream).between(3_600_000);
    expect(hourly(down(0, 1000))).toMatchObject({ good: 500 });
    expect(hourly(down(0))).toMatchObject({ failed: 3, refused: 497 });
  });

  test('of a slow upstream, once they have outlasted its failures', () => {
    const upstream = during([[200_000, 210_000]], failure(500, { afterMs: 50 }), answer(20_000));
    const { between } = simulate(traffic(4, 400_000), upstream, { settings: autoSettings(120_000) });
    expect(between().failed + between(210_000).refused).toBeLessThan(35);
  });

  test('but not for those of a quick one', () => {
    const { calls } = simulate(traffic(500, 9000), during([[6000, 7000]], failure(), answer(90)));
    expect(calls.filter(({ outcome, atMs, endMs }) => outcome === 'open' && endMs > atMs)).toEqual([]);
    expect(calls.filter(({ outcome, atMs }) => outcome === 'open' && atMs > 7000).length).toBeGreaterThan(80);
  });
});

describe('an outage, probe by probe', () => {
  const OVERDUE_MS = 1000;

  /** An outage that began at 0, in which call 10 failed after 10 ms. The breaker opened at 1 s, and waits 300 ms. */
  function opened(prelude = {}) {
    const known = {
      lastBad: 10,
      failureMs: 10,
      retryAtMs: -1,
      hasBackgroundErrors: false,
      slowAnswerMs: 0,
      ...prelude,
    };
    const outage = new Outage(new ProbeWaits(0, 10, 0), known, 1000);
    const wait = (nowMs = 1000) =>
      outage.beginWait({ cooldown: { max: 300 }, pastMs: [], restMs: 0, random: 0 }, nowMs);
    const round = { succeeded: 0, sinceMs: 1000 + wait() };
    const mayProbe = (nowMs, cost = 'low') => outage.mayProbe(round, cost, OVERDUE_MS, undefined, nowMs);
    const failed = (permit, isProbe, durationMs = 10) => outage.onFailure(permit, isProbe, durationMs, OVERDUE_MS);
    return { outage, round, wait, mayProbe, failed };
  }

  test('it is confirmed by a failure, and a hang has had none', () => {
    const { outage, failed } = opened({ failureMs: undefined });
    expect([outage.confirmed, failed(11, false), outage.confirmed]).toEqual([false, false, true]);
  });

  test('a late answer counts only if its call was sent after every call that failed', () => {
    const { outage, failed } = opened();
    failed(15, false);
    failed(12, false);
    expect([15, 17, 16].map((permit) => outage.onAnswer(permit, false, permit * 10, 1100))).toEqual([
      false,
      true,
      true,
    ]);
    expect(outage.slowestAnswerMs).toBe(170);
  });

  test('after an answer, a later failure ends the round, and an earlier one does only if it is a probe that did not hang', () => {
    const endsRound = (...failure) => {
      const { outage, failed } = opened();
      outage.onAnswer(20, true, 10, 1400);
      return failed(...failure);
    };
    const failures = [
      [21, false],
      [21, true, 1000],
      [19, false],
      [19, true, 999],
      [19, true, 1000],
    ];
    expect(failures.map((failure) => endsRound(...failure))).toEqual([true, true, false, true, false]);
    expect(opened().failed(19, true, 1000)).toBe(true);
  });

  test('the second round with an answer in it shortens the wait, which then doubles back', () => {
    const { outage, wait, failed } = opened();
    const waitsMs = [false, true, true, false, false].map((answered, index) => {
      if (answered) outage.onAnswer(20 + 2 * index, true, 10, 2000);
      failed(21 + 2 * index, true);
      return wait(2000);
    });
    expect(waitsMs).toEqual([300, 300, 300 / 16, 300 / 8, 300 / 4]);
  });

  test('a probe that outlasts the failures of a slow upstream lets two more go, and other calls wait, until it is late', () => {
    const { outage, round, mayProbe } = opened({ slowAnswerMs: 900 });
    const at = (nowMs) => [mayProbe(nowMs), outage.looksOver(round, nowMs)];
    outage.onProbeStart(20, 'low', 1300);
    expect([at(1390), at(1391), at(2200), mayProbe(1391, 'high')]).toEqual([
      [false, false],
      [true, true],
      [false, false],
      false,
    ]);
    outage.onProbeStart(21, 'low', 1391);
    outage.onProbeStart(22, 'low', 1391);
    expect([at(1400), outage.looksOver({ ...round, succeeded: 1 }, 2200)]).toEqual([[false, true], true]);
  });

  test("a probe of an earlier round doesn't hold up this one's, and an overdue one holds it up for a gap", () => {
    const { outage, mayProbe } = opened();
    outage.onProbeStart(19, 'low', 1299);
    expect(mayProbe(1300)).toBe(true);
    outage.onProbeStart(20, 'low', 1300);
    expect([2300, 2600, 2710].map((nowMs) => mayProbe(nowMs))).toEqual([false, false, true]);
  });

  test('missed turns are taken only in the same instant', () => {
    const { outage, mayProbe } = opened();
    outage.onProbeStart(20, 'low', 1600);
    expect([mayProbe(1649), mayProbe(1650)]).toEqual([true, false]);
  });

  test('its gain is the refusals before a failed probe, less half of those after', () => {
    const { outage, failed } = opened();
    const offer = (count) => Array.from({ length: count }, () => outage.waits.onCall(1100));
    offer(7);
    outage.onProbeStart(20, 'low', 1300);
    failed(20, true);
    offer(4);
    expect(outage.gain).toBe(6 - 4 / 2);
  });

  test('it ended half a gap before its first answer', () => {
    const { outage } = opened();
    expect(outage.lengthMs(5000)).toBe(4850);
    outage.onAnswer(20, true, 10, 1400);
    outage.onAnswer(21, true, 10, 1500);
    expect(outage.lengthMs(5000)).toBe(1250);
  });

  test('another process carries it on, and only costly probes count as such', () => {
    const { outage } = opened();
    outage.waits.onCall(1100);
    outage.onProbeStart(20, 'high', 1300);
    outage.onProbeStart(21, 'low', 1400);
    const snapshot = outage.snapshot(2000);
    expect(snapshot).toEqual({ ageMs: 2000, calls: 11, probeAgeMs: 600, costlyProbes: 1 });
    const other = opened().outage;
    other.resume(snapshot, 9000);
    expect(other.snapshot(9000)).toEqual(snapshot);
    other.resume({ ageMs: 1, calls: 1 }, 9000);
    expect(other.snapshot(9000)).toEqual({ ...snapshot, ageMs: 1 });
  });
});
