import { resolve } from 'node:path';
import { DEFAULTS } from '../config/defaults.ts';
import { describeFileError } from '../config/file-error.ts';
import type { RecordOptions } from '../config/options.ts';
import { RECORD_VERSION, type RecordedCall } from '../config/record-format.ts';
import type { CallEvent } from './events.ts';
import { appendBatch, appendBatchAtExit, type Batch } from './record-file.ts';

const FLUSH_AFTER_MS = 1000;
/** Under the 512 KiB that Node writes at once, so the lines of two processes never interleave. */
const MAX_BATCH_BYTES = 256 * 1024;
/** Past this, the disk is not keeping up, and calls go unrecorded. */
const MAX_PENDING_BYTES = 16 * 1024 * 1024;
/** How long `flush` waits for a disk that doesn't answer. */
const FLUSH_PATIENCE_MS = 5000;

/** Where a dependency counts its calls that were not recorded. */
interface Tally {
  unrecorded: number;
}

class Lines implements Batch {
  bytes = 0;
  readonly tallies: Tally[] = [];
  private text = '';

  add(line: string, bytes: number, tally: Tally): void {
    this.text += line;
    this.bytes += bytes;
    this.tallies.push(tally);
  }

  take(): string {
    const { text } = this;
    this.text = '';
    return text;
  }
}

const recorders = new Map<string, Recorder>();

/** Writes calls to one file in the background. No call waits for it, and none fails because of it. */
export class Recorder {
  private readonly path: string;
  private maxBytes: number;
  private readonly pending: Lines[] = [];
  /** The last of `pending`, while it may still grow. */
  private filling: Lines | undefined;
  private pendingBytes = 0;
  private timer: NodeJS.Timeout | undefined;
  private written: Promise<void> = Promise.resolve();
  private failing = false;

  /** The one recorder of a file. Where dependencies that share it give different limits, the lowest holds. */
  static for(record: string | RecordOptions | undefined): Recorder | undefined {
    if (record === undefined) return undefined;
    const { path, maxBytes = DEFAULTS.recordMaxBytes }: RecordOptions =
      typeof record === 'string' ? { path: record } : record;
    if (recorders.size === 0) process.once('exit', () => Recorder.saveAll());
    const recorder = recorders.get(resolve(path)) ?? new Recorder(resolve(path), maxBytes);
    recorder.maxBytes = Math.min(recorder.maxBytes, maxBytes);
    recorders.set(recorder.path, recorder);
    return recorder;
  }

  private static saveAll(): void {
    for (const { path, pending, maxBytes } of recorders.values()) {
      try {
        for (const lines of pending) appendBatchAtExit(path, lines, maxBytes);
      } catch {
        // The process is ending, and a recording is not worth changing its exit code.
      }
    }
  }

  private constructor(path: string, maxBytes: number) {
    this.path = path;
    this.maxBytes = maxBytes;
  }

  /** Queues a call for writing. */
  record(call: CallEvent, cooldownMs: number, tally: Tally, forced = false): void {
    const line = `${JSON.stringify(toRecordedCall(call, cooldownMs, forced))}\n`;
    const bytes = Buffer.byteLength(line);
    const batchBytes = Math.min(MAX_BATCH_BYTES, this.maxBytes / 4);
    if (this.pendingBytes + bytes > MAX_PENDING_BYTES || bytes > batchBytes) {
      tally.unrecorded++;
      return;
    }
    if (this.filling !== undefined && this.filling.bytes + bytes > batchBytes) this.seal();
    if (this.filling === undefined) {
      this.filling = new Lines();
      this.pending.push(this.filling);
      this.timer = setTimeout(() => this.seal(), FLUSH_AFTER_MS).unref();
    }
    this.filling.add(line, bytes, tally);
    this.pendingBytes += bytes;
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

  private seal(): void {
    const lines = this.filling;
    if (lines === undefined) return;
    this.filling = undefined;
    clearTimeout(this.timer);
    this.written = this.written.then(() => this.write(lines));
  }

  private async write(lines: Lines): Promise<void> {
    try {
      await appendBatch(this.path, lines, this.maxBytes);
      this.failing = false;
    } catch (error) {
      for (const tally of lines.tallies) tally.unrecorded++;
      const warning = `Calls are not being recorded to ${this.path}: ${describeFileError(error)}`;
      if (!this.failing) process.emitWarning(warning, 'SwitchgearWarning');
      this.failing = true;
    }
    this.pending.shift();
    this.pendingBytes -= lines.bytes;
  }
}

function toRecordedCall(call: CallEvent, cooldownMs: number, forced: boolean): RecordedCall {
  return {
    v: RECORD_VERSION,
    timestamp: new Date(call.startedAtMs).toISOString(),
    dependency: call.dependency,
    operation: call.operation,
    key: call.key,
    duration_ms: Math.round(call.durationMs * 1000) / 1000,
    outcome: call.outcome,
    reason: call.reason,
    status: call.status,
    cooldown_ms: call.reason === 'circuit-open' ? cooldownMs : undefined,
    forced: forced || undefined,
  };
}
