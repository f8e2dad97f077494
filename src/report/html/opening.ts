import { showCount } from '../../tuner/base/format.ts';
import type { Verdict } from '../../tuner/explain/verdict.ts';
import { isFailing, needsAttention, showFailureShare } from '../attention.ts';
import { html, type Markup, sentence } from './markup.ts';
import { fileLink, type ShownFile } from './outputs.ts';
import { marks, type Ranked } from './ranked.ts';

// The top of the report: the verdict, and what to do.

const ADVICE: Readonly<Record<Verdict['kind'], string>> = {
  apply: 'apply the recommended settings',
  review: 'review the settings before you apply them',
  'wrong-tool': 'a circuit breaker is the wrong tool',
};
const MAX_VERDICTS = 3;
const MAX_NAMED = 5;

/** The verdict on all the dependencies, in one line. */
export function headline(dependencies: readonly Ranked[]): string {
  const [only, second] = dependencies;
  if (only && !second)
    return `${only.name}: ${isSettled(only) ? 'keep the current settings' : ADVICE[only.tuning.verdict.kind]}`;
  const [count, all] = [dependencies.filter(needsAttention).length, dependencies.length];
  if (count > 0)
    return `${showCount(count)} of ${showCount(all)} dependencies ${count === 1 ? 'needs' : 'need'} attention`;
  return `${dependencies.every(isSettled) ? 'Keep the current' : 'Apply the recommended'} settings of all ${showCount(all)} dependencies`;
}

/** The verdict on an only dependency, or on the first few that need attention. */
export function firstVerdicts(dependencies: readonly Ranked[]): Markup[] {
  if (dependencies.length === 1) return dependencies.map((only) => verdict(only));
  const first = dependencies.filter(needsAttention).slice(0, MAX_VERDICTS);
  return first.map((each) => verdict(each, html`<b>${links([each])}</b> `));
}

/** A dependency's verdict with its reason, and how much went wrong. */
export function verdict(dependency: Ranked, name?: Markup): Markup {
  const { tuning, profile } = dependency;
  const incidents = profile.incidents.length === 0 ? 'no incident' : showCount(profile.incidents.length, 'incident');
  const trouble =
    isFailing(dependency) && sentence(`${showFailureShare(dependency)} of its calls failed, with ${incidents}`);
  return html`<p class="verdict" data-kind="${tuning.verdict.kind}">${name}${marks(dependency)}<br>${trouble} ${sentence(tuning.verdict.text)}</p>`;
}

/** The steps to take, with links to the dependencies and the files that they name. */
export function whatToDo(dependencies: readonly Ranked[], files: readonly ShownFile[]): Markup {
  const step = (isFor: (each: Ranked) => boolean, words: (names: Markup) => Markup): Markup | false => {
    const some = dependencies.filter(isFor);
    return some.length > 0 && html`<li>${words(links(some))}`;
  };
  const has = (kind: Verdict['kind']) => (each: Ranked) => each.tuning.verdict.kind === kind;
  return html`<h2>What to do</h2><ol>
${step(has('wrong-tool'), (names) => html`Do what the verdict on ${names} says. No breaker cures a rate limit or an overload.`)}
${step(
  (each) => isFailing(each) && !has('wrong-tool')(each),
  (names) => html`Find out why calls to ${names} went wrong. A breaker limits the harm, and mends nothing.`,
)}
${step(has('review'), (names) => html`Check what the verdict on ${names} says, before you rely on the settings.`)}
<li>${dependencies.every(isSettled) ? 'Leave the settings as they are: nothing in them changes.' : applying(files)}
<li>Take the alert rules, the fallback code and the tests from <a href="#outputs">the files</a>.
</ol>`;
}

function applying(files: readonly ShownFile[]): Markup {
  const [patch, settings] = (['patch', 'settings'] as const).map((role) => files.find((each) => each.role === role));
  return patch
    ? html`Apply ${fileLink(patch, files)} to the service's configuration, with <code>patch -p1</code>.${patch.notes?.length ? ' Its notes say what it leaves to you.' : ''}`
    : html`Give the service the settings in ${settings && fileLink(settings, files)}.`;
}

function isSettled({ tuning, changes }: Ranked): boolean {
  return tuning.verdict.kind === 'apply' && changes?.length === 0;
}

function links(dependencies: readonly Ranked[]): Markup {
  const named = dependencies
    .slice(0, MAX_NAMED)
    .map(({ id, name }, index) => html`${index > 0 && ', '}<a href="#${id}">${name}</a>`);
  return html`${named}${dependencies.length > MAX_NAMED && ` and ${dependencies.length - MAX_NAMED} more`}`;
}
