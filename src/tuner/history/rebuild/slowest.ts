import { groupBy } from '../../base/group-by.ts';
import { isGood } from '../../base/trace.ts';
import type { Batch } from '../counts/batch.ts';
import type { Durations } from '../counts/durations.ts';

/**
 * For the batch that holds each operation's slowest good call, that call with the longest duration that it may have had.
 * A timeout that fits the rebuilt calls then fits the real ones.
 */
export function slowestIn(batches: readonly Batch[]): Map<Batch, Batch> {
  const timed = batches.filter(({ kind, durations }) => isGood(kind.ending.code) && durations !== undefined);
  return new Map(
    Array.from(groupBy(timed, ({ kind }) => kind.operation).values(), (own) => {
      const batch = own.reduce((slowest, each) => (longestMs(each) > longestMs(slowest) ? each : slowest));
      const ms = longestMs(batch);
      return [
        batch,
        { ...batch, count: 1, durations: { ...(batch.durations as Durations), lowMs: ms, highMs: ms, meanMs: ms } },
      ];
    }),
  );
}

/** Above the top bucket there is no bound, and the mean is all that is known. */
function longestMs({ durations }: Batch): number {
  const { highMs, meanMs } = durations as Durations;
  return Number.isFinite(highMs) ? highMs : meanMs;
}
