import { type Batch, callsIn, isNotGood } from './batch.ts';
import type { Timed } from './durations.ts';
import type { Scrape } from './failure-durations.ts';

// Some timers have no status, so it is unknown which durations were the failures'. A slow call counts as a good one
// unless there is evidence against it: a timeout that is too long does less harm than one that cuts good calls.

/** Shares a scrape's durations among its calls. `ofFailures` tells how many of some durations the evidence gives to failures. */
export function shareOut(
  { calls, timed, timeouts }: Scrape,
  ofFailures: (timed: Timed, batch: Batch) => number,
): Batch[] {
  const slowestFirst = timed.toSorted((a, b) => b.durations.meanMs - a.durations.meanMs);
  const commonestFirst = timed.toSorted((a, b) => b.count - a.count);
  const isOneOperation = calls.every(({ kind }) => kind.operation === calls[0]?.kind.operation);
  const shared: Batch[] = [];
  const left = calls.map((batch) => ({
    ...batch,
    kind: isOneOperation || timed.length === 0 ? batch.kind : { ...batch.kind, operation: '' },
  }));
  /** Gives up to `most` durations to the calls that `takes` accepts, and returns how many it gave. */
  const give = (from: readonly Timed[], takes: (batch: Batch) => boolean, most: number): number => {
    let given = 0;
    for (const batch of left.filter(takes)) {
      for (const each of from) {
        const count = Math.min(batch.count, each.count, most - given);
        if (count <= 0) continue;
        shared.push({ ...batch, count, durations: each.durations });
        batch.count -= count;
        each.count -= count;
        given += count;
      }
    }
    return given;
  };

  // A proxy may time only the calls that got an answer, so the failures get only what the good calls leave over.
  let spare = callsIn(timed) - callsIn(calls.filter((batch) => !isNotGood(batch)));
  spare -= give(slowestFirst, ({ kind }) => kind.ending.isTimeout === true, spare);
  spare -= give(slowestFirst, isNotGood, Math.min(spare, timeouts));
  for (const each of spare > 0 ? slowestFirst : [])
    spare -= give([each], isNotGood, Math.min(spare, ofFailures(each, calls[0])));
  give([...commonestFirst.filter((each) => each !== slowestFirst[0]), ...slowestFirst], isNotGood, spare);
  give(slowestFirst, () => true, Number.POSITIVE_INFINITY);
  const usual = commonestFirst[0]?.durations;
  return [...shared, ...left.filter(({ count }) => count > 0).map((batch) => ({ ...batch, durations: usual }))];
}
