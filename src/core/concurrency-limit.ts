/** The limit aims for calls that use this share of their timeout, or less where latency varies so much that many would time out. */
const HIGHEST_TARGET = 0.6;
const LOWEST_TARGET = 0.2;
/** How many times its usual deviation a call can stray from the target and still be answered in time. */
const DEVIATIONS = 4;

/** Calls that use under this share of their timeout are not worth following. Nearly all calls are such. */
const LOW_USAGE = 0.03;
/** A limit is considered once calls use this share of their timeout, and this many times what they used before. */
const HIGH_USAGE = 0.3;
const GROWN = 1.5;
/** Latency follows the calls in flight if their ratio strays from its average by less than this share. */
const CLOSE_FIT = 0.25;
/** With fewer calls in flight than this, there is no queue to speak of. */
const FEWEST_QUEUED = 4;
/** This share of timeouts starts a limit whatever the fit, if the calls that are answered are slow too. */
const TIMEOUT_SHARE = 0.12;

/** A cut has helped if the calls now use no more than this share of what they used before it. */
const HELPED = 0.85;

/** The weight of the latest call in each moving average. Rare events and deviations need a longer memory. */
const WEIGHT = 1 / 8;
const SLOW_WEIGHT = 1 / 32;
/** A limit that no call has reached for this many timeouts is dropped. */
const IDLE_TIMEOUTS = 10;

/**
 * Limits the calls in flight to what an overloaded upstream can answer within the timeout.
 *
 * In a queue, latency is proportional to the number of calls ahead (Little's law). So a limit starts only when latency
 * is high and has grown in proportion to the calls in flight, or when slow calls begin to time out. It is dropped if
 * fewer calls in flight don't bring the latency down. Latency is measured as "usage": the share of its timeout that a
 * call took.
 */
export class ConcurrencyLimit {
  /** It is infinite while the upstream is not overloaded. */
  limit = Number.POSITIVE_INFINITY;
  /** The share by which single calls stray from `msPerCall`, over many calls. */
  deviation = 0;
  private usage = 0;
  private latencyMs = 0;
  private inFlight = 1;
  /** The usage for each call in flight, and the share by which single calls have lately strayed from it. */
  private usagePerCall = 0;
  private misfit = 1;
  /** The lowest usage since latency began to follow the calls in flight. */
  private lowestUsage = 0;
  private timeoutShare = 0;
  /** The share of timeouts that a limit was last found not to change. */
  private futileShare = 0;
  /** The usage and the calls in flight, over longer, and their values where the present cut began. */
  private readonly settled = { usage: 0, inFlight: 1 };
  private cutFrom: { readonly usage: number; readonly inFlight: number } | undefined;
  private reachedAtMs = 0;

  get limiting(): boolean {
    return this.limit < Number.POSITIVE_INFINITY;
  }

  /** The latency that each call in flight adds. */
  get msPerCall(): number {
    return this.latencyMs / this.inFlight;
  }

  private get target(): number {
    return Math.min(Math.max(1 / (1 + DEVIATIONS * this.deviation), LOWEST_TARGET), HIGHEST_TARGET);
  }

  /** A call was answered. `inFlight` counts the calls that were running when it began, itself included. */
  onAnswer(inFlight: number, usage: number, durationMs: number, nowMs: number): void {
    if (usage < LOW_USAGE && this.usage < LOW_USAGE && this.timeoutShare < LOW_USAGE && !this.limiting) return;
    const perCall = usage / inFlight;
    const misfit = Math.min(1, Math.abs(perCall - this.usagePerCall) / this.usagePerCall || 0);
    this.misfit += (misfit - this.misfit) * WEIGHT;
    this.deviation += (misfit - this.deviation) * SLOW_WEIGHT;
    this.usagePerCall += (perCall - this.usagePerCall) * WEIGHT;
    this.latencyMs += (durationMs - this.latencyMs) * WEIGHT;
    this.usage += (usage - this.usage) * WEIGHT;
    this.inFlight += (inFlight - this.inFlight) * WEIGHT;
    this.lowestUsage = this.misfit > CLOSE_FIT ? this.usage : Math.min(this.lowestUsage, this.usage);
    this.timeoutShare -= this.timeoutShare * SLOW_WEIGHT;

    if (this.limiting) {
      if (inFlight >= this.limit - 1) this.reachedAtMs = nowMs;
      this.adjust(inFlight, usage);
    } else if (this.usage < LOWEST_TARGET / 2) this.futileShare = 0;
    else if (this.usage > HIGH_USAGE && this.usage > GROWN * this.lowestUsage && inFlight >= FEWEST_QUEUED) {
      this.start(nowMs);
    }
  }

  /** Drops a limit that is no longer needed. */
  expire(timeoutMs: number, nowMs: number): void {
    if (this.limiting && nowMs - this.reachedAtMs > IDLE_TIMEOUTS * timeoutMs) this.drop();
  }

  onTimeout(inFlight: number, nowMs: number): void {
    this.reachedAtMs = nowMs;
    this.timeoutShare += (1 - this.timeoutShare) * SLOW_WEIGHT;
    // While the calls that are answered are quick, those that time out are not waiting in a queue.
    if (this.usage < LOWEST_TARGET) return;
    if (this.limiting) this.adjust(inFlight, 1);
    else if (this.timeoutShare > TIMEOUT_SHARE + 1.5 * this.futileShare && inFlight >= FEWEST_QUEUED) this.start(nowMs);
  }

  private start(nowMs: number): void {
    this.limit = Math.max(1, (this.inFlight * this.target) / this.usage);
    this.reachedAtMs = nowMs;
    this.settled.usage = this.usage;
    this.settled.inFlight = this.inFlight;
  }

  /** Moves the limit towards the number of calls in flight at which calls like this one would meet the target. */
  private adjust(inFlight: number, usage: number): void {
    const { target, settled, cutFrom } = this;
    settled.usage += (usage - settled.usage) * SLOW_WEIGHT;
    settled.inFlight += (inFlight - settled.inFlight) * SLOW_WEIGHT;
    const change = ((this.inFlight * target) / this.usage - this.limit) * WEIGHT;
    if (usage === 1)
      this.limit = Math.max(1, Math.min(this.limit, (this.limit + inFlight * target * WEIGHT) / (1 + WEIGHT)));
    else if (this.usage < target) this.limit += Math.min(Math.max(change, 0), 1);
    else this.limit = Math.max(1, this.limit + Math.min(change, 0));

    // Latency that hovers around the target would lower the limit at random, so a cut is over only once it has helped.
    const hasHelped = cutFrom === undefined || settled.usage <= HELPED * cutFrom.usage;
    if (settled.usage <= target && hasHelped) this.cutFrom = undefined;
    else if (cutFrom === undefined || settled.inFlight > cutFrom.inFlight) this.cutFrom = { ...settled };
    else if (settled.inFlight < Math.max(0.6 * cutFrom.inFlight, 1.1) && !hasHelped) {
      this.futileShare = this.timeoutShare;
      this.drop();
    }
  }

  private drop(): void {
    this.limit = Number.POSITIVE_INFINITY;
    this.cutFrom = undefined;
    this.misfit = 1;
    this.lowestUsage = this.usage;
  }
}
