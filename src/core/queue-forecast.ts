import type { Capacity } from './capacity.ts';
import { Latency } from './latency.ts';
import type { Ticket } from './ticket.ts';

/**
 * A call is queued if it can just be answered in time. A refusal shows that more is offered than can be served, so
 * for this many timeouts after one, the forecast leaves room for error, and the queue stays short.
 */
const STRICT_TIMEOUTS = 3;
const STRICT = { shareOfTime: 0.85, deviations: 3 };
const LENIENT = { shareOfTime: 1, deviations: 0 };

/** Says whether a call that waits for a slot can still be answered in time. */
export class QueueForecast {
  private readonly capacity: Capacity;
  /** The latency since the queue formed. That from before may be out of date, as a first call's on a new connection is. */
  private latency = new Latency();
  private margin = LENIENT;
  private strictUntilMs = 0;
  /** In shadow mode, when the calls so far would all have been answered. */
  private busyUntilMs = 0;

  constructor(capacity: Capacity) {
    this.capacity = capacity;
  }

  onAnswer({ isLong }: Ticket, durationMs: number): void {
    if (!isLong) this.latency.add(durationMs);
  }

  /** Whether a call that finds no slot should wait for one, behind `ahead` others. It has `leftMs` for its answer. */
  admits(call: Ticket, ahead: number, active: number, leftMs: number, nowMs: number): boolean {
    const { capacity } = this;
    const { bulkhead, timeout } = capacity.settings;
    if (ahead === 0) this.latency = new Latency();
    if (nowMs > this.strictUntilMs) this.margin = LENIENT;
    if (bulkhead.maxWait !== undefined) return true;
    if (nowMs - capacity.silentSinceMs > capacity.overdueMs) return false;

    const { overload, limit } = capacity;
    const turnMs = overload.limiting ? overload.msPerCall * capacity.scaleOf(call) : this.latency.meanMs / bulkhead.max;
    const waitMs = (ahead + 1 + Math.max(0, active - limit)) * turnMs || 0;
    if (waitMs + this.neededMs(call) <= leftMs * this.margin.shareOfTime) return true;
    this.margin = STRICT;
    this.strictUntilMs = nowMs + STRICT_TIMEOUTS * timeout.total;
    return false;
  }

  /** The time up to which a waiter may wait, as things stand. Ask again then, because calls may have got faster. */
  waitUntilMs(call: Ticket, answerByMs: number): number {
    const { settings, silentSinceMs } = this.capacity;
    const { maxWait } = settings.bulkhead;
    if (maxWait !== undefined) return Math.min((call.enteredAtMs as number) + maxWait, answerByMs);
    // A waiter will need at least as long as the running calls have taken so far.
    const bySilenceMs = ((Number.isNaN(silentSinceMs) ? answerByMs : silentSinceMs) + answerByMs) / 2;
    return Math.min(bySilenceMs, this.latestStartMs(call, answerByMs));
  }

  /** The last moment at which a waiter is worth sending. */
  latestStartMs(call: Ticket, answerByMs: number): number {
    return answerByMs - (this.capacity.settings.bulkhead.maxWait === undefined ? this.neededMs(call) : 0);
  }

  /** In shadow mode nobody waits. This keeps the queue that there would be, and says whether a call would get through it. */
  admitsInShadow(leftMs: number, nowMs: number): boolean {
    const { latency, limit } = this.capacity;
    const doneMs = Math.max(this.busyUntilMs, nowMs) + (latency.meanMs / limit || 0);
    if (doneMs - nowMs > leftMs) return false;
    this.busyUntilMs = doneMs;
    return true;
  }

  /** The time that a waiter will need once it is sent, or 0 if there is nothing to go by. */
  private neededMs(call: Ticket): number {
    const { capacity } = this;
    const { overload, limit } = capacity;
    const { deviations } = this.margin;
    if (overload.limiting)
      return overload.msPerCall * capacity.scaleOf(call) * limit * (1 + deviations * overload.deviation);
    const { meanMs, deviationMs } = call.isLong ? capacity.latencyOf(call) : this.latency;
    return meanMs + Math.max(1, deviations) * deviationMs || 0;
  }
}
