import { resolve } from 'node:path';
import { ConfigError } from '../config/error.ts';
import { quote } from '../config/fields.ts';
import { type Outbox, type OutboxOptions, StoredOutbox } from './outbox.ts';
import { SqliteDatabase } from './store/sqlite-database.ts';

/** Opens the outbox in a SQLite file. A new file is made, readable by its owner alone, unless `create` is false. */
export function sqliteOutbox(path: string, options: OutboxOptions & { create?: boolean | undefined } = {}): Outbox {
  if (typeof path !== 'string' || path.trim() === '' || path === ':memory:' || path.includes('://')) {
    const shown = typeof path === 'string' && path.includes('://') ? 'a URL' : quote(path);
    throw new ConfigError(
      `sqliteOutbox(): the path is ${shown}; give a file on a disk that lasts, such as 'outbox.db'`,
    );
  }
  const { create = true, ...rest } = options;
  return new StoredOutbox('sqliteOutbox()', rest, (timeoutMs) => new SqliteDatabase(resolve(path), timeoutMs, create));
}
