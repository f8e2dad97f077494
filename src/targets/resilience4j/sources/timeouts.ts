import type { BreakerFacts } from '../../../lint/breaker-facts.ts';
import { type Fact, type Known, knownValue } from '../../../lint/rule.ts';
import { clientTimeoutOf, isSharedTimeout, NOT_A_CLIENT, routeTimeoutOf } from '../config/client-timeout.ts';
import { covers, HTTP_CLIENTS, TIMED_OUT } from '../config/exceptions.ts';
import { factOf } from '../config/inheritance.ts';
import { type Breaker, doubtOnUse, valuesOf } from './service.ts';

/** Resilience4j's default. Back-off only lengthens it. */
const RETRY_WAIT_MS = 500;

/** Code that can set a time limiter's timeout. */
export const LIMITER_IN_CODE = /TimeLimiterConfig\s*\.\s*(?:custom|from)\b|TimeLimiterConfigCustomizer/;

/** Code that makes a client without Spring's builder, and so without its settings. */
const BARE_CLIENT = /new RestTemplate\(\s*\)|\b(?:RestClient|WebClient)\s*\.\s*(?:create|builder)\b/;
/** Code that gives a client a timeout, or a transport that may have one. */
const TIMEOUT_IN_CODE = /timeout(?!Exception)\w*\s*[(=]|_TIMEOUT|TIMEOUT_|\bTIMEOUT\b|requestFactory|clientConnector/i;

/** A timeout that may not apply to the calls proves neither a fault nor a pass. */
function mayNotApply(unless: string | undefined): Pick<Known<number>, 'unless' | 'toConfirm'> {
  return { unless, toConfirm: unless && 'a look at the code, to see that the timeout applies to its calls' };
}

/** A timeout of a breaker's client, if the configuration shows it. */
export function clientTimeout(
  phase: 'read' | 'connect',
  { service: { environment, sources }, name, calls, clients, routes }: Breaker,
): Fact<number> | undefined {
  if (routes.length > 0)
    return phase === 'read'
      ? routeTimeoutOf(environment, routes)
      : clientTimeoutOf(phase, environment, [], ['Gateway']);
  const names = [name, ...calls.flatMap(({ feign }) => feign?.name ?? [])];
  const found = clientTimeoutOf(phase, environment, names, clients);
  const mayBeOwn =
    found !== undefined &&
    'value' in found &&
    isSharedTimeout(environment, found) &&
    (sources.mayUse(TIMEOUT_IN_CODE) || sources.mayUse(BARE_CLIENT));
  return mayBeOwn ? { ...found, ...mayNotApply("the code builds its client without Spring's settings") } : found;
}

/** The shortest timeout of a breaker's calls, and the longest that one keeps its caller. */
export function timeoutsOf(breaker: Breaker): Pick<BreakerFacts, 'limitMs' | 'budgetMs'> {
  const { service, limiter } = breaker;
  const isFromCode = limiter?.settings.has('timeoutDuration') === false && service.sources.mayUse(LIMITER_IN_CODE);
  const limit = isFromCode
    ? { needs: 'a look at the TimeLimiterConfig that the code builds' }
    : limiter && { ...factOf<number>(limiter, 'timeoutDuration'), ...mayNotApply(doubtOnUse(breaker, limiter)) };
  const facts = [limit, clientTimeout('read', breaker)].filter((each) => each !== undefined);
  const unknown = facts.find((each) => 'needs' in each);
  const [shortest] = facts.filter((each): each is Known<number> => 'value' in each).sort((a, b) => a.value - b.value);
  if (unknown !== undefined) return { limitMs: unknown, budgetMs: unknown };
  if (shortest === undefined) {
    const unseen = { needs: "its client's timeout, which is not in the configuration" };
    return { limitMs: unseen, budgetMs: missingTimeout(breaker) ?? unseen };
  }
  // A read timeout starts again with each packet, so only a time limiter bounds a whole attempt.
  const connect = clientTimeout('connect', breaker);
  const longest = connect !== undefined && 'value' in connect && connect.value > shortest.value ? connect : shortest;
  const isLimited = limit !== undefined && 'value' in limit;
  return { limitMs: shortest, budgetMs: withRetries(isLimited ? limit : longest, isLimited, breaker) };
}

/** The time that all of a call's attempts take, if its retry certainly runs again after a timeout. */
function withRetries(attempt: Known<number>, isLimited: boolean, breaker: Breaker): Known<number> {
  const { service, calls, clients } = breaker;
  const call = calls.find(
    ({ aspects: { Retry, TimeLimiter } }) => Retry && (!isLimited || (TimeLimiter && Retry.order < TimeLimiter.order)),
  );
  const outer = call?.aspects.Retry;
  if (call === undefined || outer === undefined) return attempt;
  const retry = valuesOf(service, 'retry', outer);
  const [attempts = 1, retried, ignored] = [
    knownValue(factOf<number>(retry, 'maxAttempts')),
    knownValue(factOf<string[]>(retry, 'retryExceptions')),
    knownValue(factOf<string[]>(retry, 'ignoreExceptions')),
  ];
  const thrown = isLimited ? TIMED_OUT : HTTP_CLIENTS[clients[0] ?? 'RestClient'].timeout;
  const isRetried =
    retried !== undefined &&
    ignored !== undefined &&
    !covers(ignored, thrown) &&
    (covers(retried, thrown) || (retried.length === 0 && !retry.settings.has('retryExceptionPredicate')));
  if (attempts === 1 || !isRetried) return attempt;
  const inner = Object.values(call.aspects).filter(({ order }) => order > outer.order);
  const wait = factOf<number | undefined>(retry, 'waitDuration');
  const waitMs = 'needs' in wait || retry.settings.has('intervalBiFunction') ? 0 : (wait.value ?? RETRY_WAIT_MS);
  const mayBeFewer =
    inner.some(({ fallback }) => fallback !== '') || service.sources.mayUse(/RetryConfig|RetryRegistry/);
  return {
    ...attempt,
    key: `${attempt.key} times the retry's ${attempts} attempts, with its waits,`,
    value: attempt.value * attempts + waitMs * (attempts - 1),
    unless: attempt.unless ?? (mayBeFewer ? 'a fallback or other code cuts the attempts short' : undefined),
  };
}

/**
 * The fact that a call has no timeout: the code builds its own client of a kind with no default timeout, and neither
 * the configuration nor the sources mention one.
 */
function missingTimeout({ service, calls }: Breaker): Known<undefined> | undefined {
  const { sources, environment, build } = service;
  const keys = environment.sources
    .flat()
    .filter(({ elements }) => !/^(?:resilience4j|server|management)$/.test(elements[0]?.id ?? ''));
  const isConfigured = keys.some(({ name }) => /timeout/i.test(name) && !NOT_A_CLIENT.test(name));
  const isInjected = sources.mentions(/RestTemplateBuilder|(?:RestClient|WebClient)\.Builder/);
  const clients = sources.clients(calls.map(({ file }) => file.path)).filter((client) => client !== 'Feign');
  const isMade = isInjected || sources.mentions(BARE_CLIENT);
  if (clients.length === 0 || !isMade || isConfigured || environment.isPartial || sources.mayUse(TIMEOUT_IN_CODE))
    return undefined;
  // RestClient and RestTemplateBuilder take the transport that they find on the classpath, and these have a default.
  const hasTransport =
    clients.includes('RestClient') &&
    (isInjected || !sources.mentions(/new RestTemplate\(\s*\)/)) &&
    build?.dependencies.some((each) => /okhttp|jetty\w*client|reactornetty|starterwebflux/.test(each));
  const unless = hasTransport
    ? 'the HTTP library in the build has a default'
    : isInjected && build?.parent !== undefined
      ? "a starter customises Spring's builder"
      : undefined;
  return { value: undefined, key: "the client's connect and read timeouts", at: calls[0]?.breaker.at, unless };
}
