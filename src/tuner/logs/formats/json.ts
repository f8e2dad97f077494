import { rowByRow, sampleJsonRows } from '../decode/json-rows.ts';
import { isObject, objectOf } from '../decode/json-values.ts';
import type { Row } from '../decode/row.ts';
import { rowReader } from '../decode/table.ts';
import { findColumn, hasColumn, rolesFound } from '../fields/columns.ts';
import { type Fields, type LogFormat, type LogOptions, type LogReader, Unreadable } from '../log-format.ts';

const MAX_KEY_DEPTH = 5;
const MAX_KEYS = 500;
const OTHER_EVENT = new Unreadable('it has neither a duration nor a status', 'stray');

/** The plain log as JSON Lines or a JSON array, or any other by its keys. A nested key goes by its dotted path. */
export const json: LogFormat = {
  name: 'JSON rows',
  isTable: true,
  open(text, options): LogReader | undefined {
    const samples = sampleJsonRows(text);
    const paths = new Map<string, readonly string[]>();
    for (const sample of samples) collectPaths(sample, [], paths);
    const headings = [...paths.keys()];
    // A log of another format may contain a few lines of JSON. Those alone don't make it a JSON log.
    if (samples.length === 0 || (rolesFound(headings, options) === 0 && !/^\s*[[{]/.test(text.head))) return undefined;

    const columns = [...paths.values(), ['dependency']];
    const toRow = (object: Fields): Row => columns.map((path) => textAt(object, path));
    const head = {
      where: text.path,
      headings,
      samples: samples.map(toRow),
      commaCountry: false,
      lateDependency: headings.length,
    };
    const read = rowReader(head, options, text.warn);
    const telling = columnsOfCalls(headings, options, text.path);
    return rowByRow(text, (object) => {
      const row = toRow(object);
      // Skip an application's other log events. A row with an error is read all the same, since it may be a failed call
      // that lacks its duration.
      const isCall =
        telling.some((column) => row[column] !== undefined) ||
        ['dependency', 'error', 'err'].some((key) => key in object);
      return isCall ? read(row) : OTHER_EVENT;
    });
  },
};

function columnsOfCalls(headings: readonly string[], options: LogOptions, path: string): number[] {
  const roles = (['duration', 'status'] as const).filter((role) => hasColumn(role, headings, options));
  return roles.map((role) => findColumn(role, headings, options, path));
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
