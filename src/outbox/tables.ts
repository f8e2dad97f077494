import { OutboxError, query, type Steps } from './database.ts';

/** The version of the tables, and of the text in their `args` and `outcome` columns. */
export const OUTBOX_VERSION = 1;

/** The table whose presence says that a database holds an outbox. */
export const FORMAT_TABLE = 'switchgear_outbox_format';

/**
 * Where a write stands.
 * - `waiting`: to be sent at `due_at`.
 * - `behind`: an earlier write has its ordering key. Of the writes with one key that are not dead, just one is not behind.
 * - `reporting`: the upstream has answered, and a callback is still to be told the `outcome`.
 * - `in-doubt`: it may have been applied. A write that is not idempotent is put here *before* it is sent, so a crash
 *   needs no recovery step.
 * - `dead`: refused for good.
 */
export type State = 'waiting' | 'behind' | 'reporting' | 'in-doubt' | 'dead';

/** One write. Times are epoch milliseconds. */
export interface Row {
  readonly id: number;
  readonly dependency: string;
  readonly operation: string;
  readonly idempotency_key: string;
  /** 1 if the caller chose the key. Random keys never meet, and an index of them would cost a page for every write. */
  readonly own_key: 0 | 1;
  readonly ordering_key: string | null;
  readonly args: string;
  readonly state: State;
  readonly queued_at: number;
  /** When a process may take it; null if none may. */
  readonly due_at: number | null;
  /** Until when the process that took it has it to itself. */
  readonly held_until: number;
  /** How often it was taken. A process may settle it only while this is the number that it was given. */
  readonly attempts: number;
  readonly strikes: number;
  /** 1 once it has failed for some reason other than a lack of connection: the fault may be the write's own. */
  readonly suspect: 0 | 1;
  /** 1 once an attempt has had no clear answer. */
  readonly may_be_applied: 0 | 1;
  readonly problem: string | null;
  readonly outcome: string | null;
}

/** Makes the tables. `id` is the database's own way to declare a key that counts up and is never used twice. */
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
  yield* query(`INSERT INTO ${FORMAT_TABLE} (version) VALUES (${OUTBOX_VERSION})`);
}

/** Throws for tables that this release can't read. */
export function* checkVersion(store: string): Steps<void> {
  const [row] = yield* query<{ version: number }>(`SELECT version FROM ${FORMAT_TABLE}`);
  if (row?.version === OUTBOX_VERSION) return;
  throw new OutboxError(
    `${store}: its outbox has format ${row?.version}, and this Switchgear reads ${OUTBOX_VERSION}; upgrade Switchgear`,
  );
}
