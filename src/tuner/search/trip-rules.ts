import { DEFAULTS } from '../../config/defaults.ts';
import type { FixedBreakerSettings, Settings, WindowSettings } from '../../core/settings.ts';
import { isBlip } from '../incidents/incidents.ts';
import { isOutage, isRealOutage } from '../incidents/recovery.ts';
import { lowestFailureRate, MIN_CALLS } from '../plan/derive.ts';
import type { Engine } from '../plan/engine.ts';
import { blipsOf, breakerRates, type Profile } from '../profile/profile.ts';

/** The settings that decide when a closed breaker opens. */
export type TripRule = Pick<FixedBreakerSettings, 'window' | 'minCalls' | 'failureRate'>;

// Lint checks a configuration against the same limits.
export { lowestFailureRate, MIN_CALLS };

/**
 * The largest window tried: none takes both more time and more calls than this to fill. It is long enough for the
 * breaker to stay closed through any blip.
 */
export const LEAD = { ms: 10_000, calls: 50 };

const WINDOW_CALLS = [10, 15, 20, 30, 50, 100, 200, 500, 1000, 2000, 5000, 20_000];
const WINDOW_TIMES_MS = [1000, 2000, 3000, 5000, LEAD.ms];
const MINIMUMS = [100, 50, 20, MIN_CALLS];
/** In order of preference: the earlier one wins a tie. */
const FAILURE_RATES = [0.5, 0.6, 0.4, 0.7, 0.3, 0.8, 0.9];
/** However heavy the traffic, failures must last this long to open a breaker: a dropped connection is no outage. */
export const MIN_TRIP_MS = 500;
/** Under a rate limit, the breaker opens only if next to nothing is accepted. */
const UNDER_RATE_LIMIT = { failureRate: 0.95, minCalls: 25 };

/**
 * The candidate trip rules: only those that are safe for this traffic, however well others might score. It is never
 * empty.
 */
export function safeTripRules(
  profile: Profile,
  settings: Settings,
  goodCallWeight: number,
  { windowSlackMs }: Engine,
): TripRule[] {
  const rates = safeRates(profile, goodCallWeight);
  const { quiet, typical } = verdictsPerSecond(profile);

  const counted = WINDOW_CALLS.flatMap((calls) => {
    const spanMs = (calls * 1000) / typical;
    const isLargest = calls === WINDOW_CALLS.at(-1);
    const minCalls = calls <= 20 ? calls : calls / 2;
    const fits = (rate: number): boolean =>
      (isLargest || spanMs * rate >= MIN_TRIP_MS) && (calls <= LEAD.calls || spanMs <= LEAD.ms);
    return rates.filter(fits).map((failureRate) => ({ window: { calls }, minCalls, failureRate }));
  });

  // During a hang, a slot gives one result per timeout. A time window must reach `minCalls` at that rate too.
  const slots = settings.bulkhead.max * (profile.keys ? (settings.keys ?? DEFAULTS.keys).share : 1);
  const hanging = (slots * 1000) / (settings.timeout.read ?? settings.timeout.total);
  const timed = WINDOW_TIMES_MS.flatMap((time) => {
    const heldMs = time - windowSlackMs;
    const minCalls = MINIMUMS.find((count) => count <= (Math.min(quiet / 2, hanging * 0.8) * heldMs) / 1000);
    if (minCalls === undefined) return [];
    const fitting = rates.filter((rate) => heldMs * rate >= MIN_TRIP_MS);
    return fitting.map((failureRate) => ({ window: { time }, minCalls, failureRate }));
  });
  const rules = [...counted, ...timed];
  if (profile.strain?.kind !== 'rate-limit' || !profile.strain.dominates) return rules;
  const steady = rules.filter(({ minCalls }) => minCalls >= UNDER_RATE_LIMIT.minCalls);
  return steady.length > 0 ? steady : rules;
}

/**
 * The `failureRate` values to try. All are clear of the background rate. A value above 0.5 leaves the breaker closed
 * while most calls fail, so it is tried only for a reason: blips, mild incidents, a high background rate or
 * `goodCallWeight`.
 */
function safeRates(profile: Profile, goodCallWeight: number): number[] {
  // A replay would credit a breaker for the throttled calls that it spares, though opening only wastes the quota.
  if (profile.strain?.kind === 'rate-limit' && profile.strain.dominates) return [UNDER_RATE_LIMIT.failureRate];
  const lowest = lowestFailureRate(profile);
  const hasTroubleToSitOut = blipsOf(profile).length > 1 || !profile.incidents.every(isOutage);
  // Refusing pays only above this failure rate.
  const breakEven = goodCallWeight / (1 + goodCallWeight);
  const highest = Math.max(hasTroubleToSitOut ? 0.7 : 0.5, profile.backgroundFailureRate + 0.55, breakEven);
  const clear = FAILURE_RATES.filter((rate) => rate >= lowest && rate <= highest);
  const sensitive = clear.filter((rate) => rate <= breakEven || missedOutages(profile, rate).length === 0);
  return sensitive.length > 0 ? sensitive : clear;
}

/**
 * The severities of the outages that stayed below `failureRate`, if that is most of them; otherwise none. Blips, and
 * periods that were only slow, don't count.
 */
export function missedOutages({ incidents }: Profile, failureRate: number): number[] {
  const outages = incidents.filter((incident) => isRealOutage(incident) && !isBlip(incident));
  const missed = outages.map(({ severity }) => severity).filter((severity) => severity < failureRate);
  return missed.length * 2 > outages.length ? missed : [];
}

/** One breaker's call rates, without the calls that it ignores. */
export function verdictsPerSecond(profile: Profile): { quiet: number; typical: number } {
  const callsPerSecond = breakerRates(profile);
  const share = Math.max(0.01, 1 - profile.ignored / Math.max(1, profile.calls));
  return { quiet: callsPerSecond.quiet * share, typical: callsPerSecond.typical * share };
}

/**
 * The probability that background failures alone open the breaker: for each result in a full window, and each time the
 * window fills from empty. It is calculated, since such trips are too rare to show in a short replay, and too costly to
 * ignore.
 */
export function tripsByChance(
  { window, minCalls, failureRate }: TripRule,
  profile: Profile,
  { windowSlackMs }: Engine,
): { perCall: number; perFill: number } {
  // Pad the background rate, since a log with no failures would favour the most sensitive rule.
  const failing = Math.min(0.95, profile.backgroundFailureRate + 0.015);
  const needed = (calls: number): number => Math.ceil(calls * failureRate - 1e-9);
  // The probability of crossing the threshold: the window is one failure short, a failure enters and a success leaves.
  const crossing = (calls: number): number => binomial(calls - 1, needed(calls) - 1, failing) * failing * (1 - failing);
  const { quiet, typical } = verdictsPerSecond(profile);
  const at = (rate: number): number => crossing(Math.max(minCalls, heldBy(window, rate, windowSlackMs)));
  return {
    perCall: 0.9 * at(typical) + 0.1 * at(quiet),
    perFill: Math.min(1, 2 * binomial(minCalls, needed(minCalls), failing)),
  };
}

/**
 * How many results a full window holds. For a time window it is one standard deviation below the Poisson mean, since
 * trips by chance happen when the window is emptier than usual.
 */
function heldBy(window: WindowSettings, perSecond: number, slackMs: number): number {
  if ('calls' in window) return window.calls;
  const mean = (perSecond * (window.time - slackMs)) / 1000;
  return Math.round(mean - Math.sqrt(mean));
}

/** The binomial probability of exactly `hits` in `tries`, computed with logarithms to avoid overflow. */
export function binomial(tries: number, hits: number, chance: number): number {
  let log = hits * Math.log(chance) + (tries - hits) * Math.log(1 - chance);
  for (let hit = 1; hit <= hits; hit++) log += Math.log((tries - hits + hit) / hit);
  return Math.exp(log);
}
