import { AsyncResource } from 'node:async_hooks';
import type { Ticket } from '../../core/gate.ts';
import { retryWaitMs } from '../../core/retry.ts';
import { UNSCHEDULED } from '../../core/schedule.ts';
import { BulkheadFullError, CircuitOpenError } from '../errors/errors.ts';
import { type Cancellable, unwatchSignal, watchSignal } from '../platform/signals.ts';
import type { Deadline } from '../platform/timer-queue.ts';
import type { Caller, Result } from './execution.ts';

/** An attempt that has failed. */
export interface Repeatable extends Ticket {
  readonly caller: Caller;
  /** Whether its work may safely be run again. */
  mayRepeat(cause: unknown): boolean;
  /** How long the upstream asked it to stay away; else 0. */
  retryAfterMs(result: unknown): number;
  /** Starts the next attempt. */
  repeat(nowMs: number): void;
}

/** Arranges another attempt, if one is allowed, and says whether it did. `failure` is the answer if that is never sent. */
export function retryLater(failed: Repeatable, failure: Result): boolean {
  const { caller } = failed;
  const { guard, attempts, signal, report } = caller;
  const { retry } = guard.settings;
  const { result } = failure;
  // An outbox paces its own attempts.
  if (retry === undefined || report?.stored !== undefined || signal?.aborted) return false;
  if (result instanceof CircuitOpenError || result instanceof BulkheadFullError) return false;
  const nowMs = guard.clock.now();
  if (!failed.mayRepeat(result) || !isWelcome(failed, nowMs)) return false;

  const askedMs = failed.retryAfterMs(result);
  const setback = { attempts, askedMs, leftMs: caller.answerByMs - nowMs, totalMs: caller.timeout.total };
  const waitMs = retryWaitMs(retry, setback, guard.chance());
  if (waitMs === undefined || !guard.payForRetry(retry)) return false;
  caller.failure = failure;
  report?.write?.tryAgain(result);
  new Backoff(failed).start(nowMs + waitMs);
  return true;
}

/** A retry never takes a probe, nor a share of a ramp. */
function isWelcome({ caller: { guard }, circuit }: Repeatable, nowMs: number): boolean {
  return guard.gate.breakerOf(circuit).shareAt(nowMs) === 1 && !guard.closed;
}

/** The wait between two attempts. The call is still in flight, but holds no slot. */
class Backoff extends AsyncResource implements Deadline, Cancellable {
  dueAtMs = Number.NaN;
  position = UNSCHEDULED;
  sequence = 0;
  earlier: Deadline | undefined;
  later: Deadline | undefined;
  extended = false;
  private readonly failed: Repeatable;

  constructor(failed: Repeatable) {
    super('SwitchgearBackoff');
    this.failed = failed;
  }

  start(untilMs: number): void {
    const { guard, signal } = this.failed.caller;
    guard.callBegan();
    guard.backoffs ??= new Set();
    guard.backoffs.add(this);
    guard.deadlines.set(this, untilMs);
    // A stall is no reason to wait longer.
    this.extended = true;
    if (signal !== undefined) watchSignal(signal, this);
  }

  due(nowMs: number): void {
    const { failed } = this;
    const { caller } = failed;
    this.end(() => {
      if (nowMs >= caller.answerByMs || !isWelcome(failed, nowMs)) return caller.answerUnsent(undefined);
      caller.attempts++;
      failed.repeat(nowMs);
    });
  }

  giveUp(): void {
    this.end(() => this.failed.caller.answerUnsent(undefined));
  }

  cancel(reason: unknown): void {
    this.end(() => this.failed.caller.reject(reason));
  }

  private end(then: () => void): void {
    const { guard, signal } = this.failed.caller;
    guard.backoffs?.delete(this);
    guard.deadlines.clear(this);
    if (signal !== undefined) unwatchSignal(signal, this);
    this.runInAsyncScope(then);
    guard.callEnded();
  }
}
