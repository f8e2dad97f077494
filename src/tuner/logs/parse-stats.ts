import { grpcMethodOf } from './fields/operation-name.ts';
import {
  type LeftOut,
  LogError,
  type LogFormat,
  type LoggedCall,
  type LogOptions,
  type LogText,
  type Readings,
  Unreadable,
} from './log-format.ts';

/**
 * When rows with the same fault stop the reading: `manyRows` of them, or `fewRows` if that is `share` of the calls. So
 * many are a kind of call, such as the timeouts, and skipping them would bias the result.
 */
const RECURRING = { fewRows: 5, share: 0.01, manyRows: 20 };
const SKIP = '--skip-unreadable';

/** Counts what became of one file's rows, and decides whether its calls can be trusted. */
export class ParseStats {
  private unreadable = 0;
  private calls = 0;
  private stray = 0;
  /** The line of a last row that was cut. */
  private cutLine: number | undefined;
  private hasGrpcStatus = false;
  private hasGrpcCalls = false;
  private first = '';
  private firstFault = '';
  private readonly recurring = new Map<string, { rows: number; line: number }>();
  private readonly leftOut = new Map<LeftOut, number>();
  private readonly text: LogText;
  private readonly options: LogOptions;

  constructor(text: LogText, options: LogOptions) {
    this.text = text;
    this.options = options;
  }

  /** The rows that gave no call, though they may have been one. */
  get skipped(): number {
    return this.unreadable + Number(this.cutLine !== undefined);
  }

  addCall({ status, grpcStatus, action, operation }: LoggedCall): void {
    this.calls++;
    if (grpcStatus) this.hasGrpcStatus = true;
    else if (!this.hasGrpcCalls && status === '200' && operation && !action?.startsWith('GET'))
      this.hasGrpcCalls = grpcMethodOf(operation) !== undefined;
  }

  addLeftOut(kind: LeftOut): void {
    this.leftOut.set(kind, (this.leftOut.get(kind) ?? 0) + 1);
  }

  /** Leaves out a last row that was cut. If no call came before it, a fault of the whole log is the likelier cause. */
  addCut(readings: Readings, line: number): void {
    if (readings instanceof Unreadable && readings.scope === 'log' && this.calls === 0)
      this.addUnreadable(readings, line);
    this.cutLine = line;
  }

  /** Throws unless the file gave calls worth using, and warns of the rows that gave none. */
  finish({ whenEmpty, grpcAdvice = 'log grpc-status too, or give traces' }: LogFormat): void {
    const { calls, unreadable, cutLine } = this;
    const { path, warn } = this.text;
    const fault = this.fault();
    if (fault !== undefined) {
      if (calls === 0 || !this.options.skipUnreadable) throw new LogError(fault);
      this.text.flagMattered('skipUnreadable');
    }
    const leftOut = [...this.leftOut].map(([{ what }, count]) => `left out ${count} ${what}`);
    if (calls === 0) {
      const usual = whenEmpty ?? 'if it is truncated, export it again';
      const advice =
        cutLine === undefined || leftOut.length > 0 ? usual : `it ends in the middle of a row, on line ${cutLine}`;
      throw new NoCalls(`${path}: it has no calls${leftOut.map((what) => ` (${what})`).join('')}; ${advice}`);
    }
    for (const what of leftOut) warn(`${path}: ${what}`);
    if (unreadable > 0)
      warn(`skipped ${unreadable} unreadable ${unreadable === 1 ? 'row' : 'rows'}; the first is ${this.first}`);
    if (cutLine !== undefined)
      warn(`${path}:${cutLine}: left out the last row, which looks cut off, as in a log that is still being written`);
    if (this.hasGrpcCalls && !this.hasGrpcStatus)
      warn(`${path}: it has gRPC calls but no gRPC status, and a failed one is an HTTP 200 too; ${grpcAdvice}`);
  }

  addUnreadable({ why, scope }: Unreadable, line: number): void {
    const { recurring } = this;
    const where = `${this.text.path}:${line}`;
    if (scope === 'log') throw new LogError(`${where}: ${why}`);
    this.unreadable++;
    this.first ||= `${where}: ${why}`;
    if (scope === 'stray') this.stray++;
    else this.firstFault ||= `${where}: ${why}`;
    if (scope === 'recurring' && (recurring.size < 1000 || recurring.has(why))) {
      const seen = recurring.get(why) ?? { rows: 0, line };
      recurring.set(why, { ...seen, rows: seen.rows + 1 });
    }
  }

  /** Why the rows that were read can't stand for the whole file, if they can't. */
  private fault(): string | undefined {
    const { calls, unreadable } = this;
    for (const [why, { rows, line }] of this.recurring) {
      if (rows < Math.min(RECURRING.manyRows, Math.max(RECURRING.fewRows, calls * RECURRING.share))) continue;
      return `${this.text.path}:${line}: ${why} (${rows} rows are like this${calls > 0 ? `; ${SKIP} leaves them out` : ''})`;
    }
    if (unreadable - this.stray <= calls) return undefined;
    return `${this.firstFault} (${unreadable} of ${unreadable + calls} rows can't be read)`;
  }
}

/** Thrown for a valid file with no calls in it. `readLogs` makes it a warning if another file has calls. */
export class NoCalls extends LogError {}
