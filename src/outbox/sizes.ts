import { query, type Steps } from './database.ts';
import type { Row } from './tables.ts';

type Owner = Pick<Row, 'dependency' | 'operation'>;

/** The running count of each operation's writes, read and stored once for a whole transaction. */
export class Sizes {
  private readonly stored = new Map<string, number>();
  private readonly changes: (Owner & { writes: number })[] = [];

  /** How many writes a dependency has. */
  *of(dependency: string): Steps<number> {
    let writes = this.stored.get(dependency);
    if (writes === undefined) {
      const [row] = yield* query<{ writes: number | null }>(
        'SELECT CAST(SUM(writes) AS BIGINT) AS writes FROM switchgear_outbox_sizes WHERE dependency = ?',
        dependency,
      );
      writes = row?.writes ?? 0;
      this.stored.set(dependency, writes);
    }
    return this.changes.reduce((sum, change) => sum + (change.dependency === dependency ? change.writes : 0), writes);
  }

  change({ dependency, operation }: Owner, writes: 1 | -1): void {
    const change = this.changes.find((each) => each.dependency === dependency && each.operation === operation);
    if (change === undefined) this.changes.push({ dependency, operation, writes });
    else change.writes += writes;
  }

  /** The transaction's last steps. */
  *save(): Steps<void> {
    for (const { dependency, operation, writes } of this.changes) {
      yield* query(
        `INSERT INTO switchgear_outbox_sizes AS sizes (dependency, operation, writes) VALUES (?, ?, ?)
         ON CONFLICT (dependency, operation) DO UPDATE SET writes = sizes.writes + excluded.writes`,
        ...[dependency, operation, writes],
      );
    }
  }
}
