import { BREAKER_DEFAULTS } from '../settings.ts';
import {
  BOOLEAN,
  CLASS,
  CLASSES,
  decimal,
  duration,
  integer,
  type Kind,
  oneOf,
  TEXT,
  type Value,
} from './conversions.ts';

/** The keys under one prefix, such as `resilience4j.bulkhead`. */
export interface Module {
  /** The other name of `instances`, if it has one. */
  readonly alias?: string;
  /** The key beside `instances` that orders its aspect. */
  readonly order?: string;
  readonly keys: Readonly<Record<string, Kind>>;
  readonly defaults: Readonly<Record<string, Value | undefined>>;
}

const STATES = ['DISABLED', 'METRICS_ONLY', 'CLOSED', 'OPEN', 'FORCED_OPEN', 'HALF_OPEN'];
const percent = decimal('a percentage from 1 to 100 with no % sign, such as 50', (value) => value >= 1 && value <= 100);
const common = { baseConfig: TEXT, eventConsumerBufferSize: integer(1) };
const health = { registerHealthIndicator: BOOLEAN, allowHealthIndicatorToFail: BOOLEAN };
const backoff = {
  enableExponentialBackoff: BOOLEAN,
  exponentialBackoffMultiplier: decimal('a number above 0, such as 2', (value) => value > 0),
  enableRandomizedWait: BOOLEAN,
  randomizedWaitFactor: decimal('a number from 0 to below 1, such as 0.5', (value) => value >= 0 && value < 1),
};

/** Every key that Resilience4j binds, with the values that it accepts. */
export const MODULES = {
  circuitbreaker: {
    alias: 'backends',
    order: 'circuitBreakerAspectOrder',
    keys: {
      slidingWindowType: oneOf(['TIME_BASED', 'COUNT_BASED']),
      slidingWindowSize: integer(1),
      minimumNumberOfCalls: integer(1),
      failureRateThreshold: percent,
      slowCallRateThreshold: percent,
      slowCallDurationThreshold: duration(1e-6),
      permittedNumberOfCallsInHalfOpenState: integer(1),
      waitDurationInOpenState: duration(1),
      ...backoff,
      exponentialMaxWaitDurationInOpenState: duration(1),
      automaticTransitionFromOpenToHalfOpenEnabled: BOOLEAN,
      maxWaitDurationInHalfOpenState: duration(0),
      transitionToStateAfterWaitDuration: oneOf(STATES, ['OPEN', 'CLOSED']),
      initialState: oneOf(STATES),
      recordExceptions: CLASSES,
      recordFailurePredicate: CLASS,
      recordResultPredicate: CLASS,
      ignoreExceptions: CLASSES,
      ignoreExceptionPredicate: CLASS,
      ignoreClassBindingExceptions: BOOLEAN,
      writableStackTraceEnabled: BOOLEAN,
      ...health,
      ...common,
    },
    defaults: { ...BREAKER_DEFAULTS, recordExceptions: [], ignoreExceptions: [] },
  },
  bulkhead: {
    alias: 'backends',
    order: 'bulkheadAspectOrder',
    keys: {
      maxConcurrentCalls: integer(1),
      maxWaitDuration: duration(0),
      writableStackTraceEnabled: BOOLEAN,
      ...common,
    },
    defaults: { maxConcurrentCalls: 25, maxWaitDuration: 0 },
  },
  'thread-pool-bulkhead': {
    alias: 'backends',
    keys: {
      maxThreadPoolSize: integer(),
      coreThreadPoolSize: integer(),
      queueCapacity: integer(),
      keepAliveDuration: duration(0),
      contextPropagators: CLASSES,
      writableStackTraceEnabled: BOOLEAN,
      ...common,
    },
    defaults: { queueCapacity: 100 },
  },
  timelimiter: {
    order: 'timeLimiterAspectOrder',
    keys: { timeoutDuration: duration(0), cancelRunningFuture: BOOLEAN, ...common },
    defaults: { timeoutDuration: 1000, cancelRunningFuture: true },
  },
  retry: {
    alias: 'backends',
    order: 'retryAspectOrder',
    keys: {
      maxAttempts: integer(1),
      waitDuration: duration(0),
      ...backoff,
      exponentialMaxWaitDuration: duration(0),
      intervalBiFunction: CLASS,
      retryExceptions: CLASSES,
      retryExceptionPredicate: CLASS,
      ignoreExceptions: CLASSES,
      resultPredicate: CLASS,
      consumeResultBeforeRetryAttempt: CLASS,
      failAfterMaxAttempts: BOOLEAN,
      ...common,
    },
    defaults: { maxAttempts: 3, retryExceptions: [], ignoreExceptions: [] },
  },
  ratelimiter: {
    alias: 'limiters',
    order: 'rateLimiterAspectOrder',
    keys: {
      limitForPeriod: integer(1),
      limitRefreshPeriod: duration(1e-6),
      timeoutDuration: duration(0),
      subscribeForEvents: BOOLEAN,
      writableStackTraceEnabled: BOOLEAN,
      ...health,
      ...common,
    },
    defaults: {},
  },
} as const satisfies Record<string, Module>;

/** The part of a key after `resilience4j.`. */
export type ModuleName = keyof typeof MODULES;

/** Prefixes under `resilience4j.` that bear on no rule, so their keys are not judged. */
export const OTHER_PREFIXES = ['scheduled', 'micrometer'];

/** Keys of earlier releases, with what replaced them. */
export const REMOVED_KEYS: Readonly<Record<string, string>> = {
  ringBufferSizeInClosedState: 'slidingWindowSize',
  ringBufferSizeInHalfOpenState: 'permittedNumberOfCallsInHalfOpenState',
  waitInterval: 'waitDurationInOpenState',
  maxWaitTime: 'maxWaitDuration',
  keepAliveTime: 'keepAliveDuration',
  contextPropagator: 'contextPropagators',
  maxRetryAttempts: 'maxAttempts',
  limitRefreshPeriodInMillis: 'limitRefreshPeriod',
  timeoutInMillis: 'timeoutDuration',
};
