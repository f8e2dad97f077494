import { type Cell, query, type Steps } from './database.ts';
import { countDelivery, countDoubt, OF_OPERATION, pauseOf } from './operations.ts';
import { countOvertaking, releaseNext } from './ordering.ts';
import type { Sizes } from './sizes.ts';
import type { Row } from './tables.ts';

// How the drain claims a write under a lease, and stores what became of it.

/** An operation whose writes a process can send. */
interface SelectedOperation {
  readonly operation: string;
  readonly idempotent: boolean;
  /** The most of its writes that may be claimed now. */
  readonly room: number;
  /** How long each of them is claimed for. */
  readonly leaseMs: number;
}

/** The writes that a process is looking for. */
export interface Selection {
  readonly dependency: string;
  readonly operations: readonly SelectedOperation[];
  /** Whether to include the writes that have failed before, and may be at fault themselves. */
  readonly suspects: boolean;
}

/** A write that a process has claimed. It has the state that it had before, and `now` is the time of the claim. */
export type ClaimedRow = Row & { readonly now: number };

/**
 * The new state of a claimed write. A field that is left out keeps the value that it had before the claim, except
 * `outcome`, which is cleared.
 */
export type Settlement = {
  /** Set for a write that is not idempotent, if the upstream's answer bears on its operation's pause. */
  readonly upstream?: 'delivered' | 'doubted' | undefined;
} & (
  | { readonly state: 'done' }
  | (Pick<Row, 'problem'> &
      Partial<Pick<Row, 'strikes' | 'outcome' | 'suspect' | 'may_be_applied'>> &
      (
        | { readonly state: 'waiting' | 'reporting'; readonly afterMs?: number }
        | { readonly state: 'in-doubt' | 'dead' }
      ))
);

const LONGEST_DUE = `SELECT *, NOW_MS AS now ${OF_OPERATION} AND suspect = ? AND due_at <= NOW_MS ORDER BY due_at, id LIMIT ?`;
const NEWEST_UNTRIED = `SELECT *, NOW_MS AS now ${OF_OPERATION} AND state = 'waiting' AND attempts = 0 AND due_at <= NOW_MS
  ORDER BY queued_at DESC LIMIT 1`;
/** How soon to look again while another process sends the one write that probes the upstream. */
const PROBE_POLL_MS = 100;

/** The parts of the index of due writes that an operation has: one for suspects, and one for the rest. */
function partsOf({ dependency, suspects }: Selection, operation: string): Cell[][] {
  return (suspects ? [0, 1] : [0]).map((suspect) => [dependency, operation, suspect]);
}

/** How many writes of an operation may be claimed, and if none, how soon that may change. */
function* limitOf(
  dependency: string,
  { operation, idempotent, room }: SelectedOperation,
): Steps<{ limit: number; waitMs: number }> {
  if (idempotent) return { limit: room, waitMs: 0 };
  const { doubts, left_ms } = yield* pauseOf({ dependency, operation });
  if (left_ms > 0) return { limit: 0, waitMs: left_ms };
  if (doubts === 0) return { limit: room, waitMs: 0 };
  // After a write has ended in doubt, the whole fleet sends one at a time until `doubts` is back at zero. Each delivery
  // takes one off.
  const sql = `SELECT 1 ${OF_OPERATION} AND state = 'in-doubt' AND held_until > NOW_MS LIMIT 1`;
  const isProbing = (yield* query(sql, dependency, operation)).length > 0;
  return isProbing ? { limit: 0, waitMs: PROBE_POLL_MS } : { limit: 1, waitMs: 0 };
}

/** How long it is until one of these writes may be claimed. It takes no lock, so an idle fleet can poll. */
export function* dueInMs(selection: Selection): Steps<number> {
  const sql = `SELECT due_at - NOW_MS AS ms ${OF_OPERATION} AND suspect = ? AND due_at IS NOT NULL ORDER BY due_at, id LIMIT 1`;
  let soonestMs = Number.POSITIVE_INFINITY;
  for (const each of selection.operations) {
    let dueMs = Number.POSITIVE_INFINITY;
    for (const part of partsOf(selection, each.operation)) {
      const [first] = yield* query<{ ms: number }>(sql, ...part);
      dueMs = Math.min(dueMs, first?.ms ?? dueMs);
    }
    if (dueMs <= 0) dueMs = (yield* limitOf(selection.dependency, each)).waitMs;
    soonestMs = Math.min(soonestMs, dueMs);
  }
  return soonestMs;
}

/**
 * Claims up to `most` of the writes that have been due longest. With `newest`, it claims one of the newest that have not
 * been tried, if there is any. It needs the `drainLock`.
 */
export function* claim(selection: Selection, most: number, newest: boolean): Steps<ClaimedRow[]> {
  const due: ClaimedRow[] = [];
  const untried: ClaimedRow[] = [];
  for (const each of selection.operations) {
    const { limit } = yield* limitOf(selection.dependency, each);
    if (limit === 0) continue;
    const found: ClaimedRow[] = [];
    for (const part of partsOf(selection, each.operation))
      found.push(...(yield* query<ClaimedRow>(LONGEST_DUE, ...part, limit)));
    due.push(...longestDue(found, limit));
    if (newest) untried.push(...(yield* query<ClaimedRow>(NEWEST_UNTRIED, selection.dependency, each.operation)));
  }
  const claimed = untried.length > 0 ? longestDue(untried, 1) : longestDue(due, most);
  for (const row of claimed) {
    const { idempotent, leaseMs } = selectedFor(selection, row);
    yield* lease(row, leaseMs, idempotent || row.state === 'reporting');
  }
  return claimed.map((row) => ({ ...row, attempts: row.attempts + 1 }));
}

/** The operation of a selection that a claimed write belongs to. */
export function selectedFor({ operations }: Selection, row: ClaimedRow): SelectedOperation {
  return operations.find(({ operation }) => operation === row.operation) as SelectedOperation;
}

function longestDue(rows: ClaimedRow[], most: number): ClaimedRow[] {
  return rows.sort((a, b) => Number(a.due_at) - Number(b.due_at) || a.id - b.id).slice(0, most);
}

/** Stores what is to become of a write if this process dies now: it is due again after the lease, or else in doubt. */
function* lease(row: ClaimedRow, leaseMs: number, mayRepeat: boolean): Steps<void> {
  const firstSentAfter = row.may_be_applied ? row.first_sent_after : row.now - row.queued_at;
  const update = `UPDATE switchgear_outbox SET attempts = attempts + 1, may_be_applied = 1, first_sent_after = ?,
    changed_at = NOW_MS, held_until = NOW_MS + ?`;
  if (mayRepeat) {
    yield* query(`${update}, due_at = NOW_MS + ? WHERE id = ?`, firstSentAfter, leaseMs, leaseMs, row.id);
  } else {
    const problem = 'no result was stored: its process may have stopped while sending it';
    const sql = `${update}, due_at = NULL, state = 'in-doubt', problem = ? WHERE id = ?`;
    yield* query(sql, firstSentAfter, leaseMs, problem, row.id);
  }
}

/**
 * Stores what became of a claimed write, and keeps the lease for `leaseMs` if that is given. Returns false if another
 * process or a person has taken the write over since. It needs the write's `rowLocks`.
 */
export function* settle(
  row: ClaimedRow,
  settlement: Settlement,
  leaseMs: number | undefined,
  sizes: Sizes,
): Steps<boolean> {
  const [current] = yield* query<Pick<Row, 'state'>>(
    "SELECT state FROM switchgear_outbox WHERE id = ? AND attempts = ? AND state NOT IN ('dead', 'behind')",
    ...[row.id, row.attempts],
  );
  if (current === undefined) return false;
  if (settlement.upstream === 'doubted') yield* countDoubt(row);
  if (settlement.upstream === 'delivered') yield* countDelivery(row, row.now);
  if (settlement.state === 'done') {
    yield* remove({ ...row, ...current }, true, sizes);
    return true;
  }
  const { state, problem, strikes, suspect, may_be_applied } = { ...row, ...settlement };
  const due =
    settlement.state === 'waiting' || settlement.state === 'reporting'
      ? [settlement.afterMs ?? null, row.due_at]
      : [null, null];
  const overtaken = state === 'dead' ? (row.overtaken ?? 0) : row.overtaken;
  yield* query(
    `UPDATE switchgear_outbox SET state = ?, problem = ?, outcome = ?, strikes = ?, suspect = ?, may_be_applied = ?,
       overtaken = ?, changed_at = NOW_MS, due_at = COALESCE(NOW_MS + ?, ?), held_until = COALESCE(NOW_MS + ?, 0)
     WHERE id = ?`,
    ...[state, problem, settlement.outcome ?? null, strikes, suspect, may_be_applied, overtaken],
    ...[...due, leaseMs ?? null, row.id],
  );
  if (state === 'dead') yield* releaseNext(row);
  return true;
}

/** Ends the back-off of a write that is waiting, and gives it its old place. It needs the `drainLock`. */
export function* expedite(id: number): Steps<void> {
  yield* query(
    "UPDATE switchgear_outbox SET due_at = queued_at WHERE id = ? AND state = 'waiting' AND held_until <= NOW_MS",
    id,
  );
}

/** Deletes a write. `wasSent` if the upstream has applied it, or may have. It needs the write's `rowLocks`. */
export function* remove(
  row: Pick<Row, 'id' | 'dependency' | 'operation' | 'ordering_key' | 'state'>,
  wasSent: boolean,
  sizes: Sizes,
): Steps<void> {
  yield* query('DELETE FROM switchgear_outbox WHERE id = ?', row.id);
  sizes.change(row, -1);
  if (wasSent) yield* countOvertaking(row, row.id, 1);
  if (row.state !== 'behind' && row.state !== 'dead') yield* releaseNext(row);
}
