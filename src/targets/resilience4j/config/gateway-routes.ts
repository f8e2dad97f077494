import type { Fact, Place } from '../../../lint/rule.ts';
import { springDuration } from './conversions.ts';
import { resolveText, type Scope } from './placeholders.ts';
import { findList, findProperty, idsOf, isUnder, type Property, type PropertySource } from './property.ts';

/** Where each gateway keeps its routes: under the name of Spring Cloud 2025, and under the earlier one. */
const PREFIXES = [
  ['spring.cloud.gateway.server.webflux', false],
  ['spring.cloud.gateway', false],
  ['spring.cloud.gateway.server.webmvc', true],
  ['spring.cloud.gateway.mvc', true],
] as const;

/** The names of the statuses that say that the upstream is in trouble. Any other name is a caller's mistake. */
const TROUBLE: Readonly<Record<string, number>> = {
  REQUEST_TIMEOUT: 408,
  TOO_MANY_REQUESTS: 429,
  INTERNAL_SERVER_ERROR: 500,
  NOT_IMPLEMENTED: 501,
  BAD_GATEWAY: 502,
  SERVICE_UNAVAILABLE: 503,
  GATEWAY_TIMEOUT: 504,
  HTTP_VERSION_NOT_SUPPORTED: 505,
  INSUFFICIENT_STORAGE: 507,
  BANDWIDTH_LIMIT_EXCEEDED: 509,
};

/** One route's `CircuitBreaker` filter in Spring Cloud Gateway. */
export interface GuardedRoute {
  /** The breaker's name. It is missing where it is unknown. */
  readonly name: string | undefined;
  readonly at: Place;
  readonly isMvc: boolean;
  /** Set for a filter of Gateway MVC with no `id`, which fails every request. */
  readonly lacksId: boolean;
  /** It is only compared, never shown. */
  readonly uri: string | undefined;
  readonly hasFallback: boolean;
  /** The kinds of status in `statusCodes`. The filter passes any other response on as a success. */
  readonly counts: Fact<{ readonly clientErrors: boolean; readonly serverErrors: boolean }>;
  /** The route's own response timeout, which replaces the gateway's. It is infinite if the route turns that off. */
  readonly timeoutMs: Fact<number> | undefined;
}

/** Every route that has a breaker, by a filter of its own or a default one. */
export function guardedRoutes(scope: Scope): GuardedRoute[] {
  return PREFIXES.flatMap(([prefix, isMvc]) => {
    const itemsAt = (key: string): PropertySource[] => itemsOf(scope.sources, idsOf(`${prefix}.${key}`));
    const defaults = isMvc ? [] : itemsAt('default-filters');
    const routes = [...itemsAt('routes'), ...(isMvc ? itemsAt('routes-map') : [])];
    // Default filters also apply to routes that come from code or from service discovery.
    return (routes.length > 0 ? routes : [[]]).flatMap((route) =>
      [...defaults, ...itemsOf([route], ['filters'])].flatMap((filter) => read(filter, route, isMvc, scope) ?? []),
    );
  });
}

/** The items of a list, from the first source that has it. Each one's names start below the item. */
function itemsOf(sources: readonly PropertySource[], ids: readonly string[]): PropertySource[] {
  const source = sources.find((each) => each.some((property) => isUnder(property, ids))) ?? [];
  const items = new Map<string, Property[]>();
  for (const property of source.filter((each) => isUnder(each, ids))) {
    const key = property.elements[ids.length]?.id ?? '';
    items.set(key, [...(items.get(key) ?? []), { ...property, elements: property.elements.slice(ids.length + 1) }]);
  }
  return [...items.values()];
}

function read(filter: PropertySource, route: PropertySource, isMvc: boolean, scope: Scope): GuardedRoute | undefined {
  const find = (source: PropertySource, name: string): Property | undefined => findProperty([source], idsOf(name));
  const head = find(filter, '') ?? find(filter, 'name');
  // The short form takes only the name: the gateway drops a fallback after a comma.
  const [isBreaker, short] = /^CircuitBreaker(?:=([^,]*).*)?$/i.exec(head?.text ?? '') ?? [];
  if (head === undefined || isBreaker === undefined) return undefined;
  const written = short ?? (isMvc ? find(filter, 'args.id') : (find(filter, 'args.name') ?? find(route, 'id')))?.text;
  const name = resolveText(written ?? '', scope);
  const timeout = isMvc ? undefined : find(route, 'metadata.response-timeout');
  return {
    name: ('text' in name && name.text.trim()) || undefined,
    at: head.at,
    isMvc,
    lacksId: isMvc && written === undefined,
    uri: find(route, 'uri')?.text,
    hasFallback:
      (find(filter, 'args.fallback-uri') ?? (isMvc ? find(filter, 'args.fallback-path') : undefined)) !== undefined,
    counts: countsOf(findList([filter], idsOf('args.status-codes')), scope),
    timeoutMs: timeout && timeoutOf(timeout, scope),
  };
}

function countsOf(listed: readonly Property[], scope: Scope): GuardedRoute['counts'] {
  const resolved = resolveText(listed.map(({ text }) => text).join(), scope);
  if ('needs' in resolved) return resolved;
  if (resolved.text.includes('#{')) return { needs: 'the value of the expression in statusCodes' };
  const statuses = (resolved.text.match(/\w+/g) ?? []).map(
    (each) => Number(each) || TROUBLE[each.toUpperCase()] || 400,
  );
  const value = {
    clientErrors: statuses.some((status) => status >= 400 && status < 500 && status !== 408 && status !== 429),
    serverErrors: statuses.some((status) => status >= 500),
  };
  return { value, key: 'statusCodes', at: listed[0]?.at };
}

function timeoutOf({ text, at }: Property, scope: Scope): Fact<number> {
  const resolved = resolveText(text, scope);
  if ('needs' in resolved) return resolved;
  if (!/^-?\d+$/.test(resolved.text)) return { needs: "the route's response-timeout in milliseconds" };
  const ms = springDuration(resolved.text);
  return { value: ms < 0 ? Number.POSITIVE_INFINITY : ms, key: 'response-timeout', at };
}
