import { isDeepStrictEqual } from 'node:util';
import type { BreakerSettings } from '../core/settings.ts';
import type { Profile } from './profile.ts';
import { MAX_COOLDOWN_MS, type Recovery } from './recovery.ts';

const WINDOW_CALLS = [10, 15, 20, 30, 50, 100, 200];
const WINDOW_TIMES_MS = [5000, 10_000, 30_000, 60_000];
const MIN_CALLS = [10, 20, 50];
const FAILURE_RATES = [0.5, 0.6, 0.4, 0.7, 0.3, 0.8, 0.9];
/** A threshold nearer than this to the background failure rate would trip on noise. */
const BACKGROUND_MARGIN = 0.15;
/** A change must spare this share of the calls made during outages, so that noise doesn't decide. */
const MIN_GAIN = 0.002;
const FINALISTS = 5;

type Step = (from: BreakerSettings) => BreakerSettings[];

/** What a search needs to know. */
export interface SearchInput {
  readonly start: BreakerSettings;
  readonly profile: Profile;
  readonly recovery: Recovery;
  /** Misjudged calls on bounded slices of traffic. */
  quickScore(breaker: BreakerSettings): number;
  /** The same with the whole log. */
  fullScore(breaker: BreakerSettings): number;
}

/** Improves one group of settings at a time, for two rounds, then lets the whole log choose among the best. */
export function searchBreaker(input: SearchInput): { breaker: BreakerSettings; tried: number } {
  const scored = new Map<string, { breaker: BreakerSettings; score: number }>();
  const quickScore = (breaker: BreakerSettings): number => {
    const key = JSON.stringify([breaker.slow, { ...breaker, slow: undefined }]);
    const entry = scored.get(key) ?? { breaker, score: input.quickScore(breaker) };
    scored.set(key, entry);
    return entry.score;
  };

  const { profile, recovery } = input;
  const outageCalls = ((profile.incidents.length + 1) * recovery.ms * profile.callsPerSecond.typical) / 1000;
  const minGain = outageCalls * MIN_GAIN;
  const steps = stepsFor(input);
  let best = input.start;
  for (const step of [...steps, ...steps]) {
    const candidates = step(best);
    // The start may lie outside the checklist, and then it must not win by default.
    if (candidates.length > 0)
      best = bestOf(scored.size === 0 ? candidates : [best, ...candidates], quickScore, minGain);
  }

  // Rivals differ in how readily they trip, which is what a slice of a long log gets wrong.
  const rivals = [...scored.values()]
    .sort((a, b) => a.score - b.score)
    .map(({ breaker: { window, minCalls, failureRate } }) => ({ ...best, window, minCalls, failureRate }));
  const finalists = [best, ...rivals].filter(
    ({ window }, index, all) => all.findIndex((other) => isDeepStrictEqual(other.window, window)) === index,
  );
  const winner = bestOf(finalists.slice(0, FINALISTS), input.fullScore, minGain);
  // Background failures fail the odd probe, and only the whole log shows what backing off then costs.
  const steady = { ...winner, cooldown: { ...winner.cooldown, factor: 1, max: winner.cooldown.initial } };
  return { breaker: bestOf([winner, steady], input.fullScore, minGain), tried: scored.size };
}

/** The first candidate that no other beats by more than `minGain`. */
function bestOf(
  candidates: readonly BreakerSettings[],
  score: (breaker: BreakerSettings) => number,
  minGain: number,
): BreakerSettings {
  const scores = candidates.map(score);
  const lowest = Math.min(...scores);
  return candidates[scores.findIndex((each) => each <= lowest + minGain)] as BreakerSettings;
}

function stepsFor({ start, profile, recovery }: SearchInput): Step[] {
  const { backgroundFailureRate, callsPerSecond } = profile;
  const failureRates = FAILURE_RATES.filter((rate) => rate >= Math.min(0.9, backgroundFailureRate + BACKGROUND_MARGIN));
  // A time window must fill with room to spare even in quiet traffic, or it could never trip then.
  const canFill = ({ window, minCalls }: BreakerSettings): boolean =>
    minCalls <= ('calls' in window ? window.calls : (callsPerSecond.quiet * window.time) / 2000);
  const windows = [...WINDOW_CALLS.map((calls) => ({ calls })), ...WINDOW_TIMES_MS.map((time) => ({ time }))];
  // Fewer than three probes only where background failures would fail one round in five.
  const probes = (1 - backgroundFailureRate) ** 3 < 0.8 ? [3, 2, 1] : [3, 4, 5];

  return [
    (from) =>
      windows
        .flatMap((window) => failureRates.map((failureRate) => ({ ...from, window, failureRate })))
        .map((breaker) => (canFill(breaker) ? breaker : { ...breaker, minCalls: start.minCalls }))
        .filter(canFill),
    (from) => MIN_CALLS.map((minCalls) => ({ ...from, minCalls })).filter(canFill),
    (from) => probes.map((count) => ({ ...from, probes: count })),
    (from) =>
      recovery.cooldownsMs.flatMap((initial) =>
        [
          { factor: 2, max: initial * 4 },
          { factor: 2, max: initial * 2 },
          { factor: 1.5, max: initial * 3 },
          { factor: 1, max: initial },
        ].map(({ factor, max }) => ({
          ...from,
          cooldown: { ...from.cooldown, initial, factor, max: Math.min(max, MAX_COOLDOWN_MS) },
        })),
      ),
    ({ slow: _, ...from }) => (start.slow === undefined ? [] : [{ ...from, slow: start.slow }, from]),
  ];
}
