import type { Outcome } from '../../core/verdict.ts';
import type { TimeoutPhase } from '../errors/errors.ts';
import { type Judged, judgeTimeout } from './judge.ts';

/** Why work was cut short. `phase` is the timeout that ran out, or undefined if the caller cancelled. */
export interface Interruption {
  readonly error: unknown;
  readonly phase: TimeoutPhase | undefined;
}

/** Decides whether the upstream is to blame for work that was cut short after running for `elapsedMs`. */
export function classifyInterruption(
  attempt: Judged,
  { error, phase }: Interruption,
  elapsedMs: number,
  nowMs: number,
): Outcome {
  const { transport, timeout, flowed, reads } = attempt;
  // If it is the caller's turn, or most of the time went on its own reading or uploading, the upstream is not to blame.
  const callerWasSlow = reads?.awaitsCaller || attempt.backpressureMs(nowMs) * 2 > elapsedMs;
  if (callerWasSlow && phase !== 'connect' && phase !== 'read') return 'cancelled';
  if (phase !== undefined && phase !== 'deadline') return judgeTimeout(attempt, error);
  // The caller gave up. That counts as a failure if the call was overdue, or impatient callers would hide a hang.
  const hasStalled = transport.looksHung?.(nowMs) || reads?.looksHung(nowMs);
  const isOverdue = hasStalled || (!flowed && attempt.isOverdue(elapsedMs, timeout.total));
  return isOverdue ? 'failure' : 'cancelled';
}
