import { showCount, showShare } from '../../tuner/base/format.ts';
import { FAILING_SHARE, isFailing, needsAttention, showFailureShare } from '../attention.ts';
import { showScore } from '../wording.ts';
import { definitions, html, type Markup, table, tag } from './markup.ts';
import { MAX_IN_FULL, marks, markWords, type Ranked } from './ranked.ts';

const HEAD = [
  'dependency',
  'verdict',
  'failed',
  'calls',
  'incidents',
  'misjudged with these settings',
  'misjudged with no breaker',
];

const MARKS = {
  'wrong tool': 'a rate limit or an overload causes the failures',
  failing: `it had an incident, or ${showShare(FAILING_SHARE)} or more of its calls failed`,
  review: 'something needs your judgement first',
  'fails a check': 'the recommended settings break a rule of its checklist',
  'faulty settings today': 'the current settings break a rule of its checklist',
  apply: 'use the settings: nothing in them needs your judgement',
};

/** A row for each of several dependencies, with those that need attention first. */
export function overview(dependencies: readonly Ranked[], goodCallWeight: number): Markup {
  const group = (title: string, some: readonly Ranked[]): Markup | false =>
    some.length > 0 &&
    html`<h3>${title}</h3>${table(
      'figures overview',
      HEAD,
      some.map((each) => row(each, goodCallWeight)),
    )}`;
  const used = new Set(dependencies.flatMap(markWords));
  const rest = `The first ${MAX_IN_FULL} have charts and files here, and all that need attention have a section. For another, tune with --dependency NAME.`;
  return html`<section id="dependencies"><h2>The dependencies</h2>
${definitions(
  'terms inline',
  Object.entries(MARKS).flatMap(([word, meaning]) => (used.has(word) ? [[tag(word), meaning] as const] : [])),
)}
${group('Need attention', dependencies.filter(needsAttention))}
${group(
  'Need no attention',
  dependencies.filter((each) => !needsAttention(each)),
)}
${dependencies.length > MAX_IN_FULL && html`<p class="hint">${rest}</p>`}
</section>`;
}

function row(dependency: Ranked, goodCallWeight: number): (Markup | string)[] {
  const { id, name, profile, tuning } = dependency;
  const share = showFailureShare(dependency);
  return [
    id === undefined ? name : html`<a href="#${id}">${name}</a>`,
    marks(dependency),
    isFailing(dependency) ? html`<strong>${share}</strong>` : share,
    ...[profile.calls, profile.incidents.length].map((count) => showCount(count)),
    ...[tuning.replay.recommended, tuning.replay.noBreaker].map((result) => showScore(result, goodCallWeight)),
  ];
}
