import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readText } from '../config/yaml-file.ts';
import type { Target, TargetFile, TunedDependency } from '../targets/target.ts';
import { stringLiteral } from '../targets/user-text.ts';

// Tuning again keeps the code that was written, so the new settings must be for the same client and fallback.
// A comment at the end of the configuration says which those were.

type Choice = TunedDependency['fallback'];

const COMMENT =
  /^# The code for ("(?:[^"\\\p{Cc}]|\\["\\bfnrt]|\\u[\da-f]{4})*") is for --client (\w+) --fallback (\w+)$/gmu;

/** The files, with those comments in the configuration. */
export function withChoices(
  files: readonly TargetFile[],
  { configFile }: Target,
  dependencies: readonly TunedDependency[],
): TargetFile[] {
  const comments = dependencies.map(
    ({ name, fallback }) =>
      `# The code for ${stringLiteral(name)} is for --client ${fallback.client} --fallback ${fallback.kind}\n`,
  );
  return files.map((each) =>
    each.file === configFile ? { ...each, text: `${each.text}\n${comments.join('')}` } : each,
  );
}

/** What a folder's code was written for, by dependency. */
export function writtenChoices(folder: string, { configFile, clients, fallbacks }: Target): Map<string, Choice> {
  const path = join(folder, configFile);
  const comments = existsSync(path) ? [...readText(path).matchAll(COMMENT)] : [];
  return new Map(
    comments.flatMap(([, name = '', client = '', kind = '']): [string, Choice][] =>
      clients.includes(client) && fallbacks.includes(kind) ? [[JSON.parse(name), { client, kind }]] : [],
    ),
  );
}
