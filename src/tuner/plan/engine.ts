import { resolveSettings } from '../../config/resolve.ts';
import type { FixedBreakerSettings, FixedSettings, Settings } from '../../core/settings.ts';
import type { Trace } from '../base/trace.ts';
import type { Profile } from '../profile/profile.ts';
import type { FixedReplayable, Replayable } from '../replay/replayable.ts';

/** What the tuner must know of the library that will run its settings. */
export interface Engine {
  /** Converts settings to the form in which this library would run them. */
  adapt(settings: FixedSettings, profile: Profile): FixedReplayable;
  /** The library's default settings. Neither library has a default timeout, so the given timeouts are used. */
  defaults(timeout: Settings['timeout']): Replayable;
  /** How many failures in a round of probes open the breaker again. */
  failuresToReopen(breaker: Pick<FixedBreakerSettings, 'probes' | 'failureRate'>): number;
  /** How much shorter than its nominal span a time window may be, because its oldest bucket expires all at once. */
  readonly windowSlackMs: number;
  /** Whether the library has a breaker for each key. */
  readonly hasKeys: boolean;
  /** Whether an operation can have timeouts of its own. */
  readonly hasOperations: boolean;
  /** Whether it has a self-tuning breaker and bulkhead. */
  readonly tunesItself: boolean;
}

/** Switchgear's own library. */
export const SWITCHGEAR: Engine = {
  adapt: (settings) => settings,
  defaults: (timeout) => resolveSettings('defaults', { timeout }),
  failuresToReopen: () => 1,
  windowSlackMs: 0,
  hasKeys: true,
  hasOperations: true,
  tunesItself: true,
};

/** The trace without its keys, if the engine has no breaker for each key. */
export function seenBy({ hasKeys }: Engine, trace: Trace): Trace {
  return hasKeys ? trace : { ...trace, key: undefined };
}
