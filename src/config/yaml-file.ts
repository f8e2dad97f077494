import { readFileSync, statSync } from 'node:fs';
import { type ErrorCode, isMap, isScalar, LineCounter, parseDocument, visit, type YAMLError } from 'yaml';
import { ConfigError } from './error.ts';
import { describeFileError } from './file-error.ts';

/** The size limit of a configuration file. */
const MAX_FILE_BYTES = 10_000_000;

/** The message for a key that looks right but has a non-breaking space. */
const ODD_SPACE = 'has a non-breaking space, which YAML takes as part of the name; retype it with plain spaces';

/** The message for an alias with no anchor. It leaves out the name, which may be a password that starts with `*`. */
export const LOST_ALIAS = 'an alias has no anchor before it; if this value starts with *, put it in quotes';

/** The parser's errors whose messages are safe to show. The others may quote the file, which can hold secrets. */
const PLAIN_ERRORS: readonly ErrorCode[] = [
  'BAD_INDENT',
  'BLOCK_AS_IMPLICIT_KEY',
  'DUPLICATE_KEY',
  'MISSING_CHAR',
  'MULTILINE_IMPLICIT_KEY',
  'TAB_AS_INDENT',
];

/** A fault at one line of a file. */
export class LineError extends ConfigError {
  readonly at: { readonly file: string; readonly line: number };
  readonly problem: string;

  constructor(at: LineError['at'], problem: string, path?: readonly string[]) {
    super(`${at.file}:${at.line}: ${problem}`, path);
    this.at = at;
    this.problem = problem;
  }
}

/** A parsed YAML file that can find the line of a key. */
export interface YamlFile {
  readonly content: unknown;
  /** The line of the deepest key on this path that exists in the file. */
  locate(keys: readonly string[]): LineError['at'];
}

/** Reads a file of one YAML document. */
export function readYamlFile(path: string): YamlFile {
  const lines = new LineCounter();
  const at = (offset = 0): LineError['at'] => ({ file: path, line: lines.linePos(offset).line });
  const options = { lineCounter: lines, prettyErrors: false, merge: true, logLevel: 'error' } as const;
  const text = readText(path);
  const document = parseDocument(text, options);

  const [error] = document.errors;
  if (error !== undefined) throw new LineError(at(error.pos[0]), describeYamlError(error, text));
  visit(document, {
    Pair(_, { key }): void {
      if (isScalar(key) && hasOddSpace(String(key.value)))
        throw new LineError(at(key.range?.[0]), `this key ${ODD_SPACE}`);
    },
    Alias(_, alias): void {
      if (!alias.resolve(document)) throw new LineError(at(alias.range?.[0]), `this is not valid YAML: ${LOST_ALIAS}`);
    },
  });

  let content: unknown;
  try {
    content = document.toJS({ maxAliasCount: 10_000 });
  } catch (cause) {
    throw new ConfigError(`${path}: this is not valid YAML: ${(cause as Error).message}`);
  }

  const locate = (keys: readonly string[]): LineError['at'] => {
    let node: unknown = document.contents;
    let offset = 0;
    for (const name of keys) {
      const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === name) : undefined;
      if (!isScalar(pair?.key)) break;
      offset = pair.key.range?.[0] ?? offset;
      node = pair.value;
    }
    return at(offset);
  };
  return { content, locate };
}

/** Whether a key starts or ends with a non-breaking space, as one pasted from a web page may. */
export function hasOddSpace(key: string): boolean {
  return /^[\u00a0\u2007\u202f]|[\u00a0\u2007\u202f]$/.test(key);
}

/** Says what is wrong with some YAML, without quoting it. */
export function describeYamlError({ code, message, pos: [start, end] }: YAMLError, text: string): string {
  const lines = text.slice(text.lastIndexOf('\n', start) + 1, end) + (text.slice(end).split('\n', 1)[0] ?? '');
  let cause = PLAIN_ERRORS.includes(code)
    ? message
    : 'check the indentation, and quote a value that starts with a symbol';
  if (code === 'MULTIPLE_DOCS') cause = 'a second document starts here; keep one';
  else if (lines.startsWith('```')) cause = 'remove the Markdown fence around it';
  else if (/(?:^ *|[:-])[\u00a0\u2007\u202f]/m.test(lines)) cause = `a key here ${ODD_SPACE}`;
  return `this is not valid YAML: ${cause}`;
}

/** A configuration's text, with every line ending as `\n`. */
export function readText(path: string): string {
  try {
    if (statSync(path).size <= MAX_FILE_BYTES) return decode(readFileSync(path)).replace(/\r\n?/g, '\n');
  } catch (error) {
    throw new ConfigError(`${path}: can't be read: ${describeFileError(error)}`);
  }
  throw new ConfigError(
    `${path}: is over ${MAX_FILE_BYTES / 1e6} MB, the limit for a configuration; is it the right file?`,
  );
}

/** Decodes UTF-16 if a byte-order mark says so, and UTF-8 otherwise. `TextDecoder` leaves the mark out. */
function decode(bytes: Uint8Array): string {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return new TextDecoder('utf-16le').decode(bytes);
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return new TextDecoder('utf-16be').decode(bytes);
  return new TextDecoder('utf-8').decode(bytes);
}
