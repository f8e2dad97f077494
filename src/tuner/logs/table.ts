import { quote } from '../../config/fields.ts';
import type { Verdict } from '../../core/verdict.ts';
import { findColumn, parseHeading, unitOfWord } from './columns.ts';
import { type LogOptions, type Reading, UNIT_MS, type Unit, Unreadable } from './log-format.ts';
import { numberReader } from './numbers.ts';
import { statusReader } from './statuses.ts';
import { timestampReader } from './timestamps.ts';

/** A row's cells, in the order of the headings. */
export type Row = readonly (string | undefined)[];

/** The start of a log that has named columns. */
export interface TableHead {
  /** `file:line` of the headings. */
  readonly where: string;
  readonly headings: readonly string[];
  /** The first rows, which show how numbers and dates are spelt. */
  readonly samples: readonly Row[];
  /** Whether its separator is the one used where a comma is the decimal mark. */
  readonly commaCountry: boolean;
}

/** What a format knows better than a single column can say. */
export interface RowRules {
  readonly verdict?: (row: Row) => Verdict | Unreadable;
  readonly dependency?: (row: Row) => string;
  /** Set where durations are whole numbers, so that any mark in one is a thousands mark. */
  readonly wholeDurations?: boolean;
}

/** A cell's text without the space around it. */
export function cell(row: Row, column: number): string {
  return column < 0 ? '' : (row[column]?.trim() ?? '');
}

/** Makes the function that turns a row of this table into a call. */
export function rowReader(head: TableHead, options: LogOptions, rules: RowRules = {}): (row: Row) => Reading {
  const { where, headings } = head;
  const heading = (column: number): string => headings[column] ?? '';
  const samples = (column: number): string[] => head.samples.map((row) => cell(row, column));

  const time = findColumn('time', headings, options, where);
  const duration = findColumn('duration', headings, options, where);
  const readTime = timestampReader(samples(time), options.timeUnit ?? parseHeading(heading(time)).unit, options);
  const readDuration = durationReader(heading(duration), samples(duration), options, head.commaCountry);
  const readVerdict = rules.verdict ?? columnVerdict(head, options);
  const dependency = options.name === undefined ? findColumn('dependency', headings, options, where) : -1;
  const readDependency = rules.dependency ?? ((row: Row) => cell(row, dependency));

  return (row) => {
    const timeMs = readTime(cell(row, time));
    if (typeof timeMs !== 'number') return timeMs;
    const durationText = cell(row, duration);
    const durationMs = readDuration(rules.wholeDurations ? durationText.replace(/[.,](?=\d{3}\b)/g, '') : durationText);
    if (typeof durationMs !== 'number') return durationMs;
    const outcome = readVerdict(row);
    if (typeof outcome !== 'string') return outcome;
    return { dependency: readDependency(row), startMs: timeMs, durationMs, outcome };
  };
}

function columnVerdict({ where, headings }: TableHead, options: LogOptions): (row: Row) => Verdict | Unreadable {
  const column = findColumn('status', headings, options, where);
  const read = statusReader(headings[column] ?? '', options);
  return (row) => read(cell(row, column));
}

/** No call takes a week, so a larger duration is in another unit or another column. */
const MAX_CALL_MS = 7 * 86_400_000;
const WITH_UNIT = /^(.*\d)\s*(\p{L}+)$/u;

function durationReader(
  heading: string,
  samples: readonly string[],
  options: LogOptions,
  commaCountry: boolean,
): (text: string) => number | Unreadable {
  const columnUnit = options.durationUnit ?? parseHeading(heading).unit;
  const readNumber = numberReader(
    samples.map((text) => WITH_UNIT.exec(text)?.[1] ?? text),
    options,
    commaCountry,
  );

  return (text) => {
    let value = readNumber(text);
    let unit: Unit | undefined = columnUnit;
    if (Number.isNaN(value)) {
      const [, amount = '', word = ''] = WITH_UNIT.exec(text) ?? [];
      unit = unitOfWord(word);
      if (unit !== undefined) value = readNumber(amount);
    }
    if (typeof value !== 'number') return value;
    // Logs often mark the calls that got no answer in this way, and those are the ones that matter most.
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
