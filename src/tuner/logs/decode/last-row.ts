import { isCall, type LoggedCall, type Readings, Unreadable } from '../log-format.ts';

// A last row with no line end may be whole, or its writer may have stopped in the middle of it.

/** What may be missing from a cut value: digits, a fraction, a word's end or a zone. */
const ENDINGS = ['1', '111', '.1', 'x', '+01:00'];
const COMPARED = [
  'dependency',
  'timeMs',
  'endSecond',
  'durationMs',
  'outcome',
  'status',
  'operation',
  'instance',
] as const;
const FRACTION = /\d[.,](\d+)$/;
/** nginx lists the values of several tries with these between them. */
const IN_LIST = /(?:,| :) /g;
const FIELD = /(?:"(?:[^"\\]|\\.)*"|[^\s"])+/g;
const MAX_EARLIER_LINES = 200;

/** Whether two readings give the same calls, or both give none for the same reason. */
export function isSameReading(first: Readings, second: Readings): boolean {
  if (Array.isArray(first) && Array.isArray(second))
    return first.length === second.length && first.every((call, index) => isSameReading(call, second[index]));
  if (isCall(first) && isCall(second)) return COMPARED.every((key) => (first[key] || '') === (second[key] || ''));
  return first === second || (first instanceof Unreadable && second instanceof Unreadable);
}

/**
 * Whether the last value of a row can be trusted. `earlier` has that value in other rows, and `readWith` reads the row
 * as if this ending followed it.
 */
export function isWholeValue(
  value: string,
  earlier: readonly string[],
  readWith: (ending: string) => Readings,
): boolean {
  const longer = [...new Set(earlier)].filter((other) => other !== value && other.startsWith(value));
  const reading = readWith('');
  const changesNothing = (ending: string): boolean => {
    const other = readWith(ending);
    return other instanceof Unreadable || isSameReading(reading, other);
  };
  if (!longer.every((other) => changesNothing(other.slice(value.length)))) return false;
  if (earlier.some((other) => other.includes(', ')) && ![', 200', ', 0.001'].every(changesNothing)) return false;
  // A name that other rows have too is whole. A number may be the start of a larger one.
  if (earlier.includes(value) && !/(?:^|[\d:=])$/.test(value)) return true;
  return hasUsualDecimals(value, earlier) || ENDINGS.every(changesNothing);
}

/** Whether a value that is no number occurs in other rows only as the start of a longer one, as `ta` is of `tax`. */
export function isStartOfOther(value: string, earlier: readonly string[]): boolean {
  const isNumber = /^\s*\d[\d.,]*$/.test(value);
  return !isNumber && !earlier.includes(value) && earlier.some((other) => other.startsWith(value));
}

/** Programs such as nginx always write the same number of decimals. */
function hasUsualDecimals(value: string, earlier: readonly string[]): boolean {
  const decimalsOf = (text: string): number | undefined => FRACTION.exec(text)?.[1]?.length;
  const numbers = earlier.filter((other) => /\d$/.test(other));
  const decimals = decimalsOf(value);
  const isNumber = !/\.\d+\./.test(value);
  return (
    isNumber && decimals !== undefined && numbers.length > 1 && numbers.every((each) => decimalsOf(each) === decimals)
  );
}

function fieldsOf(line: string): string[] {
  if (line.includes('\t')) return line.split('\t');
  const fields = line.replace(IN_LIST, (mark) => mark.replaceAll(' ', '\0')).match(FIELD) ?? [];
  return fields.map((field) => field.replaceAll('\0', ' '));
}

/** Whether a last line has as many fields as the log's other calls, and the whole of its last one. */
export function isWholeLine(line: string, samples: readonly string[], read: (line: string) => Readings): boolean {
  const givesCalls = (readings: Readings): readings is LoggedCall | LoggedCall[] =>
    Array.isArray(readings) || isCall(readings);
  const earlier = samples
    .slice(0, -1)
    .filter((sample) => givesCalls(read(sample)))
    .slice(-MAX_EARLIER_LINES)
    .map(fieldsOf);
  const fields = fieldsOf(line);
  const hasOpenQuote = !line.includes('\t') && line.replace(FIELD, '').includes('"');
  if (hasOpenQuote || /(?:,| :)$/.test(line) || earlier.some(({ length }) => length > fields.length)) return false;
  const lasts = earlier.map((each) => each.at(-1) ?? '');
  return line.endsWith('"') || isWholeValue(fields.at(-1) ?? '', lasts, (ending) => read(line + ending));
}
