import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { listed } from '../config/fields.ts';
import { CONFIG_FILE, type Config, loadConfig } from '../config/load.ts';
import { printable } from '../config/printable.ts';
import { columns } from '../report/columns.ts';
import type { DependencyFindings, Findings } from '../report/findings.ts';
import { htmlReport, type ShownFile } from '../report/html/report.ts';
import { alertRules } from '../targets/switchgear/alert-rules.ts';
import { configYaml } from '../targets/switchgear/config-yaml.ts';
import { cycleTest } from '../targets/switchgear/cycle-test.ts';
import { guardModule, type ModuleChoice } from '../targets/switchgear/guard-module.ts';
import { fileStem } from '../targets/user-text.ts';
import type { Reason } from '../tuner/derive.ts';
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

/** A dependency with all that its files are made from. */
export interface Tuned extends DependencyFindings {
  readonly tuning: Tuning;
  readonly fallback: Reason & { readonly kind: ModuleChoice['fallback']; readonly client: ModuleChoice['client'] };
}

interface Output extends ShownFile {
  /** Why the file that is there stays, if it does. */
  readonly kept: string | undefined;
}

const ALERTS_FILE = 'switchgear-alerts.yaml';
const REPORT_FILE = 'report.html';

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
export function checkChoices({ fallback, client }: OutputFlags, names: readonly string[]): void {
  const given = [...(fallback?.keys() ?? []), ...(client?.keys() ?? [])];
  if (client !== undefined && fallback === undefined) {
    throw new UsageError('--client goes with --fallback; add that, such as --fallback stale');
  }
  const unknown = given.filter((name): name is string => name !== undefined && !names.includes(name));
  if (unknown.length > 0)
    throw new UsageError(`${listed(unknown)} is not among ${listed(names)}; check --fallback and --client`);
}

/** Writes the five outputs and the report, and gives the lines that say so. */
export function writeOutputs(
  folder: string,
  findings: Findings & { dependencies: readonly Tuned[] },
  earlier: Parameters<typeof configYaml>[1],
  { force, fallback }: OutputFlags,
): string {
  const output = (shown: ShownFile): Output => ({
    ...shown,
    kept: !force && isEdited(join(folder, shown.file)) ? 'it has been edited; --force replaces it' : undefined,
  });
  const module = ({ name, fallback: { kind, client } }: Tuned): Output => {
    const file = `${fileStem(name)}.guard.ts`;
    const path = join(folder, file);
    // A service imports this file, and it holds no settings, so only a new choice is a reason to replace it.
    const isAsked = fallback?.has(name) || fallback?.has(undefined);
    const unasked = !isAsked && existsSync(path) ? 'it holds no settings; --fallback replaces it' : undefined;
    const kept = isEdited(path) ? 'it has your code in it; delete it to get a new one' : unasked;
    return {
      file,
      name,
      about: `fallback: ${kind}, client: ${client}`,
      text: guardModule(name, { fallback: kind, client }),
      kept,
    };
  };
  const test = ({ name, tuning }: Tuned): Output => {
    const file = `${fileStem(name)}.breaker.test.mts`;
    return output({
      file,
      name,
      about: 'a test of each state with these settings',
      text: cycleTest(name, file, tuning.settings),
    });
  };

  const tuned: readonly Tuned[] = findings.dependencies;
  const tunings = new Map(tuned.map(({ name, tuning }) => [name, tuning]));
  const five = [
    output({
      file: CONFIG_FILE,
      about: 'timeouts, breaker and bulkhead, each with its reason',
      text: configYaml(tunings, earlier),
    }),
    output({ file: ALERTS_FILE, about: 'Prometheus alert rules', text: alertRules([...tunings.keys()]) }),
    ...tuned.flatMap((each) => [module(each), test(each)]),
  ];
  const outputs = [
    ...five,
    output({ file: REPORT_FILE, about: 'the evidence, with charts', text: htmlReport(findings, five) }),
  ];
  for (const { file, text, kept } of outputs) if (kept === undefined) writeGenerated(join(folder, file), text);
  return columns(
    outputs.map(({ file, about, kept }) => [kept ? 'Kept' : 'Wrote', printable(join(folder, file)), kept ?? about]),
  );
}
