import type { Classify } from '../../config/options.ts';
import type { ProbeCost } from '../../core/policy.ts';
import type { TimeoutSettings } from '../../core/settings.ts';
import type { Outcome, Verdict } from '../../core/verdict.ts';
import type { Judgement } from '../classify/classification.ts';
import { ClosedError, TimeoutError, type TimeoutPhase } from '../errors/errors.ts';
import { errorOfRefusal } from '../guard/refusal.ts';
import { attemptInScope, runInScope, type Scope } from '../platform/scopes.ts';
import { unwatchSignal } from '../platform/signals.ts';
import type { OutcomeReason, RefusalReason } from '../telemetry/events.ts';
import { Applicant } from './applicant.ts';
import { AttemptContext } from './attempt-context.ts';
import type { AttemptOwner } from './attempt-owner.ts';
import { noteCallerCancellation } from './caller-cancellations.ts';
import type { Controls } from './controls.ts';
import { reportToGate } from './gate-report.ts';
import { classifyInterruption } from './interruption.ts';
import { judgeBrokenStream, judgeResult } from './judge.ts';
import { NestedCalls } from './nested-calls.ts';
import type { AttemptResult } from './results.ts';
import type { AttemptHandle, Reads, Transport, TransportFactory } from './transport.ts';
import type { WriteTracker } from './write-tracker.ts';

/** What `finish` is to do. A step that is left out, or was done already, is skipped. */
interface Ending {
  readonly outcome?: Outcome | undefined;
  readonly reason?: OutcomeReason | undefined;
  readonly abort?: { readonly cause: unknown } | undefined;
  readonly result?: AttemptResult;
}

/**
 * One attempt at a call. Once it is admitted, it runs the work through its `Transport` under the total timeout, and
 * leaves through `finish`.
 *
 * The user's code (listeners, `classify`, abort handlers) may cancel the call or close the dependency at any point. So
 * each method moves to its next stage before it runs any of that code.
 */
export class Attempt extends Applicant<Attempt> implements AttemptHandle {
  readonly timeout: TimeoutSettings;
  readonly context: AttemptContext;
  readonly write: WriteTracker | undefined;
  readonly transport: Transport;
  /** False once something has made a second run of the work impossible. A nested call is never retried by itself. */
  retryable: boolean;
  callerLeft = false;
  flowed = false;
  /** Set once its work has ended in time. */
  judgement: Judgement | undefined = undefined;
  nested: NestedCalls | undefined = undefined;
  reads: Reads | undefined = undefined;
  ranAtMs = Number.NaN;
  /** 1, or more for a retry. */
  private readonly number: number;
  /** The attempt whose work made this call. */
  private readonly parent: Attempt | undefined = undefined;
  /** The attempt that asked the breaker and the bulkhead: this one, or an enclosing one whose permit it shares. */
  private readonly permitOwner: Attempt = this;
  private scope: Scope | undefined = undefined;
  private outcome: Outcome | undefined = undefined;
  private settled = false;
  /** Set once its response has been parked. While the reader is `absent`, the call doesn't count as in flight. */
  private reader: 'absent' | 'present' | undefined = undefined;

  /** `madeThrough` is the attempt whose context the call was made through, if any. */
  constructor(
    owner: AttemptOwner<Attempt>,
    number: number,
    transportOf: TransportFactory,
    madeThrough: Attempt | undefined,
  ) {
    super(owner);
    this.timeout = owner.timeout;
    this.number = number;
    this.context = new AttemptContext(owner);
    this.write = this.ownWrite;
    const enclosing = number > 1 ? undefined : (madeThrough ?? (attemptInScope(owner.guard) as Attempt | undefined));
    if (enclosing?.permitOwner.working) {
      this.parent = enclosing;
      if (this.key === undefined || this.key === enclosing.permitOwner.key) this.permitOwner = enclosing.permitOwner;
      if (this.write === undefined) this.write = enclosing.write;
      else enclosing.write?.onLostTrack();
      enclosing.nested ??= new NestedCalls();
      enclosing.nested.began(this, this.permitOwner !== this, madeThrough !== undefined);
    }
    this.retryable = this.parent === undefined;
    this.transport = transportOf(this);
  }

  get classify(): Classify | undefined {
    return this.owner.site?.classify;
  }

  get probeCost(): ProbeCost {
    if (this.owner.idempotent) return 'low';
    if (this.ownWrite !== undefined) return 'high';
    return this.transport.writes ? 'medium' : 'low';
  }

  get awaitsCaller(): boolean {
    return this.transport.awaitsCaller === true;
  }

  get controls(): Controls | undefined {
    return this.owner.controls;
  }

  get ownWrite(): WriteTracker | undefined {
    return this.controls?.write;
  }

  get working(): boolean {
    return this.stage === 'running' || this.stage === 'abandoned';
  }

  get failed(): boolean {
    return this.outcome === 'failure' || this.outcome === 'cancelled';
  }

  get ended(): boolean {
    return this.stage === 'ended';
  }

  /** Whether the work began. */
  get ran(): boolean {
    return !Number.isNaN(this.ranAtMs);
  }

  /** The verdict on the work's value, given that a nested call may have failed and been answered by its own fallback. */
  verdictWithNested(verdict: Verdict): Verdict {
    return this.nested?.mergeValue(verdict) ?? verdict;
  }

  /** Runs, queues or refuses the attempt. */
  start(nowMs: number): void {
    const { guard, owner, parent } = this;
    this.enteredAtMs = nowMs;
    guard.deadlines.recover(nowMs);
    if (guard.closed && parent === undefined) {
      this.moveTo('ended');
      this.finish({ result: { kind: 'rejected', error: new ClosedError(guard.name) } }, nowMs);
    } else if (parent?.stage === 'abandoned') {
      this.interrupt(parent.context.signal.reason, undefined, nowMs);
    } else if (owner.signal?.aborted) this.interrupt(owner.signal.reason, undefined, nowMs);
    else if (nowMs >= owner.answerByMs) this.expire(nowMs);
    else this.admit(this.permitOwner !== this, nowMs);
  }

  due(nowMs: number): void {
    this.runInAsyncScope(() => {
      if (this.stage === 'queued') this.onQueueTimeout(nowMs);
      else if (this.stage === 'abandoned') this.writeOff(nowMs);
      else if (this.stage === 'ended') this.expireOrphan();
      else this.expire(nowMs);
    });
  }

  override orphan(nowMs: number): void {
    if (this.stage === 'queued') this.guard.gate.withdraw(this);
    this.moveTo('ended');
    this.finish({ outcome: 'cancelled', reason: 'cancelled' }, nowMs);
  }

  cancel(reason: unknown): void {
    this.runInAsyncScope(() => this.interrupt(reason, undefined, this.guard.clock.now()));
  }

  timedOut(phase: 'connect' | 'read', nowMs: number): void {
    const error = new TimeoutError(this.guard.name, phase, this.timeout[phase] as number);
    this.runInAsyncScope(() => this.interrupt(error, phase, nowMs));
  }

  expire(nowMs: number): void {
    const { budgetMs } = this.owner;
    const phase = budgetMs < this.timeout.total ? 'deadline' : 'total';
    this.runInAsyncScope(() => this.interrupt(new TimeoutError(this.guard.name, phase, budgetMs), phase, nowMs));
  }

  workReturned(value: unknown): void {
    this.runInAsyncScope(() => this.onWorkEnd(true, value));
  }

  isOverdue(waitedMs: number, timeoutMs: number): boolean {
    return this.guard.gate.isOverdue(this.permitOwner, waitedMs, timeoutMs);
  }

  streamFlows(nowMs: number): void {
    const { guard, permitOwner } = this;
    if (this.flowed || this.outcome !== undefined) return;
    this.flowed = true;
    this.runInAsyncScope(() => {
      if (permitOwner !== this) return permitOwner.streamFlows(nowMs);
      guard.counters.watcher?.onFlowing();
      guard.gate.flowing(this, this.durationMs(nowMs), nowMs);
      guard.fillSlots();
    });
  }

  commit(): void {
    this.retryable = false;
    this.owner.forgoFallback();
  }

  leave(reason: unknown): void {
    if (this.stage === 'running' && this.flowed) {
      this.runInAsyncScope(() => this.record('success', undefined, undefined, this.guard.clock.now()));
    }
    this.cancel(reason);
  }

  backpressureMs(nowMs: number): number {
    const transportsMs = this.transport.backpressureMs?.(nowMs) ?? 0;
    return this.reads === undefined ? transportsMs : Math.max(transportsMs, this.reads.backpressureMs(nowMs));
  }

  streamParked(nowMs: number): void {
    if (this.stage !== 'streaming') return;
    this.streamFlows(nowMs);
    this.runInAsyncScope(() => this.release());
    if (this.reader !== undefined) return;
    // Nobody may ever come for it, so it must keep neither the process alive nor `close` waiting.
    this.reader = 'absent';
    this.guard.callEnded();
  }

  streamResumed(): void {
    if (this.stage !== 'streaming') return;
    if (this.reader === 'absent') this.guard.callBegan();
    this.reader = 'present';
  }

  streamFailed(error: unknown): void {
    if (this.stage !== 'streaming' || this.outcome !== undefined) return;
    this.runInAsyncScope(() => {
      this.judgement = judgeBrokenStream(this, error, this.judgement?.status);
      this.finish({ outcome: this.judgement.verdict, reason: 'broken-body' }, this.guard.clock.now());
    });
  }

  streamEnded(): void {
    if (this.stage !== 'streaming') return;
    this.moveTo('ended');
    this.runInAsyncScope(() => this.finish({ outcome: 'success' }, this.guard.clock.now()));
  }

  /** Drops what is left of a response that nobody will read, because a retry or the fallback answers instead. */
  discardStream(): void {
    if (this.stage !== 'streaming') return;
    const cause = new Error(`${this.guard.name}: a retry or the fallback answered in place of this response`);
    this.moveTo('ended');
    this.finish({ abort: { cause } }, this.guard.clock.now());
  }

  needsScope(nowMs: number): boolean {
    // The scope (an AsyncLocalStorage context) lets nested calls find this attempt and share its permit and its slot.
    // Without it, a probe's nested calls would find no probe free. And where slots are scarce, calls could take them all
    // and then wait for their own nested calls, which are in the queue. A long call's scope also passes on
    // its timeouts.
    return (
      this.parent !== undefined || this.isLong || this.guard.scopesEveryCall || this.guard.gate.isCrowded(this, nowMs)
    );
  }

  runInScope(work: () => unknown): unknown {
    this.scope = { dependency: this.guard, attempt: this };
    return runInScope(this.scope, work);
  }

  forbidRetry(): void {
    this.retryable = false;
    this.parent?.forbidRetry();
  }

  noteRead(path: string, isRedirect: boolean): void {
    this.owner.controls?.onRead?.(path, isRedirect);
    this.parent?.noteRead(path, isRedirect);
  }

  protected refuse(reason: RefusalReason, nowMs: number): void {
    const error = errorOfRefusal(reason, this.guard, this, this.stage === 'queued', nowMs);
    this.moveTo('ended');
    this.finish({ outcome: 'refused', reason, result: { kind: 'not-run', error } }, nowMs);
  }

  protected run(nowMs: number): void {
    const { guard, transport, ownWrite } = this;
    this.stage = 'running';
    this.ranAtMs = nowMs;
    if (this.slot === 'own') guard.countAttempt(this.number, nowMs);
    guard.deadlines.set(this, this.owner.answerByMs);
    let result: unknown;
    try {
      result = ownWrite === undefined ? transport.run(nowMs) : ownWrite.trackWork(() => transport.run(nowMs));
    } catch (error) {
      result = Promise.reject(error);
    }
    Promise.resolve(result).then(
      (value) => this.onWorkEnd(true, value),
      (error) => this.onWorkEnd(false, error),
    );
  }

  private onWorkEnd(ok: boolean, value: unknown): void {
    const { guard, transport, stage } = this;
    if (stage !== 'running' && stage !== 'abandoned') return;
    if (stage === 'abandoned') {
      this.moveTo('ended');
      this.finish({}, guard.clock.now());
      return;
    }
    const seen = transport.classify(ok, value);
    const streaming = transport.streaming === true;
    this.moveTo(streaming ? 'streaming' : 'ended');
    this.judgement = judgeResult(this, seen, ok, value);
    const { status, verdict } = this.judgement;
    // A success is recorded only when its body has arrived whole.
    const outcome = streaming && verdict === 'success' ? undefined : verdict;
    this.finish({ outcome, result: { kind: 'finished', ok, value, status, verdict } }, guard.clock.now());
  }

  /** Ends the attempt before its work has ended. `phase` is the timeout that ran out, or undefined on a cancel. */
  protected interrupt(error: unknown, phase: TimeoutPhase | undefined, nowMs: number): void {
    const { guard, transport, stage, ran } = this;
    if (stage === 'abandoned' || stage === 'ended') return;
    if (stage === 'queued') guard.gate.withdraw(this);
    const abandoned = stage === 'running' && !transport.stopsWhenAborted;
    this.moveTo(abandoned ? 'abandoned' : 'ended');
    if (abandoned) guard.deadlines.set(this, nowMs + guard.writeOffAfterMs(this.timeout));

    const unread = stage === 'streaming' && transport.callerStalledStream?.(phase, nowMs);
    let outcome = this.outcome;
    if (unread) outcome ??= 'success';
    outcome ??= ran ? classifyInterruption(this, { error, phase }, nowMs - this.ranAtMs, nowMs) : 'cancelled';
    this.callerLeft = phase === undefined || phase === 'deadline';
    if (this.callerLeft && abandoned && outcome === 'cancelled') noteCallerCancellation(error);
    const reason = phase === undefined ? 'cancelled' : (`timeout-${phase}` as const);
    // No fallback runs after a cancel, or for a timeout that `classify` says is no failure.
    const needsFallback = phase !== undefined && (outcome === 'failure' || outcome === 'cancelled');
    const kind = ran ? 'timed-out' : 'not-run';
    this.finish(
      {
        outcome,
        reason: unread ? undefined : reason,
        abort: ran ? { cause: error } : undefined,
        result: { kind: needsFallback ? kind : 'rejected', error },
      },
      nowMs,
    );
  }

  /** It was taken for an orphan, but its request was only slow, and its caller still waits. */
  private expireOrphan(): void {
    const error = new TimeoutError(this.guard.name, 'total', this.owner.budgetMs);
    this.transport.abort?.(error);
    this.context.abort(error);
    this.settle({ kind: this.ran ? 'timed-out' : 'not-run', error });
  }

  /** Abandoned work has ignored its signal for `bulkhead.writeOffAfter`, and loses its slot. */
  private writeOff(nowMs: number): void {
    if (this.slot === 'own') this.guard.counters.writtenOff++;
    this.moveTo('ended');
    this.finish({}, nowMs);
  }

  /** Changes the stage, and stops the timer, the signal's listener and the scope where the new stage has no use for them. */
  private moveTo(next: 'streaming' | 'abandoned' | 'ended'): void {
    const { guard, stage, scope } = this;
    const { signal } = this.owner;
    this.stage = next;
    this.reads?.stop();
    if (scope !== undefined && next !== 'abandoned') scope.attempt = undefined;
    if (stage === 'new' || next === 'streaming') return;
    guard.deadlines.clear(this);
    if (stage === 'abandoned') return;
    if (signal !== undefined) unwatchSignal(signal, this);
    if (this.reader !== 'absent') guard.callEnded();
  }

  /** The one way out. A streaming or abandoned attempt comes through again, for the steps that it had to put off. */
  private finish({ outcome, reason, abort, result }: Ending, nowMs: number): void {
    if (outcome !== undefined) this.record(outcome, reason, result, nowMs);
    if (abort !== undefined) this.abort(abort.cause);
    if (this.stage === 'ended') this.release();
    if (result !== undefined) this.settle(result);
  }

  /** Gives the outcome, once, to the counters, the breaker, the recording and the listeners. */
  private record(
    own: Outcome,
    reason: OutcomeReason | undefined,
    result: AttemptResult | undefined,
    nowMs: number,
  ): void {
    if (this.outcome !== undefined) return;
    this.outcome = own;
    const { guard, owner, wouldRefuse, ran } = this;
    const outcome = this.nested?.failed ? 'failure' : own;
    this.parent?.nested?.ended(this, own, outcome, owner.hasFallback, this.judgement);
    if (this.permitOwner !== this) return;

    const durationMs = ran ? this.durationMs(nowMs) : 0;
    guard.counters.watcher?.onOutcome(outcome, nowMs);
    guard.counters.count(outcome, reason, wouldRefuse);
    const detail = ran ? reportToGate(this, outcome, reason, result, durationMs, nowMs) : undefined;
    if (!guard.observed) return;
    const call = {
      dependency: guard.name,
      operation: owner.operation,
      key: this.key,
      attempt: this.number,
      startedAtMs: guard.clock.originMs + this.enteredAtMs,
      durationMs,
      outcome,
      reason,
      status: this.judgement?.status,
      wouldRefuse,
    };
    guard.publish(call, detail);
  }

  /** How long the work has run, without the time that it spent waiting for the caller. */
  private durationMs(nowMs: number): number {
    return nowMs - this.ranAtMs - this.backpressureMs(nowMs);
  }

  private abort(cause: unknown): void {
    this.transport.abort?.(cause);
    // Work that has ended never sees its signal abort.
    if (this.stage !== 'abandoned') return;
    this.context.abort(cause);
    this.nested?.cancel(cause);
    if (this.nested?.running) this.write?.onLostTrack();
  }

  /** Hands the result to the execution, once. */
  private settle(result: AttemptResult): void {
    if (this.settled) return;
    this.settled = true;
    this.owner.onAttemptEnd(this, result);
  }
}
