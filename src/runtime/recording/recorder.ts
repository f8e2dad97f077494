import { resolve } from 'node:path';
import { DEFAULTS } from '../../config/defaults.ts';
import { describeFileError } from '../../config/file-error.ts';
import type { DependencyOptions } from '../../config/options.ts';
import type { CallEvent } from '../telemetry/events.ts';
import { appendBatch, appendBatchAtExit } from './record-file.ts';
import { RecordLines, recordLine } from './record-lines.ts';

const FLUSH_AFTER_MS = 1000;
/** A batch stays under the 512 KiB that Node writes at once, even with one more line this long. So processes' lines never mix. */
const FULL_BATCH_BYTES = 250 * 1024;
/** Past this, the disk is not keeping up, and calls go unrecorded. */
const MAX_PENDING_BYTES = 16 * 1024 * 1024;
/** How long `flush` waits for a disk that doesn't answer. */
const FLUSH_PATIENCE_MS = 5000;

/** Where a dependency counts its calls that were not recorded. */
interface DropCounter {
  unrecorded: number;
}

/** The lines that are written in one go, and whose call each is. */
interface Pending {
  readonly lines: RecordLines;
  readonly dropCounters: DropCounter[];
}

const recorders = new Map<string, Recorder>();

/** Writes calls to one file in the background. No call waits for it, and none fails because of it. */
export class Recorder {
  private readonly path: string;
  private maxBytes: number = DEFAULTS.recordMaxBytes;
  /** How many dependencies give each limit. */
  private readonly limits = new Map<number, number>();
  private readonly pending: Pending[] = [];
  /** The last of `pending`, while it may still grow. */
  private filling: Pending | undefined;
  private pendingBytes = 0;
  private timer: NodeJS.Timeout | undefined;
  private written: Promise<void> = Promise.resolve();
  private failing = false;

  /** The one recorder of a file. Where dependencies that share it give different limits, the lowest holds. */
  static for(record: DependencyOptions['record']): Recorder | undefined {
    if (record === undefined) return undefined;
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

  /** Takes back the limit of options that were given to `for`. */
  forget(record: DependencyOptions['record']): void {
    this.countLimit(record, -1);
  }

  /** Queues a call for writing. */
  record(call: CallEvent, cooldownMs: number, dropCounter: DropCounter): void {
    const line = recordLine(call, cooldownMs);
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
      const patience = setTimeout(done, FLUSH_PATIENCE_MS);
      void this.written.then(() => {
        clearTimeout(patience);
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
