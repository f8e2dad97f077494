import { type Concurrency, query, type Steps } from './database.ts';
import type { Row } from './tables.ts';

// Counting a million rows would stall every write and every scrape, so each operation has a running count. If all
// processes updated one row they would wait for each other's commits. So it is a sharded counter: each process adds
// to a row of its own in `switchgear_outbox_shards`, and those are merged into `switchgear_outbox_sizes` now and then.

type Count = Pick<Row, 'dependency' | 'operation'> & { writes: number };

/** A subquery with each operation's number of `writes`. */
export const COUNTS = `(SELECT dependency, operation, CAST(SUM(writes) AS BIGINT) AS writes FROM (
    SELECT dependency, operation, writes FROM switchgear_outbox_sizes
    UNION ALL SELECT dependency, operation, writes FROM switchgear_outbox_shards
  ) AS parts GROUP BY dependency, operation)`;

/** More than a whole fleet can have uncommitted. Closer than this to the limit, processes add writes one at a time. */
const SAFE_MARGIN = 10_000;

/** The counts as one transaction sees and changes them. */
export class Sizes {
  private readonly concurrency: Concurrency | undefined;
  private readonly stored = new Map<string, number>();
  private readonly changes: Count[] = [];
  private exact: boolean;

  constructor(concurrency: Concurrency | undefined) {
    this.concurrency = concurrency;
    this.exact = concurrency === undefined;
  }

  /** Whether a dependency has fewer writes than `maxWrites`. */
  *hasRoom(dependency: string, maxWrites: number): Steps<boolean> {
    if (!this.exact && (yield* this.count(dependency)) >= maxWrites - SAFE_MARGIN) {
      yield* (this.concurrency as Concurrency).lock('capacity');
      this.exact = true;
      this.stored.clear();
    }
    return (yield* this.count(dependency)) < maxWrites;
  }

  change({ dependency, operation }: Omit<Count, 'writes'>, writes: number): void {
    const change = this.changes.find((each) => each.dependency === dependency && each.operation === operation);
    if (change === undefined) this.changes.push({ dependency, operation, writes });
    else change.writes += writes;
  }

  /** The transaction's last steps. */
  *save(): Steps<void> {
    const shard = this.concurrency?.shard;
    // Two processes may have the same shard. Updating rows in one order keeps them from a deadlock.
    const nameOf = ({ dependency, operation }: Count): string => JSON.stringify([dependency, operation]);
    for (const change of this.changes.sort((a, b) => (nameOf(a) < nameOf(b) ? -1 : 1))) {
      if (shard === undefined) yield* addToSize(change);
      else {
        yield* query(
          `INSERT INTO switchgear_outbox_shards AS shards (dependency, operation, shard, writes) VALUES (?, ?, ?, ?)
           ON CONFLICT (dependency, operation, shard) DO UPDATE SET writes = shards.writes + excluded.writes`,
          ...[change.dependency, change.operation, shard, change.writes],
        );
      }
    }
  }

  private *count(dependency: string): Steps<number> {
    let writes = this.stored.get(dependency);
    if (writes === undefined) {
      const counts = yield* query<Count>(`SELECT writes FROM ${COUNTS} AS counts WHERE dependency = ?`, dependency);
      writes = counts.reduce((sum, count) => sum + count.writes, 0);
      this.stored.set(dependency, writes);
    }
    return this.changes.reduce((sum, change) => sum + (change.dependency === dependency ? change.writes : 0), writes);
  }
}

/** Whether any count is waiting in a shard. */
export function* hasShards(): Steps<boolean> {
  return (yield* query('SELECT 1 FROM switchgear_outbox_shards LIMIT 1')).length > 0;
}

/** Merges the shards that nobody is updating just now. Format 1.0 reads only the merged counts. */
export function* mergeShards(): Steps<void> {
  const shards = yield* query<Count>(
    `DELETE FROM switchgear_outbox_shards WHERE (dependency, operation, shard) IN
       (SELECT dependency, operation, shard FROM switchgear_outbox_shards FOR UPDATE SKIP LOCKED)
     RETURNING dependency, operation, writes`,
  );
  const merged = new Sizes(undefined);
  for (const shard of shards) merged.change(shard, shard.writes);
  yield* merged.save();
}

function addToSize({ dependency, operation, writes }: Count): Steps<unknown> {
  return query(
    `INSERT INTO switchgear_outbox_sizes AS sizes (dependency, operation, writes) VALUES (?, ?, ?)
     ON CONFLICT (dependency, operation) DO UPDATE SET writes = sizes.writes + excluded.writes`,
    ...[dependency, operation, writes],
  );
}
