import { chmodSync, existsSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { describeFileError } from '../../config/file-error.ts';
import { type Database, query, type Steps } from './database.ts';
import { createTables, FORMAT_TABLE, isOutdated, migrate } from './format.ts';
import { OutboxError } from './outbox-error.ts';

const NOW_MS = "CAST(unixepoch('subsec') * 1000 AS INTEGER)";
const CAUSES: Readonly<Record<string, string>> = {
  SQLITE_BUSY: 'another process has kept it locked; end that transaction',
  SQLITE_FULL: 'the disk is full; free some space',
  SQLITE_READONLY: "it can't be written; check who owns it and its folder",
  SQLITE_CANTOPEN: "it can't be opened; check that it is a file, and who owns it and its folder",
  SQLITE_NOTADB: 'it is no SQLite file; give the outbox a file of its own',
};

/** An outbox's tables in a SQLite file. SQLite takes one writer at a time, so it has no use for named locks. */
export class SqliteDatabase implements Database {
  private readonly path: string;
  private readonly timeoutMs: number;
  private readonly connection: Sqlite.Database;
  private readonly statements = new Map<string, Sqlite.Statement>();
  private readonly inode: number;
  private hasWritten = false;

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

  write<Result>(_locks: readonly string[], steps: () => Steps<Result>): Promise<Result> {
    return this.whenFree(() => {
      // SQLite would go on writing to a file that has been deleted, and all of it would go with the process.
      if (statSync(this.path, { throwIfNoEntry: false })?.ino !== this.inode) {
        throw new OutboxError(`${this.path}: it was deleted or replaced while in use; restart the service`);
      }
      this.hasWritten = true;
      return this.transact(steps);
    });
  }

  async close(): Promise<void> {
    // If another process keeps the file busy, this is left to that one's `close`.
    if (this.hasWritten) await this.whenFree(() => this.eraseDeleted()).catch(() => {});
    this.connection.close();
  }

  /** Deleted writes are blanked in the file, but the write-ahead log keeps old copies of their pages until it is emptied. */
  private eraseDeleted(): void {
    const { connection } = this;
    // An empty outbox is rebuilt at no cost. That gives its space back, and wipes what format 1.0 left in free pages.
    if (connection.prepare('SELECT 1 FROM switchgear_outbox').get() === undefined) connection.exec('VACUUM');
    const [{ busy }] = connection.pragma('wal_checkpoint(TRUNCATE)') as [{ busy: number }];
    if (busy) throw new Sqlite.SqliteError('the log is in use', 'SQLITE_BUSY');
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
    const outdated = this.run(isOutdated(path));
    this.useWal();
    // Every commit reaches the disk, past the drive's own cache on macOS too. A deleted write is overwritten with zeros.
    connection.exec('PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON');
    if (outdated) {
      this.transact(function* () {
        // Another process may have done it meanwhile.
        if (yield* isOutdated(path)) yield* migrate();
      });
    }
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

/**
 * Creates the file for its owner alone; SQLite gives its WAL and shared-memory files the same mode. An existing file is
 * not opened, because closing any descriptor of it would drop this process's POSIX locks.
 */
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
