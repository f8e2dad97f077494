import type { Verdict } from '../../../core/verdict.ts';
import { type Fact, knownValue } from '../../../lint/rule.ts';
import type { Judgements } from '../settings.ts';
import {
  BULKHEAD_FULL,
  covers,
  HTTP_CLIENTS,
  type HttpClient,
  isForeign,
  NESTED,
  STATUS_CODE,
  simpleName,
  TIMED_OUT,
} from './exceptions.ts';
import type { GuardedRoute } from './gateway-routes.ts';
import { type Effective, factOf } from './inheritance.ts';

/** The keys by which a breaker sorts exceptions. */
export interface ExceptionLists {
  readonly record: readonly string[];
  readonly ignore: readonly string[];
  readonly recordPredicate: string | undefined;
  readonly ignorePredicate: string | undefined;
}

/** A breaker's lists and predicates, if all are known. */
export function listsOf(breaker: Effective): Fact<ExceptionLists> {
  const record = factOf<string[]>(breaker, 'recordExceptions');
  const ignore = factOf<string[]>(breaker, 'ignoreExceptions');
  const recordPredicate = factOf<string | undefined>(breaker, 'recordFailurePredicate');
  const ignorePredicate = factOf<string | undefined>(breaker, 'ignoreExceptionPredicate');
  for (const fact of [record, ignore, recordPredicate, ignorePredicate]) if ('needs' in fact) return fact;
  const value = {
    record: knownValue(record) ?? [],
    ignore: knownValue(ignore) ?? [],
    recordPredicate: knownValue(recordPredicate),
    ignorePredicate: knownValue(ignorePredicate),
  };
  return {
    value,
    key: 'ignoreExceptions',
    at: (breaker.settings.get('ignoreExceptions') ?? breaker.settings.get('recordExceptions'))?.at,
  };
}

/** How the exception lists classify an exception, ignoring what the predicates would say. */
export function verdictOf({ record, ignore, recordPredicate }: ExceptionLists, thrown: string): Verdict {
  if (covers(ignore, thrown)) return 'ignored';
  return covers(record, thrown) || (record.length === 0 && recordPredicate === undefined) ? 'failure' : 'success';
}

/** The clients whose classes the lists name. */
export function clientsNamedIn({ record, ignore }: ExceptionLists): HttpClient[] {
  const clients = Object.keys(HTTP_CLIENTS) as HttpClient[];
  return clients.filter((client) =>
    [...record, ...ignore].some((name) => name.startsWith(`${HTTP_CLIENTS[client].prefix}.`)),
  );
}

/** How a breaker classifies a 4xx, a 5xx, a timeout and a full bulkhead, with the assumptions behind that. */
export function judge(
  lists: ExceptionLists,
  hasTimeLimiter: boolean,
): { judgements: Judgements; assumptions: string[] } {
  const { record, ignore, recordPredicate, ignorePredicate } = lists;
  const named = clientsNamedIn(lists);
  const [client = 'RestClient'] = named;
  const {
    clientErrors: [clientError = ''],
    serverErrors: [serverError = ''],
    timeout,
  } = HTTP_CLIENTS[client];
  const [ownRecorded, ownIgnored] = [record.filter(isForeign), ignore.filter(isForeign)];
  const recorders = [...ownRecorded, ...(recordPredicate ? [recordPredicate] : [])];
  const ignorers = [...ownIgnored, ...(ignorePredicate ? [ignorePredicate] : [])];
  // If the lists name no HTTP client's exception, assume a client that throws plain I/O exceptions, as the JDK's does.
  const isPlain = named.length === 0 && covers(record, 'java.net.SocketTimeoutException');
  const fault = (thrown: string): Verdict => {
    const verdict = verdictOf(lists, thrown);
    return verdict === 'success' && recorders.length > 0 ? 'failure' : verdict;
  };
  const names = (classes: readonly string[]): string => classes.map(simpleName).join(', ');
  const assumptions = [
    recorders.length > 0 && `${names(recorders)} is taken to cover 5xx responses and timeouts, and no 4xx.`,
    ignorers.length > 0 && `${names(ignorers)} is taken to cover 4xx responses, and nothing else.`,
    named.length > 1 && `The lists name several clients' exceptions; the calls are taken to be made with ${client}.`,
    named.length === 0 &&
      record.length > 0 &&
      recorders.length === 0 &&
      'The client is taken to throw an unchecked exception of its own for a 4xx or 5xx.',
    record.length + recorders.length + ignorers.length + named.length === 0 &&
      'The client is taken to throw for a 4xx or 5xx.',
  ];
  return {
    judgements: {
      clientError: ignorers.length > 0 ? 'ignored' : verdictOf(lists, clientError),
      serverError: fault(serverError),
      timeout: fault(hasTimeLimiter ? TIMED_OUT : isPlain ? 'java.net.SocketTimeoutException' : timeout),
      bulkheadFull: verdictOf(lists, BULKHEAD_FULL),
    },
    assumptions: assumptions.filter((each) => each !== false),
  };
}

/** How the exception lists classify what a gateway throws for a status in `statusCodes`. */
export function verdictOnStatus(lists: ExceptionLists, { isMvc }: GuardedRoute): Verdict {
  // The gateways' own classes are not in the table of well-known ones, so their nearest known parent stands in.
  const [own, parent] = isMvc
    ? [/(?:CircuitBreakerStatusCode|\.ResponseStatus|\.ErrorResponse)Exception$/, NESTED]
    : [/CircuitBreakerStatusCodeException$/, STATUS_CODE];
  const known = (list: readonly string[]): string[] => list.map((name) => (own.test(name) ? parent : name));
  return verdictOf({ ...lists, record: known(lists.record), ignore: known(lists.ignore) }, parent);
}

/** The same as `judge`, for a gateway's breaker. A response is a success unless `statusCodes` lists its status. */
export function judgeRoute(lists: ExceptionLists, route: GuardedRoute): ReturnType<typeof judge> {
  const { clientErrors = false, serverErrors = true } = knownValue(route.counts) ?? {};
  const assumed = (verdict: Verdict): Verdict => (verdict === 'success' && lists.recordPredicate ? 'failure' : verdict);
  const listed = assumed(verdictOnStatus(lists, route));
  const assumptions = [
    'needs' in route.counts
      ? `Its statusCodes is taken to list every 5xx and no 4xx, since it needs ${route.counts.needs}.`
      : serverErrors
        ? 'The failures are taken to have a status that its statusCodes lists.'
        : 'Its gateway filter lists no 5xx in statusCodes, so the failures count as successes; a failed connection would count as a failure.',
    ...(lists.recordPredicate
      ? [`${simpleName(lists.recordPredicate)} is taken to cover timeouts and the listed statuses.`]
      : []),
    ...(lists.ignorePredicate ? [`${simpleName(lists.ignorePredicate)} is taken to cover nothing.`] : []),
  ];
  return {
    judgements: {
      clientError: clientErrors ? listed : 'success',
      serverError: serverErrors ? listed : 'success',
      timeout: assumed(verdictOf(lists, TIMED_OUT)),
      bulkheadFull: verdictOf(lists, BULKHEAD_FULL),
    },
    assumptions,
  };
}
