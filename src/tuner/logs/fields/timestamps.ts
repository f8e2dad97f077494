import { DateTime } from 'luxon';
import { quote } from '../../../config/fields.ts';
import { type LogOptions, UNIT_MS, type Unit, Unreadable } from '../log-format.ts';
import { numberReader, shortDecimal } from './numbers.ts';

/**
 * Epoch times are assumed to lie between 1990 and 2100. A number is in that range in at most one unit, which gives its
 * unit.
 */
const EARLIEST_MS = Date.UTC(1990, 0);
const LATEST_MS = Date.UTC(2100, 0);
const UNIT_SIZES_MS = Object.values(UNIT_MS);

const MAX_TIME_LENGTH = 100;
const DATE_AND_TIME =
  /^\[?(.{6,32}?)(?:[T_:]|,?\s+(?:(?:at|@)\s+)?)(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*([AP]M)?\s*(?:Z|(?:UTC|GMT)?([+-])(\d\d):?(\d\d)?(?: [A-Z]{3,5}|\[[\w/+-]+)?|UTC|GMT)?\]?$/i;
const DAY_AND_MONTH = /^(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d\d)$/;
const NUMERIC_SPELLINGS = { dmy: 'd M yy', mdy: 'M d yy', ymd: 'yy M d' };
const SPELLINGS = ['y M d', 'yyyyMMdd', 'd MMM yy', 'd MMMM yy', 'MMM d yy', 'MMMM d yy'];

/** Makes the reader of one column's times, which gives epoch milliseconds. A time without a zone is UTC. */
export function timestampReader(
  samples: readonly string[] = [],
  unit?: Unit,
  options: LogOptions = {},
): (text: string) => number | Unreadable {
  const readNumber = numberReader(samples, options, false);
  const order = options.dateOrder ?? dateOrderOf(samples);
  // A log has few dates and many rows, so each date is worked out once.
  const days = new Map<string, number | Unreadable>();

  const read = (text: string): number | Unreadable => {
    const parts = text.length <= MAX_TIME_LENGTH && text.includes(':') ? DATE_AND_TIME.exec(text) : null;
    if (parts === null) {
      const value = readNumber(text);
      return typeof value === 'number' ? fromNumber(value, text, unit) : value;
    }
    const [, date = '', hour, minute, second, half, sign, zoneHours = 0, zoneMinutes = 0] = parts;
    if (second === undefined) {
      const why = `the time ${quote(text)} has no seconds, as when a spreadsheet has saved it; use the original log`;
      return new Unreadable(why, 'recurring');
    }
    const dayMs = days.get(date) ?? readDate(date, order);
    if (days.size < 10_000) days.set(date, dayMs);
    if (typeof dayMs !== 'number') return dayMs;

    const hours = half === undefined ? Number(hour) : (Number(hour) % 12) + (/p/i.test(half) ? 12 : 0);
    const seconds = Number(second.replace(',', '.'));
    if (hours > 23 || Number(minute) > 59 || seconds >= 61) return new Unreadable(`${quote(text)} is no time of day`);
    const zone = (sign === '-' ? -1 : 1) * (Number(zoneHours) * 60 + Number(zoneMinutes));
    return dayMs + (hours * 60 + Number(minute) - zone) * 60_000 + seconds * 1000;
  };
  return withinMinute(read);
}

/** How long `2025-03-14T09:00:` is. */
const ISO_MINUTE_LENGTH = 17;
const ISO_PARTS = /^(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:)\d\d(?:\.\d+)?(Z|[+-]\d\d:?\d\d|)$/;

/**
 * Wraps `read` with a cache of the last ISO minute. Most rows of a long log share their minute and zone with the row
 * before, so only their seconds need parsing.
 */
function withinMinute(read: (text: string) => number | Unreadable): (text: string) => number | Unreadable {
  let minute: string | undefined;
  let zone = '';
  let minuteMs = 0;
  return (text) => {
    // On a cell, which is a slice of a long text, `indexOf` is measurably faster than `startsWith`.
    if (minute !== undefined && text.indexOf(minute) === 0 && text.endsWith(zone)) {
      const seconds = shortDecimal(text, ISO_MINUTE_LENGTH, text.length - zone.length);
      if (seconds < 60) return minuteMs + seconds * 1000;
    }
    const [, newMinute, newZone = ''] = ISO_PARTS.exec(text) ?? [];
    const startMs = newMinute !== undefined && read(`${newMinute}00${newZone}`);
    if (typeof startMs === 'number') [minute, zone, minuteMs] = [newMinute, newZone, startMs];
    return read(text);
  };
}

/** Whether a time is one that a log could hold. */
export function isEpochMs(ms: number): boolean {
  return ms >= EARLIEST_MS && ms < LATEST_MS;
}

function fromNumber(value: number, text: string, unit: Unit | undefined): number | Unreadable {
  if (Number.isNaN(value)) return new Unreadable(`${quote(text)} is no date and time; use ISO 8601 or an epoch time`);
  if (/^\d(?:[.,]\d{0,8})?e\+?\d+$/i.test(text)) {
    const why = `the time ${quote(text)} has lost its last digits, as when a spreadsheet has saved it; use the original log`;
    return new Unreadable(why, 'recurring');
  }
  if (unit !== undefined) {
    const ms = value * UNIT_MS[unit];
    return ms >= 0 && ms < LATEST_MS ? ms : new Unreadable(`${quote(text)} is no time in ${unit}; check --time-unit`);
  }
  for (const sizeMs of UNIT_SIZES_MS) if (isEpochMs(value * sizeMs)) return value * sizeMs;
  return new Unreadable(
    `${quote(text)} is no epoch time; if it counts from the start of a run, add --time-unit s or ms`,
  );
}

function dateOrderOf(samples: readonly string[]): LogOptions['dateOrder'] {
  for (const text of samples) {
    const [, first, mark, second, year] =
      DAY_AND_MONTH.exec(DATE_AND_TIME.exec(text.slice(0, MAX_TIME_LENGTH))?.[1] ?? '') ?? [];
    if (Number(second) > 12) return 'mdy';
    // 25-03-14 may as well begin with its year.
    if (mark === '-' && year?.length === 2) continue;
    if (Number(first) > 12 || mark === '.') return 'dmy';
  }
  return undefined;
}

function readDate(date: string, order: LogOptions['dateOrder']): number | Unreadable {
  const [, first, , second, year] = DAY_AND_MONTH.exec(date) ?? [];
  if (first !== undefined && order === undefined && (Number(first) !== Number(second) || year?.length === 2)) {
    const why = `in ${quote(date)} the order of day, month and year is unclear; add --date-order dmy, mdy or ymd`;
    return new Unreadable(why, 'log');
  }
  const words = date.replace(/^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+/i, '').replace(/[-/.,\s]+/g, ' ');
  for (const spelling of first === undefined ? SPELLINGS : [NUMERIC_SPELLINGS[order ?? 'dmy']]) {
    const ms = DateTime.fromFormat(words, spelling, { zone: 'utc', locale: 'en-US' }).toMillis();
    if (ms >= 0 && ms < LATEST_MS) return ms;
  }
  return new Unreadable(`${quote(date)} is no date; write it as in 2025-03-31`);
}
