import { showCount } from '../../tuner/base/format.ts';
import { misjudged } from '../../tuner/replay/replay.ts';
import type { Comparison } from '../../tuner/search/recommend.ts';
import type { Tuning } from '../../tuner/tune.ts';
import { showMoment } from '../chart-data.ts';
import type { Findings } from '../findings.ts';
import { candidatesIn, comparisonTable, probeEarlyTradeOff, showScore } from '../wording.ts';
import { type KeyEntry, key } from './figure.ts';
import { definitions, html, type Markup, table } from './markup.ts';

// How the recommended settings compare with the others.

const COLUMNS: Readonly<Record<string, string>> = {
  'lost to timeout': 'good calls that it would cut off',
  'lost to breaker': 'good calls that it would refuse',
  'lost to bulkhead': 'good calls that it would have no room for',
  trips: 'how often the breaker would open',
  'held back': 'misjudged calls in the later part of the period, with settings tuned on the earlier part alone',
  injected: 'misjudged calls in all the made-up faults of the next table',
};

const BAR_KEY: readonly KeyEntry[] = [
  ['calls', 'area', 'good calls lost'],
  ['failures', 'area', 'doomed calls sent'],
];

/** A bar for the misjudged calls of each of the compared settings, with what those settings are. */
export function scoreBars({ replay, replayedOn }: Tuning, { goodCallWeight, defaults }: Findings): Markup {
  const meanings: Record<keyof Comparison, string> = {
    recommended: 'the settings in this report',
    probeEarly: 'the same, but trying again sooner',
    withoutProbeEarly: 'the same, but waiting longer to try again',
    current: "today's settings",
    defaults: `${defaults} under the recommended timeouts`,
    noBreaker: 'every call is sent',
  };
  const candidates = candidatesIn(replay);
  const most = Math.max(...candidates.map(({ result }) => misjudged(result, goodCallWeight)));
  const part = (colour: string, calls: number): Markup | false =>
    calls > 0 && html`<i style="color:var(--${colour});width:${((calls / most) * 100).toFixed(2)}%"></i>`;
  const bars = candidates.map(
    ({ key, label, result }) =>
      [
        html`${label}<small>${meanings[key]}</small>`,
        html`<b>${showScore(result, goodCallWeight)}</b><span>${part('calls', result.goodCallsLost * goodCallWeight)}${part('failures', result.doomedCallsSent)}</span>`,
      ] as const,
  );
  const title = html`<h3>How many calls each choice would misjudge${replayedOn === 'injected faults' && ', in made-up faults'}</h3>`;
  if (most > 0) return html`${title}${key(BAR_KEY)}${definitions('bars', bars)}`;
  const choices = definitions(
    'terms inline',
    candidates.map(({ key, label }) => [label, meanings[key]]),
  );
  return html`${title}<p class="empty">None of them would have misjudged a call.</p>${choices}`;
}

/** The figures behind the bars, and the results on calls that played no part in choosing the settings. */
export function replayTables(tuning: Tuning, goodCallWeight: number): Markup {
  const [[, ...columns] = [], ...rows] = comparisonTable(tuning.replay, { tuning }, goodCallWeight, true);
  const tradeOff = probeEarlyTradeOff(tuning);
  return html`<h3>The replay in figures</h3>
<p class="hint">A replay runs the calls through each of the settings. It can't know how the dependency would have answered under less load.</p>
${definitions(
  'terms inline',
  Object.entries(COLUMNS).filter(([column]) => columns.includes(column)),
)}
${table('figures', ['settings', ...columns], rows)}
${tradeOff && html`<p>${tradeOff}</p>`}
${unseenTable(tuning, goodCallWeight)}`;
}

function unseenTable({ heldBack, injected, replay }: Tuning, goodCallWeight: number): Markup | undefined {
  if (injected.length === 0) return undefined;
  const compared = candidatesIn(replay);
  const later = heldBack && `from ${showMoment(heldBack.startMs)}, with ${showCount(heldBack.incidents, 'incident')}`;
  const rows = [
    ...(heldBack ? [{ ...heldBack, title: `Held back: ${later}` }] : []),
    ...injected.map((each) => ({ ...each, title: `Injected: ${each.description}` })),
  ].map((row) => [row.title, ...compared.map(({ key }) => showScore(row.replay[key], goodCallWeight))]);
  return html`<h4>Misjudged calls in other trouble</h4>
<p class="hint">These calls played no part in choosing the settings. An injected fault is a made-up one, put in traffic like this dependency's.</p>
${table('figures', ['trouble', ...compared.map(({ label }) => label)], rows)}`;
}
