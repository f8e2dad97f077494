import { query, type Steps } from './database.ts';
import { OF_OPERATION, type OperationName } from './operations.ts';

// A write's due time and lease are times of day, because processes have no other clock in common. If that clock is set
// back an hour, they would all be an hour late. Such writes show as having been changed in the future, and are moved back.

const CHANGED_AT = 'CASE WHEN changed_at > queued_at THEN changed_at ELSE queued_at END';
/** A clock that is being corrected by less than this is left to catch up. */
const TOLERANCE_MS = 1000;
const IS_AHEAD = `${CHANGED_AT} > NOW_MS + ${TOLERANCE_MS}`;
const MOST_AT_ONCE = 2000;

/** The ways to find writes that are waiting for a time: by their due time, or by their lease. */
const WAITING = [
  { where: 'suspect = 0 AND due_at > NOW_MS', by: 'due_at' },
  { where: 'suspect = 1 AND due_at > NOW_MS', by: 'due_at' },
  { where: "state = 'in-doubt' AND held_until > NOW_MS", by: 'held_until' },
];

/** Whether any of an operation's writes is stamped ahead of the clock. Those are due last, so only the last are read. */
export function* clockWentBack({ dependency, operation }: OperationName): Steps<boolean> {
  const latest = WAITING.map(
    ({ where, by }) =>
      `SELECT * FROM (SELECT changed_at, queued_at ${OF_OPERATION} AND ${where} ORDER BY ${by} DESC LIMIT 100) AS part`,
  );
  const sql = `SELECT 1 FROM (${latest.join(' UNION ALL ')}) AS latest WHERE ${IS_AHEAD} LIMIT 1`;
  return (yield* query(sql, ...WAITING.flatMap(() => [dependency, operation]))).length > 0;
}

/** Moves some of those writes back, oldest first, as if each had last been changed just now. It needs the `drainLock`. */
export function* followClockBack({ dependency, operation }: OperationName): Steps<void> {
  const aheadMs = `(${CHANGED_AT} - NOW_MS)`;
  for (const { where, by } of WAITING) {
    yield* query(
      `UPDATE switchgear_outbox SET due_at = due_at - ${aheadMs}, held_until = held_until - ${aheadMs},
         queued_at = queued_at - ${aheadMs}, changed_at = NOW_MS
       WHERE id IN (SELECT id ${OF_OPERATION} AND ${where} AND ${IS_AHEAD} ORDER BY ${by}, id LIMIT ${MOST_AT_ONCE})`,
      ...[dependency, operation],
    );
  }
}
