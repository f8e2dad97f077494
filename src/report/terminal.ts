import { printable } from '../config/printable.ts';
import { showTime } from '../tuner/base/format.ts';
import { MIN_HEALTHY_CALLS } from '../tuner/plan/derive.ts';
import type { Profile } from '../tuner/profile/profile.ts';
import { columns } from './columns.ts';
import type { DependencyFindings, Findings } from './findings.ts';
import { type Paint, plain } from './paint.ts';
import {
  comparisonTable,
  counts,
  incidentLines,
  latency,
  legend,
  probeEarlyTradeOff,
  profileRows,
  settingRows,
  summary,
} from './wording.ts';

/** The findings as text for a person. */
export function terminalReport(findings: Findings, paint: Paint = plain): string {
  const { dependencies, total, goodCallWeight, coverage } = findings;
  const blocks = dependencies.flatMap((dependency) => dependencyBlocks(dependency, goodCallWeight, paint));
  if (dependencies.length > 1)
    blocks.push(`All ${dependencies.length} dependencies: ${counts(total)}; ${latency(total.latencyMs)}`);
  if (coverage !== undefined) blocks.push(coverage);
  if (dependencies.some(({ replay }) => replay !== undefined)) blocks.push(legend(findings).join('\n'));
  return blocks.join('\n\n');
}

function dependencyBlocks(dependency: DependencyFindings, goodCallWeight: number, paint: Paint): string[] {
  const { name, trace, profile, tuning, replay } = dependency;
  const heading = `${paint('heading', printable(name))}: ${summary(dependency)}`;
  const table = replay && comparisonTable(replay, tuning, goodCallWeight);
  const settings = settingRows(dependency).map(([path, value, basis, reason]) => [
    path,
    paint('heading', value),
    paint(basis === 'assumed' ? 'warning' : undefined, basis),
    reason,
  ]);
  return [
    trace === undefined ? heading : `${heading}\n${profileTable(profile, replay === undefined)}`,
    tuning && columns(settings),
    table &&
      columns(
        table,
        table[0]?.map((_, index) => (index === 0 ? 'left' : 'right')),
      ),
    remarks(dependency, paint)
      .map((remark) => `  ${remark}`)
      .join('\n'),
  ].filter((block): block is string => Boolean(block));
}

function profileTable(profile: Profile, inFull: boolean): string {
  const { incidents, existingTimeoutMs } = profile;
  const rows = profileRows(profile);
  if (profile.healthy.calls < MIN_HEALTHY_CALLS)
    rows.unshift(['caution', 'too few calls to tell an outage from ordinary times']);
  if (inFull) rows.push(...incidentLines(incidents).map((line) => ['', line]));
  if (inFull && existingTimeoutMs !== undefined) {
    rows.push(['timeout', `failures pile up at ${showTime(existingTimeoutMs)}, so their true latency is unknown`]);
  }
  return columns(rows);
}

function remarks({ tuning, selfTuning, checklist }: DependencyFindings, paint: Paint): string[] {
  const failed = Object.entries(checklist ?? {}).flatMap(([whose, checks = []]) =>
    checks
      .filter(({ result }) => result === 'fail')
      .map(({ rule, text }) => `The ${whose} settings ${paint('error', `fail ${rule}`)}: ${printable(text)}.`),
  );
  const tradeOff = tuning && probeEarlyTradeOff(tuning);
  return [
    ...(selfTuning ? [`The current settings have ${selfTuning}.`] : []),
    ...(tradeOff ? [tradeOff] : []),
    ...failed,
    ...(tuning?.notes ?? []).map((note) => `Note: ${printable(note)}`),
  ];
}
