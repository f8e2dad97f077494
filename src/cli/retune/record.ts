import { createHash } from 'node:crypto';
import * as v from 'valibot';
import { stringLiteral } from '../../targets/user-text.ts';

// A configuration ends in a comment for each dependency, which records what `tune` wrote for it. Whatever differs from
// that record is the user's. It holds checksums, so that a search and replace of a value can't change the record too.

/** The checksums of what `tune` wrote for one dependency. */
export interface Written {
  /** By id. It also has the values that the user has since changed or taken out. */
  readonly values: ReadonlyMap<string, string>;
  /** One for each line. */
  readonly comments: ReadonlySet<string>;
}

const HEAD = '# Leave the lines below: by them, switchgear tune tells its own values and comments from yours.';
const LINE = /^\s*# tune wrote (\[.*\])\s*$/;
const ENTRY = v.tuple([v.string(), v.record(v.string(), v.string()), v.string()]);

/** A short checksum of a value or a comment. */
export function checksum(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 6);
}

/** Splits a file's text into its records and the rest. A damaged record counts as none, so its values are kept. */
export function readRecords(text: string): { records: Map<string, Written>; rest: string } {
  const records = new Map<string, Written>();
  const rest = text.split('\n').filter((line) => {
    const entry = entryIn(line);
    if (entry === undefined) return line.trim() !== HEAD;
    const [name, values, comments] = entry;
    records.set(name, { values: new Map(Object.entries(values)), comments: new Set(comments.split(' ')) });
    return false;
  });
  return { records, rest: rest.join('\n') };
}

/** The lines that `readRecords` reads. */
export function recordLines(records: ReadonlyMap<string, Written>): string[] {
  const lines = [...records].map(([name, { values, comments }]) => {
    const pairs = [...values].map(([id, sum]) => `${stringLiteral(id)}:"${sum}"`);
    return `# tune wrote [${stringLiteral(name)}, {${pairs.join(',')}}, "${[...comments].join(' ')}"]`;
  });
  return [HEAD, ...lines];
}

/** Whether a line is one of those that `recordLines` gives. */
export function isRecordLine(line: string): boolean {
  return line === HEAD || entryIn(line) !== undefined;
}

function entryIn(line: string): v.InferOutput<typeof ENTRY> | undefined {
  const json = LINE.exec(line)?.[1];
  try {
    return json === undefined ? undefined : v.parse(ENTRY, JSON.parse(json));
  } catch {
    return undefined;
  }
}
