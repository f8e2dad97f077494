import { formatDuration } from '../../config/duration.ts';
import type { FixedBreakerSettings } from '../../core/settings.ts';
import type { Reason } from '../../tuner/base/reason.ts';
import type { ChosenValue } from '../../tuner/chosen-values.ts';
import { remarksOn } from '../remarks.ts';
import type { TunedDependency } from '../target.ts';
import { breakerConfig, unsearched } from './engine.ts';
import { isDurationKey, type TunedInstance } from './tuned.ts';
import { withUsersValues } from './users-values.ts';

/** A tuning, made with Resilience4j's engine, under that library's names. */
export function tunedInstance({ name, tuning, profile, usersValues = [] }: TunedDependency): TunedInstance {
  const { settings, reasons, candidates } = tuning;
  const breaker = breakerConfig(
    settings.breaker as FixedBreakerSettings,
    unsearched(settings, profile, candidates.current),
  );
  const { connect, read, total } = settings.timeout as Required<typeof settings.timeout>;
  const size = (reasons['breaker.window.calls'] ?? reasons['breaker.window.time']) as Reason;
  const { quiet } = profile.callsPerSecond;
  const type =
    breaker.slidingWindowType === 'COUNT_BASED'
      ? `it fills at any call rate${size.basis === 'measured' || size.basis === 'estimated' ? ', and no time window did better' : ''}`
      : `even at ${quiet} calls/s a time window fills, and it takes as long to open at any rate`;
  const backsOff = breaker.exponentialBackoffMultiplier !== undefined;
  const all: Record<string, Reason | undefined> = {
    connectTimeout: reasons['timeout.connect'],
    readTimeout: reasons['timeout.read'],
    timeoutDuration: reasons['timeout.total'],
    slidingWindowType: { basis: size.basis, text: type },
    slidingWindowSize: size,
    minimumNumberOfCalls: reasons['breaker.minCalls'],
    failureRateThreshold: reasons['breaker.failureRate'],
    slowCallDurationThreshold: reasons['breaker.slow.after'],
    slowCallRateThreshold: reasons['breaker.slow.rate'],
    waitDurationInOpenState: reasons['breaker.cooldown.initial'],
    exponentialBackoffMultiplier: backsOff ? reasons['breaker.cooldown.factor'] : undefined,
    exponentialMaxWaitDurationInOpenState: backsOff ? reasons['breaker.cooldown.max'] : undefined,
    permittedNumberOfCallsInHalfOpenState: reasons['breaker.probes'],
    maxWaitDurationInHalfOpenState: {
      basis: 'assumed',
      text: "a probe that never ends can't hold it half-open; ample for the probes in quiet traffic",
    },
    maxConcurrentCalls: reasons['bulkhead.max'],
    maxWaitDuration: reasons['bulkhead.queue'],
  };
  const tuned: TunedInstance = {
    name,
    breaker,
    bulkhead: { maxConcurrentCalls: settings.bulkhead.max, maxWaitDuration: 0 },
    timeouts: { connectTimeout: connect, readTimeout: read, timeoutDuration: total },
    reasons: Object.fromEntries(Object.entries(all).filter(([, reason]) => reason !== undefined)),
    remarks: remarksOn(tuning),
    probesEarly: candidates.withoutProbeEarly !== undefined,
  };
  return withUsersValues(tuned, usersValues);
}

/** Each value that was chosen, by its key. Durations are milliseconds. */
export function valuesOf({ breaker, bulkhead, timeouts, reasons }: TunedInstance): Record<string, string | number> {
  const values: Record<string, unknown> = { ...breaker, ...bulkhead, ...timeouts };
  return Object.fromEntries(Object.keys(reasons).map((key) => [key, values[key] as string | number]));
}

/** The same as a person would write them, each beside its reason. */
export function chosenValuesOf(instance: TunedInstance): ChosenValue[] {
  const values = valuesOf(instance);
  return Object.entries(instance.reasons).map(([key, reason]) => {
    const value = values[key] as string | number;
    return { path: [key], value: isDurationKey(key) ? formatDuration(value as number) : value, reason };
  });
}
