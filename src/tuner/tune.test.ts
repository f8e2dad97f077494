import { describe, expect, test } from 'vitest';
import { seeded, traceOf, workload } from '../../test/support/workload.ts';
import { resolveSettings } from '../config/resolve.ts';
import { SWITCHGEAR } from './plan/engine.ts';
import { profile } from './profile/profile.ts';
import { misjudged, replay } from './replay/replay.ts';
import { compare, replayOn } from './search/recommend.ts';
import { safeTripRules } from './search/trip-rules.ts';
import { tune } from './tune.ts';

/** These tests are of fixed numbers. Those of the choice between them and self-tuning are in advice.test.ts. */
function tuned(calls, stated, cooldownInForceMs) {
  const trace = traceOf(calls, cooldownInForceMs);
  return tune(trace, profile(trace), { breaker: 'fixed', ...stated });
}
const everyFewMinutes = (count) => Array.from({ length: count }, (_, i) => [100 + i * 200, 120 + i * 200]);
const OUTAGES = everyFewMinutes(3);
const slower = (factor) => workload().map((call) => ({ ...call, durationMs: call.durationMs * factor }));

describe('the breaker', () => {
  test.each([
    ['steady traffic', {}],
    ['traffic too heavy to search whole', { rate: 220 }],
    ['light traffic', { rate: 2 }],
    // Here one probe in five fails by chance, so it takes many outages for the luck to even out.
    ['15% background failures', { failing: 0.15, ignored: 0.2, seconds: 4000, outages: everyFewMinutes(20) }],
    ['hangs', { during: { durationMs: 30_000 } }],
  ])("tuned on %s beats the fixed breaker's defaults and no breaker on calls that it never saw", (_, options) => {
    const { settings, recovery } = tuned(workload({ outages: OUTAGES, ...options }));
    const unseen = traceOf(workload({ outages: OUTAGES, ...options, seed: 2 }));
    const fixed = resolveSettings('a', {
      timeout: settings.timeout,
      breaker: { mode: 'fixed' },
      bulkhead: { mode: 'fixed' },
    });
    const { defaults, noBreaker } = compare({ defaults: fixed }, replayOn(unseen));
    // Most doomed calls among background failures are beyond any breaker's help; elsewhere it should spare over half.
    const bound = Math.min(misjudged(defaults), misjudged(noBreaker)) * (options.failing ? 1 : 0.5);
    expect(misjudged(replay(unseen, settings))).toBeLessThan(bound);
    expect(settings.breaker.minCalls).toBeGreaterThanOrEqual(10);
    expect(recovery.ms / 20_000).toBeCloseTo(1, 1);
    expect(settings.breaker.cooldown.initial).toBeGreaterThan(recovery.ms);
    expect(settings.breaker.cooldown.initial).toBeLessThanOrEqual(24_000);
  });

  test('tuned on a log with no incident stays closed in calm traffic, and opens in an outage', () => {
    const { settings, reasons } = tuned(workload({ failing: 0.1 }));
    expect(replay(traceOf(workload({ failing: 0.1, seed: 2 })), settings).trips).toBe(0);
    expect(replay(traceOf(workload({ outages: [[100, 105]] })), settings).trips).toBe(1);
    expect([settings.breaker.cooldown.initial, reasons['breaker.cooldown.initial'].basis]).toEqual([5000, 'assumed']);
  });

  test('in heavy traffic it sits out a blip of a hundred failures', () => {
    const { settings } = tuned(workload({ rate: 2000, seconds: 20 }));
    expect(replay(traceOf(workload({ rate: 2000, seconds: 20, outages: [[10, 10.05]] })), settings).trips).toBe(0);
    expect(replay(traceOf(workload({ rate: 2000, seconds: 20, outages: [[10, 14]] })), settings).trips).toBe(1);
  });

  test.each([1, 2, 3])('a log without a failure gives no hair trigger: seed %i', (seed) => {
    const { settings } = tuned(workload({ rate: 3, seed }));
    expect(replay(traceOf(workload({ rate: 3, seconds: 3600, failing: 0.02 })), settings).trips).toBe(0);
  });

  test.each([
    [1000, 5000, 5000],
    [45_000, 45_001, 49_000],
    [600_000, 120_000, 120_000],
  ])('a stated recovery of %i ms gives a cooldown from %i to %i', (recoveryMs, low, high) => {
    const { settings, reasons } = tuned(workload({ outages: OUTAGES }), { recoveryMs });
    expect(settings.breaker.cooldown.initial).toBeGreaterThanOrEqual(low);
    expect(settings.breaker.cooldown.initial).toBeLessThanOrEqual(high);
    expect(reasons['breaker.cooldown.initial'].basis).toBe('stated');
  });

  test.each([
    ['no trouble', {}],
    ['outages', { outages: OUTAGES }],
  ])('with %s in the log, it opens when half of the calls fail', (_, options) => {
    expect(tuned(workload(options)).settings.breaker.failureRate).toBeLessThanOrEqual(0.5);
  });

  test('blips give it no threshold that the outages stay under', () => {
    const blips = Array.from({ length: 12 }, (_, i) => [20 + i * 5, 20.8 + i * 5]);
    const calls = workload({ outages: [...blips, ...OUTAGES] }).map((call, i) =>
      i > 1800 && i % 9 < 4 ? { ...call, outcome: 'success' } : call,
    );
    const rules = safeTripRules(profile(traceOf(calls)), tuned(calls).settings, 1, SWITCHGEAR);
    expect(Math.max(...rules.map(({ failureRate }) => failureRate))).toBe(0.5);
  });

  test('a safe window is found at any rate, and none lets a blip open it', () => {
    const { settings } = tuned(workload({ rate: 150, seconds: 60 }));
    expect(replay(traceOf(workload({ rate: 150, seconds: 20, outages: [[10, 10.3]] })), settings).trips).toBe(0);
    const trickle = tuned(workload({ rate: 0.01, seconds: 40_000, failing: 0.4 })).settings.breaker;
    expect([trickle.window, trickle.failureRate > 0.55]).toEqual([{ calls: expect.any(Number) }, true]);
  });

  test('where blips are a habit, it sits out a longer one, and the outages set the cooldown', () => {
    const blips = Array.from({ length: 12 }, (_, i) => [20 + i * 45, 21 + i * 45 + (i % 3) * 0.5]);
    const { settings } = tuned(workload({ seconds: 900, outages: [...blips, [600, 630], [750, 780]] }));
    expect(settings.breaker.cooldown.initial).toBeGreaterThan(30_000);
    expect(replay(traceOf(workload({ seed: 2, outages: [[100, 102.2]] })), settings).trips).toBe(0);
  });

  test('blips of three seconds, on which opening would nearly pay, leave it no worse than no breaker', () => {
    const blips = Array.from({ length: 15 }, (_, i) => [60 + i * 120, 63 + i * 120]);
    const { recommended, noBreaker } = tuned(
      workload({ rate: 30, seconds: 1800, failing: 0.003, outages: blips }),
    ).replay;
    expect(misjudged(recommended)).toBeLessThanOrEqual(misjudged(noBreaker));
  });

  test('outages of varying length get a cooldown that outlasts most, and not just the median', () => {
    const outages = [18, 20, 21, 22, 24].map((length, i) => [50 + i * 110, 50 + i * 110 + length]);
    const { initial } = tuned(workload({ outages })).settings.breaker.cooldown;
    expect([initial >= 23_500, initial <= 27_000]).toEqual([true, true]);
  });

  test('weighing good calls more keeps it closed in a brownout that weighing them less opens it in', () => {
    const random = seeded(5);
    const brownouts = workload({ outages: OUTAGES }).map((call) =>
      random() < 0.45 ? { ...call, outcome: 'success' } : call,
    );
    const trips = (goodCallWeight) => tuned(brownouts, { goodCallWeight }).replay.recommended.trips;
    expect([trips(10), trips(0.2) >= 3]).toEqual([0, true]);
  });

  test('probing early starts lower, backs off to the usual cooldown, and is compared either way', () => {
    const calls = workload({
      outages: [
        [100, 130],
        [250, 290],
        [400, 455],
      ],
    });
    const [usual, early] = [tuned(calls), tuned(calls, { probeEarly: true })];
    const { initial, factor, max } = early.settings.breaker.cooldown;
    expect([initial <= 5000, factor > 1, max]).toEqual([true, true, usual.settings.breaker.cooldown.initial]);
    expect([early.replay.recommended, early.replay.withoutProbeEarly]).toEqual([
      usual.replay.probeEarly,
      usual.replay.recommended,
    ]);
    expect(early.replay.recommended.goodCallsLost).toBeLessThan(usual.replay.recommended.goodCallsLost);
    expect(early.replay.recommended.doomedCallsSent).toBeGreaterThan(usual.replay.recommended.doomedCallsSent);
  });

  test('a time window fills in a hang, when the bulkhead lets few results through', () => {
    const longTail = workload({ rate: 200, seconds: 60 }).map((call, i) => ({
      ...call,
      durationMs: i % 400 ? 5 : 900,
    }));
    const hang = workload({ rate: 200, seconds: 60, outages: [[10, 60]], during: { durationMs: 60_000 } });
    const fast = hang.map((call) => (call.outcome === 'success' ? { ...call, durationMs: 5 } : call));
    const trace = traceOf(longTail);
    const { settings } = tuned(longTail);
    for (const rule of safeTripRules(profile(trace), settings, 1, SWITCHGEAR).filter(
      ({ window }) => 'time' in window,
    )) {
      expect(replay(traceOf(fast), { ...settings, breaker: { ...settings.breaker, ...rule } }).trips).toBeGreaterThan(
        0,
      );
    }
    expect(replay(traceOf(fast), settings).trips).toBeGreaterThan(0);
  });

  /** The cooldown after each round of enforcing the settings, recording and tuning again. */
  function cooldownsFrom(initial, rounds) {
    const calls = workload({ rate: 5, outages: OUTAGES });
    let settings = resolveSettings('a', {
      timeout: { total: 1000 },
      breaker: { window: { calls: 10 }, cooldown: { initial } },
    });
    return Array.from({ length: rounds }, () => {
      const recorded = [...calls];
      const decided = (index, decision) => {
        if (decision === 'circuit-open') recorded[index] = { ...calls[index], durationMs: 0, outcome: 'refused' };
      };
      replay(traceOf(calls), settings, { decided });
      ({ settings } = tuned(recorded, {}, settings.breaker.cooldown.initial));
      return settings.breaker.cooldown.initial;
    });
  }

  test('refusals alone never move a cooldown', () => {
    expect(cooldownsFrom(21_000, 3)).toEqual([21_000, 21_000, 21_000]);
  });

  test('failed probes lengthen a cooldown towards the outages, and no further', () => {
    const cooldowns = cooldownsFrom(6000, 3);
    expect(cooldowns[0]).toBeGreaterThan(6000);
    expect(Math.max(...cooldowns)).toBeLessThanOrEqual(22_000);
  });
});

describe('timeouts and the bulkhead', () => {
  test('fast, light traffic gets the floors, and no slow-call threshold under them', () => {
    const { timeout, bulkhead, breaker } = tuned(workload({ rate: 5 })).settings;
    expect([timeout, bulkhead.max, breaker.slow]).toEqual([{ connect: 1000, read: 100, total: 1100 }, 10, undefined]);
  });

  test('they cut no healthy call, and the slow-call threshold lies below the read timeout', () => {
    const { settings, replay: results } = tuned(slower(20));
    expect(results.recommended.goodCallsLost).toBe(0);
    expect(settings.timeout.read).toBeLessThanOrEqual(1800);
    expect(settings.breaker.slow.after).toBeGreaterThan(1200);
    expect(settings.breaker.slow.after).toBeLessThan(settings.timeout.read);
  });

  test('the bulkhead fits the calls that the old one refused', () => {
    const calls = workload({ rate: 100, seconds: 30 }).map((call, index) =>
      index % 4 === 0 ? { ...call, durationMs: 500 } : { ...call, durationMs: 0, outcome: 'refused' },
    );
    expect(tuned(calls).replay.recommended.goodCallsLost).toBe(0);
  });

  test('slow calls that an existing timeout cut count as healthy at that timeout, and hangs do not', () => {
    const cutAt = (durationMs) =>
      workload().map((call, i) => {
        const ms = durationMs(call, i);
        return ms < 500 ? { ...call, durationMs: ms } : { ...call, durationMs: 500, outcome: 'failure' };
      });
    const tail = tuned(cutAt((call, i) => (i % 10 ? call.durationMs : (i * 7) % 620)));
    expect(tail.settings.timeout.read).toBeGreaterThanOrEqual(750);
    expect(tail.notes.join()).toMatch(/pile up at 500 ms.*healthy calls that were only slow/);
    expect(tuned(cutAt((call, i) => (i % 50 ? call.durationMs : 9000))).settings.timeout.read).toBe(100);
  });

  test("answers that took an hour set the timeout, with a verdict to review, unless the caller's timeout is given", () => {
    const calls = workload().map((call, i) => (i % 300 ? call : { ...call, durationMs: 3_600_000 }));
    const { replay: results, verdict } = tuned(calls);
    expect([results.recommended.goodCallsLost, verdict]).toEqual([
      0,
      { kind: 'review', text: expect.stringContaining('--caller-timeout') },
    ]);
    expect(tuned(calls, { callerTimeoutMs: 400 }).settings.timeout.total).toBe(360);
  });

  test('slow spells set no cooldown beside a real outage, and are not cut', () => {
    const spells = workload({
      seconds: 1500,
      rate: 10,
      outages: everyFewMinutes(5),
      during: { outcome: 'success', durationMs: 2500 },
    });
    const calls = spells.map((call, i) => (i >= 12_000 && i < 12_450 ? { ...call, outcome: 'failure' } : call));
    const { recovery, replay: results } = tuned(calls);
    expect(recovery.ms / 45_000).toBeCloseTo(1, 0);
    expect(results.recommended.lostTo.timeout).toBe(0);
  });

  test('slowness that ends in failures is an incident, even where it fills most of the log', () => {
    const overload = workload({ rate: 5 }).map((call, i) =>
      i < 1000 ? call : { ...call, durationMs: 4000, outcome: i > 1800 && i % 3 ? 'failure' : 'success' },
    );
    expect(profile(traceOf(overload)).incidents).toHaveLength(1);
  });

  test("the total stays below the caller's timeout, and the verdict says when healthy calls don't fit", () => {
    const roomy = tuned(slower(20), { callerTimeoutMs: 2500 });
    const tight = tuned(slower(20), { callerTimeoutMs: 1000 });
    expect([roomy.settings.timeout.total, tight.settings.timeout]).toEqual([
      2250,
      { connect: 900, read: 900, total: 900 },
    ]);
    expect([roomy, tight].map(({ verdict }) => verdict)).toEqual([
      { kind: 'apply', text: expect.any(String) },
      { kind: 'review', text: expect.stringMatching(/good calls would not fit in the caller's 1 s/) },
    ]);
  });
});

test.each([
  ['a few calls', workload({ seconds: 2 })],
  ['one call', workload().slice(0, 1)],
  ['nothing but failures', workload({ failing: 1 })],
  ['nothing but refusals', workload({ outages: [[0, 600]], during: { outcome: 'refused' } })],
])('%s gives a plain statement and cautious settings', (_, calls) => {
  const { settings, notes, reasons, verdict } = tuned(calls, { breaker: undefined });
  expect(verdict.kind).toBe('review');
  expect(notes[0]).toMatch(/^Too little data/);
  expect(settings.timeout.read).toBeGreaterThanOrEqual(1000);
  expect(settings.bulkhead.max).toBe(100);
  expect(Object.values(reasons).filter(({ basis }) => basis !== 'assumed')).toEqual([]);
});

describe('calls that the search never saw', () => {
  test('the later part is replayed under settings that only the earlier part chose', () => {
    const calls = workload({
      outages: [
        [100, 110],
        [300, 360],
      ],
    });
    const { heldBack } = tuned(calls);
    const earlier = tuned(calls.filter(({ startMs }) => startMs < heldBack.startMs)).settings;
    const later = traceOf(calls.filter(({ startMs }) => startMs >= heldBack.startMs));
    expect([heldBack.incidents, heldBack.replay.recommended]).toEqual([1, replay(later, earlier)]);
    expect(heldBack.replay.recommended.trips).toBeGreaterThanOrEqual(4);
  });

  test('with one incident there is nothing to hold back', () => {
    expect(tuned(workload({ outages: [[100, 120]] })).heldBack).toBeUndefined();
  });

  test.each([5, 1000])('each injected fault is reported for one occurrence at the full rate of %i calls/s', (rate) => {
    const { injected } = tuned(workload({ rate, seconds: 20_000 / rate }), { recoveryMs: 20_000 });
    const by = Object.fromEntries(injected.map(({ fault, replay: results }) => [fault, results]));
    expect(Object.keys(by)).toHaveLength(8);
    const doomedSeconds = ['down', 'hang', 'brownout', 'flapping', 'long'].map(
      (fault) => by[fault].noBreaker.doomedCallsSent / rate / 10,
    );
    expect(doomedSeconds).toEqual([2, 2, 1.6, 3, 5].map((tens) => expect.closeTo(tens, 0)));
    expect([by.down.recommended.trips, by.blip.recommended.trips]).toEqual([1, expect.closeTo(0, 0)]);
  });
});

test('the same log gives the same tuning', () => {
  const calls = workload({ failing: 0.05, outages: OUTAGES });
  expect(tuned(calls)).toEqual(tuned(calls));
});
