import { fail, given, lacking, needs, pass, type RuleResult } from '../../../lint/rule.ts';
import { covers, HTTP_CLIENTS, isForeign, SUPERCLASS, simpleName, TIMED_OUT } from '../config/exceptions.ts';
import { clientsNamedIn, type ExceptionLists, listsOf, verdictOf, verdictOnStatus } from '../config/judgements.ts';
import { mapsStatuses } from './client-errors.ts';
import { toConfirmSetting } from './doubts.ts';
import { endingOf } from './fallback-endings.ts';
import { catchesAll, fallbacksOf } from './fallback-methods.ts';
import { type Breaker, doubtOnUse } from './service.ts';

/** The check of `failures-not-counted`: whether timeouts and 5xx responses reach a breaker, and count as failures. */
export function uncountedFailures(breaker: Breaker): RuleResult[] {
  const listed = given(listsOf(breaker.values), ({ value: lists }) => [
    ...ofLimiter(breaker, lists),
    ...ofRoutes(breaker, lists),
    ...(breaker.routes.length > 0 && breaker.calls.length === 0 ? [] : ofClients(breaker, lists)),
  ]);
  const areWritten = ['recordExceptions', 'ignoreExceptions'].every((key) => breaker.values.settings.has(key));
  const toConfirm = toConfirmSetting(breaker, areWritten);
  return [...ofInnerFallbacks(breaker), listed].flat().map((result) => lacking(toConfirm, result));
}

function ofInnerFallbacks({ calls, service: { sources } }: Breaker): RuleResult[] {
  return calls.flatMap((call) =>
    Object.values(call.aspects)
      .filter(({ order }) => order > call.breaker.order)
      .flatMap((inner) => {
        const endings = fallbacksOf(call, inner, sources)
          .filter((each) => catchesAll(each) || each.parameters.at(-1) === simpleName(TIMED_OUT))
          .map((each) => endingOf(each, call, sources));
        if (!endings.includes('answers'))
          return endings.flatMap((each) => (typeof each === 'string' ? [] : needs(each.needs)));
        return fail({
          text: `the fallback of @${inner.kind} runs inside the breaker`,
          so: 'the failures that it answers count as successes',
          fix: 'move fallbackMethod to @CircuitBreaker',
          at: inner.at,
        });
      }),
  );
}

function ofLimiter(breaker: Breaker, lists: ExceptionLists): RuleResult[] {
  const { limiter, calls } = breaker;
  const isInside = calls.some(
    ({ aspects: { TimeLimiter }, breaker: { order } }) => TimeLimiter && TimeLimiter.order > order,
  );
  if (limiter === undefined || (calls.length > 0 && !isInside)) return [];
  const result = judged(breaker, lists, "the time limiter's timeouts", TIMED_OUT);
  return [result.result === 'fail' ? { ...result, unless: doubtOnUse(breaker, limiter) } : result];
}

function ofRoutes({ routes, values, service }: Breaker, lists: ExceptionLists): RuleResult[] {
  return routes.map((route) =>
    given(route.counts, ({ value, at = route.at }) => {
      if (!value.serverErrors)
        return fail({
          text: "a gateway counts only the statuses in statusCodes, and this filter's has no 5xx",
          so: '5xx responses count as successes and never open it',
          fix: 'give the filter args.statusCodes: [500, 502, 503, 504]',
          at,
          unless: service.sources.mayUse(/is5xx|isError\(/) ? 'a filter of your own throws for them' : undefined,
        });
      const verdict = verdictOnStatus(lists, route);
      if (verdict === 'failure') return pass('the listed statuses count as failures');
      if (verdict === 'success' && lists.recordPredicate)
        return needs(`a look at ${simpleName(lists.recordPredicate)}`);
      const key = verdict === 'ignored' ? 'ignoreExceptions' : 'recordExceptions';
      return fail({
        text: `${key} ${verdict === 'ignored' ? 'covers' : 'leaves out'} what the gateway throws for a status in statusCodes`,
        so: '5xx responses never open it',
        fix: `remove ${key} from a gateway's breaker`,
        at: values.settings.get(key)?.at,
      });
    }),
  );
}

function ofClients(breaker: Breaker, lists: ExceptionLists): RuleResult[] {
  const { clients, isClientSeen, values } = breaker;
  const named = clientsNamedIn(lists);
  const own = lists.record.find(isForeign);
  return (clients.length > 0 ? clients : named).flatMap((client) => {
    const { timeout, serverErrors } = HTTP_CLIENTS[client];
    const check = (what: string, thrown: string, severity?: 'warning'): RuleResult => {
      const result = judged(breaker, lists, what, thrown);
      if (result.result !== 'fail') return result;
      if (own !== undefined && verdictOf(lists, thrown) === 'success')
        return needs(`a look at whether ${simpleName(own)} covers ${what}`);
      if (values.settings.has('recordResultPredicate') || mapsStatuses(breaker))
        return needs(`a look at what the code turns ${what} into`);
      const unless = isClientSeen || named.includes(client) ? undefined : `its calls are not made with ${client}`;
      return { ...result, severity, unless };
    };
    const [serverError = ''] = serverErrors;
    if (covers(lists.ignore, serverError)) return check('5xx responses', serverError);
    // If some 5xx statuses are recorded, assume that the others were left out on purpose.
    const recorded = serverErrors.find((thrown) => verdictOf(lists, thrown) === 'failure');
    return [
      check('5xx responses', recorded ?? SUPERCLASS.get(serverError) ?? serverError),
      check(`${client}'s timeouts and failed connections`, timeout, 'warning'),
    ];
  });
}

/** Whether the lists count one exception as a failure. `what` says, in the plural, what it is thrown for. */
function judged({ values }: Breaker, lists: ExceptionLists, what: string, thrown: string): RuleResult {
  const verdict = verdictOf(lists, thrown);
  if (verdict === 'failure') return pass(`${what} count as failures`);
  if (verdict === 'success' && lists.recordPredicate)
    return needs(`a look at whether ${simpleName(lists.recordPredicate)} covers ${what}`);
  const [key, is, fix] =
    verdict === 'ignored'
      ? ['ignoreExceptions', 'covers', `narrow ignoreExceptions to leave out ${thrown}`]
      : ['recordExceptions', 'leaves out', `add ${thrown} to recordExceptions`];
  const so = `${what} ${verdict === 'ignored' ? 'are ignored' : 'count as successes'} and never open it`;
  return fail({ text: `${key} ${is} ${simpleName(thrown)}`, so, fix, at: values.settings.get(key)?.at });
}
