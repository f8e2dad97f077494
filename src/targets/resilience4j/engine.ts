import type { FixedBreakerSettings, FixedSettings, Settings } from '../../core/settings.ts';
import type { Engine } from '../../tuner/plan/engine.ts';
import type { Profile } from '../../tuner/profile/profile.ts';
import type { FixedReplayable } from '../../tuner/replay/replayable.ts';
import { verdictsPerSecond } from '../../tuner/search/trip-rules.ts';
import { reaches } from './breaker-model.ts';
import { GateModel } from './gate-model.ts';
import { BREAKER_DEFAULTS, type BreakerConfig, type Instance, type Judgements } from './settings.ts';

// The tuner works on Switchgear's settings. This file converts them to and from Resilience4j's, and makes the replay
// use `GateModel`.

const NONE = Number.POSITIVE_INFINITY;
/** How the configuration that `tune` writes classifies errors. `BY_DEFAULT` is Resilience4j with no exception lists. */
const AS_WRITTEN: Judgements = {
  clientError: 'ignored',
  serverError: 'failure',
  timeout: 'failure',
  bulkheadFull: 'ignored',
};
const BY_DEFAULT: Judgements = { ...AS_WRITTEN, clientError: 'failure', bulkheadFull: 'failure' };

const percent = (share: number): number => Number((share * 100).toPrecision(12));

/** Converts breaker settings to Resilience4j's values. Keys that have no counterpart come from `rest`. */
export function breakerConfig(
  { window, minCalls, failureRate, slow, cooldown, probes }: FixedBreakerSettings,
  rest: BreakerConfig,
): BreakerConfig {
  const backsOff = cooldown.factor !== 1;
  return {
    ...rest,
    slidingWindowType: 'calls' in window ? 'COUNT_BASED' : 'TIME_BASED',
    slidingWindowSize: 'calls' in window ? window.calls : window.time / 1000,
    minimumNumberOfCalls: minCalls,
    failureRateThreshold: percent(failureRate),
    slowCallRateThreshold: slow ? percent(slow.rate) : BREAKER_DEFAULTS.slowCallRateThreshold,
    slowCallDurationThreshold: slow?.after ?? BREAKER_DEFAULTS.slowCallDurationThreshold,
    permittedNumberOfCallsInHalfOpenState: probes,
    waitDurationInOpenState: backsOff ? cooldown.initial : Math.min(cooldown.initial, cooldown.max),
    exponentialBackoffMultiplier: backsOff ? cooldown.factor : undefined,
    exponentialMaxWaitDurationInOpenState: backsOff && cooldown.max !== NONE ? cooldown.max : undefined,
  };
}

/** Settings that Resilience4j runs, with its values that the tuner has no counterpart for. */
interface Modelled extends FixedReplayable {
  readonly rest: BreakerConfig;
}

function modelled(settings: FixedSettings, rest: BreakerConfig, judgements: Judgements): Modelled {
  return {
    ...settings,
    rest,
    gate: ({ breaker, bulkhead }, host, nowMs) =>
      new GateModel(breakerConfig(breaker, rest), bulkhead, judgements, host, nowMs),
  };
}

/** A configured instance, ready to replay. A missing timeout or bulkhead is an infinite one. */
export function replayable({
  breaker,
  bulkhead,
  timeoutMs = NONE,
  limiterMs,
  connectMs,
  judgements,
}: Omit<Instance, 'assumptions'>): FixedReplayable {
  const {
    slidingWindowSize: size,
    minimumNumberOfCalls,
    waitDurationInOpenState: initial,
    exponentialBackoffMultiplier: factor,
  } = breaker;
  const counted = breaker.slidingWindowType === 'COUNT_BASED';
  const slow = { after: breaker.slowCallDurationThreshold, rate: breaker.slowCallRateThreshold / 100 };
  const isSlowSet = slow.after !== BREAKER_DEFAULTS.slowCallDurationThreshold || slow.rate !== 1;
  const maxWait = bulkhead?.maxWaitDuration ?? 0;
  const settings: FixedSettings = {
    timeout: {
      ...(connectMs !== undefined && { connect: connectMs }),
      ...(timeoutMs < (limiterMs ?? NONE) && { read: timeoutMs }),
      // With no limiter, a client may use up each of its two timeouts.
      total: limiterMs ?? timeoutMs + (connectMs ?? 0),
    },
    breaker: {
      window: counted ? { calls: size } : { time: size * 1000 },
      minCalls: minimumNumberOfCalls,
      failureRate: breaker.failureRateThreshold / 100,
      ...(isSlowSet && { slow }),
      cooldown: {
        initial,
        factor: factor ?? 1,
        max: factor ? (breaker.exponentialMaxWaitDurationInOpenState ?? NONE) : initial,
        jitter: 0,
      },
      probes: breaker.permittedNumberOfCallsInHalfOpenState,
    },
    bulkhead: {
      max: bulkhead?.maxConcurrentCalls ?? NONE,
      queue: maxWait > 0 ? NONE : 0,
      maxWait,
      writeOffAfter: NONE,
    },
  };
  return modelled(settings, breaker, judgements);
}

/**
 * The recommended values of the keys that the search doesn't choose. `maxWaitDurationInHalfOpenState` is long, because
 * it also runs while no call arrives. A current one stays while it is still ample, or it would change with each log.
 */
export function unsearched({ timeout }: Settings, profile: Profile, current?: Settings): BreakerConfig {
  const ms = Math.max(10_000, 2 * timeout.total + 30_000 / verdictsPerSecond(profile).quiet);
  const inForceMs = (current as Partial<Modelled> | undefined)?.rest?.maxWaitDurationInHalfOpenState ?? 0;
  const limitMs = inForceMs >= ms / 2 ? inForceMs : Math.ceil(ms / 5000) * 5000;
  return { ...BREAKER_DEFAULTS, maxWaitDurationInHalfOpenState: limitMs };
}

/** Resilience4j, as the tuner sees it. */
export const RESILIENCE4J: Engine = {
  adapt(settings, profile): FixedReplayable {
    // No jitter: Resilience4j's randomised wait can be shorter than the recovery, and can't be combined with back-off.
    const breaker = { ...settings.breaker, cooldown: { ...settings.breaker.cooldown, jitter: 0 } };
    // Its bulkhead has no queue of a given length, so none is written.
    const bulkhead = { ...settings.bulkhead, queue: 0 };
    return modelled({ ...settings, breaker, bulkhead }, unsearched(settings, profile), AS_WRITTEN);
  },
  defaults: (timeout) => ({ ...replayable({ breaker: BREAKER_DEFAULTS, judgements: BY_DEFAULT }), timeout }),
  failuresToReopen({ probes, failureRate }): number {
    let failures = 1;
    while (!reaches(failures, probes, percent(failureRate))) failures++;
    return failures;
  },
  windowSlackMs: 1000,
  hasKeys: false,
  hasOperations: false,
  tunesItself: false,
};
