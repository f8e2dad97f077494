import { printableJson } from '../config/printable.ts';
import type { LintReport } from '../lint/lint.ts';

/** The report as one JSON object. */
export function lintJson({ applications, findings, silenced, notChecked, passed, notes }: LintReport): string {
  const instancesThat = (areDefaults: boolean): object[] =>
    applications.flatMap(({ file, readAs, instances }) =>
      instances
        .filter(({ isDefault = false }) => isDefault === areDefaults)
        .map(({ name, values }) => ({
          file,
          name,
          readAs,
          effective: Object.fromEntries(values.map(({ key, value }) => [key, value])),
          origins: Object.fromEntries(
            values.map(({ key, from, at, via, needs }) => [key, { from, ...at, via, needs }]),
          ),
        })),
    );
  return printableJson({
    instances: instancesThat(false),
    defaults: instancesThat(true),
    findings,
    silenced,
    notChecked,
    passed,
    notes,
  });
}
