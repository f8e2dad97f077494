/** The weight of the latest call in the mean. */
const MEAN_WEIGHT = 1 / 16;
/** Each call takes this much off the peak, which halves it in about 200 calls. */
const PEAK_DECAY = 0.9965;

/** A call is never overdue before it has taken this many times the peak. */
const PEAKS = 2;
/** Latency may rise tenfold and do no harm, so a call gets this many times the mean if its timeout is long enough. */
const MEANS = 11;
/** A pause for garbage collection or a lost packet is no hang: allow a tenth of the timeout, within these bounds. */
const SHORTEST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 400;

/** How long a dependency usually takes to answer, and so when a call is overdue. */
export class Latency {
  /** A moving average. It is `NaN` until the first answer. */
  meanMs = Number.NaN;
  /** A maximum that decays slowly. */
  peakMs = 0;
  /** The mean distance of a call from `meanMs`. */
  deviationMs = 0;

  get known(): boolean {
    return !Number.isNaN(this.meanMs);
  }

  add(durationMs: number): void {
    if (this.known) this.deviationMs += (Math.abs(durationMs - this.meanMs) - this.deviationMs) * MEAN_WEIGHT;
    this.meanMs = this.known ? this.meanMs + (durationMs - this.meanMs) * MEAN_WEIGHT : durationMs;
    this.peakMs = Math.max(durationMs, this.peakMs * PEAK_DECAY);
  }

  /** How long a call may go unanswered before it is overdue. It is infinite until the first answer. */
  overdueMs(timeoutMs: number): number {
    if (!this.known) return Number.POSITIVE_INFINITY;
    const pauseMs = Math.min(Math.max(timeoutMs / 10, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS);
    const graceMs = Math.min(Math.max(MEANS * this.meanMs, pauseMs), timeoutMs / 2);
    return Math.max(PEAKS * this.peakMs, graceMs);
  }
}
