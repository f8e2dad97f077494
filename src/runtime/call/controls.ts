import type { WriteTracker } from './write-tracker.ts';

/** How a strategy such as `stale()` wants one call to be made. What it leaves out is as for any other call. */
export interface Controls {
  /** False if the call must not be retried, because the strategy paces its own attempts. */
  readonly retry?: boolean;
  /** True if the breaker and the bulkhead may refuse the call even in shadow mode. */
  readonly enforce?: boolean;
  /** Asked when the call has failed. Returns false if the breaker should ignore that failure. */
  countFailure?(): boolean;
  /** Hears of each HTTP path that the work reads, also in nested calls. */
  onRead?(path: string, isRedirect: boolean): void;
  readonly write?: WriteTracker;
}
