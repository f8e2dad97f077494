/** The share of calls that a ramp starts with. */
const FIRST_SHARE = 0.1;

/** How far a ramp has come. */
export interface RampSnapshot {
  readonly ageMs: number;
  readonly credit: number;
}

/** The share of calls admitted `ageMs` into a ramp-up of `lengthMs`. It grows linearly. */
export function rampUpShare(ageMs: number, lengthMs = 0): number {
  return ageMs >= lengthMs ? 1 : FIRST_SHARE + ((1 - FIRST_SHARE) * ageMs) / lengthMs;
}

/** Admits a share of the calls after a breaker has closed. A credit counter spaces them evenly, with no randomness. */
export class Ramp {
  readonly sinceMs: number;
  /** Each call adds the current share, and is admitted if that brings the credit to 1. The first call always is. */
  private credit: number;

  constructor(sinceMs: number, credit = 1 - FIRST_SHARE) {
    this.sinceMs = sinceMs;
    this.credit = credit;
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
