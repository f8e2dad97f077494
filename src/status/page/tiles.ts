import { allKeys, amount, count, percent, span } from '../figures.ts';
import { totalOf } from '../history/tally.ts';
import type { DependencyStatus } from '../status.ts';
import { type Child, element, keyed, placed } from './dom.ts';

function tile(label: string, value: string, note: string, bar?: Child): HTMLElement {
  const figure = element('dd', element('b', value), bar, element('small', note));
  return keyed(label, element('div', element('dt', label), figure));
}

function bar(share: number, threshold?: number): HTMLElement {
  const part = (name: string, reach: number): HTMLElement => placed(element(name), { width: Math.min(1, reach) });
  return element('span.bar', part('span.fill', share), threshold !== undefined && part('span.mark', threshold));
}

/** How near a fixed breaker is to opening. One that is not closed has an empty window. */
function windowTiles({ window, settings: { breaker } }: DependencyStatus): Child[] {
  const { calls } = window;
  if (breaker.mode === 'auto' || calls === 0) return [];
  const judged = (label: string, bad: number, threshold: number): HTMLElement => {
    const basis = `${amount(bad)} of ${amount(calls)}${calls < breaker.minCalls ? ', too few' : ''}`;
    return tile(label, percent(bad / calls), `${basis}\nopens at ${percent(threshold)}`, bar(bad / calls, threshold));
  };
  return [
    judged('Failed in window', window.failures, breaker.failureRate),
    breaker.slow && judged('Slow in window', window.slow, breaker.slow.rate),
  ];
}

function rateTiles(status: DependencyStatus): Child[] {
  const { rates, retries, wouldRefuse } = status;
  const rate = (label: string, perSecond: number, total: number, more = ''): HTMLElement =>
    tile(label, `${amount(perSecond)}/s`, `${amount(total)} in all${more}`);
  return [
    rate('Calls', rates.calls, status.calls),
    rate('Failures', rates.failures, status.failures),
    rate('Refusals', rates.refusals, status.refused),
    status.shadow && rate('Would-be refusals', rates.wouldRefuse, totalOf(wouldRefuse)),
    status.fallbacks > 0 && rate('Fallbacks', rates.fallbacks, status.fallbacks),
    status.settings.retry &&
      rate('Retries', rates.retries, retries.sent, `\n${amount(retries.overBudget)} over budget`),
  ];
}

function bulkheadTile({ bulkhead: { active, limit, max, queued, writtenOff } }: DependencyStatus): Child {
  const note = `${amount(queued)} waiting${writtenOff > 0 ? `\n${amount(writtenOff)} written off` : ''}`;
  const lowered = limit < max ? `\nlowered from ${amount(max)}` : '';
  return tile('In flight', `${amount(active)} of ${amount(limit)}`, note + lowered, bar(active / limit));
}

function keysTile(status: DependencyStatus): Child {
  const { closed, open, halfOpen, dropped } = status.keys;
  const all = allKeys(status);
  const note = `${amount(open)} open\n${amount(halfOpen)} half-open${dropped > 0 ? `\n${amount(dropped)} dropped` : ''}`;
  return all > 0 && tile('Keys closed', `${amount(closed)} of ${amount(all)}`, note);
}

function fleetTile({ fleet }: DependencyStatus): Child {
  if (fleet === undefined) return undefined;
  if (!fleet.connected) return tile('Fleet', 'Alone', 'Redis is out of reach');
  return tile('Fleet', count(fleet.instances, 'instance'), `${amount(fleet.votes)} voting to open`);
}

function outboxTile({ outbox }: DependencyStatus): Child {
  if (outbox === undefined) return undefined;
  if (!outbox.up) return tile('Queued writes', 'Unknown', 'its store failed or was slow');
  const oldest = outbox.pending > 0 ? `oldest ${span(outbox.oldestAgeMs)}\n` : '';
  const note = `${oldest}${amount(outbox.inDoubt)} in doubt\n${amount(outbox.dead)} dead`;
  return tile('Queued writes', amount(outbox.pending), note);
}

/** A dependency's figures, leaving out the features that it doesn't use. */
export function tiles(status: DependencyStatus): HTMLElement {
  const others = [bulkheadTile, keysTile, fleetTile, outboxTile].map((make) => make(status));
  return element('dl.tiles', ...rateTiles(status), ...windowTiles(status), ...others);
}
