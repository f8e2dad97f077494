import type { Counters, Refusals } from '../../runtime/telemetry/stats.ts';

/** A smaller share of unserved calls in the last 15 minutes is not worth telling of a dependency that is well now. */
export const NOTABLE_SHARE = 0.01;

/** What became of the attempts that ended in some stretch of time. */
export interface Tally {
  /** The sum of `successes`, `ignored`, `failures`, `cancelled` and `refusals`. */
  calls: number;
  successes: number;
  ignored: number;
  failures: number;
  cancelled: number;
  refusals: number;
  /** Those of the `successes` and the `ignored` that were slow. */
  slow: number;
  /** The attempts that ran into one of the dependency's timeouts. */
  timeouts: number;
  /** Those of the refusals that came from a rate limit, and from the bulkhead. */
  rateLimited: number;
  bulkheadFull: number;
  wouldRefuse: number;
  fallbacks: number;
  /** Those of the fallbacks that had no answer. */
  failedFallbacks: number;
  retries: number;
  retriesOverBudget: number;
}

/** Refusals for all reasons together. */
export function totalOf({ circuitOpen, bulkheadFull, rampUp, rateLimit }: Refusals): number {
  return circuitOpen + bulkheadFull + rampUp + rateLimit;
}

/** Everything that a dependency has counted so far. */
export function tallyOf(counters: Counters): Tally {
  const { calls, successes, ignored, failures, cancelled, refused, refusals, timeouts, wouldRefuse } = counters.read();
  return {
    calls,
    successes,
    ignored,
    failures,
    cancelled,
    refusals: refused,
    slow: counters.slowAnswers,
    timeouts: timeouts.connect + timeouts.read + timeouts.total,
    rateLimited: refusals.rateLimit,
    bulkheadFull: refusals.bulkheadFull,
    wouldRefuse: totalOf(wouldRefuse),
    fallbacks: counters.fallbacks,
    failedFallbacks: counters.failedFallbacks,
    retries: counters.retriesSent,
    retriesOverBudget: counters.retriesOverBudget,
  };
}

/** What was counted from one tally to a later one. */
export function between(earlier: Tally, later: Tally): Tally {
  const difference = { ...later };
  for (const name of Object.keys(later) as (keyof Tally)[]) difference[name] -= earlier[name];
  return difference;
}

/** The attempts that the upstream answered, even if with the caller's mistake. */
export function answeredIn({ successes, ignored }: Tally): number {
  return successes + ignored;
}

/** The share of the attempts that were sent and failed. */
export function failedShare(tally: Tally): number {
  return tally.failures / (tally.failures + answeredIn(tally)) || 0;
}

/** The share of the attempts that got no answer from the upstream. */
export function unservedShare(tally: Tally): number {
  return (tally.calls - answeredIn(tally)) / tally.calls || 0;
}
