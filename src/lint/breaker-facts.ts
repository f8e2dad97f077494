import type { Recovery } from '../tuner/incidents/recovery.ts';
import type { Profile } from '../tuner/profile/profile.ts';
import type { Fact, Fault, RuleResult } from './rule.ts';

/** One breaker and what stands around it, in terms that hold for any target. */
export interface BreakerFacts {
  /** The results that it needs before it can open. */
  readonly minCalls: Fact<number>;
  /** No value for a window of calls. */
  readonly windowMs: Fact<number | undefined>;
  /** A share. */
  readonly failureRate: Fact<number>;
  /** No value where slow calls are not asked for. */
  readonly slowAfterMs: Fact<number | undefined>;
  /** The first wait in OPEN, or the longest for one that probes early by choice. */
  readonly waitMs: Fact<number>;
  readonly probesEarly?: boolean;
  /** The shortest of its timeouts. */
  readonly limitMs: Fact<number>;
  /** The longest that a caller is kept waiting. No value where there is certainly no timeout. */
  readonly budgetMs: Fact<number | undefined>;
  // Only the target can tell these, from its own keys, sources and metrics.
  readonly clientErrors: RuleResult;
  readonly fallbacks: RuleResult | readonly RuleResult[];
  readonly bulkheads: RuleResult | readonly RuleResult[];
  readonly upstreams: RuleResult | readonly RuleResult[];
  readonly alerts: RuleResult;
}

/** A guard, and what is known of its traffic and its service. */
export interface BreakerContext extends BreakerFacts {
  readonly profile: Profile | undefined;
  readonly recovery: Recovery;
  readonly callerTimeoutMs: number | undefined;
  /** The other dependencies of the same service. */
  readonly others: readonly { name: string; limitMs: Fact<number>; profile: Profile | undefined }[];
}

/** What is wrong with a configuration as it is written. */
export interface ConfigFaults {
  readonly unknownKeys: readonly Fault[];
  readonly refusals: readonly Fault[];
}
