import type { BreakerFacts, ConfigFaults } from './breaker-facts.ts';
import type { NamedResult, Place } from './rule.ts';

/** One effective value, and where it came from. */
export interface EffectiveValue {
  /** The target's own key. */
  readonly key: string;
  /** `null` where it is unknown. Durations are milliseconds. */
  readonly value: number | boolean | string | readonly string[] | null;
  readonly isDuration: boolean;
  /** The block that sets it, or `default`. */
  readonly from: string;
  readonly at?: Place | undefined;
  /** The placeholder that it came through. */
  readonly via?: string | undefined;
  readonly needs?: string | undefined;
}

/** One breaker of an application. */
export interface GuardedInstance {
  readonly name: string;
  readonly at: Place;
  /** Set for the stand-in of every breaker that has no name in what was read. */
  readonly isDefault?: boolean;
  readonly values: readonly EffectiveValue[];
  readonly facts: BreakerFacts;
  /** From the rules of its own target. */
  readonly results: readonly NamedResult[];
}

/** One service's configuration, as its target read it. */
export interface Application extends ConfigFaults {
  readonly file: string;
  /** The target, with the version and the profiles that it was read for. */
  readonly readAs: string;
  readonly instances: readonly GuardedInstance[];
  /** From its target's rules on the whole service. */
  readonly results: readonly NamedResult[];
  /** What was left unread, one sentence each. */
  readonly notes: readonly string[];
}
