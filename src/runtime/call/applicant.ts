import { type Breaker, REFUSED } from '../../core/breaker.ts';
import type { Refusal } from '../../core/gate.ts';
import type { KeyedBreaker } from '../../core/keys.ts';
import type { OperationHealth } from '../../core/operations.ts';
import type { TimeoutSettings } from '../../core/settings.ts';
import type { TimeoutPhase } from '../errors/errors.ts';
import type { Guard, Waiter } from '../guard/guard.ts';
import { reasonOfRefusal } from '../guard/refusal.ts';
import { RequestTimers } from '../platform/request-timers.ts';
import { type Cancellable, watchSignal } from '../platform/signals.ts';
import { Deadline } from '../platform/timer-queue.ts';
import type { RefusalReason, ShadowReason } from '../telemetry/events.ts';
import type { AttemptOwner } from './attempt-owner.ts';

/**
 *     new ──▶ queued ──▶ running ──▶ streaming ──▶ ended
 *                           └──────▶ abandoned ──────┘
 *
 * - `queued`: waiting for a slot in the bulkhead. Any stage may be skipped on the way to `ended`.
 * - `streaming`: the caller has a response whose body is still arriving.
 * - `abandoned`: the caller has been answered, but the work has not stopped yet, so it still holds its slot.
 */
type Stage = 'new' | 'queued' | 'running' | 'streaming' | 'abandoned' | 'ended';

/**
 * The part of an `Attempt` that deals with the gate: it gets a permit and a slot, waits in the queue, and gives the slot
 * back. It is a base class, and not an object of its own, so that a call allocates no more.
 */
export abstract class Applicant<Attempt> extends Deadline implements Waiter, Cancellable {
  readonly key: string | undefined;
  keyed: KeyedBreaker | undefined = undefined;
  breaker: Breaker | undefined = undefined;
  permit = REFUSED;
  health: OperationHealth | undefined = undefined;
  operationPermit = REFUSED;
  enteredAtMs = Number.NaN;
  inFlight = 0;
  isLong = false;

  readonly guard: Guard;
  protected readonly owner: AttemptOwner<Attempt>;
  protected stage: Stage = 'new';
  /** Its place in the bulkhead: its own slot, that of an enclosing attempt, or none because shadow mode let it past. */
  protected slot: 'own' | 'shared' | 'shadow' | undefined = undefined;
  /** In shadow mode, why it would have been refused. */
  protected wouldRefuse: ShadowReason | undefined = undefined;

  constructor(owner: AttemptOwner<Attempt>) {
    super('SwitchgearAttempt');
    this.key = owner.key;
    this.guard = owner.guard;
    this.owner = owner;
  }

  get operation(): string | undefined {
    return this.owner.operation;
  }

  get ownTimeout(): TimeoutSettings | undefined {
    return this.owner.ownTimeout;
  }

  get answerByMs(): number {
    return this.owner.answerByMs;
  }

  abstract cancel(reason: unknown): void;
  abstract expire(nowMs: number): void;
  protected abstract run(nowMs: number): void;
  protected abstract refuse(reason: RefusalReason, nowMs: number): void;
  protected abstract interrupt(error: unknown, phase: TimeoutPhase | undefined, nowMs: number): void;

  takeSlot(nowMs: number): boolean {
    const { guard } = this;
    if (!(guard.deadlines instanceof RequestTimers)) return this.useSlot(nowMs);
    // On workerd the slot may come from another request, and the work must run in its own. It holds the slot meanwhile.
    this.slot = 'own';
    guard.deadlines.runInRequestOf(this, () => {
      if (this.stage !== 'queued') return;
      this.slot = undefined;
      if (!this.useSlot(guard.clock.now())) guard.freeSlot(this);
    });
    return true;
  }

  private useSlot(nowMs: number): boolean {
    const { guard, owner } = this;
    return this.runInAsyncScope(() => {
      // Reading the state may end a cooldown and run listeners, which may cancel this attempt. So it comes first.
      guard.gate.breakers.deciding(this.keyed).stateAt(nowMs);
      if (this.stage !== 'queued') return false;
      // The signal may have aborted, or the time run out, without this attempt having been told yet.
      if (owner.signal?.aborted) this.interrupt(owner.signal.reason, undefined, nowMs);
      else if (nowMs >= owner.answerByMs) this.onQueueTimeout(nowMs);
      else {
        const admission = guard.gate.readmit(this, nowMs);
        if (admission !== 'run') this.refuseUnlessShadow(admission, nowMs);
      }
      if (this.stage !== 'queued') return false;
      this.slot = 'own';
      this.run(nowMs);
      return true;
    });
  }

  protected onQueueTimeout(nowMs: number): void {
    const { gate, deadlines } = this.guard;
    const untilMs = gate.waitUntilMs(this);
    if (untilMs > nowMs) deadlines.set(this, Math.max(untilMs, Math.min(nowMs + 1, this.answerByMs)));
    else if (untilMs >= this.answerByMs) this.expire(nowMs);
    else {
      gate.withdraw(this);
      this.refuse('bulkhead-full', nowMs);
    }
  }

  /** Gives up the attempt's place in the bulkhead, once. */
  protected release(): void {
    const { guard, slot } = this;
    this.slot = undefined;
    if (slot === 'own') guard.freeSlot(this);
    else if (slot === 'shadow') guard.gate.bulkhead.leaveInShadow();
  }

  /** Runs, queues or refuses the attempt. One that `sharesPermit` with an enclosing attempt doesn't ask the gate. */
  protected admit(sharesPermit: boolean, nowMs: number): void {
    const { guard, owner } = this;
    const admission = sharesPermit ? 'shared' : guard.gate.enter(this, nowMs);
    const isRefused = admission !== 'run' && admission !== 'wait' && admission !== 'shared';
    if (isRefused && this.refuseUnlessShadow(admission, nowMs)) return;
    guard.callBegan();
    if (owner.signal !== undefined) watchSignal(owner.signal, this);
    if (admission === 'wait') {
      this.stage = 'queued';
      guard.deadlines.set(this, Math.max(guard.gate.waitUntilMs(this), nowMs));
      return;
    }
    if (admission === 'run') this.slot = 'own';
    else this.slot = admission === 'shared' ? 'shared' : 'shadow';
    if (this.slot === 'shadow') guard.gate.bulkhead.enterInShadow();
    this.run(nowMs);
  }

  /** Returns false if shadow mode lets the attempt through all the same. */
  private refuseUnlessShadow(refusal: Refusal, nowMs: number): boolean {
    const reason = reasonOfRefusal(refusal, this, nowMs);
    if (reason === 'circuit-open') this.guard.countRefusal(this.breaker as Breaker);
    if (this.guard.gate.bypassInShadow(this) && !this.owner.controls?.enforce)
      this.wouldRefuse = reason as ShadowReason;
    else this.refuse(reason, nowMs);
    return this.wouldRefuse === undefined;
  }
}
