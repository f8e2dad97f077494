import type { RampSnapshot } from './ramp.ts';
import type { Bucket } from './window.ts';

/** What a breaker knows at one moment. Its times count from that moment, so another clock can take it over. */
export type BreakerSnapshot =
  | { readonly state: 'closed'; readonly window: readonly Bucket[]; readonly ramp?: RampSnapshot | undefined }
  | { readonly state: 'open'; readonly failedRounds: number; readonly leftMs: number }
  | { readonly state: 'half-open'; readonly failedRounds: number; readonly succeeded: number };

/** That of a breaker that knows nothing. */
export const INITIAL: BreakerSnapshot = { state: 'closed', window: [] };
