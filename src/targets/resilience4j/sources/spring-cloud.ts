import type { Place } from '../../../lint/rule.ts';
import { resolveText, type Scope, textOf } from '../config/placeholders.ts';
import { dottedId, isUnder, type Property } from '../config/property.ts';
import type { Build } from './build-files.ts';
import type { JavaSources } from './java-sources.ts';

/** A place where Spring Cloud is asked for a breaker. */
export interface CloudUse {
  readonly name: string | undefined;
  readonly at: Place;
  /** Set for a gateway's filter. `uri` is only compared, never shown. */
  readonly route?: { readonly uri: string | undefined; readonly hasFallback: boolean };
}

/** How an application uses Spring Cloud's breaker, which wraps Resilience4j's in a time limiter and a bulkhead. */
export interface SpringCloud {
  readonly uses: readonly CloudUse[];
  /** Whether breakers that no annotation names are taken to be Spring Cloud's. */
  readonly isUsed: boolean;
  readonly hasTimeLimiter: boolean;
}

/** Finds Spring Cloud's breakers in gateway routes, Feign's switch, the sources and the build. */
export function springCloud(scope: Scope, sources: JavaSources, build: Build | undefined): SpringCloud {
  const created = sources
    .guarded()
    .flatMap((file) => file.created.map(({ terms, at }) => ({ name: sources.evaluate(terms, file), at })));
  const properties = scope.sources.flat();
  const switches = properties.filter(
    (each) => /^(?:spring\.cloud\.open)?feign\.circuitbreaker\.enabled$/.test(dottedId(each)) && each.text === 'true',
  );
  const uses = [
    ...created,
    ...gatewayFilters(properties, scope),
    ...switches.map(({ at }) => ({ name: undefined, at })),
  ];
  const isInBuild = build?.dependencies.some((each) => each.includes('cloudstartercircuitbreaker')) ?? false;
  return {
    uses,
    // The starter in the build counts as use only if there are no sources. With sources, a use would have been found in
    // them.
    isUsed: uses.some(({ name }) => name === undefined) || (isInBuild && sources.files.length === 0),
    hasTimeLimiter: textOf(scope, 'spring.cloud.circuitbreaker.resilience4j.disable-time-limiter') !== 'true',
  };
}

function gatewayFilters(properties: readonly Property[], scope: Scope): CloudUse[] {
  const gateway = properties.filter((each) => isUnder(each, ['spring', 'cloud', 'gateway']));
  return gateway.flatMap(({ elements, text, at }) => {
    const ids = elements.map(({ id }) => id);
    const filters = ids.findIndex((id) => /^(?:default)?filters$/.test(id));
    const [isBreaker, name, fallback] = /^CircuitBreaker(?:=([^,]+)(,.+)?)?$/.exec(text) ?? [];
    if (filters < 0 || isBreaker === undefined) return [];
    const valueAt = (depth: number, ...keys: string[]): string | undefined =>
      gateway.find((each) => isUnder(each, [...ids.slice(0, depth), ...keys]))?.text;
    const resolved = resolveText(name ?? valueAt(filters + 2, 'args', 'name') ?? valueAt(filters, 'id') ?? '', scope);
    const route = {
      uri: valueAt(filters, 'uri'),
      hasFallback: (fallback ?? valueAt(filters + 2, 'args', 'fallbackuri')) !== undefined,
    };
    return [{ name: ('text' in resolved && resolved.text.trim()) || undefined, at, route }];
  });
}
