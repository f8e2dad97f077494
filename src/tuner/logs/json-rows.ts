import { LogError, type LogText, MAX_ROW_LENGTH, type Reading, type RowSink, Unreadable } from './log-format.ts';

/** One line of a JSON Lines file. */
export type JsonRow = Readonly<Record<string, unknown>>;

function parse(line: string): JsonRow | undefined {
  try {
    const value: unknown = JSON.parse(line.trim());
    return typeof value === 'object' && value !== null && !Array.isArray(value) ? (value as JsonRow) : undefined;
  } catch {
    return undefined;
  }
}

/** The objects on the file's first lines, if it is JSON Lines. A cut first line or a few lines of title may precede them. */
export function sampleJsonRows({ head }: LogText): JsonRow[] {
  const lines = head.split('\n', 2000).filter((line) => line.trim() !== '');
  const first = lines.slice(0, 20).findIndex((line) => parse(line) !== undefined);
  if (first === -1 || /^\s*[[{]\s*$/.test(lines[0] ?? '')) return [];
  return lines
    .slice(first)
    .map(parse)
    .filter((row) => row !== undefined);
}

/** Streams a JSON Lines file's objects through `read`. Blank lines and comments are no calls. */
export async function readJsonRows(text: LogText, read: (row: JsonRow) => Reading, sink: RowSink): Promise<void> {
  const reading = (line: string): Reading => {
    if (/^\s*(?:$|#|\/\/)/.test(line)) return undefined;
    const row = parse(line);
    return row === undefined ? new Unreadable('it is not a whole JSON object') : read(row);
  };

  let number = 0;
  let rest = '';
  for await (const chunk of text.chunks) {
    const lines = (rest + chunk).split('\n');
    rest = lines.pop() ?? '';
    for (const line of lines) sink(reading(line), ++number, false);
    if (rest.length > MAX_ROW_LENGTH) {
      throw new LogError(
        `${text.path}:${number + 1}: this line is over ${MAX_ROW_LENGTH} characters; put one call on each line`,
      );
    }
  }
  const last = reading(rest);
  sink(last, number + 1, last instanceof Unreadable);
}
