import { query, type Steps } from './database.ts';
import type { Sizes } from './sizes.ts';
import type { Row, State } from './tables.ts';

// How a write enters an outbox, is taken, and leaves. Every change runs while no other process writes.

/** A write that is not stored yet. */
export type NewWrite = Pick<Row, 'dependency' | 'operation' | 'idempotency_key' | 'own_key' | 'ordering_key' | 'args'>;

/** What an outbox says to a new write. `queued` includes the same write a second time. */
export type Admission = 'queued' | 'full' | 'key-in-use' | 'in-doubt';

/** What a process that took a write has to say of it. */
export type Settlement =
  | { readonly state: 'done' }
  | { readonly state: 'waiting'; readonly afterMs: number; readonly problem: string | null; readonly conflicts: number }
  | { readonly state: 'reporting'; readonly afterMs: number; readonly problem: string | null; readonly outcome: string }
  | { readonly state: 'in-doubt' | 'dead'; readonly problem: string };

/** The operations that a process can send, and whether each is idempotent. */
export type Senders = ReadonlyMap<string, { readonly idempotent: boolean }>;

const ADD = `INSERT INTO switchgear_outbox
  (dependency, operation, idempotency_key, own_key, ordering_key, args, queued_at, state, due_at)
  VALUES (?, ?, ?, ?, ?, ?, NOW_MS,`;
const ADD_WAITING = `${ADD} 'waiting', NOW_MS)`;
const ADD_BEHIND = `${ADD} 'behind', NULL)`;

/** Stores a write. */
export function* add(write: NewWrite, maxWrites: number, sizes: Sizes): Steps<Admission> {
  const { dependency, operation, idempotency_key, own_key, ordering_key, args } = write;
  const admission = yield* admissionOfTwin(write);
  if (admission !== undefined) return admission;
  if ((yield* sizes.of(dependency)) >= maxWrites) return 'full';
  yield* query(
    (yield* keyIsWaiting(write)) ? ADD_BEHIND : ADD_WAITING,
    ...[dependency, operation, idempotency_key, own_key, ordering_key, args],
  );
  sizes.change(write, 1);
  return 'queued';
}

/** The answer for a write whose idempotency key is in the outbox already. */
export function* admissionOfTwin(write: NewWrite): Steps<Admission | undefined> {
  if (write.own_key === 0) return undefined;
  const [twin] = yield* query<Row & { now: number }>(
    `SELECT args, state, held_until, NOW_MS AS now FROM switchgear_outbox
     WHERE dependency = ? AND operation = ? AND idempotency_key = ? AND own_key = 1`,
    ...[write.dependency, write.operation, write.idempotency_key],
  );
  if (twin === undefined) return undefined;
  if (twin.args !== write.args || twin.state === 'dead') return 'key-in-use';
  return twin.state === 'in-doubt' && twin.held_until <= twin.now ? 'in-doubt' : 'queued';
}

/** Whether a write with this ordering key must go behind another. */
export function* keyIsWaiting({ dependency, ordering_key }: Pick<Row, 'dependency' | 'ordering_key'>): Steps<boolean> {
  if (ordering_key === null) return false;
  const found = yield* query(
    "SELECT id FROM switchgear_outbox WHERE dependency = ? AND ordering_key = ? AND state <> 'dead' ORDER BY id LIMIT 1",
    ...[dependency, ordering_key],
  );
  return found.length > 0;
}

/** How long it is until a write of these operations may be taken. It takes no lock, so an idle fleet can poll. */
export function* dueInMs(dependency: string, senders: Senders): Steps<number> {
  let soonestMs = Number.POSITIVE_INFINITY;
  for (const operation of senders.keys()) {
    const [first] = yield* query<{ ms: number }>(
      `SELECT due_at - NOW_MS AS ms FROM switchgear_outbox
       WHERE dependency = ? AND operation = ? AND due_at IS NOT NULL ORDER BY due_at, id LIMIT 1`,
      ...[dependency, operation],
    );
    soonestMs = Math.min(soonestMs, first?.ms ?? soonestMs);
  }
  return soonestMs;
}

/** Takes the writes that have been due longest, for `holdMs`. They are returned with the state that they had. */
export function* take(dependency: string, senders: Senders, limit: number, holdMs: number): Steps<Row[]> {
  const due: Row[] = [];
  for (const operation of senders.keys()) {
    const rows = yield* query<Row>(
      `SELECT * FROM switchgear_outbox WHERE dependency = ? AND operation = ? AND due_at <= NOW_MS
       ORDER BY due_at, id LIMIT ?`,
      ...[dependency, operation, limit],
    );
    due.push(...rows);
  }
  const taken = due.sort((a, b) => Number(a.due_at) - Number(b.due_at) || a.id - b.id).slice(0, limit);
  for (const { id, operation, state } of taken) {
    const held = 'UPDATE switchgear_outbox SET attempts = attempts + 1, held_until = NOW_MS + ?';
    if (state === 'reporting' || senders.get(operation)?.idempotent) {
      yield* query(`${held}, due_at = NOW_MS + ? WHERE id = ?`, holdMs, holdMs, id);
    } else {
      const problem = 'no result was stored: its process may have stopped while sending it';
      yield* query(`${held}, due_at = NULL, state = 'in-doubt', problem = ? WHERE id = ?`, holdMs, problem, id);
    }
  }
  return taken.map((row) => ({ ...row, attempts: row.attempts + 1 }));
}

/** Stores what became of a taken write. False if another process or a person has taken it over since. */
export function* settle(row: Row, settlement: Settlement, holdMs: number | undefined, sizes: Sizes): Steps<boolean> {
  const [current] = yield* query<Pick<Row, 'state'>>(
    "SELECT state FROM switchgear_outbox WHERE id = ? AND attempts = ? AND state NOT IN ('dead', 'behind')",
    ...[row.id, row.attempts],
  );
  if (current === undefined) return false;
  if (settlement.state === 'done') {
    yield* remove({ ...row, ...current }, sizes);
    return true;
  }
  const { state, problem } = settlement;
  yield* query(
    `UPDATE switchgear_outbox SET state = ?, problem = ?, outcome = ?, conflicts = ?,
       due_at = NOW_MS + ?, held_until = COALESCE(NOW_MS + ?, 0) WHERE id = ?`,
    state,
    problem,
    state === 'reporting' ? settlement.outcome : null,
    state === 'waiting' ? settlement.conflicts : row.conflicts,
    'afterMs' in settlement ? settlement.afterMs : null,
    holdMs ?? null,
    row.id,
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
  yield* query(`UPDATE switchgear_outbox SET conflicts = 0, state = ${next} WHERE id = ?`, row.id);
}

function* letNextGo({ dependency, ordering_key }: Pick<Row, 'dependency' | 'ordering_key'>): Steps<void> {
  if (ordering_key === null) return;
  yield* query(
    `UPDATE switchgear_outbox SET state = 'waiting', due_at = queued_at WHERE id = (
       SELECT id FROM switchgear_outbox WHERE dependency = ? AND ordering_key = ? AND state <> 'dead' ORDER BY id LIMIT 1)`,
    ...[dependency, ordering_key],
  );
}
