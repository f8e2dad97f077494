import { type Cell, query, type Steps } from './database.ts';
import type { Sizes } from './sizes.ts';
import type { Row, State } from './tables.ts';

// How a write enters an outbox, is taken, and leaves. Every change runs while no other process writes.

/** A write that is not stored yet. */
export type NewWrite = Pick<Row, 'dependency' | 'operation' | 'idempotency_key' | 'own_key' | 'ordering_key' | 'args'>;

/** What the attempts at a write have shown. */
export type History = Pick<Row, 'suspect' | 'may_be_applied'>;

/** What an outbox says to a new write. `queued` includes the same write a second time. */
export type EnqueueResult = 'queued' | 'full' | 'key-in-use' | 'in-doubt';

/** What a process that took a write has to say of it. What it leaves out is as it was when the write was taken. */
export type Settlement =
  | { readonly state: 'done' }
  | (Pick<Row, 'problem'> &
      Partial<History & Pick<Row, 'strikes' | 'outcome'>> &
      (
        | { readonly state: 'waiting' | 'reporting'; readonly afterMs?: number }
        | { readonly state: 'in-doubt' | 'dead' }
      ));

/** The writes to look among: a dependency's, of the operations that a process can send, with or without the suspects. */
export interface Selection {
  readonly dependency: string;
  readonly senders: ReadonlyMap<string, { readonly idempotent: boolean }>;
  readonly suspects: boolean;
}

// Only the index of ordering keys has `id + 0`. For a busy key, PostgreSQL would else walk the table in hope of an early hit.
const FIRST_IN_LINE = `FROM switchgear_outbox WHERE dependency = ? AND ordering_key = ? AND state <> 'dead'
  ORDER BY id + 0 LIMIT 1`;
const ADD = `INSERT INTO switchgear_outbox
  (dependency, operation, idempotency_key, own_key, ordering_key, args, suspect, may_be_applied, queued_at, state, due_at)
  VALUES (?, ?, ?, ?, ?, ?, ?, ?, NOW_MS,`;
const ADD_UNKEYED = `${ADD} 'waiting', NOW_MS)`;
// One statement, since each costs PostgreSQL's only writer a round trip.
const ADD_KEYED = `${ADD}
  COALESCE((SELECT 'behind' ${FIRST_IN_LINE}), 'waiting'), CASE WHEN (SELECT 1 ${FIRST_IN_LINE}) IS NULL THEN NOW_MS END)
  ON CONFLICT (dependency, operation, idempotency_key) WHERE own_key = 1 DO NOTHING RETURNING id`;

/** Stores a write. */
export function* add(write: NewWrite, history: History, maxWrites: number, sizes: Sizes): Steps<EnqueueResult> {
  const { dependency, operation, idempotency_key, own_key, ordering_key, args } = write;
  if ((yield* sizes.of(dependency)) >= maxWrites) return (yield* findDuplicate(write)) ?? 'full';
  const values = [
    dependency,
    operation,
    idempotency_key,
    own_key,
    ordering_key,
    args,
    history.suspect,
    history.may_be_applied,
  ];
  if (own_key === 0 && ordering_key === null) {
    yield* query(ADD_UNKEYED, ...values);
  } else {
    const added = yield* query(ADD_KEYED, ...values, dependency, ordering_key, dependency, ordering_key);
    if (added.length === 0) return (yield* findDuplicate(write)) ?? 'key-in-use';
  }
  sizes.change(write, 1);
  return 'queued';
}

/** The answer for a write whose idempotency key is in the outbox already. */
export function* findDuplicate(write: NewWrite): Steps<EnqueueResult | undefined> {
  if (write.own_key === 0) return undefined;
  const [duplicate] = yield* query<Row & { now: number }>(
    `SELECT args, state, held_until, NOW_MS AS now FROM switchgear_outbox
     WHERE dependency = ? AND operation = ? AND idempotency_key = ? AND own_key = 1`,
    ...[write.dependency, write.operation, write.idempotency_key],
  );
  if (duplicate === undefined) return undefined;
  if (duplicate.args !== write.args || duplicate.state === 'dead') return 'key-in-use';
  return duplicate.state === 'in-doubt' && duplicate.held_until <= duplicate.now ? 'in-doubt' : 'queued';
}

/** Whether a write with this ordering key must go behind another. */
export function* keyIsWaiting({ dependency, ordering_key }: Pick<Row, 'dependency' | 'ordering_key'>): Steps<boolean> {
  if (ordering_key === null) return false;
  return (yield* query(`SELECT 1 ${FIRST_IN_LINE}`, dependency, ordering_key)).length > 0;
}

/** The parts of the index of due writes that a selection covers. */
function partsOf({ dependency, senders, suspects }: Selection): Cell[][] {
  return [...senders.keys()].flatMap((operation) =>
    (suspects ? [0, 1] : [0]).map((each) => [dependency, operation, each]),
  );
}

const IN_PART = 'FROM switchgear_outbox WHERE dependency = ? AND operation = ? AND suspect = ?';

/** How long it is until one of these writes may be taken. It takes no lock, so an idle fleet can poll. */
export function* dueInMs(selection: Selection): Steps<number> {
  let soonestMs = Number.POSITIVE_INFINITY;
  for (const part of partsOf(selection)) {
    const sql = `SELECT due_at - NOW_MS AS ms ${IN_PART} AND due_at IS NOT NULL ORDER BY due_at, id LIMIT 1`;
    const [first] = yield* query<{ ms: number }>(sql, ...part);
    soonestMs = Math.min(soonestMs, first?.ms ?? soonestMs);
  }
  return soonestMs;
}

/** Takes the writes that have been due longest, for `leaseMs`. They are returned with the state that they had. */
export function* take(selection: Selection, limit: number, leaseMs: number): Steps<Row[]> {
  const due: Row[] = [];
  for (const part of partsOf(selection)) {
    due.push(
      ...(yield* query<Row>(`SELECT * ${IN_PART} AND due_at <= NOW_MS ORDER BY due_at, id LIMIT ?`, ...part, limit)),
    );
  }
  const taken = due.sort((a, b) => Number(a.due_at) - Number(b.due_at) || a.id - b.id).slice(0, limit);
  for (const { id, operation, state } of taken) {
    const held = 'UPDATE switchgear_outbox SET attempts = attempts + 1, may_be_applied = 1, held_until = NOW_MS + ?';
    if (state === 'reporting' || selection.senders.get(operation)?.idempotent) {
      yield* query(`${held}, due_at = NOW_MS + ? WHERE id = ?`, leaseMs, leaseMs, id);
    } else {
      const problem = 'no result was stored: its process may have stopped while sending it';
      yield* query(`${held}, due_at = NULL, state = 'in-doubt', problem = ? WHERE id = ?`, leaseMs, problem, id);
    }
  }
  return taken.map((row) => ({ ...row, attempts: row.attempts + 1 }));
}

/** Stores what became of a taken write. False if another process or a person has taken it over since. */
export function* settle(row: Row, settlement: Settlement, leaseMs: number | undefined, sizes: Sizes): Steps<boolean> {
  const [current] = yield* query<Pick<Row, 'state'>>(
    "SELECT state FROM switchgear_outbox WHERE id = ? AND attempts = ? AND state NOT IN ('dead', 'behind')",
    ...[row.id, row.attempts],
  );
  if (current === undefined) return false;
  if (settlement.state === 'done') {
    yield* remove({ ...row, ...current }, sizes);
    return true;
  }
  const { state, problem, strikes, suspect, may_be_applied } = { ...row, ...settlement };
  const due =
    settlement.state === 'waiting' || settlement.state === 'reporting'
      ? [settlement.afterMs ?? null, row.due_at]
      : [null, null];
  yield* query(
    `UPDATE switchgear_outbox SET state = ?, problem = ?, outcome = ?, strikes = ?, suspect = ?, may_be_applied = ?,
       due_at = COALESCE(NOW_MS + ?, ?), held_until = COALESCE(NOW_MS + ?, 0) WHERE id = ?`,
    ...[state, problem, settlement.outcome ?? null, strikes, suspect, may_be_applied, ...due, leaseMs ?? null, row.id],
  );
  if (state === 'dead') yield* letNextGo(row);
  return true;
}

/** What `remove` and `revive` need to know of a write. */
export type Placed = Pick<Row, 'id' | 'dependency' | 'operation' | 'ordering_key'> & { readonly state: State };

/** Deletes a write. */
export function* remove(row: Placed, sizes: Sizes): Steps<void> {
  yield* query('DELETE FROM switchgear_outbox WHERE id = ?', row.id);
  sizes.change(row, -1);
  if (row.state !== 'behind' && row.state !== 'dead') yield* letNextGo(row);
}

/** Makes a write due now, or puts it in line for its ordering key. */
export function* revive(row: Placed): Steps<void> {
  const behind = row.state === 'behind' || (row.state === 'dead' && (yield* keyIsWaiting(row)));
  const next = behind
    ? "'behind', due_at = NULL"
    : `'${row.state === 'reporting' ? row.state : 'waiting'}', due_at = NOW_MS`;
  yield* query(`UPDATE switchgear_outbox SET strikes = 0, state = ${next} WHERE id = ?`, row.id);
}

function* letNextGo({ dependency, ordering_key }: Pick<Row, 'dependency' | 'ordering_key'>): Steps<void> {
  if (ordering_key === null) return;
  yield* query(
    `UPDATE switchgear_outbox SET state = 'waiting', due_at = queued_at WHERE id = (SELECT id ${FIRST_IN_LINE})`,
    ...[dependency, ordering_key],
  );
}
