import { MIN_CALLS } from './failure-runs.ts';
import { Round, ThrottleEvidence } from './throttle-evidence.ts';
import { Trial } from './trial.ts';
import type { Detail } from './verdict.ts';

/** A round lasts at least this long, which is the window of most rate limits, and holds at least this many calls. */
const ROUND_MS = 1000;
const ROUND_CALLS = 20;
/** A round in which nothing is throttled needs only this many. */
const CLEAN_ROUND_CALLS = 5;
/** After this long with no call, a limit is out of date. */
const STALE_MS = 120_000;

/** A new limit starts at this share of the accepted rate, so that it is clear whether it helps. */
const FIRST_SHARE = 0.93;
/** The first step up from the accepted rate. It triples with each round in which next to nothing is throttled. */
const FIRST_STEP = 0.02;
const CLEAN_SHARE = 0.02;
/** Some upstreams throttle a few calls at any rate. So every few rounds, a larger step tests whether more get through. */
const TEST_STEP = 0.15;
const ROUNDS_PER_TEST = 8;
/** With this share throttled, the rate is far too high, and the round's count is no noise. */
const HIGH_SHARE = 0.2;

/** An upstream that asks for this long a wait will accept nothing meanwhile, which is a matter for the breaker. */
const LONG_RETRY_AFTER_MS = 2000;
/** Throttled calls stop being put down to a limit after this many in a row, once nothing was answered for this long. */
const LONGEST_STREAK = 2 * MIN_CALLS;
const LONGEST_DROUGHT_MS = 1500;
const SHUT_MS = 5000;
/** 503s look like shedding, and not like the start of an outage, if they were this share of the calls around an answer. */
const SHEDDING_SHARE = 0.36;

/** Whether a failure may be the upstream's way of asking for less load. */
export function isThrottled({ status, throttled = false }: Detail): boolean {
  return throttled || status === 429 || status === 503;
}

/**
 * Finds the rate that an upstream accepts, from its 429s and 503s, and keeps to it with a token bucket. After a round
 * of calls in which some were throttled, it goes back to the rate that was accepted. After any other, it tries for more.
 */
export class RateLimiter {
  /** The calls admitted a second. It is infinite while there is no limit. */
  private perSecond = Number.POSITIVE_INFINITY;
  private tokens = 0;
  private burst = 1;
  private lastCallAtMs: number;
  private round: Round;
  private readonly evidence: ThrottleEvidence;
  /** Set while there is a limit. */
  private trial: Trial | undefined;
  /** The estimate of what the upstream accepts. */
  private capacityPerSecond = 0;
  private step = FIRST_STEP;
  private throttledRounds = 0;

  /** A fast moving average of the share of throttled calls, and its value at the last answer. */
  private share = 0;
  private shareAtAnswer = 0;
  private throttledSinceMs = 0;
  /** The calls throttled since the last answer, and when the first of them was. */
  private streak = 0;
  private streakSinceMs = 0;
  private wasAnswered: boolean;
  /**
   * When a short run of throttled calls last ended. An upstream that gives such runs back to back counts calls in windows
   * of about a second, so for a while its 503s get as much patience as 429s.
   */
  private droughtEndMs = Number.NEGATIVE_INFINITY;
  private windowedUntilMs = Number.NEGATIVE_INFINITY;
  /** The status of the latest failure, or 0 if it was not throttling or asked for a long wait. */
  private lastStatus = 0;
  private throttleLatencyMs = 0;

  /** Takes what was seen before the first call was throttled: how many were answered, and when the first was. */
  constructor(answers: number, firstAnswerAtMs: number, nowMs: number) {
    this.evidence = new ThrottleEvidence(
      answers,
      answers < ROUND_CALLS ? Number.NaN : (answers * 1000) / (nowMs - firstAnswerAtMs),
    );
    this.wasAnswered = answers > 0;
    this.lastCallAtMs = nowMs;
    this.round = new Round(nowMs);
  }

  get limiting(): boolean {
    return this.perSecond < Number.POSITIVE_INFINITY;
  }

  /** The calls admitted a second, if a limit is in force. */
  limitAt(nowMs: number): number | undefined {
    return this.limiting && nowMs - this.lastCallAtMs <= STALE_MS ? this.perSecond : undefined;
  }

  /** The time until the next call can be admitted. */
  get waitMs(): number {
    return Math.max(0, Math.ceil(((1 - this.tokens) * 1000) / this.perSecond));
  }

  /** Whether to send a call. */
  admit(nowMs: number): boolean {
    const idleMs = nowMs - this.lastCallAtMs;
    this.lastCallAtMs = nowMs;
    if (idleMs > STALE_MS || this.isShut(nowMs)) this.reset(nowMs);
    else if (this.roundIsOver(nowMs)) this.endRound(nowMs);

    if (this.trial !== undefined) {
      this.tokens = Math.min(this.burst, this.tokens + (idleMs * this.perSecond) / 1000);
      if (this.tokens >= 1) this.tokens--;
      else if (!this.trial.mayRefuse(this.round)) this.giveUp(this.trial, nowMs);
      else {
        this.round.refused++;
        return false;
      }
    }
    this.round.sent++;
    return true;
  }

  onAnswer(durationMs: number, nowMs: number): void {
    this.round.accepted++;
    this.wasAnswered = true;
    // An answer to a call from before the throttling began doesn't show that any call gets through now.
    if (nowMs - durationMs < this.throttledSinceMs - 1e-6) return;
    this.share -= this.share / 8;
    this.shareAtAnswer = this.share;
    if (this.streak >= MIN_CALLS && nowMs - this.streakSinceMs < LONGEST_DROUGHT_MS) {
      if (nowMs - this.droughtEndMs < 2 * LONGEST_DROUGHT_MS) this.windowedUntilMs = nowMs + STALE_MS;
      this.droughtEndMs = nowMs;
    }
    this.streak = 0;
  }

  onThrottled(detail: Detail, durationMs: number, nowMs: number): void {
    const { round } = this;
    const { retryAfterMs = 0 } = detail;
    const status = detail.throttled ? 429 : (detail.status ?? 0);
    if (this.share < CLEAN_SHARE) this.throttledSinceMs = nowMs - durationMs;
    this.share += (1 - this.share) / 8;
    if (this.streak++ === 0) this.streakSinceMs = nowMs;
    this.lastStatus = retryAfterMs < LONG_RETRY_AFTER_MS ? status : 0;
    this.throttleLatencyMs += (durationMs - this.throttleLatencyMs) / 8;
    // A call from the round before was sent at another rate.
    if (durationMs > nowMs - round.sinceMs + 1e-6) return;
    round.throttled++;
    if (status === 429) round.rateLimited++;
  }

  /** A call failed in a way that is not throttling. */
  onOtherFailure(): void {
    this.round.accepted++;
    this.lastStatus = 0;
  }

  /** Whether the latest failures look like too much load. If so, the breaker should stay closed and leave them to this. */
  explainsFailures(nowMs: number): boolean {
    const { lastStatus, limiting, streak } = this;
    if (lastStatus === 0 || !this.wasAnswered) return false;
    const isRecent = nowMs - this.streakSinceMs < LONGEST_DROUGHT_MS;
    if (this.isShut(nowMs)) return false;
    if (lastStatus === 429 || nowMs < this.windowedUntilMs) return isRecent || streak < LONGEST_STREAK;
    const isShedding = limiting || (this.shareAtAnswer > SHEDDING_SHARE && this.evidence.futileShare < 0.5);
    return isShedding && (streak < LONGEST_STREAK || (limiting && isRecent && streak < this.perSecond / 2));
  }

  /** Drops the limit, and starts to count afresh. */
  reset(nowMs: number): void {
    this.perSecond = Number.POSITIVE_INFINITY;
    this.trial = undefined;
    this.round = new Round(nowMs);
  }

  /** Whether nothing has been accepted for so long that no steady rate would help, as when a minute's quota is used up. */
  private isShut(nowMs: number): boolean {
    return this.streak >= MIN_CALLS && nowMs - this.streakSinceMs > SHUT_MS;
  }

  private roundIsOver(nowMs: number): boolean {
    const { sinceMs, sent, throttled } = this.round;
    if (nowMs - sinceMs < Math.max(ROUND_MS, 5 * this.throttleLatencyMs)) return false;
    return sent >= (throttled === 0 && this.trial?.proven ? CLEAN_ROUND_CALLS : ROUND_CALLS);
  }

  private endRound(nowMs: number): void {
    const { round, trial } = this;
    const seconds = (nowMs - round.sinceMs) / 1000;
    const acceptedPerSecond = round.accepted / seconds;
    this.round = new Round(nowMs);
    this.burst = Math.max(2, round.accepted);
    // If next to nothing is accepted, this is an outage and not a limit.
    if (round.accepted < 2 && round.share > 0.5) this.reset(nowMs);
    else if (trial === undefined) this.consider(this.evidence.weigh(round, seconds), acceptedPerSecond);
    else this.adjust(trial, round, acceptedPerSecond, nowMs);
  }

  /** Starts a limit, if the evidence allows it any refusals. */
  private consider(refusals: number, acceptedPerSecond: number): void {
    if (refusals === 0 || acceptedPerSecond === 0) return;
    this.trial = new Trial(this.evidence.share, refusals);
    this.capacityPerSecond = acceptedPerSecond;
    this.perSecond = acceptedPerSecond * FIRST_SHARE;
    this.step = TEST_STEP;
    this.tokens = 0;
  }

  private adjust(trial: Trial, round: Round, acceptedPerSecond: number, nowMs: number): void {
    const isClean = round.share <= CLEAN_SHARE;
    const wasStepUp = this.perSecond > this.capacityPerSecond;
    const isNews = (wasStepUp && !isClean) || trial.weigh(round) || (trial.proven && round.share <= HIGH_SHARE);
    if (trial.failed) this.giveUp(trial, nowMs);
    else if (isClean && round.refused === 0) this.reset(nowMs);
    else if (isClean) {
      this.capacityPerSecond = Math.max(this.capacityPerSecond, acceptedPerSecond);
      this.perSecond = Math.max(this.perSecond, acceptedPerSecond) * (1 + this.step);
      this.step = Math.min(3 * this.step, 1);
    } else if (isNews) {
      // One round's count is noisy, and an estimate that is too low loses good calls, so it falls more slowly than it rises.
      const isHigh = round.share > HIGH_SHARE;
      const weight = isHigh || acceptedPerSecond > this.capacityPerSecond ? 0.8 : 0.4;
      this.capacityPerSecond += (acceptedPerSecond - this.capacityPerSecond) * weight;
      const tests = !isHigh && ++this.throttledRounds % ROUNDS_PER_TEST === 0;
      this.perSecond = this.capacityPerSecond * (tests ? 1 + TEST_STEP : 1);
      this.step = FIRST_STEP;
    }
  }

  private giveUp(trial: Trial, nowMs: number): void {
    if (!trial.proven) this.evidence.onFutileTrial();
    this.reset(nowMs);
  }
}
