import type { RampSnapshot } from './ramp.ts';
import type { Bucket } from './window.ts';

/** A breaker's state as plain data. Times are relative to the snapshot, so it can be restored on another clock. */
export type BreakerSnapshot =
  | { readonly state: 'closed'; readonly window: readonly Bucket[]; readonly ramp?: RampSnapshot | undefined }
  | { readonly state: 'open'; readonly failedRounds: number; readonly leftMs: number }
  | { readonly state: 'half-open'; readonly failedRounds: number; readonly succeeded: number };

/** The snapshot of a new breaker. */
export const INITIAL: BreakerSnapshot = { state: 'closed', window: [] };
