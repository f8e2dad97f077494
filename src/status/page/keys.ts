import { printable } from '../../config/printable.ts';
import { amount, count, span } from '../figures.ts';
import type { DependencyStatus, KeyStatus } from '../status.ts';
import { type Child, element } from './dom.ts';

function keyRow({ key, state, forced, retryAfterMs, active }: KeyStatus): HTMLElement {
  const cells = [
    key === undefined ? element('i', 'hidden') : printable(key),
    forced ? `forced ${forced}` : state,
    state === 'open' && !forced ? span(retryAfterMs) : '',
    amount(active),
  ];
  return element('tr', ...cells.map((cell) => element('td', cell)));
}

/** The keys that are not closed, or are forced. */
export function keyTable({ keys: { listed, unlisted } }: DependencyStatus): Child {
  if (listed.length === 0) return undefined;
  const notes = [
    unlisted > 0 ? `And ${amount(unlisted)} more.` : '',
    listed[0]?.key === undefined ? 'The option showKeys names them.' : '',
  ];
  const heads = ['Key', 'State', 'Next probe', 'In flight'].map((head) => element('th', head));
  const table = element(
    'table',
    element('caption', notes.join(' ').trim()),
    element('thead', element('tr', ...heads)),
    element('tbody', ...listed.map(keyRow)),
  );
  return element(
    'details.keys',
    element('summary', `${count(listed.length + unlisted, 'key')} open, half-open or forced`),
    table,
  );
}
