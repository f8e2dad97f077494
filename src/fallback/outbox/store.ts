import { performance } from 'node:perf_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { formatDuration } from '../../config/duration.ts';
import { type Database, OutboxError, type Steps } from './database.ts';
import { Sizes } from './sizes.ts';

/** Enough to spread the cost of a commit thin, and few enough that other processes soon get their turn. */
const MAX_BATCH = 100;

interface Change {
  readonly steps: (sizes: Sizes) => Steps<unknown>;
  readonly askedAtMs: number;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** An outbox's database. Changes share commits: all that are asked for during one go into the next. */
export class Store {
  private readonly database: Database;
  private readonly timeoutMs: number;
  private changes: Change[] = [];
  private running: Promise<void> | undefined;
  private closed = false;

  constructor(database: Database, timeoutMs: number) {
    this.database = database;
    this.timeoutMs = timeoutMs;
  }

  read<Result>(steps: () => Steps<Result>): Promise<Result> {
    return this.closed ? closedAlready() : this.database.read(steps);
  }

  write<Result>(steps: (sizes: Sizes) => Steps<Result>): Promise<Result> {
    if (this.closed) return closedAlready();
    return new Promise((resolve, reject) => {
      this.changes.push({ steps, askedAtMs: performance.now(), resolve, reject });
      this.running ??= this.run();
    });
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.running;
    await this.database.close();
  }

  private async run(): Promise<void> {
    while (this.changes.length > 0) {
      await nextTurn();
      const batch = this.changes.splice(0, MAX_BATCH);
      try {
        const results = await this.database.write(function* () {
          const each: unknown[] = [];
          const sizes = new Sizes();
          for (const { steps } of batch) each.push(yield* steps(sizes));
          yield* sizes.save();
          return each;
        });
        for (const [index, { resolve }] of batch.entries()) resolve(results[index]);
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
      this.refuseOverdue();
    }
    this.running = undefined;
  }

  /** Behind a store that hangs, callers would otherwise wait one timeout for every batch ahead of them. */
  private refuseOverdue(): void {
    const firstInTime = this.changes.findIndex(({ askedAtMs }) => performance.now() - askedAtMs < this.timeoutMs);
    for (const { reject } of this.changes.splice(0, firstInTime < 0 ? this.changes.length : firstInTime)) {
      reject(new OutboxError(`the outbox's store is over ${formatDuration(this.timeoutMs)} behind; check its health`));
    }
  }
}

function closedAlready(): Promise<never> {
  return Promise.reject(new OutboxError('the outbox is closed; close it after the dependencies that use it'));
}
