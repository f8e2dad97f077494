import { diagnose, type ErrorDiagnosis } from '../../clients/diagnose.ts';
import type { CallResult, Classify } from '../../config/options.ts';
import { type Diagnosis, type Verdict, verdictOfStatus } from '../../core/verdict.ts';
import type { Classification, Judgement } from '../classify/classification.ts';
import { askClassify } from '../classify/user-classify.ts';
import type { Guard } from '../guard/guard.ts';
import { isCallerCancellation } from './caller-cancellations.ts';
import type { NestedCalls } from './nested-calls.ts';
import type { AttemptHandle } from './transport.ts';

/** An attempt whose result is to be judged. */
export interface Judged extends AttemptHandle {
  /** Its operation's own `classify`. */
  readonly classify: Classify | undefined;
  readonly nested: NestedCalls | undefined;
}

/**
 * Judges what the work returned (`ok`) or threw. Each of these may overrule those before it: what the transport has
 * `seen`, a client's error, the tracker of a write, the nested calls, and the user's `classify`.
 */
export function judgeResult(attempt: Judged, seen: Classification, ok: boolean, value: unknown): Judgement {
  const { guard, ownWrite, nested } = attempt;
  let judgement: Judgement = ok ? seen : withDiagnosis(seen, diagnose(value));
  if (ownWrite !== undefined) judgement = ownWrite.review(judgement);
  if (!ok && saysNothingOfUpstream(guard, value)) return { status: judgement.status, verdict: 'ignored' };
  return withClassify(attempt, ok, value, nested?.merge(judgement, ok) ?? judgement);
}

/** Judges the error that ended a stream after its first data. `status` is that of the response that began it. */
export function judgeBrokenStream(attempt: Judged, error: unknown, status: number | undefined): Judgement {
  if (saysNothingOfUpstream(attempt.guard, error)) return { status, verdict: 'ignored' };
  return withClassify(attempt, false, error, withDiagnosis({ status, verdict: 'failure' }, diagnose(error)));
}

/** Judges one of the dependency's own timeouts, which is a failure unless `classify` says otherwise. */
export function judgeTimeout(attempt: Judged, error: unknown): Verdict {
  return withClassify(attempt, false, error, { status: undefined, verdict: 'failure' }).verdict;
}

/** Whether an error is the refusal of a nested call, or comes from another caller's cancel. */
function saysNothingOfUpstream(guard: Guard, error: unknown): boolean {
  return guard.isOwnRefusal(error) || isCallerCancellation(error);
}

/** A diagnosis of a failure keeps what was known of it already, where it says nothing itself. */
function withDiagnosis(before: Judgement, diagnosis: ErrorDiagnosis | undefined): Judgement {
  if (diagnosis === undefined) return before;
  const { status } = before;
  const { verdict, throttled = before.throttled, retryAfterMs = before.retryAfterMs } = diagnosis;
  if (verdict === 'failure') return { status, verdict, throttled, retryAfterMs, diagnosed: true };
  return { status, verdict, diagnosed: true, answered: diagnosis.answered ?? true };
}

function withClassify({ guard, classify }: Judged, ok: boolean, value: unknown, before: Judgement): Judgement {
  const shared = guard.options.classify;
  if (classify === undefined && shared === undefined) return before;
  const { status } = before;
  const result: CallResult = ok ? { ok, value, status } : { ok, error: value, status };
  const answer = ask(guard, classify, result) ?? ask(guard, shared, result);
  if (typeof answer !== 'string') return withDiagnosis(before, answer);
  // A bare `ignored` may be for a call that never left this process, so only a response shows that the upstream is up.
  const answered = before.answered || (status !== undefined && verdictOfStatus(status) !== 'failure');
  return answer === before.verdict ? { ...before, answered } : { status, verdict: answer, answered };
}

function ask(guard: Guard, classify: Classify | undefined, result: CallResult): Verdict | Diagnosis | undefined {
  try {
    return classify && askClassify(classify, result);
  } catch (error) {
    guard.warn('classify', error);
    return undefined;
  }
}
