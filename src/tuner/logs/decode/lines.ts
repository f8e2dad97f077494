import { LogError, type LogReader, type LogText, MAX_ROW_LENGTH, type Readings, Unreadable } from '../log-format.ts';
import { isWholeLine } from './last-row.ts';
import { withoutPrefix, writerOf } from './line-prefix.ts';

/** Reads one line. `line` has no syslog or container prefix, and `whole` is the line as it is in the file. */
export type LineReader = (line: string, whole: string) => Readings;

const MAX_SAMPLES = 2000;
const BLANK_OR_COMMENT = /^(?:$|#|\/\/|```)/;

/** The result for a line that some other program wrote into the log. */
export const STRAY_LINE: Unreadable = new Unreadable('it is not a line of this log', 'stray');

const REQUEST = /\b[A-Z]{3,7} \S+ HTTP\/\d/;
const OTHER_REQUEST = new Unreadable(
  'it is a request in another format than the lines that were read; give each format a file of its own',
);

/** The result for a line that isn't in the log's format. Requests are no stray output, so they mustn't be most of the log. */
export function strayLine(line: string): Unreadable {
  return REQUEST.test(line) ? OTHER_REQUEST : STRAY_LINE;
}

/** The file's first lines that have text, without their prefixes. */
export function sampleLines({ head }: LogText): string[] {
  return head
    .split('\n', MAX_SAMPLES)
    .map((line) => withoutPrefix(line.trim()))
    .filter((line) => line !== '');
}

/**
 * Makes the reader that streams a file's lines through `read`. Blank lines and comments are skipped. `isWhole` says
 * whether a readable last line with no line end is complete; where it can't tell, the line is compared with the others.
 */
export function lineByLine(
  text: LogText,
  read: LineReader,
  isWhole?: (line: string) => boolean | undefined,
): LogReader {
  const isCut = (line: string, whole: string, reading: Readings): boolean => {
    if (reading === undefined || reading instanceof Unreadable) return reading !== undefined;
    // Docker's own file wraps each line in JSON, which has parsed.
    if (whole !== line && whole.startsWith('{')) return false;
    return !(isWhole?.(line) ?? isWholeLine(line, sampleLines(text), (other) => read(other, other)));
  };
  return async (sink) => {
    let number = 0;
    const checkLength = (line: string): void => {
      if (line.length <= MAX_ROW_LENGTH) return;
      throw new LogError(
        `${text.path}:${number + 1}: this line is over ${MAX_ROW_LENGTH} characters; put one call on each line`,
      );
    };
    const take = (raw: string, isLast: boolean): void => {
      checkLength(raw);
      number++;
      const whole = raw.trim();
      const line = withoutPrefix(whole);
      if (BLANK_OR_COMMENT.test(line)) return;
      const reading = read(line, whole);
      sink(reading, number, isLast && isCut(line, whole, reading), line === whole ? undefined : writerOf(whole));
    };

    let rest = '';
    for await (const chunk of text.chunks) {
      const lines = (rest + chunk).split('\n');
      rest = lines.pop() ?? '';
      for (const line of lines) take(line, false);
      checkLength(rest);
    }
    take(rest, true);
  };
}
