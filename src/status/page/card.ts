import { formatDuration, isDurationSetting } from '../../config/duration.ts';
import { printable } from '../../config/printable.ts';
import { concernsOf } from '../concerns.ts';
import type { DependencyStatus, KeyStatus } from '../status.ts';
import { type Child, element } from './dom.ts';
import { amount, percent, span } from './figures.ts';
import { tiles } from './tiles.ts';

/** Describes what the dependency's own breaker is doing to calls. */
function sentence({ state, forced, shadow, retryAfterMs, admitting, keys }: DependencyStatus): string {
  const calls = keys.closed + keys.open + keys.halfOpen > 0 ? 'calls with no key' : 'calls';
  if (forced === 'open') return 'It refuses calls until it is released.';
  if (forced === 'closed') return 'It will not open until it is released, however many calls fail.';
  if (shadow) {
    const refused = keys.forcedOpen > 0 ? 'Only keys that are forced open are refused.' : 'Nothing is refused.';
    if (state === 'open') return `${refused} The cooldown ends in ${span(retryAfterMs)}.`;
    if (state === 'half-open') return `${refused} It is half-open, and judging probes.`;
    return admitting < 1 ? `${refused} It would admit ${percent(admitting)} of ${calls}.` : refused;
  }
  if (state === 'open') return `It refuses ${calls}. The cooldown ends in ${span(retryAfterMs)}.`;
  if (state === 'half-open') return `It sends a few probes, and refuses other ${calls}.`;
  return admitting < 1 ? `It admits ${percent(admitting)} of ${calls}, and rising.` : '';
}

/** Describes the refusals that go on while the dependency's own breaker is closed. */
function limits({ openOperations, rateLimit, forced, shadow }: DependencyStatus): string[] {
  const [refuses, admits] = shadow ? ['would refuse', 'would admit'] : ['refuses', 'admits'];
  const names = openOperations.map((name) => (name === '' ? 'calls with no operation' : printable(name)));
  return [
    names.length > 0 ? `It ${refuses} ${names.join(', ')}, apart from probes.` : '',
    rateLimit === undefined || forced
      ? ''
      : `It ${admits} ${amount(rateLimit)} calls a second, as the upstream accepts no more.`,
  ];
}

function keyRow({ key, state, forced, retryAfterMs, active }: KeyStatus): HTMLElement {
  const cells = [
    key === undefined ? element('i', 'hidden') : printable(key),
    forced ? `forced ${forced}` : state,
    state === 'open' && !forced ? span(retryAfterMs) : '',
    amount(active),
  ];
  return element('tr', ...cells.map((cell) => element('td', cell)));
}

function keyTable({ keys: { listed, unlisted } }: DependencyStatus): Child {
  if (listed.length === 0) return undefined;
  const notes = [
    unlisted > 0 ? `And ${amount(unlisted)} more.` : '',
    listed[0]?.key === undefined ? 'The option showKeys names them.' : '',
  ];
  const heads = ['Key', 'State', 'Cooldown', 'In flight'].map((head) => element('th', head));
  return element(
    'table',
    element('caption', notes.join(' ').trim()),
    element('thead', element('tr', ...heads)),
    element('tbody', ...listed.map(keyRow)),
  );
}

function settingRows(group: object, prefix = ''): HTMLElement[] {
  return Object.entries(group).flatMap(([name, value]: [string, object | number | string | boolean]) => {
    const path = prefix + name;
    if (typeof value === 'object') return settingRows(value, `${path}.`);
    const shown = typeof value === 'number' && isDurationSetting(path) ? formatDuration(value) : String(value);
    return element('div', element('dt', path), element('dd', shown));
  });
}

/** One dependency's level of concern, and the parts of its card. */
export function card(status: DependencyStatus): { level: string; parts: HTMLElement[] } {
  const concerns = concernsOf(status);
  const badges = [
    status.state === 'closed' && !status.forced && element('li.good', 'Closed'),
    ...concerns.map(({ level, words }) => element(`li.${level}`, words)),
    status.shadow && element('li.note', 'Shadow'),
  ];
  const parts = [
    element('div.head', element('h2', printable(status.name)), element('ul.badges', ...badges)),
    element('p', [sentence(status), ...limits(status)].filter(Boolean).join(' ')),
    tiles(status),
    element('div.keys', keyTable(status)),
    element(
      'details',
      element('summary', 'Settings in force'),
      element('dl.settings', ...settingRows(status.settings)),
    ),
  ];
  return { level: concerns[0]?.level ?? 'good', parts };
}
