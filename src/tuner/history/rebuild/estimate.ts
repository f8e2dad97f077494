import type { Counted, Estimate, Totals } from '../../base/estimate.ts';
import { groupBy } from '../../base/group-by.ts';
import { seededRandom } from '../../base/random.ts';
import { CODE, isGood, isRefused, type Usage } from '../../base/trace.ts';
import { type Batch, callsIn } from '../counts/batch.ts';
import { drawn } from '../counts/durations.ts';

// The figures that come straight from the counts, and not from the rebuilt calls.

const SAMPLED_DURATIONS = 4000;

/** The counts of some batches, and the time that they cover. */
export function totalsOf(batches: readonly Batch[]): Totals {
  const where = (counts: (code: number) => boolean): number =>
    callsIn(batches.filter(({ kind }) => counts(kind.ending.code)));
  return {
    calls: callsIn(batches),
    failures: where((code) => code === CODE.failure),
    ignored: where((code) => code === CODE.ignored),
    cancelled: where((code) => code === CODE.cancelled),
    refused: where(isRefused),
    startMs: batches.reduce((earliest, { fromMs }) => Math.min(earliest, fromMs), Number.POSITIVE_INFINITY),
    endMs: batches.reduce((latest, { toMs }) => Math.max(latest, toMs), 0),
  };
}

/** The calls and failures of each span that some batches cover. */
export function countedIn(batches: readonly Batch[]): Counted[] {
  return Array.from(groupBy(batches, ({ fromMs, toMs }) => `${fromMs} ${toMs}`).values(), (alike) => {
    const { startMs: fromMs, endMs: toMs, calls, failures } = totalsOf(alike);
    return { fromMs, toMs, calls, failures };
  });
}

/** How many calls read or write, and go over HTTP or not. */
export function usageOf(batches: readonly Batch[]): Usage {
  const usage = { reads: 0, writes: 0, http: 0, other: 0 };
  for (const { kind, count } of batches) {
    if (kind.access !== undefined) usage[kind.access] += count;
    if (kind.protocol !== undefined) usage[kind.protocol] += count;
  }
  return usage;
}

/** What the batches of a whole period tell of its durations. */
export function latencyOf(
  batches: readonly Batch[],
): Pick<Estimate, 'durations' | 'aboveTop' | 'boundsMs' | 'sampleMs'> {
  const timed = batches.flatMap(({ kind, count, durations }) =>
    durations === undefined || isRefused(kind.ending.code)
      ? []
      : [{ ...durations, count, isGood: isGood(kind.ending.code) }],
  );
  const good = timed.filter((each) => each.isGood);
  const above = good.filter(({ highMs }) => !Number.isFinite(highMs));
  // A `_max` may be missing from a few scrapes, so the source of most calls' durations stands for all.
  const callsFrom = (source: string): number => callsIn(timed.filter(({ from }) => from === source));
  const [source] = (['bucket', 'max', 'mean'] as const).toSorted((a, b) => callsFrom(b) - callsFrom(a));

  // Systematic sampling: one call at each even interval of the count.
  const [random, stride, sampleMs] = [seededRandom(3), Math.max(1, callsIn(timed) / SAMPLED_DURATIONS), [] as number[]];
  let ahead = stride / 2;
  for (const each of timed.sort((a, b) => a.meanMs - b.meanMs)) {
    for (ahead -= each.count; ahead < 0; ahead += stride)
      sampleMs.push(each.isGood ? drawn(each, random) : each.meanMs);
  }
  return {
    durations: timed.length === 0 || source === undefined ? 'none' : source,
    aboveTop: above[0] && { calls: callsIn(above), ms: above[0].lowMs },
    boundsMs: [...new Set(good.flatMap(({ from, lowMs }) => (from === 'bucket' ? lowMs : [])))].sort((a, b) => a - b),
    sampleMs: Float64Array.from(sampleMs).sort(),
  };
}
