import type { Verdict } from '../../core/verdict.ts';

/** The release whose behaviour is modelled, linted and written for. */
export const RESILIENCE4J_VERSION = '2.4.0';

/** A circuit breaker's effective values under Resilience4j's own names. Durations are milliseconds, thresholds percent. */
export interface BreakerConfig {
  readonly slidingWindowType: 'COUNT_BASED' | 'TIME_BASED';
  /** Calls or seconds. */
  readonly slidingWindowSize: number;
  /** As configured: a count window's size also caps it. */
  readonly minimumNumberOfCalls: number;
  readonly failureRateThreshold: number;
  readonly slowCallRateThreshold: number;
  readonly slowCallDurationThreshold: number;
  readonly permittedNumberOfCallsInHalfOpenState: number;
  readonly waitDurationInOpenState: number;
  /** Set only where back-off is in effect. */
  readonly exponentialBackoffMultiplier?: number | undefined;
  readonly exponentialMaxWaitDurationInOpenState?: number | undefined;
  /** Set only where a randomised wait is in effect. */
  readonly randomizedWaitFactor?: number | undefined;
  readonly automaticTransitionFromOpenToHalfOpenEnabled: boolean;
  /** 0 for no limit. */
  readonly maxWaitDurationInHalfOpenState: number;
  readonly transitionToStateAfterWaitDuration: 'OPEN' | 'CLOSED';
  readonly initialState: 'CLOSED' | 'OPEN' | 'HALF_OPEN' | 'DISABLED' | 'FORCED_OPEN' | 'METRICS_ONLY';
}

/** Resilience4j's own defaults. */
export const BREAKER_DEFAULTS: BreakerConfig = {
  slidingWindowType: 'COUNT_BASED',
  slidingWindowSize: 100,
  minimumNumberOfCalls: 100,
  failureRateThreshold: 50,
  slowCallRateThreshold: 100,
  slowCallDurationThreshold: 60_000,
  permittedNumberOfCallsInHalfOpenState: 10,
  waitDurationInOpenState: 60_000,
  automaticTransitionFromOpenToHalfOpenEnabled: false,
  maxWaitDurationInHalfOpenState: 0,
  transitionToStateAfterWaitDuration: 'OPEN',
  initialState: 'CLOSED',
};

/** A semaphore bulkhead's effective values. */
export interface BulkheadConfig {
  readonly maxConcurrentCalls: number;
  readonly maxWaitDuration: number;
}

/** How a breaker's exception lists classify each way in which a call can go wrong. */
export interface Judgements {
  /** A 4xx other than 408 and 429. */
  readonly clientError: Verdict;
  readonly serverError: Verdict;
  readonly timeout: Verdict;
  readonly bulkheadFull: Verdict;
}

/** All the settings that decide what happens to one instance's calls. */
export interface Instance {
  readonly breaker: BreakerConfig;
  readonly bulkhead?: BulkheadConfig | undefined;
  /** The shortest of its time limiter and its client's read timeout, where the configuration shows any. */
  readonly timeoutMs?: number | undefined;
  /** The time limiter's and the client's connect timeout, where they are known. Tuning again keeps them. */
  readonly limiterMs?: number | undefined;
  readonly connectMs?: number | undefined;
  readonly judgements: Judgements;
  /** The assumptions behind these values, such as what a predicate class does: one sentence each. */
  readonly assumptions: readonly string[];
}
