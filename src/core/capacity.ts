import { ConcurrencyLimit } from './concurrency-limit.ts';
import { Latency } from './latency.ts';
import { answerTimeoutMs, type Settings } from './settings.ts';
import type { Detail } from './verdict.ts';

/** After an outage, this many calls may start at once. Each answer allows one more, as in TCP's slow start. */
const SLOW_START_CALLS = 10;
const SLOW_START_MS = 10_000;
/** A call is queued only if it is expected to be answered within this share of the time that it has left. */
const QUEUE_MARGIN = 0.9;

/** While no call is being answered, they may take only this share of the slots. */
const SILENT_SHARE = 0.6;

/** What a dependency can take: how many calls may run at once, and how long a call can afford to wait for a slot. */
export class Capacity {
  readonly latency = new Latency();
  readonly overload = new ConcurrencyLimit();
  settings: Settings;
  /** The latency since the queue formed. That from before may be out of date, as a first call's on a new connection is. */
  private queueLatency: Latency | undefined;
  /** When the first call was sent since one last ended by itself. It is `NaN` if none has been. */
  private silentSinceMs = Number.NaN;
  /** `limit` is set by the first `update` after the recovery. */
  private slowStart: { limit: number; readonly untilMs: number } | undefined;

  constructor(settings: Settings) {
    this.settings = settings;
  }

  /** Whether anything but `bulkhead.max` limits the calls. */
  get limiting(): boolean {
    return this.slowStart !== undefined || this.overload.limiting;
  }

  /** The calls that may run at once. */
  get limit(): number {
    const { mode, max } = this.settings.bulkhead;
    if (mode !== 'auto') return max;
    return Math.min(max, Math.round(this.overload.limit), this.slowStart?.limit ?? max);
  }

  /** How long a call may go unanswered before it is overdue. */
  get overdueMs(): number {
    return this.latency.overdueMs(answerTimeoutMs(this.settings.timeout));
  }

  /**
   * Whether a call should wait although a slot is free, because the `active` calls have all gone quiet. Calls that hang
   * keep their slots until their timeout, and if they had them all, none would be left when the upstream comes back.
   */
  reservesSlots(active: number, nowMs: number): boolean {
    const { mode, max } = this.settings.bulkhead;
    if (active < max * SILENT_SHARE || active < SLOW_START_CALLS || mode !== 'auto' || this.settings.shadow)
      return false;
    return this.latency.known && nowMs - this.silentSinceMs > 2 * this.latency.peakMs;
  }

  /** Drops the limits that have had their time, and sets that of a slow start that has just begun. */
  update(active: number, nowMs: number): void {
    if (this.slowStart !== undefined && nowMs > this.slowStart.untilMs) this.slowStart = undefined;
    // Calls from the outage may still be hanging, so the new ones come on top of those.
    if (this.slowStart?.limit === Number.POSITIVE_INFINITY) this.slowStart.limit = active + SLOW_START_CALLS;
    this.overload.expire(this.settings.timeout.total, nowMs);
  }

  onSent(nowMs: number): void {
    if (Number.isNaN(this.silentSinceMs)) this.silentSinceMs = nowMs;
  }

  /** A call has ended by itself, whether well or badly, or its answer has begun to flow. */
  onProgress(): void {
    this.silentSinceMs = Number.NaN;
  }

  /** A call was answered, in normal running. `inFlight` counts the calls that were running when it began. */
  onAnswer(inFlight: number, durationMs: number, { longestReadMs = 0 }: Detail, nowMs: number): void {
    const { timeout, bulkhead } = this.settings;
    this.latency.add(durationMs);
    this.queueLatency?.add(durationMs);
    if (bulkhead.mode !== 'auto') return;
    const usage = Math.max(durationMs / timeout.total, longestReadMs / answerTimeoutMs(timeout));
    this.overload.onAnswer(inFlight, usage, nowMs);
    if (this.slowStart !== undefined) this.slowStart.limit++;
  }

  /** The breaker has closed after an outage. */
  onRecovery(nowMs: number): void {
    if (this.settings.bulkhead.mode !== 'auto') return;
    this.slowStart = { limit: Number.POSITIVE_INFINITY, untilMs: nowMs + SLOW_START_MS };
  }

  /** Whether a call that finds no slot should wait for one, behind `ahead` others. It has `leftMs` for its answer. */
  admitsWaiter(ahead: number, leftMs: number, nowMs: number): boolean {
    if (ahead === 0) this.queueLatency = new Latency();
    if (this.settings.bulkhead.maxWait !== undefined) return true;
    if (nowMs - this.silentSinceMs > this.overdueMs) return false;
    const latency = this.expectedLatency;
    if (latency === undefined) return true;
    const slots = this.overload.limiting ? this.limit : this.settings.bulkhead.max;
    return ((ahead + 1) / slots) * latency.meanMs + latency.enoughMs <= leftMs * QUEUE_MARGIN;
  }

  /** The time up to which a waiter may wait, as things stand. Ask again then, because calls may have got faster. */
  waitUntilMs(queuedAtMs: number, answerByMs: number): number {
    const { maxWait } = this.settings.bulkhead;
    if (maxWait !== undefined) return Math.min(queuedAtMs + maxWait, answerByMs);
    // A waiter will need at least as long as the running calls have taken so far.
    const bySilenceMs = ((Number.isNaN(this.silentSinceMs) ? answerByMs : this.silentSinceMs) + answerByMs) / 2;
    return Math.min(bySilenceMs, this.latestStartMs(answerByMs));
  }

  /** The last moment at which a waiter is worth sending. */
  latestStartMs(answerByMs: number): number {
    return answerByMs - (this.settings.bulkhead.maxWait === undefined ? (this.expectedLatency?.enoughMs ?? 0) : 0);
  }

  /** The latency that waiters can expect, if there is anything to go by. */
  private get expectedLatency(): Latency | undefined {
    const latency = this.overload.limiting ? this.latency : this.queueLatency;
    return latency?.known ? latency : undefined;
  }
}
