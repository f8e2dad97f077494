import type { CallObserver } from './breaker.ts';

/** This many bad calls in a row outweigh the answers before them. Background errors seldom give as many. */
const BAD_IN_A_ROW = 5;
/** The moving average of the gaps between answers covers about this many. */
const AVERAGED_GAPS = 16;
/** With calls that come at random, a gap is longer than this many average ones once in 150 times. */
const USUAL_GAPS = 5;

/** How this instance's latest calls have gone, which may not be how the rest of the fleet's have. */
export class OwnCalls implements CallObserver {
  /** When the latest answer came. */
  answeredAtMs = Number.NEGATIVE_INFINITY;
  /** When the latest call that has been answered was sent. The upstream was up then, or later. */
  reachedAtMs = Number.NEGATIVE_INFINITY;
  private latencyMs = 0;
  private meanGapMs = 0;
  private gaps = 0;
  // These three count from the latest answer.
  private failures = 0;
  private sent = 0;
  private silentSinceMs = Number.POSITIVE_INFINITY;

  /** How long it may go without an answer merely because it makes few calls. It is 0 if its latest call failed. */
  get usualSilenceMs(): number {
    return this.failures > 0 ? 0 : USUAL_GAPS * this.meanGapMs;
  }

  onSent(nowMs: number): void {
    if (++this.sent === BAD_IN_A_ROW) this.silentSinceMs = nowMs;
  }

  onAnswer(durationMs: number, nowMs: number): void {
    const gapMs = nowMs - this.answeredAtMs;
    if (Number.isFinite(gapMs)) this.meanGapMs += (gapMs - this.meanGapMs) / Math.min(++this.gaps, AVERAGED_GAPS);
    this.answeredAtMs = nowMs;
    this.reachedAtMs = Math.max(this.reachedAtMs, nowMs - durationMs);
    this.latencyMs = durationMs;
    this.failures = 0;
    this.sent = 0;
    this.silentSinceMs = Number.POSITIVE_INFINITY;
  }

  onFailure(): void {
    this.failures++;
  }

  /** Whether the latest calls have all failed, or have gone unanswered for `graceMs` beyond twice the latest latency. */
  goWrong(graceMs: number, nowMs: number): boolean {
    return this.failures >= BAD_IN_A_ROW || nowMs - this.silentSinceMs > 2 * this.latencyMs + graceMs;
  }
}
