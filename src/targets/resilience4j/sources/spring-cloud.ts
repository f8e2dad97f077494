import type { Place } from '../../../lint/rule.ts';
import { feignSwitch } from '../config/cloud-switches.ts';
import { type GuardedRoute, guardedRoutes } from '../config/gateway-routes.ts';
import type { Scope } from '../config/placeholders.ts';
import type { Build } from './build-files.ts';
import type { JavaSources } from './java-sources.ts';

/** A place where Spring Cloud is asked for a breaker. */
export interface CloudUse {
  readonly name: string | undefined;
  readonly at: Place;
  readonly isBlocking: boolean;
  /** Set for a gateway's filter. */
  readonly route?: GuardedRoute;
}

/** How an application uses Spring Cloud's breaker, which wraps Resilience4j's in a time limiter and a bulkhead. */
export interface SpringCloud {
  readonly uses: readonly CloudUse[];
  /** The filters of Gateway MVC that name no breaker. */
  readonly broken: readonly GuardedRoute[];
  /** Whether breakers that no annotation names are taken to be Spring Cloud's. */
  readonly isUsed: boolean;
}

/** Finds Spring Cloud's breakers in gateway routes, Feign's switch, the sources and the build. */
export function springCloud(scope: Scope, sources: JavaSources, build: Build | undefined): SpringCloud {
  const created = sources.guarded().flatMap((file) =>
    file.created.map(({ terms, at }) => ({
      name: sources.evaluate(terms, file),
      at,
      isBlocking: !sources.mentions(/Reactive\w*CircuitBreakerFactory/, [file.path]),
    })),
  );
  const routes = guardedRoutes(scope);
  const feign = feignSwitch(scope);
  const uses = [
    ...created,
    ...routes.flatMap((route) =>
      route.lacksId ? [] : { name: route.name, at: route.at, isBlocking: route.isMvc, route },
    ),
    ...(feign ? [{ name: undefined, at: feign, isBlocking: true }] : []),
  ];
  const isInBuild = build?.dependencies.some((each) => each.includes('cloudstartercircuitbreaker')) ?? false;
  return {
    uses,
    broken: routes.filter(({ lacksId }) => lacksId),
    // The starter in the build counts as use only if there are no sources. With sources, a use would have been found in
    // them.
    isUsed: uses.some(({ name }) => name === undefined) || (isInBuild && sources.files.length === 0),
  };
}
