import { formatDuration } from '../config/duration.ts';
import { printable } from '../config/printable.ts';
import type { Application, EffectiveValue } from '../lint/application.ts';
import { byCause, distinctPlaces, type Finding } from '../lint/findings.ts';
import type { LintReport } from '../lint/lint.ts';
import { showCount } from '../tuner/base/format.ts';
import { columns } from './columns.ts';
import { type Paint, plain } from './paint.ts';

const MAX_NAMES = 4;
const MAX_PLACES = 5;
const MAX_NOTES = 3;

/**
 * The lint report as text: one block for each cause with errors first, the notes, and a count of the rest. `isVerbose`
 * spells out the rest, with each breaker's effective values.
 */
export function lintText(report: LintReport, paint: Paint = plain, isVerbose: boolean = false): string {
  const { applications, findings, silenced, notChecked, passed, notes } = report;
  const [errors = [], warnings = []] = (['error', 'warning'] as const).map((kind) =>
    causesOf(findings.filter(({ severity }) => severity === kind)),
  );
  const unchecked = new Set(notChecked.map(({ rule }) => rule)).size;
  const summary = [
    findings.length === 0
      ? paint('good', 'No findings')
      : `${showCount(errors.length, 'error')}, ${showCount(warnings.length, 'warning')}`,
    ...(silenced.length > 0 ? [`${causesOf(silenced).length} silenced`] : []),
    `${showCount(passed.length, 'rule')} passed${unchecked > 0 ? `, ${unchecked} not checked` : ''}`,
  ];
  const noteLines = notes.map((note) => printable(`Note: ${note}`));
  return [
    ...[...errors, ...warnings].map((cause) => block(cause, paint, isVerbose)),
    ...(isVerbose ? [...unflagged(report, paint), ...applications.flatMap((each) => valueTables(each, paint))] : []),
    ...(notes.length > 0 ? [(isVerbose ? noteLines : atMost(MAX_NOTES, noteLines, 'note')).join('\n')] : []),
    `${summary.join('; ')}.${isVerbose ? '' : ' Add --verbose for the details.'}`,
  ].join('\n\n');
}

/** The same mistake in several breakers or services is read once. */
function causesOf(findings: readonly Finding[]): [Finding, ...Finding[]][] {
  return byCause(findings, () => undefined);
}

function block(cause: readonly [Finding, ...Finding[]], paint: Paint, isVerbose: boolean): string {
  const [{ severity, rule, message, fix }] = cause;
  const instances = [...new Set(cause.flatMap(({ instance }) => instance ?? []))];
  const [first, ...others] = distinctPlaces(cause.flatMap(({ places }) => places)).map(({ file, line }) =>
    printable(`${file}:${line}`),
  );
  const names = named(instances.map((name) => paint('heading', printable(name))));
  return [
    `${first}: ${paint(severity, `${severity} ${rule}`)}${names}`,
    `  ${printable(message)}`,
    `  Fix: ${printable(fix)}`,
    ...(others.length > 0 ? ['  Also at:'] : []),
    ...(isVerbose ? others : atMost(MAX_PLACES, others, 'place')).map((place) => `    ${place}`),
  ].join('\n');
}

function atMost(most: number, lines: readonly string[], noun: string): readonly string[] {
  if (lines.length <= most + 1) return lines;
  return [...lines.slice(0, most), `and ${showCount(lines.length - most, `more ${noun}`)}`];
}

function unflagged({ notChecked, passed }: LintReport, paint: Paint): string[] {
  const rows = notChecked.map(({ rule, needs, instances }) => [rule, printable(`needs ${needs}${named(instances)}`)]);
  return [
    ...(rows.length > 0 ? [`${paint('heading', 'Not checked')}\n${columns(rows)}`] : []),
    ...(passed.length > 0 ? [[paint('heading', 'Passed'), ...passed.map(({ rule }) => `  ${rule}`)].join('\n')] : []),
  ];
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
