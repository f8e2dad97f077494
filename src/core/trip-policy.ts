import type { BreakerSettings } from './settings.ts';
import type { Bucket } from './window.ts';

/** Why a policy opens a closed breaker. */
export type TripReason = 'failure-rate' | 'slow-rate';

/** The outcomes that a policy is judging. */
export interface WindowCounts {
  calls: number;
  failures: number;
  slow: number;
}

/**
 * The part of a breaker that judges calls: when to open, and how long to stay open. `Breaker` keeps the states, the
 * probes and the permits. Each breaker has one policy for its whole life, so what a policy learns can outlast a state.
 */
export interface TripPolicy {
  /** Takes a call that ended while the breaker was closed. Returns a reason if the breaker should open now. */
  onResult(failed: boolean, durationMs: number, nowMs: number): TripReason | undefined;
  /** Whether a call took so long that it fails as a probe. */
  isSlow(durationMs: number): boolean;
  /** The wait before the next probes. `random` is from 0 up to 1, and 1 gives the longest wait. */
  cooldownMs(failedRounds: number, random: number): number;
  /** Called when the breaker closes, with the outcomes to start from as of `takenAtMs`. Only a restore brings any. */
  onClose(window: readonly Bucket[], takenAtMs: number): void;
  /** The outcomes being judged, as totals and as buckets for a snapshot. */
  counts(nowMs: number): WindowCounts;
  buckets(nowMs: number): Bucket[];
  /** Applies new settings, and keeps the outcomes that fit the new window. */
  configure(settings: BreakerSettings, nowMs: number): void;
}
