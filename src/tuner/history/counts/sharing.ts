import { isGood } from '../../base/trace.ts';
import { type Batch, callsIn } from './batch.ts';
import type { Timed } from './durations.ts';

// Some timers have no status, so it is unknown which durations were the failures'. A slow call counts as a good one
// unless there is evidence against it: a timeout that is too long does less harm than one that cuts good calls.

/** What a counter and its timer show of the same calls. */
export interface Scrape {
  /** Batches that have no durations yet. */
  readonly calls: Batch[];
  readonly timed: Timed[];
  /** How many of the failures a counter of timeouts counted. */
  timeouts: number;
}

/** A bucket is the failures' if it once held this share of so many, and little else. */
const PROOF = { share: 0.8, failures: 10, failuresAlone: 3 };

/** The buckets in which failures have been seen to fall, by their lower bounds. */
export class FailureBuckets {
  private readonly lowsMs = new Set<number>();

  learnFrom({ calls, timed }: Scrape): void {
    const failures = callsIn(calls.filter(isNotGood));
    if (failures < (calls.every(isNotGood) ? PROOF.failuresAlone : PROOF.failures)) return;
    // Among many good calls, some bucket holds about as many as there are failures by chance.
    if (failures * 10 < callsIn(calls)) return;
    for (const { count, durations } of timed) {
      if (durations.from === 'bucket' && count >= failures * PROOF.share && count <= failures)
        this.lowsMs.add(durations.lowMs);
    }
  }

  has({ durations }: Timed): boolean {
    return durations.from === 'bucket' && this.lowsMs.has(durations.lowMs);
  }
}

/** Shares a scrape's durations among its calls. */
export function shareOut({ calls, timed, timeouts }: Scrape, failureBuckets: FailureBuckets): Batch[] {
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
  spare -= give(
    slowestFirst.filter((each) => failureBuckets.has(each)),
    isNotGood,
    spare,
  );
  give(commonestFirst, isNotGood, spare);
  give(slowestFirst, () => true, Number.POSITIVE_INFINITY);
  const usual = commonestFirst[0]?.durations;
  return [...shared, ...left.filter(({ count }) => count > 0).map((batch) => ({ ...batch, durations: usual }))];
}

function isNotGood({ kind }: Batch): boolean {
  return !isGood(kind.ending.code);
}
