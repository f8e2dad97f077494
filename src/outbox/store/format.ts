import { query, type Steps } from './database.ts';
import { OutboxError } from './outbox-error.ts';

/**
 * The version of the tables, and of the text in their `args` and `outcome` columns. A minor version only adds columns
 * and tables, so every release with the same major version can open the store, and they can share it during a deploy.
 */
export const OUTBOX_VERSION = { major: 1, minor: 1 } as const;

/** The table whose presence says that a database holds an outbox. */
export const FORMAT_TABLE = 'switchgear_outbox_format';

/** Makes the tables of version 1.0, for `migrate` to bring up to date. `id` declares a key that counts up and is never reused. */
export function* createTables(id: string): Steps<void> {
  yield* query(`CREATE TABLE switchgear_outbox (
    id ${id},
    dependency TEXT NOT NULL,
    operation TEXT NOT NULL,
    idempotency_key TEXT NOT NULL,
    own_key INTEGER NOT NULL,
    ordering_key TEXT,
    state TEXT NOT NULL,
    queued_at BIGINT NOT NULL,
    due_at BIGINT,
    held_until BIGINT NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,
    strikes INTEGER NOT NULL DEFAULT 0,
    suspect INTEGER NOT NULL,
    may_be_applied INTEGER NOT NULL,
    problem TEXT,
    outcome TEXT,
    args TEXT NOT NULL)`);
  yield* query(`CREATE UNIQUE INDEX switchgear_outbox_key ON switchgear_outbox (dependency, operation, idempotency_key)
    WHERE own_key = 1`);
  yield* query('CREATE INDEX switchgear_outbox_state ON switchgear_outbox (dependency, operation, state, queued_at)');
  yield* query(`CREATE INDEX switchgear_outbox_due ON switchgear_outbox (dependency, operation, suspect, due_at, id)
    WHERE due_at IS NOT NULL`);
  yield* query(`CREATE INDEX switchgear_outbox_order ON switchgear_outbox (dependency, ordering_key, (id + 0))
    WHERE ordering_key IS NOT NULL AND state <> 'dead'`);
  // Counting a million rows would stall every write and every scrape.
  yield* query(`CREATE TABLE switchgear_outbox_sizes (
    dependency TEXT NOT NULL, operation TEXT NOT NULL, writes BIGINT NOT NULL, PRIMARY KEY (dependency, operation))`);
  yield* query(`CREATE TABLE ${FORMAT_TABLE} (version INTEGER NOT NULL)`);
  yield* query(`INSERT INTO ${FORMAT_TABLE} (version) VALUES (1)`);
}

/** Whether the tables need `migrate`. It throws for tables that this release can't read. */
export function* isOutdated(store: string): Steps<boolean> {
  const [row] = yield* query<{ version: number; minor?: number }>(`SELECT * FROM ${FORMAT_TABLE}`);
  if (row?.version === OUTBOX_VERSION.major) return (row.minor ?? 0) < OUTBOX_VERSION.minor;
  throw new OutboxError(
    `${store}: its outbox has format ${row?.version}, and this Switchgear reads ${OUTBOX_VERSION.major}; upgrade Switchgear`,
  );
}

/** Brings version 1.0 up to 1.1. It must run in one transaction, with no other writer, so that a crash leaves 1.0 whole. */
export function* migrate(): Steps<void> {
  yield* query('ALTER TABLE switchgear_outbox ADD COLUMN changed_at BIGINT NOT NULL DEFAULT 0');
  yield* query('ALTER TABLE switchgear_outbox ADD COLUMN first_sent_after BIGINT NOT NULL DEFAULT 0');
  yield* query('ALTER TABLE switchgear_outbox ADD COLUMN overtaken INTEGER');
  yield* query(`CREATE INDEX switchgear_outbox_dead ON switchgear_outbox (dependency, ordering_key)
    WHERE ordering_key IS NOT NULL AND state = 'dead'`);
  // See operations.ts.
  yield* query(`CREATE TABLE switchgear_outbox_operations (
    dependency TEXT NOT NULL,
    operation TEXT NOT NULL,
    seen_at BIGINT NOT NULL,
    doubts INTEGER NOT NULL DEFAULT 0,
    paused_until BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (dependency, operation))`);
  yield* query(`INSERT INTO switchgear_outbox_operations (dependency, operation, seen_at)
    SELECT dependency, operation, NOW_MS FROM switchgear_outbox_sizes`);
  // See sizes.ts.
  yield* query(`CREATE TABLE switchgear_outbox_shards (
    dependency TEXT NOT NULL, operation TEXT NOT NULL, shard INTEGER NOT NULL, writes BIGINT NOT NULL,
    PRIMARY KEY (dependency, operation, shard))`);
  yield* query(`ALTER TABLE ${FORMAT_TABLE} ADD COLUMN minor INTEGER NOT NULL DEFAULT 1`);
}
