import { slowAfterMs } from '../../core/settings.ts';
import { type Detail, NO_DETAIL, type Outcome } from '../../core/verdict.ts';
import type { Judgement } from '../classify/classification.ts';
import type { Waiter } from '../guard/guard.ts';
import type { OutcomeReason } from '../telemetry/events.ts';
import type { Controls } from './controls.ts';
import type { AttemptResult } from './results.ts';
import type { AttemptHandle } from './transport.ts';

/** An attempt whose work has run. */
export interface Finished extends AttemptHandle, Waiter {
  readonly ownTimeout: AttemptHandle['ownTimeout'];
  readonly answerByMs: number;
  readonly controls: Controls | undefined;
  readonly judgement: Judgement | undefined;
  readonly ranAtMs: number;
}

/** A timeout is not held against the upstream if our own event loop was stalled for this share of the call's time. */
const STALLED_SHARE = 0.25;

/** Tells the gate how an attempt ended, with all that a self-tuning guard can learn from, and returns that detail. */
export function reportToGate(
  attempt: Finished,
  outcome: Outcome,
  reason: OutcomeReason | undefined,
  result: AttemptResult | undefined,
  durationMs: number,
  nowMs: number,
): Detail {
  const { guard, transport, judgement, flowed } = attempt;
  const status = judgement?.status;
  const { gate } = guard;
  const { longestReadMs } = transport;
  if (outcome === 'success' || outcome === 'ignored') {
    const answered = judgement?.answered;
    const isPlain = status === undefined && longestReadMs === undefined && !answered && !flowed;
    // A stream is slow if its first item is, and not because it is long.
    const answerMs = attempt.reads?.firstItemMs ?? durationMs;
    const detail = isPlain ? NO_DETAIL : { status, answered, longestReadMs, flowed };
    // A download that flowed is long and not slow, and so is a call that was given more time than the others.
    const isTimed = guard.counters.watcher && !attempt.isLong && (!flowed || attempt.reads);
    if (isTimed && answerMs > slowAfterMs(guard.settings)) guard.counters.slowAnswers++;
    gate.record(attempt, outcome, answerMs, nowMs, detail);
    return detail;
  }
  const timedOut = reason !== undefined && reason !== 'broken-body';
  if (
    outcome !== 'failure' ||
    attempt.controls?.countFailure?.() === false ||
    (timedOut && wasStalled(attempt, nowMs))
  ) {
    gate.record(attempt, 'ignored', durationMs, nowMs);
    return NO_DETAIL;
  }
  const retryAfterMs = result?.kind === 'finished' ? askedWaitMs(attempt, result.value) : judgement?.retryAfterMs;
  const detail = { status, throttled: judgement?.throttled, retryAfterMs, timedOut, flowed };
  gate.record(attempt, outcome, durationMs, nowMs, detail);
  return detail;
}

/** The wait that the upstream asked for with the failure `value`, or 0. A diagnosis outranks `Retry-After`. */
export function askedWaitMs({ judgement, transport }: Finished, value: unknown): number {
  return judgement?.retryAfterMs ?? transport.retryAfterMs(value);
}

function wasStalled({ guard, ranAtMs }: Finished, nowMs: number): boolean {
  const stalledMs = guard.deadlines.stalledMs(ranAtMs);
  return stalledMs > 0 && stalledMs >= STALLED_SHARE * (nowMs - ranAtMs);
}
