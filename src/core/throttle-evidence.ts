/** The calls of one stretch of time, as a rate limiter counts them. */
export class Round {
  readonly sinceMs: number;
  sent = 0;
  refused = 0;
  /** The calls that ended in this round without being throttled, whenever they were sent. */
  accepted = 0;
  /** The calls that were sent and throttled in this round, and those of them that got a 429. */
  throttled = 0;
  rateLimited = 0;

  constructor(sinceMs: number) {
    this.sinceMs = sinceMs;
  }

  get share(): number {
    return this.throttled / Math.max(this.sent, 1);
  }
}

/** Under this share of throttled calls, a limit has nothing to gain. */
const LEAST_SHARE = 0.05;
/** A 503 doesn't say why, and a brownout gives them too. So up to this share of them proves nothing. */
const BROWNOUT_SHARE = 0.35;
/** The CUSUM looks for a share this much higher than that, or half as much in a large round, and fires at this log-likelihood ratio. */
const SHARE_MARGIN = 0.2;
const LARGE_ROUND = 100;
const THRESHOLD = 9;

/** Without evidence, a trial may refuse good calls. So such trials may refuse only this share of all calls. */
const TRIAL_BUDGET = 0.0015;
const FIRST_TRIAL_REFUSALS = 5;

/** The two accounts of the throttling are compared over about this many rounds, and after at least this many. */
const FIT_WEIGHT = 1 / 32;
const FEWEST_FITTED_ROUNDS = 6;

/**
 * Compares two accounts of why calls are throttled, by how well each predicts the next round. An upstream at its capacity
 * accepts a constant rate. One in a brownout accepts a constant share.
 */
class Fit {
  private rounds = 0;
  private perSecond = 0;
  private share = 0;
  private capacityError = 0;
  private brownoutError = 0;

  /** The capacity account's squared error as a multiple of the other's. It is `NaN` until there are enough rounds. */
  get ratio(): number {
    return this.rounds > FEWEST_FITTED_ROUNDS ? (this.capacityError + 1) / (this.brownoutError + 1) : Number.NaN;
  }

  add({ sent, throttled }: Round, seconds: number): void {
    const accepted = sent - throttled;
    // The first round is partly from before the throttling.
    if (++this.rounds > 2) {
      this.capacityError += (accepted - this.perSecond * seconds) ** 2 - this.capacityError * FIT_WEIGHT;
      this.brownoutError += (accepted - this.share * sent) ** 2 - this.brownoutError * FIT_WEIGHT;
    }
    const weight = Math.max(1 / Math.max(1, this.rounds - 1), 4 * FIT_WEIGHT);
    this.perSecond += (accepted / seconds - this.perSecond) * weight;
    this.share += (accepted / sent - this.share) * weight;
  }
}

/** Decides whether it is worth trying a rate limit. A trial is the only sure test, but it costs calls if it fails. */
export class ThrottleEvidence {
  /** The share of throttled calls that a limit was last found not to change. */
  futileShare = 0;
  /** The share of throttled calls over the last few rounds. */
  share = 0;
  private score = 0;
  private fit = new Fit();
  private usualPerSecond: number;
  private savedRefusals: number;
  private trialRefusals = FIRST_TRIAL_REFUSALS;

  /** `calls` were answered before any was throttled, at `perSecond`. */
  constructor(calls: number, perSecond: number) {
    this.savedRefusals = calls * TRIAL_BUDGET;
    this.usualPerSecond = perSecond;
  }

  /** Takes a round that had no limit. Returns how many calls a trial may refuse before it shows that it helps: 0 for none. */
  weigh(round: Round, seconds: number): number {
    const { sent, throttled, accepted, share } = round;
    this.savedRefusals += sent * TRIAL_BUDGET;
    if (share < LEAST_SHARE) {
      this.score = 0;
      this.share = 0;
      this.fit = new Fit();
      this.futileShare *= 0.99 ** sent;
      this.usualPerSecond =
        Math.max(sent / seconds, this.usualPerSecond * 0.99 ** Math.min(sent, seconds)) || sent / seconds;
      return 0;
    }
    // If the throttling is just ending, a limit would seem to have cured it.
    const expected = this.share * sent;
    const isEnding = throttled < expected - 1.5 * Math.sqrt(expected * (1 - this.share));
    this.share = this.share === 0 ? share : (this.share + share) / 2;
    if (isEnding) return 0;
    this.fit.add(round, seconds);
    const isRateLimit = round.rateLimited * 2 > throttled;
    // If more calls than usual are being accepted, the throttling came with a rise in load.
    const usual = this.usualPerSecond * seconds;
    const loadRose = accepted > 1.2 * usual + 4 * Math.sqrt(usual);
    const harmless = Math.max(isRateLimit || loadRose ? LEAST_SHARE / 5 : BROWNOUT_SHARE, this.futileShare);
    const low = Math.min(harmless, 0.95 - SHARE_MARGIN);
    const high = low + (sent < LARGE_ROUND ? SHARE_MARGIN : SHARE_MARGIN / 2);
    const ratio = throttled * Math.log(high / low) + (sent - throttled) * Math.log((1 - high) / (1 - low));
    // One small round is too noisy a measure of the rate to start from.
    this.score = Math.max(0, this.score + (sent < LARGE_ROUND / 3 ? Math.min(ratio, THRESHOLD / 2) : ratio));

    if (this.score >= THRESHOLD) {
      this.score = 0;
      return Number.POSITIVE_INFINITY;
    }
    const mayBeCapacity = this.share >= 3 * LEAST_SHARE && this.fit.ratio < 1.4;
    const refusals = this.savedRefusals * (this.fit.ratio < 0.5 && this.futileShare === 0 ? 3 : 1);
    return mayBeCapacity && refusals >= this.trialRefusals ? refusals : 0;
  }

  /** A trial has shown that the load is not the cause. */
  onFutileTrial(): void {
    this.score = 0;
    this.futileShare = Math.max(this.futileShare, this.share + SHARE_MARGIN / 4);
    this.savedRefusals = 0;
    this.trialRefusals *= 2;
  }
}
