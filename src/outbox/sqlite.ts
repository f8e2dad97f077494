import { chmodSync, existsSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { ConfigError } from '../config/error.ts';
import { quote } from '../config/fields.ts';
import { describeFileError } from '../config/file-error.ts';
import { type Database, OutboxError, query, type Steps } from './database.ts';
import { type Outbox, type OutboxOptions, StoredOutbox } from './outbox.ts';
import { checkVersion, createTables, FORMAT_TABLE } from './tables.ts';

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

const NOW_MS = "CAST(unixepoch('subsec') * 1000 AS INTEGER)";
const CAUSES: Readonly<Record<string, string>> = {
  SQLITE_BUSY: 'another process has kept it locked; end that transaction',
  SQLITE_FULL: 'the disk is full; free some space',
  SQLITE_READONLY: "it can't be written; check who owns it and its folder",
  SQLITE_CANTOPEN: "it can't be opened; check that it is a file, and who owns it and its folder",
  SQLITE_NOTADB: 'it is no SQLite file; give the outbox a file of its own',
};

class SqliteDatabase implements Database {
  private readonly path: string;
  private readonly timeoutMs: number;
  private readonly connection: Sqlite.Database;
  private readonly statements = new Map<string, Sqlite.Statement>();
  private readonly inode: number;

  constructor(path: string, timeoutMs: number, create: boolean) {
    this.path = path;
    this.timeoutMs = timeoutMs;
    let connection: Sqlite.Database | undefined;
    try {
      if (create) createFile(path);
      this.inode = statSync(path).ino;
      connection = new Sqlite(path, { fileMustExist: true, timeout: timeoutMs });
      this.connection = connection;
      this.prepare(create);
    } catch (error) {
      connection?.close();
      throw this.failure(error);
    }
  }

  read<Result>(steps: () => Steps<Result>): Promise<Result> {
    return this.whenFree(() => this.run(steps()));
  }

  write<Result>(steps: () => Steps<Result>): Promise<Result> {
    return this.whenFree(() => {
      // SQLite would go on writing to a file that has been deleted, and all of it would go with the process.
      if (statSync(this.path, { throwIfNoEntry: false })?.ino !== this.inode) {
        throw new OutboxError(`${this.path}: it was deleted or replaced while in use; restart the service`);
      }
      return this.transact(steps);
    });
  }

  async close(): Promise<void> {
    this.connection.close();
  }

  private prepare(create: boolean): void {
    const { connection, path } = this;
    const tables = (): unknown[] =>
      connection.prepare("SELECT name FROM sqlite_master WHERE type = 'table'").pluck().all();
    const found = tables();
    if (!found.includes(FORMAT_TABLE)) {
      if (found.length > 0 || !create)
        throw new OutboxError(`${path}: it holds no outbox; give the outbox a file of its own`);
      chmodSync(path, 0o600);
      this.transact(function* () {
        if (!tables().includes(FORMAT_TABLE)) yield* createTables('INTEGER PRIMARY KEY AUTOINCREMENT');
      });
    }
    this.run(checkVersion(path));
    this.useWal();
    // Every commit reaches the disk, past the drive's own cache on macOS too. A deleted write is blanked where that costs no I/O.
    connection.exec('PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = FAST');
    // SQLite's own wait for a lock would stop the event loop.
    connection.pragma('busy_timeout = 0');
  }

  /** This change of mode doesn't wait for a lock as other statements do, and processes often start together. */
  private useWal(): void {
    const untilMs = performance.now() + this.timeoutMs;
    while (true) {
      try {
        this.connection.pragma('journal_mode = WAL');
        return;
      } catch (error) {
        if (!isBusy(error) || performance.now() > untilMs) throw error;
      }
    }
  }

  private async whenFree<Result>(action: () => Result): Promise<Result> {
    const untilMs = performance.now() + this.timeoutMs;
    while (true) {
      try {
        return action();
      } catch (error) {
        if (!isBusy(error) || performance.now() > untilMs) throw this.failure(error);
      }
      await sleep(1);
    }
  }

  private transact<Result>(steps: () => Steps<Result>): Result {
    this.run(query('BEGIN IMMEDIATE'));
    try {
      const result = this.run(steps());
      this.run(query('COMMIT'));
      return result;
    } finally {
      if (this.connection.inTransaction) this.run(query('ROLLBACK'));
    }
  }

  private run<Result>(steps: Steps<Result>): Result {
    let step = steps.next([]);
    while (!step.done) {
      const [sql, values] = step.value;
      let statement = this.statements.get(sql);
      if (statement === undefined) {
        statement = this.connection.prepare(sql.replaceAll('NOW_MS', NOW_MS));
        this.statements.set(sql, statement);
      }
      if (!statement.reader) statement.run(values);
      step = steps.next(statement.reader ? statement.all(values) : []);
    }
    return step.value;
  }

  private failure(cause: unknown): OutboxError {
    if (cause instanceof OutboxError) return cause;
    const code = String((cause as { code?: unknown }).code);
    const problem = CAUSES[code.split('_', 2).join('_')] ?? describeFileError(cause);
    return new OutboxError(`${this.path}: ${problem}`, { cause, mayBeStored: code === 'SQLITE_IOERR_FSYNC' });
  }
}

/** SQLite gives its side files the mode of this one. A file that is there is not opened: closing it would drop our locks. */
function createFile(path: string): void {
  if (existsSync(path)) return;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  try {
    writeFileSync(path, '', { flag: 'wx', mode: 0o600 });
  } catch (error) {
    if (!existsSync(path)) throw error;
  }
}

function isBusy(error: unknown): boolean {
  return error instanceof Sqlite.SqliteError && error.code.startsWith('SQLITE_BUSY');
}
