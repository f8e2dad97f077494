import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { listed } from '../config/fields.ts';
import { CONFIG_FILE, type Config, loadConfig } from '../config/load.ts';
import { printable } from '../config/printable.ts';
import { columns } from '../report/columns.ts';
import { alertRules } from '../targets/switchgear/alert-rules.ts';
import { configYaml } from '../targets/switchgear/config-yaml.ts';
import { cycleTest } from '../targets/switchgear/cycle-test.ts';
import { guardModule, type ModuleChoice } from '../targets/switchgear/guard-module.ts';
import { fileStem } from '../targets/user-text.ts';
import type { Tuning } from '../tuner/tune.ts';
import type { Choices } from './flag-values.ts';
import { isEdited, writeGenerated } from './generated-file.ts';
import { UsageError } from './terminal.ts';

/** The flags that say what `tune --out` writes. */
export interface OutputFlags {
  force?: boolean;
  fallback?: Choices<ModuleChoice['fallback']>;
  client?: Choices<ModuleChoice['client']>;
}

interface Output {
  readonly path: string;
  readonly about: string;
  readonly text: string;
  /** Why the file that is there stays, if it does. */
  readonly kept: string | undefined;
}

const ALERTS_FILE = 'switchgear-alerts.yaml';

/** Throws unless the configuration in a folder may be replaced by one for these names, and gives it if it is there. */
export function checkReplaceable(folder: string, names: readonly string[]): Config | undefined {
  const file = join(folder, CONFIG_FILE);
  const wayOut = 'give --out another folder, or add --force to replace it';
  if (isEdited(file)) throw new UsageError(`${file}: it has been edited, so it was left as it is; ${wayOut}`);
  if (!existsSync(file)) return undefined;
  const config = loadConfig(file);
  const lost = Object.keys(config.dependencies).filter((name) => !names.includes(name));
  if (lost.length > 0) throw new UsageError(`${file}: its settings for ${listed(lost)} would be lost; ${wayOut}`);
  return config;
}

/** Throws for a choice that would have no effect. */
export function checkChoices(
  { fallback, client }: OutputFlags,
  folder: string | undefined,
  names: readonly string[],
): void {
  const given = [...(fallback?.keys() ?? []), ...(client?.keys() ?? [])];
  if (given.length > 0 && folder === undefined)
    throw new UsageError('--fallback and --client choose a file to write; add --out DIR');
  if (client !== undefined && fallback === undefined) {
    throw new UsageError('--client goes with --fallback; add that, such as --fallback stale');
  }
  const unknown = given.filter((name): name is string => name !== undefined && !names.includes(name));
  if (unknown.length > 0)
    throw new UsageError(`${listed(unknown)} is not among ${listed(names)}; check --fallback and --client`);
}

/** Writes the five outputs, and gives the lines that say so. */
export function writeOutputs(
  folder: string,
  tunings: ReadonlyMap<string, Tuning>,
  earlier: Parameters<typeof configYaml>[1],
  { force, fallback, client }: OutputFlags,
): string {
  const output = (file: string, about: string, text: string): Output => {
    const path = join(folder, file);
    return {
      path,
      about,
      text,
      kept: !force && isEdited(path) ? 'it has been edited; --force replaces it' : undefined,
    };
  };
  const module = (name: string): Output => {
    const path = join(folder, `${fileStem(name)}.guard.ts`);
    const chosen = fallback?.get(name) ?? fallback?.get(undefined);
    const choice = { fallback: chosen ?? 'stale', client: client?.get(name) ?? client?.get(undefined) ?? 'http' };
    const about = `fallback: ${choice.fallback}${chosen ? '' : ' (assumed; see --fallback)'}, client: ${choice.client}`;
    // A service imports this file, and it holds no settings, so only a new choice is a reason to replace it.
    const unasked =
      chosen === undefined && existsSync(path) ? 'it holds no settings; --fallback replaces it' : undefined;
    const kept = isEdited(path) ? 'it has your code in it; delete it to get a new one' : unasked;
    return { path, about, text: guardModule(name, choice), kept };
  };
  const outputs = [
    output(CONFIG_FILE, 'timeouts, breaker and bulkhead, each with its reason', configYaml(tunings, earlier)),
    output(ALERTS_FILE, 'Prometheus alert rules', alertRules([...tunings.keys()])),
    ...[...tunings].flatMap(([name, { settings }]) => {
      const test = `${fileStem(name)}.breaker.test.mts`;
      return [module(name), output(test, 'a test of each state with these settings', cycleTest(name, test, settings))];
    }),
  ];

  for (const { path, text, kept } of outputs) if (kept === undefined) writeGenerated(path, text);
  return columns(outputs.map(({ path, about, kept }) => [kept ? 'Kept' : 'Wrote', printable(path), kept ?? about]));
}
