import { printable } from '../../config/printable.ts';
import { span } from '../figures.ts';
import type { Status } from '../status.ts';
import { element, keyed, withAttributes } from './dom.ts';
import { summaryOf } from './overview.ts';
import { identityOf, type Processes } from './processes.ts';
import { timeOf } from './times.ts';

/** A process is young for as long as its start is within the charts. */
const YOUNG_MS = 15 * 60_000;

function startNotice(shown: Status, replaced: Status | undefined): HTMLElement[] {
  const [started, now] = [Date.parse(shown.started), Date.parse(shown.time)];
  const when = `${timeOf(started, now)}, ${span(now - started)} ago`;
  if (replaced === undefined) {
    return now - started < YOUNG_MS
      ? [element('p', `This process started at ${when}, and knows nothing from before.`)]
      : [];
  }
  const last = `The one before it last reported at ${timeOf(Date.parse(replaced.time), now)}: ${summaryOf(replaced)}.`;
  return [
    element(
      'p',
      element('strong', `The process restarted at ${when}.`),
      ` Its counts and incidents began again. ${last}`,
    ),
  ];
}

function choice(status: Status, shown: Status): HTMLElement {
  const button = element(
    `button.${status.health}`,
    element('bdi', printable(status.instance)),
    ` ${summaryOf(status)}`,
  );
  const identity = identityOf(status);
  return keyed(identity, withAttributes(button, { value: identity, 'aria-pressed': String(status === shown) }));
}

/** Says that the process is new or has restarted, and offers the other instances that answer at this address. */
export function processNotice({ all, replaced }: Processes, shown: Status): HTMLElement[] {
  const start = startNotice(shown, replaced);
  if (all.length === 1) return start;
  const several = `${all.length} instances have answered at this address in the last minute, as behind a load balancer.`;
  return [
    ...start,
    element('p.several', `${several} The page shows one at a time:`),
    element('div.choices', ...all.map((each) => choice(each, shown))),
  ];
}
