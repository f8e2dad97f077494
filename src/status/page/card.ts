import { formatDuration, isDurationSetting } from '../../config/duration.ts';
import { printable } from '../../config/printable.ts';
import { amount, count, sentences, span, sum } from '../figures.ts';
import { answeredIn, NOTABLE_SHARE, type Tally } from '../history/tally.ts';
import type { Concern, DependencyStatus } from '../status.ts';
import { chart } from './chart.ts';
import { element, keyed, withAttributes } from './dom.ts';
import { incidentList } from './incidents.ts';
import { keyTable } from './keys.ts';
import { selfTuning } from './self-tuning.ts';
import { tiles } from './tiles.ts';
import { timeOf } from './times.ts';

/** A dependency's health, or its worst concern, in a few words. */
export function verdictOf({ health, concerns }: DependencyStatus): string {
  return concerns[0]?.title ?? (health === 'well' ? 'Well' : 'No calls');
}

/** The id of a dependency's card. A name may have any characters, so they are spelt as numbers. */
export function idOf({ name }: DependencyStatus): string {
  return `card-${[...name].map((character) => character.codePointAt(0)?.toString(36)).join('.')}`;
}

const sinceWords = ({ since }: Concern, now: number): string | undefined =>
  since === undefined ? undefined : `since ${timeOf(since, now)} (${span(now - since)})`;

function otherConcern(concern: Concern, now: number): HTMLElement {
  const since = sinceWords(concern, now);
  const title = element('strong', concern.title, since && element('span.since', ` ${since}`));
  return keyed(concern.kind, element(`p.${concern.level}`, title, ` ${printable(concern.detail)}`));
}

function fallbackWords({ fallbacks, failedFallbacks }: Tally): string | false {
  const unanswered = failedFallbacks > 0 ? `, and had no answer for ${amount(failedFallbacks)}` : '';
  return fallbacks > 0 && `Fallbacks answered ${amount(fallbacks - failedFallbacks)}${unanswered}.`;
}

/** Which of the answers were of little use, as the end of a sentence. */
function poorAnswers({ slow, ignored }: Tally): string {
  const parts = [
    slow > 0 && `${amount(slow)} slowly`,
    ignored > 0 && `${amount(ignored)} as the caller's mistake, such as a 401 or a 404`,
  ].filter(Boolean);
  return parts.length === 0 ? '' : `: ${parts.join(', and ')}`;
}

/** What callers have been getting. */
function served({ lastMinute, lastCall, history, bulkhead }: DependencyStatus): string {
  if (lastMinute.calls > 0) {
    const answered = `${amount(answeredIn(lastMinute))} of ${count(lastMinute.calls, 'call')}`;
    return sentences(
      `In the last minute the upstream answered ${answered}${poorAnswers(lastMinute)}.`,
      lastMinute.cancelled > 0 && `Callers gave up on ${amount(lastMinute.cancelled)}.`,
      fallbackWords(lastMinute),
    );
  }
  const since = `${timeOf(lastCall ?? history.since, history.end)}${lastCall ? '' : ', when watching began'}`;
  return sentences(
    `No call has ended since ${since}.`,
    bulkhead.active > 0 && `It has ${count(bulkhead.active, 'call')} in flight.`,
    fallbackWords(lastMinute),
  );
}

/** What went wrong in the chart's time, if no concern and no incident tells of it. */
function earlierTrouble({ concerns, incidents, history }: DependencyStatus): string | undefined {
  const { start, end, stepMs, answered, refused, failed, cancelled } = history;
  if (concerns.length > 0 || incidents.some((incident) => (incident.end ?? end) > start)) return undefined;
  const calls = sum([answered, refused, failed, cancelled].map(sum));
  if (calls === 0 || sum(refused) + sum(failed) < calls * NOTABLE_SHARE) return undefined;
  const parts = [
    sum(refused) > 0 && `it refused ${count(sum(refused), 'call')}`,
    sum(failed) > 0 && `${count(sum(failed), 'call')} failed`,
  ];
  const lastStep = Math.max(...[refused, failed].map((steps) => steps.findLastIndex(Boolean)));
  const last = timeOf(start + lastStep * stepMs, end);
  return `In the last 15 minutes ${parts.filter(Boolean).join(' and ')}, most recently at about ${last}.`;
}

function settingRows(group: object, prefix = ''): HTMLElement[] {
  return Object.entries(group).flatMap(([name, value]: [string, object | number | string | boolean]) => {
    const path = prefix + name;
    if (typeof value === 'object') return settingRows(value, `${path}.`);
    const shown = typeof value === 'number' && isDurationSetting(path) ? formatDuration(value) : String(value);
    return element('div', element('dt', path), element('dd', shown));
  });
}

/** One dependency's card: what is wrong, why and since when, and then the figures. */
export function card(status: DependencyStatus): HTMLElement {
  const [worst, ...others] = status.concerns;
  const now = status.history.end;
  const since = worst && sinceWords(worst, now);
  const head = element(
    'div.head',
    element('h2', printable(status.name)),
    element('span.badge', verdictOf(status)),
    status.shadow && element('span.badge.note', 'Shadow'),
    since && element('span.since', since),
  );
  const story = element(
    'div.story',
    head,
    worst && element('p.lead', printable(worst.detail)),
    ...others.map((concern) => otherConcern(concern, now)),
    element('p.served', sentences(served(status), earlierTrouble(status))),
  );
  const settings = element('dl', ...settingRows(status.settings));
  const [incidents, tuning] = [incidentList(status), selfTuning(status)];
  // The self-tuning text goes in the column that has room for it.
  const left = element('div.left', story, incidents ?? tuning);
  const right = element('div.right', chart(status), incidents && tuning);
  const article = element(
    `article.${status.health}`,
    element('div.top', left, right),
    (status.calls > 0 || status.outbox !== undefined || status.fleet !== undefined) && tiles(status),
    keyTable(status),
    element('details.settings', element('summary', 'Settings in force'), settings),
  );
  return keyed(status.name, withAttributes(article, { id: idOf(status) }));
}
