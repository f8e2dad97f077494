import type { WindowSettings } from './settings.ts';

/** Some of a window's outcomes, all of about one age. */
export type Bucket = readonly [ageMs: number, calls: number, failures: number, slow: number];

/** A sliding window: running totals over a breaker's recent outcomes. Adding an outcome takes constant time. */
export interface Window {
  readonly calls: number;
  readonly failures: number;
  readonly slow: number;
  add(failed: boolean, slow: boolean, nowMs: number): void;
  /** Forgets the outcomes that have aged out by `nowMs`. */
  expire(nowMs: number): void;
  /** The outcomes in the window, oldest first. */
  buckets(nowMs: number): Bucket[];
  /** Adds one bucket of a snapshot taken at `takenAtMs`. Call it on a new window, oldest bucket first. */
  load(bucket: Bucket, takenAtMs: number): void;
}

/** Makes an empty window of the kind that the settings name. */
export function emptyWindow(settings: WindowSettings): Window {
  return 'calls' in settings ? new CountWindow(settings.calls) : new TimeWindow(settings.time, BUCKETS);
}

/** Makes a window from the buckets that another window, of any kind or size, held at `takenAtMs`. */
export function windowFrom(settings: WindowSettings, buckets: readonly Bucket[], takenAtMs: number): Window {
  const window = emptyWindow(settings);
  for (const bucket of buckets) window.load(bucket, takenAtMs);
  return window;
}

/**
 * Whether the call at `index` of a bucket is one of `count` in its `calls`. A bucket doesn't record the order of its
 * calls, so those are spread evenly.
 */
export function isAmong(count: number, calls: number, index: number): boolean {
  return ((index + 1) * count) % calls < count;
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

  /**
   * Run-length encodes the ring: each run of equal outcomes is a bucket. The ring keeps no times, so every age is 0.
   */
  buckets(): Bucket[] {
    const { ring, calls, next } = this;
    const codeAt = (index: number): number => ring[(next - calls + index + ring.length) % ring.length] as number;
    const buckets: Bucket[] = [];
    for (let from = 0, to = 1; from < calls; to++) {
      const code = codeAt(from);
      if (to < calls && codeAt(to) === code) continue;
      const run = to - from;
      buckets.push([0, run, code & FAILED ? run : 0, code & SLOW ? run : 0]);
      from = to;
    }
    return buckets;
  }

  load([, calls, failures, slow]: Bucket): void {
    for (let index = Math.max(0, calls - this.ring.length); index < calls; index++) {
      this.add(isAmong(failures, calls, index), isAmong(slow, calls, index));
    }
  }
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
  /** A time at which a bucket starts. */
  private phaseMs = 0;
  private newest = Number.NEGATIVE_INFINITY;
  private at = 0;

  constructor(spanMs: number, buckets: number) {
    this.counts = new Uint32Array(buckets * 3);
    this.bucketMs = spanMs / buckets;
  }

  add(failed: boolean, slow: boolean, nowMs: number): void {
    this.expire(nowMs);
    this.calls += this.count(this.at, 1);
    if (failed) this.failures += this.count(this.at + 1, 1);
    if (slow) this.slow += this.count(this.at + 2, 1);
  }

  expire(nowMs: number): void {
    const bucket = Math.floor((nowMs - this.phaseMs) / this.bucketMs);
    if (bucket <= this.newest) return;
    for (let steps = bucket - this.newest; steps > 0 && this.calls > 0; steps--) {
      this.at = (this.at + 3) % this.counts.length;
      this.calls -= this.drain(this.at);
      this.failures -= this.drain(this.at + 1);
      this.slow -= this.drain(this.at + 2);
    }
    this.newest = bucket;
  }

  /** A bucket's age is that of its start. */
  buckets(nowMs: number): Bucket[] {
    this.expire(nowMs);
    const { counts, bucketMs } = this;
    const buckets: Bucket[] = [];
    for (let back = counts.length / 3 - 1; back >= 0; back--) {
      const at = (this.at - back * 3 + counts.length) % counts.length;
      const [calls = 0, failures = 0, slow = 0] = counts.subarray(at, at + 3);
      const ageMs = Math.max(0, nowMs - this.phaseMs - (this.newest - back) * bucketMs);
      if (calls > 0) buckets.push([ageMs, calls, failures, slow]);
    }
    return buckets;
  }

  load([ageMs, calls, failures, slow]: Bucket, takenAtMs: number): void {
    // Align this window's buckets with the first one loaded. Otherwise each reload would round the ages, and an outcome
    // that is reloaded often might never expire.
    if (this.newest === Number.NEGATIVE_INFINITY) this.phaseMs = takenAtMs - ageMs;
    this.expire(takenAtMs - ageMs + this.bucketMs / 2);
    this.calls += this.count(this.at, calls);
    this.failures += this.count(this.at + 1, failures);
    this.slow += this.count(this.at + 2, slow);
  }

  private count(index: number, more: number): number {
    this.counts[index] = (this.counts[index] ?? 0) + more;
    return more;
  }

  private drain(index: number): number {
    const count = this.counts[index] ?? 0;
    this.counts[index] = 0;
    return count;
  }
}
