import { realpath } from 'node:fs/promises';
import { CODE, type Trace } from '../trace.ts';
import { CallSorter } from './call-sorter.ts';
import { csv } from './formats/csv.ts';
import { jmeterCsv } from './formats/jmeter-csv.ts';
import { jsonLines } from './formats/json-lines.ts';
import { recorded } from './formats/recorded.ts';
import { LogError, type LogFormat, type LogOptions, type LogReader, type LogText, Unreadable } from './log-format.ts';
import { withLogText } from './text.ts';

/** Every format, the more particular before the more general. */
const FORMATS: readonly LogFormat[] = [recorded, jsonLines, jmeterCsv, csv];

/** The same fault in this many rows is a kind of call and no accident: a few in a short log, or more in any. */
const RECURRING = { fewRows: 5, share: 0.01, manyRows: 20 };
const UNNAMED = 'unknown';
const SKIP = '--skip-unreadable';

/** The calls in some logs. */
export interface Logs {
  /** Each dependency's calls, the busiest first. */
  readonly traces: ReadonlyMap<string, Trace>;
  /** The rows that could not be read. */
  readonly skipped: number;
  readonly warnings: readonly string[];
}

/** Reads logs of any known format, in any order. Throws a `LogError` for one that can't be used. */
export async function readLogs(
  paths: readonly string[],
  options: LogOptions = {},
  _progress?: (share: number) => void,
): Promise<Logs> {
  const sorter = new CallSorter();
  const warnings: string[] = [];
  let skipped = 0;
  const warn = (warning: string): void => void warnings.push(warning);
  // A file that two patterns or a link both lead to is still one file.
  const files = new Map(
    await Promise.all(paths.map(async (path) => [await realpath(path).catch(() => path), path] as const)),
  );
  const empty: string[] = [];
  for (const path of files.values()) {
    await withLogText(path, async (text) => {
      // Rotation leaves empty files among the full ones.
      if (text.head.trim() === '') empty.push(path);
      else skipped += await readLog(text, options, sorter, warn);
    });
  }
  if (empty.length === files.size)
    throw new LogError(`${empty.join(', ')}: the file is empty; give a log with calls in it`);
  for (const path of empty) warn(`${path} is empty`);

  const traces = sorter.finish(options.timeMarks === 'end', warn);
  if (traces.has(UNNAMED) && options.name === undefined) {
    warn(`calls with no dependency are grouped as '${UNNAMED}'; --dependency-column or --name gives them one`);
  }
  if (![...traces.values()].some(({ outcome }) => outcome.includes(CODE.success))) {
    warn('no call succeeded; if a status such as 0 means success here, add it with --success');
  }
  return { traces, skipped, warnings };
}

/** Hands one file's calls to the sorter, and gives the count of rows that it skipped. */
async function readLog(
  text: LogText,
  options: LogOptions,
  sorter: CallSorter,
  warn: (warning: string) => void,
): Promise<number> {
  const { path } = text;
  const { format, read } = open(text, options);
  const recurring = new Map<string, { rows: number; line: number }>();
  let calls = 0;
  let skipped = 0;
  let first = '';

  await read((reading, line, unfinished) => {
    if (reading === undefined) return;
    if (!(reading instanceof Unreadable)) {
      calls++;
      if (unfinished)
        warn(`${path}:${line}: this last row has no line end; if the file is truncated, its last cell may be cut`);
      sorter.add(options.name ?? (reading.dependency || UNNAMED), format.exactNames === true, reading, path);
      return;
    }
    if (reading.scope === 'log') throw new LogError(`${path}:${line}: ${reading.why}`);
    if (skipped++ === 0) first = `${path}:${line}: ${reading.why}`;
    if (unfinished && !options.skipUnreadable && skipped <= calls) {
      const fix = `copy it again, or add ${SKIP} to use the rows before this one`;
      throw new LogError(`${path}:${line}: the file looks truncated: it ends in the middle of a row; ${fix}`);
    }
    if (reading.scope === 'recurring' && (recurring.size < 1000 || recurring.has(reading.why))) {
      const seen = recurring.get(reading.why) ?? { rows: 0, line };
      recurring.set(reading.why, { ...seen, rows: seen.rows + 1 });
    }
  });

  for (const [why, { rows, line }] of recurring) {
    const isKind = rows >= Math.min(RECURRING.manyRows, Math.max(RECURRING.fewRows, calls * RECURRING.share));
    if (!isKind || options.skipUnreadable) continue;
    throw new LogError(`${path}:${line}: ${why} (${rows} rows are like this; ${SKIP} leaves them out)`);
  }
  if (skipped > calls) throw new LogError(`${first} (${skipped} of ${skipped + calls} rows can't be read)`);
  if (calls === 0)
    throw new LogError(`${path}: it has no calls under its headings; if it is truncated, export it again`);
  if (skipped > 0) warn(`skipped ${skipped} unreadable ${skipped === 1 ? 'row' : 'rows'}; the first is ${first}`);
  return skipped;
}

function open(text: LogText, options: LogOptions): { format: LogFormat; read: LogReader } {
  for (const format of FORMATS) {
    const read = format.open(text, options);
    if (read !== undefined) return { format, read };
  }
  const start = text.head.trimStart();
  const kind = start.startsWith('<') ? 'XML' : /^(?:\[\s*\{|\{\s*\n)/.test(start) ? 'one JSON document' : undefined;
  const problem = kind
    ? `this is ${kind}, which Switchgear doesn't read`
    : 'this is no log that Switchgear knows, or it is truncated';
  const known = FORMATS.map(({ name }) => name).join(', ');
  const fix = 'Export one call per line, with timestamp, dependency, duration_ms and status';
  throw new LogError(`${text.path}: ${problem}. It reads these, uncompressed: ${known}. ${fix}`);
}
