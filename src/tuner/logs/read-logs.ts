import { resolve } from 'node:path';
import { at, CODE, type Trace, TraceBuilder } from '../trace.ts';
import { csv } from './formats/csv.ts';
import { jmeterCsv } from './formats/jmeter-csv.ts';
import { jsonLines } from './formats/json-lines.ts';
import { recorded } from './formats/recorded.ts';
import { LogError, type LogFormat, type LoggedCall, type LogOptions, type LogText, Unreadable } from './log-format.ts';
import { withLogText } from './text.ts';

/** Every format, the more particular before the more general. */
const FORMATS: readonly LogFormat[] = [recorded, jsonLines, jmeterCsv, csv];

const MAX_DEPENDENCIES = 1000;
const MAX_CALLS = 50_000_000;
const MAX_NAME_LENGTH = 500;
/** The same fault in this many rows, and in one of every hundred, is a kind of call and no accident. */
const RECURRING_ROWS = 3;
const RECURRING_SHARE = 0.01;

/** The calls in some logs. */
export interface Logs {
  /** Each dependency's calls, the busiest first. */
  readonly traces: ReadonlyMap<string, Trace>;
  /** The rows that could not be read. */
  readonly skipped: number;
  readonly warnings: readonly string[];
}

/** Reads logs of any known format, in any order. Throws a `LogError` for one that can't be used. */
export async function readLogs(paths: readonly string[], options: LogOptions = {}): Promise<Logs> {
  const collector = new Collector(options);
  // A file that two patterns both match is still one file.
  for (const path of new Map(paths.map((path) => [resolve(path), path])).values()) {
    await withLogText(path, (text) => collector.read(text));
  }
  return collector.finish();
}

class Collector {
  private readonly options: LogOptions;
  private readonly builders = new Map<string, TraceBuilder>();
  private readonly warnings: string[] = [];
  private calls = 0;
  private skipped = 0;

  constructor(options: LogOptions) {
    this.options = options;
  }

  async read(text: LogText): Promise<void> {
    const { path } = text;
    const callsBefore = this.calls;
    const recurring = new Map<string, { rows: number; line: number }>();
    let skipped = 0;
    let first = '';

    await this.formatOf(text).read(text, this.options, (reading, line, unfinished) => {
      if (reading === undefined) return;
      if (!(reading instanceof Unreadable)) {
        this.add(reading, path);
        return;
      }
      if (reading.scope === 'log') throw new LogError(`${path}:${line}: ${reading.why}`);
      if (skipped++ === 0) first = `${path}:${line}: ${reading.why}`;
      if (unfinished && !this.options.allowTruncated && skipped <= this.calls - callsBefore) {
        const fix = 'copy it again, or add --allow-truncated to use the rows before this one';
        throw new LogError(`${path}:${line}: the file looks truncated: it ends in the middle of a row; ${fix}`);
      }
      if (reading.scope === 'recurring' && (recurring.size < 1000 || recurring.has(reading.why))) {
        const seen = recurring.get(reading.why) ?? { rows: 0, line };
        recurring.set(reading.why, { ...seen, rows: seen.rows + 1 });
      }
    });

    const calls = this.calls - callsBefore;
    for (const [why, { rows, line }] of recurring) {
      if (rows < Math.max(RECURRING_ROWS, calls * RECURRING_SHARE)) continue;
      throw new LogError(`${path}:${line}: ${why} (${rows} rows are like this)`);
    }
    if (skipped > calls) throw new LogError(`${first} (${skipped} of ${skipped + calls} rows can't be read)`);
    if (calls === 0)
      throw new LogError(`${path}: it has no calls under its headings; if it is truncated, export it again`);
    if (skipped > 0)
      this.warnings.push(`skipped ${skipped} unreadable ${skipped === 1 ? 'row' : 'rows'}; the first is ${first}`);
    this.skipped += skipped;
  }

  finish(): Logs {
    const traces = [...this.builders].map(([name, builder]): [string, Trace] => [name, builder.build()]);
    const spread = traces.filter(([, trace]) => spreadWholeSeconds(trace));
    if (spread.length > 0) {
      this.warnings.push("times are in whole seconds, so each second's calls are taken as evenly spread over it");
    }
    traces.sort(([a, first], [b, second]) => second.length - first.length || (a < b ? -1 : 1));
    return { traces: new Map(traces), skipped: this.skipped, warnings: this.warnings };
  }

  private formatOf(text: LogText): LogFormat {
    if (text.head.trim() === '') throw new LogError(`${text.path}: the file is empty; give a log with calls in it`);
    const format = FORMATS.find((each) => each.recognises(text, this.options));
    if (format !== undefined) return format;
    throw new LogError(
      `${text.path}: this is no log that Switchgear knows, or it is truncated. It reads these as plain, uncompressed text: ` +
        `${FORMATS.map(({ name }) => name).join(', ')}. Export one call per row, with timestamp, dependency, duration_ms and status`,
    );
  }

  private add({ dependency, startMs, durationMs, outcome, cooldownMs }: LoggedCall, path: string): void {
    const name = this.options.name ?? (dependency || 'unknown');
    let builder = this.builders.get(name);
    if (builder === undefined) {
      const fix = 'group the calls by another column with --dependency-column, or as one with --name';
      if (name.length > MAX_NAME_LENGTH)
        throw new LogError(`${path}: a name is over ${MAX_NAME_LENGTH} characters; ${fix}`);
      if (this.builders.size === MAX_DEPENDENCIES)
        throw new LogError(`${path}: over ${MAX_DEPENDENCIES} dependencies; ${fix}`);
      builder = new TraceBuilder();
      this.builders.set(name, builder);
    }
    if (++this.calls > MAX_CALLS) throw new LogError(`${path}: over ${MAX_CALLS} calls in all; give a shorter period`);
    builder.add(startMs, durationMs, CODE[outcome]);
    if (cooldownMs !== undefined) builder.noteCooldown(startMs, cooldownMs);
  }
}

/** Left together, the calls of each whole second would look like a burst, and size the bulkhead for one. */
function spreadWholeSeconds({ startMs, length }: Trace): boolean {
  if (startMs.some((ms) => ms % 1000 !== 0)) return false;
  let spread = false;
  for (let from = 0, to = 1; from < length; from = to++) {
    const secondMs = at(startMs, from);
    while (startMs[to] === secondMs) to++;
    for (let index = from; index < to; index++) startMs[index] = secondMs + ((index - from) * 1000) / (to - from);
    spread ||= to - from > 1;
  }
  return spread;
}
