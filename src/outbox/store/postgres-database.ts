import { createHash, randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { systemClock } from '../../runtime/platform/system-clock.ts';
import { within } from '../../runtime/platform/within.ts';
import { type Concurrency, type Database, query, type Steps } from './database.ts';
import { createTables, FORMAT_TABLE, isOutdated, migrate } from './format.ts';
import { OutboxError } from './outbox-error.ts';
import { findSchema, type SchemaHints } from './postgres-schema.ts';

/** How to open an outbox in PostgreSQL. */
export interface PostgresSettings {
  readonly timeoutMs: number;
  readonly create: boolean;
  readonly schema: string | undefined;
}

const STORE = 'PostgreSQL';
/** The database's time, since the clocks of a fleet may disagree. */
const NOW_MS = 'CAST(EXTRACT(EPOCH FROM statement_timestamp()) * 1000 AS BIGINT)';
/** Any number would do. Processes that start together take this lock, so that the tables are made once. */
const CREATION_LOCK = 0x5377_6774;
/** Indexing a large backlog takes longer than any other change. */
const MIGRATION_TIMEOUT_MS = 600_000;
const GIVE_WAY_MS = 500;
const SHARDS = 1000;
const INSUFFICIENT_PRIVILEGE = '42501';
const { INT4, INT8 } = pg.types.builtins;

/**
 * An outbox's tables in PostgreSQL. It keeps no state in a session and names the schema in each statement, so it also
 * works behind a pooler in transaction mode.
 */
export class PostgresDatabase implements Database {
  readonly concurrency: Concurrency;
  private readonly pool: pg.Pool;
  private readonly hints: SchemaHints;
  private readonly settings: PostgresSettings;
  private schema: string | undefined;
  private prepared = false;
  private giveWayAtMs = 0;
  private migration: { readonly done: Promise<void>; readonly client: Promise<pg.PoolClient> } | undefined;

  constructor(connection: SchemaHints, settings: PostgresSettings) {
    this.hints = connection;
    this.settings = settings;
    this.schema = settings.schema;
    const lockStatement = (name: string): string => this.lockStatement([name]);
    this.concurrency = {
      shard: randomInt(SHARDS),
      *lock(name): Steps<void> {
        yield* query(lockStatement(name));
      },
    };
    // A pool of its own, so that a service that has used up its connections can still queue.
    this.pool = new pg.Pool({
      application_name: 'switchgear',
      ...connection,
      max: 4,
      connectionTimeoutMillis: settings.timeoutMs,
      allowExitOnIdle: true,
      types: { getTypeParser: (oid: number) => (oid === INT8 || oid === INT4 ? Number : String) },
    } as pg.PoolConfig);
    // A lost connection is reported by the next statement that needs it.
    this.pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
  }

  read<Result>(steps: () => Steps<Result>): Promise<Result> {
    return this.session(undefined, steps);
  }

  write<Result>(locks: readonly string[], steps: () => Steps<Result>): Promise<Result> {
    return this.session(locks, steps);
  }

  async close(): Promise<void> {
    // A migration that is cut off is rolled back, and the next process starts it again.
    void this.migration?.client.then((client) => (client as unknown as pg.Client).end()).catch(() => {});
    await this.pool.end();
  }

  /** Runs steps within the timeout: as a transaction if `locks` is given, and else as plain reads. */
  private async session<Result>(locks: readonly string[] | undefined, steps: () => Steps<Result>): Promise<Result> {
    const untilMs = systemClock.now() + this.settings.timeoutMs;
    const inTime = <T>(work: Promise<T>): Promise<T> =>
      within(systemClock, Math.ceil(untilMs - systemClock.now()), work);
    let client: pg.PoolClient | undefined;
    let committing = false;
    try {
      while (!this.prepared) {
        client = await this.pool.connect();
        this.prepared = await inTime(this.isReady(client));
        client.release();
        client = undefined;
        if (!this.prepared) await inTime(this.migrateOnce());
      }
      client = await this.pool.connect();
      if (locks !== undefined) await inTime(this.begin(client, locks));
      const result = await inTime(this.run(client, steps()));
      committing = locks !== undefined;
      if (committing) await inTime(client.query('COMMIT'));
      client.release();
      return result;
    } catch (cause) {
      // Closing the connection ends whatever it was doing, and rolls back.
      client?.release(true);
      throw cause instanceof OutboxError ? cause : failure(cause, committing);
    }
  }

  /**
   * Opens a transaction and takes its advisory locks, in one round trip. A process on an older release (format 1.0)
   * takes none of those: it locks the format table's row exclusively. A shared lock on that row keeps such a process
   * out, and lets current ones in.
   */
  private async begin(client: pg.PoolClient, locks: readonly string[]): Promise<void> {
    const { timeoutMs } = this.settings;
    await this.giveWay(client);
    const shareFormat = this.qualify(`SELECT version FROM ${FORMAT_TABLE} FOR KEY SHARE`);
    await client.query([transaction(timeoutMs, timeoutMs), shareFormat, this.lockStatement(locks)].join(';'));
  }

  /**
   * PostgreSQL grants a shared row lock ahead of a waiting exclusive one, so a busy fleet would starve a process of
   * format 1.0. Each process therefore looks for such a waiter now and then, and holds back until it is through.
   */
  private async giveWay(client: pg.PoolClient): Promise<void> {
    if (systemClock.now() < this.giveWayAtMs) return;
    const untilMs = systemClock.now() + Math.min(GIVE_WAY_MS, this.settings.timeoutMs / 4);
    const table = `${pg.escapeIdentifier(this.schema as string)}.${FORMAT_TABLE}`;
    const sql =
      "SELECT 1 FROM pg_locks WHERE locktype = 'tuple' AND mode = 'AccessExclusiveLock' AND relation = $1::regclass";
    while ((await client.query(sql, [table])).rowCount && systemClock.now() < untilMs) await sleep(GIVE_WAY_MS / 25);
    // Look again in half the time that a process holds back, so that at some moment all of them are holding back.
    this.giveWayAtMs = systemClock.now() + GIVE_WAY_MS / 2;
  }

  /** Every transaction takes its advisory locks in the same order, so none can deadlock with another. */
  private lockStatement(names: readonly string[]): string {
    const ids = names.map((name) => createHash('sha256').update(`${this.schema} ${name}`).digest().readBigInt64BE());
    const list = [...new Set(ids.map(String))].sort().join(',');
    return `SELECT pg_advisory_xact_lock(id) FROM unnest('{${list}}'::bigint[]) AS id`;
  }

  /** Settles on the schema, and returns whether its tables are there and up to date. */
  private async isReady(client: pg.PoolClient): Promise<boolean> {
    this.schema ??= await this.run(client, findSchema(this.hints));
    if (await this.run(client, hasTables(this.schema))) return !(await this.run(client, isOutdated(STORE)));
    if (this.settings.create) return false;
    throw new OutboxError(`${STORE}: this database holds no outbox in the schema ${this.schema}; check both names`);
  }

  /** All sessions wait for one migration. It goes on when they time out, since it may take longer than they can wait. */
  private migrateOnce(): Promise<void> {
    if (this.migration === undefined) {
      const client = this.pool.connect();
      const done = client.then(async (connected) => {
        try {
          await within(systemClock, MIGRATION_TIMEOUT_MS, this.createOrMigrate(connected));
        } finally {
          connected.release(true);
        }
      });
      this.migration = { client, done };
      void done.catch(() => {}).then(() => (this.migration = undefined));
    }
    return this.migration.done;
  }

  private async createOrMigrate(client: pg.PoolClient): Promise<void> {
    const schema = this.schema as string;
    const begin = transaction(this.settings.timeoutMs, MIGRATION_TIMEOUT_MS);
    await client.query(`${begin}; SELECT pg_advisory_xact_lock(${CREATION_LOCK})`);
    if (!(await this.run(client, hasTables(schema)))) {
      // `IF NOT EXISTS` would need the right to create a schema even where it exists.
      const { rowCount } = await client.query('SELECT 1 FROM pg_namespace WHERE nspname = $1', [schema]);
      if (rowCount === 0) await client.query(`CREATE SCHEMA ${pg.escapeIdentifier(schema)}`);
      await this.run(client, createTables('BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY'));
    }
    if (await this.run(client, isOutdated(STORE))) {
      // Every writer begins with this table, so locking it first waits for them all, and can't deadlock with any.
      await client.query(`SET LOCAL lock_timeout = ${this.settings.timeoutMs}`);
      await client.query(this.qualify(`LOCK TABLE ${FORMAT_TABLE}`));
      await this.run(client, migrate());
    }
    await client.query('COMMIT');
  }

  private async run<Result>(client: pg.PoolClient, steps: Steps<Result>): Promise<Result> {
    let step = steps.next([]);
    while (!step.done) {
      const [sql, values] = step.value;
      let place = 0;
      const text = sql.replaceAll('NOW_MS', NOW_MS).replaceAll('?', () => `$${++place}`);
      step = steps.next((await client.query(this.qualify(text), [...values])).rows);
    }
    return step.value;
  }

  /** Puts the schema before each of the outbox's tables. */
  private qualify(sql: string): string {
    return sql.replace(
      /(?<=\b(?:FROM|JOIN|INTO|UPDATE|TABLE|ON) )switchgear_outbox/g,
      (table) => `${pg.escapeIdentifier(this.schema as string)}.${table}`,
    );
  }
}

/** A process that freezes in a transaction loses its locks soon enough that those waiting for them still succeed. */
function transaction(timeoutMs: number, statementTimeoutMs: number): string {
  return `BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = ${Math.ceil(timeoutMs / 2)};
    SET LOCAL statement_timeout = ${statementTimeoutMs};
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`;
}

function* hasTables(schema: string): Steps<boolean> {
  return (
    (yield* query('SELECT 1 FROM pg_tables WHERE tablename = ? AND schemaname = ?', FORMAT_TABLE, schema)).length > 0
  );
}

function failure(cause: unknown, mayBeStored: boolean): OutboxError {
  const { message, code } = cause as NodeJS.ErrnoException;
  const wayOut =
    code === INSUFFICIENT_PRIVILEGE
      ? "open the outbox once as its tables' owner, and grant this role the use of every switchgear_outbox table"
      : "check the server and the connection's settings";
  return new OutboxError(`${STORE}: ${message || code}; ${wayOut}`, { cause, mayBeStored });
}
