import type { Recovery } from '../tuner/incidents/recovery.ts';
import type { Profile } from '../tuner/profile/profile.ts';
import type { Fact, Fault, Known, RuleResult, Settled } from './rule.ts';

/**
 * What the common rules need to know of one breaker and its timeouts, fallback and bulkhead. Each target supplies it.
 */
export interface BreakerFacts {
  /** How many results the breaker needs before it can open. */
  readonly minCalls: Fact<number> | Settled;
  /** The span of a time window. The value is `undefined` for a count window. */
  readonly windowMs: Fact<number | undefined> | Settled;
  /** A share from 0 to 1, not a percentage. */
  readonly failureRate: Fact<number> | Settled;
  /** The slow-call threshold. The value is `undefined` if slow calls are not counted. */
  readonly slowAfterMs: Fact<number | undefined> | Settled;
  /** The first cooldown or, if `probesEarly` is set, the longest. */
  readonly waitMs: Fact<number> | Settled;
  readonly probesEarly?: boolean;
  /** The shortest of its timeouts. */
  readonly limitMs: Fact<number>;
  /** The longest that a caller can be kept waiting. The value is `undefined` if there is certainly no timeout. */
  readonly budgetMs: Fact<number | undefined>;
  /** The same for each operation that has more time than the other calls. */
  readonly longerBudgetsMs?: readonly Known<number>[];
  // These checks depend on the target's own keys, sources and metrics, so the target supplies their results.
  readonly clientErrors: RuleResult;
  readonly fallbacks: RuleResult | readonly RuleResult[];
  readonly bulkheads: RuleResult | readonly RuleResult[];
  readonly upstreams: RuleResult | readonly RuleResult[];
  readonly alerts: RuleResult;
}

/** A breaker's facts, and what is known of its traffic and its service. */
export interface BreakerContext extends BreakerFacts {
  readonly profile: Profile | undefined;
  /** Set if the profile is a model of stated figures, or of metrics that lack the latency tail. It can show a fault, but not its absence. */
  readonly isModelled?: boolean;
  readonly recovery: Recovery;
  readonly callerTimeoutMs: number | undefined;
  /** The other dependencies of the same service, if they are known. */
  readonly others: readonly { name: string; limitMs: Fact<number>; profile: Profile | undefined }[] | undefined;
}

/** A configuration's unknown keys, and the values that its library would refuse at start-up. */
export interface ConfigFaults {
  readonly unknownKeys: readonly Fault[];
  readonly refusals: readonly Fault[];
}
