import type { Paint } from '../../report/paint.ts';
import type { IncidentEvent } from '../../runtime/telemetry/events.ts';
import { showCount, showTime } from '../../tuner/base/format.ts';
import { quantile } from '../../tuner/base/quantile.ts';
import type { Route } from './shop.ts';

// The demo's account of the outage, in words.

/** One answer of the shop, as its client saw it. */
export interface Answer {
  readonly route: Route;
  readonly live: boolean;
  readonly askedMs: number;
  readonly tookMs: number;
  readonly duringHang: boolean;
}

/** One line on the start or the end of an incident. */
export function describeIncident(incident: IncidentEvent, paint: Paint): string {
  const { dependency, start, end, reason, overdue, failures, refused } = incident;
  if (end !== undefined) {
    return `${dependency}: ${paint('good', 'incident ends')} after ${showTime(end - start)}, with ${showCount(refused, 'call')} refused`;
  }
  const cause =
    reason === 'overdue' ? `${showCount(overdue, 'call')} are overdue` : `${showCount(failures, 'call')} have failed`;
  return `${dependency}: ${paint('error', 'incident starts')}, as ${cause}`;
}

/** What the shop's clients saw during the hang, and how soon it was over for them. */
export function summary(answers: readonly Answer[], reachedHanging: number, recoveredMs: number): string {
  const of = (route: Route, duringHang: boolean): Answer[] =>
    answers.filter((answer) => answer.route === route && answer.duringHang === duringHang);
  const took = (some: readonly Answer[], share: number): string =>
    showTime(quantile(Float64Array.from(some, ({ tookMs }) => tookMs).sort(), share));
  const [reviews, catalog] = [of('reviews', true), of('catalog', true)];
  const afterwards = of('reviews', false).filter(({ askedMs }) => askedMs >= recoveredMs);
  return `
While reviews hung:
  reviews  ${showCount(reviews.length, 'call')} answered, in ${took(reviews, 0.5)} at the median; ${reachedHanging} reached the hanging upstream
  catalog  ${catalog.filter(({ live }) => live).length} of ${showCount(catalog.length, 'call')} live; p99 ${took(catalog, 0.99)}, against ${took(of('catalog', false), 0.99)} at other times
Once it had recovered:
  reviews  ${describeComeback(afterwards, recoveredMs)}`;
}

function describeComeback(answers: readonly Answer[], recoveredMs: number): string {
  const missed = answers.filter(({ live }) => !live);
  const lastMissedMs = Math.max(Number.NEGATIVE_INFINITY, ...missed.map(({ askedMs }) => askedMs));
  const sinceMs = answers.map(({ askedMs }) => askedMs).filter((askedMs) => askedMs > lastMissedMs);
  const fallbacks = `${showCount(missed.length, 'call')} still got the fallback`;
  if (sinceMs.length === 0) return `not yet back when the demo ended; ${fallbacks}`;
  return `every call was live again within ${showTime(Math.min(...sinceMs) - recoveredMs)}; ${fallbacks}`;
}
