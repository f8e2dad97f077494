import { LogError, type LogReader, type LogText, MAX_ROW_LENGTH, type Readings, Unreadable } from '../log-format.ts';
import { withoutPrefix, writerOf } from './line-prefix.ts';

/** Reads one line. `line` has no syslog or container prefix, and `whole` is the line as it is in the file. */
export type LineReader = (line: string, whole: string) => Readings;

const MAX_SAMPLES = 2000;
const BLANK_OR_COMMENT = /^(?:$|#|\/\/|```)/;

/** The result for a line that some other program wrote into the log. */
export const STRAY_LINE: Unreadable = new Unreadable('it is not a line of this log', 'stray');

/** The file's first lines that have text, without their prefixes. */
export function sampleLines({ head }: LogText): string[] {
  return head
    .split('\n', MAX_SAMPLES)
    .map((line) => withoutPrefix(line.trim()))
    .filter((line) => line !== '');
}

/** Makes the reader that streams a file's lines through `read`. Blank lines and comments are skipped. */
export function lineByLine(text: LogText, read: LineReader): LogReader {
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
      // A last line with no line feed may be truncated. A JSON object that parsed is whole, but a line of text may
      // still read well after losing the end of its last value.
      const unfinished = isLast && (reading instanceof Unreadable || !/\},?$/.test(line));
      sink(reading, number, unfinished, line === whole ? undefined : writerOf(whole));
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
