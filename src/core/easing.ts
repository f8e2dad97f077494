/** An upstream has relapsed if it fails again this soon after getting all of its load back. */
const RELAPSE_MS = 6000;
/** The bounds of the first easing's length, and the most that it grows to. */
const SHORTEST_MS = 2000;
const LONGEST_FIRST_MS = 8000;
const LONGEST_MS = 128_000;
const GROWTH = 4;
/** Easing has helped if the upstream stayed up this many times as long as it did the time before. */
const LONGER = 1.4;
/** Once easing has not helped, it is not tried again until the upstream has gone this long without a relapse. */
const FORGET_MS = 600_000;
/** Fewer calls a millisecond than this are no flood. */
const FLOOD_RATE = 0.003;

/**
 * Eases the load back onto an upstream that passes its probes and then falls over again. An upstream may also come and
 * go by itself, and easing would only lose its good spells. So it goes on only while it keeps the upstream up for longer.
 */
export class Easing {
  /** How long the share of calls takes to reach all of them, after the next closing. 0 if there is no easing. */
  lengthMs = 0;
  private recoveredAtMs = Number.NEGATIVE_INFINITY;
  private lastUpMs = 0;
  private futileUntilMs = Number.NEGATIVE_INFINITY;

  /** The least wait before the first probe. An upstream that keeps falling over is left alone for longer each time. */
  get restMs(): number {
    return this.lengthMs / 4;
  }

  /** The share of calls to admit. It doubles at even intervals, and a longer easing starts lower. */
  shareAt(ageMs: number): number {
    const { lengthMs } = this;
    if (ageMs >= lengthMs) return 1;
    const firstShare = 0.1 * Math.min(1, Math.sqrt(SHORTEST_MS / lengthMs));
    return firstShare ** (1 - ageMs / lengthMs);
  }

  onRecovery(nowMs: number): void {
    this.recoveredAtMs = nowMs;
  }

  /** The upstream has been down since `sinceMs`. `barelyUp` is whether it answered hardly more than its probes. */
  onOutage(sinceMs: number, callsPerMs: number, barelyUp: boolean): void {
    const { lengthMs } = this;
    const upMs = sinceMs - this.recoveredAtMs;
    if (upMs >= lengthMs + RELAPSE_MS || callsPerMs < FLOOD_RATE) this.lengthMs = 0;
    else if (barelyUp) this.lengthMs = Math.min(Math.max(2 * lengthMs, SHORTEST_MS), LONGEST_MS);
    else if (sinceMs < this.futileUntilMs || (lengthMs > 0 && upMs < this.lastUpMs * LONGER)) {
      this.lengthMs = 0;
      this.futileUntilMs = sinceMs + FORGET_MS;
    } else if (lengthMs > 0) this.lengthMs = Math.min(lengthMs * GROWTH, LONGEST_MS);
    else this.lengthMs = Math.min(Math.max(upMs * GROWTH, SHORTEST_MS), LONGEST_FIRST_MS);
    this.lastUpMs = upMs;
  }
}
