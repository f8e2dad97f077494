import type { Breaker, BreakerHost } from './breaker.ts';
import { Breakers } from './breakers.ts';
import { Bulkhead } from './bulkhead.ts';
import { Capacity } from './capacity.ts';
import { DEFAULT_KEYS } from './keys.ts';
import { QueueForecast } from './queue-forecast.ts';
import { answerTimeoutMs, isLonger, type Settings } from './settings.ts';
import type { Ticket } from './ticket.ts';
import { type Detail, isAnswered, NO_DETAIL, type Verdict } from './verdict.ts';

/** The gate's answer to a new call. */
export type Admission = 'run' | 'wait' | Refusal;

/** Why a call is not sent: a breaker is open, the rate limit is reached, or the bulkhead is full. */
export type Refusal = 'open' | 'throttled' | 'full';

/** A call that was cut off after less than this share of its time had spent the rest in the queue. */
const FAIR_SHARE_OF_TIME = 0.75;
/**
 * A write that would end in doubt if it timed out waits for only this share of its time. If it is refused, its outbox
 * sends it later with the whole timeout.
 */
const UNSAFE_WRITE_WAIT_SHARE = 0.1;

/** The breakers, the rate limit, then the bulkhead: every decision on whether a call is sent, live or replayed. */
export class Gate<Call extends Ticket> {
  readonly breakers: Breakers;
  readonly bulkhead: Bulkhead<Call>;
  readonly capacity: Capacity;
  private settings: Settings;
  /** Made when a call first has to wait. */
  private knownForecast: QueueForecast | undefined;

  constructor(settings: Settings, host: BreakerHost) {
    this.settings = settings;
    this.capacity = new Capacity(settings);
    this.breakers = new Breakers(settings, host, this.capacity);
    this.bulkhead = new Bulkhead(...this.limits());
  }

  /** The dependency's own breaker, which judges the calls that have no key. */
  get breaker(): Breaker {
    return this.breakers.own;
  }

  /** Decides on a new call. A refused call holds neither a permit nor a slot. */
  enter(call: Call, nowMs: number): Admission {
    const { breakers } = this;
    call.keyed = call.key === undefined ? undefined : breakers.keyed(call.key, nowMs);
    call.enteredAtMs = nowMs;
    call.inFlight = 0;
    const { ownTimeout, awaitsCaller = false } = call;
    call.isLong = awaitsCaller || (ownTimeout !== undefined && isLonger(ownTimeout, this.settings.timeout));
    if (!breakers.acquire(call, nowMs)) return this.waitsForProbes(call, nowMs) ? 'wait' : 'open';
    const admission = breakers.isWithinRate(call, nowMs) ? this.enterBulkhead(call, nowMs) : 'throttled';
    if (admission === 'run') this.send(call, nowMs);
    else if (admission !== 'wait') this.withdraw(call);
    return admission;
  }

  /** The calls that may run at once at `nowMs`. */
  limitAt(nowMs: number): number {
    this.capacity.update(this.bulkhead.active, nowMs);
    this.applyLimit();
    return this.bulkhead.limit;
  }

  /** Whether a call that is being sent is a probe, or has its slot while a self-tuning bulkhead is short of them. */
  isCrowded(call: Call, nowMs: number): boolean {
    if (call.breaker?.stateAt(nowMs) === 'half-open') return true;
    const { queued, active, limit } = this.bulkhead;
    const { mode, max } = this.settings.bulkhead;
    return (limit < max && active * 2 >= limit) || (queued > 0 && active >= limit && mode === 'auto');
  }

  /** Whether a refused call is sent anyway: true in shadow mode, unless its breaker is forced open. */
  bypassInShadow(call: Call): boolean {
    return this.settings.shadow === true && call.breaker?.forced !== 'open';
  }

  /** The time up to which a waiting call may wait. Ask again then: if that time has not moved on, `withdraw` the call. */
  waitUntilMs(call: Call): number {
    const enteredAtMs = call.enteredAtMs as number;
    const answerByMs = this.answerByMs(call);
    const untilMs = this.forecast.waitUntilMs(call, answerByMs);
    if (call.probeCost !== 'high' || this.settings.bulkhead.maxWait !== undefined) return untilMs;
    return Math.min(untilMs, enteredAtMs + UNSAFE_WRITE_WAIT_SHARE * (answerByMs - enteredAtMs));
  }

  /** Removes a waiting call from the queue, and releases its permits. */
  withdraw(call: Call): void {
    this.bulkhead.withdraw(call);
    this.breakers.release(call);
  }

  /** Sends a waiter that has got a slot, unless it is too late for an answer, or its breaker has opened meanwhile. */
  readmit(call: Call, nowMs: number): 'run' | 'open' | 'full' {
    const { breakers, forecast } = this;
    const isLate = nowMs > forecast.latestStartMs(call, this.answerByMs(call));
    if (isLate || !breakers.arePermitsCurrent(call)) {
      breakers.release(call);
      if (isLate) return 'full';
      if (!breakers.acquire(call, nowMs)) return 'open';
    }
    this.send(call, nowMs);
    return 'run';
  }

  /** Notes that a call's answer is a stream, and that data is flowing. Its `Detail` must then say `flowed`. */
  flowing(call: Call, durationMs: number, nowMs: number): void {
    if (!call.inFlight) return;
    this.noteAnswer(call, durationMs, nowMs, NO_DETAIL);
    this.breakers.flowing(call, durationMs, nowMs);
    this.applyLimit();
  }

  /** Tells the breakers and the limits how a call that was sent ended. Its slot stays taken until `leave`. */
  record(call: Call, verdict: Verdict, durationMs: number, nowMs: number, detail: Detail = NO_DETAIL): void {
    const { capacity } = this;
    if (!call.inFlight) return;
    if (isAnswered(verdict, detail)) {
      if (!detail.flowed) this.noteAnswer(call, durationMs, nowMs, detail);
    } else if (verdict === 'failure') {
      // A stream that is cut off had its answer, so it was not waiting in the upstream's queue.
      if (!detail.timedOut) capacity.onProgress();
      else if (!detail.flowed) capacity.onTimeout(call, nowMs);
    }
    (call.keyed ?? call.health)?.pace.onEnd(detail.flowed ? 0 : durationMs);
    const isExcused = detail.timedOut === true && this.lostItsTimeInQueue(call, durationMs, nowMs);
    this.breakers.record(call, isExcused ? 'ignored' : verdict, durationMs, nowMs, detail);
    this.applyLimit();
  }

  /**
   * Whether a call that its caller gave up after `waitedMs` was overdue. If it was, it counts as a failure, or impatient
   * callers would hide a hang. `timeoutMs` is the timeout that was running.
   */
  isOverdue(call: Call, waitedMs: number, timeoutMs: number): boolean {
    const { capacity, bulkhead } = this;
    if (capacity.latencyOf(call).known) return waitedMs > capacity.overdueMsOf(call);
    // With no latency to go by, half of the timeout will do, unless an earlier call has a caller who is still waiting.
    const sentSince = call.breaker?.sentSince(call.permit) ?? 0;
    return waitedMs * 2 >= timeoutMs && bulkhead.active <= sentSince + 1;
  }

  /**
   * Frees a call's slot, and returns the waiter that got it, if any. The caller must `readmit` that waiter and run it,
   * or else call `leave` for it too. The limit may have risen as well, so it must then do the same with each waiter
   * that `Bulkhead.promote` gives.
   */
  leave(call: Call): Call | undefined {
    return this.bulkhead.leave(call);
  }

  /** Applies new settings. A larger bulkhead may have slots for waiters: see `Bulkhead.promote`. */
  configure(settings: Settings, nowMs: number): void {
    this.settings = settings;
    this.capacity.settings = settings;
    this.breakers.configure(settings, nowMs);
    this.bulkhead.resize(...this.limits());
  }

  private answerByMs(call: Call): number {
    return call.answerByMs ?? (call.enteredAtMs as number) + this.capacity.timeoutOf(call).total;
  }

  private get forecast(): QueueForecast {
    this.knownForecast ??= new QueueForecast(this.capacity);
    return this.knownForecast;
  }

  private enterBulkhead(call: Call, nowMs: number): Admission {
    const { bulkhead, capacity, settings } = this;
    const pace = (call.keyed ?? call.health)?.pace;
    const isQuick = pace !== undefined && capacity.sort(call, pace, nowMs);
    if (capacity.limiting) this.limitAt(nowMs);
    if (settings.shadow && settings.bulkhead.mode === 'auto' && !isQuick) {
      if (!this.forecast.admitsInShadow(this.answerByMs(call) - nowMs, nowMs)) return 'full';
    }
    if (isQuick && capacity.limiting && bulkhead.enterUnder(call, capacity.quickLimit)) return 'run';
    // The slots that are held back are for probes, among others.
    if (capacity.reservesSlots(bulkhead.active, nowMs) && call.breaker?.isClosedSince(call.permit)) {
      return this.enqueue(call, nowMs) ? 'wait' : 'full';
    }
    const admission = bulkhead.enter(call);
    return admission === 'wait' && !this.mayWait(call, nowMs) ? 'full' : admission;
  }

  /** Queues a call although a slot may be free. If this returns false, the caller must withdraw the call. */
  private enqueue(call: Call, nowMs: number): boolean {
    return this.bulkhead.enqueue(call) === 'wait' && this.mayWait(call, nowMs);
  }

  /** Whether a call that has just been queued can be answered in time. */
  private mayWait(call: Call, nowMs: number): boolean {
    const { queued, active } = this.bulkhead;
    return this.forecast.admits(call, queued - 1, active, this.answerByMs(call) - nowMs, nowMs);
  }

  /** Queues a call that a half-open breaker has refused, if its probes are likely to close it. */
  private waitsForProbes(call: Call, nowMs: number): boolean {
    const { bulkhead, settings } = this;
    if (settings.bulkhead.mode !== 'auto' || !call.breaker?.expectsToClose(nowMs)) return false;
    if (this.enqueue(call, nowMs)) return true;
    bulkhead.withdraw(call);
    return false;
  }

  private send(call: Call, nowMs: number): void {
    call.inFlight = this.bulkhead.active;
    this.capacity.onSent(call, nowMs);
    (call.keyed ?? call.health)?.pace.onSent(nowMs);
    this.breakers.send(call, nowMs);
  }

  private noteAnswer(call: Call, durationMs: number, nowMs: number, detail: Detail): void {
    const { capacity } = this;
    capacity.onProgress();
    // A call that has lived through an outage says nothing about the usual latency.
    if (!call.breaker?.isClosedSince(call.permit)) return;
    capacity.onAnswer(call, durationMs, detail, nowMs);
    this.knownForecast?.onAnswer(call, durationMs);
  }

  /** Whether a call that timed out had waited so long for its slot that the upstream is not to blame. */
  private lostItsTimeInQueue(call: Call, durationMs: number, nowMs: number): boolean {
    const { breaker, bulkhead } = this.settings;
    // Whoever gives both the breaker's numbers and the longest wait has chosen how much time a call is left with.
    if (breaker.mode !== 'auto' && bulkhead.maxWait !== undefined) return false;
    const timeMs = Math.min(nowMs - (call.enteredAtMs as number), answerTimeoutMs(this.capacity.timeoutOf(call)));
    return durationMs < FAIR_SHARE_OF_TIME * timeMs && durationMs <= this.capacity.overdueMsOf(call);
  }

  private applyLimit(): void {
    const { capacity, bulkhead, settings } = this;
    const limit = capacity.limiting ? capacity.limit : settings.bulkhead.max;
    if (limit !== bulkhead.limit) bulkhead.resize(...this.limits());
  }

  private limits(): [limit: number, maxQueued: number, keyShare: number, shadow: boolean] {
    const { bulkhead, shadow = false, keys = DEFAULT_KEYS } = this.settings;
    return [this.capacity.limit, bulkhead.queue, keys.share, shadow];
  }
}
