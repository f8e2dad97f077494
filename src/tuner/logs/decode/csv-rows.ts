import { Readable } from 'node:stream';
import Papa from 'papaparse';
import { rolesFound } from '../fields/columns.ts';
import {
  isCall,
  LogError,
  type LogOptions,
  type LogText,
  MAX_ROW_LENGTH,
  type Reading,
  type RowSink,
  Unreadable,
} from '../log-format.ts';
import { isStartOfOther, isWholeValue } from './last-row.ts';
import type { Row, TableHead } from './row.ts';

const SEPARATORS = [',', ';', '\t', '|'];
/** How far down a title or comments may push the headings. */
const MAX_LINES_ABOVE = 50;
const MAY_BE_CUT = 'this last row has no line end; if the file is truncated, its last cell may be cut';

/** The start of a CSV file. */
export type CsvHead = CsvLayout & TableHead;

/** How a CSV file's rows are laid out. */
export interface CsvLayout {
  readonly headings: readonly string[];
  readonly separator: string;
  /** The line of the headings, from 1; 0 if the file has none. */
  readonly line: number;
  /** How much text stands before the first row. */
  readonly offset: number;
  readonly samples: readonly Row[];
  /** Set unless a known program wrote the file. People and editors often leave out the last line end. */
  readonly mayBeTyped?: boolean;
}

function parse(text: string, delimiter: string): string[][] {
  return Papa.parse<string[]>(text, { delimiter, newline: '\n', preview: 2000 }).data;
}

/** Finds the separator and the line that together look most like a log's headings. */
export function findCsvHead({ path, head }: LogText, options: LogOptions): CsvHead | undefined {
  let best: (Omit<CsvHead, 'samples'> & { score: number }) | undefined;
  let offset = 0;
  for (const [index, text] of head.split('\n', MAX_LINES_ABOVE).entries()) {
    offset += text.length + 1;
    for (const separator of SEPARATORS) {
      const headings = parse(text, separator)[0]?.map((heading) => heading.trim().replace(/^"(.*)"$/, '$1')) ?? [];
      const named = headings.filter(Boolean);
      if (named.length < 3 || named.some((heading) => /^[\d.:+-]+$|\p{Cc}/u.test(heading))) continue;
      const score = rolesFound(headings, options);
      if (best !== undefined && score <= best.score) continue;
      const line = index + 1;
      best = { where: `${path}:${line}`, headings, commaCountry: separator === ';', separator, line, offset, score };
    }
    if (best?.score === 3) break;
  }
  if (best === undefined) return undefined;

  const samples = parse(head.slice(best.offset), best.separator).filter((row) => row.some(Boolean));
  // If no heading is recognised, take the text for a table only if its first rows are as wide as the headings.
  const width = best.headings.length;
  const isTable = best.score > 0 || (samples.length > 0 && samples.slice(0, 2).every((row) => row.length === width));
  return isTable ? { ...best, samples } : undefined;
}

/** Streams a CSV file's rows through `read`. Blank rows, comments and repeated headings are skipped. */
export function readCsvRows(text: LogText, head: CsvLayout, read: (row: Row) => Reading, sink: RowSink): Promise<void> {
  const width = head.headings.length;
  let line = head.line + 1;
  let fed = 0;
  let quoted = false;
  let widest = 0;
  /** The latest row is held back, because only the end of the file shows whether it was finished. */
  let held: string[] | undefined;
  let heldLine = 0;
  let lastCharacter = '\n';
  let endsInQuotes = false;

  async function* rowsText(): AsyncGenerator<string> {
    let skip = head.offset;
    for await (const chunk of text.chunks) {
      const rest = chunk.slice(skip);
      skip = Math.max(0, skip - chunk.length);
      if (rest === '') continue;
      quoted ||= rest.includes('"');
      lastCharacter = rest.slice(-1);
      yield rest;
    }
  }

  const reading = (row: string[]): Reading => {
    const misfit = row.length > width && row.slice(width).some((extra) => extra.trim());
    const result = misfit
      ? new Unreadable(`it has ${row.length} cells under ${width} headings`, 'recurring')
      : read(row);
    if (result instanceof Unreadable) return isFiller(row, head.headings) ? undefined : result;
    if (result !== undefined && row.length > widest) widest = Math.min(row.length, width);
    return result;
  };

  const takeLast = (row: string[]): void => {
    const isNarrow = row.length < (widest || width);
    const result = reading(row);
    const isUsable = (): boolean => {
      if (result === undefined) return true;
      if (result instanceof Unreadable || isNarrow) return false;
      const column = row.length - 1;
      const value = row[column] ?? '';
      const earlier = head.samples.slice(0, -1).map((sample) => sample[column] ?? '');
      const readWith = (ending: string): Reading => read(row.with(column, value + ending));
      if (lastCharacter === '"' || isWholeValue(value, earlier, readWith)) return true;
      if (!head.mayBeTyped || isStartOfOther(value, earlier)) return false;
      text.warn(`${text.path}:${heldLine}: ${MAY_BE_CUT}`);
      return true;
    };
    sink(result, heldLine, endsInQuotes || (lastCharacter !== '\n' && !isUsable()));
  };

  /** Whether an open quote has swallowed other rows. If not, the file only ends inside a cell of several lines. */
  const holdsRows = (row: readonly string[]): boolean =>
    (row.at(-1) ?? '')
      .split('\n', MAX_LINES_ABOVE)
      .slice(1)
      .some((inner) => isCall(read(parse(inner, head.separator)[0] ?? [])));

  const unclosed = (): LogError =>
    new LogError(`${text.path}:${line}: a quote opens here and never closes; close it, or take it out`);

  const tooLong = (): LogError =>
    new LogError(`${text.path}:${line}: this row is over ${MAX_ROW_LENGTH} characters; look for a stray quote`);

  const take = ({ data, errors, meta }: Papa.ParseResult<string[]>): void => {
    const misquoted = new Set(errors.map(({ row }) => row));
    // A chunk is far shorter than the limit, so only the row that began before it can be too long.
    if ((data[0]?.join(head.separator).length ?? 0) > MAX_ROW_LENGTH) throw tooLong();
    for (let index = 0; index < data.length; index++) {
      const row = data[index] as string[];
      const breaks = quoted ? lineBreaksIn(row) : 0;
      // A stray quote makes one cell of all the rows up to the next one.
      if (misquoted.has(index)) {
        endsInQuotes = errors.some((error) => error.row === index && error.code === 'MissingQuotes');
        if (breaks > 0 && (!endsInQuotes || holdsRows(row))) throw unclosed();
      }
      if (held !== undefined) sink(reading(held), heldLine, false);
      held = row;
      heldLine = line;
      line += 1 + breaks;
    }
    if (fed - meta.cursor > MAX_ROW_LENGTH) throw tooLong();
  };

  const source = Readable.from(rowsText(), { highWaterMark: 1 }).on('data', (chunk: string) => {
    fed += chunk.length;
  });
  return new Promise<void>((resolve, reject) => {
    const options = {
      delimiter: head.separator,
      newline: '\n',
      // Its mode for text without quotes splits each row with `split`, which is the slower of the two.
      fastMode: false,
      chunk: take,
      complete: () => resolve(),
      error: reject,
    } as const;
    Papa.parse<string[]>(source, options);
  })
    .then(() => held && takeLast(held))
    .finally(() => source.destroy());
}

function lineBreaksIn(row: readonly string[]): number {
  let breaks = 0;
  for (const text of row) if (text.includes('\n')) breaks += text.split('\n').length - 1;
  return breaks;
}

function isFiller(row: readonly string[], headings: readonly string[]): boolean {
  const cells = row.map((text) => text.trim());
  const isHeadings = headings.every((heading, column) => heading.toLowerCase() === cells[column]?.toLowerCase());
  return isHeadings || cells.every((text) => text === '' || text === '\x1a') || /^(?:#|```)/.test(cells[0] ?? '');
}
