import type { Replayable } from '../replay/replayable.ts';
import type { Bounds } from './bounds.ts';
import type { Engine } from './engine.ts';
import type { UntunedOptions } from './untuned.ts';

/** What the user knows or wants that a log can't show. */
export interface StatedFacts {
  readonly callerTimeoutMs?: number | undefined;
  readonly recoveryMs?: number | undefined;
  /** How many instances of the service call the dependency, each with its own breaker. */
  readonly instances?: number | undefined;
  /** How many doomed calls sent are as bad as one good call lost. By default, one. */
  readonly goodCallWeight?: number | undefined;
  /** Lets the cooldown start below the recovery time, and back off. */
  readonly probeEarly?: boolean | undefined;
  /** Decides by hand between the self-tuning guard and fixed numbers. A library that can't tune itself ignores it. */
  readonly breaker?: 'auto' | 'fixed' | undefined;
  /**
   * Values that the result must keep, as in `switchgear.yaml`, by their path: `timeout.total`, or
   * `operations.NAME.timeout.read`.
   */
  readonly pinned?: Readonly<Record<string, unknown>> | undefined;
  /** Today's settings. The result is no worse than them on the log, and is tighter only on evidence. */
  readonly current?: Replayable | undefined;
  /** Set if an earlier tuning chose the modes of `current`. A log with no incident then leaves a fixed one fixed. */
  readonly keepsModes?: boolean | undefined;
  /**
   * Options as in `switchgear.yaml`. Those that the tuner doesn't choose are copied to the result, and apply during the
   * search.
   */
  readonly kept?: UntunedOptions | undefined;
  /** The limits on the self-tuning breaker or bulkhead that the result would replace. */
  readonly bounds?: Bounds | undefined;
  /** The library to tune for, if not Switchgear's own. */
  readonly engine?: Engine | undefined;
}
