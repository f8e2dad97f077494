import { resolveSettings } from '../../config/resolve.ts';
import type { BreakerSettings, Settings } from '../../core/settings.ts';
import type { Trace } from '../base/trace.ts';
import type { Profile } from '../profile/profile.ts';
import type { Replayable } from '../replay/replay.ts';

/** What the tuner must know of the library that will run its settings. */
export interface Engine {
  /** These settings as that library would run them. */
  adapt(settings: Settings, profile: Profile): Replayable;
  /** Its default breaker. There is no default timeout, so it runs under the given ones. */
  defaults(timeout: Settings['timeout']): Replayable;
  /** How many failures in a round of probes open the breaker again. */
  failuresToReopen(breaker: Pick<BreakerSettings, 'probes' | 'failureRate'>): number;
  /** How much less than its span a time window may hold, because its oldest outcomes leave all at once. */
  readonly windowSlackMs: number;
  /** Whether it gives each key a breaker. */
  readonly hasKeys: boolean;
}

/** Switchgear's own library. */
export const SWITCHGEAR: Engine = {
  adapt: (settings) => settings,
  defaults: (timeout) => resolveSettings('defaults', { timeout }),
  failuresToReopen: () => 1,
  windowSlackMs: 0,
  hasKeys: true,
};

/** A trace as an engine would see it. */
export function seenBy({ hasKeys }: Engine, trace: Trace): Trace {
  return hasKeys ? trace : { ...trace, key: undefined };
}
