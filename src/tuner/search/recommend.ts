import { DEFAULTS } from '../../config/defaults.ts';
import type { CooldownSettings, FixedBreakerSettings } from '../../core/settings.ts';
import type { Trace } from '../base/trace.ts';
import { withKnownOutcomes, withOutagesLasting } from '../incidents/known-outcomes.ts';
import { cooldownWithin } from '../plan/bounds.ts';
import { deriveRead, deriveSlots, MIN_HEALTHY_CALLS } from '../plan/derive.ts';
import { SWITCHGEAR } from '../plan/engine.ts';
import { type Plan, planFor, type StatedFacts } from '../plan/plan.ts';
import type { Profile } from '../profile/profile.ts';
import type { ReplayResult } from '../replay/replay.ts';
import type { FixedReplayable, Replayable } from '../replay/replayable.ts';
import { replayScenario } from '../replay/scenario.ts';
import { searchBreaker } from './search.ts';
import { Traffic } from './traffic.ts';

/** One value for each of the settings that the report compares. */
export interface Compared<Value> {
  readonly recommended?: Value;
  /** The recommendation as it would be with `probeEarly`, or without it. */
  readonly probeEarly?: Value;
  readonly withoutProbeEarly?: Value;
  readonly current?: Value;
  /** The default breaker and bulkhead under the same timeouts. */
  readonly defaults: Value;
}

/** What each of the settings, and no guard at all, would have done. */
export interface Comparison extends Compared<ReplayResult> {
  readonly noBreaker: ReplayResult;
}

/** The recommended settings, and the alternatives that they are compared with. */
export interface Recommendation {
  readonly plan: Plan;
  readonly candidates: Compared<Replayable> & {
    readonly recommended: FixedReplayable;
    readonly probeEarly?: FixedReplayable;
  };
  /** The cooldown that would have been recommended without the user's bounds. */
  readonly unbounded: CooldownSettings;
  /** Missing where there were too few calls to search. */
  readonly search?: { readonly tried: number; readonly traffic: Traffic };
}

/** Runs each candidate, and no guard, through one replay. */
export function compare<Candidates extends Compared<Replayable>>(
  candidates: Candidates,
  run: (settings: Replayable | undefined) => ReplayResult,
): Comparison & { [Name in keyof Candidates]: ReplayResult } {
  const results = Object.entries(candidates).map(([name, settings]) => [name, run(settings)]);
  return { ...Object.fromEntries(results), noBreaker: run(undefined) };
}

/** The replay of a whole trace, for `compare`. */
export function replayOn(trace: Trace): (settings: Replayable | undefined) => ReplayResult {
  const whole = { trace: withKnownOutcomes(trace), stride: 1, weight: 1 };
  return (settings) => replayScenario(whole, settings);
}

/** The plan that a log's own figures give. */
export function planFromLog(trace: Trace, profile: Profile, stated: StatedFacts): Plan {
  const slots = deriveSlots(profile, stated.kept?.keys?.share ?? DEFAULTS.keys.share);
  const sizes = { read: deriveRead(profile), slots, cooldownInForceMs: trace.cooldownMs };
  return planFor(profile, sizes, stated);
}

/**
 * Searches for the best breaker settings for a plan. Pass `known` if it is at hand, to avoid copying the trace again.
 */
export function recommend(
  trace: Trace,
  profile: Profile,
  plan: Plan,
  stated: StatedFacts,
  known: Trace = withKnownOutcomes(trace),
): Recommendation {
  const { start, recovery } = plan;
  const { current, probeEarly, bounds, goodCallWeight = 1, engine = SWITCHGEAR } = stated;
  const rivals = { ...(current && { current }), defaults: engine.defaults(start.timeout) };
  const withBreaker = (breaker: FixedBreakerSettings): FixedReplayable => ({
    ...start,
    breaker: { ...breaker, cooldown: cooldownWithin(breaker.cooldown, bounds) },
  });
  if (profile.healthy.calls < MIN_HEALTHY_CALLS) {
    const candidates = { recommended: withBreaker(start.breaker), ...rivals };
    return { plan, candidates, unbounded: start.breaker.cooldown };
  }

  const traffic = new Traffic(known, profile);
  const found = searchBreaker({
    trace: withOutagesLasting(trace, known, profile.incidents, recovery.ms),
    profile,
    traffic,
    recovery,
    start,
    engine,
    current: current?.breaker,
    goodCallWeight,
  });
  const conservative = withBreaker(found.conservative);
  const early = withBreaker(found.early);
  const own = probeEarly
    ? { recommended: early, withoutProbeEarly: conservative }
    : { recommended: conservative, probeEarly: early };
  const unbounded = (probeEarly ? found.early : found.conservative).cooldown;
  return { plan, candidates: { ...own, ...rivals }, unbounded, search: { tried: found.tried, traffic } };
}
