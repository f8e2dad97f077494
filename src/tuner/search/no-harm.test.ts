import { expect, test } from 'vitest';
import { labelled, outages, traffic, within } from '../../../test/support/troubled-logs.ts';
import { seeded } from '../../../test/support/workload.ts';
import { resolveSettings } from '../../config/resolve.ts';
import { RESILIENCE4J } from '../../targets/resilience4j/engine.ts';
import { needlessLoss } from '../explain/check.ts';
import { SWITCHGEAR } from '../plan/engine.ts';
import { oneInstance } from '../profile/one-instance.ts';
import { misjudged, replay } from '../replay/replay.ts';
import { tune } from '../tune.ts';

/** A log with spells of any kind: brief or long, partial or whole, failing, hanging or only slow, and busier or not. */
function anyLog(seed, between, pick) {
  const [rate, medianMs, background] = [between(0.5, 20), between(5, 500), pick([0, 0.01, 0.2])];
  const [seconds, pods] = [between(150, 4000) / rate, pick([1, 1, 4])];
  const spells = Array.from({ length: pick([0, 1, 2, 5, 9]) }, () => {
    const from = between(0.05, 1) * seconds;
    const kind = pick([
      { outcome: 'failure' },
      { outcome: 'failure', durationMs: 20_000 },
      { durationMs: medianMs * 30 },
    ]);
    return {
      span: [from, from + between(0.5, seconds / 8)],
      share: pick([0.3, 0.5, 0.6, 1]),
      load: pick([1, 1, 3]),
      kind,
    };
  });
  const spellAt = (second) => spells.find(({ span }) => within(second, [span]));
  const calls = traffic(
    seed,
    seconds,
    (second) => rate * (spellAt(second)?.load ?? 1),
    (second, { random, around }) => ({
      durationMs: around(medianMs),
      instance: pods > 1 ? 1 + Math.floor(random() ** 2 * pods) : 0,
      ...(random() < background && { outcome: 'failure' }),
      ...(random() < (spellAt(second)?.share ?? 0) && spellAt(second).kind),
    }),
  );
  return oneInstance(labelled(calls, pods > 1 ? { instances: pods } : {}));
}

test.each(Array.from({ length: 60 }, (_, seed) => seed + 1))(
  'no recommendation is worse on its log than no breaker, or than the current settings: seed %i',
  (seed) => {
    const random = seeded(seed * 2_246_822_519);
    const between = (low, high) => low * (high / low) ** random();
    const pick = (choices) => choices[Math.floor(random() * choices.length)];
    const { trace, profile } = anyLog(seed, between, pick);
    const engine = seed % 3 === 0 ? RESILIENCE4J : SWITCHGEAR;
    const fixed = resolveSettings('a', {
      timeout: { total: Math.ceil(between(100, 30_000)) },
      breaker: {
        window: pick([{ calls: 10 }, { calls: 100 }, { time: 10_000 }]),
        cooldown: { initial: pick([2000, 5000, 60_000]) },
      },
      bulkhead: { max: pick([3, 25, 500]) },
    });
    const current = pick([undefined, engine.adapt(fixed, profile)]);
    const { settings, replay: results } = tune(trace, profile, {
      engine,
      current,
      breaker: pick([undefined, undefined, 'fixed']),
    });

    // No replay can score what the self-tuning breaker refuses in an overload.
    const unscored = settings.breaker.mode === 'auto' && profile.strain ? results.recommended.lostTo.breaker : 0;
    const score = misjudged(replay(trace, settings)) - unscored;
    expect(score).toBeLessThanOrEqual(misjudged(results.noBreaker));
    if (current) expect(score).toBeLessThanOrEqual(misjudged(replay(trace, current)));
    else expect(needlessLoss(trace, profile, settings)).toEqual([]);
    const { timeout, operations, breaker, bulkhead } = settings;
    expect(() => resolveSettings('a', { timeout, operations, breaker, bulkhead })).not.toThrow();
  },
);

test('a breaker that the user insists on stays, and the verdict says that it does harm', () => {
  const blips = Array.from({ length: 10 }, (_, i) => [100 + i * 150, 104 + i * 150]);
  const { trace, profile } = oneInstance(labelled(outages(blips)));
  const pinned = { 'breaker.window.calls': 10, 'breaker.cooldown.initial': '1m' };
  const { settings, verdict } = tune(trace, profile, { pinned });
  expect([settings.breaker.window, settings.breaker.cooldown.initial]).toEqual([{ calls: 10 }, 60_000]);
  expect(verdict).toEqual({ kind: 'review', text: expect.stringContaining('than no breaker') });
});
