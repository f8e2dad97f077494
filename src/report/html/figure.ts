import { showCount } from '../../tuner/base/format.ts';
import type { Trace } from '../../tuner/base/trace.ts';
import type { DependencyFindings } from '../findings.ts';
import { html, type Markup } from './markup.ts';

/** One line or area of a chart: the name of its colour in the style sheet, its shape, and what it stands for. */
export type KeyEntry = readonly [colour: string, shape: 'line' | 'dashes' | 'area', meaning: string];

/** Says what each line and area of a chart is. */
export function key(entries: readonly KeyEntry[]): Markup {
  const items = entries.map(
    ([colour, shape, meaning]) => html`<li><i class="${shape}" style="color:var(--${colour})"></i>${meaning}`,
  );
  return html`<ul class="key">${items}</ul>`;
}

/** A chart's title, its figures in words, its key, and the place that the page's script draws it in. */
export function figure(name: string, title: string, words: string, entries: readonly KeyEntry[]): Markup {
  return html`<figure><figcaption><h4>${title}</h4><p>${words}</p>${key(entries)}</figcaption>
<div data-chart="${name}" role="img" aria-label="Chart: ${title}"><p class="hint">This chart needs JavaScript. Save the report, and open it in a browser.</p></div></figure>`;
}

/** Stands in for a chart that would be empty. */
export function noFigure(title: string, why: string): Markup {
  return html`<h4>${title}</h4><p class="empty">${why}</p>`;
}

/** Where a chart doesn't have just the calls that were given, a sentence on whose it has, with a space before it. */
export function whoseCalls({ profile, instances }: DependencyFindings, trace: Trace): string {
  const isResampled = trace.length !== (profile.estimate?.rebuiltCalls ?? profile.calls);
  if (!isResampled && trace.instance === undefined) return '';
  const whose = trace.instance ? `all ${showCount(instances, 'instance')}` : 'one instance';
  return ` These are the calls of ${whose}${isResampled ? ', worked out from those that were given' : ''}.`;
}

/** Where only a part of the metrics' calls was rebuilt, a sentence that says so, with a space before it. */
export function onlyRebuilt({ profile: { estimate, calls } }: DependencyFindings): string {
  if (estimate?.counted === undefined) return '';
  return ` This covers only the ${showCount(estimate.rebuiltCalls)} of ${showCount(calls, 'call')} that were rebuilt: the incidents, and a sample of the rest.`;
}

/** Why the calls' durations can't be charted, if they can't. Rebuilt calls have one even where the metrics don't. */
export function whyUntimed({ profile: { estimate } }: DependencyFindings): string | undefined {
  if (estimate === undefined || estimate.durations === 'bucket') return undefined;
  const known = { none: 'no durations', mean: 'only the mean duration', max: 'only the mean and the longest duration' };
  return `The metrics have ${known[estimate.durations]}, so this can't be charted.`;
}
