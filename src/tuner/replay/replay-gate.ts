import type { Transition } from '../../core/breaker.ts';
import { type Admission, Gate } from '../../core/gate.ts';
import type { Ticket } from '../../core/ticket.ts';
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
  onStateChange(transition: Transition): void;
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

/** The library's own `Gate`, with the steps that a live call takes before `readmit`. */
export class LibraryGate<Call extends ReplayedCall> extends Gate<Call> implements ReplayGate<Call> {
  takeSlot(call: Call, nowMs: number): SlotAnswer {
    // Reading the state ends a cooldown that is over.
    this.breakers.deciding(call.keyed).stateAt(nowMs);
    return nowMs >= call.answerByMs ? 'expired' : this.readmit(call, nowMs);
  }
}
