import { quote } from '../../../config/fields.ts';
import type { Outcome } from '../../../core/verdict.ts';
import { isUpgrade, MAX_CALL_MS, tidyMs } from '../fields/checked-call.ts';
import { bestColumns, findColumn, hasColumn, namesAnEnd, parseHeading, unitOfWord } from '../fields/columns.ts';
import { guessDependencyColumn } from '../fields/dependency-column.ts';
import { withGrpcStatus } from '../fields/grpc-status.ts';
import { namerOf, wholeOrHost } from '../fields/names.ts';
import { numberReader } from '../fields/numbers.ts';
import { grpcColumns, outcomeReader, throttlingReader } from '../fields/outcomes.ts';
import { ownAnswerTest } from '../fields/own-answers.ts';
import { isHttpStatus } from '../fields/statuses.ts';
import { timestampReader } from '../fields/timestamps.ts';
import {
  type LogOptions,
  type LogText,
  NO_UPSTREAM,
  type Reading,
  UNIT_MS,
  type Unit,
  Unreadable,
  UPGRADED,
} from '../log-format.ts';
import { callersColumn, instanceColumn } from './instance-column.ts';
import { operationRule } from './operation-column.ts';
import { cell, type Row, type TableHead } from './row.ts';

/** A format's overrides of the usual way to read a row. */
export interface RowRules {
  /** The column of the status, if `verdict` is given; -1 for none. */
  readonly status?: number;
  readonly verdict?: (row: Row) => Outcome | Unreadable;
  readonly dependency?: (row: Row) => string;
  readonly operation?: (row: Row) => string;
  /** The column of the caller's instance; -1 for none. */
  readonly instance?: number;
  /** Set where durations are whole numbers, so that any mark in one is a thousands mark. */
  readonly wholeDurations?: boolean;
}

const METHOD_NAMES = [
  ['method', 'httpmethod', 'requestmethod', 'verb', 'requestverb', 'csmethod'],
  ['grpcmethod', 'rpcmethod'],
  ['operation'],
];

/** Makes the function that turns a row of this table into a call. */
export function rowReader(
  head: TableHead,
  options: LogOptions,
  warn: LogText['warn'],
  rules: RowRules = {},
): (row: Row) => Reading {
  const { where, headings } = head;
  const time = findColumn('time', headings, options, where);
  const readTime = timeReader(head, time, options);
  const readDuration = durationRule(head, time, options, rules);
  const status = rules.status ?? findColumn('status', headings, options, where);
  const readVerdict = rules.verdict ?? outcomeReader(headings, status, options, cell);
  const isThrottled = throttlingReader(headings, status, cell);
  const grpc = grpcColumns(headings, status);
  const grpcStatusIn = (row: Row): string | undefined =>
    grpc.map((column) => cell(row, column)).find((text) => text !== '' && text !== '-');
  const isOwnAnswer = ownAnswerTest(headings, status, cell);
  const headed = rules.instance ?? instanceColumn(head, options);
  const readDependency =
    options.name === undefined ? (rules.dependency ?? dependencyRule(head, headed, options, warn)) : undefined;
  const isSettled = (rules.instance ?? options.instanceColumn) !== undefined;
  const instance = isSettled || !readDependency ? headed : callersColumn(head, headed, readDependency, warn);
  const readOperation = rules.operation ?? operationRule(head, options);
  const [method = -1] = bestColumns(METHOD_NAMES, headings);

  const ends = options.timeMarks === undefined ? namesAnEnd(headings[time] ?? '') : options.timeMarks === 'end';
  const hasFraction = (ms: number | Unreadable): boolean => typeof ms === 'number' && ms % 1000 !== 0;
  const wholeEnds = ends && !head.samples.map(readTime).some(hasFraction);

  return (row) => {
    if (isOwnAnswer?.(row)) return NO_UPSTREAM;
    const timeMs = readTime(row);
    if (typeof timeMs !== 'number') return timeMs;
    const durationMs = readDuration(row, timeMs);
    const statusText = cell(row, status);
    const protocol = isHttpStatus(statusText) ? 'http' : undefined;
    if (typeof durationMs !== 'number') return isUpgrade({ status: statusText, protocol }) ? UPGRADED : durationMs;
    const outcome = readVerdict(row);
    if (typeof outcome !== 'string') return outcome;
    return withGrpcStatus({
      dependency: readDependency?.(row) ?? '',
      timeMs: ends && !wholeEnds ? timeMs - durationMs : timeMs,
      endSecond: wholeEnds,
      durationMs,
      outcome,
      status: statusText,
      grpcStatus: grpc.length === 0 ? undefined : grpcStatusIn(row),
      throttled: outcome === 'failure' && isThrottled(row),
      action: cell(row, method),
      operation: readOperation?.(row),
      instance: cell(row, instance),
      protocol,
    });
  };
}

function samplesOf({ samples }: TableHead, column: number): string[] {
  return samples.map((row) => cell(row, column));
}

function timeReader(head: TableHead, column: number, options: LogOptions): (row: Row) => number | Unreadable {
  const unit = options.timeUnit ?? parseHeading(head.headings[column] ?? '').unit;
  const read = timestampReader(samplesOf(head, column), unit, options);
  return (row) => read(cell(row, column));
}

function durationRule(
  head: TableHead,
  time: number,
  options: LogOptions,
  { wholeDurations }: RowRules,
): (row: Row, timeMs: number) => number | Unreadable {
  const { where, headings } = head;
  const end = headings.findIndex(namesAnEnd);
  if (end !== -1 && end !== time && options.durationColumn === undefined && !hasColumn('duration', headings, options)) {
    const readEnd = timeReader(head, end, options);
    return (row, startMs) => {
      const endMs = readEnd(row);
      if (typeof endMs === 'number' && endMs >= startMs && endMs - startMs <= MAX_CALL_MS) {
        return tidyMs(endMs - startMs);
      }
      return new Unreadable(`${quote(headings[end])} holds no time in the week after the start`, 'recurring');
    };
  }
  const column = findColumn('duration', headings, options, where);
  const durationUnit =
    options.durationUnit ?? parseHeading(headings[column] ?? '').unit ?? unitByEnds(head, time, end, column, options);
  const read = durationReader(
    headings[column] ?? '',
    samplesOf(head, column),
    { ...options, durationUnit },
    head.commaCountry,
  );
  if (wholeDurations) return (row) => read(cell(row, column).replace(/[.,](?=\d{3}\b)/g, ''));
  return (row) => read(cell(row, column));
}

/** The unit in which the first rows' durations add up to about the time between their starts and their ends. */
function unitByEnds(
  head: TableHead,
  start: number,
  end: number,
  duration: number,
  options: LogOptions,
): Unit | undefined {
  if (end === -1 || end === start) return undefined;
  const [readStart, readEnd] = [timeReader(head, start, options), timeReader(head, end, options)];
  let [totalMs, total] = [0, 0];
  for (const row of head.samples.slice(0, -1)) {
    const [startMs, endMs, value] = [readStart(row), readEnd(row), Number(cell(row, duration))];
    if (typeof startMs !== 'number' || typeof endMs !== 'number' || !(value > 0)) continue;
    totalMs += endMs - startMs;
    total += value;
  }
  return (Object.keys(UNIT_MS) as Unit[]).find((unit) => Math.abs(Math.log2((total * UNIT_MS[unit]) / totalMs)) < 1);
}

function dependencyRule(
  head: TableHead,
  instance: number,
  options: LogOptions,
  warn: LogText['warn'],
): (row: Row) => string {
  const { where, headings } = head;
  let column = findColumn('dependency', headings, options, where);
  if (column === -1) {
    column = guessDependencyColumn(headings, (index) => (index === instance ? [] : samplesOf(head, index)));
    if (column !== -1)
      warn(`calls are grouped by ${quote(headings[column])}; --dependency-column or --name changes that`);
    // In JSON Lines the plain log's own key may first appear far down the file.
    else column = head.lateDependency ?? -1;
  }
  const name = options.dependencyColumn === undefined ? wholeOrHost : namerOf(headings[column] ?? '', where);
  return (row) => name(cell(row, column));
}

const WITH_UNIT = /^(.{0,40}\d)\s{0,9}(\p{L}+)$/u;

function durationReader(
  heading: string,
  samples: readonly string[],
  options: LogOptions,
  commaCountry: boolean,
): (text: string) => number | Unreadable {
  const readNumber = numberReader(
    samples.map((text) => WITH_UNIT.exec(text)?.[1] ?? text),
    options,
    commaCountry,
  );

  return (text) => {
    let value = readNumber(text);
    let unit: Unit | undefined = options.durationUnit;
    if (Number.isNaN(value)) {
      const [, amount = '', word = ''] = WITH_UNIT.exec(text) ?? [];
      unit = unitOfWord(word);
      if (unit !== undefined) value = readNumber(amount);
    }
    if (typeof value !== 'number') return value;
    // Logs often write `-1` or nothing for a call that got no answer. Those calls matter most, so many of them stop the
    // reading.
    if (!(value >= 0))
      return new Unreadable(`${quote(text)} is no duration; each call needs the time it took`, 'recurring');
    if (unit === undefined) {
      return new Unreadable(`the column ${quote(heading)} names no unit; add --duration-unit s, ms, us or ns`, 'log');
    }
    const ms = value * UNIT_MS[unit];
    return ms <= MAX_CALL_MS
      ? ms
      : new Unreadable(`a duration of ${text} ${unit} is over a week; check --duration-unit`);
  };
}
