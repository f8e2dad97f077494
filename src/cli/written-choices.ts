import { join } from 'node:path';
import { quote } from '../config/fields.ts';
import type { Target, TargetFile, TunedDependency } from '../targets/target.ts';
import { stringLiteral } from '../targets/user-text.ts';
import { isEdited } from './generated-file.ts';
import { UsageError } from './terminal.ts';

// Tuning again keeps the code that was written, so the new settings must be for the same client, fallback and package.
// A comment at the end of the configuration says which those were.

type Choice = TunedDependency['fallback'];

const COMMENT =
  /^ *# The code for ("(?:[^"\\\p{Cc}]|\\["\\bfnrt]|\\u[\da-f]{4})*") is for --client (\w+) --fallback (\w+)$\n?/gmu;

const PACKAGE_COMMENT = /^ *# The code is in (--[\w-]+) (\S+)$\n?/m;

/** What a folder's code was written for. */
export interface WrittenChoices {
  readonly byName: ReadonlyMap<string, Choice>;
  readonly packageName: string | undefined;
}

/** Those comments. */
export function choiceLines({ byName, packageName }: WrittenChoices, { packageFlag }: Target): string[] {
  const lines = [...byName].map(
    ([name, { client, kind }]) => `# The code for ${stringLiteral(name)} is for --client ${client} --fallback ${kind}`,
  );
  return packageFlag && packageName !== undefined
    ? [...lines, `# The code is in ${packageFlag.flag} ${packageName}`]
    : lines;
}

/** Whether a line is one of those comments. */
export function isChoiceLine(line: string): boolean {
  return [COMMENT, PACKAGE_COMMENT].some((comment) => line.search(comment) === 0);
}

/** Splits a configuration's text into what those comments say, and the rest. */
export function readChoices(
  text: string,
  { clients, fallbacks, packageFlag }: Target,
): { choices: WrittenChoices; rest: string } {
  const choices = [...text.matchAll(COMMENT)].flatMap(([, name = '', client = '', kind = '']): [string, Choice][] =>
    clients.includes(client) && fallbacks.includes(kind) ? [[JSON.parse(name), { client, kind }]] : [],
  );
  const [, flag, packageName] = PACKAGE_COMMENT.exec(text) ?? [];
  return {
    choices: { byName: new Map(choices), packageName: flag === packageFlag?.flag ? packageName : undefined },
    rest: text.replace(COMMENT, '').replace(PACKAGE_COMMENT, ''),
  };
}

/**
 * Throws if the client or fallback changes while one of the dependency's code files has been edited. The edited file
 * would be kept, and would no longer match the regenerated ones.
 */
export function checkInStep(
  folder: string,
  files: readonly TargetFile[],
  { name, fallback }: TunedDependency,
  written: Choice | undefined,
): void {
  if (written === undefined || (written.client === fallback.client && written.kind === fallback.kind)) return;
  const edited = files.find((each) => each.name === name && !each.holdsSettings && isEdited(join(folder, each.file)));
  if (edited === undefined) return;
  const choice = `--client ${written.client} --fallback ${written.kind}`;
  const fix = 'delete it to get a new one, or give --out another folder';
  throw new UsageError(
    `${join(folder, edited.file)}: it has your code for ${quote(name)} with ${choice}, so nothing was written; ${fix}`,
  );
}
