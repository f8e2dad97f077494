import type { RampStanding } from './ramp.ts';
import type { Slice } from './window.ts';

/** What a breaker knows at one moment. Its times count from that moment, so another clock can take it over. */
export type Standing =
  | { readonly state: 'closed'; readonly window: readonly Slice[]; readonly ramp?: RampStanding | undefined }
  | { readonly state: 'open'; readonly failedRounds: number; readonly leftMs: number }
  | { readonly state: 'half-open'; readonly failedRounds: number; readonly succeeded: number };

/** That of a breaker that knows nothing. */
export const FRESH: Standing = { state: 'closed', window: [] };
