import { type Scheduled, TimerHeap, UNSCHEDULED } from '../../core/timer-heap.ts';
import { quantile } from '../base/quantile.ts';
import { at, type Trace } from '../base/trace.ts';

/** Calls a second. */
export interface Rates {
  readonly quiet: number;
  readonly typical: number;
  readonly peak: number;
}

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
  const running = new TimerHeap<Scheduled>();
  const spare: Scheduled[] = [];
  let made = 0;
  for (let index = 0; index < length; index++) {
    if (!counts(index)) continue;
    const nowMs = at(startMs, index);
    for (let ended = running.takeDue(nowMs); ended !== undefined; ended = running.takeDue(nowMs)) spare.push(ended);
    // Entries of ended calls are reused, so the number ever made is the peak.
    if (spare.length === 0) made++;
    running.set(
      spare.pop() ?? { dueAtMs: Number.NaN, position: UNSCHEDULED, sequence: 0 },
      nowMs + Math.min(limitMs, at(durationMs, index)),
    );
  }
  return made;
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
