import { formatDuration } from '../config/duration.ts';
import { printable } from '../config/printable.ts';
import type { Application, EffectiveValue } from '../lint/application.ts';
import type { LintReport } from '../lint/lint.ts';
import { showCount } from '../tuner/base/format.ts';
import { columns } from './columns.ts';
import { grouped } from './lint-groups.ts';
import { type Paint, plain } from './paint.ts';

const MAX_NAMES = 4;

/**
 * The lint report as text: effective values, unchecked rules, and then findings, which come last so that they stay on
 * screen.
 */
export function lintText(
  { applications, findings, silenced, notChecked, notes }: LintReport,
  paint: Paint = plain,
): string {
  const groups = grouped(findings);
  const unchecked = notChecked.map(({ rule, needs, instances }) => [
    rule,
    printable(`needs ${needs}${named(instances)}`),
  ]);
  const counts = (['error', 'warning'] as const).map((kind) =>
    showCount(groups.filter(({ severity }) => severity === kind).length, kind),
  );
  const rules = new Set(notChecked.map(({ rule }) => rule)).size;
  const summary = [
    groups.length === 0 ? paint('good', 'No findings') : counts.join(', '),
    ...(silenced.length > 0 ? [`${grouped(silenced).length} silenced`] : []),
    ...(rules > 0 ? [`${showCount(rules, 'rule')} not checked`] : []),
  ];
  return [
    ...applications.flatMap((application) => valueTables(application, paint)),
    ...(unchecked.length > 0 ? [`${paint('heading', 'Not checked')}\n${columns(unchecked)}`] : []),
    ...(notes.length > 0 ? [notes.map((note) => printable(`Note: ${note}`)).join('\n')] : []),
    ...groups.map(({ file, line, severity, rule, instances, message, fix }) =>
      [
        `${printable(file)}:${line}: ${paint(severity, `${severity} ${rule}`)}${printable(named(instances))}`,
        `  ${printable(message)}`,
        `  Fix: ${printable(fix)}`,
      ].join('\n'),
    ),
    `${summary.join('; ')}.`,
  ].join('\n\n');
}

function named(instances: readonly string[]): string {
  if (instances.length === 0) return '';
  const more = instances.length > MAX_NAMES ? ` and ${instances.length - MAX_NAMES} more` : '';
  return ` (${instances.slice(0, MAX_NAMES).join(', ')}${more})`;
}

function valueTables({ file, readAs, instances }: Application, paint: Paint): string[] {
  const tables = instances.map(({ name, isDefault, values }) => {
    const rows = values.map((each) => [
      each.key,
      valueLines(each).map(printable).join('\n'),
      printable(origin(each, file)),
    ]);
    return `${paint('heading', isDefault ? 'Any breaker that is not declared' : printable(name))}\n${columns(rows)}`;
  });
  return [printable(`${file}, read as ${readAs}`), ...tables];
}

function valueLines({ value, isDuration }: EffectiveValue): string[] {
  if (value === null) return ['unknown'];
  if (typeof value === 'number') return [isDuration ? formatDuration(value) : String(value)];
  const items = [value].flat().map((item) => String(item).replace(/^(?:[a-z]\w*\.)+(?=[A-Z])/, ''));
  return items.length === 0 ? ['none listed'] : items;
}

function origin({ from, at, via, needs }: EffectiveValue, main: string): string {
  const place = at && (at.file === main ? `line ${at.line}` : `${at.file}:${at.line}`);
  return [from, place, via && `through ${via}`, needs && `needs ${needs}`].filter(Boolean).join(', ');
}
