import { Breaker, type BreakerHost, type Permit, REFUSED } from './breaker.ts';
import { Bulkhead } from './bulkhead.ts';
import type { Settings } from './settings.ts';
import type { Verdict } from './verdict.ts';

/** A call as the gate knows it. */
export interface Ticket {
  permit: Permit;
}

/** The gate's answer to a new call: run it, let it wait, or refuse it because the breaker is open or the bulkhead full. */
export type Admission = 'run' | 'wait' | 'open' | 'full';

/** The breaker, then the bulkhead: every decision on whether a call is sent, live or replayed. */
export class Gate<Call extends Ticket> {
  readonly breaker: Breaker;
  readonly bulkhead: Bulkhead<Call>;

  constructor({ breaker, bulkhead }: Settings, host: BreakerHost) {
    this.breaker = new Breaker(breaker, host);
    this.bulkhead = new Bulkhead(bulkhead.max, bulkhead.queue);
  }

  /** Decides on a new call. */
  enter(call: Call, nowMs: number): Admission {
    call.permit = this.breaker.admit(nowMs);
    if (call.permit === REFUSED) return 'open';
    const admission = this.bulkhead.enter(call);
    if (admission === 'full') this.breaker.giveBack(call.permit);
    return admission;
  }

  /** Takes back all that a waiting call holds. */
  withdraw(call: Call): void {
    this.bulkhead.withdraw(call);
    this.breaker.giveBack(call.permit);
  }

  /** Tells the breaker how a call that ran ended. Its slot stays taken until `leave`. */
  record(call: Call, verdict: Verdict, durationMs: number, nowMs: number): void {
    this.breaker.record(call.permit, verdict, durationMs, nowMs);
  }

  /** Gives up a slot. A waiter that is returned now holds it, and must `readmit` and run, or `leave` in turn. */
  leave(): Call | undefined {
    return this.bulkhead.leave();
  }

  /** Whether a waiter may still run: the breaker may have opened while it stood in line. */
  readmit(call: Call, nowMs: number): boolean {
    if (!this.breaker.honours(call.permit)) call.permit = this.breaker.admit(nowMs);
    return call.permit !== REFUSED;
  }
}
