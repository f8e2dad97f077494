/** The limit aims for calls that use this share of their timeout. */
const TARGET_USAGE = 0.6;
/** A limit is considered once calls use this share of their timeout, and this many times what they used before. */
const HIGH_USAGE = 0.3;
const GROWN = 1.5;
/** Latency follows the calls in flight if their ratio strays from its average by less than this share. */
const CLOSE_FIT = 0.25;
/** With fewer calls in flight than this, the fit may be chance. */
const FEWEST_QUEUED = 5;
/** This many timeouts in a row start a limit whatever the fit, if the calls before them were slow. */
const TIMEOUTS_IN_A_ROW = 4;
/** A call that timed out would have needed more than all of its timeout. This is the guess. */
const TIMEOUT_USAGE = 1.3;
/** The weight of the latest call in each moving average. */
const WEIGHT = 1 / 8;
/** A limit that no call has reached for this many timeouts is dropped. */
const IDLE_TIMEOUTS = 10;

/**
 * Limits the calls in flight to what an overloaded upstream can answer within the timeout.
 *
 * In a queue, latency is proportional to the number of calls ahead (Little's law). So a limit starts only when latency
 * is high and has grown in proportion to the calls in flight. An upstream that is merely slow shows no such pattern.
 * Latency is measured as "usage", the share of its timeout that a call took.
 */
export class ConcurrencyLimit {
  /** It is infinite while the upstream is not overloaded. */
  limit = Number.POSITIVE_INFINITY;
  private usage = 0;
  private inFlight = 1;
  /** The usage for each call in flight, and how far single calls stray from it. */
  private usagePerCall = 0;
  private misfit = 1;
  /** The lowest usage since latency began to follow the calls in flight. */
  private lowestUsage = 0;
  private timeouts = 0;
  private timeoutsNeeded = TIMEOUTS_IN_A_ROW;
  /** Where the present cut began. If latency doesn't fall with the calls in flight, the load is not the cause. */
  private cut: { readonly inFlight: number; readonly usage: number } | undefined;
  private reachedAtMs = 0;

  get limiting(): boolean {
    return this.limit < Number.POSITIVE_INFINITY;
  }

  /** A call was answered. `inFlight` counts the calls that were running when it began, itself included. */
  onAnswer(inFlight: number, usage: number, timeoutMs: number, nowMs: number): void {
    const perCall = usage / inFlight;
    const misfit = Math.min(1, Math.abs(perCall - this.usagePerCall) / this.usagePerCall || 0);
    this.misfit += (misfit - this.misfit) * WEIGHT;
    this.usagePerCall += (perCall - this.usagePerCall) * WEIGHT;
    this.usage += (usage - this.usage) * WEIGHT;
    this.inFlight += (inFlight - this.inFlight) * WEIGHT;
    this.lowestUsage = this.misfit > CLOSE_FIT ? this.usage : Math.min(this.lowestUsage, this.usage);
    this.timeouts = 0;

    if (this.limiting) {
      if (inFlight >= this.limit - 1) this.reachedAtMs = nowMs;
      if (nowMs - this.reachedAtMs > IDLE_TIMEOUTS * timeoutMs) this.drop();
      else this.adjust(inFlight, usage);
    } else if (this.usage > HIGH_USAGE && this.usage > GROWN * this.lowestUsage && inFlight >= FEWEST_QUEUED) {
      this.start(TARGET_USAGE / this.usagePerCall, nowMs);
    }
  }

  onTimeout(inFlight: number, nowMs: number): void {
    this.reachedAtMs = nowMs;
    // While the calls that are answered are quick, those that time out are not waiting in a queue.
    if (this.usage < HIGH_USAGE) return;
    if (this.limiting) this.adjust(inFlight, TIMEOUT_USAGE);
    else if (++this.timeouts >= this.timeoutsNeeded && this.usage > TARGET_USAGE) {
      this.start((this.inFlight * TARGET_USAGE) / this.usage, nowMs);
    }
  }

  private start(limit: number, nowMs: number): void {
    this.limit = Math.max(1, limit);
    this.reachedAtMs = nowMs;
  }

  /** Moves the limit towards the number of calls in flight at which this call would have met the target. */
  private adjust(inFlight: number, usage: number): void {
    const change = ((inFlight * TARGET_USAGE) / usage - this.limit) * WEIGHT;
    if (usage < TARGET_USAGE) this.limit += Math.min(Math.max(change, 0), 1);
    else this.limit = Math.max(1, this.limit + Math.min(change, 0));

    const { cut } = this;
    if (this.usage <= TARGET_USAGE) this.cut = undefined;
    else if (cut === undefined || this.inFlight > cut.inFlight)
      this.cut = { inFlight: this.inFlight, usage: this.usage };
    else if (this.inFlight < 0.7 * cut.inFlight && this.usage > 0.9 * cut.usage) {
      this.timeoutsNeeded++;
      this.drop();
    }
  }

  private drop(): void {
    this.limit = Number.POSITIVE_INFINITY;
    this.cut = undefined;
    this.misfit = 1;
    this.lowestUsage = this.usage;
  }
}
