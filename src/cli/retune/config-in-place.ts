import { existsSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ConfigError } from '../../config/error.ts';
import { readText } from '../../config/yaml-file.ts';
import type { Configuration, Target } from '../../targets/target.ts';
import { isSealed, withoutSeal } from '../generated-file.ts';
import { UsageError } from '../terminal.ts';
import { readChoices, type WrittenChoices } from '../written-choices.ts';
import { TunedFile } from './tuned-file.ts';

/** A configuration that `tune` can edit, taken apart. */
export interface Editable {
  readonly configuration: Configuration | undefined;
  readonly file: TunedFile;
  readonly choices: WrittenChoices;
}

/** Takes up a configuration for tuning these dependencies. With none, it is an empty one. */
export function editable(configuration: Configuration | undefined, target: Target, names: readonly string[]): Editable {
  const text = configuration === undefined ? '' : readText(configuration.path);
  const { choices, rest } = readChoices(withoutSeal(text, target.configFile), target);
  const file = new TunedFile(rest, target.layout, names);
  // A file that ends in a checksum has no record of each value, so it is either all tune's or all the user's.
  const sealed = target.layout.sealedPart?.(text) ?? text;
  if (isSealed(sealed, target.configFile)) file.adopt(sealed, [...choices.byName.keys()]);
  return { configuration, file, choices };
}

/**
 * Reads the configuration in the folder of `--out`, if there is one. With `force`, an invalid one counts as none. But a
 * service that watches an invalid file keeps its last good settings, so one with `shadow` or `force` still throws.
 */
export function readReplaced(path: string, target: Target, force: boolean): Configuration | undefined {
  if (!existsSync(path) || readText(path).trim() === '') return undefined;
  try {
    return target.read(path, undefined);
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    if (/\b(?:shadow|force)["']?\s*:/.test(readText(path)))
      throw new UsageError(`${error.message}. Mend or delete the file first, or its shadow or force would be lost`);
    if (target.sharesConfigFile) throw new UsageError(`${error.message}. Mend it, or give --out another folder`);
    if (force) return undefined;
    throw new UsageError(`${error.message}. Mend the file, or add --force to replace it whole`);
  }
}

/** Whether two paths lead to one file that exists. */
export function isSameFile(one: string, other: string): boolean {
  return existsSync(one) && existsSync(other) && realpathSync(one) === realpathSync(other);
}

/** Returns a check that throws if a file has changed since this call. A long tuning leaves time for that. */
export function unchangedCheck(path: string): () => void {
  const read = (): string => (existsSync(path) ? readText(path) : '');
  const before = read();
  return () => {
    if (read() !== before)
      throw new UsageError(`${path}: it changed during the tuning, so nothing was written; tune again`);
  };
}

/** Throws unless the target can read this text, in which the user's values may contradict the tuned ones. */
export function checkLoads(text: string, path: string, target: Target): void {
  const folder = mkdtempSync(join(tmpdir(), 'switchgear-'));
  const draft = join(folder, target.configFile);
  try {
    writeFileSync(draft, text);
    target.read(draft, undefined);
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    const problem = error.message.replace(draft, '').replace(/^(?::\d+)?: /, '');
    throw new UsageError(`${path}: nothing was written, as your values don't go with the tuned ones: ${problem}`);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
