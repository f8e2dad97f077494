import { fail, given, needs, pass, type RuleResult } from '../../../lint/rule.ts';
import { covers, HTTP_CLIENTS, type HttpClient, isForeign, simpleName } from '../config/exceptions.ts';
import type { GuardedRoute } from '../config/gateway-routes.ts';
import { clientsNamedIn, type ExceptionLists, listsOf, verdictOf, verdictOnStatus } from '../config/judgements.ts';
import { dottedId } from '../config/property.ts';
import { type Breaker, CONFIG_IN_CODE } from './service.ts';

/** A name that says that the dependency is not reached over HTTP. */
const NOT_HTTP = /database|kafka|rabbit|redis|mongo|postgres|mysql|jdbc|cassandra|\bdb\b/i;
const OPENED_BY_CALLERS = "callers' own mistakes, such as a run of 404s, can open it on a healthy dependency";
/** Code that decides what a status becomes for every call of a client, wherever that client is built. */
const MAPS_FOR_CLIENT =
  /[eE]rrorHandler|StatusHandler|ErrorDecoder|ExchangeFilterFunction|ClientHttpRequestInterceptor|dismiss404|decode404/;
/** Code that decides what a status becomes for one call. */
const MAPS_FOR_CALL =
  /onStatus|onRawStatus|exchangeTo|\.exchange\s*\(\s*[()]|onError(?:Map|Resume|Return|Complete)|exceptionally|catch\s*\([^)]*(?:HttpClientError|HttpServerError|HttpStatusCode|RestClient|WebClient|Feign|\b(?:Runtime)?Exception\b|Throwable)/;

/** Whether code may turn a response into another exception, or into none, before the breaker sees it. */
export function mapsStatuses({ service: { sources, environment }, calls }: Breaker): boolean {
  const isConfigured = environment.sources
    .flat()
    .some((each) => /errordecoder$|(?:dismiss|decode)404$/.test(dottedId(each)));
  if (isConfigured || sources.mayUse(MAPS_FOR_CLIENT)) return true;
  if (calls.length === 0) return sources.mentions(MAPS_FOR_CALL);
  // A fallback runs after the breaker has counted the call, so only the method and what it uses matter.
  return calls.some((call) => {
    const { method, file } = call;
    const helpers = sources
      .ancestry(call)
      .known.flatMap(({ type }) => type.methods.filter(({ name }) => method.words.includes(name)));
    const words = [method, ...helpers].flatMap((each) => each.words);
    const delegates = [...new Set(words)].flatMap(
      (word) => sources.find(sources.field(word, call)?.field.type ?? word, file) ?? [],
    );
    const others = delegates
      .filter((each) => each.file !== file)
      .flatMap(({ type }) => type.methods.flatMap((each) => each.words));
    return MAPS_FOR_CALL.test([...words, ...others].join(' ').replaceAll(' . ', '.'));
  });
}

/** Whether a breaker counts a 4xx as a failure. */
export function clientErrors(breaker: Breaker): RuleResult {
  const { service, name, values, clients, cloudUses, routes, calls, isClientSeen } = breaker;
  return given(listsOf(values), ({ value: lists, at }) => {
    if (calls.length === 0 && routes.length > 0 && routes.length === cloudUses.length) return ofRoutes(routes, lists);
    const { sources } = service;
    const named = clientsNamedIn(lists);
    const likely: readonly HttpClient[] = clients.length > 0 ? clients : named.length > 0 ? named : ['RestClient'];
    const counted = likely.filter((client) =>
      HTTP_CLIENTS[client].clientErrors.every((thrown) => verdictOf(lists, thrown) === 'failure'),
    );
    const isIgnored = likely.every((client) =>
      HTTP_CLIENTS[client].clientErrors.some((thrown) => covers(lists.ignore, thrown)),
    );
    if (isIgnored) {
      const [left] = likely
        .flatMap((each) => HTTP_CLIENTS[each].clientErrors.slice(0, 2))
        .filter((thrown) => verdictOf(lists, thrown) === 'failure');
      if (left === undefined || lists.ignorePredicate !== undefined) return pass('4xx responses are ignored');
      const so = "callers' other mistakes can still open it on a healthy dependency";
      const text = `only some 4xx responses are ignored, and ${simpleName(left)} counts as a failure`;
      return fail({ text, so, fix: 'ignore the others too, but for 408 and 429', at, severity: 'warning' });
    }

    const [client] = counted;
    const unknown =
      client === undefined
        ? [lists.recordPredicate, ...lists.record.filter(isForeign)]
        : [lists.ignorePredicate, ...lists.ignore.filter(isForeign)];
    const doubt = unknown.find(Boolean);
    if (doubt !== undefined) return needs(`a look at whether ${simpleName(doubt)} covers a 4xx`);
    if (client === undefined) return pass('recordExceptions leaves 4xx responses out');
    if (sources.mentions(CONFIG_IN_CODE) && sources.mentions(/\b(?:ignore|record)Exceptions?\s*\(/))
      return needs('a look at the CircuitBreakerConfig that the code builds');
    if (mapsStatuses(breaker)) return needs('a look at what the code turns a 4xx into');
    const isSeen = clients.length > 0 || named.length > 0;
    const hasNoClient = calls.length > 0 && sources.clients().length === 0;
    if (!isSeen && (hasNoClient || NOT_HTTP.test(name.replace(/(?<=[a-z])(?=[A-Z])|_/g, ' '))))
      return needs('to know that it guards HTTP calls');

    const classes = isSeen
      ? HTTP_CLIENTS[client].ignore
      : `your client's 4xx class, such as ${HTTP_CLIENTS.RestClient.ignore},`;
    return fail({
      text: isSeen
        ? `what ${client} throws for a 4xx counts as a failure`
        : 'any exception for a 4xx counts as a failure',
      so: OPENED_BY_CALLERS,
      fix: `add ${classes} to ignoreExceptions, or use an ignoreExceptionPredicate to keep counting 408 and 429`,
      at,
      severity: isSeen ? 'error' : 'warning',
      unless: isClientSeen || named.includes(client) ? undefined : `its calls are not made with ${client}`,
    });
  });
}

function ofRoutes(routes: readonly GuardedRoute[], lists: ExceptionLists): RuleResult {
  const passed = pass('a gateway passes a 4xx on as a success');
  const results = routes.map((route) =>
    given(route.counts, ({ value, at }) =>
      value.clientErrors && verdictOnStatus(lists, route) === 'failure'
        ? // A gateway's own list is a choice: to it, a 404 may mean that the upstream is not deployed.
          fail({
            text: 'statusCodes lists a 4xx',
            so: OPENED_BY_CALLERS,
            fix: 'list no 4xx but 408 and 429',
            at,
            severity: 'warning',
          })
        : passed,
    ),
  );
  return results.find((each) => each !== passed) ?? passed;
}
