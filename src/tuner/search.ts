import { isDeepStrictEqual } from 'node:util';
import type { BreakerSettings } from '../core/settings.ts';
import type { Profile } from './profile.ts';
import { MAX_COOLDOWN_MS, type Recovery } from './recovery.ts';

const WINDOW_CALLS = [10, 15, 20, 30, 50, 100, 200, 1000, 5000];
const WINDOW_TIMES_MS = [2000, 5000, 10_000, 30_000, 60_000];
const MIN_CALLS = [10, 20, 50];
const FAILURE_RATES = [0.5, 0.6, 0.4, 0.7, 0.3, 0.8, 0.9];
/** A threshold nearer than this to the background failure rate would trip on noise. */
const BACKGROUND_MARGIN = 0.15;
/** Above this, a breaker sits out outages in which most calls fail. Only a high background rate justifies more. */
const USUAL_MAX_RATE = 0.7;
/** However heavy the traffic, failures must last this long to open a breaker: a dropped connection is no outage. */
const MIN_TRIP_MS = 500;
/** A change must spare this share of the calls made during outages, so that noise doesn't decide. */
const MIN_GAIN = 0.002;
const NO_BACK_OFF = { factor: 1, cap: 1 };
const BACK_OFFS = [{ factor: 2, cap: 4 }, { factor: 2, cap: 2 }, { factor: 1.5, cap: 3 }, NO_BACK_OFF];
/** Shares of probe rounds that background failures alone would fail: too many, and enough to rule out backing off. */
const MAX_CHANCE_FAILURE = 0.1;
const NOTICEABLE_CHANCE_FAILURE = 0.02;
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
    // What was best so far stays in a tie, unless the step rules it out.
    const kept = candidates.filter((candidate) => isDeepStrictEqual(candidate, best));
    if (candidates.length > 0) best = bestOf([...kept, ...candidates], quickScore, minGain);
  }

  // Rivals differ in how readily they trip, which is what a slice of a long log gets wrong.
  // The first steps were scored under the starting window, which may not suit this traffic.
  const rivals = [...scored.values()]
    .filter(({ breaker }) => suits(profile, breaker))
    .sort((a, b) => a.score - b.score)
    .map(({ breaker: { window, minCalls, failureRate } }) => ({ ...best, window, minCalls, failureRate }));
  const finalists = [best, ...rivals].filter(
    ({ window }, index, all) => all.findIndex((other) => isDeepStrictEqual(other.window, window)) === index,
  );
  return { breaker: bestOf(finalists.slice(0, FINALISTS), input.fullScore, minGain), tried: scored.size };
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

/** Whether a window, minimum and failure rate are safe for this traffic, however well they might score. */
function suits(
  { backgroundFailureRate, callsPerSecond }: Profile,
  { window, minCalls, failureRate }: BreakerSettings,
): boolean {
  const lowestRate = Math.min(0.9, backgroundFailureRate + BACKGROUND_MARGIN);
  if (failureRate < lowestRate || failureRate > Math.max(USUAL_MAX_RATE, lowestRate + 0.3)) return false;
  // A time window must fill with room to spare even in quiet traffic, or it could never trip then.
  if ('time' in window) return minCalls <= (callsPerSecond.quiet * window.time) / 2000;
  const spanMs = (window.calls * 1000) / callsPerSecond.typical;
  return minCalls <= window.calls && spanMs * failureRate >= MIN_TRIP_MS && (window.calls <= 20 || spanMs <= 60_000);
}

function stepsFor({ start, profile, recovery }: SearchInput): Step[] {
  const { backgroundFailureRate } = profile;
  const suitable = (breaker: BreakerSettings): boolean => suits(profile, breaker);
  const windows = [...WINDOW_CALLS.map((calls) => ({ calls })), ...WINDOW_TIMES_MS.map((time) => ({ time }))];
  // A replay holds few rounds of probes, so where chance fails some it would reward luck. Arithmetic decides instead.
  const byChance = (count: number): number => 1 - (1 - backgroundFailureRate) ** count;
  const fewest = [3, 2].find((count) => byChance(count) <= MAX_CHANCE_FAILURE) ?? 1;
  const luckMatters = byChance(fewest) > NOTICEABLE_CHANCE_FAILURE;
  const probes = luckMatters ? [fewest] : [3, 4, 5].filter((count) => byChance(count) <= NOTICEABLE_CHANCE_FAILURE);
  const cooldownsMs = luckMatters ? [recovery.cooldownsMs[0]] : recovery.cooldownsMs;
  const backOffs = luckMatters ? [NO_BACK_OFF] : BACK_OFFS;

  return [
    (from) => probes.map((count) => ({ ...from, probes: count })),
    (from) =>
      cooldownsMs.flatMap((initial) =>
        backOffs.map(({ factor, cap }) => ({
          ...from,
          cooldown: {
            ...from.cooldown,
            initial,
            factor: initial < MAX_COOLDOWN_MS ? factor : 1,
            max: Math.min(initial * cap, MAX_COOLDOWN_MS),
          },
        })),
      ),
    (from) =>
      windows
        .flatMap((window) => FAILURE_RATES.map((failureRate) => ({ ...from, window, failureRate })))
        .map((breaker) => (suitable(breaker) ? breaker : { ...breaker, minCalls: start.minCalls }))
        .filter(suitable),
    (from) => MIN_CALLS.map((minCalls) => ({ ...from, minCalls })).filter(suitable),
    ({ slow: _, ...from }) => (start.slow === undefined ? [] : [{ ...from, slow: start.slow }, from]),
  ];
}
