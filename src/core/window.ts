import type { WindowSettings } from './settings.ts';

/** Running totals over a breaker's recent outcomes. Adding one costs the same however many the window holds. */
export interface Window {
  readonly calls: number;
  readonly failures: number;
  readonly slow: number;
  add(failed: boolean, slow: boolean, nowMs: number): void;
  /** Forgets the outcomes that have aged out by `nowMs`. */
  expire(nowMs: number): void;
}

/** Makes an empty window of the kind that the settings name. */
export function emptyWindow(settings: WindowSettings): Window {
  return 'calls' in settings ? new CountWindow(settings.calls) : new TimeWindow(settings.time, BUCKETS);
}

const FAILED = 1;
const SLOW = 2;

class CountWindow implements Window {
  calls = 0;
  failures = 0;
  slow = 0;
  private readonly ring: Uint8Array;
  private next = 0;

  constructor(size: number) {
    this.ring = new Uint8Array(size);
  }

  add(failed: boolean, slow: boolean): void {
    const oldest = this.ring[this.next] ?? 0;
    this.failures += Number(failed) - (oldest & FAILED ? 1 : 0);
    this.slow += Number(slow) - (oldest & SLOW ? 1 : 0);
    if (this.calls < this.ring.length) this.calls++;
    this.ring[this.next] = (failed ? FAILED : 0) | (slow ? SLOW : 0);
    if (++this.next === this.ring.length) this.next = 0;
  }

  expire(): void {}
}

/** Outcomes leave a time window in this many steps, so each lives for between 59/60 of the window and all of it. */
const BUCKETS = 60;

/** The outcomes of a span of time, which leave it a bucket at a time. */
export class TimeWindow implements Window {
  calls = 0;
  failures = 0;
  slow = 0;
  /** Calls, failures and slow calls of each bucket, side by side. */
  private readonly counts: Uint32Array;
  private readonly bucketMs: number;
  private newest = Number.NEGATIVE_INFINITY;
  private at = 0;

  constructor(spanMs: number, buckets: number) {
    this.counts = new Uint32Array(buckets * 3);
    this.bucketMs = spanMs / buckets;
  }

  add(failed: boolean, slow: boolean, nowMs: number): void {
    this.expire(nowMs);
    this.calls += this.count(this.at);
    if (failed) this.failures += this.count(this.at + 1);
    if (slow) this.slow += this.count(this.at + 2);
  }

  expire(nowMs: number): void {
    const bucket = Math.floor(nowMs / this.bucketMs);
    if (bucket <= this.newest) return;
    for (let steps = bucket - this.newest; steps > 0 && this.calls > 0; steps--) {
      this.at = (this.at + 3) % this.counts.length;
      this.calls -= this.drain(this.at);
      this.failures -= this.drain(this.at + 1);
      this.slow -= this.drain(this.at + 2);
    }
    this.newest = bucket;
  }

  private count(index: number): 1 {
    this.counts[index] = (this.counts[index] ?? 0) + 1;
    return 1;
  }

  private drain(index: number): number {
    const count = this.counts[index] ?? 0;
    this.counts[index] = 0;
    return count;
  }
}
