import { MIN_CALLS } from './failure-runs.ts';
import type { Detail } from './verdict.ts';

/** A round lasts at least this long, which is the window of most rate limits, and holds at least this many calls. */
const ROUND_MS = 1000;
const ROUND_CALLS = 20;
/** A round in which nothing is throttled needs only this many. */
const CLEAN_ROUND_CALLS = 5;
/** After this long with no call, what was learned is out of date. */
const STALE_MS = 120_000;

/** The first step up from the accepted rate. It doubles with each round in which next to nothing is throttled. */
const FIRST_STEP = 0.03;
const CLEAN_SHARE = 0.02;
/** Some upstreams throttle a few calls at any rate. So every few rounds, a larger step tests whether more get through. */
const TEST_STEP = 0.15;
const ROUNDS_PER_TEST = 6;
/** How much of the best accepted rate is still trusted after a round. */
const BEST_DECAY = 0.98;

/** A 429 says that the load is the cause, so this share of them is enough for a limit. */
const RATE_LIMITED_SHARE = 0.05;
/** A 503 doesn't say why. A limit is tried at once only if the share is clearly above this. */
const SHEDDING_SHARE = 0.36;
/** Below that share, trying a limit may refuse good calls, so trials may use up only this share of all calls. */
const TRIAL_BUDGET = 0.0015;
const FIRST_TRIAL_REFUSALS = 5;

/** An upstream that asks for this long a wait will accept nothing meanwhile, which is a matter for the breaker. */
const LONG_RETRY_AFTER_MS = 2000;
/** Throttled calls stop being put down to a limit after this many in a row, once nothing was accepted for this long. */
const LONGEST_STREAK = 2 * MIN_CALLS;
const LONGEST_DROUGHT_MS = 1500;

/** Whether a failure may be the upstream's way of asking for less load. */
export function isThrottled({ status, retryAfterMs = 0 }: Detail): boolean {
  return (status === 429 || status === 503) && retryAfterMs < LONG_RETRY_AFTER_MS;
}

/** The calls that were sent or refused in one stretch of time. */
class Round {
  readonly sinceMs: number;
  sent = 0;
  refused = 0;
  answered = 0;
  throttled = 0;
  /** Those of the throttled calls that got a 429. */
  rateLimited = 0;

  constructor(sinceMs: number) {
    this.sinceMs = sinceMs;
  }

  get share(): number {
    return this.throttled / Math.max(this.sent, 1);
  }
}

/** A limit on trial: it is dropped unless it cuts the share of throttled calls. */
interface Trial {
  readonly shareBefore: number;
  /** How many more calls it may refuse before it has to show that it helps. */
  refusalsLeft: number;
  strikes: number;
}

/**
 * Finds the rate that an upstream accepts, from its 429s and 503s, and keeps to it with a token bucket. After each
 * round of calls it sets the rate a little above the best that was accepted lately. If less load doesn't mean a smaller
 * share of throttled calls, the load is not the cause, and the limit is dropped.
 */
export class RateLimiter {
  /** The calls admitted a second. It is infinite while there is no limit. */
  perSecond = Number.POSITIVE_INFINITY;
  private tokens = 0;
  private burst = 1;
  private lastCallAtMs: number;
  private round: Round;
  private bestPerSecond = 0;
  private step = FIRST_STEP;
  private rounds = 0;
  private trial: Trial | undefined;
  /** The calls of the rounds since throttling began, while there is no limit. */
  private evidence = { sent: 0, throttled: 0 };
  /** The share of throttled calls that a limit was last found not to change. */
  private futileShare = 0;
  private savedRefusals: number;
  private trialRefusals = FIRST_TRIAL_REFUSALS;
  /** A fast moving average of the share of throttled calls, and its value at the last answer. */
  private share = 0;
  private shareAtAnswer = 0;
  private streak = 0;
  private lastAnswerAtMs: number;
  private lastStatus = 0;
  private throttleLatencyMs = 0;

  /** `callsBefore` is how many calls were answered before the first was throttled, the last of them at `lastAnswerAtMs`. */
  constructor(callsBefore: number, lastAnswerAtMs: number, nowMs: number) {
    this.savedRefusals = callsBefore * TRIAL_BUDGET;
    this.lastAnswerAtMs = lastAnswerAtMs;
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
    if (idleMs > STALE_MS) this.reset(nowMs);
    else if (this.roundIsOver(nowMs)) this.endRound(nowMs);
    this.savedRefusals += TRIAL_BUDGET;

    if (this.limiting) {
      this.tokens = Math.min(this.burst, this.tokens + (idleMs * this.perSecond) / 1000);
      if (this.tokens < 1 && !this.endsTrial(nowMs)) {
        this.round.refused++;
        return false;
      }
      this.tokens--;
    }
    this.round.sent++;
    return true;
  }

  onAnswer(nowMs: number): void {
    this.round.answered++;
    this.share -= this.share / 8;
    this.shareAtAnswer = this.share;
    this.streak = 0;
    this.lastAnswerAtMs = nowMs;
  }

  onThrottled(status: number, durationMs: number, nowMs: number): void {
    const { round } = this;
    this.share += (1 - this.share) / 8;
    this.streak++;
    this.lastStatus = status;
    this.throttleLatencyMs = durationMs;
    // A call from the round before was sent at another rate.
    if (nowMs - durationMs < round.sinceMs - 1e-6) return;
    round.throttled++;
    if (status === 429) round.rateLimited++;
  }

  /** A call failed in a way that is not throttling. */
  onOtherFailure(): void {
    this.lastStatus = 0;
  }

  /** Whether the latest failures look like too much load. If so, the breaker should stay closed and leave them to this. */
  explainsFailures(nowMs: number): boolean {
    const { lastStatus, limiting } = this;
    if (lastStatus === 0 || !Number.isFinite(this.lastAnswerAtMs)) return false;
    const isRecent = nowMs - this.lastAnswerAtMs < LONGEST_DROUGHT_MS;
    if (lastStatus === 429) return isRecent || this.streak < LONGEST_STREAK;
    const isShedding = limiting || (this.shareAtAnswer > SHEDDING_SHARE && this.futileShare < 0.5);
    return isShedding && (this.streak < LONGEST_STREAK || (limiting && isRecent && this.streak < this.perSecond / 2));
  }

  /** Drops the limit, and starts to count afresh. */
  reset(nowMs: number): void {
    this.perSecond = Number.POSITIVE_INFINITY;
    this.trial = undefined;
    this.evidence = { sent: 0, throttled: 0 };
    this.round = new Round(nowMs);
  }

  private roundIsOver(nowMs: number): boolean {
    const { sinceMs, sent, throttled } = this.round;
    if (nowMs - sinceMs < Math.max(ROUND_MS, 5 * this.throttleLatencyMs)) return false;
    return sent >= (throttled === 0 ? CLEAN_ROUND_CALLS : ROUND_CALLS);
  }

  private endRound(nowMs: number): void {
    const { round } = this;
    const accepted = round.sent - round.throttled;
    const acceptedPerSecond = (accepted * 1000) / (nowMs - round.sinceMs);
    this.round = new Round(nowMs);
    // If nothing is answered, this is an outage and not a limit.
    if (round.answered < 2 && round.throttled > 0) this.reset(nowMs);
    else if (this.limiting) this.adjust(round, acceptedPerSecond, nowMs);
    else this.consider(round, acceptedPerSecond);
    this.burst = Math.max(2, accepted);
  }

  /** Starts a limit, if there is reason to think that it would help. */
  private consider(round: Round, acceptedPerSecond: number): void {
    const { evidence } = this;
    if (round.share < RATE_LIMITED_SHARE) {
      this.evidence = { sent: 0, throttled: 0 };
      if (round.sent >= ROUND_CALLS) this.futileShare /= 2;
      return;
    }
    evidence.sent += round.sent;
    evidence.throttled += round.throttled;
    const least = round.rateLimited * 2 > round.throttled ? 0 : SHEDDING_SHARE;
    const expected = Math.max(least, this.futileShare === 0 ? 0 : this.futileShare + 0.05);
    const isClear = isClearlyAbove(expected, evidence) || isClearlyAbove(expected, round);
    if (!isClear && (this.savedRefusals < this.trialRefusals || round.share < 3 * RATE_LIMITED_SHARE)) return;

    const refusalsLeft = isClear ? Number.POSITIVE_INFINITY : this.savedRefusals;
    this.trial = { shareBefore: Math.max(round.share, evidence.throttled / evidence.sent), refusalsLeft, strikes: 0 };
    this.bestPerSecond = acceptedPerSecond;
    this.perSecond = acceptedPerSecond * 0.95;
    this.step = FIRST_STEP;
    this.tokens = 0;
  }

  private adjust(round: Round, acceptedPerSecond: number, nowMs: number): void {
    const trial = this.trial as Trial;
    const isClean = round.share <= CLEAN_SHARE;
    if (isClean && round.refused === 0) {
      this.reset(nowMs);
      return;
    }
    // Only a rate that was set at about the accepted one says whether the load is the cause.
    const wasCut = this.perSecond <= this.bestPerSecond * (1 + FIRST_STEP);
    if (round.share <= trial.shareBefore / 2) trial.strikes = 0;
    else if (wasCut && ++trial.strikes >= 2) {
      this.giveUp(nowMs);
      return;
    }
    const isOut = round.share > 0.25 && wasCut;
    this.bestPerSecond = isOut ? acceptedPerSecond : Math.max(acceptedPerSecond, this.bestPerSecond * BEST_DECAY);
    if (isClean) {
      this.perSecond = Math.max(this.perSecond, acceptedPerSecond) * (1 + this.step);
      this.step = Math.min(2 * this.step, 1);
      return;
    }
    this.step = FIRST_STEP;
    const tests = ++this.rounds % ROUNDS_PER_TEST === 0 && trial.strikes === 0;
    this.perSecond = this.bestPerSecond * (tests ? 1 + TEST_STEP : 1);
  }

  /** Counts a refusal against the trial's allowance. Returns true if that has ended the limit. */
  private endsTrial(nowMs: number): boolean {
    const trial = this.trial as Trial;
    if (--trial.refusalsLeft >= 0 || this.round.share <= trial.shareBefore / 2) {
      if (this.round.sent >= 2 * ROUND_CALLS && trial.refusalsLeft < 0) trial.refusalsLeft = Number.POSITIVE_INFINITY;
      return false;
    }
    this.giveUp(nowMs);
    return true;
  }

  private giveUp(nowMs: number): void {
    this.futileShare = (this.trial as Trial).shareBefore;
    this.savedRefusals = 0;
    this.trialRefusals *= 4;
    this.reset(nowMs);
  }
}

/** Whether the share of throttled calls is above `share` by more than chance explains: 2.5 standard deviations. */
function isClearlyAbove(share: number, { sent, throttled }: { sent: number; throttled: number }): boolean {
  return throttled >= 3 && throttled - share * sent > 2.5 * Math.sqrt(sent * share * (1 - share));
}
