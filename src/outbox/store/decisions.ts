import { remove } from './claims.ts';
import { query, type Steps } from './database.ts';
import { findDuplicate } from './enqueue.ts';
import { heartbeat, type OperationName, resume } from './operations.ts';
import { laterWriteWasSent, makeRoom, releaseNext } from './ordering.ts';
import type { Sizes } from './sizes.ts';
import type { Row } from './tables.ts';

// What a person may do to a write that no process is sending. Each needs the write's `rowLocks`.

/** `overtaken` and `duplicate` say why a write was left as it is. */
export type DecisionResult = 'changed' | 'overtaken' | 'duplicate';

/** Deletes a write. One that is in doubt is dropped because it was applied, so it counts as sent. */
export function* drop(row: Row, sizes: Sizes): Steps<DecisionResult> {
  yield* remove(row, row.may_be_applied === 1 || row.state === 'in-doubt' || row.state === 'reporting', sizes);
  return 'changed';
}

/** Makes a write due now, or puts it back in line for its ordering key. */
export function* retry(row: Row, force: boolean): Steps<DecisionResult> {
  const rejoinsLine = row.state === 'dead' && row.ordering_key !== null;
  const isOvertaken = rejoinsLine && (row.overtaken !== 0 || (yield* laterWriteWasSent(row)));
  if (isOvertaken && !force) return 'overtaken';

  const goesFirst = rejoinsLine ? yield* makeRoom(row) : row.state !== 'behind';
  const state = row.state === 'reporting' ? row.state : goesFirst ? 'waiting' : 'behind';
  // Retrying a write in doubt is a person's word that it was not applied.
  const mayBeApplied = row.state === 'in-doubt' ? 0 : row.may_be_applied;
  yield* query(
    `UPDATE switchgear_outbox SET state = ?, strikes = 0, may_be_applied = ?, overtaken = ?, changed_at = NOW_MS,
       due_at = ${goesFirst ? 'NOW_MS' : 'NULL'} WHERE id = ?`,
    ...[state, mayBeApplied, isOvertaken ? 1 : row.overtaken, row.id],
  );
  yield* resume(row);
  return 'changed';
}

/** Hands a write to another operation. It also needs the `rowLocks` that the write will have there. */
export function* reassign(row: Row, to: OperationName, force: boolean, sizes: Sizes): Steps<DecisionResult> {
  const moved = { ...row, ...to };
  if (to.dependency === row.dependency && to.operation === row.operation) return 'changed';
  if ((yield* findDuplicate(moved)) !== undefined) return 'duplicate';
  // Order is kept for each dependency, so under another name later writes may have gone ahead unnoticed.
  const changesLine = to.dependency !== row.dependency && row.ordering_key !== null;
  if (changesLine && !force) return 'overtaken';

  const leavesLine = changesLine && row.state !== 'dead';
  const goesFirst = leavesLine && (yield* makeRoom(moved));
  // Only the first of a line can be in doubt or reporting, and neither state survives being put behind.
  if (leavesLine && !goesFirst && row.state !== 'waiting' && row.state !== 'behind') return 'overtaken';
  yield* query(
    'UPDATE switchgear_outbox SET dependency = ?, operation = ?, overtaken = ? WHERE id = ?',
    ...[to.dependency, to.operation, changesLine ? null : row.overtaken, row.id],
  );
  if (leavesLine && (row.state === 'waiting' || row.state === 'behind')) {
    const place = goesFirst ? "'waiting', due_at = NOW_MS" : "'behind', due_at = NULL";
    yield* query(`UPDATE switchgear_outbox SET state = ${place} WHERE id = ?`, row.id);
  }
  if (leavesLine && row.state !== 'behind') yield* releaseNext(row);
  sizes.change(row, -1);
  sizes.change(to, 1);
  // The new name gets the usual time to show up before its writes count as orphaned.
  yield* heartbeat(to);
  return 'changed';
}
