import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ConfigError } from '../config/error.ts';
import { listed } from '../config/fields.ts';
import { printable } from '../config/printable.ts';
import { readText } from '../config/yaml-file.ts';
import { columns } from '../report/columns.ts';
import type { Findings } from '../report/findings.ts';
import { htmlReport } from '../report/html/report.ts';
import type { Configuration, Target, TargetFile } from '../targets/target.ts';
import type { Choices } from './flag-values.ts';
import { isEdited, writeGenerated } from './generated-file.ts';
import { UsageError } from './terminal.ts';

/** The flags that say what `tune --out` writes. */
export interface OutputFlags {
  force?: boolean;
  fallback?: Choices;
  client?: Choices;
}

/**
 * Throws unless the configuration in `folder` may be replaced by one for these dependencies. Returns the existing
 * configuration, if any, so that its untuned options can be kept.
 */
export function checkReplaceable(
  folder: string,
  target: Target,
  names: readonly string[],
  { force }: OutputFlags,
): Configuration | undefined {
  const file = join(folder, target.configFile);
  const wayOut = 'give --out another folder, or add --force to replace it';
  if (target.sharesConfigFile && isEdited(file)) {
    const fix = 'give --out another folder, and merge the new settings into it';
    throw new UsageError(`${file}: it may hold your other settings, so it was left as it is; ${fix}`);
  }
  if (!existsSync(file)) return undefined;
  if (force) return readIfSound(file, target);
  if (isEdited(file)) throw new UsageError(`${file}: it has been edited, so it was left as it is; ${wayOut}`);
  const configuration = target.read(file, undefined);
  const tuned = new Set(names.map((name) => configuration.find(name)?.name));
  const lost = configuration.names.filter((name) => !tuned.has(name));
  if (lost.length > 0) throw new UsageError(`${file}: its settings for ${listed(lost)} would be lost; ${wayOut}`);
  return configuration;
}

/**
 * Reads the file that `--force` will replace. A service that watches an invalid file keeps its last good settings, so
 * replacing that file could silently end `shadow` or `force`. That case throws.
 */
function readIfSound(file: string, target: Target): Configuration | undefined {
  try {
    return target.read(file, undefined);
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    if (!/\b(?:shadow|force)["']?\s*:/.test(readText(file))) return undefined;
    throw new UsageError(`${error.message}. Mend or delete the file first, or its shadow or force would be lost`);
  }
}

/**
 * Returns a check that throws if the configuration in `folder` has changed since this call. A long tuning leaves time
 * for that.
 */
export function unchangedCheck(folder: string, { configFile }: Target): () => void {
  const file = join(folder, configFile);
  const read = (): string => (existsSync(file) ? readText(file) : '');
  const before = read();
  return () => {
    if (read() !== before)
      throw new UsageError(`${file}: it changed during the tuning, so nothing was written; tune again`);
  };
}

/** Throws for a choice that the target doesn't have. */
export function checkChoices(flags: OutputFlags, target: Target): void {
  for (const [flag, allowed] of [
    ['fallback', target.fallbacks],
    ['client', target.clients],
  ] as const) {
    const wrong = [...(flags[flag]?.values() ?? [])].filter((value) => !allowed.includes(value));
    if (wrong.length > 0)
      throw new UsageError(
        `--${flag} ${listed(wrong)} is not for --target ${target.name}, which has ${allowed.join(', ')}`,
      );
  }
}

/** Throws for a choice that names no dependency. */
export function checkChosenNames({ fallback, client }: OutputFlags, names: readonly string[]): void {
  const given = [...(fallback?.keys() ?? []), ...(client?.keys() ?? [])];
  const unknown = given.filter((name): name is string => name !== undefined && !names.includes(name));
  if (unknown.length > 0)
    throw new UsageError(`${listed(unknown)} is not among ${listed(names)}; check --fallback and --client`);
}

/** Writes a target's files and the report, and gives the lines that say so. */
export function writeOutputs(
  folder: string,
  files: readonly TargetFile[],
  findings: Findings,
  flags: OutputFlags,
): string {
  const report = {
    file: 'report.html',
    about: 'the evidence, with charts',
    text: htmlReport(findings, files),
    holdsSettings: true,
  };
  const outputs = [...files, report].map((each) => {
    const path = join(folder, each.file);
    return { ...each, path, kept: whyKept(path, each, flags) };
  });
  for (const { path, text, kept } of outputs) if (kept === undefined) writeGenerated(path, text);
  return columns(outputs.map(({ path, about, kept }) => [kept ? 'Kept' : 'Wrote', printable(path), kept ?? about]));
}

/** Why the file that is there stays, if it does. */
function whyKept(
  path: string,
  { name, holdsSettings }: TargetFile,
  { force, fallback, client }: OutputFlags,
): string | undefined {
  if (holdsSettings) return !force && isEdited(path) ? 'it has been edited; --force replaces it' : undefined;
  if (isEdited(path)) return 'it has your code in it; delete it to get a new one';
  // A service imports this file, so only a new choice is a reason to replace it.
  const isAsked = [fallback, client].some((choices) => choices?.has(name) || choices?.has(undefined));
  return !isAsked && existsSync(path) ? 'it holds no settings; --fallback or --client replaces it' : undefined;
}
