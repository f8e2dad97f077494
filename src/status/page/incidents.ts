import { printable } from '../../config/printable.ts';
import { causeOf, operationName } from '../cause.ts';
import { count, sentences, span } from '../figures.ts';
import type { DependencyStatus, ShownIncident } from '../status.ts';
import { type Child, element, keyed } from './dom.ts';
import { timeOf } from './times.ts';

/** How many are shown before the rest is folded away. */
const UNFOLDED = 3;

function scopeOf({ scope, key, operation }: ShownIncident): string {
  const parts = [
    scope === 'key' && (key === undefined ? 'one key' : `key ${key}`),
    operation !== undefined && (operation === '' ? operationName(operation) : `operation ${operation}`),
  ].filter(Boolean);
  return parts.length === 0 ? '' : `${parts.join(', ')}: `;
}

function row(incident: ShownIncident, { settings, shadow, history }: DependencyStatus): HTMLElement {
  const { start, end, refused, key, operation } = incident;
  const cause = scopeOf(incident) + causeOf(incident, settings);
  const words = sentences(
    `${cause.charAt(0).toUpperCase()}${cause.slice(1)}.`,
    refused > 0 && `${shadow ? 'Would have refused' : 'Refused'} ${count(refused, 'call')}.`,
  );
  const length = span((end ?? history.end) - start);
  return keyed(
    JSON.stringify([start, key, operation]),
    element(
      'li',
      element('span.when', timeOf(start, history.end)),
      end === undefined ? element('span.length.ongoing', `${length} so far`) : element('span.length', `for ${length}`),
      element('span.why', printable(words)),
    ),
  );
}

/** A dependency's latest incidents: those that are going on, and then the newest first. */
export function incidentList(status: DependencyStatus): Child {
  const rows = status.incidents
    .toReversed()
    .sort((a, b) => Number(a.end !== undefined) - Number(b.end !== undefined))
    .map((incident) => row(incident, status));
  if (rows.length === 0) return undefined;
  const earlier = rows.slice(UNFOLDED);
  return element(
    'section.incidents',
    element('h3', 'Incidents'),
    element('ul', ...rows.slice(0, UNFOLDED)),
    earlier.length > 0 &&
      element('details', element('summary', count(earlier.length, 'more incident')), element('ul', ...earlier)),
  );
}
