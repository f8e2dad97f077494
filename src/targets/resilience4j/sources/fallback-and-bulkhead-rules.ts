import { fail, needs, type Place, pass, type RuleResult } from '../../../lint/rule.ts';
import { NOT_PERMITTED } from '../config/exceptions.ts';
import { handlerOf, matchFallback } from './fallback-methods.ts';
import type { Breaker, Service } from './service.ts';
import { upstreamAt, upstreamOf } from './upstreams.ts';

// Resilience4j's checks for the `no-fallback`, `no-bulkhead` and `shared-guard` rules.

function unseen({ sources }: Service): RuleResult {
  return needs(sources.files.length === 0 ? 'the Java sources' : 'a look at the code, since no annotation names it');
}

/** Whether each of a breaker's calls has a fallback that Resilience4j will find. */
export function fallbacks({ service, calls, routes: guarded }: Breaker): RuleResult[] {
  const so = 'callers get CallNotPermittedException while it is open';
  const routes = guarded.map(({ hasFallback, isMvc, at }) => {
    const key = isMvc ? 'fallbackPath' : 'fallbackUri';
    return hasFallback
      ? pass(`it has a ${key}`)
      : fail({
          text: `this filter has no ${key}`,
          so: `callers get a bare ${isMvc ? 500 : 503} while it is open`,
          fix: `give it args.${key}; the short form CircuitBreaker=NAME takes only a name`,
          at,
          severity: 'warning',
        });
  });
  if (calls.length === 0) return routes.length > 0 ? routes : [unseen(service)];

  return calls.flatMap((call): RuleResult[] => {
    const { breaker, aspects, feign } = call;
    const matches = Object.values(aspects).map((aspect) => ({
      aspect,
      match: matchFallback(call, aspect, service.sources),
    }));
    const doubts = matches.flatMap(({ aspect, match }) => {
      if ('needs' in match) return needs(match.needs);
      return 'problem' in match
        ? fail({ text: match.problem, so: 'it is never called', fix: match.fix, at: aspect.at })
        : [];
    });
    if (doubts.length > 0) return doubts;
    // Only the breaker's own fallback, or one outside it, sees its refusals.
    const outer = matches
      .filter(({ aspect }) => aspect.order <= breaker.order)
      .flatMap(({ match }) => ('methods' in match ? match.methods : []));
    if (feign?.hasFallback || handlerOf(outer, NOT_PERMITTED)) return [pass('it has a fallback')];
    if (service.sources.mayUse(/(?:catch\s*\(|ExceptionHandler\s*\(|onError\w+\s*\()[^)]*CallNotPermittedException/))
      return [pass('the code handles its refusals')];
    const [text, fix] =
      outer.length === 0
        ? ['this breaker has no fallbackMethod', 'name one, or handle that exception in an @ExceptionHandler']
        : [
            "no overload of its fallback takes the breaker's own refusal",
            'add one that takes CallNotPermittedException',
          ];
    return [fail({ text, so, fix, at: breaker.at, severity: 'warning' })];
  });
}

/** Whether something limits a breaker's concurrent calls. */
export function bulkheads({ service, name, calls, bulkhead, isCloud }: Breaker): RuleResult[] {
  const so = 'a slow dependency can take every thread or connection before the breaker opens';
  const { modules, sources, environment, build } = service;
  if (calls.length === 0 && bulkhead !== undefined) return [pass('a bulkhead is configured for it')];
  const isInCode = sources.mentions(/Bulkhead(?:Registry|Operator|Provider)\b|Bulkhead\s*\.\s*(?:of|decorate)/);
  if (calls.length > 0) {
    return calls.map(({ aspects, breaker }) => {
      if (aspects.Bulkhead !== undefined) return pass('it has a bulkhead');
      return isInCode
        ? needs('a look at the bulkheads that the code makes')
        : fail({ text: 'this call has no @Bulkhead', so, fix: `add @Bulkhead(name = "${name}")`, at: breaker.at });
    });
  }
  const breakers = modules.circuitbreaker.instances;
  const hasSpare = [modules.bulkhead, modules['thread-pool-bulkhead']].some(
    ({ instances, configs }) => configs.has('default') || [...instances.keys()].some((each) => !breakers.has(each)),
  );
  const mayBeCloud = isCloud && (build?.dependencies.some((each) => each.includes('resilience4jbulkhead')) ?? true);
  if (environment.isPartial) return [needs('the rest of its configuration')];
  if (hasSpare || isInCode || mayBeCloud)
    return [mayBeCloud ? needs("the build, to see if Spring Cloud's bulkhead is on") : unseen(service)];
  return [
    fail({
      text: 'no bulkhead is configured for it',
      so,
      fix: 'add one of the same name under resilience4j.bulkhead.instances, and @Bulkhead on its calls',
    }),
  ];
}

/** Whether one upstream stands behind a breaker and its bulkhead. */
export function upstreams({ service, name, calls, routes, isDefault }: Breaker): RuleResult[] {
  if (isDefault) return [unseen(service)];
  const targets = [
    ...calls.map((call) => ({ upstream: upstreamOf(call, service), at: call.breaker.at })),
    ...routes.map(({ uri, at }) => ({ upstream: uri && (upstreamAt(uri, service.environment) ?? uri), at })),
  ];
  // A route that forwards within the gateway has no upstream.
  const known = targets.filter(({ upstream }) => upstream !== undefined && !/^(?:forward:|no:\/\/op)/.test(upstream));
  const distinct = known.filter(
    ({ upstream }, index) => known.findIndex((each) => each.upstream === upstream) === index,
  );
  const shared = (text: string, so: string, [at, ...also]: readonly Place[]): RuleResult =>
    fail({ text, so, fix: 'give each upstream a name of its own', at, also });
  const outcomes =
    distinct.length > 1
      ? [
          shared(
            `one breaker guards ${distinct.length} upstreams`,
            'an outage of one cuts off the rest',
            distinct.map(({ at }) => at),
          ),
        ]
      : [];

  for (const { aspects } of calls) {
    const own = aspects.Bulkhead;
    const earliest = service.calls.find(
      ({ aspects: { Bulkhead, CircuitBreaker } }) =>
        CircuitBreaker?.name && own?.name && Bulkhead?.name === own.name && Bulkhead.isThreadPool === own.isThreadPool,
    );
    const { Bulkhead: other, CircuitBreaker: itsBreaker } = earliest?.aspects ?? {};
    if (own && other && itsBreaker?.name !== name)
      outcomes.push(
        shared('this bulkhead also serves another breaker', "one slow dependency takes the other's slots", [
          own.at,
          other.at,
        ]),
      );
  }
  if (outcomes.length > 0) return outcomes;
  if (targets.length === 0) return [unseen(service)];
  const isOne = known.length === targets.length || (routes.length === 0 && calls.length === 1);
  return [
    isOne ? pass('it guards one upstream') : needs('a look at the code, to see that its calls go to one upstream'),
  ];
}
