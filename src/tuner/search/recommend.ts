import { isDeepStrictEqual } from 'node:util';
import type { FixedBreakerSettings, Settings } from '../../core/settings.ts';
import type { Reason } from '../base/reason.ts';
import type { Trace } from '../base/trace.ts';
import { forComparison, withKnownOutcomes } from '../incidents/known-outcomes.ts';
import { MIN_HEALTHY_CALLS } from '../plan/derive.ts';
import { SWITCHGEAR } from '../plan/engine.ts';
import { type Plan, type StatedFacts, settled } from '../plan/plan.ts';
import type { Profile } from '../profile/profile.ts';
import type { ReplayResult } from '../replay/replay.ts';
import type { FixedReplayable, Replayable } from '../replay/replayable.ts';
import { replayScenario } from '../replay/scenario.ts';
import { searchBreaker } from './search.ts';
import { Traffic } from './traffic.ts';

/** One value for each of the settings that the report compares. */
export interface Compared<Value> {
  readonly recommended?: Value;
  /** Fixed numbers as they would be with `probeEarly`, or without it. */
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
    readonly recommended: Replayable;
    readonly probeEarly?: FixedReplayable;
  };
  /** The fixed breaker as it was found, before the values that are held, bounded or pinned were put in. */
  readonly unsettled?: FixedBreakerSettings;
  /** Set if the breaker's numbers come from a search. */
  readonly isSearched?: boolean;
  /** Reasons that replace the usual ones, each for all the paths that begin with its key. */
  readonly overrides?: Readonly<Record<string, Reason>>;
}

/** Runs each candidate, and no guard, through one replay. */
export function compare<Candidates extends Compared<Replayable>>(
  candidates: Candidates,
  run: (settings: Replayable | undefined) => ReplayResult,
): Comparison & { [Name in keyof Candidates]: ReplayResult } {
  const once = memoised(run);
  const results = Object.entries(candidates).map(([name, settings]) => [name, once(settings)]);
  return { ...Object.fromEntries(results), noBreaker: run(undefined) };
}

/** Runs equal settings only once. The recommendation is often the defaults, and a replay of a long log takes a while. */
export function memoised<Given extends Replayable | undefined, Result>(
  run: (settings: Given) => Result,
): (settings: Given) => Result {
  const done: [Given, Result][] = [];
  return (settings) => {
    const earlier = done.find(([other]) => isDeepStrictEqual(other, settings));
    if (earlier !== undefined) return earlier[1];
    const result = run(settings);
    done.push([settings, result]);
    return result;
  };
}

/** The replay of a whole trace, for `compare`. */
export function replayOn(trace: Trace): (settings: Replayable | undefined) => ReplayResult {
  const whole = { trace: withKnownOutcomes(trace), stride: 1, weight: 1 };
  return (settings) => replayScenario(whole, settings);
}

/** Recommends some settings as they are, beside the current and the default ones. */
export function recommending(recommended: Settings, plan: Plan, stated: StatedFacts): Recommendation {
  const { current, engine = SWITCHGEAR } = stated;
  const { timeout, operations } = recommended;
  const defaults = { ...engine.defaults(timeout), ...(operations && { operations }) };
  return { plan, candidates: { recommended, ...(current && { current }), defaults } };
}

/** Searches for the best fixed breaker for a plan. */
export function recommendFixed(trace: Trace, profile: Profile, plan: Plan, stated: StatedFacts): Recommendation {
  const { start, recovery } = plan;
  const { current, probeEarly, goodCallWeight = 1, engine = SWITCHGEAR } = stated;
  const withBreaker = (breaker: FixedBreakerSettings): FixedReplayable =>
    engine.adapt({ ...start, breaker: settled(breaker, plan, stated) }, profile);
  const cautious = recommending(withBreaker(start.breaker), plan, stated);
  if (profile.healthy.calls < MIN_HEALTHY_CALLS) return { ...cautious, unsettled: start.breaker };

  const known = withKnownOutcomes(trace);
  // A trip rule that is held is searched for all the same: if it wins, it keeps its reasons.
  const held = Object.fromEntries(Object.entries(plan.held).filter(([path]) => path.startsWith('breaker.cooldown.')));
  const found = searchBreaker({
    trace: forComparison(trace, known, profile.incidents, recovery.ms),
    profile,
    traffic: new Traffic(known, profile),
    recovery,
    start,
    settle: (breaker) => settled(breaker, { ...plan, held }, stated),
    engine,
    current: current?.breaker,
    goodCallWeight,
  });
  const conservative = withBreaker(found.conservative);
  const early = withBreaker(found.early);
  const own = probeEarly
    ? { recommended: early, withoutProbeEarly: conservative }
    : { recommended: conservative, probeEarly: early };
  const { recommended: _, ...rivals } = cautious.candidates;
  const unsettled = probeEarly ? found.early : found.conservative;
  return { plan, candidates: { ...own, ...rivals }, unsettled, isSearched: true };
}
