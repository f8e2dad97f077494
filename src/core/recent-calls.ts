import type { Permit, WindowCounts } from './policy.ts';
import { type Bucket, isAmong } from './window.ts';

/** What has become of a call. `IGNORED` says nothing about the upstream, and also marks a place that has no call. */
export const IGNORED = 0;
export const PENDING = 1;
export const ANSWERED = 2;
export const FAILED = 3;
/** In flight like `PENDING`, but with a longer timeout than the others, so that it is never overdue. */
export const LONG = 4;
export type Mark = typeof IGNORED | typeof PENDING | typeof ANSWERED | typeof FAILED | typeof LONG;

/** Sizes are powers of two, so that a permit's place is a bit mask. */
const FIRST_SIZE = 256;
const LARGEST_SIZE = 65_536;
/** How many calls `counts` and `buckets` cover. */
const REPORTED = 100;
const EMPTY = new Uint8Array(0);

/**
 * A ring of the latest calls in the order in which they were sent. The order in which they end would mislead: failures
 * are often quick, so the first results of a healthy burst can all be failures.
 */
export class RecentCalls {
  /** The permit of the latest call. */
  newest: Permit;
  /** Made with the first call. */
  private ring = EMPTY;
  private pending = 0;

  constructor(lastPermit: Permit) {
    this.newest = lastPermit;
  }

  /** The permit of the earliest call that is still held. */
  get oldest(): Permit {
    return this.newest - this.ring.length + 1;
  }

  at(permit: Permit): Mark {
    if (permit > this.newest || permit < this.oldest) return IGNORED;
    return this.ring[permit & (this.ring.length - 1)] as Mark;
  }

  /** Adds the call after `newest`. */
  push(): void {
    // Calls in flight must leave room for the history behind them.
    if (this.pending * 2 >= this.ring.length && this.ring.length < LARGEST_SIZE) this.grow();
    this.set(++this.newest, PENDING);
  }

  /** Marks a call, unless it has left the ring. */
  set(permit: Permit, mark: Mark): void {
    if (permit > this.newest || permit < this.oldest) return;
    const place = permit & (this.ring.length - 1);
    this.pending += Number(mark === PENDING) - Number(this.ring[place] === PENDING);
    this.ring[place] = mark;
  }

  /** How many of the calls from `first` to `last` have this mark. */
  count(mark: Mark, first: Permit, last: Permit): number {
    let count = 0;
    for (let permit = Math.max(first, this.oldest); permit <= last; permit++) if (this.at(permit) === mark) count++;
    return count;
  }

  counts(): WindowCounts {
    const first = this.newest - REPORTED + 1;
    const failures = this.count(FAILED, first, this.newest);
    return { calls: failures + this.count(ANSWERED, first, this.newest), failures, slow: 0 };
  }

  /** The finished calls, with a bucket for each run of equal outcomes. The ring keeps no times, so every age is 0. */
  buckets(): Bucket[] {
    const buckets: [ageMs: number, calls: number, failures: number, slow: number][] = [];
    for (let permit = this.newest - REPORTED + 1; permit <= this.newest; permit++) {
      const mark = this.at(permit);
      if (mark !== ANSWERED && mark !== FAILED) continue;
      const failures = Number(mark === FAILED);
      const last = buckets.at(-1);
      if (last !== undefined && Math.sign(last[2]) === failures) {
        last[1]++;
        last[2] += failures;
      } else buckets.push([0, 1, failures, 0]);
    }
    return buckets;
  }

  /** Fills a new ring with the calls of a snapshot, as those that were sent last. */
  load(buckets: readonly Bucket[]): void {
    if (buckets.length > 0) this.grow();
    let permit = this.newest;
    for (const [, calls, failures] of buckets.toReversed()) {
      for (let index = calls - 1; index >= 0 && permit >= this.oldest; index--) {
        this.set(permit--, isAmong(failures, calls, index) ? FAILED : ANSWERED);
      }
    }
  }

  private grow(): void {
    const larger = new Uint8Array(Math.max(FIRST_SIZE, this.ring.length * 2));
    for (let permit = this.oldest; permit <= this.newest; permit++)
      larger[permit & (larger.length - 1)] = this.at(permit);
    this.ring = larger;
  }
}
