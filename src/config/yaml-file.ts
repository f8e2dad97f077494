import { readFileSync, statSync } from 'node:fs';
import { decodeBuffer } from 'encoding-sniffer';
import { isMap, isScalar, LineCounter, parseDocument } from 'yaml';
import { ConfigError } from './error.ts';
import { describeFileError } from './file-error.ts';

const MAX_BYTES = 10_000_000;

/** A parsed YAML file that can say where its keys stand. */
export interface YamlFile {
  readonly content: unknown;
  /** `file:line` of the last of these nested keys that is there. */
  locate(keys: readonly string[]): string;
}

/** Reads a file of one YAML document. */
export function readYamlFile(path: string): YamlFile {
  const lines = new LineCounter();
  const at = (offset: number): string => `${path}:${lines.linePos(offset).line}`;
  const options = { lineCounter: lines, prettyErrors: false, merge: true, logLevel: 'error' } as const;
  const document = parseDocument(readText(path).replace(/\r\n?/g, '\n'), options);

  const [error] = document.errors;
  if (error !== undefined) {
    const cause = error.code === 'MULTIPLE_DOCS' ? 'a second document starts here; keep one' : error.message;
    throw new ConfigError(`${at(error.pos[0])}: this is not valid YAML: ${cause}`);
  }

  let content: unknown;
  try {
    content = document.toJS({ maxAliasCount: 10_000 });
  } catch (cause) {
    throw new ConfigError(`${path}: this is not valid YAML: ${(cause as Error).message}`);
  }

  const locate = (keys: readonly string[]): string => {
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

function readText(path: string): string {
  try {
    if (statSync(path).size <= MAX_BYTES) return decodeBuffer(readFileSync(path), { defaultEncoding: 'utf-8' });
  } catch (error) {
    throw new ConfigError(`${path}: can't be read: ${describeFileError(error)}`);
  }
  throw new ConfigError(`${path}: is over ${MAX_BYTES / 1e6} MB, the limit for a configuration; is it the right file?`);
}
