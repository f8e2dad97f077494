import { ConcurrencyLimit } from './concurrency-limit.ts';
import { Latency } from './latency.ts';
import type { Pace } from './pace.ts';
import { answerTimeoutMs, type Settings } from './settings.ts';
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
  readonly latency = new Latency();
  readonly overload = new ConcurrencyLimit();
  settings: Settings;
  /** When the first call was sent since one last ended by itself. It is `NaN` if none has been. */
  silentSinceMs = Number.NaN;
  /** `limit` is set by the first `update` after the recovery. */
  private slowStart: { limit: number; readonly untilMs: number } | undefined;
  /** The quick operation or key that was called last, and when. */
  private lastQuick: Pace | undefined;
  private quickAtMs = Number.NEGATIVE_INFINITY;
  /** Set while slow calls must leave some slots to quick ones. */
  private contestedUntilMs: number | undefined;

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

  /** Notes a call of the operation or key with this pace. Returns whether `quickLimit` applies to it. */
  sort(pace: Pace, nowMs: number): boolean {
    const { bulkhead, timeout } = this.settings;
    if (bulkhead.mode !== 'auto') return false;
    if (pace.isQuick(QUICK_SHARE * answerTimeoutMs(timeout), nowMs)) {
      this.lastQuick = pace;
      this.quickAtMs = nowMs;
      return true;
    }
    if (pace !== this.lastQuick && nowMs - this.quickAtMs < QUICK_MEMORY_MS)
      this.contestedUntilMs = nowMs + timeout.total;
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
    if (bulkhead.mode !== 'auto') return;
    if (this.slowStart !== undefined) this.slowStart.limit++;
    const usage = Math.max(durationMs / timeout.total, longestReadMs / answerTimeoutMs(timeout));
    // The quick calls of other operations would hide the queue of a slow one.
    if (usage >= QUICK_SHARE || this.contestedUntilMs === undefined)
      this.overload.onAnswer(inFlight, usage, durationMs, nowMs);
  }

  /** The breaker has closed after an outage. */
  onRecovery(nowMs: number): void {
    if (this.settings.bulkhead.mode !== 'auto') return;
    this.slowStart = { limit: Number.POSITIVE_INFINITY, untilMs: nowMs + SLOW_START_MS };
  }
}
