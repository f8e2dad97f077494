import type { Round } from './throttle-evidence.ts';

/** A limit is dropped once the rounds that it didn't help outnumber those that it did by this many. */
const STRIKES = 3;
/** It has proved itself once this many calls were spared that would have been throttled, were the load not the cause. */
const PROOF_CALLS = 12;

/**
 * Checks that a rate limit helps, for as long as it lasts. If the load is the cause, less load means a smaller share of
 * throttled calls. In a brownout the share stays the same, and a limit only loses good calls.
 */
export class Trial {
  /** The share of throttled calls without the limit. */
  shareBefore: number;
  /** How many more calls it may refuse before it has to show that it helps. */
  private refusalsLeft: number;
  private strikes = 0;
  private spared = 0;

  constructor(shareBefore: number, refusals: number) {
    this.shareBefore = shareBefore;
    this.refusalsLeft = refusals;
  }

  get proven(): boolean {
    return this.spared >= PROOF_CALLS;
  }

  get failed(): boolean {
    return this.strikes >= STRIKES;
  }

  /** Counts a refusal. Returns false if the limit has used up its allowance, and the round so far shows no gain. */
  mayRefuse(round: Round): boolean {
    return --this.refusalsLeft >= 0 || this.proven || round.share <= this.shareBefore / 2;
  }

  /** Takes a round that was sent at about the accepted rate. Returns false if its share is as it was without the limit. */
  weigh({ sent, refused, throttled, share }: Round): boolean {
    const { shareBefore } = this;
    const expected = shareBefore * sent;
    this.spared = Math.min(this.spared + Math.max(expected - 1.5 * throttled, -PROOF_CALLS), 4 * PROOF_CALLS);
    if (share <= shareBefore / 2) {
      this.strikes = Math.max(0, this.strikes - 1);
      return true;
    }
    const noise = Math.max(2 * Math.sqrt(expected * (1 - shareBefore)), 0.1 * expected);
    const hasChanged = Math.abs(throttled - expected) > noise;
    // A round counts double if it has cost more calls than it sent.
    this.strikes += hasChanged ? 0.5 : 1 + Number(refused > sent && !this.proven);
    if (hasChanged) this.shareBefore = Math.max(shareBefore, share);
    return hasChanged;
  }
}
