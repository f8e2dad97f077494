import { describe, expect, test } from 'vitest';
import { traceOf, workload } from '../../test/support/workload.ts';
import { resolveSettings } from '../config/resolve.ts';
import { profile } from './profile.ts';
import { misjudged, replay } from './replay.ts';
import { baselines, tune } from './tune.ts';

function tuned(calls, stated, cooldownInForceMs) {
  const trace = traceOf(calls, cooldownInForceMs);
  return tune(trace, profile(trace), stated);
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
  ])('tuned on %s beats the defaults and no breaker on calls that it never saw', (_, options) => {
    const { settings } = tuned(workload({ outages: OUTAGES, ...options }));
    const unseen = traceOf(workload({ outages: OUTAGES, ...options, seed: 2 }));
    const { defaults, noBreaker } = baselines(unseen, settings.timeout);
    // Most doomed calls among background failures are beyond any breaker's help; elsewhere it should spare over half.
    const bound = Math.min(misjudged(defaults), misjudged(noBreaker)) * (options.failing ? 1 : 0.5);
    expect(misjudged(replay(unseen, settings))).toBeLessThan(bound);
    expect(settings.breaker.minCalls).toBeGreaterThanOrEqual(10);
    expect(settings.breaker.cooldown.initial).toBeGreaterThan(20_000);
    expect(settings.breaker.cooldown.initial).toBeLessThanOrEqual(24_000);
  });

  test('tuned on a log with no incident stays closed in calm traffic, and opens in an outage', () => {
    const { settings, reasons } = tuned(workload({ failing: 0.1 }));
    expect(replay(traceOf(workload({ failing: 0.1, seed: 2 })), settings).trips).toBe(0);
    expect(replay(traceOf(workload({ outages: [[100, 105]] })), settings).trips).toBe(1);
    expect([settings.breaker.cooldown.initial, reasons['breaker.cooldown.initial'].basis]).toEqual([30_000, 'assumed']);
  });

  test('in heavy traffic it sits out a blip of a hundred failures', () => {
    const { settings } = tuned(workload({ rate: 2000, seconds: 20 }));
    expect(replay(traceOf(workload({ rate: 2000, seconds: 20, outages: [[10, 10.05]] })), settings).trips).toBe(0);
    expect(replay(traceOf(workload({ rate: 2000, seconds: 20, outages: [[10, 20]] })), settings).trips).toBe(1);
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

  test('one stray in a short log sets no timeout', () => {
    const calls = workload({ rate: 1 });
    expect(tuned(calls.with(9, { ...calls[9], durationMs: 30_000 })).settings.timeout.read).toBeLessThan(400);
  });

  test('a lasting rise in latency is fitted, a passing one is cut, and a note says which', () => {
    const slowIn = (outage) =>
      tuned(workload({ rate: 5, outages: [outage], during: { outcome: 'success', durationMs: 1500 } }));
    const [lasting, passing] = [slowIn([400, 600]), slowIn([400, 430])];
    expect([lasting.replay.recommended.goodCallsLost, passing.settings.timeout.read]).toEqual([0, 100]);
    expect([lasting.notes[0], passing.notes[0]]).toEqual([
      expect.stringContaining('Latency has two levels'),
      expect.stringMatching(/read timeout would cut \d+ calls .* typically after 1.5 s/),
    ]);
  });

  test("the total stays below the caller's timeout, and a note says when healthy calls don't fit", () => {
    const roomy = tuned(slower(20), { callerTimeoutMs: 2500 });
    const tight = tuned(slower(20), { callerTimeoutMs: 1000 });
    expect([roomy.settings.timeout.total, tight.settings.timeout]).toEqual([
      2250,
      { connect: 900, read: 900, total: 900 },
    ]);
    expect([roomy, tight].map(({ notes }) => notes.some((note) => note.includes("can't all fit")))).toEqual([
      false,
      true,
    ]);
  });
});

test.each([
  ['a few calls', workload({ seconds: 2 })],
  ['one call', workload().slice(0, 1)],
  ['nothing but failures', workload({ failing: 1 })],
  ['nothing but refusals', workload({ outages: [[0, 600]], during: { outcome: 'refused' } })],
])('%s gives a plain statement and cautious settings', (_, calls) => {
  const { settings, notes, reasons } = tuned(calls);
  expect(notes[0]).toMatch(/^Too little data/);
  expect(settings.timeout.read).toBeGreaterThanOrEqual(1000);
  expect(settings.bulkhead.max).toBe(100);
  expect(Object.values(reasons).filter(({ basis }) => basis !== 'assumed')).toEqual([]);
});

test('the same log gives the same tuning', () => {
  const calls = workload({ failing: 0.05, outages: OUTAGES });
  expect(tuned(calls)).toEqual(tuned(calls));
});
