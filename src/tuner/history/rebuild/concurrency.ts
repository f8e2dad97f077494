import { groupBy } from '../../base/group-by.ts';
import { LARGEST_FAN_OUT } from '../../incidents/rates.ts';
import { type Batch, callsIn } from '../counts/batch.ts';

/** Counts and concurrency stray this many standard deviations by chance. */
const DEVIATIONS = 3;

/**
 * An upper estimate of the good calls that one instance had running at once. Counts don't show which calls overlapped,
 * so it is the most of three: steady traffic, a fan-out that hides in a scrape's count, and one that stands out.
 */
export function possibleConcurrency(good: readonly Batch[]): number {
  let most = 0;
  for (const own of groupBy(good, ({ instance }) => instance).values()) {
    const scrapes = [...groupBy(own, ({ toMs }) => toMs).values()].map((batches) => {
      const { fromMs, toMs } = batches[0] as Batch;
      const busyMs = batches.reduce((sum, { count, durations }) => sum + count * (durations?.meanMs ?? 0), 0);
      return { fromMs, toMs, calls: callsIn(batches), running: busyMs / (toMs - fromMs) };
    });
    scrapes.sort((a, b) => a.toMs - b.toMs);
    for (const [index, { fromMs, toMs, calls, running }] of scrapes.entries()) {
      // Little's law gives the mean, around which the calls in flight are Poisson.
      const steady = running + (DEVIATIONS + 1) * Math.sqrt(running);
      const [before, after] = [scrapes[index - 1], scrapes[index + 1]];
      const scaled = (other: typeof before, touches: boolean): number =>
        other === undefined ? calls : touches ? (other.calls * (toMs - fromMs)) / (other.toMs - other.fromMs) : 0;
      const usual = Math.max(scaled(before, before?.toMs === fromMs), scaled(after, after?.fromMs === toMs));
      const burst = calls - usual - DEVIATIONS * Math.sqrt(2 * usual);
      most = Math.max(most, steady, Math.min(calls, LARGEST_FAN_OUT), burst);
    }
  }
  return Math.ceil(most);
}
