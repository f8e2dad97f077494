import { quantile } from '../base/quantile.ts';
import { at, type Trace } from '../base/trace.ts';

/** Calls a second. */
export interface Rates {
  readonly quiet: number;
  readonly typical: number;
  readonly peak: number;
}

/**
 * The most calls in one second that are assumed to be one request's fan-out, and so to overlap. More are steady
 * traffic.
 */
export const LARGEST_FAN_OUT = 66;

/** The fewest calls from which a rate is measured. */
export const BLOCK_CALLS = 30;

/**
 * The 5th percentile, median and maximum of the call rate. It is measured over blocks of at least a second and
 * `BLOCK_CALLS` calls, so that neither sparse traffic nor a gap in the log distorts it.
 */
export function rates({ startMs, length }: Trace): Rates {
  const blocks: number[] = [];
  for (let from = 0, to = 1; to < length; to++) {
    const spanMs = at(startMs, to) - at(startMs, from);
    if (to - from < BLOCK_CALLS || spanMs < 1000) continue;
    blocks.push(((to - from) * 1000) / spanMs);
    from = to;
  }
  if (blocks.length === 0) blocks.push((length * 1000) / Math.max(1000, at(startMs, length - 1) - at(startMs, 0)));
  const sorted = Float64Array.from(blocks).sort();
  const rate = (share: number): number => Number(quantile(sorted, share).toPrecision(3));
  return { quiet: rate(0.05), typical: rate(0.5), peak: rate(1) };
}

/** The most calls that were running at once, among those that `counts` accepts, if none outlasts `limitMs`. */
export function peakConcurrency(
  { startMs, durationMs, length }: Trace,
  counts: (index: number) => boolean,
  limitMs = Number.POSITIVE_INFINITY,
): number {
  // A min-heap of when each slot is free again. A call takes the earliest if it can, so the slots ever made are the peak.
  const freeAtMs: number[] = [];
  for (let index = 0; index < length; index++) {
    if (!counts(index)) continue;
    const nowMs = startMs[index] as number;
    const endMs = nowMs + Math.min(limitMs, durationMs[index] as number);
    if (freeAtMs.length > 0 && (freeAtMs[0] as number) <= nowMs) replaceLeast(freeAtMs, endMs);
    else insert(freeAtMs, endMs);
  }
  return freeAtMs.length;
}

function insert(heap: number[], value: number): void {
  let place = heap.push(value) - 1;
  for (; place > 0 && (heap[(place - 1) >> 1] as number) > value; place = (place - 1) >> 1)
    heap[place] = heap[(place - 1) >> 1] as number;
  heap[place] = value;
}

function replaceLeast(heap: number[], value: number): void {
  let place = 0;
  for (let child = 1; child < heap.length; child = 2 * place + 1) {
    if (child + 1 < heap.length && (heap[child + 1] as number) < (heap[child] as number)) child++;
    if ((heap[child] as number) >= value) break;
    heap[place] = heap[child] as number;
    place = child;
  }
  heap[place] = value;
}

/** The most calls that started within one second. */
export function busiestSecond({ startMs, length }: Trace): number {
  let most = 0;
  for (let from = 0, to = 0; to < length; to++) {
    while (at(startMs, to) - at(startMs, from) >= 1000) from++;
    most = Math.max(most, to + 1 - from);
  }
  return most;
}
