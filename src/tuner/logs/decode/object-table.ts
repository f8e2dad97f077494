import { findColumn, hasColumn } from '../fields/columns.ts';
import {
  type Fields,
  type LogOptions,
  type LogText,
  NO_COLUMN,
  type Reading,
  type Unit,
  Unreadable,
} from '../log-format.ts';
import { isObject, objectOf } from './json-values.ts';
import type { Row } from './row.ts';
import { rowReader } from './table.ts';
import { watchingFlags } from './table-flags.ts';

const MAX_KEY_DEPTH = 5;
const MAX_KEYS = 500;
const OTHER_EVENT = new Unreadable('it has neither a duration nor a status', 'stray');

/** The keys of these objects as headings, each with the keys that lead to it. A nested key goes by its dotted path. */
export function pathsIn(samples: readonly Fields[]): Map<string, readonly string[]> {
  const paths = new Map<string, readonly string[]>();
  for (const sample of samples) collectPaths(sample, [], paths);
  return paths;
}

/** Makes the function that reads objects like these samples as the rows of a table, with durations in `usualUnit`. */
export function objectReader(
  text: LogText,
  options: LogOptions,
  samples: readonly Fields[],
  usualUnit?: Unit,
): (object: Fields) => Reading {
  const paths = pathsIn(samples);
  const headings = [...paths.keys()];
  const columns = [...paths.values(), ['dependency']];
  const toRow = (object: Fields): Row => columns.map((path) => textAt(object, path));
  const head = {
    where: text.path,
    headings,
    samples: samples.map(toRow),
    commaCountry: false,
    lateDependency: headings.length,
  };
  const read = watchingFlags(text, options, (given, warn) =>
    rowReader(head, { ...given, durationUnit: given.durationUnit ?? usualUnit }, warn),
  );
  const telling = columnsOfCalls(headings, options, text.path);
  return (object) => {
    const row = toRow(object);
    // Skip an application's other log events. A row with an error is read all the same, since it may be a failed call
    // that lacks its duration.
    const isCall =
      telling.length === 0 ||
      telling.some((column) => row[column] !== undefined) ||
      ['dependency', 'error', 'err'].some((key) => key in object);
    return isCall ? read(row) : OTHER_EVENT;
  };
}

function columnsOfCalls(headings: readonly string[], options: LogOptions, path: string): number[] {
  const roles = options.statusColumn === NO_COLUMN ? (['duration'] as const) : (['duration', 'status'] as const);
  return roles
    .filter((role) => hasColumn(role, headings, options))
    .map((role) => findColumn(role, headings, options, path));
}

function collectPaths(object: Fields, above: readonly string[], paths: Map<string, readonly string[]>): void {
  for (const [key, value] of Object.entries(object)) {
    const path = [...above, key];
    if (!isObject(value)) {
      if (paths.size < MAX_KEYS) paths.set(path.join('.'), path);
    } else if (path.length < MAX_KEY_DEPTH) collectPaths(value, path, paths);
  }
}

function textAt(object: Fields, path: readonly string[]): string | undefined {
  let value: unknown = object;
  for (const key of path) value = objectOf(value)[key];
  return value === undefined || typeof value === 'object' ? undefined : String(value);
}
