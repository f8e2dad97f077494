import { amount, count, percent, sentences, span } from '../figures.ts';
import type { Activity } from '../history/history.ts';
import { answeredIn, failedShare, type Tally } from '../history/tally.ts';
import { type Check, type Evidence, includes } from './evidence.ts';

/** The same thresholds as in the alert rules. */
const FAILING_SHARE = 0.1;
const FULL_SHARE = 0.9;
/** Fewer failures than this may be bad luck. */
const FEW_FAILURES = 3;
/** A share of fewer calls than this says little. */
const FEW_CALLS = 10;
const SHORTEST_SILENCE_MS = 2000;

const shareOf = (part: number, calls: number): string =>
  `${amount(part)} of ${count(calls, 'call')} (${percent(part / calls)})`;

/** The refusals of one kind. They are trouble while they go on, and a warning for a minute after. */
interface Refusing {
  readonly isNow: boolean;
  /** False if there were none in the last minute. */
  readonly words: string | false;
  readonly since: number | undefined;
}

function refusing({ activity }: Evidence, kind: 'bulkheadFull' | 'rateLimited'): Refusing {
  const { current, minute, refusal } = activity;
  // A quiet dependency's last call may have been longer ago than the current seconds.
  const isNow = current[kind] > 0 || (minute[kind] > 0 && current.calls === 0 && Boolean(refusal?.inARow));
  return {
    isNow,
    words: minute[kind] > 0 && `It refused ${shareOf(minute[kind], minute.calls)} in the last minute.`,
    since: isNow ? refusal?.since : undefined,
  };
}

/** The upstream accepts fewer calls than are offered. A key's rate limit shows only in the refusals. */
export const rateLimited: Check = (evidence) => {
  const { rateLimit, forced, shadow } = evidence.figures;
  const { isNow, words, since } = refusing(evidence, 'rateLimited');
  const isLimited = rateLimit !== undefined && !forced;
  if (!isLimited && !words) return undefined;
  const admits = `the breaker ${shadow ? 'would admit' : 'admits'} ${isLimited ? `${amount(rateLimit)} calls a second` : 'fewer'}`;
  const cause = isLimited || isNow ? `is throttling calls, so ${admits}` : 'was throttling calls';
  const detail = sentences(`The upstream ${cause}.`, words);
  const found = { kind: 'rate-limit', detail, since } as const;
  if (shadow) return { ...found, level: 'warning', title: 'Would be rate limited' };
  return { ...found, level: isNow ? 'trouble' : 'warning', title: 'Rate limited' };
};

/** The bulkhead has refused calls, or is about to. */
export const fullBulkhead: Check = (evidence) => {
  const { active, limit, max, queued } = evidence.figures.bulkhead;
  const { isNow, words, since } = refusing(evidence, 'bulkheadFull');
  const found = { kind: 'bulkhead', level: isNow ? 'trouble' : 'warning', since } as const;
  if (words) {
    const why =
      limit < max
        ? `It has lowered its limit to ${count(limit, 'call')} at once, to keep within what the upstream can answer.`
        : `Only ${count(limit, 'call')} may run at once, and these could not wait for a slot.`;
    return { ...found, title: isNow ? 'Bulkhead refusing calls' : 'Bulkhead refused calls', detail: `${words} ${why}` };
  }
  if (active < limit * FULL_SHARE) return undefined;
  const detail = `${amount(active)} of ${count(limit, 'slot')} in use, and ${count(queued, 'call')} waiting.`;
  return { ...found, title: active < limit ? 'Bulkhead nearly full' : 'Bulkhead full', detail };
};

/** Calls were refused, and nothing that is true now says why. */
export const otherRefusals: Check = ({ figures, activity: { minute, refusal } }, earlier) => {
  const isExplained = includes(
    earlier,
    'breaker',
    'keys',
    'operations',
    'recovered',
    'ramp-up',
    'rate-limit',
    'bulkhead',
  );
  if (refusal === undefined || isExplained || figures.forced === 'open' || figures.keys.forcedOpen > 0)
    return undefined;
  if (minute.refusals === 0 && refusal.inARow === 0) return undefined;
  const detail = sentences(
    minute.refusals > 0 && `It refused ${shareOf(minute.refusals, minute.calls)} in the last minute.`,
    `The last refusal was ${span(figures.history.end - refusal.latest)} ago.`,
    refusal.inARow > 0 && 'No call has been answered since.',
  );
  return { kind: 'refusals', level: 'warning', title: 'Calls were refused', detail };
};

function failuresIn(tally: Tally, period: string): string {
  const timeouts = Math.min(tally.timeouts, tally.failures);
  const share = `${shareOf(tally.failures, tally.failures + answeredIn(tally))} that were sent in the last ${period}`;
  if (timeouts === tally.failures) return `${share} timed out.`;
  return `${share} failed${timeouts > 0 ? `, ${amount(timeouts)} of them by timing out` : ' with errors'}.`;
}

function whyStillClosed({ figures: { state, forced, window, settings }, activity }: Evidence): string | undefined {
  const { breaker } = settings;
  if (state !== 'closed' || forced || window.failures === 0) return undefined;
  if (breaker.mode === 'auto') {
    return answeredIn(activity.current) === 0
      ? 'The breaker opens once at least 10 calls, and most of them, have failed.'
      : 'The breaker opens if most calls go on failing, unless the upstream is only throttling them.';
  }
  if (window.calls < breaker.minCalls)
    return `The breaker needs ${count(breaker.minCalls, 'call')} in its window to open.`;
  return `The breaker opens at ${percent(breaker.failureRate)} of its window, which is at ${percent(window.failures / window.calls)}.`;
}

/** Calls are failing, and no open breaker accounts for it. */
export const failing: Check = (evidence, earlier) => {
  const { current, minute, whole, failure, timeline } = evidence.activity;
  const isShutOut = earlier.some(({ reach }) => reach === 1);
  if (failure === undefined || isShutOut || includes(earlier, 'recovered')) return undefined;
  // Failures say nothing of the present if the breaker has closed since.
  const { incidents } = evidence.figures;
  if (incidents.some(({ scope, end = 0 }) => scope === 'dependency' && end >= failure.latest)) return undefined;
  const found = { kind: 'failures', since: failure.since } as const;
  const last = `The last failure was ${span(timeline.end - failure.latest)} ago.`;

  // A quiet dependency's last failure counts until a call is answered, however long that takes.
  if (failure.inARow > 0 && answeredIn(current) === 0) {
    const timeouts = Math.min(minute.timeouts, minute.failures);
    const detail = sentences(
      failure.inARow > 1 && `The last ${amount(failure.inARow)} calls that were sent have all failed.`,
      timeouts > 0 && `${amount(timeouts)} timed out in the last minute.`,
      last,
      whyStillClosed(evidence),
    );
    if (failure.inARow >= FEW_FAILURES)
      return { ...found, level: 'trouble', title: 'Every call failing', detail, reach: 1 };
    return { ...found, level: 'warning', title: 'Last call failed', detail };
  }
  if (failedShare(current) > FAILING_SHARE) {
    const level = failedShare(current) > 0.5 && current.failures >= FEW_FAILURES ? 'trouble' : 'warning';
    const detail = sentences(failuresIn(current, '10 seconds'), whyStillClosed(evidence));
    return { ...found, level, title: 'Calls failing', detail };
  }
  const isQuiet = minute.calls < FEW_CALLS && !failure.isOver;
  const [tally, period] = isQuiet ? [whole, '15 minutes'] : [minute, 'minute'];
  if (failedShare(tally) <= FAILING_SHARE) return undefined;
  return {
    kind: 'failures',
    level: 'warning',
    title: 'Calls failed lately',
    detail: `${failuresIn(tally, period)} ${last}`,
  };
};

/** Calls are in flight and none is ending. With a long timeout, it takes a while before any of them fails. */
export const silent: Check = ({ figures, activity: { silentSince, timeline }, longestTimeoutMs }, earlier) => {
  const { active } = figures.bulkhead;
  if (silentSince === undefined || active === 0 || includes(earlier, 'breaker')) return undefined;
  if (timeline.end - silentSince < Math.max(longestTimeoutMs / 2, SHORTEST_SILENCE_MS)) return undefined;
  const detail = `${count(active, 'call')} in flight, and no answer for over half of the timeout of ${span(longestTimeoutMs)}.`;
  return { kind: 'silence', level: 'warning', title: 'No answers', detail, since: silentSince };
};

/**
 * The period that `holds` is true of, if any. Besides the last minute, that may be the last 10 seconds, in which a
 * sudden change shows first, or the last 15 minutes of a quiet dependency.
 */
function periodWhere(
  { current, minute, whole }: Activity,
  holds: (tally: Tally) => boolean,
): [Tally, string] | undefined {
  if (holds(minute)) return [minute, 'minute'];
  const [tally, period] = minute.calls < FEW_CALLS ? [whole, '15 minutes'] : [current, '10 seconds'];
  return tally.calls >= FEW_CALLS && holds(tally) ? [tally, period] : undefined;
}

/** Most callers leave before their answer. Half may do so by design, if each call is hedged. */
export const cancelling: Check = ({ activity }) => {
  const [tally, period] = periodWhere(activity, ({ cancelled, calls }) => cancelled * 2 > calls) ?? [];
  if (tally === undefined) return undefined;
  const detail = `${shareOf(tally.cancelled, tally.calls)} in the last ${period} were cancelled, or ran past their caller's deadline.`;
  return { kind: 'cancelled', level: 'warning', title: 'Callers giving up', detail };
};

/** The upstream is up, but turns every call down, as it does when a credential has expired. */
export const onlyMistakes: Check = ({ activity }) => {
  const [tally, period] =
    periodWhere(activity, ({ successes, ignored }) => successes === 0 && ignored >= FEW_CALLS) ?? [];
  if (tally === undefined) return undefined;
  const detail = `${count(tally.ignored, 'call')} in the last ${period} ended in the caller's mistake, such as a 401 or a 404, which the breaker ignores.`;
  return { kind: 'ignored', level: 'warning', title: 'No call succeeding', detail };
};

/** Fallbacks answer for another reason than those found, as when writes queue behind earlier ones. */
export const fallingBack: Check = ({ activity: { minute } }, earlier) => {
  if (earlier.length > 0 || minute.fallbacks <= minute.calls * FAILING_SHARE) return undefined;
  const detail = `In the last minute ${count(minute.fallbacks, 'fallback')} ran, and the upstream answered ${count(answeredIn(minute), 'call')}.`;
  return { kind: 'fallbacks', level: 'warning', title: 'Fallbacks answering', detail };
};

/** Failed calls go without their retries. */
export const retryBudgetSpent: Check = ({ activity: { current, minute } }) => {
  if (current.retriesOverBudget === 0) return undefined;
  const detail = `In the last minute, the budget allowed no retry for ${count(minute.retriesOverBudget, 'failed call')}.`;
  return { kind: 'retry-budget', level: 'warning', title: 'Retry budget spent', detail };
};
