import { BROWNOUT_TEST, failureRun, MIN_CALLS, outageTest } from './failure-runs.ts';
import { Latency } from './latency.ts';
import type { Permit, Trip } from './policy.ts';
import { ANSWERED, FAILED, IGNORED, LONG, PENDING, RecentCalls } from './recent-calls.ts';
import type { Bucket } from './window.ts';

/** The weight of the latest call in the failure rate. */
const FAILURE_WEIGHT = 1 / 64;
/** This many answered calls separate one spell of trouble from the next. */
const CALLS_BETWEEN_SPELLS = 3;
/** After our own process may have stalled, the answers that are waiting get this long to be read. */
const CATCH_UP_MS = 100;
/** Gains long ago don't pay for losses now, and no outage is taken for a blip beyond this many calls. */
const MOST_GAIN = 100;
const LONGEST_BLIP_CALLS = 100;
/** How long a pause that was taken for a hang is remembered. */
const PAUSE_MEMORY_MS = 600_000;

/** The first call of a spell of trouble. */
export interface Onset {
  readonly permit: Permit;
  readonly atMs: number;
}

/** Watches the calls of a closed self-tuning breaker for an outage: a run of failures, or calls that are overdue. */
export class OutageDetector {
  readonly latency = new Latency();
  recent = new RecentCalls(0);
  /**
   * The share of calls that fail while the upstream is up. A failure counts only once a later call has been answered, so
   * an outage that opens the breaker is not learned.
   */
  backgroundRate = 0;
  /** The latest call that has been answered. */
  newestAnswered: Permit = 0;
  newestFailed: Permit = Number.NEGATIVE_INFINITY;
  /** The calls answered since the breaker closed. */
  answered = 0;
  /** How long the latest failure took. */
  failureMs = 0;
  timeoutMs: number;
  private readonly mayStall: boolean;
  /** What opening has gained lately, in calls, and the calls that a run must outlast while that is negative. */
  private gain = 0;
  private blipCalls = 0;
  private firstFailure: Onset | undefined;
  /** When the first call since the last answer was sent, and its permit. */
  private silentSinceMs = Number.NaN;
  private firstSilent: Permit = 0;
  private newestLong: Permit = 0;
  private lastSentAtMs = 0;
  private lastAnswerAtMs = 0;
  /** A call that is at least the tenth after `newestAnswered`, and when it will be overdue. */
  private watched: Permit = 0;
  private overdueAtMs = Number.POSITIVE_INFINITY;
  private caughtUp = false;
  /** The latest pause that looked like a hang and was none. Another like it is given the time that it needs. */
  private pause: { readonly lengthMs: number; readonly untilMs: number } | undefined;

  /** `mayStall` is whether time can pass while answers wait unread, as it does when an event loop is blocked. */
  constructor(timeoutMs: number, mayStall: boolean) {
    this.timeoutMs = timeoutMs;
    this.mayStall = mayStall;
  }

  get overdueMs(): number {
    return this.latency.overdueMs(this.timeoutMs);
  }

  /** Where the trouble began that has led to a trip. */
  onsetOf({ reason }: Trip, nowMs: number): Onset {
    if (reason !== 'overdue' && this.firstFailure !== undefined) return this.firstFailure;
    const atMs = Number.isNaN(this.silentSinceMs) ? nowMs - this.overdueMs : this.silentSinceMs;
    return { permit: this.firstSilent, atMs: Math.min(atMs, nowMs) };
  }

  /** Returns a trip if ten calls are overdue, and none that was sent after them has been answered. */
  checkOverdue(nowMs: number): Trip | undefined {
    if (nowMs < this.overdueAtMs) return undefined;
    // While answers to earlier calls keep coming, the upstream is working through a queue.
    if (nowMs - this.lastAnswerAtMs < this.overdueMs / 2) return undefined;
    if (this.mayStall && !this.caughtUp && nowMs - this.lastSentAtMs > this.overdueMs / 2) {
      this.caughtUp = true;
      this.overdueAtMs = nowMs + CATCH_UP_MS;
      return undefined;
    }
    const overdue = this.recent.count(PENDING, this.newestAnswered + 1, this.watched);
    const failures = this.recent.count(FAILED, this.newestAnswered + 1, this.watched);
    const calls = overdue + failures;
    if (calls >= MIN_CALLS && overdue > 0) return { reason: 'overdue', calls, failures, slow: 0, overdue };
    this.overdueAtMs = Number.POSITIVE_INFINITY;
    return undefined;
  }

  onSent(permit: Permit, nowMs: number): void {
    this.recent.push();
    this.lastSentAtMs = nowMs;
    if (Number.isNaN(this.silentSinceMs)) {
      this.silentSinceMs = nowMs;
      this.firstSilent = permit;
    }
    if (this.overdueAtMs === Number.POSITIVE_INFINITY && this.hasEnoughUnanswered(permit)) {
      this.watched = permit;
      const pauseMs = this.pause !== undefined && nowMs < this.pause.untilMs ? this.pause.lengthMs : 0;
      this.overdueAtMs = nowMs + Math.max(this.overdueMs, 1.5 * pauseMs);
      this.caughtUp = false;
    }
  }

  /** A long call is sent. It may fail like any other, but is no sign of a hang. */
  onLongSent(permit: Permit): void {
    this.recent.push();
    this.recent.set(permit, LONG);
    this.newestLong = permit;
  }

  /** A call has ended well. */
  onGood(permit: Permit): void {
    this.recent.set(permit, ANSWERED);
    this.answered++;
    this.backgroundRate -= this.backgroundRate * FAILURE_WEIGHT;
  }

  /** A call's answer has come, or has begun to flow. A long call has no `durationMs` to learn from. */
  onAnswer(permit: Permit, durationMs: number | undefined, nowMs: number): void {
    this.lastAnswerAtMs = nowMs;
    if (durationMs !== undefined) this.latency.add(durationMs);
    if (permit <= this.newestAnswered) return;
    if (this.newestFailed > this.newestAnswered)
      this.addToBackground(this.recent.count(FAILED, this.newestAnswered + 1, permit));
    this.newestAnswered = permit;
    this.silentSinceMs = Number.NaN;
    if (this.watched - permit < MIN_CALLS) this.overdueAtMs = Number.POSITIVE_INFINITY;
  }

  onIgnored(permit: Permit): void {
    this.recent.set(permit, IGNORED);
  }

  /** Calls that were taken for a hang have been answered after all, the slowest after `durationMs`: 0 if all were long. */
  onFalseAlarm(durationMs: number, nowMs: number): void {
    if (durationMs === 0) return;
    this.latency.add(durationMs);
    this.pause = { lengthMs: durationMs, untilMs: nowMs + PAUSE_MEMORY_MS };
  }

  /** Returns a trip if this failure completes a run of them. */
  onFailure(permit: Permit, durationMs: number, nowMs: number): Trip | undefined {
    const { recent } = this;
    this.failureMs = durationMs;
    recent.set(permit, FAILED);
    if (permit < this.newestAnswered) this.addToBackground(1);
    if (this.newestAnswered - this.newestFailed >= CALLS_BETWEEN_SPELLS) this.firstFailure = undefined;
    this.firstFailure ??= { permit, atMs: nowMs - durationMs };
    this.newestFailed = Math.max(this.newestFailed, permit);

    let last = permit;
    while (recent.at(last + 1) === FAILED) last++;
    // Timeouts come in late, and the blip that caused them may be long over. The calls sent since then show whether it is.
    const answeredSince = recent.count(ANSWERED, last + 1, this.newestAnswered);
    if (answeredSince * 2 > recent.newest - last) return undefined;
    const outage = answeredSince === 0 ? failureRun(recent, last, outageTest(this.backgroundRate)) : undefined;
    const run = outage ?? failureRun(recent, last, BROWNOUT_TEST);
    if (last - this.firstFailure.permit < this.blipCalls - 1) return undefined;
    return run && { reason: 'failure-rate', ...run, overdue: 0 };
  }

  /**
   * An outage of `calls` calls has ended. If outages keep ending so soon that opening loses more than it gains, the next
   * is given the time to end by itself.
   */
  onOutageEnd(gain: number, calls: number): void {
    const wasLosing = this.gain < 0;
    this.gain = Math.min(this.gain, MOST_GAIN) / 2 + gain;
    this.blipCalls = this.gain < 0 && wasLosing ? Math.min(calls, LONGEST_BLIP_CALLS) : 0;
  }

  /** Starts again from the calls of a snapshot, or from none. The latency and the background rate are kept. */
  reset(window: readonly Bucket[], lastPermit: Permit): void {
    this.recent = new RecentCalls(lastPermit);
    this.recent.load(window);
    this.newestAnswered = lastPermit;
    this.answered = 0;
    this.firstFailure = undefined;
    this.silentSinceMs = Number.NaN;
    this.overdueAtMs = Number.POSITIVE_INFINITY;
  }

  /** Whether enough calls up to `permit` have been sent since the last answer to make a hang. */
  private hasEnoughUnanswered(permit: Permit): boolean {
    const { newestAnswered, newestLong, recent } = this;
    const spare = permit - newestAnswered - MIN_CALLS;
    return spare >= 0 && (newestLong <= newestAnswered || spare >= recent.count(LONG, newestAnswered + 1, newestLong));
  }

  private addToBackground(failures: number): void {
    this.backgroundRate = 1 - (1 - this.backgroundRate) * (1 - FAILURE_WEIGHT) ** failures;
  }
}
