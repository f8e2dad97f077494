import { printable } from '../config/printable.ts';
import { showCount, showShare, showTime } from '../tuner/base/format.ts';
import type { Incident } from '../tuner/incidents/incidents.ts';
import type { Profile } from '../tuner/profile/profile.ts';
import { misjudged, type ReplayResult } from '../tuner/replay/replay.ts';
import { hasFixedBreaker, type Replayable } from '../tuner/replay/replayable.ts';
import type { Comparison } from '../tuner/search/recommend.ts';
import { totalOf } from '../tuner/search/validation.ts';
import type { Tuning } from '../tuner/tune.ts';
import type { DependencyFindings, Findings } from './findings.ts';
import { notableIncidents } from './notable-incidents.ts';

// The sentences and tables that the terminal and the HTML report share.

/** The label of each thing that is compared, in the order shown. */
const LABELS: Readonly<Record<keyof Comparison, string>> = {
  recommended: 'recommended',
  probeEarly: 'with --probe-early',
  withoutProbeEarly: 'without --probe-early',
  current: 'current',
  defaults: 'defaults',
  noBreaker: 'no breaker',
};

/** One row of a comparison. */
export interface Candidate {
  readonly key: keyof Comparison;
  readonly label: string;
  readonly result: ReplayResult;
}

/** What a comparison holds, in the order shown. */
export function candidatesIn(comparison: Comparison): Candidate[] {
  return (Object.keys(LABELS) as (keyof Comparison)[]).flatMap((key) => {
    const result = comparison[key];
    return result === undefined ? [] : [{ key, label: LABELS[key], result }];
  });
}

/** A result's misjudged calls, or nothing for no result. */
export function showScore(result: ReplayResult | undefined, goodCallWeight: number): string {
  return result === undefined ? '' : showCount(Math.round(misjudged(result, goodCallWeight)));
}

/** The headings and rows of the main comparison. `inFull` adds the trips, and the scores on unseen calls. */
export function comparisonTable(
  replay: Comparison,
  { tuning, trace }: Partial<Pick<DependencyFindings, 'tuning' | 'trace'>>,
  goodCallWeight: number,
  inFull: boolean,
): string[][] {
  const replayedOn = tuning?.replayedOn ?? (trace?.estimate ? 'metrics' : 'log');
  const unseen = Object.entries({
    'held back': tuning?.heldBack?.replay,
    injected: replayedOn === 'injected faults' ? undefined : totalOf(tuning?.injected ?? []),
  }).filter(([, comparison]) => comparison !== undefined);
  const causes = ['timeout', 'breaker', 'bulkhead'] as const;
  return [
    [
      `replayed on ${replayedOn === 'log' ? 'the log' : replayedOn}`,
      ...causes.map((cause) => `lost to ${cause}`),
      'doomed sent',
      'misjudged',
      ...(inFull ? ['trips', ...unseen.map(([heading]) => heading)] : []),
    ],
    ...candidatesIn(replay).map(({ key, label, result }) => [
      label,
      ...causes.map((cause) => showCount(result.lostTo[cause])),
      showCount(result.doomedCallsSent),
      showScore(result, goodCallWeight),
      ...(inFull ? [showCount(result.trips), ...unseen.map(([, each]) => showScore(each?.[key], goodCallWeight))] : []),
    ]),
  ];
}

/** How to read the comparisons. */
export function legend({ dependencies, goodCallWeight, defaults }: Findings): string[] {
  const weighed = goodCallWeight === 1 ? '' : `, each counted ${goodCallWeight} times,`;
  const lines = [
    `Misjudged calls are good calls lost (refused or cut off)${weighed} plus doomed calls sent.`,
    `"defaults" is ${defaults} under the same timeouts.`,
  ];
  if (dependencies.some(({ tuning }) => tuning?.heldBack)) {
    lines.push('"held back" is how many of the later calls are misjudged by settings tuned on the earlier ones alone.');
  }
  if (dependencies.some(({ tuning, trace }) => trace && tuning?.injected.length)) {
    lines.push('"injected" is misjudged calls in eight kinds of fault, put in traffic that the search never saw.');
  }
  return [...lines, "A replay can't know how the upstream would have answered under less load."];
}

/** The calls, failures and ignored calls. */
export function counts({ calls, failures, ignored }: Findings['total']): string {
  return `${showCount(calls, 'call')}, ${showCount(failures, 'failure')}, ${showCount(ignored)} ignored`;
}

/** One line on the evidence for a dependency: its counts and time span, or the stated figures. */
export function summary({ trace, profile, instances }: DependencyFindings): string {
  const from = instances > 1 ? `, from ${showCount(instances, 'instance')}` : '';
  return trace === undefined
    ? `no log; p99 ${showTime(profile.latencyMs.p99)} and ${profile.callsPerSecond.typical} calls/s in each instance, as stated`
    : `${counts(profile)}, over ${showTime(profile.endMs - profile.startMs)}${from}`;
}

/** The median and p99. */
export function latency({ p50, p99 }: Profile['latencyMs']): string {
  return `p50 ${showTime(p50)}, p99 ${showTime(p99)}`;
}

/** A profile's figures, each after its label. */
export function profileRows(profile: Profile): string[][] {
  const { callsPerSecond: rate, healthy, incidents, refused, cancelled } = profile;
  const background = `${showShare(profile.backgroundFailureRate)} failures; up to ${healthy.peakConcurrency} at once`;
  return [
    ['calls/s', `${rate.quiet} quiet, ${rate.typical} typical, ${rate.peak} peak`],
    ['latency', latency(profile.latencyMs)],
    ['healthy', healthy.calls === 0 ? 'no calls' : `${latency(healthy.latencyMs)}; ${background}`],
    ...(refused + cancelled > 0
      ? [['no outcome', `${showCount(refused)} refused, ${showCount(cancelled)} cancelled`]]
      : []),
    ['incidents', incidents.length === 0 ? 'none' : showCount(incidents.length)],
  ];
}

/** A time in UTC, to the second. */
export function showInstant(epochMs: number): string {
  return `${new Date(epochMs).toISOString().slice(0, 19)}Z`;
}

const ENDINGS = {
  seen: '',
  hidden: ' or more; calls were being refused',
  unknown: ' or more; only a part was recorded',
};

/** How long an incident lasted, as far as is known. */
export function showLength({ startMs, endMs, recovery }: Incident): string {
  return `${showTime(endMs - startMs)}${ENDINGS[recovery]}`;
}

/** A line for each of the longest and worst incidents. */
export function incidentLines(incidents: readonly Incident[]): string[] {
  const lines = notableIncidents(incidents).listed.map(
    (each) => `${showInstant(each.startMs)}  ${showShare(each.severity)} failing or slow, for ${showLength(each)}`,
  );
  return incidents.length > lines.length ? [...lines, 'those are the longest and worst; --json lists them all'] : lines;
}

/** What probing early gains and costs, if there was a search. */
export function probeEarlyTradeOff({ replay, candidates }: Tuning): string | undefined {
  const [early, conservative] = replay.probeEarly
    ? [replay.probeEarly, replay.recommended]
    : [replay.recommended, replay.withoutProbeEarly];
  const settings: Replayable = candidates.probeEarly ?? candidates.recommended;
  if (conservative === undefined || !hasFixedBreaker(settings)) return undefined;
  const { initial, factor, max } = settings.breaker.cooldown;
  const change = (figure: Exclude<keyof ReplayResult, 'lostTo'>, noun: string): string => {
    const difference = Math.round(early[figure] - conservative[figure]);
    return difference === 0
      ? `as many ${noun}`
      : `${showCount(Math.abs(difference))} ${difference < 0 ? 'fewer' : 'more'} ${Math.abs(difference) === 1 ? noun.replace(/s\b/, '') : noun}`;
  };
  const waits = `--probe-early waits ${showTime(initial)}, then ${factor} times longer each round, up to ${showTime(max)}`;
  return `${waits}: ${change('goodCallsLost', 'good calls lost')}, ${change('doomedCallsSent', 'doomed calls sent')}, ${change('trips', 'trips')}.`;
}

/** A line of a table of values: the name, the value, the basis and the reason. */
export type Row = [path: string, value: string, basis: string, why: string];

/** Each recommended value, and the fallback. */
export function settingRows({ values = [], fallback }: DependencyFindings): Row[] {
  const all =
    fallback === undefined ? values : [...values, { path: ['fallback'], value: fallback.kind, reason: fallback }];
  return all.map(({ path, value, reason }) => printableRow([path.join('.'), String(value), reason.basis, reason.text]));
}

/** Each of the user's values that differs from the advice, then each change, old against new. */
export function changeRows({ changes = [], kept = [] }: DependencyFindings): Row[] {
  const differing = kept.filter(({ advice }) => advice !== undefined);
  return [
    ...differing.map(({ path, value, why, advice }): Row => {
      const wayOut = why === 'pinned' || why === 'placeholder' ? '' : ', which --force takes';
      return [path, `stays ${value ?? 'out'}`, why, `the advice is ${advice}${wayOut}`];
    }),
    ...changes.map(
      ({ path, from = 'none', to = 'none', reason }): Row => [path, `${from} -> ${to}`, reason.basis, reason.text],
    ),
  ].map(printableRow);
}

/** What to know before relying on the settings, the most pressing first. */
export function warningsOf({ tuning, selfTuning, checklist }: DependencyFindings): string[] {
  const failed = (whose: 'recommended' | 'current'): string[] =>
    (checklist?.[whose] ?? [])
      .filter(({ result }) => result === 'fail')
      .map(({ rule, text }) => `The ${whose} settings fail ${rule}: ${text}.`);
  const notes = (tuning?.notes ?? []).filter((note) => note !== tuning?.verdict.text);
  const modes = selfTuning ? [`The current settings have ${selfTuning}.`] : [];
  return [...failed('recommended'), ...notes, ...failed('current'), ...modes].map(printable);
}

/** An operation's name comes from the log. It stands first in its values' paths, which leaves room for their reasons. */
function printableRow([path, ...rest]: Row): Row {
  return [path.replace(/^operations\.(.*)\.(?=timeout\.\w+$)/s, '$1 '), ...rest].map(printable) as Row;
}
