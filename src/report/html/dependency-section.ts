import type { Check } from '../../lint/checklist.ts';
import { showCount } from '../../tuner/base/format.ts';
import type { ReplayResult } from '../../tuner/replay/replay.ts';
import type { Tuning } from '../../tuner/tune.ts';
import type { DependencyFindings } from '../findings.ts';
import { headlineOf } from '../verdicts.ts';
import {
  candidatesIn,
  changeRows,
  comparisonTable,
  incidentLines,
  probeEarlyTradeOff,
  profileRows,
  type Row,
  settingRows,
  showInstant,
  showScore,
  summary,
} from '../wording.ts';
import { chartData } from './charts.ts';
import { html, type Markup, table } from './markup.ts';

/** One dependency's evidence, settings and checklist. The page's script draws into each element with a `data-chart`. */
export function dependencySection(
  dependency: DependencyFindings,
  tuning: Tuning,
  id: string,
  goodCallWeight: number,
): Markup {
  const { name, trace, profile } = dependency;
  const tradeOff = probeEarlyTradeOff(tuning);
  const changes = changeRows(dependency);
  const incidents = incidentLines(profile.incidents).map((line) => html`<li>${line}`);
  return html`
<section id="${id}" data-charts="${JSON.stringify(chartData(dependency, tuning, goodCallWeight))}">
<h2>${name}</h2>
<p class="verdict">${verdictTag(dependency)} ${tuning.verdict.text}</p>
<p class="lead">${summary(dependency)}</p>
<p class="scores">${scores(tuning, goodCallWeight)}</p>
${changes.length > 0 && html`<h3>What changes</h3>${valueTable('changes', changes)}`}
${tuning.notes.map((note) => html`<p class="note">${note}</p>`)}
${
  trace &&
  html`<dl>${profileRows(profile).map(([label, text]) => html`<div><dt>${label}<dd>${text}</div>`)}</dl>
<h3>What happened</h3>
<p class="hint">Incidents are shaded. Times are UTC. Drag to zoom, and double-click to zoom out.</p>
<div data-chart="traffic" role="img" aria-label="Calls and failures a second over time"></div>
<div data-chart="speed" role="img" aria-label="Latency over time"></div>
<h3>When each breaker would have been open</h3>
<div data-chart="open" role="img" aria-label="When each breaker would have been open"></div>
${incidents.length > 0 && html`<details><summary>The incidents</summary><ul>${incidents}</ul></details>`}`
}
<div class="pair">
${trace && html`<div><h3>Latency and the timeouts</h3><div data-chart="latency" role="img" aria-label="Calls by duration"></div></div>`}
<div><h3>What each would have cost</h3><div data-chart="costs" role="img" aria-label="Good calls lost against doomed calls sent"></div></div>
</div>
${table('figures', comparisonTable(tuning.replay, tuning, goodCallWeight, true))}
${tradeOff && html`<p>${tradeOff}</p>`}
${unseenTable(tuning, goodCallWeight)}
<h3>Settings</h3>
${valueTable('settings', settingRows(dependency))}
${checklistTable(dependency)}
</section>`;
}

/** A dependency's verdict in a word or two. */
export function verdictTag(dependency: DependencyFindings): Markup {
  return tag(headlineOf(dependency)?.word ?? '');
}

function scores({ replay, replayedOn }: Tuning, goodCallWeight: number): string {
  const score = (result: ReplayResult): string => showScore(result, goodCallWeight);
  const current = replay.current ? `, the current ones ${score(replay.current)}` : '';
  const rivals = `${current}, the defaults ${score(replay.defaults)} and no breaker ${score(replay.noBreaker)}`;
  return `Misjudged calls in ${replayedOn === 'log' ? 'this log' : replayedOn}: the recommended settings ${score(replay.recommended)}${rivals}.`;
}

function unseenTable({ heldBack, injected, replay }: Tuning, goodCallWeight: number): Markup | undefined {
  if (injected.length === 0) return undefined;
  const compared = candidatesIn(replay);
  const start = heldBack && showInstant(heldBack.startMs);
  const rows = [
    ...(heldBack
      ? [{ ...heldBack, title: `Observed: from ${start}, with ${showCount(heldBack.incidents, 'incident')}` }]
      : []),
    ...injected.map((each) => ({ ...each, title: `Injected: ${each.description}` })),
  ].map((row) => [row.title, ...compared.map(({ key }) => showScore(row.replay[key], goodCallWeight))]);
  return html`<h3>Misjudged calls in replays that the search never saw</h3>
${table('figures', [['', ...compared.map(({ label }) => label)], ...rows])}`;
}

function valueTable(kind: string, values: readonly Row[]): Markup {
  const rows = values.map(([name, value, basis, why]) => [name, html`<b>${value}</b>`, tag(basis), why]);
  return table(kind, [['setting', 'value', 'basis', 'why'], ...rows]);
}

function checklistTable({ checklist }: DependencyFindings): Markup | undefined {
  if (checklist === undefined) return undefined;
  const { recommended, current } = checklist;
  const cell = (check: Check | undefined): Markup[] => (check ? [html`${tag(check.result)} ${check.text}`] : []);
  const rows = recommended.map((check, index) => [check.rule, ...cell(check), ...cell(current?.[index])]);
  return html`<h3>Checklist</h3>${table('checklist', [['rule', 'recommended', ...(current ? ['current'] : [])], ...rows])}`;
}

function tag(word: string): Markup {
  return html`<span class="tag" data-word="${word}">${word}</span>`;
}
