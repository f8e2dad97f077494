import { printable } from '../config/printable.ts';
import { showCount } from '../tuner/base/format.ts';
import { isFailing, showFailureShare, worstFirst } from './attention.ts';
import { columns } from './columns.ts';
import type { DependencyFindings, Findings } from './findings.ts';
import { COLUMNS, fitted, paragraph, shortened, toldApart } from './fit.ts';
import type { Paint } from './paint.ts';
import { headlineOf } from './verdicts.ts';
import { changeRows, comparisonTable, settingRows, showScore, summary, warningsOf } from './wording.ts';

// What `tune` and `replay` print by default: one screen, with the verdict first.

/** A screen of 40 lines also has the command, the next prompt and a line or two on the files. */
const LINES = 36;
const NAME_WIDTH = 40;
const NAME_WIDTH_IN_TABLE = 22;
const MAX_WARNING_LINES = 8;

/** The findings in short: one dependency's on one screen, or a table of several. */
export function screenReport(findings: Findings, paint: Paint): string {
  const [only, second] = findings.dependencies;
  const blocks = only && !second ? oneDependency(only, findings, paint) : overview(findings, paint);
  return blocks
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}

/** A dependency's name and headline, then a line on its calls. */
export function headlineLines(dependency: DependencyFindings, paint: Paint, most?: number): string[] {
  const name = shortened(printable(dependency.name), NAME_WIDTH);
  const headline = headlineOf(dependency);
  const start = headline ? `${name}: ${headline.word}` : name;
  const [first = '', ...rest] = paragraph(
    headline ? `${start} - ${headline.text}` : `${start}: ${summary(dependency)}`,
    '',
    most,
  );
  const painted = paint('heading', name) + (headline ? `: ${paint(headline.emphasis, headline.word)}` : '');
  return [
    painted + first.slice(start.length),
    ...rest,
    ...(headline ? paragraph(summary(dependency), '  ', most) : []),
  ];
}

/** A warning as an item of a list. */
export function warningLines(text: string, paint: Paint, most?: number): string[] {
  const [first = '', ...rest] = paragraph(`- ${text}`, '  ', most);
  return [first.replace(/(?<=^ {2}- The \w+ settings )fail [\w-]+/, (words) => paint('error', words)), ...rest];
}

/** Marks the bases that are mere assumptions, in rows of values. */
export function withAssumptionsMarked(rows: readonly string[][], paint: Paint): string[][] {
  return rows.map((row) =>
    row.map((cell, index) => (index === 2 && cell === 'assumed' ? paint('warning', cell) : cell)),
  );
}

/** The comparison as lines. `inFull` adds the alternatives, the trips and the unseen calls. */
export function comparisonLines(dependency: DependencyFindings, goodCallWeight: number, inFull: boolean): string[] {
  const { replay } = dependency;
  if (replay === undefined) return [];
  const { probeEarly: _, withoutProbeEarly: __, ...main } = replay;
  const [head = [], ...rows] = comparisonTable(inFull ? replay : main, dependency, goodCallWeight, inFull);
  const twoLines = head.map((heading) =>
    heading.includes(' ') ? heading.replace(/(?<=^replayed on|^lost to|^\w+(?= \w+$)) /, '\n') : `\n${heading}`,
  );
  return linesOf(
    [twoLines, ...rows],
    head.map((_, index) => (index === 0 ? 'left' : 'right')),
  );
}

function oneDependency(dependency: DependencyFindings, findings: Findings, paint: Paint): string[][] {
  const head = headlineLines(dependency, paint, 4);
  const table = comparisonLines(dependency, findings.goodCallWeight, false);
  const foot = [
    ...(findings.coverage === undefined ? [] : paragraph(findings.coverage, '', 3)),
    'Misjudged calls are good calls lost plus doomed calls sent. --verbose has the rest.',
  ];
  const room = LINES - 4 - head.length - table.length - foot.length;
  const warnings = warningsOf(dependency).map((text) => (most: number) => warningLines(text, paint, most));
  const shownWarnings = within(MAX_WARNING_LINES, warnings, 'warning');
  return [head, valueLines(dependency, room - shownWarnings.length, paint), shownWarnings, table, foot];
}

/** What changes and what was kept or, with nothing to compare with, the settings. */
function valueLines(dependency: DependencyFindings, room: number, paint: Paint): string[] {
  if (dependency.tuning === undefined) return [];
  const isCompared = dependency.changes !== undefined;
  const rows = isCompared ? changeRows(dependency) : settingRows(dependency);
  const title = isCompared ? (dependency.changes?.length ? 'What changes' : 'Nothing changes') : 'Settings';
  const cells = rows.map(([path, value, basis, why]) => [shortened(path, 38), shortened(value, 20), basis, why]);
  return [`  ${paint('heading', title)}`, ...rowsWithin(room - 1, cells, paint)];
}

function overview(findings: Findings, paint: Paint): string[][] {
  const dependencies = worstFirst(findings);
  const headlines = dependencies.map(headlineOf);
  const names = toldApart(
    dependencies.map(({ name }) => printable(name)),
    NAME_WIDTH_IN_TABLE,
  );
  const rows = dependencies.map((dependency, index) => {
    const result = dependency.replay?.recommended ?? dependency.replay?.current;
    const { word = '', text = result ? summary(dependency) : 'it has no settings to replay' } = headlines[index] ?? {};
    const lost = result ? [result.lostTo.timeout, result.lostTo.breaker, result.lostTo.bulkhead] : [];
    const score = showScore(result, findings.goodCallWeight);
    const why = isFailing(dependency) ? `${showFailureShare(dependency)} failed; ${text}` : text;
    return [names[index] ?? '', word, lost.map((calls) => showCount(calls)).join('/'), score, why];
  });
  const head = ['dependency', headlines.some(Boolean) ? 'verdict' : '', 'lost', 'misjudged', ''];
  const foot = [
    ...(findings.coverage === undefined ? [] : paragraph(findings.coverage, '', 3)),
    '"lost" is good calls lost to the timeout/breaker/bulkhead. "misjudged" adds the doomed calls sent.',
    '--dependency NAME shows one of them, and --verbose all there is.',
  ];

  // The spare lines go to the worst rows, since those say what to do.
  const whole = fitted([head, ...rows]).map((row) => (row.at(-1) ?? '').split('\n').length);
  let spare = LINES - foot.length - 2 - rows.length;
  const allowed = whole.map((lines, row) => {
    const dependency = dependencies[row - 1];
    const isUrgent = dependency && (isFailing(dependency) || (headlines[row - 1]?.emphasis ?? 'good') !== 'good');
    const more = isUrgent ? Math.max(0, Math.min(lines - 1, spare)) : 0;
    spare -= more;
    return 1 + more;
  });
  const cells = fitted([head, ...rows], (row) => allowed[row] ?? 1).map(([name = '', word = '', ...rest], row) => [
    name,
    paint(headlines[row - 1]?.emphasis, word),
    ...rest,
  ]);
  const changes = dependencies.flatMap((dependency, index) =>
    changeRows(dependency).map(([path, value, , why]) => [
      names[index] ?? '',
      shortened(path, 30),
      shortened(value, 20),
      why,
    ]),
  );
  const shown = rowsWithin(Math.max(1, spare - 2), changes, paint);
  const table = linesOf(cells, ['left', 'left', 'right', 'right']);
  return [table, shown.length === 0 ? [] : [`  ${paint('heading', 'What changes')}`, ...shown], foot];
}

/** A table in at most `room` lines. To fit, its last column is clipped, and then its last rows are left out. */
function rowsWithin(room: number, rows: readonly string[][], paint: Paint): string[] {
  const lines = (some: readonly string[][], most?: () => number): string[] =>
    linesOf(withAssumptionsMarked(fitted(some, most), paint));
  const whole = lines(rows);
  if (whole.length <= room) return whole;
  if (rows.length <= room) return lines(rows, () => 1);
  return [...lines(rows.slice(0, room - 1), () => 1), more(rows.length - room + 1, 'value')];
}

/** Paragraphs in at most `room` lines. The first ones are shown whole, as they matter most. */
function within(room: number, paragraphs: readonly ((most: number) => string[])[], noun: string): string[] {
  const lines: string[] = [];
  for (const [index, each] of paragraphs.entries()) {
    const left = room - lines.length - (index < paragraphs.length - 1 ? 1 : 0);
    if (left < 1 || (index > 0 && each(COLUMNS).length > left))
      return [...lines, more(paragraphs.length - index, noun)];
    lines.push(...each(left));
  }
  return lines;
}

function more(count: number, noun: string): string {
  return `  and ${showCount(count, `more ${noun}`)}; see --verbose`;
}

function linesOf(rows: readonly string[][], aligns?: ('left' | 'right')[]): string[] {
  return rows.length === 0 ? [] : columns(rows, aligns).split('\n');
}
