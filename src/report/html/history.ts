import { showCount, showShare, showTime } from '../../tuner/base/format.ts';
import type { Trace } from '../../tuner/base/trace.ts';
import type { Incident } from '../../tuner/incidents/incidents.ts';
import { operationsIn } from '../../tuner/replay/operations.ts';
import { sharesOf, timeline } from '../../tuner/replay/timeline.ts';
import type { Tuning } from '../../tuner/tune.ts';
import type { ChartTimeline } from '../chart-data.ts';
import { notableIncidents } from '../notable-incidents.ts';
import { candidatesIn, showLength } from '../wording.ts';
import { figure, type KeyEntry, noFigure, whoseCalls, whyUntimed } from './figure.ts';
import { html, type Markup, table, tag } from './markup.ts';
import type { Ranked } from './ranked.ts';
import { moment } from './source.ts';

// What happened over time. The figures above each chart are read from that chart's own data, so the two can't disagree.

/** With fewer steps there is no line to follow. */
const MIN_STEPS = 3;
const ZOOM = { in: 'Zoom in', out: 'Zoom out', earlier: 'Earlier', later: 'Later', all: 'Show all' };
const NOT_REBUILT: KeyEntry = ['rule', 'area', 'not known: there were calls, but they were not rebuilt'];

/** A dependency's charts over time, if it is shown in full, and its incidents. */
export function history(dependency: Ranked, trace: Trace): Markup {
  const { profile, isInFull } = dependency;
  const data = isInFull ? chartTimeline(dependency, trace) : undefined;
  if (data === undefined || data.incident.length < MIN_STEPS) {
    const why = data
      ? 'The calls span too short a time to chart.'
      : 'For its charts, tune with --dependency and its name.';
    return html`<p class="empty">${why}</p>${incidentList(profile.incidents, false)}`;
  }
  const shaded: KeyEntry[] = profile.incidents.length > 0 ? [['incident', 'area', 'an incident']] : [];
  const withGaps = data.notRebuilt.some(Boolean) ? [...shaded, NOT_REBUILT] : shaded;
  return html`<div data-timeline="${JSON.stringify(data)}">
<div class="actions" role="group" aria-label="Zoom the charts">
${Object.entries(ZOOM).map(([move, label]) => html`<button type="button" data-zoom="${move}">${label}</button>`)}
<span role="status"></span></div>
${traffic(dependency, trace, data, shaded)}${speed(dependency, data, withGaps)}${openBreakers(dependency, trace, data, withGaps)}
${incidentList(profile.incidents, true)}</div>`;
}

function chartTimeline({ profile, tuning }: Ranked, trace: Trace): ChartTimeline {
  const steps = timeline(trace);
  const { calls, failures, ...rest } = steps;
  const perSecond = (count: number): number => Number(((count * 1000) / steps.stepMs).toPrecision(3));
  const open = candidatesIn(tuning.replay).flatMap(({ key, label }) => {
    const settings = key === 'noBreaker' ? undefined : tuning.candidates[key];
    return settings ? [{ key, label, shares: sharesOf(steps, tuning.openPeriods?.get(settings) ?? []) }] : [];
  });
  const [callsPerSecond, failuresPerSecond] = [calls.map(perSecond), failures.map(perSecond)];
  return { ...rest, callsPerSecond, failuresPerSecond, incident: sharesOf(steps, profile.incidents), open };
}

function traffic(dependency: Ranked, trace: Trace, data: ChartTimeline, shaded: KeyEntry[]): Markup {
  const [calls, failures] = [data.callsPerSecond, data.failuresPerSecond].map((rates) => Math.max(...rates));
  const whose = trace.estimate?.counted
    ? ' These are all the calls that the metrics counted. Their counts were read minutes apart, which flattens a short peak.'
    : whoseCalls(dependency, trace);
  const words = `Over the whole period, calls peak at ${calls} a second, and ${failures ? `failures at ${failures}` : 'none failed'}. Each point is the average over ${showTime(data.stepMs)}.${whose}`;
  return figure('traffic', 'Calls a second', words, [
    ['calls', 'line', 'all calls'],
    ['failures', 'line', 'failures'],
    ...shaded,
  ]);
}

function speed(dependency: Ranked, { p99Ms }: ChartTimeline, shaded: KeyEntry[]): Markup {
  const title = 'How long calls took';
  const untimed = whyUntimed(dependency);
  if (untimed) return noFigure(title, untimed);
  const known = p99Ms.filter((ms) => ms !== null);
  if (known.length === 0) return noFigure(title, 'Every call was refused, so none has a duration.');
  const words = `Over the whole period, p99 peaks at ${showTime(Math.max(...known))}. The scale is logarithmic.`;
  return figure('speed', title, words, [
    ['calls', 'line', 'p50: half took less'],
    ['slow', 'line', 'p99: 99 in 100 took less'],
    ...shaded,
  ]);
}

function openBreakers({ tuning }: Ranked, trace: Trace, { open }: ChartTimeline, shaded: KeyEntry[]): Markup {
  const title = 'When each breaker would have been open';
  const hasOpened = (key: string): boolean => open.some((lane) => lane.key === key && lane.shares.some(Boolean));
  const refusesClosed = candidatesIn(tuning.replay).some(
    ({ key, result }) => result.lostTo.breaker > 0 && !hasOpened(key),
  );
  const closed = refusesClosed
    ? ' A self-tuning one also refuses calls while it is closed, to keep to a rate limit.'
    : '';
  if (!open.some(({ key }) => hasOpened(key))) return noFigure(title, `None of them would have opened.${closed}`);
  const words = `A bar is a time in which it refuses calls${partlyOpen(trace, tuning)}. The best bars cover the incidents and little else.`;
  return figure('open', title, words + closed, shaded);
}

/** One open breaker draws a bar, though the breakers of the other instances, keys or operations let their calls through. */
function partlyOpen(trace: Trace, { candidates }: Tuning): string {
  const hasOperations = Object.values(candidates).some((settings) => operationsIn(trace, settings).some(Boolean));
  const parts = [trace.instance && 'instance', trace.key && 'key', hasOperations && 'operation'].filter(Boolean);
  return parts.length === 0 ? '' : `, or at least those of one ${parts.join(' or ')}`;
}

function incidentList(incidents: readonly Incident[], canZoom: boolean): Markup | undefined {
  if (incidents.length === 0) return undefined;
  const { listed, longest, worst } = notableIncidents(incidents);
  const mark = (word: string, isIt: boolean): Markup | false => isIt && incidents.length > 1 && html` ${tag(word)}`;
  const rows = listed.map((each) => [
    html`${moment(each.startMs)} ${canZoom && html`<button type="button" data-period="${each.startMs} ${each.endMs}">Show</button>`}`,
    html`${showLength(each)}${mark('longest', each === longest)}`,
    html`${showShare(each.severity)}${mark('worst', each === worst)}`,
  ]);
  const some = `These are the ${listed.length} longest and worst of ${showCount(incidents.length)}. tune --json lists them all.`;
  return html`<h4>The incidents</h4>${listed.length < incidents.length && html`<p class="hint">${some}</p>`}
${table('incidents', ['began (UTC)', 'lasted', 'calls failing or slow'], rows)}`;
}
