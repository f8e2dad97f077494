import { resolve } from 'node:path';
import { DEFAULTS } from '../../config/defaults.ts';
import { describeFileError } from '../../config/file-error.ts';
import { refuseOnWorkerd } from '../../config/host.ts';
import type { DependencyOptions } from '../../config/options.ts';
import type { Detail } from '../../core/verdict.ts';
import type { CallEvent } from '../telemetry/events.ts';
import { appendBatch, appendBatchAtExit } from './record-file.ts';
import { RecordLines, recordLine } from './record-lines.ts';

const FLUSH_AFTER_MS = 1000;
/**
 * A batch is written once it has this many bytes. Even with one more line this long, it stays under the 512 KiB that
 * Node writes in one system call, so the lines of several processes never interleave.
 */
const FULL_BATCH_BYTES = 250 * 1024;
/** Past this, the disk is not keeping up, and calls go unrecorded. */
const MAX_PENDING_BYTES = 16 * 1024 * 1024;
/** How long `flush` waits for a disk that doesn't answer. */
const FLUSH_TIMEOUT_MS = 5000;

/** Where a dependency counts its calls that were not recorded. */
interface DropCounter {
  unrecorded: number;
}

/** A batch of lines, and for each line the counter to raise if the batch can't be written. */
interface Pending {
  readonly lines: RecordLines;
  readonly dropCounters: DropCounter[];
}

const recorders = new Map<string, Recorder>();

/** Writes calls to one file in the background. No call waits for it, and none fails because of it. */
export class Recorder {
  private readonly path: string;
  private maxBytes: number = DEFAULTS.recordMaxBytes;
  /** For each value of `maxBytes`, how many dependencies ask for it. */
  private readonly limits = new Map<number, number>();
  private readonly pending: Pending[] = [];
  /** The last of `pending`, while it may still grow. */
  private filling: Pending | undefined;
  private pendingBytes = 0;
  private timer: NodeJS.Timeout | undefined;
  private written: Promise<void> = Promise.resolve();
  private failing = false;

  /**
   * The recorder of a file, shared by all dependencies that name it. If their `maxBytes` differ, the lowest applies.
   */
  static for(record: DependencyOptions['record']): Recorder | undefined {
    if (record === undefined) return undefined;
    refuseOnWorkerd('record', "log each 'call' event instead");
    const path = resolve(typeof record === 'string' ? record : record.path);
    if (recorders.size === 0) process.once('exit', () => Recorder.saveAll());
    const recorder = recorders.get(path) ?? new Recorder(path);
    recorders.set(path, recorder);
    recorder.countLimit(record, 1);
    return recorder;
  }

  private static saveAll(): void {
    for (const { path, pending, maxBytes } of recorders.values()) {
      try {
        for (const { lines } of pending) appendBatchAtExit(path, lines, maxBytes);
      } catch {
        // The process is ending, and a recording is not worth changing its exit code.
      }
    }
  }

  private constructor(path: string) {
    this.path = path;
  }

  /** Withdraws the `maxBytes` of options that were passed to `for`. */
  forget(record: DependencyOptions['record']): void {
    this.countLimit(record, -1);
  }

  /** Queues a call for writing. */
  record(call: CallEvent, cooldownMs: number, dropCounter: DropCounter, detail?: Detail): void {
    const line = recordLine(call, cooldownMs, detail);
    const bytes = Buffer.byteLength(line);
    const fullBytes = Math.min(FULL_BATCH_BYTES, this.maxBytes / 8);
    if (bytes > fullBytes || this.pendingBytes + FULL_BATCH_BYTES > MAX_PENDING_BYTES) {
      dropCounter.unrecorded++;
      return;
    }
    const { lines, dropCounters } = this.filling ?? this.startBatch();
    lines.add(line, bytes);
    dropCounters.push(dropCounter);
    this.pendingBytes += bytes;
    if (lines.bytes >= fullBytes) this.seal();
  }

  /** Resolves once all calls so far are written or given up, or the disk has stalled. */
  flush(): Promise<void> {
    this.seal();
    return new Promise((done) => {
      const timer = setTimeout(done, FLUSH_TIMEOUT_MS);
      void this.written.then(() => {
        clearTimeout(timer);
        done();
      });
    });
  }

  private countLimit(record: DependencyOptions['record'], change: 1 | -1): void {
    const { limits } = this;
    const limit = (typeof record === 'object' ? record.maxBytes : undefined) ?? DEFAULTS.recordMaxBytes;
    const count = (limits.get(limit) ?? 0) + change;
    if (count === 0) limits.delete(limit);
    else limits.set(limit, count);
    if (limits.size > 0) this.maxBytes = Math.min(...limits.keys());
  }

  private startBatch(): Pending {
    this.filling = { lines: new RecordLines(), dropCounters: [] };
    this.pending.push(this.filling);
    this.timer = setTimeout(() => this.seal(), FLUSH_AFTER_MS).unref();
    return this.filling;
  }

  private seal(): void {
    const batch = this.filling;
    if (batch === undefined) return;
    this.filling = undefined;
    clearTimeout(this.timer);
    this.written = this.written.then(() => this.write(batch));
  }

  private async write({ lines, dropCounters }: Pending): Promise<void> {
    try {
      await appendBatch(this.path, lines, this.maxBytes);
      this.failing = false;
    } catch (error) {
      for (const dropCounter of dropCounters) dropCounter.unrecorded++;
      const warning = `Calls are not being recorded to ${this.path}: ${describeFileError(error)}`;
      if (!this.failing) process.emitWarning(warning, 'SwitchgearWarning');
      this.failing = true;
    }
    this.pending.shift();
    this.pendingBytes -= lines.bytes;
  }
}
