import type { Check } from '../../lint/checklist.ts';
import { COMMON_RULES, CONFIG_RULES } from '../../lint/rules.ts';
import { hasFailed } from '../attention.ts';
import type { DependencyFindings } from '../findings.ts';
import { changeRows, type Row, settingRows } from '../wording.ts';
import { html, type Markup, table, tag } from './markup.ts';
import { bases, explained, setting } from './terms.ts';

/** What changes from today's settings, then all the recommended ones, each with its reason. */
export function settingTables(dependency: DependencyFindings): Markup {
  const changes = changeRows(dependency);
  return html`<h3>The recommended settings</h3>
<p class="hint">A value's basis says how far to trust it.</p>${bases(changes.map(([, , basis]) => basis))}
${changes.length > 0 && html`<h4>What changes</h4>${valueTable(changes)}<h4>All of them</h4>`}
${valueTable(settingRows(dependency))}`;
}

/** The result of each lint rule, with the failures first. */
export function checklistTable({ checklist }: DependencyFindings): Markup | undefined {
  if (checklist === undefined) return undefined;
  const { recommended, current } = checklist;
  const rules = { ...COMMON_RULES, ...CONFIG_RULES };
  const rows = recommended
    .map((check, index): [Check, ...Check[]] => [check, ...(current?.slice(index, index + 1) ?? [])])
    .sort((a, b) => Number(hasFailed(b)) - Number(hasFailed(a)))
    .map((checks) => [
      explained(checks[0].rule, `Fails if: ${rules[checks[0].rule]?.about}`),
      ...checks.map(({ result, text }) => html`${tag(result)} ${text}`),
    ]);
  return html`<h3>Checklist</h3>
<p class="hint">Each rule looks for a common mistake. One that is not checked lacks the evidence that it names, and may yet fail.</p>
${table('checklist', ['rule', 'recommended', ...(current ? ['current'] : [])], rows)}`;
}

function valueTable(values: readonly Row[]): Markup {
  const rows = values.map(([path, value, basis, why]) => [
    setting(path),
    html`<b>${value.replace(' -> ', ' → ')}</b>`,
    tag(basis),
    why,
  ]);
  return table('settings', ['setting', 'value', 'basis', 'why'], rows);
}
