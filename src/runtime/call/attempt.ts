import { AsyncResource } from 'node:async_hooks';
import { type Breaker, REFUSED } from '../../core/breaker.ts';
import type { Circuit } from '../../core/keys.ts';
import { UNSCHEDULED } from '../../core/schedule.ts';
import { looksHung, type Outcome, usualVerdict, type Verdict } from '../../core/verdict.ts';
import { statusOf } from '../classify/http-status.ts';
import { retryAfterOf } from '../classify/retry-after.ts';
import { ClosedError, TimeoutError, type TimeoutPhase } from '../errors/errors.ts';
import type { Guard, Waiter } from '../guard/guard.ts';
import { errorOfRefusal, reasonOfRefusal } from '../guard/refusal.ts';
import { callInScope, closeScope, runInScope, type Scope } from '../platform/scopes.ts';
import { type Cancellable, unwatchSignal, watchSignal } from '../platform/signals.ts';
import type { Deadline } from '../platform/timer-queue.ts';
import type { OutcomeReason, RefusalReason, ShadowReason } from '../telemetry/events.ts';
import { Attempt, type CallContext } from './attempt-context.ts';
import { type Repeatable, retryLater } from './backoff.ts';
import type { Caller } from './execution.ts';
import { NestedCalls } from './nested-calls.ts';
import { saysNotSent } from './write.ts';

/**
 * Where a call is in its life. In `streaming`, an HTTP call's caller has the response and its body is still coming.
 * In `abandoned`, the caller has been answered and work that has yet to obey its signal still holds the slot.
 */
type Stage = 'new' | 'queued' | 'running' | 'streaming' | 'abandoned' | 'ended';

/**
 * One attempt at a call from start to end: breaker, bulkhead, timeout and work in one object, with no promise between them.
 * Every way in from outside (timer, signal, freed slot) re-enters the caller's async context, hence `AsyncResource`.
 */
export class Call extends AsyncResource implements Deadline, Waiter, Cancellable, Repeatable {
  readonly key: string | undefined;
  circuit: Circuit | undefined;
  breaker: Breaker | undefined;
  permit = REFUSED;
  dueAtMs = Number.NaN;
  position = UNSCHEDULED;
  sequence = 0;
  earlier: Deadline | undefined;
  later: Deadline | undefined;
  extended = false;

  readonly guard: Guard;
  readonly caller: Caller;
  readonly attempt: Attempt;
  protected stage: Stage = 'new';
  protected readonly work: (context: never) => unknown;
  protected nested: NestedCalls | undefined;
  /** The call whose work made this one. */
  protected readonly parent: Call | undefined;
  /** The call that holds its permit and its slot: itself, or an outer one that it rides on. */
  private readonly root: Call = this;
  private scope: Scope | undefined;
  private holdsSlot = false;
  /** In shadow, why it would have been refused. */
  private wouldRefuse: ShadowReason | undefined;
  private startedAtMs = Number.NaN;
  private ranAtMs = Number.NaN;

  constructor(
    caller: Caller,
    work: (context: never) => unknown,
    within = callInScope(caller.guard) as Call | undefined,
  ) {
    super('SwitchgearCall');
    this.key = caller.key;
    this.guard = caller.guard;
    this.caller = caller;
    this.work = work;
    this.attempt = new Attempt(caller.timeout);
    if (within?.root.working && caller.attempts === 1) {
      this.parent = within;
      this.attempt.write = within.attempt.write;
      if (this.key === undefined || this.key === within.root.key) this.root = within.root;
      within.nested ??= new NestedCalls();
      within.nested.began(this, this.root !== this);
    }
    if (caller.report?.write !== undefined) this.attempt.carry(caller.report.write);
  }

  /** Whether its work is still going, so that what the work asks of the dependency belongs to this call. */
  get working(): boolean {
    return this.stage === 'running' || this.stage === 'abandoned';
  }

  /** Runs, queues or refuses the call. */
  start(nowMs: number = this.caller.calledAtMs): void {
    const { guard, caller, parent } = this;
    this.startedAtMs = nowMs;
    if (guard.closed && parent === undefined) caller.reject(new ClosedError(guard.name));
    else if (parent?.root.stage === 'abandoned') this.interrupt(parent.root.attempt.signal.reason, undefined, nowMs);
    else if (caller.signal?.aborted) this.interrupt(caller.signal.reason, undefined, nowMs);
    else if (nowMs >= caller.answerByMs) this.expire(nowMs);
    else this.enter(nowMs);
  }

  takeSlot(nowMs: number): boolean {
    const { guard, caller } = this;
    return this.runInAsyncScope(() => {
      // A transition that is due runs listeners, so it must be over before this waiter's standing is checked.
      guard.gate.breakerOf(this.circuit).stateAt(nowMs);
      if (this.stage !== 'queued') return false;
      // Calls that share a signal are told one by one, and timers run late, so this waiter may not have heard yet.
      if (caller.signal?.aborted) this.interrupt(caller.signal.reason, undefined, nowMs);
      else if (nowMs >= caller.answerByMs) this.outwait(nowMs);
      else if (!guard.gate.readmit(this, nowMs)) this.refuseUnlessShadow('open', nowMs);
      if (this.stage !== 'queued') return false;
      this.holdsSlot = true;
      this.run(nowMs);
      return true;
    });
  }

  due(nowMs: number): void {
    this.runInAsyncScope(() => {
      if (this.stage === 'queued') this.outwait(nowMs);
      else if (this.stage !== 'abandoned') this.expire(nowMs);
      else {
        if (this.holdsSlot) this.guard.counters.writtenOff++;
        this.end();
      }
    });
  }

  cancel(reason: unknown): void {
    this.runInAsyncScope(() => this.interrupt(reason, undefined, this.guard.clock.now()));
  }

  mayRepeat(cause: unknown): boolean {
    if (this.parent !== undefined) return false;
    const { idempotent, report } = this.caller;
    return idempotent || !(report?.write?.mayBeSent(cause) ?? this.mayHaveWritten(cause));
  }

  retryAfterMs(result: unknown): number {
    return retryAfterOf(result, this.guard.clock);
  }

  repeat(nowMs: number): void {
    const next = this.copy();
    next.attempt.follow(this.attempt);
    next.start(nowMs);
  }

  protected copy(): Call {
    return new Call(this.caller, this.work);
  }

  /** Nothing shows all that the user's work did before it failed, unless it says so. */
  protected mayHaveWritten(cause: unknown): boolean {
    return !saysNotSent(cause);
  }

  private enter(nowMs: number): void {
    const { guard, caller } = this;
    const admission = this.root === this ? guard.gate.enter(this, nowMs) : 'run';
    if ((admission === 'open' || admission === 'full') && this.refuseUnlessShadow(admission, nowMs)) return;
    guard.callBegan();
    if (caller.signal !== undefined) watchSignal(caller.signal, this);
    if (admission === 'wait') {
      this.stage = 'queued';
      guard.deadlines.set(this, Math.min(nowMs + guard.settings.bulkhead.maxWait, caller.answerByMs));
    } else {
      this.holdsSlot = admission === 'run' && this.root === this;
      if (admission !== 'run') guard.beyondBulkhead++;
      this.run(nowMs);
    }
  }

  private run(nowMs: number): void {
    const { guard, caller } = this;
    this.stage = 'running';
    this.ranAtMs = nowMs;
    if (caller.report !== undefined) caller.report.ran = true;
    if (guard.settings.retry !== undefined && this.holdsSlot) guard.countAttempt(caller.attempts, nowMs);
    guard.deadlines.set(this, caller.answerByMs);
    let result: unknown;
    try {
      result = this.perform(nowMs);
    } catch (error) {
      result = Promise.reject(error);
    }
    Promise.resolve(result).then(
      (value) => this.workEnded(true, value),
      (error) => this.workEnded(false, error),
    );
  }

  protected perform(nowMs: number): unknown {
    const work = this.work as (context: CallContext) => unknown;
    // A scope costs too much for every call, but a probe needs one: its nested calls would find no probe free, for good.
    const needsScope = this.parent !== undefined || this.breaker?.stateAt(nowMs) === 'half-open';
    return needsScope ? this.inScope(false, () => work(this.attempt)) : work(this.attempt);
  }

  /** Runs the work so that the calls it makes to this dependency are nested in this one. */
  protected inScope(frequent: boolean, work: () => unknown): unknown {
    this.scope = { dependency: this.guard, call: this };
    return runInScope(this.scope, frequent, work);
  }

  protected workEnded(ok: boolean, result: unknown): void {
    if (this.scope !== undefined) closeScope(this.scope);
    if (this.stage === 'running') this.complete(ok, result);
    else if (this.stage === 'abandoned') this.end();
  }

  /** The work ended in time. */
  protected complete(ok: boolean, result: unknown): void {
    const status = statusOf(ok, result);
    this.leaveFlight('ended');
    const verdict = this.judge(ok, result, status, usualVerdict(ok, status));
    this.conclude(verdict, undefined, status, this.guard.clock.now());
    this.freeSlot();
    if (verdict !== 'failure' || !retryLater(this, { ok, result, status })) this.answer(verdict, ok, result, status);
  }

  protected judge(ok: boolean, result: unknown, status: number | undefined, usual: Verdict): Verdict {
    if (!ok && this.guard.refused(result)) return 'ignored';
    return this.guard.judge(ok, result, status, this.nested?.amend(usual, ok) ?? usual);
  }

  protected answer(verdict: Verdict, ok: boolean, result: unknown, status: number | undefined): void {
    const { report } = this.caller;
    if (report !== undefined) {
      report.verdict = this.nested?.failed ? 'failure' : verdict;
      report.status = status;
      if (verdict === 'failure' && report.stored !== undefined) report.retryAfterMs = this.retryAfterMs(result);
    }
    this.caller.answer(verdict, ok, result, status);
  }

  protected freeSlot(): void {
    if (this.holdsSlot) this.guard.freeSlot(this);
    else if (this.root === this) this.guard.beyondBulkhead--;
  }

  /** The call's time in the queue is up. */
  private outwait(nowMs: number): void {
    const { gate, settings } = this.guard;
    if (this.caller.answerByMs <= this.startedAtMs + settings.bulkhead.maxWait) {
      this.expire(nowMs);
    } else {
      gate.withdraw(this);
      this.refuse('bulkhead-full', nowMs);
    }
  }

  private expire(nowMs: number): void {
    const { budgetMs, timeout } = this.caller;
    const phase = budgetMs < timeout.total ? 'deadline' : 'total';
    this.interrupt(new TimeoutError(this.guard.name, phase, budgetMs), phase, nowMs);
  }

  /** Ends the call ahead of its work: on a timeout in `phase`, or with no phase because the caller cancelled. */
  protected interrupt(cause: unknown, phase: TimeoutPhase | undefined, nowMs: number): void {
    const { guard, caller, stage } = this;
    const ran = stage === 'running';
    if (!ran && stage !== 'queued' && stage !== 'new') return;
    if (stage === 'queued') guard.gate.withdraw(this);
    this.leaveFlight(ran ? 'abandoned' : 'ended');
    if (ran) guard.deadlines.set(this, nowMs + guard.settings.bulkhead.writeOffAfter);

    const outcome = ran ? this.outcomeOfInterruption(cause, phase, nowMs) : 'cancelled';
    this.conclude(outcome, phase === undefined ? 'cancelled' : `timeout-${phase}`, undefined, nowMs);
    if (ran) this.abortWork(cause);
    if (phase === undefined || (outcome !== 'failure' && outcome !== 'cancelled')) caller.reject(cause);
    else if (!ran) caller.answerUnsent(cause);
    else if (!retryLater(this, { ok: false, result: cause, status: undefined })) caller.fallBack(cause);
  }

  protected outcomeOfInterruption(cause: unknown, phase: TimeoutPhase | undefined, nowMs: number): Outcome {
    if (phase !== undefined && phase !== 'deadline') return this.guard.judge(false, cause, undefined, 'failure');
    return this.hangs(nowMs) ? 'failure' : 'cancelled';
  }

  /** Whether a caller who gives up now has waited long enough for it to count against the dependency. */
  protected hangs(nowMs: number): boolean {
    return looksHung(this.elapsedMs(nowMs), this.caller.timeout.total);
  }

  protected abortWork(cause: unknown): void {
    this.attempt.abort(cause);
    this.nested?.cancel(cause);
  }

  /** Says whether it refused the call. */
  private refuseUnlessShadow(admission: 'open' | 'full', nowMs: number): boolean {
    const reason = reasonOfRefusal(admission, this, nowMs);
    // A stored write has no caller to spare, so it can wait.
    if (this.guard.gate.overlooks(this) && this.caller.report?.stored === undefined)
      this.wouldRefuse = reason as ShadowReason;
    else this.refuse(reason, nowMs);
    return this.wouldRefuse === undefined;
  }

  private refuse(reason: RefusalReason, nowMs: number): void {
    const error = errorOfRefusal(reason, this.guard, this, nowMs);
    this.leaveFlight('ended');
    this.conclude('refused', reason, undefined, nowMs);
    this.caller.answerUnsent(error);
  }

  /** Stops timing and watching the call. It comes before any of the user's code runs, which may cancel or close. */
  protected leaveFlight(next: 'abandoned' | 'ended'): void {
    const { guard, caller, stage } = this;
    this.stage = next;
    if (stage === 'new') return;
    guard.deadlines.clear(this);
    if (caller.signal !== undefined) unwatchSignal(caller.signal, this);
    guard.callEnded();
  }

  /** Abandoned work has ended, or is written off. */
  private end(): void {
    this.stage = 'ended';
    if (this.scope !== undefined) closeScope(this.scope);
    this.guard.deadlines.clear(this);
    this.freeSlot();
  }

  /** Gives the attempt its one outcome: for the counters, the breaker, the recording and the listeners. */
  protected conclude(own: Outcome, reason: OutcomeReason | undefined, status: number | undefined, nowMs: number): void {
    const { guard, caller, wouldRefuse } = this;
    const outcome = this.nested?.failed ? 'failure' : own;
    this.parent?.nested?.concluded(this, own, outcome, caller.hasFallback);
    if (this.root !== this) return;
    const ran = !Number.isNaN(this.ranAtMs);
    const durationMs = ran ? this.workedMs(nowMs) : 0;
    guard.counters.count(outcome, reason, wouldRefuse);
    const counts = outcome === 'success' || (outcome === 'failure' && !caller.report?.stored?.suspect);
    if (ran) guard.gate.record(this, counts ? outcome : 'ignored', durationMs, nowMs);
    if (!guard.observed) return;
    guard.publish({
      dependency: guard.name,
      operation: caller.operation,
      key: this.key,
      attempt: caller.attempts,
      startedAtMs: guard.clock.originMs + this.startedAtMs,
      durationMs,
      outcome,
      reason,
      status,
      wouldRefuse,
    });
  }

  /** The time since the work began. */
  protected elapsedMs(nowMs: number): number {
    return nowMs - this.ranAtMs;
  }

  /** The part of that time that the dependency answers for. */
  protected workedMs(nowMs: number): number {
    return this.elapsedMs(nowMs);
  }
}
