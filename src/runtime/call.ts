import { AsyncResource } from 'node:async_hooks';
import { REFUSED } from '../core/breaker.ts';
import { UNSCHEDULED } from '../core/schedule.ts';
import { looksHung, type Outcome, usualVerdict, type Verdict } from '../core/verdict.ts';
import { Attempt, type CallContext } from './attempt.ts';
import { type CallOptions, checkCall, timeLeftMs } from './call-options.ts';
import type { Deadline } from './deadlines.ts';
import { runDefault } from './default-fallback.ts';
import {
  BulkheadFullError,
  CircuitOpenError,
  ClosedError,
  TimeoutError,
  type TimeoutPhase,
  UpstreamFailedError,
} from './errors.ts';
import type { OutcomeReason } from './events.ts';
import type { Guard, Waiter } from './guard.ts';
import { NestedCalls } from './nested-calls.ts';
import { callInScope, closeScope, runInScope, type Scope } from './scopes.ts';
import { type Cancellable, unwatchSignal, watchSignal } from './signals.ts';
import { statusOf } from './status.ts';
import type { Report } from './strategy.ts';

/**
 * Where a call is in its life. In `streaming`, an HTTP call's caller has the response and its body is still coming.
 * In `abandoned`, the caller has been answered and work that has yet to obey its signal still holds the slot.
 */
type Stage = 'new' | 'queued' | 'running' | 'streaming' | 'abandoned' | 'ended';

/**
 * One guarded call from start to end: breaker, bulkhead, timeout, work and fallback in one object with one promise.
 * Every way in from outside (timer, signal, freed slot) re-enters the caller's async context, hence `AsyncResource`.
 */
export class Call extends AsyncResource implements Deadline, Waiter, Cancellable {
  permit = REFUSED;
  dueAtMs = 0;
  position = UNSCHEDULED;
  sequence = 0;
  extended = false;

  readonly guard: Guard;
  protected stage: Stage = 'new';
  private readonly fallback: unknown;
  protected report: Report | undefined;
  readonly attempt: Attempt;
  protected readonly work: (context: never) => unknown;
  private readonly signal: AbortSignal | undefined;
  private readonly operation: string | undefined;
  /** The total timeout, or the caller's deadline if that is shorter. */
  private readonly budgetMs: number;
  private readonly startedAtMs: number;
  /** For a nested call: the call whose work made it, and the outermost one, which holds the permit and the slot. */
  private readonly outer: { readonly nested: NestedCalls; readonly root: Call } | undefined;
  private nested: NestedCalls | undefined;
  private scope: Scope | undefined;
  private ranAtMs = Number.NaN;
  private resolve!: (value: unknown) => void;
  private reject!: (error: unknown) => void;

  constructor(
    guard: Guard,
    work: (context: never) => unknown,
    options: CallOptions<unknown>,
    within = callInScope(guard) as Call | undefined,
  ) {
    super('SwitchgearCall');
    checkCall(guard.name, work, options);
    const { timeout } = guard.settings;
    const { deadline } = options;
    this.guard = guard;
    this.work = work;
    this.attempt = new Attempt(timeout);
    this.fallback = options.fallback;
    this.signal = options.signal ?? undefined;
    this.operation = options.operation;
    this.budgetMs = deadline === undefined ? timeout.total : Math.min(timeout.total, timeLeftMs(guard.name, deadline));
    this.startedAtMs = guard.clock.now();
    const root = within?.outer?.root ?? within;
    if (within !== undefined && root?.working) {
      within.nested ??= new NestedCalls();
      this.outer = { nested: within.nested, root };
      this.outer.nested.began(this);
      this.attempt.write = within.attempt.write;
    }
  }

  /** Whether its work is still going, so that what the work asks of the dependency belongs to this call. */
  get working(): boolean {
    return this.stage === 'running' || this.stage === 'abandoned';
  }

  /** Whether something other than the work's own result will answer for a failure. */
  protected get hasFallback(): boolean {
    return this.fallback !== undefined || this.report !== undefined;
  }

  /** Runs, queues or refuses the call. Exactly one of the two functions is called, once. */
  start(resolve: (value: never) => void, reject: (error: unknown) => void, report?: Report): void {
    const { guard, signal, startedAtMs, outer } = this;
    this.report = report;
    if (report?.write !== undefined) this.attempt.carry(report.write);
    this.resolve = resolve as (value: unknown) => void;
    this.reject = reject;

    if (guard.closed && outer === undefined) reject(new ClosedError(guard.name));
    else if (outer?.root.stage === 'abandoned')
      this.interrupt(outer.root.attempt.signal.reason, undefined, startedAtMs);
    else if (signal?.aborted) this.interrupt(signal.reason, undefined, startedAtMs);
    else if (this.budgetMs <= 0) this.expire(startedAtMs);
    else this.enter(startedAtMs);
  }

  takeSlot(nowMs: number): boolean {
    return this.runInAsyncScope(() => {
      // A transition that is due runs listeners, so it must be over before this waiter's standing is checked.
      this.guard.gate.breaker.stateAt(nowMs);
      if (this.stage !== 'queued') return false;
      // Calls that share a signal are told one by one, and timers run late, so this waiter may not have heard yet.
      if (this.signal?.aborted) this.interrupt(this.signal.reason, undefined, nowMs);
      else if (nowMs >= this.startedAtMs + this.budgetMs) this.outwait(nowMs);
      else if (!this.guard.gate.readmit(this, nowMs)) this.refuse('circuit-open', nowMs);
      if (this.stage !== 'queued') return false;
      this.run(nowMs);
      return true;
    });
  }

  due(nowMs: number): void {
    this.runInAsyncScope(() => {
      if (this.stage === 'queued') this.outwait(nowMs);
      else if (this.stage !== 'abandoned') this.expire(nowMs);
      else {
        if (this.outer === undefined) this.guard.counters.writtenOff++;
        this.end();
      }
    });
  }

  cancel(reason: unknown): void {
    this.runInAsyncScope(() => this.interrupt(reason, undefined, this.guard.clock.now()));
  }

  private enter(nowMs: number): void {
    const { guard, signal } = this;
    const admission = this.outer === undefined ? guard.gate.enter(this, nowMs) : 'run';
    if (admission === 'open' || admission === 'full') {
      this.refuse(admission === 'open' ? 'circuit-open' : 'bulkhead-full', nowMs);
      return;
    }
    guard.callBegan();
    if (signal !== undefined) watchSignal(signal, this);
    if (admission === 'run') {
      this.run(nowMs);
    } else {
      this.stage = 'queued';
      guard.deadlines.set(this, nowMs + Math.min(guard.settings.bulkhead.maxWait, this.budgetMs));
    }
  }

  private run(nowMs: number): void {
    this.stage = 'running';
    this.ranAtMs = nowMs;
    if (this.report !== undefined) this.report.ran = true;
    this.guard.deadlines.set(this, this.startedAtMs + this.budgetMs);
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
    const needsScope = this.outer !== undefined || this.guard.gate.breaker.stateAt(nowMs) === 'half-open';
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
    this.answer(verdict, ok, result, status);
  }

  protected judge(ok: boolean, result: unknown, status: number | undefined, usual: Verdict): Verdict {
    if (!ok && this.guard.refused(result)) return 'ignored';
    return this.guard.judge(ok, result, status, this.nested?.amend(usual, ok) ?? usual);
  }

  protected freeSlot(): void {
    if (this.outer === undefined) this.guard.freeSlot();
  }

  /** The call's time in the queue is up. */
  private outwait(nowMs: number): void {
    const { gate, settings } = this.guard;
    if (this.budgetMs <= settings.bulkhead.maxWait) {
      this.expire(nowMs);
    } else {
      gate.withdraw(this);
      this.refuse('bulkhead-full', nowMs);
    }
  }

  private expire(nowMs: number): void {
    const phase = this.budgetMs < this.guard.settings.timeout.total ? 'deadline' : 'total';
    this.interrupt(new TimeoutError(this.guard.name, phase, this.budgetMs), phase, nowMs);
  }

  /** Ends the call ahead of its work: on a timeout in `phase`, or with no phase because the caller cancelled. */
  protected interrupt(cause: unknown, phase: TimeoutPhase | undefined, nowMs: number): void {
    const { guard, stage } = this;
    const ran = stage === 'running';
    if (!ran && stage !== 'queued' && stage !== 'new') return;
    if (stage === 'queued') guard.gate.withdraw(this);
    this.leaveFlight(ran ? 'abandoned' : 'ended');
    if (ran) guard.deadlines.set(this, nowMs + guard.settings.bulkhead.writeOffAfter);

    const outcome = ran ? this.outcomeOfInterruption(cause, phase, nowMs) : 'cancelled';
    this.conclude(outcome, phase === undefined ? 'cancelled' : `timeout-${phase}`, undefined, nowMs);
    if (ran) this.abortWork(cause);
    if (phase !== undefined && (outcome === 'failure' || outcome === 'cancelled')) this.fallBack(cause);
    else this.reject(cause);
  }

  protected outcomeOfInterruption(cause: unknown, phase: TimeoutPhase | undefined, nowMs: number): Outcome {
    if (phase !== undefined && phase !== 'deadline') return this.guard.judge(false, cause, undefined, 'failure');
    return this.hangs(nowMs) ? 'failure' : 'cancelled';
  }

  /** Whether a caller who gives up now has waited long enough for it to count against the dependency. */
  protected hangs(nowMs: number): boolean {
    return looksHung(this.elapsedMs(nowMs), this.guard.settings.timeout.total);
  }

  protected abortWork(cause: unknown): void {
    this.attempt.abort(cause);
    this.nested?.cancel(cause);
  }

  private refuse(reason: 'circuit-open' | 'bulkhead-full', nowMs: number): void {
    const { name, gate, settings } = this.guard;
    const error =
      reason === 'circuit-open'
        ? new CircuitOpenError(name, gate.breaker.retryAfterMs(nowMs))
        : new BulkheadFullError(name, settings.bulkhead.max);
    this.leaveFlight('ended');
    this.conclude('refused', reason, undefined, nowMs);
    this.fallBack(error);
  }

  /** Stops timing and watching the call. It comes before any of the user's code runs, which may cancel or close. */
  protected leaveFlight(next: 'abandoned' | 'ended'): void {
    const { guard, signal, stage } = this;
    this.stage = next;
    if (stage === 'new') return;
    guard.deadlines.clear(this);
    if (signal !== undefined) unwatchSignal(signal, this);
    guard.callEnded();
  }

  /** Abandoned work has ended, or is written off. */
  private end(): void {
    this.stage = 'ended';
    if (this.scope !== undefined) closeScope(this.scope);
    this.guard.deadlines.clear(this);
    this.freeSlot();
  }

  /** Gives the call its one outcome: for the counters, the breaker, the recording and the listeners. */
  protected conclude(own: Outcome, reason: OutcomeReason | undefined, status: number | undefined, nowMs: number): void {
    const { guard } = this;
    const outcome = this.nested?.failed ? 'failure' : own;
    if (this.outer !== undefined) {
      this.outer.nested.concluded(this, own, this.hasFallback);
      this.outer.nested.failed ||= outcome === 'failure';
      return;
    }
    const ran = !Number.isNaN(this.ranAtMs);
    const durationMs = ran ? this.workedMs(nowMs) : 0;
    guard.counters.count(outcome, reason);
    const counts = outcome === 'success' || (outcome === 'failure' && !this.report?.suspect);
    if (ran) guard.gate.record(this, counts ? outcome : 'ignored', durationMs, nowMs);
    if (!guard.observed) return;
    const startedAtMs = guard.clock.originMs + this.startedAtMs;
    guard.publish({
      dependency: guard.name,
      operation: this.operation,
      startedAtMs,
      durationMs,
      outcome,
      reason,
      status,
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

  /** Gives the caller the work's own result, unless it is a failure and there is a fallback. */
  protected answer(verdict: Verdict, ok: boolean, result: unknown, status: number | undefined): void {
    if (this.report !== undefined) {
      this.report.verdict = this.nested?.failed ? 'failure' : verdict;
      this.report.status = status;
    }
    if (this.hasFallback && (verdict === 'failure' || (!ok && this.guard.cutShort(result)))) {
      this.fallBack(ok ? new UpstreamFailedError(this.guard.name, status, result) : result);
    } else if (ok) this.resolve(result);
    else this.reject(result);
  }

  private fallBack(cause: unknown): void {
    const { guard, fallback, report } = this;
    if (fallback === undefined) {
      if (report !== undefined) report.failed = true;
      this.reject(cause);
      return;
    }
    try {
      this.resolve(runDefault(guard, this.operation, cause, fallback));
    } catch (error) {
      this.reject(error);
    }
  }
}
