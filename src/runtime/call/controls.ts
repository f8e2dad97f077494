import type { WriteTracker } from './write-tracker.ts';

/** How a strategy such as `stale()` wants one call to be made. What it leaves out is as for any other call. */
export interface Controls {
  /** False if the call must not be retried, because the strategy paces its own attempts. */
  readonly retry?: boolean;
  /** True if the breaker and the bulkhead may refuse the call even in shadow mode. */
  readonly enforce?: boolean;
  /** False if the breaker should ignore a failure of this call. */
  readonly countFailure?: boolean;
  readonly write?: WriteTracker;
}
