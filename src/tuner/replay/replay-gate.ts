import { type Circumstances, REFUSED } from '../../core/breaker.ts';
import { type Admission, Gate } from '../../core/gate.ts';
import type { Settings } from '../../core/settings.ts';
import type { Ticket } from '../../core/ticket.ts';
import type { Transition } from '../../core/transition.ts';
import type { Detail, Verdict } from '../../core/verdict.ts';

/** A logged call, as a `ReplayGate` sees it. */
export interface ReplayedCall extends Ticket {
  startMs: number;
  /** When its total timeout runs out. */
  answerByMs: number;
  /** Its outcome in the log, as a value of `CODE`. */
  code: number;
  /** `NaN` while it waits for a slot. */
  ranAtMs: number;
  /** Whether the call times out: it took longer in the log than the replayed timeouts allow. */
  cut: boolean;
}

/** What a gate needs of the replay that drives it. */
export interface ReplayHost {
  /** A random number from 0 up to 1, for the cooldown's jitter. */
  random(): number;
  onStateChange(transition: Transition, circumstances?: Circumstances): void;
}

/** What becomes of a waiter that is offered a slot. It is `expired` if its total timeout has just run out. */
export type SlotAnswer = 'run' | 'open' | 'full' | 'expired';

/** The decisions that a replay asks for. The library's own `Gate` and `Bulkhead` document these methods. */
export interface ReplayGate<Call> {
  readonly breaker: { retryAfterMs(nowMs: number): number };
  readonly bulkhead: { promote(): Call | undefined };
  enter(call: Call, nowMs: number): Admission;
  waitUntilMs(call: Call): number;
  withdraw(call: Call, nowMs: number): void;
  /** Offers a waiter the slot that `leave` or `promote` gave it. Unless it runs, `leave` must free that slot again. */
  takeSlot(call: Call, nowMs: number): SlotAnswer;
  record(call: Call, verdict: Verdict, durationMs: number, nowMs: number, detail: Detail): void;
  leave(call: Call): Call | undefined;
}

/**
 * The library's own `Gate`, with the steps that a live call takes before `readmit`.
 *
 * A search replays millions of calls with fixed numbers, no queue and no operations. Nothing that the gate learns is
 * used then, so such calls go straight to its breaker and its bulkhead, which halves the time of a replay.
 */
export class LibraryGate<Call extends ReplayedCall> extends Gate<Call> implements ReplayGate<Call> {
  private readonly learnsNothing: boolean;

  constructor(settings: Settings, host: ReplayHost) {
    super(settings, host);
    const { breaker, bulkhead } = settings;
    const isFixed = breaker.mode !== 'auto' && bulkhead.mode !== 'auto';
    this.learnsNothing = isFixed && bulkhead.queue === 0 && settings.operations === undefined;
  }

  override enter(call: Call, nowMs: number): Admission {
    if (!this.learnsNothing || call.key !== undefined) return super.enter(call, nowMs);
    call.keyed = undefined;
    call.permit = this.breaker.tryAcquire(nowMs);
    if (call.permit === REFUSED) return 'open';
    const admission = this.bulkhead.enter(call);
    if (admission === 'full') this.breaker.release(call.permit);
    return admission;
  }

  override record(call: Call, verdict: Verdict, durationMs: number, nowMs: number, detail: Detail): void {
    if (this.learnsNothing && call.key === undefined)
      this.breaker.record(call.permit, verdict, durationMs, nowMs, detail);
    else super.record(call, verdict, durationMs, nowMs, detail);
  }

  takeSlot(call: Call, nowMs: number): SlotAnswer {
    // Reading the state ends a cooldown that is over.
    this.breakers.deciding(call.keyed).stateAt(nowMs);
    return nowMs >= call.answerByMs ? 'expired' : this.readmit(call, nowMs);
  }
}
