import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { listed } from '../config/fields.ts';
import { printable } from '../config/printable.ts';
import type { EditedFiles } from '../lint/checklist.ts';
import { columns } from '../report/columns.ts';
import type { Findings } from '../report/findings.ts';
import { fitted, paragraph, shortened } from '../report/fit.ts';
import { htmlReport } from '../report/html/report.ts';
import type { Inputs } from '../report/html/source.ts';
import type { ConfigPatch, Target, TargetFile, TunedDependency } from '../targets/target.ts';
import { showCount } from '../tuner/base/format.ts';
import type { Choices } from './flag-values.ts';
import { isEdited, sealed, withLineEndsOf, writeWhole } from './generated-file.ts';
import { type PlannedFile, shownConfig, shownFile, shownPatch } from './shown-files.ts';
import { UsageError } from './terminal.ts';

/** The name of the patch for a service's own configuration, under `--out`. */
export const PATCH_FILE = 'switchgear.patch';

/** The flags that say what `tune --out` writes. */
export interface OutputFlags {
  out?: string | undefined;
  force?: boolean;
  verbose?: boolean;
  fallback?: Choices;
  client?: Choices;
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

/** For each dependency, which of its files in the folder of `--out` will be kept with someone's edits in them. */
export function editedFiles(
  dependencies: readonly TunedDependency[],
  target: Target,
  packageName: string | undefined,
  { out, force }: OutputFlags,
): (name: string) => EditedFiles {
  const files = out === undefined ? [] : target.files(dependencies, { kept: () => ({}), others: [], packageName });
  const edited = files.filter(({ file }) => file !== target.configFile && isEdited(join(out ?? '', file)));
  return (name) => ({
    code: edited.some((each) => !each.holdsSettings && (each.name ?? name) === name),
    alerts: !force && edited.some((each) => each.holdsSettings && each.name === undefined),
  });
}

/** What goes in the folder. */
export interface Outputs {
  readonly files: readonly TargetFile[];
  readonly configFile: string;
  /** The configuration as it is to be written, and the file that it is an edited copy of. Undefined leaves it alone. */
  readonly config: { readonly text: string; readonly model: string | undefined } | undefined;
  readonly patch: ConfigPatch | undefined;
  /** The file that the patch is for. The patch quotes it, and so gets its permissions. */
  readonly patched: string | undefined;
  readonly inputs: Inputs;
}

/** Writes a target's files, any patch and the report, and gives the lines that say so. */
export function writeOutputs(
  folder: string,
  { files, configFile, config, patch, patched, inputs }: Outputs,
  findings: Findings,
  flags: OutputFlags,
): string {
  const planned = files.map((each): PlannedFile => {
    const path = join(folder, each.file);
    if (each.file !== configFile)
      return { ...each, kept: whyKept(path, each, flags), content: sealed(path, each.text) };
    return config === undefined
      ? { ...each, kept: `it is your service's own; ${PATCH_FILE} has the changes`, content: each.text }
      : { ...each, kept: undefined, content: withLineEndsOf(config.model, config.text) };
  });
  const shown = [
    ...(patch === undefined || patch.bytes.length === 0 ? [] : [shownPatch(PATCH_FILE, patch)]),
    ...planned.map((each) => (each.file === configFile ? shownConfig(each) : shownFile(folder, each))),
  ];
  const report = { file: 'report.html', about: 'the evidence, with charts', holdsSettings: true };
  const content = sealed(report.file, htmlReport(findings, inputs, shown));
  const outputs = [...planned, { ...report, content, kept: whyKept(join(folder, report.file), report, flags) }];
  for (const { file, content, kept } of outputs)
    if (kept === undefined) writeWhole(join(folder, file), content, file === configFile ? config?.model : undefined);
  // Last week's patch would now mislead.
  if (patch?.bytes.length === 0) rmSync(join(folder, PATCH_FILE), { force: true });
  else if (patch !== undefined) writeWhole(join(folder, PATCH_FILE), patch.bytes, patched);

  const written = outputs.filter(({ kept }) => kept === undefined).length;
  const where = `${showCount(written, 'file')} in ${shortened(printable(folder), 40)}`;
  const worthSaying = outputs.filter(({ kept }) => flags.verbose || (kept !== undefined && kept !== HOLDS_NO_SETTINGS));
  const rows = worthSaying.map(({ file, about, kept }) => [
    kept ? 'Kept' : 'Wrote',
    shortened(file, 56),
    kept ?? about,
  ]);
  return [
    ...paragraph(`Wrote ${where}; start with report.html${config === undefined ? '' : ` and ${configFile}`}.`),
    ...(rows.length === 0 ? [] : [columns(fitted(rows))]),
  ].join('\n');
}

const HOLDS_NO_SETTINGS = 'it holds no settings; --fallback or --client replaces it';

/** Why the file that is there stays, if it does. */
function whyKept(
  path: string,
  { name, holdsSettings }: Pick<TargetFile, 'name' | 'holdsSettings'>,
  { force, fallback, client }: OutputFlags,
): string | undefined {
  if (holdsSettings) return !force && isEdited(path) ? 'it has been edited; --force replaces it' : undefined;
  if (isEdited(path)) return 'it has your code in it; delete it to get a new one';
  // A service imports this file, so only a new choice is a reason to replace it.
  const isAsked = [fallback, client].some((choices) => choices?.has(name) || choices?.has(undefined));
  return !isAsked && existsSync(path) ? HOLDS_NO_SETTINGS : undefined;
}
