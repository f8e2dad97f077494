import { definitions, html, type Markup, tag } from './markup.ts';

// What the report's words mean, for a reader who has never seen Switchgear.

/** The words that the verdict uses, which the rest of the report builds on. */
export function firstTerms(goodCallWeight: number): Markup {
  const weighed = goodCallWeight === 1 ? '' : `, each counted ${goodCallWeight} times,`;
  return definitions('terms first', [
    ['Dependency', 'Something that the service calls, such as an API or a database.'],
    [
      'Breaker',
      'Opens to refuse calls while a dependency fails. A self-tuning one works out when, and a fixed one goes by given numbers.',
    ],
    ['Bulkhead', 'A limit on the calls that run at once.'],
    ['Fallback', 'What a caller gets in place of a failure.'],
    ['Incident', 'A period in which many calls failed or were far too slow. Calls answered outside one are healthy.'],
    ['Good call', 'It got an answer. It is lost if the settings would refuse it or cut it off.'],
    ['Doomed call', 'It failed. It is spared if the settings would refuse it.'],
    ['Misjudged calls', `Good calls lost${weighed} plus doomed calls sent. Fewer is better.`],
  ]);
}

const BASES = {
  measured: 'worked out from the calls themselves',
  estimated: 'worked out from metrics, which lose the order of calls and anything shorter than a scrape',
  stated: 'as you gave it',
  assumed: 'a usual value, with no evidence for it here',
};

const KEPT_VALUES: Readonly<Record<string, string>> = {
  pinned: 'marked # pinned, so tuning leaves it',
  placeholder: 'set outside the file, so tuning leaves it',
  edited: 'changed by hand since the last tuning',
  removed: 'taken out by hand since the last tuning',
  yours: 'written by hand, and never tuned',
};

/** What each basis of a value means, and each of these reasons for which a user's value stays. */
export function bases(used: readonly string[]): Markup {
  const all = [...Object.entries(BASES), ...Object.entries(KEPT_VALUES).filter(([word]) => used.includes(word))];
  return definitions(
    'terms inline',
    all.map(([word, meaning]) => [tag(word), meaning]),
  );
}

/** Each setting's meaning, then its names in the targets. */
const SETTINGS: readonly (readonly [meaning: string, ...names: string[]])[] = [
  ['The longest wait for a connection', 'timeout.connect', 'connectTimeout'],
  ['The longest wait for the next part of an answer', 'timeout.read', 'readTimeout'],
  ['The longest that a call may take', 'timeout.total', 'timeoutDuration'],
  ['Whether the breaker is self-tuning (auto) or fixed', 'breaker.mode'],
  ['Whether it judges the latest calls or the latest seconds', 'slidingWindowType'],
  ['The window: how far back the breaker looks', 'breaker.window.calls', 'breaker.window.time', 'slidingWindowSize'],
  ['Whether the window reaches further back when calls are few', 'breaker.window.stretch'],
  ['The fewest calls on which it may open', 'breaker.minCalls', 'minimumNumberOfCalls'],
  ['The share of failures that opens it', 'breaker.failureRate', 'failureRateThreshold'],
  ['How long a call takes to count as slow', 'breaker.slow.after', 'slowCallDurationThreshold'],
  ['The share of slow calls that opens it', 'breaker.slow.rate', 'slowCallRateThreshold'],
  ['The cooldown: how long it stays open before it tries again', 'breaker.cooldown.initial', 'waitDurationInOpenState'],
  ['How much the cooldown grows when a try fails', 'breaker.cooldown.factor', 'exponentialBackoffMultiplier'],
  ['How much the cooldown varies, so that instances take turns', 'breaker.cooldown.jitter'],
  ['The longest cooldown', 'breaker.cooldown.max', 'exponentialMaxWaitDurationInOpenState'],
  ['The probes: trial calls that decide whether it closes', 'breaker.probes', 'permittedNumberOfCallsInHalfOpenState'],
  ['The longest wait for the probes', 'maxWaitDurationInHalfOpenState'],
  ['Whether the bulkhead is self-tuning (auto) or fixed', 'bulkhead.mode'],
  ['The most calls that run at once', 'bulkhead.max', 'maxConcurrentCalls'],
  ['How many calls may wait for a full bulkhead', 'bulkhead.queue'],
  ['How long a call may wait for a full bulkhead', 'bulkhead.maxWait', 'maxWaitDuration'],
  ['Its kind: stale gives the last good answer, and none a quick error', 'fallback'],
];

/** A setting's name with its meaning. An operation's name may stand before it, with a space. */
export function setting(path: string): Markup {
  const [meaning] = SETTINGS.find(([, ...names]) => names.includes(path.split(' ').at(-1) ?? '')) ?? [];
  return explained(path, meaning);
}

/** A name from a configuration or the checklist, with a line on what it is. */
export function explained(name: string, meaning: string | undefined): Markup {
  return html`<code>${name}</code>${meaning && html`<small>${meaning}</small>`}`;
}
