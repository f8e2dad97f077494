import { printable } from '../../config/printable.ts';
import type { Health, Status } from '../status.ts';
import { idOf, verdictOf } from './card.ts';
import { element, keyed, withAttributes } from './dom.ts';

const WORDS: Record<Health, string> = {
  trouble: 'in trouble',
  warning: 'to watch',
  well: 'well',
  idle: 'with no calls',
};
const HOUR_MS = 3_600_000;
const MOST_SHORTCUTS = 12;

/** How many dependencies have each health, and how many of those with no concern have had an incident lately. */
export function summaryParts({ dependencies }: Status): HTMLElement[] {
  const groups = Object.entries(WORDS)
    .map(([health, words]) => ({ health, words, size: dependencies.filter((each) => each.health === health).length }))
    .filter(({ size }) => size > 0)
    .map(({ health, words, size }, index, all) =>
      element(`span.${health}`, `${size} ${words}${index < all.length - 1 ? ', ' : ''}`),
    );
  const { length: recovered } = dependencies.filter(
    ({ concerns, incidents, history }) =>
      concerns.length === 0 && incidents.some(({ end = history.end }) => history.end - end < HOUR_MS),
  );
  if (groups.length === 0) return [element('span', 'No dependencies')];
  const more = dependencies.some(({ concerns }) => concerns.length > 0) ? ' more' : '';
  const lately = ` · ${recovered}${more} had an incident in the last hour`;
  return recovered === 0 ? groups : [...groups, element('span', lately)];
}

/** The same, as one line of text. */
export function summaryOf(status: Status): string {
  return summaryParts(status)
    .map(({ textContent }) => textContent)
    .join('');
}

/** Links to the worst dependencies. There are none if the first card says it all. */
export function shortcuts({ dependencies }: Status): HTMLElement[] {
  const troubled = dependencies.filter(({ concerns }) => concerns.length > 0);
  if (troubled.length < 2) return [];
  const links = troubled.slice(0, MOST_SHORTCUTS).map((each) => {
    const link = element(`a.${each.health}`, element('bdi', printable(each.name)), ` ${verdictOf(each)}`);
    return keyed(each.name, withAttributes(link, { href: `#${idOf(each)}` }));
  });
  const more = troubled.length - links.length;
  return more === 0 ? links : [...links, element('small', `and ${more} more`)];
}
