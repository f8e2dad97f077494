import { LeftOut, LogError, type LogFormat, type LogOptions, type LogText, type Unreadable } from './log-format.ts';

/**
 * When rows with the same fault stop the reading: `manyRows` of them, or `fewRows` if that is `share` of the calls. So
 * many are a kind of call, such as the timeouts, and skipping them would bias the result.
 */
const RECURRING = { fewRows: 5, share: 0.01, manyRows: 20 };
const SKIP = '--skip-unreadable';

/** Counts what became of one file's rows, and decides whether its calls can be trusted. */
export class ParseStats {
  skipped = 0;
  private calls = 0;
  private stray = 0;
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

  addCall(line: number, unfinished: boolean): void {
    this.calls++;
    if (!unfinished) return;
    this.text.warn(
      `${this.text.path}:${line}: this last row has no line end; if the file is truncated, its last cell may be cut`,
    );
  }

  addOther(reading: Unreadable | LeftOut, line: number, unfinished: boolean): void {
    if (reading instanceof LeftOut) this.leftOut.set(reading, (this.leftOut.get(reading) ?? 0) + 1);
    else this.addUnreadable(reading, line, unfinished);
  }

  /** Throws unless the file gave calls worth using, and warns of the rows that gave none. */
  finish({ whenEmpty }: LogFormat): void {
    const { calls, skipped } = this;
    const { path, warn } = this.text;
    for (const [why, { rows, line }] of this.options.skipUnreadable ? [] : this.recurring) {
      if (rows < Math.min(RECURRING.manyRows, Math.max(RECURRING.fewRows, calls * RECURRING.share))) continue;
      throw new LogError(`${path}:${line}: ${why} (${rows} rows are like this; ${SKIP} leaves them out)`);
    }
    if (skipped - this.stray > calls && !(calls > 0 && this.options.skipUnreadable)) {
      throw new LogError(`${this.firstFault} (${skipped} of ${skipped + calls} rows can't be read)`);
    }
    const leftOut = [...this.leftOut].map(([{ what }, count]) => `left out ${count} ${what}`);
    if (calls === 0) {
      const advice = whenEmpty ?? 'if it is truncated, export it again';
      throw new NoCalls(`${path}: it has no calls${leftOut.map((what) => ` (${what})`).join('')}; ${advice}`);
    }
    for (const what of leftOut) warn(`${path}: ${what}`);
    if (skipped > 0)
      warn(`skipped ${skipped} unreadable ${skipped === 1 ? 'row' : 'rows'}; the first is ${this.first}`);
  }

  private addUnreadable({ why, scope }: Unreadable, line: number, unfinished: boolean): void {
    const { recurring } = this;
    const where = `${this.text.path}:${line}`;
    if (scope === 'log') throw new LogError(`${where}: ${why}`);
    this.skipped++;
    this.first ||= `${where}: ${why}`;
    if (scope === 'stray') this.stray++;
    else this.firstFault ||= `${where}: ${why}`;
    if (unfinished && !this.options.skipUnreadable && this.calls > 0 && this.skipped - this.stray <= this.calls) {
      const fix = `copy it again, or add ${SKIP} to use the rows before this one`;
      throw new LogError(`${where}: the file looks truncated: it ends in the middle of a row; ${fix}`);
    }
    if (scope === 'recurring' && (recurring.size < 1000 || recurring.has(why))) {
      const seen = recurring.get(why) ?? { rows: 0, line };
      recurring.set(why, { ...seen, rows: seen.rows + 1 });
    }
  }
}

/** Thrown for a valid file with no calls in it. `readLogs` makes it a warning if another file has calls. */
export class NoCalls extends LogError {}
