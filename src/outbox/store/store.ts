import { setImmediate as nextTurn } from 'node:timers/promises';
import { formatDuration } from '../../config/duration.ts';
import { optionalBuiltin } from '../../config/host.ts';
import type { Database, Steps } from './database.ts';
import { OutboxError } from './outbox-error.ts';
import { hasShards, mergeShards, Sizes } from './sizes.ts';

const { performance = globalThis.performance } = optionalBuiltin<typeof import('node:perf_hooks')>('node:perf_hooks');

/** A transaction takes no more changes past either limit, so that the event loop and other processes soon get their turn. */
const MAX_BATCH = { changes: 100, ms: 50 };

interface Change {
  readonly locks: readonly string[];
  readonly steps: (sizes: Sizes) => Steps<unknown>;
  readonly askedAtMs: number;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** An outbox's database, with group commit: the changes that arrive during one transaction all go into the next. */
export class Store {
  private readonly database: Database;
  private readonly timeoutMs: number;
  private changes: Change[] = [];
  private running: Promise<void> | undefined;
  private closed = false;
  private hasWritten = false;

  constructor(database: Database, timeoutMs: number) {
    this.database = database;
    this.timeoutMs = timeoutMs;
  }

  read<Result>(steps: () => Steps<Result>): Promise<Result> {
    return this.closed ? closedAlready() : this.database.read(steps);
  }

  /** Makes a change under the given locks, which are named in `locks.ts`. It resolves once the change is on disk. */
  write<Result>(locks: readonly string[], steps: (sizes: Sizes) => Steps<Result>): Promise<Result> {
    if (this.closed) return closedAlready();
    return new Promise((resolve, reject) => {
      this.changes.push({ locks, steps, askedAtMs: performance.now(), resolve, reject });
      this.running ??= this.run();
    });
  }

  /** Merges the sharded counts, if there are any. It is a transaction of its own, so that it holds no other lock. */
  async mergeCounts(): Promise<void> {
    const { database } = this;
    if (database.concurrency && (await database.read(hasShards))) await database.write(['counts'], mergeShards);
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.running;
    // If this fails, the next process to open the store does it.
    if (this.hasWritten) await this.mergeCounts().catch(() => {});
    await this.database.close();
  }

  private async run(): Promise<void> {
    while (this.changes.length > 0) {
      await nextTurn();
      const batch = this.changes.splice(0, MAX_BATCH.changes);
      try {
        const locks = batch.flatMap((change) => change.locks);
        const results = await this.database.write(locks, () => runInTime(batch, new Sizes(this.database.concurrency)));
        this.hasWritten = true;
        this.changes.unshift(...batch.slice(results.length));
        for (const [index, result] of results.entries()) batch[index]?.resolve(result);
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

/** Runs as many of the changes as there is time for, and gives their results. */
function* runInTime(changes: readonly Change[], sizes: Sizes): Steps<unknown[]> {
  const untilMs = performance.now() + MAX_BATCH.ms;
  const results: unknown[] = [];
  for (const { steps } of changes) {
    results.push(yield* steps(sizes));
    if (performance.now() > untilMs) break;
  }
  yield* sizes.save();
  return results;
}

function closedAlready(): Promise<never> {
  return Promise.reject(new OutboxError('the outbox is closed; close it after the dependencies that use it'));
}
