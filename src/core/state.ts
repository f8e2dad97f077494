import { Ramp } from './ramp.ts';
import type { BreakerSnapshot } from './snapshot.ts';
import type { Bucket } from './window.ts';

/** A breaker's state, with what belongs to that state alone. */
export type State = Closed | Open | HalfOpen;

export interface Closed {
  readonly name: 'closed';
  ramp: Ramp | undefined;
}

export interface Open {
  readonly name: 'open';
  readonly failedRounds: number;
  untilMs: number;
  /** Whether the fleet has set the wait. */
  readonly isFleets?: boolean;
}

export interface HalfOpen {
  readonly name: 'half-open';
  readonly failedRounds: number;
  /** When the cooldown ended. */
  readonly sinceMs: number;
  pending: number;
  succeeded: number;
  /** Since when a probe has been under way without a break. */
  probingSinceMs?: number;
  /** Whether calls have been told to wait for the probes. */
  isAwaited?: boolean;
}

/** The start of a round of probes. */
export function halfOpen(failedRounds: number, sinceMs: number, succeeded = 0): HalfOpen {
  return { name: 'half-open', failedRounds, sinceMs, pending: 0, succeeded };
}

/** A state as plain data. `window` has the outcomes that a closed breaker is judging. */
export function snapshotOf(state: State, window: readonly Bucket[], nowMs: number): BreakerSnapshot {
  if (state.name === 'closed')
    return { state: 'closed', window, ...(state.ramp && { ramp: state.ramp.snapshot(nowMs) }) };
  const { failedRounds } = state;
  return state.name === 'open'
    ? { state: 'open', failedRounds, leftMs: state.untilMs - nowMs }
    : { state: 'half-open', failedRounds, succeeded: state.succeeded };
}

/** The state that a snapshot from `takenAtMs` has come to by now. */
export function stateFrom(snapshot: BreakerSnapshot, takenAtMs: number, nowMs: number): State {
  if (snapshot.state === 'closed') {
    return { name: 'closed', ramp: snapshot.ramp && new Ramp(takenAtMs - snapshot.ramp.ageMs, snapshot.ramp.credit) };
  }
  const { failedRounds } = snapshot;
  if (snapshot.state === 'half-open') return halfOpen(failedRounds, takenAtMs, snapshot.succeeded);
  const untilMs = takenAtMs + snapshot.leftMs;
  return untilMs > nowMs ? { name: 'open', failedRounds, untilMs } : halfOpen(failedRounds, untilMs);
}
