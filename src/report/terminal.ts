import { printable } from '../config/printable.ts';
import { chosenValues } from '../tuner/chosen-values.ts';
import { showCount, showShare, showTime } from '../tuner/figures.ts';
import type { Incident } from '../tuner/incidents.ts';
import type { Profile } from '../tuner/profile.ts';
import { misjudged } from '../tuner/replay.ts';
import type { Tuning } from '../tuner/tune.ts';
import { columns } from './columns.ts';
import type { DependencyFindings, Findings } from './findings.ts';

const MAX_INCIDENTS_LISTED = 20;
const CANDIDATES = [
  ['recommended', 'recommended'],
  ['current', 'current'],
  ['defaults', 'defaults'],
  ['noBreaker', 'no breaker'],
] as const;

const REPLAY_CAVEAT = `Misjudged calls are good calls lost (refused or cut off) plus doomed calls sent. "defaults" is the default breaker and
bulkhead under the same timeouts. A replay can't know how the upstream would have answered under less load.`;

/** The findings as text for a person. */
export function terminalReport({ dependencies, total }: Findings): string {
  const blocks = dependencies.flatMap(dependencyBlocks);
  if (dependencies.length > 1)
    blocks.push(`All ${dependencies.length} dependencies: ${counts(total)}; ${latency(total.latencyMs)}`);
  if (dependencies.some(({ replay }) => replay !== undefined)) blocks.push(REPLAY_CAVEAT);
  return blocks.join('\n\n');
}

function dependencyBlocks({ name, profile, tuning, replay }: DependencyFindings): string[] {
  const heading = `${printable(name)}: ${counts(profile)}, over ${showTime(profile.endMs - profile.startMs)}`;
  return [
    `${heading}\n${profileTable(profile, replay === undefined)}`,
    tuning && settingsTable(tuning),
    replay && comparison(replay),
    tuning?.notes.map((note) => `  Note: ${note}`).join('\n'),
  ].filter((block): block is string => Boolean(block));
}

function counts({ calls, failures, ignored }: Findings['total']): string {
  return `${showCount(calls, 'call')}, ${showCount(failures, 'failure')}, ${showCount(ignored)} ignored`;
}

function latency({ p50, p99 }: Profile['latencyMs']): string {
  return `p50 ${showTime(p50)}, p99 ${showTime(p99)}`;
}

function profileTable(profile: Profile, inFull: boolean): string {
  const { callsPerSecond: rate, healthy, incidents, refused, cancelled, existingTimeoutMs } = profile;
  const background = `${showShare(profile.backgroundFailureRate)} failures; up to ${healthy.peakConcurrency} at once`;
  const rows = [
    ['calls/s', `${rate.quiet} quiet, ${rate.typical} typical, ${rate.peak} peak`],
    ['latency', latency(profile.latencyMs)],
    ['healthy', healthy.calls === 0 ? 'no calls' : `${latency(healthy.latencyMs)}; ${background}`],
  ];
  if (refused + cancelled > 0)
    rows.push(['no outcome', `${showCount(refused)} refused, ${showCount(cancelled)} cancelled`]);
  if (inFull && existingTimeoutMs !== undefined) {
    rows.push(['timeout', `failures pile up at ${showTime(existingTimeoutMs)}, so their true latency is unknown`]);
  }
  rows.push(['incidents', incidents.length === 0 ? 'none' : showCount(incidents.length)]);
  if (inFull) {
    rows.push(...incidents.slice(0, MAX_INCIDENTS_LISTED).map((incident) => ['', describeIncident(incident)]));
    if (incidents.length > MAX_INCIDENTS_LISTED) rows.push(['', '--json lists them all']);
  }
  return columns(rows);
}

function describeIncident({ startMs, endMs, recovery, severity }: Incident): string {
  const qualifier = {
    seen: '',
    hidden: ' or more; calls were being refused',
    unknown: ' or more; the log has only part',
  };
  return `${new Date(startMs).toISOString().slice(0, 19)}Z  ${showShare(severity)} failing or slow, for ${showTime(endMs - startMs)}${qualifier[recovery]}`;
}

function settingsTable(tuning: Tuning): string {
  return columns(
    chosenValues(tuning).map(({ path, value, reason }) => [path.join('.'), String(value), reason.basis, reason.text]),
  );
}

function comparison(replay: NonNullable<DependencyFindings['replay']>): string {
  const rows = CANDIDATES.flatMap(([key, label]) => {
    const result = replay[key];
    if (result === undefined) return [];
    const figures = [result.goodCallsLost, result.doomedCallsSent, misjudged(result), result.trips];
    return [[label, ...figures.map((figure) => showCount(figure))]];
  });
  const head = ['replayed on the log', 'good calls lost', 'doomed calls sent', 'misjudged', 'trips'];
  return columns([head, ...rows], ['left', 'right', 'right', 'right', 'right']);
}
