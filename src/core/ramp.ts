/** The share of calls that a ramp starts with. */
const FIRST_SHARE = 0.1;

/** How far a ramp has come. */
export interface RampSnapshot {
  readonly ageMs: number;
  readonly credit: number;
}

/** Admits a share of calls that grows evenly with time. Those it admits are evenly spaced, and not left to chance. */
export class Ramp {
  private readonly sinceMs: number;
  /** Each call adds the share, and one that brings this to 1 is admitted. The first always is. */
  private credit: number;

  constructor(sinceMs: number, credit = 1 - FIRST_SHARE) {
    this.sinceMs = sinceMs;
    this.credit = credit;
  }

  shareAt(lengthMs: number, nowMs: number): number {
    const ageMs = nowMs - this.sinceMs;
    return ageMs >= lengthMs ? 1 : FIRST_SHARE + ((1 - FIRST_SHARE) * ageMs) / lengthMs;
  }

  admit(share: number): boolean {
    this.credit += share;
    if (this.credit < 1) return false;
    this.credit--;
    return true;
  }

  snapshot(nowMs: number): RampSnapshot {
    return { ageMs: nowMs - this.sinceMs, credit: this.credit };
  }
}
