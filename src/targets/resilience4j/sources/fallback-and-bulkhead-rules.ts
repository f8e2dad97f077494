import { fail, needs, type Place, pass, type RuleResult } from '../../../lint/rule.ts';
import { NOT_PERMITTED } from '../config/exceptions.ts';
import { handlerOf, matchFallback } from './fallback-methods.ts';
import type { Breaker, BreakerCall, Service } from './service.ts';

// Resilience4j's checks for the `no-fallback`, `no-bulkhead` and `shared-guard` rules.

function unseen({ sources }: Service): RuleResult {
  return needs(sources.files.length === 0 ? 'the Java sources' : 'a look at the code, since no annotation names it');
}

/** Whether each of a breaker's calls has a fallback that Resilience4j will find. */
export function fallbacks({ service, calls, cloudUses }: Breaker): RuleResult[] {
  const so = 'callers get CallNotPermittedException while it is open';
  const routes = cloudUses.flatMap(({ route, at }) => {
    if (route === undefined) return [];
    return route.hasFallback
      ? pass('it has a fallbackUri')
      : fail({
          text: 'this filter has no fallbackUri',
          so: 'callers get a bare 503 while it is open',
          fix: 'give it one',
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
    if (service.sources.mentions(/(?:catch\s*\(|ExceptionHandler\s*\(|onError\w+\s*\()[^)]*CallNotPermittedException/))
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
export function upstreams({ service, name, calls, cloudUses, isDefault }: Breaker): RuleResult[] {
  if (isDefault) return [unseen(service)];
  const targets = [
    ...calls.flatMap((call) => upstreamsOf(call).map((upstream) => ({ upstream, at: call.breaker.at }))),
    ...cloudUses.flatMap(({ route, at }) =>
      route?.uri === undefined ? [] : [{ upstream: hostsIn(route.uri)[0] ?? route.uri, at }],
    ),
  ];
  const shared = (what: string, other: Place, at: Place, so: string): RuleResult =>
    fail({ text: `${what} at ${other.file}:${other.line}`, so, fix: 'give each upstream a name of its own', at });
  const [first] = targets;
  const second = targets.find(({ upstream, at }) => upstream !== first?.upstream && at !== first?.at);
  const outcomes =
    first && second
      ? [shared('this breaker also guards another upstream', first.at, second.at, "one's outage cuts off the other")]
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
        shared(
          'this bulkhead also serves another breaker',
          other.at,
          own.at,
          "one slow dependency takes the other's slots",
        ),
      );
  }
  if (outcomes.length > 0) return outcomes;
  if (calls.length + targets.length === 0) return [unseen(service)];
  const isOne = targets.length >= calls.length || new Set(calls.map(({ method }) => method)).size === 1;
  return [
    isOne ? pass('it guards one upstream') : needs('a look at the code, to see that its calls go to one upstream'),
  ];
}

function upstreamsOf({ feign, method, file }: BreakerCall): string[] {
  if (feign?.name !== undefined) return [feign.name];
  const constants = file.types.flatMap((type) => method.words.flatMap((word) => type.constants.get(word) ?? []));
  return [...method.words, ...constants].flatMap(hostsIn).slice(0, 1);
}

function hostsIn(text: string): string[] {
  return /^"?(?:https?|lb):\/\/(?:[^/@]*@)?([\w.:-]+)/.exec(text)?.slice(1) ?? [];
}
