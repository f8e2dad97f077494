import { ConcurrencyLimit } from './concurrency-limit.ts';
import { Latency } from './latency.ts';
import { MAX_OPERATIONS } from './operations.ts';
import type { Pace } from './pace.ts';
import { answerTimeoutMs, type Settings, type TimeoutSettings } from './settings.ts';
import type { Ticket } from './ticket.ts';
import type { Detail } from './verdict.ts';

/**
 * After an outage, this many calls may start at once, or this many for each `SLOW_START_STEP_MS` of latency. Each answer
 * allows one more, as in TCP's slow start.
 */
const SLOW_START_CALLS = 10;
const SLOW_START_STEP_MS = 100;
const SLOW_START_MS = 10_000;

/** While no call is being answered, they may take only this share of the slots. */
const SILENT_SHARE = 0.6;
/** An operation or a key is quick if its calls take under this share of the timeout. */
const QUICK_SHARE = 0.1;
/** Slow operations and keys may take only this share of the slots, until this long after a call to a quick one. */
const SLOW_SHARE = 0.9;
const QUICK_MEMORY_MS = 60_000;

/** What a dependency can take: its latency, and how many calls may run at once. */
export class Capacity {
  /** That of all but the long calls. */
  readonly latency = new Latency();
  readonly overload = new ConcurrencyLimit();
  settings: Settings;
  /** When the first call was sent since one last ended by itself. It is `NaN` if none has been, long calls aside. */
  silentSinceMs = Number.NaN;
  /** `limit` is set by the first `update` after the recovery. */
  private slowStart: { limit: number; readonly untilMs: number } | undefined;
  /** The quick operation or key that was called last, and when. */
  private lastQuick: Pace | undefined;
  private quickAtMs = Number.NEGATIVE_INFINITY;
  /** Set while slow calls must leave some slots to quick ones. */
  private contestedUntilMs: number | undefined;
  /** The latency of long calls, by operation. */
  private longLatencies: Map<string | undefined, Latency> | undefined;
  /** Until when calls under the dependency's own timeouts are known to be slow, and so subject to `overload`. */
  private slowUntilMs: number | undefined;

  constructor(settings: Settings) {
    this.settings = settings;
  }

  /** Whether anything but `bulkhead.max` limits the calls. */
  get limiting(): boolean {
    return this.slowStart !== undefined || this.overload.limiting || this.contestedUntilMs !== undefined;
  }

  /** The calls that may run at once. */
  get limit(): number {
    const { mode, max } = this.settings.bulkhead;
    if (mode !== 'auto') return max;
    const slowMax = this.contestedUntilMs === undefined ? max : Math.ceil(max * SLOW_SHARE);
    return Math.min(slowMax, Math.round(this.overload.limit), this.quickLimit);
  }

  /** The same for a call of a quick operation or key, which is not waiting in the upstream's queue. */
  get quickLimit(): number {
    return Math.min(this.settings.bulkhead.max, this.slowStart?.limit ?? Number.POSITIVE_INFINITY);
  }

  /** How long a call may go unanswered before it is overdue. */
  get overdueMs(): number {
    return this.latency.overdueMs(answerTimeoutMs(this.settings.timeout));
  }

  /** The same for one call, which may be a long one. */
  overdueMsOf(call: Ticket): number {
    if (call.awaitsCaller) return Number.POSITIVE_INFINITY;
    return call.isLong ? this.latencyOf(call).overdueMs(answerTimeoutMs(this.timeoutOf(call))) : this.overdueMs;
  }

  timeoutOf({ ownTimeout }: Ticket): TimeoutSettings {
    return ownTimeout ?? this.settings.timeout;
  }

  /** The latency of the calls that this one can be compared with. */
  latencyOf({ isLong, operation }: Ticket): Latency {
    if (!isLong) return this.latency;
    this.longLatencies ??= new Map();
    const latency = this.longLatencies.get(operation) ?? new Latency();
    if (this.longLatencies.size < MAX_OPERATIONS) this.longLatencies.set(operation, latency);
    return latency;
  }

  /** How many of the dependency's total timeouts a call has. `overload` counts in durations divided by this. */
  scaleOf(call: Ticket): number {
    return this.timeoutOf(call).total / this.settings.timeout.total;
  }

  /** Notes a call of the operation or key with this pace. Returns whether `quickLimit` applies to it. */
  sort(call: Ticket, pace: Pace, nowMs: number): boolean {
    const { bulkhead, timeout: shared } = this.settings;
    if (bulkhead.mode !== 'auto') return false;
    const timeout = this.timeoutOf(call);
    const quickMs = QUICK_SHARE * answerTimeoutMs(call.isLong ? shared : timeout);
    // A long call is taken for slow from the first, or a burst of them would hold every slot before any had shown it.
    const mayBeQuick = !call.isLong || this.latencyOf(call).meanMs < quickMs;
    if (mayBeQuick && pace.isQuick(quickMs, nowMs)) {
      this.lastQuick = pace;
      this.quickAtMs = nowMs;
      return true;
    }
    const hasQuickRival = pace !== this.lastQuick && nowMs - this.quickAtMs < QUICK_MEMORY_MS;
    if (hasQuickRival || (call.isLong && this.latency.meanMs < quickMs))
      this.contestedUntilMs = Math.max(this.contestedUntilMs ?? nowMs, nowMs + timeout.total);
    return false;
  }

  /**
   * Whether a call should wait although a slot is free, because the `active` calls have all gone quiet. Calls that hang
   * keep their slots until their timeout, and if they had them all, none would be left when the upstream comes back.
   */
  reservesSlots(active: number, nowMs: number): boolean {
    const { bulkhead, timeout, shadow } = this.settings;
    if (active < bulkhead.max * SILENT_SHARE || active < SLOW_START_CALLS || bulkhead.mode !== 'auto' || shadow)
      return false;
    return nowMs - this.silentSinceMs > (this.latency.known ? 2 * this.latency.peakMs : timeout.total * QUICK_SHARE);
  }

  /** Drops the limits that have had their time, and sets that of a slow start that has just begun. */
  update(active: number, nowMs: number): void {
    if (this.contestedUntilMs !== undefined && nowMs > this.contestedUntilMs) this.contestedUntilMs = undefined;
    if (this.slowStart !== undefined && nowMs > this.slowStart.untilMs) this.slowStart = undefined;
    if (this.slowStart?.limit === Number.POSITIVE_INFINITY) {
      // Calls from the outage may still be hanging, so the new ones come on top of those.
      const steps = Math.max(1, this.latency.meanMs / SLOW_START_STEP_MS || 0);
      this.slowStart.limit = active + Math.floor(SLOW_START_CALLS * steps);
    }
    this.overload.expire(this.settings.timeout.total, nowMs);
  }

  onSent({ isLong }: Ticket, nowMs: number): void {
    if (!isLong && Number.isNaN(this.silentSinceMs)) this.silentSinceMs = nowMs;
  }

  /** A call has ended by itself, whether well or badly, or its answer has begun to flow. */
  onProgress(): void {
    this.silentSinceMs = Number.NaN;
  }

  /** A call was answered, in normal running. */
  onAnswer(call: Ticket, durationMs: number, { longestReadMs = 0 }: Detail, nowMs: number): void {
    this.latencyOf(call).add(durationMs);
    if (this.settings.bulkhead.mode !== 'auto') return;
    if (this.slowStart !== undefined) this.slowStart.limit++;
    const timeout = this.timeoutOf(call);
    const usage = Math.max(durationMs / timeout.total, longestReadMs / answerTimeoutMs(timeout));
    if (usage >= QUICK_SHARE && call.ownTimeout === undefined) this.slowUntilMs = nowMs + QUICK_MEMORY_MS;
    // The quick calls of other operations would hide the queue of a slow one.
    if ((usage >= QUICK_SHARE || this.contestedUntilMs === undefined) && this.maySetLimit(call, nowMs))
      this.overload.onAnswer(call.inFlight as number, usage, durationMs / this.scaleOf(call), nowMs);
  }

  onTimeout(call: Ticket, nowMs: number): void {
    if (this.maySetLimit(call, nowMs)) this.overload.onTimeout(call.inFlight as number, nowMs);
  }

  /** The breaker has closed after an outage. */
  onRecovery(nowMs: number): void {
    if (this.settings.bulkhead.mode !== 'auto') return;
    this.slowStart = { limit: Number.POSITIVE_INFINITY, untilMs: nowMs + SLOW_START_MS };
  }

  /** There is one limit for all calls that are not quick. Those with their own timeouts set it only if it binds no others. */
  private maySetLimit({ ownTimeout }: Ticket, nowMs: number): boolean {
    return ownTimeout === undefined || nowMs >= (this.slowUntilMs ?? nowMs);
  }
}
