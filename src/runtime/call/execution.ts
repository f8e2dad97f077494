import type { TimeoutSettings } from '../../core/settings.ts';
import type { Verdict } from '../../core/verdict.ts';
import { UpstreamFailedError } from '../errors/errors.ts';
import type { Guard } from '../guard/guard.ts';
import { type CallOptions, checkOptionsOfCall, keyOf, timeLeftMs } from './call-options.ts';
import { runDefault } from './default-fallback.ts';
import type { Report } from './strategy.ts';

/** How an attempt's work ended: with a value (`ok`) or an error. */
export interface Result {
  readonly ok: boolean;
  readonly result: unknown;
  readonly status: number | undefined;
}

const SETTLED = Promise.resolve();

/** The caller's side of a call, which lasts over all its attempts: what it asked for, and its one answer. */
export class Caller {
  readonly guard: Guard;
  readonly signal: AbortSignal | undefined;
  readonly operation: string | undefined;
  readonly key: string | undefined;
  readonly idempotent: boolean;
  /** Set when a strategy made the call, and will itself answer for a failure. */
  readonly report: Report | undefined;
  /** The timeouts as they were when the call was made. */
  readonly timeout: TimeoutSettings;
  /** The total timeout, or the caller's deadline if that is shorter. */
  readonly budgetMs: number;
  readonly calledAtMs: number;
  readonly reject: (error: unknown) => void;
  attempts = 1;
  /** The failure that is being retried. */
  failure: Result | undefined;
  private readonly resolve: (value: unknown) => void;
  private readonly fallback: unknown;

  /** Exactly one of the two functions is called, once. */
  constructor(
    guard: Guard,
    options: CallOptions<unknown>,
    resolve: (value: never) => void,
    reject: (error: unknown) => void,
    report?: Report,
  ) {
    checkOptionsOfCall(guard.name, options);
    const { timeout } = guard.settings;
    const { deadline, key } = options;
    this.guard = guard;
    this.signal = options.signal ?? undefined;
    this.operation = options.operation;
    this.key = key === undefined ? undefined : keyOf(guard.name, key);
    this.idempotent = options.idempotent === true;
    this.report = report;
    this.timeout = timeout;
    this.budgetMs = deadline === undefined ? timeout.total : Math.min(timeout.total, timeLeftMs(guard.name, deadline));
    this.calledAtMs = guard.clock.now();
    this.reject = reject;
    this.resolve = resolve as (value: unknown) => void;
    this.fallback = options.fallback;
  }

  get answerByMs(): number {
    return this.calledAtMs + this.budgetMs;
  }

  /** Whether something other than the work's own result will answer for a failure. */
  get hasFallback(): boolean {
    return this.fallback !== undefined || this.report !== undefined;
  }

  /** Gives the work's own result, unless it is a failure and there is a fallback. */
  answer(verdict: Verdict, ok: boolean, result: unknown, status: number | undefined): void {
    if (this.hasFallback && (verdict === 'failure' || (!ok && this.guard.cutShort(result)))) {
      this.fallBack(ok ? new UpstreamFailedError(this.guard.name, status, result) : result);
    } else if (ok) this.resolve(result);
    else this.reject(result);
  }

  /** Answers for an attempt that was never sent. After one that was, a refusal would be untrue, so that one's failure stands. */
  answerUnsent(cause: unknown): void {
    const { failure } = this;
    if (failure === undefined) this.fallBack(cause);
    else this.answer('failure', failure.ok, failure.result, failure.status);
  }

  fallBack(cause: unknown): void {
    const { guard, fallback, report } = this;
    if (fallback === undefined) {
      if (report !== undefined) report.failed = true;
      // A refusal comes before its caller can have added a handler, and Node's tracking of such rejections is slow.
      SETTLED.then(() => this.reject(cause));
      return;
    }
    try {
      this.resolve(runDefault(guard, this.operation, cause, fallback));
    } catch (error) {
      this.reject(error);
    }
  }
}
