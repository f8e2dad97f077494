/** A value in a statement or a row. */
export type Cell = string | number | null;

/** One SQL statement, with `?` for each value and `NOW_MS` for the database's time in epoch milliseconds. */
export type Statement = readonly [sql: string, values: readonly Cell[]];

/**
 * Work on the database, as a generator that yields statements and is given their rows. SQLite's driver is synchronous
 * and PostgreSQL's is not, and a generator lets the same code run on both.
 */
export type Steps<Result> = Generator<Statement, Result, unknown[]>;

/** Runs a statement as part of some steps, and gives its rows. */
export function* query<Row = never>(sql: string, ...values: Cell[]): Steps<Row[]> {
  return (yield [sql, values]) as Row[];
}

/** What a database has if several processes can write to it at once. SQLite has only ever one writer. */
export interface Concurrency {
  /** The row of counts that this process updates, so that it doesn't wait for the others. See `sizes.ts`. */
  readonly shard: number;
  /** Takes one more lock, until the end of the transaction. */
  lock(name: string): Steps<void>;
}

/** What an outbox needs of SQLite or PostgreSQL. Each call ends within the outbox's timeout, or rejects with an `OutboxError`. */
export interface Database {
  readonly concurrency?: Concurrency;
  read<Result>(steps: () => Steps<Result>): Promise<Result>;
  /**
   * Runs the steps as one transaction, and resolves once that is on disk. No other transaction that names one of the
   * same locks runs meanwhile.
   */
  write<Result>(locks: readonly string[], steps: () => Steps<Result>): Promise<Result>;
  close(): Promise<void>;
}

/** Whether a store's address is PostgreSQL's. It is here because the command must know before it loads a driver. */
export function isPostgresUrl(address: unknown): boolean {
  return typeof address === 'string' && /^postgres(?:ql)?:\/\//.test(address);
}
