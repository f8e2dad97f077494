import { dependency } from '../../dist/index.mjs';
import { misjudged, replay } from '../../dist/tuner.mjs';

const steady = (initial) => ({ initial, factor: 1, max: initial, jitter: 0 });
const RESILIENCE4J = { window: { calls: 100 }, minCalls: 100, failureRate: 0.5, cooldown: steady(60_000) };
const HYSTRIX = { window: { time: 10_000 }, minCalls: 20, failureRate: 0.5, cooldown: steady(5000), probes: 1 };

/**
 * The misjudged calls of other people's numbers in Switchgear's breaker, with the fixed bulkhead's defaults and the tuned
 * timeouts; and those of the self-tuning defaults.
 */
export function rivals(trace, { timeout }) {
  const score = (breaker, bulkhead = { mode: 'fixed' }) =>
    misjudged(replay(trace, dependency('rival', { timeout, breaker, bulkhead }).settings));
  return {
    'self-tuning': score({}, {}),
    'fixed defaults': score({ mode: 'fixed' }),
    Resilience4j: score({ ...RESILIENCE4J, probes: 10 }),
    // Resilience4j itself closes if most of its ten probes succeed, where all must here. One probe is kinder than either.
    'the same, one probe': score({ ...RESILIENCE4J, probes: 1 }),
    Hystrix: score(HYSTRIX),
    'no breaker': trace.outcome.filter((code) => code === 1).length,
  };
}

/** The fewest misjudged calls that a search on the scored calls themselves finds: with a cooldown that outlasts the typical recovery, and with any. */
export function hindsight(trace, tuned, recoveryMs) {
  const windows = [
    ...[10, 15, 20, 50, 100, 200, 500].map((calls) => ({ calls })),
    ...[1000, 2000, 5000, 10_000].map((time) => ({ time })),
  ];
  const rules = windows.flatMap((window) =>
    [0.3, 0.5, 0.7].map((failureRate) => ({ window, failureRate, minCalls: 10 })),
  );
  const waits = (lengthsMs) => lengthsMs.filter((ms) => ms <= 120_000).map((ms) => ({ cooldown: steady(ms) }));
  const patient = waits(Array.from({ length: 14 }, (_, step) => recoveryMs * 1.03 ** step));

  let best = { breaker: { ...tuned.breaker, cooldown: steady(recoveryMs) }, score: Number.POSITIVE_INFINITY };
  const improve = (changes) => {
    for (const change of changes) {
      const breaker = { ...best.breaker, ...change };
      const score = misjudged(replay(trace, { ...tuned, breaker }));
      if (score < best.score) best = { breaker, score };
    }
    return best.score;
  };
  return {
    'hindsight, in the checklist': improve([...patient, ...rules, { probes: 1 }, { probes: 3 }, ...patient]),
    'hindsight, any cooldown': improve(waits([5000, 6000, 8000, 11_000, 15_000, 20_000])),
  };
}
