import { randomUUID } from 'node:crypto';
import { retryWaitMs } from '../../core/retry.ts';
import type { TimeoutSettings } from '../../core/settings.ts';
import type { Verdict } from '../../core/verdict.ts';
import { BulkheadFullError, CircuitOpenError, UpstreamFailedError } from '../errors/errors.ts';
import type { Guard } from '../guard/guard.ts';
import { Attempt } from './attempt.ts';
import type { AttemptOwner } from './attempt-owner.ts';
import { Backoff, type BackoffEnd } from './backoff.ts';
import { type CallOptions, checkOptionsOfCall, keyOf } from './call-options.ts';
import { type CallSite, ownTimeoutOf } from './call-site.ts';
import { isCallerCancellation } from './caller-cancellations.ts';
import type { Controls } from './controls.ts';
import { runDefault } from './default-fallback.ts';
import { askedWaitMs } from './gate-report.ts';
import { timeLeftMs } from './limits.ts';
import type { AttemptResult, ExecutionResult, Result } from './results.ts';
import type { AttemptHandle, TransportFactory } from './transport.ts';

/** What an upstream answers to a request whose idempotency key it is still working on. */
const KEY_IN_PROGRESS: ReadonlySet<number | undefined> = new Set([409, 425]);
const RESOLVED = Promise.resolve();

/** Makes a call, and gives the work's result or the fallback's. `madeThrough` is the attempt whose context made the call. */
export function call<Answer>(
  guard: Guard,
  transportOf: TransportFactory,
  options: CallOptions<unknown>,
  madeThrough?: AttemptHandle,
  site?: CallSite,
): Promise<Answer> {
  return new Promise((resolve, reject) => {
    const answer = resolve as (value: unknown) => void;
    new Execution(guard, transportOf, options, undefined, answer, reject, site, madeThrough).start(madeThrough);
  });
}

/** Makes a call for a strategy, which answers for a failure itself. It rejects only for invalid options. */
export function execute(
  guard: Guard,
  transportOf: TransportFactory,
  options: CallOptions<unknown>,
  controls: Controls,
  site?: CallSite,
): Promise<ExecutionResult> {
  return new Promise((resolve) => {
    const report = (ok: boolean) => (value: unknown) => resolve(execution.summarise(ok, value));
    const execution: Execution = new Execution(
      guard,
      transportOf,
      options,
      controls,
      report(true),
      report(false),
      site,
    );
    execution.start(undefined);
  });
}

/** One call, over all its attempts. After each attempt it alone decides: retry, run the fallback, or answer. */
export class Execution implements AttemptOwner<Attempt> {
  readonly guard: Guard;
  readonly signal: AbortSignal | undefined;
  readonly operation: string | undefined;
  readonly site: CallSite | undefined;
  readonly key: string | undefined;
  readonly idempotent: boolean;
  readonly timeout: TimeoutSettings;
  readonly ownTimeout: TimeoutSettings | undefined;
  readonly budgetMs: number;
  readonly controls: Controls | undefined;
  private readonly transportOf: TransportFactory;
  private fallback: unknown;
  private readonly calledAtMs: number;
  private readonly resolve: (value: unknown) => void;
  private readonly reject: (error: unknown) => void;
  private attempts = 0;
  private latest: Attempt | undefined = undefined;
  /** The latest attempt's result, if its work ended in time. */
  private finished: (Result & { readonly verdict: Verdict }) | undefined = undefined;
  /** The failure that is being retried. */
  private failure: Result | undefined = undefined;
  /** Whether an attempt that was retried may have been applied, or may yet be. */
  private mayBeApplied = false;
  private needsFallback = false;
  private chosenIdempotencyKey: string | undefined = undefined;

  /** Exactly one of `resolve` and `reject` is called, once. */
  constructor(
    guard: Guard,
    transportOf: TransportFactory,
    options: CallOptions<unknown>,
    controls: Controls | undefined,
    resolve: (value: unknown) => void,
    reject: (error: unknown) => void,
    site?: CallSite,
    madeThrough?: AttemptHandle,
  ) {
    checkOptionsOfCall(guard.name, options);
    this.ownTimeout = ownTimeoutOf(guard, options.operation, site, madeThrough);
    const timeout = this.ownTimeout ?? guard.settings.timeout;
    const { deadline, key } = options;
    this.guard = guard;
    this.signal = options.signal ?? undefined;
    this.operation = options.operation;
    this.site = site;
    this.key = key === undefined ? undefined : keyOf(guard.name, key);
    this.timeout = timeout;
    this.budgetMs = deadline === undefined ? timeout.total : Math.min(timeout.total, timeLeftMs(guard.name, deadline));
    this.calledAtMs = guard.clock.now();
    this.controls = controls;
    this.transportOf = transportOf;
    this.idempotent = options.idempotent === true;
    this.fallback = options.fallback;
    this.resolve = resolve;
    this.reject = reject;
  }

  get answerByMs(): number {
    return this.calledAtMs + this.budgetMs;
  }

  get idempotencyKey(): string {
    this.chosenIdempotencyKey ??= this.latest?.write?.idempotencyKey ?? randomUUID();
    return this.chosenIdempotencyKey;
  }

  /** Whether a default or a strategy will answer for a failure. */
  get hasFallback(): boolean {
    return this.fallback !== undefined || this.controls !== undefined;
  }

  start(madeThrough: AttemptHandle | undefined): void {
    this.startAttempt(madeThrough as Attempt | undefined, this.calledAtMs);
  }

  forgoFallback(): void {
    this.fallback = undefined;
  }

  onAttemptEnd(attempt: Attempt, result: AttemptResult): void {
    this.finished = result.kind === 'finished' ? result : undefined;
    if (result.kind === 'rejected') this.reject(result.error);
    else if (result.kind === 'not-run') this.answerWithoutAttempt(result.error);
    else if (result.kind === 'timed-out')
      this.onFailure(attempt, { ok: false, value: result.error, status: undefined });
    else if (result.verdict === 'failure') this.onFailure(attempt, result);
    else if (result.verdict === 'ignored' && this.mayBeApplied && KEY_IN_PROGRESS.has(result.status)) {
      // A 409 or 425 on a retry may mean that the upstream is still applying our earlier attempt. The caller must not
      // conclude that nothing was applied, so report the earlier attempt's failure.
      attempt.discardStream();
      this.onFailure(attempt, this.failure as Result);
    } else this.answer(result);
  }

  summarise(ok: boolean, value: unknown): ExecutionResult {
    const { finished, needsFallback } = this;
    const latest = this.latest as Attempt;
    const judgement = finished && latest.judgement;
    return {
      ok,
      value,
      status: finished?.status,
      needsFallback,
      ran: latest.ran || this.attempts > 1,
      verdict: finished && latest.verdictWithNested(finished.verdict),
      diagnosed: judgement?.diagnosed === true,
      throttled: judgement?.throttled === true,
      retryAfterMs: finished?.verdict === 'failure' ? askedWaitMs(latest, finished.value) : 0,
    };
  }

  private startAttempt(madeThrough: Attempt | undefined, nowMs: number): void {
    this.latest = new Attempt(this, ++this.attempts, this.transportOf, madeThrough);
    this.latest.start(nowMs);
  }

  private onFailure(attempt: Attempt, failure: Result): void {
    const { guard } = this;
    const waitMs = this.approveRetry(attempt, failure.value);
    if (waitMs !== undefined) {
      // The rest of the body is dropped below, so that response can't be returned if the retry is never sent.
      this.failure = failure.ok && !attempt.ended ? { ...failure, ok: false, value: this.causeOf(failure) } : failure;
      this.mayBeApplied ||= (attempt.write ?? attempt.transport).mayHaveSent(failure.value);
      attempt.write?.onRetry(this.failure.value);
      new Backoff(guard, this.signal, guard.clock.now() + waitMs, (end) => this.onBackoffEnd(attempt, end));
    }
    if (waitMs !== undefined || this.hasFallback) attempt.discardStream();
    if (waitMs === undefined) this.answerFailure(failure);
  }

  /** If the failed attempt may be retried, takes a retry from the budget and returns the wait before it. */
  private approveRetry(attempt: Attempt, value: unknown): number | undefined {
    const { guard, attempts } = this;
    const { retry } = guard.settings;
    if (retry === undefined || this.controls?.retry === false || this.signal?.aborted) return undefined;
    if (value instanceof CircuitOpenError || value instanceof BulkheadFullError) return undefined;
    const isSafe = this.idempotent || !(attempt.write ?? attempt.transport).mayHaveSent(value);
    const nowMs = guard.clock.now();
    if (!attempt.retryable || !isSafe || !this.breakerAllowsRetry(attempt, nowMs)) return undefined;

    const askedMs = askedWaitMs(attempt, value);
    const failed = { attempts, askedMs, leftMs: this.answerByMs - nowMs, totalMs: this.timeout.total };
    const waitMs = retryWaitMs(retry, failed, guard.random());
    return waitMs !== undefined && guard.payForRetry(retry) ? waitMs : undefined;
  }

  /** A retry needs a breaker that admits every call: it must not use up a probe, or a ramp-up's share of calls. */
  private breakerAllowsRetry({ keyed }: Attempt, nowMs: number): boolean {
    return this.guard.gate.breakers.deciding(keyed).shareAt(nowMs) === 1 && !this.guard.closed;
  }

  private onBackoffEnd(failed: Attempt, end: BackoffEnd): void {
    const nowMs = this.guard.clock.now();
    if (end === 'cancelled') this.reject(this.signal?.reason);
    else if (end === 'elapsed' && nowMs < this.answerByMs && this.breakerAllowsRetry(failed, nowMs)) {
      this.startAttempt(undefined, nowMs);
    } else this.answerFailure(this.failure as Result);
  }

  /** If a retry is refused, the caller gets the previous attempt's failure. A refusal would claim that nothing was sent. */
  private answerWithoutAttempt(error: unknown): void {
    if (this.failure !== undefined) this.answerFailure(this.failure);
    // The caller can't have added a handler yet, and Node's tracking of unhandled rejections is slow. So wait one tick.
    else if (this.fallback === undefined) RESOLVED.then(() => this.fallBack(error));
    else this.fallBack(error);
  }

  /**
   * Gives the caller the work's own result. The fallback runs instead if the work threw a nested call's refusal or
   * timeout, or the error of another caller who cancelled (see `isDeparture`).
   */
  private answer({ ok, value }: Result): void {
    if (ok) this.resolve(value);
    else if (this.guard.isOwnRefusalOrTimeout(value) || isCallerCancellation(value)) this.fallBack(value);
    else this.reject(value);
  }

  /** With no fallback, a failure that the work returned, such as a 503 response, is returned to the caller. */
  private answerFailure(failure: Result): void {
    if (failure.ok && !this.hasFallback) this.resolve(failure.value);
    else this.fallBack(this.causeOf(failure));
  }

  private causeOf({ ok, value, status }: Result): unknown {
    return ok ? new UpstreamFailedError(this.guard.name, status, value) : value;
  }

  private fallBack(cause: unknown): void {
    this.needsFallback = true;
    try {
      if (this.fallback === undefined) this.reject(cause);
      else this.resolve(runDefault(this.guard, this.operation, cause, this.fallback));
    } catch (error) {
      this.reject(error);
    }
  }
}
