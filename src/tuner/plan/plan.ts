import { DEFAULTS } from '../../config/defaults.ts';
import { fileEntrySchema } from '../../config/http-schema.ts';
import { checkOptions, toSettings } from '../../config/resolve.ts';
import {
  answerTimeoutMs,
  type CooldownSettings,
  type FixedBreakerSettings,
  type Settings,
} from '../../core/settings.ts';
import type { Derived, Reason } from '../base/reason.ts';
import type { Trace } from '../base/trace.ts';
import { withKnownOutcomes } from '../incidents/known-outcomes.ts';
import {
  boundedCooldownMs,
  deriveRecovery,
  looseRecovery,
  type Recovery,
  USUAL_MARGIN,
} from '../incidents/recovery.ts';
import type { Profile } from '../profile/profile.ts';
import { type FixedReplayable, hasFixedBreaker } from '../replay/replayable.ts';
import { cooldownWithin } from './bounds.ts';
import { deriveSlowAfter } from './derive.ts';
import { SWITCHGEAR } from './engine.ts';
import type { StatedFacts } from './facts.ts';
import { heldValues, staysFixed } from './held.ts';
import { splitPath, withValue } from './paths.ts';
import { checkPins, type Pins, pinBreaker, pinsAny, pinTimeouts } from './pins.ts';
import { type PlannedSlots, slotsFromLog, withSlotsInForce } from './slots.ts';
import { type PlannedTimeouts, timeoutsFromLog } from './timeouts.ts';
import { withUntuned } from './untuned.ts';

export type { StatedFacts };

/** The settings that follow from a profile without a search. */
export interface Plan {
  /** The timeouts, a fixed bulkhead, and a cautious breaker for the search to improve on. */
  readonly start: FixedReplayable;
  /** The self-tuning guard under the same timeouts, unless the library has none or the user asks for numbers. */
  readonly selfTuning: Settings | undefined;
  readonly recovery: Recovery;
  readonly timeouts: PlannedTimeouts;
  readonly slots: PlannedSlots;
  readonly jitter: Reason;
  readonly slowAfter: Reason | undefined;
  /** The user's pins. */
  readonly pins: Pins;
  /** The current breaker's values on which the log has no evidence. */
  readonly held: Pins;
}

/** A count window fills at any call rate, so it is the safe choice when the rate is barely known. */
const CAUTIOUS_WINDOW = { calls: 20 };
/**
 * The jitter for a single instance. It is small, because jitter only lengthens the cooldown, which loses good calls.
 */
const SLIGHT_JITTER = 0.03;
/** The back-off where no recovery is typical. A round of probes costs a few calls and a long wait many, so it is gentle. */
const BACK_OFF = { factor: 1.25, max: 30_000 };

/** The plan that a log's own figures give. */
export function planFromLog(trace: Trace, profile: Profile, stated: StatedFacts): Plan {
  const known = withKnownOutcomes(trace);
  const timeouts = timeoutsFromLog(known, profile, stated);
  const limitMs = Math.max(...Object.values(timeouts).map(({ value }) => value));
  const sizes = { timeouts, slots: slotsFromLog(known, profile, limitMs, stated), cooldownInForceMs: trace.cooldownMs };
  return planFor(profile, sizes, { ...stated, instances: trace.instances ?? stated.instances });
}

/** Works out the plan, given the timeouts and the slots that the calls need. */
export function planFor(
  profile: Profile,
  sizes: { timeouts: PlannedTimeouts; slots: PlannedSlots; cooldownInForceMs?: number | undefined },
  stated: StatedFacts,
): Plan {
  const { recoveryMs, instances = 1, current, engine = SWITCHGEAR } = stated;
  const pins = checkPins(stated.pinned);
  const timeouts = pinTimeouts(sizes.timeouts, pins);
  const slots = {
    fixed: withSlotsInForce(sizes.slots.fixed, stated),
    ceiling: withSlotsInForce(atLeastDefault(sizes.slots.ceiling), stated),
  };
  const readMs = (timeouts['timeout.read'] as Derived<number>).value;
  // The threshold follows the read timeout only when that moves. One that stays may be far above what calls need.
  const slowInForce =
    current?.breaker.mode !== 'auto' && current && answerTimeoutMs(current.timeout) >= readMs
      ? current.breaker.slow
      : undefined;
  const slowAfter = deriveSlowAfter(profile, readMs, slowInForce?.after);
  const found = deriveRecovery(profile.incidents, recoveryMs, sizes.cooldownInForceMs);
  const recovery = profile.estimate ? looseRecovery(found) : found;
  const clearMs = Math.min(profile.healthy.latencyMs.max, slowAfter?.value ?? Number.POSITIVE_INFINITY);
  const held = heldValues(profile, recovery, clearMs, stated);
  const jitter: Derived<number> =
    instances > 1
      ? { value: DEFAULTS.cooldown.jitter, basis: 'stated', text: `keeps ${instances} instances from probing together` }
      : {
          value: SLIGHT_JITTER,
          basis: 'assumed',
          text: 'slight, since it only lengthens the wait; a fleet needs more',
        };
  const resolved = (breaker: object, bulkhead: object): Settings =>
    resolve({ breaker, bulkhead }, timeouts, pins, stated);
  const queue =
    current?.bulkhead.mode !== 'auto' && Number.isFinite(current?.bulkhead.queue) ? current?.bulkhead.queue : 0;
  const start = resolved(
    {
      window: CAUTIOUS_WINDOW,
      slow: slowAfter && { after: slowAfter.value },
      cooldown: firstCooldown(recovery, jitter.value),
    },
    pins['bulkhead.mode'] === 'auto' ? { max: slots.ceiling.value } : { max: slots.fixed.value, queue },
  );
  if (!hasFixedBreaker(start)) throw new Error('A breaker that is given numbers must resolve to a fixed one');

  const keepsFixedBulkhead =
    (pinsAny(pins, 'bulkhead.max', 'bulkhead.queue') && current?.bulkhead.mode === 'fixed') ||
    (current?.breaker.mode === 'auto' && staysFixed('bulkhead', profile, stated));
  const selfTuning = mayTuneItself(pins, stated)
    ? resolved(
        { mode: 'auto', cooldown: waitsOf(pins, stated) },
        { mode: keepsFixedBulkhead ? 'fixed' : 'auto', max: slots.ceiling.value },
      )
    : undefined;
  return { start: engine.adapt(start, profile), selfTuning, recovery, timeouts, slots, jitter, slowAfter, pins, held };
}

/** A fixed breaker with all that is not the search's to choose: the values that are held, the user's bounds, and pins. */
export function settled(
  breaker: FixedBreakerSettings,
  { held, pins }: Plan,
  { bounds }: StatedFacts,
): FixedBreakerSettings {
  const kept = pinBreaker(breaker, held);
  return pinBreaker({ ...kept, cooldown: cooldownWithin(kept.cooldown, bounds) }, pins);
}

function atLeastDefault(ceiling: Derived<number>): Derived<number> {
  if (ceiling.value > DEFAULTS.bulkheadMax) return ceiling;
  return { value: DEFAULTS.bulkheadMax, basis: 'assumed', text: 'the default, which these calls fit in' };
}

function firstCooldown({ keptCooldownMs, backsOff, ms }: Recovery, jitter: number): CooldownSettings {
  const initial = keptCooldownMs ?? boundedCooldownMs(ms * USUAL_MARGIN);
  if (!backsOff || initial >= BACK_OFF.max) return { initial, factor: 1, max: initial, jitter };
  return { initial, ...BACK_OFF, jitter };
}

/** A pinned number asks for a fixed breaker. A self-tuning one that is in force may keep its pinned floor and ceiling. */
function mayTuneItself(pins: Pins, { engine = SWITCHGEAR, breaker, probeEarly, current }: StatedFacts): boolean {
  const mode = pins['breaker.mode'] ?? breaker;
  const takesWaits = mode === 'auto' || current?.breaker.mode === 'auto';
  const isNumber = (path: string): boolean =>
    /^breaker\.(?!mode|rampUp)/.test(path) && !(takesWaits && /cooldown\.(initial|max)$/.test(path));
  return (
    engine.tunesItself && mode !== 'fixed' && (mode === 'auto' || !probeEarly) && !Object.keys(pins).some(isNumber)
  );
}

function waitsOf(pins: Pins, { bounds }: StatedFacts): object {
  const [initial, max] = (['initial', 'max'] as const).map(
    (end) => pins[`breaker.cooldown.${end}`] ?? bounds?.cooldown?.[end],
  );
  return { ...(initial !== undefined && { initial }), ...(max !== undefined && { max }) };
}

/** Resolves options as the library would, with the timeouts, the options that are kept, and the pins. */
function resolve(chosen: object, timeouts: PlannedTimeouts, pins: Pins, { kept }: StatedFacts): Settings {
  const values = [
    ...Object.entries(timeouts).map(([path, { value }]): [string, unknown] => [path, value]),
    // The breaker's numbers are pinned in each candidate, where those that contradict them can give way.
    ...Object.entries(pins).filter(([path]) => !/^breaker\.(?!rampUp)/.test(path)),
  ];
  const options = values.reduce<unknown>(
    (all, [path, value]) => withValue(all, splitPath(path), value),
    withUntuned(chosen, kept),
  );
  return toSettings('tuning', checkOptions('tuning', fileEntrySchema, options));
}
