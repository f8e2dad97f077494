import { type Fact, type Known, knownValue } from '../../../lint/rule.ts';
import { springDuration } from './conversions.ts';
import type { HttpClient } from './exceptions.ts';
import type { GuardedRoute } from './gateway-routes.ts';
import { resolveText, type Scope } from './placeholders.ts';
import { dottedId, findProperty, idsOf, type Property, relaxed } from './property.ts';

const FEIGN = ['spring.cloud.openfeign.client.config', 'feign.client.config'];
/** The keys that set a timeout for every client of a kind. */
const SHARED: Readonly<Record<HttpClient | 'Gateway', readonly string[]>> = {
  Feign: FEIGN.map((prefix) => `${prefix}.default.read-timeout`),
  RestClient: ['spring.http.client.read-timeout', 'spring.http.clients.read-timeout'],
  WebClient: ['spring.http.reactiveclient.read-timeout', 'spring.http.clients.read-timeout'],
  Gateway: [
    'spring.cloud.gateway.httpclient.response-timeout',
    'spring.cloud.gateway.server.webflux.httpclient.response-timeout',
  ],
};

/** Keys of things that are no HTTP client, though they may have its name. */
export const NOT_A_CLIENT = /datasource|redis|kafka|rabbit|lifecycle|session|jpa/i;
const KEYS = { read: /^(?:read|response)timeout(?:ms|millis)?$/, connect: /^connect(?:ion)?timeout(?:ms|millis)?$/ };

/**
 * The read or connect timeout of the client that goes by one of these names, if the configuration shows one: under Spring's keys, or
 * under one of the application's own such as `clients.payments.read-timeout`. `clients` narrows the keys that all share.
 */
export function clientTimeoutOf(
  phase: keyof typeof KEYS,
  scope: Scope,
  names: readonly string[],
  clients: readonly (keyof typeof SHARED)[] = [],
): Fact<number> | undefined {
  const ids = names.map(relaxed);
  const timeouts = scope.sources
    .flat()
    .filter(
      ({ elements }) =>
        KEYS[phase].test(elements.at(-1)?.id ?? '') &&
        elements[0]?.id !== 'resilience4j' &&
        !(elements[0]?.id === 'spring' && elements.slice(1, 3).some(({ id }) => NOT_A_CLIENT.test(id))),
    );
  const key = `${phase}Timeout`;
  const [named, ...others] = timeouts.filter(({ elements }) =>
    elements.slice(0, -1).some(({ id }) => ids.includes(relaxed(id))),
  );
  if (named !== undefined) {
    const rival = others.find((each) => dottedId(each) !== dottedId(named) && each.text !== named.text);
    return rival === undefined
      ? read(named, key, scope)
      : { needs: `to know which of two keys is its client's ${phase} timeout` };
  }

  const kinds = clients.length > 0 ? clients : (Object.keys(SHARED) as (keyof typeof SHARED)[]);
  const shared = new Set(
    kinds
      .flatMap((kind) => SHARED[kind])
      .map((name) => (phase === 'read' ? name : name.replace(/\w+-timeout$/, 'connect-timeout')))
      .flatMap((name) => findProperty(scope.sources, idsOf(name)) ?? []),
  );
  // A Feign client of another name has its own timeout, and may be the one behind this breaker.
  const hasOwn =
    clients.length === 0 &&
    timeouts.some(({ elements }) => elements.at(-3)?.id === 'config' && elements.at(-2)?.id !== 'default');
  const [only] = shared;
  return only !== undefined && shared.size === 1 && !hasOwn ? read(only, key, scope) : undefined;
}

/** The response timeout of a breaker's gateway routes, if the configuration shows one. */
export function routeTimeoutOf(scope: Scope, routes: readonly GuardedRoute[]): Fact<number> | undefined {
  const [first, ...others] = routes.map(
    ({ timeoutMs, isMvc }) => timeoutMs ?? clientTimeoutOf('read', scope, [], [isMvc ? 'RestClient' : 'Gateway']),
  );
  const msOf = (fact: Fact<number> | undefined): number | undefined => fact && knownValue(fact);
  if (others.some((each) => msOf(each) !== msOf(first))) return { needs: 'its routes to have one response timeout' };
  return msOf(first) === Number.POSITIVE_INFINITY ? undefined : first;
}

/** Whether a timeout is one that Spring gives to every client of a kind. */
export function isSharedTimeout(scope: Scope, { at }: Known<number>): boolean {
  return [...SHARED.RestClient, ...SHARED.WebClient].some(
    (name) => findProperty(scope.sources, idsOf(name))?.at === at,
  );
}

function read({ text, elements, at }: Property, key: string, scope: Scope): Fact<number> | undefined {
  const resolved = resolveText(text, scope);
  if ('needs' in resolved) return resolved;
  // The unit of a bare number under the application's own key is whatever its code says.
  const hasUnit =
    /[a-z]/i.test(resolved.text) ||
    /^(?:spring|feign)$/.test(elements[0]?.id ?? '') ||
    /(?:ms|millis)$/.test(elements.at(-1)?.id ?? '');
  const value = springDuration(resolved.text);
  return hasUnit && value > 0 ? { value, key, at } : undefined;
}
