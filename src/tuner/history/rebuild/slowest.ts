import { groupBy } from '../../base/group-by.ts';
import { isGood } from '../../base/trace.ts';
import type { Batch } from '../counts/batch.ts';
import type { Durations } from '../counts/durations.ts';

/**
 * Takes each operation's slowest good call out of its batch, and gives it the longest duration that it may have had. A
 * timeout that fits the rebuilt calls then fits the real ones.
 */
export function splitOffSlowest(batches: readonly Batch[]): { slowest: Batch[]; rest: Batch[] } {
  const timed = batches.filter(({ kind, durations }) => isGood(kind.ending.code) && durations !== undefined);
  const picked = new Set(
    Array.from(groupBy(timed, ({ kind }) => kind.operation).values(), (own) =>
      own.reduce((slowest, batch) => (longestMs(batch) > longestMs(slowest) ? batch : slowest)),
    ),
  );
  return {
    slowest: Array.from(picked, (batch) => {
      const ms = longestMs(batch);
      return {
        ...batch,
        count: 1,
        durations: { ...(batch.durations as Durations), lowMs: ms, highMs: ms, meanMs: ms },
      };
    }),
    rest: batches
      .map((batch) => (picked.has(batch) ? { ...batch, count: batch.count - 1 } : batch))
      .filter(({ count }) => count > 0),
  };
}

/** Above the top bucket there is no bound, and the mean is all that is known. */
function longestMs({ durations }: Batch): number {
  const { highMs, meanMs } = durations as Durations;
  return Number.isFinite(highMs) ? highMs : meanMs;
}
