import type { ConnectionOptions } from 'node:tls';
import { ConfigError } from '../config/error.ts';
import { quote } from '../config/fields.ts';
import { type Outbox, type OutboxOptions, StoredOutbox } from './outbox.ts';
import { isPostgresUrl } from './store/database.ts';
import { PostgresDatabase } from './store/postgres-database.ts';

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

/** The options of `postgresOutbox()`. */
export interface PostgresOutboxOptions extends OutboxOptions {
  /** False refuses a database that holds no outbox yet. */
  create?: boolean | undefined;
  /** The schema for its tables, which is made if need be. Give each service that shares a database its own. */
  schema?: string | undefined;
}

/** PostgreSQL would cut a longer name short, and two services might then share a schema. */
const MAX_NAME_BYTES = 63;

/** Opens the outbox in a PostgreSQL database. It connects on first use, and then makes its tables unless `create` is false. */
export function postgresOutbox(connection: string | PostgresConnection, options: PostgresOutboxOptions = {}): Outbox {
  if (!isPostgresUrl(connection) && Object.getPrototypeOf(connection ?? '') !== Object.prototype) {
    // The value is not quoted: it may hold a password.
    throw new ConfigError(
      "postgresOutbox(): give a URL such as 'postgres://db.internal/shop', or pg's connection options",
    );
  }
  const config = typeof connection === 'string' ? { connectionString: connection } : connection;
  if ('schema' in config) {
    throw new ConfigError(
      "postgresOutbox(): schema goes in the second argument, as in postgresOutbox(url, { schema: 'shop' })",
    );
  }
  const { create = true, schema, ...rest } = options;
  const isName = typeof schema === 'string' && /^\P{Cc}+$/u.test(schema) && Buffer.byteLength(schema) <= MAX_NAME_BYTES;
  if (schema !== undefined && !isName) {
    throw new ConfigError(
      `postgresOutbox(): schema is ${quote(schema)}; give a name of up to ${MAX_NAME_BYTES} bytes, such as 'shop'`,
    );
  }
  return new StoredOutbox(
    'postgresOutbox()',
    rest,
    (timeoutMs) => new PostgresDatabase(config, { timeoutMs, create, schema }),
  );
}
