import { decode } from '../../runtime/platform/plain-data.ts';
import { type Cell, query, type Steps } from './database.ts';
import type { Keyed } from './locks.ts';
import type { Row } from './tables.ts';

// How a person finds writes in an outbox.

/** The states that an entry can be seen in. */
export const ENTRY_STATES = ['waiting', 'behind', 'sending', 'reporting', 'in-doubt', 'dead'] as const;

/** Where an entry stands. */
export type EntryState = (typeof ENTRY_STATES)[number];

/** One write in an outbox. */
export interface OutboxEntry {
  readonly id: number;
  readonly dependency: string;
  readonly operation: string;
  readonly state: EntryState;
  readonly idempotencyKey: string;
  readonly orderingKey: string | undefined;
  readonly queuedAt: Date;
  readonly attempts: number;
  /** Why the latest attempt didn't end it. */
  readonly problem: string | undefined;
  /** Set if it is pending and no running process declares its operation. */
  readonly orphaned?: true;
  readonly args: unknown[];
}

/** Picks entries. Those that meet every condition match. */
export interface EntryFilter {
  id?: number | undefined;
  dependency?: string | undefined;
  operation?: string | undefined;
  state?: EntryState | undefined;
  idempotencyKey?: string | undefined;
  orderingKey?: string | undefined;
}

const SHOWN_STATE = "CASE WHEN held_until > NOW_MS AND state NOT IN ('dead', 'behind') THEN 'sending' ELSE state END";
const COLUMNS: Readonly<Record<keyof EntryFilter, string>> = {
  id: 'id',
  // Entries are searched by ranges of ids. With bare columns here, SQLite would read a whole operation for each range.
  dependency: "dependency || ''",
  operation: "operation || ''",
  state: SHOWN_STATE,
  idempotencyKey: 'idempotency_key',
  orderingKey: "ordering_key || ''",
};

/** The ids above `afterId`, up to and with `lastId`. */
export type IdRange = readonly [afterId: number, lastId: number];

/** The ids of the next `length` entries after `afterId`, up to `lastId`. */
export function* nextRange(afterId: number, length: number, lastId: number): Steps<IdRange | undefined> {
  const [row] = yield* query<{ id: number | null }>(
    'SELECT MAX(id) AS id FROM (SELECT id FROM switchgear_outbox WHERE id > ? AND id <= ? ORDER BY id LIMIT ?) AS stretch',
    ...[afterId, lastId, length],
  );
  return row?.id == null ? undefined : [afterId, row.id];
}

/** The id of the newest entry. */
export function* newestId(): Steps<number> {
  const [row] = yield* query<{ id: number | null }>('SELECT MAX(id) AS id FROM switchgear_outbox');
  return row?.id ?? 0;
}

function matching<Found>(
  columns: string,
  filter: EntryFilter,
  range: IdRange,
  limit: number,
): Steps<(Found & { shown: EntryState })[]> {
  const given = Object.entries(filter).filter(([, value]) => value !== undefined) as [keyof EntryFilter, Cell][];
  return query(
    `SELECT ${columns}, ${SHOWN_STATE} AS shown FROM switchgear_outbox WHERE id > ? AND id <= ?
     ${given.map(([key]) => `AND ${COLUMNS[key]} = ?`).join(' ')} ORDER BY id LIMIT ?`,
    ...[...range, ...given.map(([, value]) => value), limit],
  );
}

/** The first entries that match, oldest first. */
export function* list(filter: EntryFilter, range: IdRange, limit: number): Steps<OutboxEntry[]> {
  return (yield* matching<Row>('*', filter, range, limit)).map((row) => ({
    id: row.id,
    dependency: row.dependency,
    operation: row.operation,
    state: row.shown,
    idempotencyKey: row.idempotency_key,
    orderingKey: row.ordering_key ?? undefined,
    queuedAt: new Date(row.queued_at),
    attempts: row.attempts,
    problem: row.problem ?? undefined,
    args: decode(row.args) as unknown[],
  }));
}

/** The ids and keys of the entries that match. */
export function keysOf(filter: EntryFilter, range: IdRange): Steps<(Keyed & Pick<Row, 'id'>)[]> {
  return matching('id, dependency, operation, ordering_key, idempotency_key, own_key', filter, range, range[1]);
}

/** One entry's row, if it still matches. */
export function* rowOf(id: number, filter: EntryFilter): Steps<(Row & { shown: EntryState }) | undefined> {
  return (yield* matching<Row>('*', filter, [id - 1, id], 1))[0];
}
