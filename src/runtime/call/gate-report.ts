import type { Outcome } from '../../core/verdict.ts';
import type { Waiter } from '../guard/guard.ts';
import type { OutcomeReason } from '../telemetry/events.ts';
import type { Controls } from './controls.ts';
import type { AttemptResult } from './results.ts';
import type { AttemptHandle } from './transport.ts';

/** An attempt whose work has run. */
export interface Finished extends AttemptHandle, Waiter {
  readonly controls: Controls | undefined;
  readonly status: number | undefined;
  readonly ranAtMs: number;
}

/** A timeout is not held against the upstream if our own event loop was stalled for this share of the call's time. */
const STALLED_SHARE = 0.25;

/** Tells the gate how an attempt ended, with all that a self-tuning guard can learn from. */
export function reportToGate(
  attempt: Finished,
  outcome: Outcome,
  reason: OutcomeReason | undefined,
  result: AttemptResult | undefined,
  durationMs: number,
  nowMs: number,
): void {
  const { guard, transport, status, flowed } = attempt;
  const { gate } = guard;
  const { longestReadMs } = transport;
  if (outcome === 'success' || outcome === 'ignored') {
    const isPlain = status === undefined && longestReadMs === undefined;
    gate.record(attempt, outcome, durationMs, nowMs, isPlain ? undefined : { status, longestReadMs, flowed });
    return;
  }
  const timedOut = reason !== undefined && reason !== 'broken-body';
  if (
    outcome !== 'failure' ||
    attempt.controls?.countFailure?.() === false ||
    (timedOut && wasStalled(attempt, nowMs))
  ) {
    gate.record(attempt, 'ignored', durationMs, nowMs);
    return;
  }
  const retryAfterMs = result?.kind === 'finished' ? transport.retryAfterMs(result.value) : 0;
  gate.record(attempt, outcome, durationMs, nowMs, { status, retryAfterMs, timedOut, flowed });
}

function wasStalled({ guard, ranAtMs }: Finished, nowMs: number): boolean {
  const stalledMs = guard.deadlines.stalledMs(ranAtMs);
  return stalledMs > 0 && stalledMs >= STALLED_SHARE * (nowMs - ranAtMs);
}
