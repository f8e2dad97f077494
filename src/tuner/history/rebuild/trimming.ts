import { groupBy } from '../../base/group-by.ts';
import { CODE } from '../../base/trace.ts';
import { type Batch, callsIn, hasFailed } from '../counts/batch.ts';
import type { Episode } from './episodes.ts';

/** What a replay needs around an episode: calls to fill a window before it, and the longest cooldown after it. */
const MARGIN_MS = { before: 60_000, after: 150_000 };

/**
 * Cuts an excerpt down to `room` calls, giving up what matters least first: the time far from its episodes, then whole
 * instances, since each has a breaker of its own, and last a share of one instance's calls.
 */
export function withinRoom(
  batches: Batch[],
  episodes: readonly Episode[],
  room: number,
  random: () => number,
): Batch[] {
  if (callsIn(batches) <= room) return batches;
  const [fromMs, toMs] = [episodes[0]?.fromMs ?? 0, episodes.at(-1)?.toMs ?? Number.POSITIVE_INFINITY];
  const near = batches.filter((each) => each.toMs > fromMs - MARGIN_MS.before && each.fromMs < toMs + MARGIN_MS.after);
  const instances = [...groupBy(near, ({ instance }) => instance).values()].map((own) => ({
    own,
    calls: callsIn(own),
    failed: episodes.length === 0 ? 0 : callsIn(own.filter(hasFailed)),
    lastMs: own.reduce((latest, each) => Math.max(latest, each.toMs), 0),
    firstMs: own.reduce((earliest, each) => Math.min(earliest, each.fromMs), Number.POSITIVE_INFINITY),
  }));
  const kept: typeof instances = [];
  let calls = 0;
  for (const each of instances.sort((a, b) => b.failed - a.failed || b.calls - a.calls)) {
    // A pod that replaced a kept one is kept too, or the rest of the excerpt would be silent.
    const middleMs = (each.firstMs + each.lastMs) / 2;
    if (calls + each.calls > room && kept.some(({ firstMs, lastMs }) => firstMs < middleMs && middleMs < lastMs))
      continue;
    kept.push(each);
    calls += each.calls;
  }
  const chosen = kept.flatMap(({ own }) => own);
  if (calls <= room) return chosen;
  return chosen.map((batch) => ({ ...batch, count: Math.floor((batch.count * room) / calls + random()) }));
}

/**
 * In the scrape in which a breaker opened, the calls that were sent came before those that were refused. Mixed evenly,
 * the failures that opened it would seem to have gone on for the whole scrape.
 */
export function withRefusalsLast(batches: Batch[]): Batch[] {
  const isRefusal = ({ kind }: Batch): boolean => kind.ending.code === CODE.refused;
  if (!batches.some(isRefusal)) return batches;
  return [...groupBy(batches, ({ instance }) => instance).values()].flatMap((own) => {
    const refusals = own.filter(isRefusal);
    const [starts, ends] = [new Set(refusals.map(({ fromMs }) => fromMs)), new Set(refusals.map(({ toMs }) => toMs))];
    return [...groupBy(own, ({ toMs }) => toMs).values()].flatMap((scrape) => {
      const { fromMs, toMs } = scrape[0] as Batch;
      const refused = callsIn(scrape.filter(isRefusal)) / callsIn(scrape);
      if (ends.has(fromMs) || !starts.has(toMs) || refused === 0 || refused === 1) return scrape;
      const openedMs = toMs - refused * (toMs - fromMs);
      return scrape.map((batch) => (isRefusal(batch) ? { ...batch, fromMs: openedMs } : { ...batch, toMs: openedMs }));
    });
  });
}
