import { fail, given, needs, pass, type RuleResult } from '../../../lint/rule.ts';
import { covers, HTTP_CLIENTS, type HttpClient, isForeign, simpleName } from '../config/exceptions.ts';
import { clientsNamedIn, listsOf, verdictOf } from '../config/judgements.ts';
import { type Breaker, CONFIG_IN_CODE } from './service.ts';

/** A name that says that the dependency is not reached over HTTP. */
const NOT_HTTP = /database|kafka|rabbit|redis|mongo|postgres|mysql|jdbc|cassandra|\bdb\b/i;
/** Code that decides what a 4xx becomes before the breaker sees it. */
const MAPS_STATUS =
  /onStatus|[eE]rrorHandler|StatusHandler|ErrorDecoder|exchangeTo|onError(?:Map|Resume)|dismiss404|catch\s*\([^)]*(?:HttpClientError|HttpStatusCode|RestClient|WebClient|Feign)\w*/;

/** Whether a breaker counts a 4xx as a failure. */
export function clientErrors({ service, name, values, clients, cloudUses, calls }: Breaker): RuleResult {
  if (cloudUses.length > 0 && cloudUses.every(({ route }) => route))
    return pass('a gateway passes a 4xx on without an exception');
  return given(listsOf(values), ({ value: lists, at }) => {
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
    if (
      sources.mentions(
        MAPS_STATUS,
        client === 'Feign' || calls.length === 0 ? undefined : calls.map(({ file }) => file.path),
      )
    )
      return needs('a look at what the code turns a 4xx into');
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
      so: "callers' own mistakes, such as a run of 404s, can open it on a healthy dependency",
      fix: `add ${classes} to ignoreExceptions, or use an ignoreExceptionPredicate to keep counting 408 and 429`,
      at,
      severity: isSeen ? 'error' : 'warning',
    });
  });
}
