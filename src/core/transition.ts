import type { TripReason } from './policy.ts';

/** A breaker's three states. */
export type BreakerState = 'closed' | 'open' | 'half-open';

/**
 * Why a breaker changed its state. The last four reasons come from outside: `force()`, its release, a snapshot, the
 * fleet.
 */
export type TransitionReason =
  | TripReason
  | 'cooldown-elapsed'
  | 'late-answer'
  | 'probe-failed'
  | 'probe-slow'
  | 'probes-succeeded'
  | 'forced'
  | 'released'
  | 'restored'
  | 'fleet';

/** One change of a breaker's state. */
export interface Transition {
  readonly from: BreakerState;
  readonly to: BreakerState;
  readonly reason: TransitionReason;
  /** Set for a key's breaker. */
  readonly key?: string | undefined;
}

/** Whether a transition opens the breaker because of recent calls, and not by force or from a snapshot. */
export function isTrip({ to, reason }: Transition): boolean {
  return to === 'open' && reason !== 'forced' && reason !== 'restored';
}
