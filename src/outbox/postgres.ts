import type { ConnectionOptions } from 'node:tls';
import pg from 'pg';
import { ConfigError } from '../config/error.ts';
import { systemClock } from '../runtime/platform/system-clock.ts';
import { within } from '../runtime/platform/within.ts';
import { type Database, isPostgresUrl, OutboxError, query, type Steps } from './database.ts';
import { type Outbox, type OutboxOptions, StoredOutbox } from './outbox.ts';
import { checkVersion, createTables, FORMAT_TABLE } from './tables.ts';

/** Where the database is, as `pg` takes it. What is left out comes from the usual `PG…` variables. */
export interface PostgresConnection {
  connectionString?: string | undefined;
  host?: string | undefined;
  port?: number | undefined;
  database?: string | undefined;
  user?: string | undefined;
  password?: string | (() => string | Promise<string>) | undefined;
  ssl?: boolean | ConnectionOptions | undefined;
  options?: string | undefined;
}

/** Opens the outbox in a PostgreSQL database. It connects on first use, and then makes its tables unless `create` is false. */
export function postgresOutbox(
  connection: string | PostgresConnection,
  options: OutboxOptions & { create?: boolean | undefined } = {},
): Outbox {
  if (!isPostgresUrl(connection) && Object.getPrototypeOf(connection ?? '') !== Object.prototype) {
    // The value is not quoted: it may hold a password.
    throw new ConfigError(
      "postgresOutbox(): give a URL such as 'postgres://db.internal/shop', or pg's connection options",
    );
  }
  const { create = true, ...rest } = options;
  const config = typeof connection === 'string' ? { connectionString: connection } : connection;
  return new StoredOutbox('postgresOutbox()', rest, (timeoutMs) => new PostgresDatabase(config, timeoutMs, create));
}

const STORE = 'PostgreSQL';
/** The database's time, since the clocks of a fleet may disagree. */
const NOW_MS = 'CAST(EXTRACT(EPOCH FROM statement_timestamp()) * 1000 AS BIGINT)';
/** Any number would do; processes that start together take this lock to make the tables once. */
const CREATION_LOCK = 0x5377_6774;
const { INT4, INT8 } = pg.types.builtins;

class PostgresDatabase implements Database {
  private readonly pool: pg.Pool;
  private readonly timeoutMs: number;
  private readonly create: boolean;
  private prepared = false;

  constructor(connection: PostgresConnection, timeoutMs: number, create: boolean) {
    this.timeoutMs = timeoutMs;
    this.create = create;
    // A pool of its own, so that a service that has used up its connections can still queue.
    this.pool = new pg.Pool({
      application_name: 'switchgear',
      ...connection,
      max: 4,
      connectionTimeoutMillis: timeoutMs,
      allowExitOnIdle: true,
      types: { getTypeParser: (oid: number) => (oid === INT8 || oid === INT4 ? Number : String) },
    } as pg.PoolConfig);
    // A lost connection is reported by the next statement that needs it.
    this.pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
  }

  read<Result>(steps: () => Steps<Result>): Promise<Result> {
    return this.session(steps, false);
  }

  write<Result>(steps: () => Steps<Result>): Promise<Result> {
    return this.session(steps, true);
  }

  async close(): Promise<void> {
    await this.pool.end();
  }

  private async session<Result>(steps: () => Steps<Result>, writes: boolean): Promise<Result> {
    const untilMs = systemClock.now() + this.timeoutMs;
    let client: pg.PoolClient | undefined;
    let committing = false;
    let over = false;
    const work = async (client: pg.PoolClient): Promise<Result> => {
      if (!this.prepared) await this.prepare(client);
      if (!writes) return run(client, steps());
      // One writer at a time, as in SQLite: the lock is on the format's one row.
      await client.query(`${this.begin()}; SELECT version FROM ${FORMAT_TABLE} FOR UPDATE`);
      const result = await run(client, steps());
      committing = !over;
      if (committing) await client.query('COMMIT');
      return result;
    };
    try {
      client = await this.pool.connect();
      const result = await within(systemClock, Math.ceil(untilMs - systemClock.now()), work(client));
      client.release();
      return result;
    } catch (cause) {
      over = true;
      // Closing the connection ends whatever it was doing, and rolls back.
      client?.release(true);
      if (cause instanceof OutboxError) throw cause;
      const { message, code } = cause as NodeJS.ErrnoException;
      throw new OutboxError(`${STORE}: ${message || code}; check the server and the connection's settings`, {
        cause,
        mayBeStored: committing,
      });
    }
  }

  /** A process that freezes with the lock loses it soon enough that those waiting for it still succeed. */
  private begin(): string {
    return `BEGIN ISOLATION LEVEL READ COMMITTED;
      SET LOCAL idle_in_transaction_session_timeout = ${Math.ceil(this.timeoutMs / 2)};
      SET LOCAL statement_timeout = ${this.timeoutMs};
      SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`;
  }

  private async prepare(client: pg.PoolClient): Promise<void> {
    if (!(await run(client, hasTables()))) {
      if (!this.create)
        throw new OutboxError(`${STORE}: this database holds no outbox; check its name and the search_path`);
      await client.query(`${this.begin()}; SELECT pg_advisory_xact_lock(${CREATION_LOCK})`);
      if (!(await run(client, hasTables())))
        await run(client, createTables('BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY'));
      await client.query('COMMIT');
    }
    await run(client, checkVersion(STORE));
    this.prepared = true;
  }
}

function* hasTables(): Steps<boolean> {
  const sql = 'SELECT 1 FROM pg_tables WHERE tablename = ? AND schemaname = ANY (current_schemas(false))';
  return (yield* query(sql, FORMAT_TABLE)).length > 0;
}

async function run<Result>(client: pg.PoolClient, steps: Steps<Result>): Promise<Result> {
  let step = steps.next([]);
  while (!step.done) {
    const [sql, values] = step.value;
    let place = 0;
    const text = sql.replaceAll('NOW_MS', NOW_MS).replaceAll('?', () => `$${++place}`);
    step = steps.next((await client.query(text, [...values])).rows);
  }
  return step.value;
}
