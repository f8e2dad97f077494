import { query, type Steps } from './database.ts';
import type { Row } from './tables.ts';

// The writes of one dependency with one ordering key form a line, by id. Only the first of a line may be sent.
// A dead letter leaves its line. Once a later write has been sent, putting it back would restore an old value.

/** Names a line. */
export type Line = Pick<Row, 'dependency' | 'ordering_key'>;

const IN_LINE = "FROM switchgear_outbox WHERE dependency = ? AND ordering_key = ? AND state <> 'dead'";
const DEAD = "dependency = ? AND ordering_key = ? AND state = 'dead'";

/**
 * The tail of a SELECT for a line's first write. It orders by `id + 0`, which only the index `switchgear_outbox_order`
 * has. With a bare `id`, PostgreSQL would walk the table for a busy key.
 */
export const FIRST_IN_LINE = `${IN_LINE} ORDER BY id + 0 LIMIT 1`;

/** What a new write finds: whether it must go behind another, and whether it would overtake dead letters. */
export function* lookAhead({ dependency, ordering_key }: Line): Steps<{ waiting: boolean; dead: boolean }> {
  if (ordering_key === null) return { waiting: false, dead: false };
  const [row] = yield* query<{ waiting: number | null; dead: number | null }>(
    `SELECT (SELECT 1 ${FIRST_IN_LINE}) AS waiting, (SELECT 1 FROM switchgear_outbox WHERE ${DEAD} LIMIT 1) AS dead`,
    ...[dependency, ordering_key, dependency, ordering_key],
  );
  return { waiting: row?.waiting != null, dead: row?.dead != null };
}

/** Adds `count` to how often the line's dead letters before `beforeId` have been overtaken. Returns the last of their ids. */
export function* countOvertaking({ dependency, ordering_key }: Line, beforeId: number, count: 1 | -1): Steps<number> {
  if (ordering_key === null) return 0;
  const rows = yield* query<Pick<Row, 'id'>>(
    `UPDATE switchgear_outbox SET overtaken = overtaken + ? WHERE ${DEAD} AND id + 0 < ? RETURNING id`,
    ...[count, dependency, ordering_key, beforeId],
  );
  return rows.reduce((last, { id }) => Math.max(last, id), 0);
}

/** Lets the first of a line be sent. It keeps its place among the other lines, unless the clock has been set back. */
export function* releaseNext({ dependency, ordering_key }: Line): Steps<void> {
  if (ordering_key === null) return;
  yield* query(
    `UPDATE switchgear_outbox SET state = 'waiting', due_at = CASE WHEN queued_at < NOW_MS THEN queued_at ELSE NOW_MS END
     WHERE id = (SELECT id ${FIRST_IN_LINE})`,
    ...[dependency, ordering_key],
  );
}

/** Whether a later write that is still in the outbox has been sent, or may have been. */
export function* laterWriteWasSent({ dependency, ordering_key, id }: Line & Pick<Row, 'id'>): Steps<boolean> {
  if (ordering_key === null) return false;
  const sent = "AND id + 0 > ? AND (may_be_applied = 1 OR state IN ('reporting', 'in-doubt')) LIMIT 1";
  const values = [dependency, ordering_key, id];
  if ((yield* query(`SELECT 1 ${IN_LINE} ${sent}`, ...values)).length > 0) return true;
  return (yield* query(`SELECT 1 FROM switchgear_outbox WHERE ${DEAD} ${sent}`, ...values)).length > 0;
}

/**
 * Makes room in a line for a write that is not in it yet, and returns whether that write may go first. It may if the
 * line is empty, or if the first there is a later write that has not been sent.
 */
export function* makeRoom({ dependency, ordering_key, id }: Line & Pick<Row, 'id'>): Steps<boolean> {
  if (ordering_key === null) return true;
  const [first] = yield* query<Pick<Row, 'id' | 'state' | 'may_be_applied'>>(
    `SELECT id, state, may_be_applied ${IN_LINE} AND state <> 'behind' ORDER BY id + 0 LIMIT 1`,
    ...[dependency, ordering_key],
  );
  if (first === undefined) return true;
  if (first.id < id || first.state !== 'waiting' || first.may_be_applied === 1) return false;
  yield* query("UPDATE switchgear_outbox SET state = 'behind', due_at = NULL WHERE id = ?", first.id);
  return true;
}
