import { query, type Steps } from './database.ts';
import { FIRST_IN_LINE } from './ordering.ts';
import type { Sizes } from './sizes.ts';
import type { Row } from './tables.ts';

/** A write that is not stored yet. */
export type NewWrite = Pick<Row, 'dependency' | 'operation' | 'idempotency_key' | 'own_key' | 'ordering_key' | 'args'>;

/** What the attempts at a write have shown so far. */
export interface History extends Pick<Row, 'suspect' | 'may_be_applied' | 'first_sent_after'> {
  /** The wait that the upstream asked for, in whole milliseconds. */
  readonly waitMs?: number;
}

/** The outbox's answer to a new write. The same write a second time is `queued` too. */
export type EnqueueResult = 'queued' | 'full' | 'key-in-use' | 'in-doubt';

const INSERT = `INSERT INTO switchgear_outbox (dependency, operation, idempotency_key, own_key, ordering_key, args,
  suspect, may_be_applied, first_sent_after, queued_at, state, due_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NOW_MS,`;
const INSERT_UNKEYED = `${INSERT} 'waiting', NOW_MS + ?)`;
// One statement, since each costs a round trip to PostgreSQL.
const INSERT_KEYED = `${INSERT}
  COALESCE((SELECT 'behind' ${FIRST_IN_LINE}), 'waiting'), CASE WHEN (SELECT 1 ${FIRST_IN_LINE}) IS NULL THEN NOW_MS + ? END)
  ON CONFLICT (dependency, operation, idempotency_key) WHERE own_key = 1 DO NOTHING RETURNING id`;

/** Stores a write. It needs the write's `keyLocks`. */
export function* enqueue(write: NewWrite, history: History, maxWrites: number, sizes: Sizes): Steps<EnqueueResult> {
  const { dependency, operation, idempotency_key, own_key, ordering_key, args } = write;
  const { suspect, may_be_applied, first_sent_after, waitMs = 0 } = history;
  if (!(yield* sizes.hasRoom(dependency, maxWrites))) return (yield* findDuplicate(write)) ?? 'full';
  const keys = [dependency, operation, idempotency_key, own_key, ordering_key];
  const values = [...keys, args, suspect, may_be_applied, first_sent_after];
  if (own_key === 0 && ordering_key === null) {
    yield* query(INSERT_UNKEYED, ...values, waitMs);
  } else {
    const added = yield* query(INSERT_KEYED, ...values, dependency, ordering_key, dependency, ordering_key, waitMs);
    if (added.length === 0) return (yield* findDuplicate(write)) ?? 'key-in-use';
  }
  sizes.change(write, 1);
  return 'queued';
}

/** The answer for a write whose idempotency key is in the outbox already, or undefined if it is not. */
export function* findDuplicate(write: NewWrite): Steps<EnqueueResult | undefined> {
  if (write.own_key === 0) return undefined;
  const [stored] = yield* query<Row & { now: number }>(
    `SELECT args, state, held_until, NOW_MS AS now FROM switchgear_outbox
     WHERE dependency = ? AND operation = ? AND idempotency_key = ? AND own_key = 1`,
    ...[write.dependency, write.operation, write.idempotency_key],
  );
  if (stored === undefined) return undefined;
  if (stored.args !== write.args || stored.state === 'dead') return 'key-in-use';
  return stored.state === 'in-doubt' && stored.held_until <= stored.now ? 'in-doubt' : 'queued';
}
