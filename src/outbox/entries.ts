import { decode } from '../runtime/platform/plain-data.ts';
import type { Backlog } from '../runtime/telemetry/backlog.ts';
import { type Cell, query, type Steps } from './database.ts';
import { type Placed, remove, revive } from './lifecycle.ts';
import type { Sizes } from './sizes.ts';
import type { Row } from './tables.ts';

// What a person, or a scrape, asks of an outbox.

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

/** How many entries were changed, and how many were left alone because a process was sending them. */
export interface Changed {
  readonly changed: number;
  readonly sending: number;
}

const SHOWN_STATE = "CASE WHEN held_until > NOW_MS AND state NOT IN ('dead', 'behind') THEN 'sending' ELSE state END";
const COLUMNS: Readonly<Record<keyof EntryFilter, string>> = {
  id: 'id',
  dependency: 'dependency',
  operation: 'operation',
  state: SHOWN_STATE,
  idempotencyKey: 'idempotency_key',
  orderingKey: 'ordering_key',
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

/** The ids of the entries that match. */
export function* idsOf(filter: EntryFilter, range: IdRange): Steps<number[]> {
  return (yield* matching<{ id: number }>('id', filter, range, range[1])).map(({ id }) => id);
}

/** Retries or drops one entry, if it still matches. */
export function* change(
  action: 'retry' | 'drop',
  id: number,
  filter: EntryFilter,
  sizes: Sizes,
): Steps<keyof Changed | undefined> {
  const [row] = yield* matching<Placed>('id, dependency, operation, ordering_key, state', filter, [id - 1, id], 1);
  if (row === undefined) return undefined;
  if (row.shown === 'sending') return 'sending';
  yield* action === 'drop' ? remove(row, sizes) : revive(row);
  return 'changed';
}

/** The figures of each operation that has ever queued a write, of one dependency or of all. */
export function* backlog(dependency: string | undefined): Steps<Backlog[]> {
  const own = 'FROM switchgear_outbox o WHERE o.dependency = s.dependency AND o.operation = s.operation';
  const age = (state: string): string =>
    `(SELECT NOW_MS - queued_at ${own} AND state = '${state}' ORDER BY queued_at LIMIT 1)`;
  type Figures = Record<'writes' | 'dead' | 'doubted', number> &
    Record<'waiting' | 'behind' | 'reporting', number | null>;
  const rows = yield* query<Pick<Row, 'dependency' | 'operation'> & Figures>(
    `SELECT dependency, operation, writes,
       (SELECT COUNT(*) ${own} AND state = 'dead') AS dead,
       (SELECT COUNT(*) ${own} AND state = 'in-doubt' AND held_until <= NOW_MS) AS doubted,
       ${age('waiting')} AS waiting, ${age('behind')} AS behind, ${age('reporting')} AS reporting
     FROM switchgear_outbox_sizes s ${dependency === undefined ? '' : 'WHERE dependency = ?'} ORDER BY dependency, operation`,
    ...(dependency === undefined ? [] : [dependency]),
  );
  return rows.map(({ dependency, operation, writes, dead, doubted, waiting, behind, reporting }) => ({
    dependency,
    operation,
    pending: writes - dead - doubted,
    inDoubt: doubted,
    dead,
    oldestAgeMs: Math.max(0, waiting ?? 0, behind ?? 0, reporting ?? 0),
  }));
}
