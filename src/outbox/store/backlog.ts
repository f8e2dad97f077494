import type { Backlog } from '../../runtime/telemetry/backlog.ts';
import { query, type Steps } from './database.ts';
import { type OperationName, ORPHANED_AFTER_MS } from './operations.ts';
import { COUNTS } from './sizes.ts';

type Figures = OperationName &
  Record<'writes' | 'dead' | 'doubted', number> &
  Record<'waiting' | 'behind' | 'reporting' | 'unseen_ms', number | null>;

/** The figures of each operation that has ever queued a write. */
export function* backlog(): Steps<Backlog[]> {
  const own = 'FROM switchgear_outbox o WHERE o.dependency = counts.dependency AND o.operation = counts.operation';
  const age = (state: string): string =>
    `(SELECT NOW_MS - queued_at ${own} AND state = '${state}' ORDER BY queued_at LIMIT 1)`;
  const rows = yield* query<Figures>(
    `SELECT dependency, operation, writes, NOW_MS - seen_at AS unseen_ms,
       (SELECT COUNT(*) ${own} AND state = 'dead') AS dead,
       (SELECT COUNT(*) ${own} AND state = 'in-doubt' AND held_until <= NOW_MS) AS doubted,
       ${age('waiting')} AS waiting, ${age('behind')} AS behind, ${age('reporting')} AS reporting
     FROM ${COUNTS} AS counts LEFT JOIN switchgear_outbox_operations USING (dependency, operation)
     ORDER BY dependency, operation`,
  );
  return rows.map(({ dependency, operation, writes, dead, doubted, waiting, behind, reporting, unseen_ms }) => {
    const oldestAgeMs = Math.max(0, waiting ?? 0, behind ?? 0, reporting ?? 0);
    const isOrphaned = Math.min(oldestAgeMs, Math.abs(unseen_ms ?? oldestAgeMs)) > ORPHANED_AFTER_MS;
    const figures = { dependency, operation, pending: writes - dead - doubted, inDoubt: doubted, dead, oldestAgeMs };
    return isOrphaned ? { ...figures, orphaned: true } : figures;
  });
}
