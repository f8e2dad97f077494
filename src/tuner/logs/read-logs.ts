import { createHash } from 'node:crypto';
import { realpath, stat } from 'node:fs/promises';
import { CODE, type Trace } from '../base/trace.ts';
import { CallSorter } from './call-sorter.ts';
import { labelOf, STANDARD_INPUT, withLogText } from './decode/text.ts';
import { isAddress } from './fields/names.ts';
import {
  LeftOut,
  LogError,
  type LogFormat,
  type LoggedCall,
  type LogOptions,
  type LogText,
  TABLE_OPTIONS,
  Unreadable,
} from './log-format.ts';
import { Overrides } from './overrides.ts';
import { NoCalls, ParseStats } from './parse-stats.ts';
import { recognise } from './recognise.ts';
import { Renaming } from './renaming.ts';

const UNNAMED = 'unknown';
const SAME_BEGINNING = 100_000;

/** The calls in some logs. */
export interface Logs {
  /** Each dependency's calls, the busiest first. */
  readonly traces: ReadonlyMap<string, Trace>;
  /** The rows that could not be read. */
  readonly skipped: number;
  readonly warnings: readonly string[];
}

/**
 * Reads logs of any known format, plain or gzip, in any order; `-` is standard input. `progress` is called with the
 * share of the bytes read so far, or only with the final 1 if a log is a pipe. Throws a `LogError` for a log that can't
 * be used.
 */
export async function readLogs(
  paths: readonly string[],
  options: LogOptions = {},
  progress?: (share: number) => void,
): Promise<Logs> {
  const renaming = options.rename && options.name === undefined ? new Renaming(options.rename) : undefined;
  const sorter = new CallSorter(renaming);
  const warnings = new Set<string>();
  const warn = (warning: string): void => void warnings.add(warning);
  const files = await distinctFiles(paths);
  const size = (await Promise.all(files.map(sizeOf))).reduce((sum, bytes) => sum + bytes, 0);
  let bytesRead = 0;
  const onBytes = (count: number): void => {
    bytesRead += count;
    if (bytesRead < size) progress?.(bytesRead / size);
  };

  let skipped = 0;
  const empty: string[] = [];
  const idle: NoCalls[] = [];
  const beginnings = new Map<string, string>();
  for (const path of files) {
    await withLogText(path, { allowCut: options.skipUnreadable === true, onBytes, warn }, async (text) => {
      // Rotation leaves files that are empty, or have no calls, among the full ones.
      if (text.head.trim() === '') empty.push(labelOf(path));
      else {
        skipped += await readLog(text, options, sorter);
        checkIsNoCopy(text, beginnings);
      }
    }).catch((error: unknown) => {
      if (!(error instanceof NoCalls)) throw error;
      idle.push(error);
    });
  }
  if (empty.length + idle.length === files.length) {
    throw idle[0] ?? new NoCalls(`${empty.join(', ')}: the file is empty; give a log with calls in it`);
  }
  for (const path of empty) warn(`${path} is empty`);
  for (const { message } of idle) warn(message);

  const traces = sorter.finish(warn);
  for (const warning of renaming?.warnings() ?? []) warn(warning);
  warnOfDoubts(traces, options, warn);
  progress?.(1);
  return { traces, skipped, warnings: [...warnings] };
}

function warnOfDoubts(traces: Logs['traces'], options: LogOptions, warn: LogText['warn']): void {
  if (traces.has(UNNAMED) && options.name === undefined) {
    warn(`calls with no dependency are grouped as '${UNNAMED}'; --dependency-column or --name gives them one`);
  }
  const addresses = [...traces.keys()].filter(isAddress);
  if (addresses.length > 1 && options.dependencyColumn === undefined) {
    warn(
      `${addresses.length} dependencies are known only by address; if they are servers of one, give --name, or its outages may be split up`,
    );
  }
  if (![...traces.values()].some(({ outcome }) => outcome.includes(CODE.success))) {
    warn('no call succeeded; if a status such as 0 means success here, add it with --success');
  }
  const other = [...traces.values()].find(
    ({ instances }) => instances !== undefined && instances !== options.instances,
  );
  if (options.instances !== undefined && other !== undefined) {
    warn(
      `--instances ${options.instances} is not used where the log names its instances, and shows ${other.instances} at once; to split the calls evenly instead, add --instance-column none`,
    );
  }
}

/** A file that two patterns or a link both lead to is still one file. */
async function distinctFiles(paths: readonly string[]): Promise<string[]> {
  const real = (path: string): Promise<string> | string =>
    path === STANDARD_INPUT ? path : realpath(path).catch(() => path);
  return [...new Map(await Promise.all(paths.map(async (path) => [await real(path), path] as const))).values()];
}

/** A pattern such as `access.log*` may match a file and its gzip, which would double every rate. */
function checkIsNoCopy({ path, head }: LogText, beginnings: Map<string, string>): void {
  const hash = createHash('sha256').update(head.slice(0, SAME_BEGINNING)).digest('hex');
  const original = beginnings.get(hash);
  if (original !== undefined)
    throw new LogError(`${path}: it starts with the same calls as ${original}; give only one of them`);
  beginnings.set(hash, path);
}

/** `NaN` for a pipe, whose size nobody knows. */
async function sizeOf(path: string): Promise<number> {
  const stats = path === STANDARD_INPUT ? undefined : await stat(path).catch(() => undefined);
  return stats?.isFile() ? stats.size : Number.NaN;
}

/** Hands one file's calls to the sorter, and gives the count of rows that it skipped. */
async function readLog(text: LogText, options: LogOptions, sorter: CallSorter): Promise<number> {
  const { path } = text;
  const { name, instanceColumn } = options;
  const { format, read } = recognise(text, options);
  warnOfUnusedFlags(format, options, text);
  const exact = name !== undefined || format.exactNames === true;
  const overrides = new Overrides(options, path);
  const stats = new ParseStats(text, options);

  const add = (reading: LoggedCall, line: number, unfinished: boolean, writer: string | undefined): void => {
    stats.addCall(line, unfinished);
    const named = writer === undefined || reading.instance || instanceColumn !== undefined;
    const call = overrides.apply(named ? reading : { ...reading, instance: writer });
    sorter.add(name ?? (call.dependency || UNNAMED), exact, call, path);
  };
  await read((reading, line, unfinished, writer) => {
    if (reading instanceof Unreadable || reading instanceof LeftOut) stats.addOther(reading, line, unfinished);
    else if (Array.isArray(reading)) for (const call of reading) add(call, line, unfinished, writer);
    else if (reading !== undefined) add(reading, line, unfinished, writer);
  });
  overrides.check();
  stats.finish(format);
  return stats.skipped;
}

function warnOfUnusedFlags(format: LogFormat, options: LogOptions, { warn }: LogText): void {
  for (const option of format.isTable ? [] : TABLE_OPTIONS) {
    if (options[option] === undefined) continue;
    const flag = `--${option.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
    warn(`${flag} has no effect on ${format.name}, where the format settles that`);
  }
  if (options.name !== undefined && options.dependencyColumn !== undefined) {
    warn('--dependency-column has no effect beside --name');
  }
  if (options.name !== undefined && options.rename !== undefined) warn('--rename has no effect beside --name');
}
