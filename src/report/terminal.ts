import { showTime } from '../tuner/base/format.ts';
import { MIN_HEALTHY_CALLS } from '../tuner/plan/derive.ts';
import type { Profile } from '../tuner/profile/profile.ts';
import { worstFirst } from './attention.ts';
import { columns } from './columns.ts';
import type { DependencyFindings, Findings } from './findings.ts';
import { fitted, paragraph, shortened } from './fit.ts';
import { type Paint, plain } from './paint.ts';
import { comparisonLines, headlineLines, warningLines, withAssumptionsMarked } from './screen.ts';
import {
  changeRows,
  counts,
  incidentLines,
  latency,
  legend,
  probeEarlyTradeOff,
  profileRows,
  type Row,
  settingRows,
  warningsOf,
} from './wording.ts';

/** All the findings, as text for a person. */
export function terminalReport(findings: Findings, paint: Paint = plain): string {
  const { dependencies, total, goodCallWeight, coverage } = findings;
  const isReplayed = dependencies.some(({ replay }) => replay !== undefined);
  const ordered = isReplayed ? worstFirst(findings) : dependencies;
  const blocks = ordered.flatMap((dependency) => dependencyBlocks(dependency, goodCallWeight, paint));
  const text = (lines: readonly string[]): string => lines.flatMap((line) => paragraph(line)).join('\n');
  if (dependencies.length > 1)
    blocks.push(text([`All ${dependencies.length} dependencies: ${counts(total)}; ${latency(total.latencyMs)}`]));
  if (coverage !== undefined) blocks.push(text([coverage]));
  if (isReplayed) blocks.push(text(legend(findings)));
  return blocks.join('\n\n');
}

function dependencyBlocks(dependency: DependencyFindings, goodCallWeight: number, paint: Paint): string[] {
  const { trace, profile, tuning } = dependency;
  const tradeOff = tuning && probeEarlyTradeOff(tuning);
  return [
    [...headlineLines(dependency, paint), ...(trace === undefined ? [] : [profileTable(profile)])],
    valueTable('What changes', changeRows(dependency), paint),
    warningsOf(dependency).flatMap((text) => warningLines(text, paint)),
    valueTable('Settings', tuning ? settingRows(dependency) : [], paint),
    comparisonLines(dependency, goodCallWeight, true),
    tradeOff ? paragraph(tradeOff, '  ') : [],
  ].flatMap((lines) => (lines.length === 0 ? [] : [lines.join('\n')]));
}

function valueTable(title: string, rows: readonly Row[], paint: Paint): string[] {
  if (rows.length === 0) return [];
  const short = rows.map(([path, value, ...rest]) => [shortened(path, 44), shortened(value, 20), ...rest]);
  return [`  ${paint('heading', title)}`, columns(withAssumptionsMarked(fitted(short), paint))];
}

function profileTable(profile: Profile): string {
  const { incidents, existingTimeoutMs } = profile;
  const rows = profileRows(profile);
  if (profile.healthy.calls < MIN_HEALTHY_CALLS)
    rows.unshift(['caution', 'too few calls to tell an outage from ordinary times']);
  rows.push(...incidentLines(incidents).map((line) => ['', line]));
  if (existingTimeoutMs !== undefined) {
    rows.push(['timeout', `failures pile up at ${showTime(existingTimeoutMs)}, so their true latency is unknown`]);
  }
  return columns(fitted(rows));
}
