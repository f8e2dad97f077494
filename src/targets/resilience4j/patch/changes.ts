import type { Configuration } from '../config/configuration.ts';
import { effective, factOf, settingValue } from '../config/inheritance.ts';
import type { BreakerConfig } from '../settings.ts';
import type { TunedInstance } from '../tuned.ts';

/** The modules that have tuned values. */
export const TUNED_MODULES = ['circuitbreaker', 'bulkhead', 'timelimiter'] as const;

/** One of those. */
export type TunedModule = (typeof TUNED_MODULES)[number];

/** A value to write. Durations are milliseconds. */
export type Scalar = string | number | boolean;

/** Values of one instance that are written together or not at all, since part of them would mean something else. */
export interface Change {
  readonly module: TunedModule;
  /** The values that the instance must end up with. `undefined` is for a key that must not be in effect. */
  readonly wanted: Readonly<Record<string, Scalar | undefined>>;
  /** What to write in the instance's own block to get them. */
  readonly writes: Readonly<Record<string, Scalar>>;
}

const LONE_KEYS = [
  'minimumNumberOfCalls',
  'failureRateThreshold',
  'slowCallDurationThreshold',
  'slowCallRateThreshold',
  'permittedNumberOfCallsInHalfOpenState',
  'maxWaitDurationInHalfOpenState',
] as const;

/** What must change in one module for an instance to have its tuned values. */
export function changesTo(
  configuration: Configuration,
  module: TunedModule,
  name: string,
  tuned: TunedInstance,
): Change[] {
  const now = effective(configuration.modules[module], name);
  const differs = ([key, value]: [string, Scalar | undefined]): boolean => {
    const fact = factOf(now, key);
    return 'needs' in fact || fact.value !== value;
  };
  const change = (wanted: Record<string, Scalar>): Change[] => {
    const writes = Object.entries(wanted).filter(differs);
    return writes.length > 0 ? [{ module, wanted, writes: Object.fromEntries(writes) }] : [];
  };
  const { breaker, bulkhead, timeouts } = tuned;
  if (module === 'timelimiter') return change({ timeoutDuration: timeouts.timeoutDuration });
  if (module === 'bulkhead') return Object.entries(bulkhead).flatMap(([key, value]) => change({ [key]: value }));

  // The size counts calls or seconds, as the type says.
  const { slidingWindowType, slidingWindowSize } = breaker;
  const isRetyped = differs(['slidingWindowType', slidingWindowType]);
  const wait = waitChange(configuration, name, breaker);
  return [
    ...change(isRetyped ? { slidingWindowType, slidingWindowSize } : { slidingWindowSize }),
    ...LONE_KEYS.flatMap((key) => change({ [key]: breaker[key] })),
    ...(Object.entries(wait.wanted).some(differs) ? [wait] : []),
  ];
}

/**
 * Back-off counts only in the block that sets the wait, and a block that sets the wait inherits none. So the instance's
 * own block gets all of it, and its other ways to shape the wait are turned off: with two on, Spring doesn't start.
 */
function waitChange({ modules }: Configuration, name: string, breaker: BreakerConfig): Change {
  const { waitDurationInOpenState, exponentialBackoffMultiplier, exponentialMaxWaitDurationInOpenState } = breaker;
  const { randomizedWaitFactor } = breaker;
  const shape = { exponentialBackoffMultiplier, exponentialMaxWaitDurationInOpenState };
  const own = modules.circuitbreaker.instances.get(name)?.settings;
  const values = {
    waitDurationInOpenState,
    enableExponentialBackoff: exponentialBackoffMultiplier !== undefined,
    ...shape,
    enableRandomizedWait: randomizedWaitFactor !== undefined,
  };
  const writes = Object.entries(values).filter(
    (entry): entry is [string, number | boolean] =>
      entry[1] !== undefined && entry[1] !== (own?.has(entry[0]) ? settingValue(own.get(entry[0])) : false),
  );
  return {
    module: 'circuitbreaker',
    wanted: { waitDurationInOpenState, ...shape, randomizedWaitFactor },
    writes: Object.fromEntries(writes),
  };
}
