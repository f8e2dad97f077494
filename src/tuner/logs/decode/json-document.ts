import { type ParsedElementInfo, Tokenizer, TokenParser, TokenType } from '@streamparser/json';
import { type Fields, LogError, type LogReader, type LogText, type Readings, Unreadable } from '../log-format.ts';
import { isObject } from './json-values.ts';

/** How deep JSON or XML may nest. */
export const MAX_DEPTH = 100;
/** The longest entry of a document, in characters. A HAR's entry holds a response's body. */
const MAX_ENTRY_LENGTH = 32_000_000;
/** The most values and punctuation in one entry, which is held in memory whole. */
const MAX_ENTRY_TOKENS = 2_000_000;

/** Reads one of a document's objects, which stands under `key`. */
export type EntryReader = (entry: Fields, key: string | number | undefined) => Readings;

/** A fault in a document, which the caller gives a file and a line. */
class DocumentError extends Error {}

/** A streaming parser of consecutive JSON documents. It holds only the current entry in memory. */
class Entries {
  private readonly tokenizer = new Tokenizer({ stringBufferSize: 64 * 1024 });
  private depth = 0;
  private length = 0;
  private tokens = 0;

  constructor(paths: readonly string[], take: (entry: ParsedElementInfo) => void) {
    const parser = new TokenParser({ paths: [...paths], keepStack: false, separator: '' });
    parser.onValue = (entry) => {
      this.length = 0;
      this.tokens = 0;
      take(entry);
    };
    this.tokenizer.onToken = (info) => {
      const { token } = info;
      if (token === TokenType.LEFT_BRACE || token === TokenType.LEFT_BRACKET) this.depth++;
      else if (token === TokenType.RIGHT_BRACE || token === TokenType.RIGHT_BRACKET) this.depth--;
      if (this.depth > MAX_DEPTH)
        throw new DocumentError(`the JSON nests over ${MAX_DEPTH} levels deep, as no log does`);
      if (++this.tokens > MAX_ENTRY_TOKENS) throw new DocumentError(tooLarge(`${MAX_ENTRY_TOKENS} parts`));
      parser.write(info);
    };
  }

  get unfinished(): boolean {
    return this.depth > 0;
  }

  write(text: string): void {
    this.length += text.length;
    if (this.length > MAX_ENTRY_LENGTH) throw new DocumentError(tooLarge(`${MAX_ENTRY_LENGTH} characters`));
    this.tokenizer.write(text);
  }
}

function tooLarge(limit: string): string {
  return `one entry has over ${limit}; export the log without bodies`;
}

/** The first whole objects at these paths, such as `$.log.entries.*`. */
export function sampleEntries({ head }: LogText, paths: readonly string[]): Fields[] {
  const samples: Fields[] = [];
  try {
    new Entries(paths, ({ value }) => isObject(value) && samples.push(value)).write(head);
  } catch {
    // This is only a sample. `entryByEntry` meets the same error later, and reports it with its line.
  }
  return samples;
}

/** Makes the reader that streams the objects at these paths through `read`, from one document or many, of any size. */
export function entryByEntry(text: LogText, paths: readonly string[], read: EntryReader): LogReader {
  return async (sink) => {
    let line = 1;
    const entries = new Entries(paths, ({ value, key }) => {
      sink(isObject(value) ? read(value, key) : new Unreadable('an entry is not a JSON object'), line, false);
    });
    for await (const chunk of text.chunks) {
      try {
        for (let from = 0; from < chunk.length; ) {
          const to = chunk.indexOf('\n', from) + 1;
          entries.write(chunk.slice(from, to || undefined));
          if (to === 0) break;
          line++;
          from = to;
        }
      } catch (error) {
        if (error instanceof LogError) throw error;
        const why = error instanceof DocumentError ? error.message : 'the JSON is broken here; export it again';
        throw new LogError(`${text.path}:${line}: ${why}`);
      }
    }
    if (entries.unfinished) sink(new Unreadable('the JSON is truncated here'), line, true);
  };
}
