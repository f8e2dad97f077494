import type { BreakerFacts, ConfigFaults } from './breaker-facts.ts';
import type { Fault, NamedResult, Place } from './rule.ts';

/** One effective value, and where it came from. */
export interface EffectiveValue {
  /** The setting's name, as the target spells it. */
  readonly key: string;
  /** `null` where it is unknown. Durations are milliseconds. */
  readonly value: number | boolean | string | readonly string[] | null;
  readonly isDuration: boolean;
  /** The block that sets it, or `default`. */
  readonly from: string;
  readonly at?: Place | undefined;
  /** The placeholder, such as `${TIMEOUT}`, that supplied the value. */
  readonly via?: string | undefined;
  /** If the value is unknown, what it would take to know it. */
  readonly needs?: string | undefined;
}

/** One breaker of an application. */
export interface GuardedInstance {
  readonly name: string;
  readonly at: Place;
  /**
   * Set on the one instance that represents all breakers whose names were not found, such as those named at run time.
   */
  readonly isDefault?: boolean;
  readonly values: readonly EffectiveValue[];
  readonly facts: BreakerFacts;
  /** The results of the target's own rules on this breaker. */
  readonly results: readonly NamedResult[];
  /** What unread settings or code could make a rule's fault untrue, as the fault's `unless`. */
  doubt?(rule: string, fault: Fault): string | undefined;
}

/** One service's configuration, as its target read it. */
export interface Application extends ConfigFaults {
  readonly file: string;
  /** The target, with the version and the profiles that it was read for. */
  readonly readAs: string;
  readonly instances: readonly GuardedInstance[];
  /** The results of the target's own rules on the whole service. */
  readonly results: readonly NamedResult[];
  /** What was left unread or needed no check, one sentence each. */
  readonly notes: readonly string[];
}
