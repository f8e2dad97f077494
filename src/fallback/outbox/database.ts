import { brandAcrossBuilds } from '../../config/brand.ts';

/** A value in a statement or a row. */
export type Cell = string | number | null;

/** One SQL statement, with `?` for each value and `NOW_MS` for the database's time in epoch milliseconds. */
export type Statement = readonly [sql: string, values: readonly Cell[]];

/**
 * Work on the database, as a generator that yields statements and is given their rows. That lets one text of each rule
 * serve SQLite, whose transactions must not pause, and PostgreSQL, whose must.
 */
export type Steps<Result> = Generator<Statement, Result, unknown[]>;

/** Runs a statement as part of some steps, and gives its rows. */
export function* query<Row = never>(sql: string, ...values: Cell[]): Steps<Row[]> {
  return (yield [sql, values]) as Row[];
}

/** What an outbox needs of SQLite or PostgreSQL. Each call ends within the outbox's timeout, or rejects with an `OutboxError`. */
export interface Database {
  read<Result>(steps: () => Steps<Result>): Promise<Result>;
  /** Runs the steps as one transaction, while no other process writes, and resolves once that is on disk. */
  write<Result>(steps: () => Steps<Result>): Promise<Result>;
  close(): Promise<void>;
}

/** An outbox's store can't be opened, read or written. The message names it, the cause and the way out. */
export class OutboxError extends Error {
  override readonly name: string = 'OutboxError';
  readonly code = 'OUTBOX_UNAVAILABLE';
  /** Whether the change may have been stored all the same, as when a connection is lost in mid-commit. */
  readonly mayBeStored: boolean;

  constructor(message: string, { cause, mayBeStored = false }: { cause?: unknown; mayBeStored?: boolean } = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.mayBeStored = mayBeStored;
  }
}

brandAcrossBuilds(OutboxError, 'OutboxError');

/** Whether a store's address is PostgreSQL's. It is here because the command must know before it loads a driver. */
export function isPostgresUrl(address: unknown): boolean {
  return typeof address === 'string' && /^postgres(?:ql)?:\/\//.test(address);
}
