import { resolve } from 'node:path';
import type { Trace } from '../trace.ts';
import { CallSorter } from './call-sorter.ts';
import { csv } from './formats/csv.ts';
import { jmeterCsv } from './formats/jmeter-csv.ts';
import { jsonLines } from './formats/json-lines.ts';
import { recorded } from './formats/recorded.ts';
import { LogError, type LogFormat, type LogOptions, type LogText, Unreadable } from './log-format.ts';
import { withLogText } from './text.ts';

/** Every format, the more particular before the more general. */
const FORMATS: readonly LogFormat[] = [recorded, jsonLines, jmeterCsv, csv];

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
  const sorter = new CallSorter();
  const warnings: string[] = [];
  let skipped = 0;
  // A file that two patterns both match is still one file.
  for (const path of new Map(paths.map((path) => [resolve(path), path])).values()) {
    const { rows, first } = await withLogText(path, (text) => readLog(text, options, sorter));
    if (rows > 0) warnings.push(`skipped ${rows} unreadable ${rows === 1 ? 'row' : 'rows'}; the first is ${first}`);
    skipped += rows;
  }
  return { traces: sorter.finish((warning) => warnings.push(warning)), skipped, warnings };
}

/** Hands one file's calls to the sorter, and gives the count of rows that it skipped and the first of them. */
async function readLog(
  text: LogText,
  options: LogOptions,
  sorter: CallSorter,
): Promise<{ rows: number; first: string }> {
  const { path } = text;
  const format = formatOf(text, options);
  const recurring = new Map<string, { rows: number; line: number }>();
  let calls = 0;
  let skipped = 0;
  let first = '';

  await format.read(text, options, (reading, line, unfinished) => {
    if (reading === undefined) return;
    if (!(reading instanceof Unreadable)) {
      calls++;
      sorter.add(options.name ?? (reading.dependency || 'unknown'), format.exactNames === true, reading, path);
      return;
    }
    if (reading.scope === 'log') throw new LogError(`${path}:${line}: ${reading.why}`);
    if (skipped++ === 0) first = `${path}:${line}: ${reading.why}`;
    if (unfinished && !options.allowTruncated && skipped <= calls) {
      const fix = 'copy it again, or add --allow-truncated to use the rows before this one';
      throw new LogError(`${path}:${line}: the file looks truncated: it ends in the middle of a row; ${fix}`);
    }
    if (reading.scope === 'recurring' && (recurring.size < 1000 || recurring.has(reading.why))) {
      const seen = recurring.get(reading.why) ?? { rows: 0, line };
      recurring.set(reading.why, { ...seen, rows: seen.rows + 1 });
    }
  });

  for (const [why, { rows, line }] of recurring) {
    if (rows < Math.max(RECURRING_ROWS, calls * RECURRING_SHARE)) continue;
    throw new LogError(`${path}:${line}: ${why} (${rows} rows are like this)`);
  }
  if (skipped > calls) throw new LogError(`${first} (${skipped} of ${skipped + calls} rows can't be read)`);
  if (calls === 0)
    throw new LogError(`${path}: it has no calls under its headings; if it is truncated, export it again`);
  return { rows: skipped, first };
}

function formatOf(text: LogText, options: LogOptions): LogFormat {
  const start = text.head.trimStart();
  if (start === '') throw new LogError(`${text.path}: the file is empty; give a log with calls in it`);
  const format = FORMATS.find((each) => each.recognises(text, options));
  if (format !== undefined) return format;
  const kind = start.startsWith('<') ? 'XML' : /^(?:\[\s*\{|\{\s*\n)/.test(start) ? 'one JSON document' : undefined;
  const problem = kind
    ? `this is ${kind}, which Switchgear doesn't read`
    : 'this is no log that Switchgear knows, or it is truncated';
  const known = FORMATS.map(({ name }) => name).join(', ');
  const fix = 'Export one call per line, with timestamp, dependency, duration_ms and status';
  throw new LogError(`${text.path}: ${problem}. It reads these, uncompressed: ${known}. ${fix}`);
}
