import { DEFAULTS } from '../../config/defaults.ts';
import { fileEntrySchema } from '../../config/http-schema.ts';
import { checkOptions, toSettings } from '../../config/resolve.ts';
import type { Derived, Reason } from '../base/reason.ts';
import { boundedCooldownMs, deriveRecovery, type Recovery, USUAL_MARGIN } from '../incidents/recovery.ts';
import type { Profile } from '../profile/profile.ts';
import type { FixedReplayable, Replayable } from '../replay/replayable.ts';
import { hasFixedBreaker } from '../replay/replayable.ts';
import { type Bounds, slotsWithin } from './bounds.ts';
import { deriveSlowAfter, deriveTimeouts } from './derive.ts';
import { type Engine, SWITCHGEAR } from './engine.ts';
import { type UntunedOptions, withUntuned } from './untuned.ts';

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
  /** Today's settings, to score beside the recommendation. */
  readonly current?: Replayable | undefined;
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

/**
 * The settings that follow from a profile without a search. `start` has the final timeouts and bulkhead, and a cautious
 * breaker for the search to improve on.
 */
export interface Plan {
  readonly start: FixedReplayable;
  readonly recovery: Recovery;
  readonly reasons: Readonly<Record<'connect' | 'read' | 'total' | 'slots' | 'jitter', Reason>>;
  readonly slowAfter: Reason | undefined;
}

/** A count window fills at any call rate, so it is the safe choice when the rate is barely known. */
const CAUTIOUS_WINDOW = { calls: 20 };
/**
 * The jitter for a single instance. It is small, because jitter only lengthens the cooldown, which loses good calls.
 */
const SLIGHT_JITTER = 0.03;

/** Works out the plan, given the read timeout and the bulkhead's size. */
export function planFor(
  profile: Profile,
  sizes: { read: Derived<number>; slots: Derived<number>; cooldownInForceMs?: number | undefined },
  { callerTimeoutMs, recoveryMs, instances = 1, kept, bounds, engine = SWITCHGEAR }: StatedFacts,
): Plan {
  const slots = slotsWithin(sizes.slots, bounds);
  const { connect, read, total } = deriveTimeouts(sizes.read, callerTimeoutMs);
  const slowAfter = deriveSlowAfter(profile, read.value);
  const recovery = deriveRecovery(profile.incidents, recoveryMs, sizes.cooldownInForceMs);
  const initial = recovery.keptCooldownMs ?? boundedCooldownMs(recovery.ms * USUAL_MARGIN);
  const jitter: Derived<number> =
    instances > 1
      ? { value: DEFAULTS.cooldown.jitter, basis: 'stated', text: `keeps ${instances} instances from probing together` }
      : {
          value: SLIGHT_JITTER,
          basis: 'assumed',
          text: 'slight, since it only lengthens the wait; a fleet needs more',
        };
  const chosen = {
    timeout: { connect: connect.value, read: read.value, total: total.value },
    breaker: {
      window: CAUTIOUS_WINDOW,
      slow: slowAfter && { after: slowAfter.value },
      cooldown: { initial, factor: 1, max: initial, jitter: jitter.value },
    },
    bulkhead: { max: slots.value },
  };
  const start = toSettings('tuning', checkOptions('tuning', fileEntrySchema, withUntuned(chosen, kept)));
  if (!hasFixedBreaker(start)) throw new Error('A breaker that is given numbers must resolve to a fixed one');
  return { start: engine.adapt(start, profile), recovery, reasons: { connect, read, total, slots, jitter }, slowAfter };
}
