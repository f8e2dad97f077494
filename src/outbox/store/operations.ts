import { query, type Steps } from './database.ts';
import { COUNTS } from './sizes.ts';
import type { Row } from './tables.ts';

// What all processes know about each operation, in `switchgear_outbox_operations`. Every change needs the `drainLock`.
// - `seen_at` is a heartbeat from the processes that declare the operation. Without it, its writes are orphaned.
// - `doubts` and `paused_until` pause the sending of writes that are not idempotent. The drain can test the upstream
//   only by sending one, and each that ends in doubt needs a person. So the pauses grow fast, and hold for the whole fleet.

/** Names an operation. */
export type OperationName = Pick<Row, 'dependency' | 'operation'>;

/** An operation's writes are orphaned when its heartbeat has stopped for this long. */
export const ORPHANED_AFTER_MS = 20_000;
/** From this many writes in doubt, with no delivery to make up for them, the fault is taken to be the upstream's. */
const RUN_OF_DOUBTS = 2;
const PAUSE = { firstMs: 3000, factor: 3, maxMs: 3_600_000 };

const NAMED = 'dependency = ? AND operation = ?';
/** Ends a SELECT of one operation's writes. */
export const OF_OPERATION = `FROM switchgear_outbox WHERE ${NAMED}`;

/** An operation that has writes in the outbox. */
export interface OperationStatus {
  readonly operation: string;
  /** The age of its heartbeat. Negative if the clock has been set back, and null if it has had none. */
  readonly unseen_ms: number | null;
  readonly doubts: number | null;
}

/** The dependency's operations that have writes in the outbox. */
export function busyOperations(dependency: string): Steps<OperationStatus[]> {
  return query(
    `SELECT operation, NOW_MS - seen_at AS unseen_ms, doubts
     FROM ${COUNTS} AS counts LEFT JOIN switchgear_outbox_operations USING (dependency, operation)
     WHERE dependency = ? AND writes > 0`,
    dependency,
  );
}

/** Records that a running process declares the operation. If the clock has been set back, a pause moves with it. */
export function* heartbeat({ dependency, operation }: OperationName): Steps<void> {
  yield* query(
    `INSERT INTO switchgear_outbox_operations AS known (dependency, operation, seen_at) VALUES (?, ?, NOW_MS)
     ON CONFLICT (dependency, operation) DO UPDATE SET seen_at = excluded.seen_at, paused_until = known.paused_until
       - CASE WHEN known.seen_at > excluded.seen_at THEN known.seen_at - excluded.seen_at ELSE 0 END`,
    ...[dependency, operation],
  );
}

type Pause = Record<'doubts' | 'paused_until' | 'left_ms', number>;

/** An operation's count of recent doubts, and what is left of its pause. */
export function* pauseOf({ dependency, operation }: OperationName): Steps<Pause> {
  const [row] = yield* query<Pause>(
    `SELECT doubts, paused_until, paused_until - NOW_MS AS left_ms FROM switchgear_outbox_operations WHERE ${NAMED}`,
    ...[dependency, operation],
  );
  return row ?? { doubts: 0, paused_until: 0, left_ms: 0 };
}

/** The pause after so many doubts. */
function pauseMs(doubts: number): number {
  return doubts < RUN_OF_DOUBTS ? 0 : Math.min(PAUSE.firstMs * PAUSE.factor ** (doubts - RUN_OF_DOUBTS), PAUSE.maxMs);
}

/** The upstream's answer has put a write in doubt. */
export function* countDoubt(name: OperationName): Steps<void> {
  yield* heartbeat(name);
  const { doubts: before, left_ms } = yield* pauseOf(name);
  // This write was already under way when the pause began, so it is no reason to pause for longer.
  if (left_ms > 0) return;
  // Doubts that are left from an earlier outage don't count towards this one.
  const doubts = (left_ms < -PAUSE.maxMs ? 0 : before) + 1;
  yield* query(
    `UPDATE switchgear_outbox_operations SET doubts = ?, paused_until = NOW_MS + ? WHERE ${NAMED}`,
    ...[doubts, pauseMs(doubts), name.dependency, name.operation],
  );
}

/** A write that was claimed at `claimedAt` has been delivered. That counts only if it was sent after the latest doubt. */
export function* countDelivery(name: OperationName, claimedAt: number): Steps<void> {
  const { doubts, paused_until } = yield* pauseOf(name);
  if (doubts > 0 && claimedAt >= paused_until - pauseMs(doubts)) yield* resume(name);
}

/** Ends the pause. It takes back only one doubt, so an upstream that fails every other write still slows the drain. */
export function* resume({ dependency, operation }: OperationName): Steps<void> {
  yield* query(
    `UPDATE switchgear_outbox_operations SET doubts = doubts - 1, paused_until = NOW_MS WHERE ${NAMED} AND doubts > 0`,
    ...[dependency, operation],
  );
}
