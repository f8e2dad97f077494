import { showCount, showShare, showTime } from '../../tuner/base/format.ts';
import { showFailureShare } from '../attention.ts';
import type { Findings } from '../findings.ts';
import { summary, warningsOf } from '../wording.ts';
import { replayTables, scoreBars } from './comparison.ts';
import { durations } from './durations.ts';
import { onlyRebuilt, whyUntimed } from './figure.ts';
import { history } from './history.ts';
import { definitions, html, type Markup, sentence } from './markup.ts';
import { verdict } from './opening.ts';
import type { Ranked } from './ranked.ts';
import { checklistTable, settingTables } from './settings.ts';

/** One dependency's evidence, settings and checklist. The verdict on an only one is at the top of the page instead. */
export function dependencySection(dependency: Ranked, findings: Findings): Markup {
  const { id, name, trace, tuning, isInFull } = dependency;
  const rebuilt = onlyRebuilt(dependency);
  return html`
<section id="${id}">
<h2>${name}</h2>
${findings.dependencies.length > 1 && verdict(dependency)}
${warningsOf(dependency).map((warning) => html`<p class="note">${warning}</p>`)}
${trace ? figures(dependency) : html`<p>${sentence(summary(dependency))} 99 in 100 calls take less than p99.</p>`}
${scoreBars(tuning, findings)}
${rebuilt && html`<p class="hint">${rebuilt}</p>`}
${trace && html`<h3>What happened</h3>${history(dependency, trace)}`}
${settingTables(dependency)}
${trace && isInFull && durations(dependency, trace)}
${isInFull && replayTables(tuning, findings.goodCallWeight)}
${checklistTable(dependency)}
</section>`;
}

function figures(dependency: Ranked): Markup {
  const { calls, failures, ignored, refused, cancelled, startMs, endMs, latencyMs, healthy, backgroundFailureRate } =
    dependency.profile;
  const figure = (label: string, value: string, meaning: string): [string, Markup] => [
    label,
    html`<b>${value}</b><small>${meaning}</small>`,
  ];
  // Without buckets, the quantiles would be those of made-up durations.
  const isTimed = whyUntimed(dependency) === undefined;
  const usual = `p50 ${showTime(healthy.latencyMs.p50).replace(' ', '\u00a0')}, with ${showShare(backgroundFailureRate)} failing and up to ${showCount(healthy.peakConcurrency)} at once`;
  return definitions('facts', [
    figure('Calls', showCount(calls), `over ${showTime(endMs - startMs)}`),
    figure('Failed', showFailureShare(dependency), showCount(failures, 'call')),
    ...(isTimed
      ? [
          figure('p50', showTime(latencyMs.p50), 'half of the calls took less'),
          figure('p99', showTime(latencyMs.p99), '99 in 100 took less'),
        ]
      : []),
    ...(healthy.calls > 0 && isTimed
      ? [figure('Healthy p99', showTime(healthy.latencyMs.p99), `outside incidents; ${usual}`)]
      : []),
    ...(ignored > 0 ? [figure('Ignored', showCount(ignored), "the caller's own mistakes, such as a 404")] : []),
    ...(refused > 0 ? [figure('Refused', showCount(refused), 'never sent')] : []),
    ...(cancelled > 0 ? [figure('Cancelled', showCount(cancelled), 'the caller gave up')] : []),
  ]);
}
