import { createHash } from 'node:crypto';
import { realpath, stat } from 'node:fs/promises';
import { CODE, type Trace } from '../base/trace.ts';
import { CallSorter } from './call-sorter.ts';
import { labelOf, STANDARD_INPUT, withLogText } from './decode/text.ts';
import { isUpgrade } from './fields/checked-call.ts';
import { isAddress } from './fields/names.ts';
import { FlagEffects } from './flag-effects.ts';
import {
  LeftOut,
  LogError,
  type LoggedCall,
  type LogOptions,
  type LogText,
  SpanLink,
  Unreadable,
  UPGRADED,
} from './log-format.ts';
import { NestedSpans } from './nested-spans.ts';
import { Overrides } from './overrides.ts';
import { NoCalls, ParseStats } from './parse-stats.ts';
import { recognise } from './recognise.ts';
import { Renaming } from './renaming.ts';
import { warnOfStrayTraces } from './stray-times.ts';

const UNNAMED = 'unknown';
const SAME_BEGINNING = 100_000;
/** A file that is only this much text with no line end is the start of a first row. */
const PART_OF_A_ROW = /^[\P{Cc}\t]{1,2000}(?<![}\]>])$/u;

/** What all the files are read into. */
interface Gathering {
  readonly spans: NestedSpans;
  readonly effects: FlagEffects;
  sort(call: LoggedCall, path: string, exactNames?: boolean): void;
}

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
  const sort: Gathering['sort'] = (call, path, exactNames = false) =>
    sorter.add(options.name ?? (call.dependency || UNNAMED), exactNames || options.name !== undefined, call, path);
  const spans = new NestedSpans(sort);
  const effects = new FlagEffects(options);
  const flagMattered = (flag: keyof LogOptions): void => effects.noteFlag(flag);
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
    await withLogText(path, { onBytes, warn, flagMattered }, async (text) => {
      // Rotation leaves files that are empty, or have no calls, among the full ones.
      if (text.head.trim() === '') empty.push(labelOf(path));
      else {
        skipped += await readLog(text, options, { sort, spans, effects }).catch((error: unknown) => {
          // A log that has just been rotated may not have a whole row yet.
          if (!(error instanceof LogError && PART_OF_A_ROW.test(text.head)) || files.length === 1) throw error;
          throw new NoCalls(`${text.path}: it has no calls; it ends in the middle of its first row`);
        });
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

  spans.finish();
  for (const warning of [...spans.warnings(), ...effects.warnings()]) warn(warning);
  const traces = sorter.finish(warn);
  warnOfStrayTraces(traces, warn);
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

/** Hands on one file's calls, and gives the count of rows that it skipped. */
async function readLog(text: LogText, options: LogOptions, { sort, spans, effects }: Gathering): Promise<number> {
  const { path } = text;
  const { format, read } = recognise(text, options);
  effects.noteFormat(format);
  const overrides = new Overrides(options, text);
  const stats = new ParseStats(text, options);

  const add = (reading: LoggedCall, writer: string | undefined): void => {
    effects.noteCall(reading);
    // A recording times the call itself, whatever became of its connection.
    if (isUpgrade(reading) && !reading.ownOperation && !overrides.names(reading)) {
      stats.addLeftOut(UPGRADED);
      return;
    }
    stats.addCall(reading);
    const isNamed = writer === undefined || Boolean(reading.instance);
    const isOverruled = !isNamed && options.instanceColumn !== undefined;
    if (isOverruled) text.flagMattered('instanceColumn');
    const call = overrides.apply(isNamed || isOverruled ? reading : { ...reading, instance: writer });
    if (call.span === undefined) sort(call, path, format.exactNames);
    else spans.addCall(call, call.span, path);
  };
  await read((reading, line, unfinished, writer) => {
    if (unfinished) stats.addCut(reading, line);
    else if (reading instanceof Unreadable) stats.addUnreadable(reading, line);
    else if (reading instanceof LeftOut) stats.addLeftOut(reading);
    else if (reading instanceof SpanLink) spans.addLink(reading);
    else if (Array.isArray(reading)) for (const call of reading) add(call, writer);
    else if (reading !== undefined) add(reading, writer);
  });
  overrides.check();
  stats.finish(format);
  return stats.skipped;
}
