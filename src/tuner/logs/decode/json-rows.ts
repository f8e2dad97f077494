import { type Fields, type LogReader, type LogText, type Readings, Unreadable } from '../log-format.ts';
import { entryByEntry, sampleEntries } from './json-document.ts';
import { isObject } from './json-values.ts';
import { lineByLine, sampleLines } from './lines.ts';

const NO_OBJECT = 'it is not a whole JSON object';
const BROKEN = new Unreadable(NO_OBJECT);
const NOT_JSON = new Unreadable(NO_OBJECT, 'stray');

/** A line's JSON object; `undefined` if it is not one. */
export function parseRow(line: string): Fields | undefined {
  if (!line.startsWith('{')) return undefined;
  try {
    const value: unknown = JSON.parse(line.endsWith(',') ? line.slice(0, -1) : line);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** The JSONPath of the rows, for an array or for pretty-printed objects; `undefined` for JSON Lines. */
function pathOfRows({ head }: LogText): string | undefined {
  if (/^\s*\[\s*\{/.test(head)) return '$.*';
  return /^\s*\{[ \t]*\n/.test(head) ? '$' : undefined;
}

const sampled = new WeakMap<LogText, Fields[]>();

/** The first rows of a JSON array or of JSON Lines, which may have other output among them. */
export function sampleJsonRows(text: LogText): Fields[] {
  const path = pathOfRows(text);
  const rows =
    sampled.get(text) ??
    (path === undefined ? sampleLines(text).map(parseRow).filter(isObject) : sampleEntries(text, [path]));
  sampled.set(text, rows);
  return rows;
}

/**
 * Makes the reader that streams JSON rows through `read`. Lines that match `ownMessages` are the program's own output,
 * and are skipped without being counted.
 */
export function rowByRow(text: LogText, read: (row: Fields) => Readings, ownMessages?: RegExp): LogReader {
  const path = pathOfRows(text);
  if (path !== undefined) return entryByEntry(text, [path], read);
  const readLine = (line: string): Readings => {
    const row = parseRow(line);
    if (row !== undefined) return read(row);
    if (line.startsWith('{')) return BROKEN;
    return ownMessages?.test(line) ? undefined : NOT_JSON;
  };
  // A JSON object that parses is whole.
  return lineByLine(text, readLine, () => true);
}
