import { fail, given, knownValue, needs, pass, type RuleResult, type Rules } from '../../../lint/rule.ts';
import {
  BULKHEAD_FULL,
  covers,
  HTTP_CLIENTS,
  type HttpClient,
  isForeign,
  NOT_PERMITTED,
  RATE_LIMITED,
  SUPERCLASS,
  simpleName,
  TIMED_OUT,
} from '../config/exceptions.ts';
import { type Effective, factOf, PREDICATE_OF, settingValue } from '../config/inheritance.ts';
import { clientsNamedIn, listsOf, verdictOf } from '../config/judgements.ts';
import { absorbs, catchesAll, handlerOf, matchFallback } from './fallback-methods.ts';
import type { Aspect } from './guarded-calls.ts';
import type { JavaMethod } from './java-file.ts';
import { type Breaker, type BreakerCall, valuesOf } from './service.ts';
import { LIMITER_IN_CODE } from './timeouts.ts';

const SOURCES = 'the Java sources';

/** The overloads of an annotation's fallback that Resilience4j finds. */
function fallbacksOf({ service }: Breaker, call: BreakerCall, aspect: Aspect): readonly JavaMethod[] {
  const match = matchFallback(call, aspect, service.sources);
  return 'methods' in match ? match.methods : [];
}

function retriesRefusals(retry: Effective, fault: (fix: string) => RuleResult): RuleResult {
  if (knownValue(factOf(retry, 'maxAttempts')) === 1) return pass('it makes one attempt');
  return given(factOf<string[]>(retry, 'ignoreExceptions'), ({ value: ignored }) =>
    given(factOf<string[]>(retry, 'retryExceptions'), ({ value: retried }) => {
      if (covers(ignored, NOT_PERMITTED)) return pass('the retry ignores refusals');
      if (!covers(retried, NOT_PERMITTED)) {
        if (retry.settings.has('retryExceptionPredicate')) return needs('a look at its retryExceptionPredicate');
        if (retried.length > 0) return pass('the retry leaves refusals out');
      }
      return fault(`add ${NOT_PERMITTED} to the retry's ignoreExceptions`);
    }),
  );
}

/** The rules on one breaker that hold only for Resilience4j. */
export const BREAKER_RULES: Rules<Breaker> = {
  'list-replaced': {
    severity: 'warning',
    about: 'A list of exceptions replaces the inherited one, and drops classes from it.',
    check: ({ values: { chain } }) =>
      Object.entries(PREDICATE_OF).flatMap(([key, predicate]) => {
        const index = chain.findLastIndex(({ settings }) => settings.has(key));
        const own = chain[index]?.settings.get(key);
        const kept = (settingValue(own) ?? []) as readonly string[];
        const inherited = (name: string): string[] =>
          [
            settingValue(
              chain
                .slice(0, index)
                .findLast(({ settings }) => settings.has(name))
                ?.settings.get(name),
            ) ?? [],
          ]
            .flat()
            .map(String);
        const lost = [
          ...inherited(key).filter((name) => !covers(kept, name)),
          ...(chain[index]?.settings.has(predicate) ? [] : inherited(predicate)),
        ];
        // An empty list shows that the user means to drop the inherited classes.
        if (kept.length === 0 || lost.length === 0) return [];
        return fail({
          text: `${key} replaces the inherited list`,
          so: `${lost.map(simpleName).join(', ')} ${lost.length === 1 ? 'is' : 'are'} no longer ${key === 'ignoreExceptions' ? 'ignored' : 'counted'}`,
          fix: `repeat ${lost.join(', ')} here`,
          at: own?.at,
        });
      }),
  },

  'failures-not-counted': {
    severity: 'error',
    about: 'Timeouts or 5xx responses are ignored, or count as successes.',
    check: (breaker) => {
      const { values, limiter, clients, calls } = breaker;
      const hidden = calls.flatMap((call) =>
        Object.values(call.aspects)
          .filter(({ order }) => order > call.breaker.order)
          .filter((inner) =>
            fallbacksOf(breaker, call, inner).some(
              (each) => absorbs(each, call) && (catchesAll(each) || each.parameters.at(-1) === simpleName(TIMED_OUT)),
            ),
          )
          .map(({ kind, at }) =>
            fail({
              text: `the fallback of @${kind} runs inside the breaker`,
              so: 'the failures that it answers count as successes',
              fix: 'move fallbackMethod to @CircuitBreaker',
              at,
            }),
          ),
      );
      const sorted = given(listsOf(values), ({ value: lists }) => {
        const missed = (what: string, thrown: string, severity?: 'warning'): RuleResult[] => {
          const verdict = verdictOf(lists, thrown);
          if (verdict === 'failure') return [];
          if (verdict === 'success' && lists.recordPredicate)
            return [needs(`a look at whether ${simpleName(lists.recordPredicate)} covers ${what}`)];
          const [key, is, fix] =
            verdict === 'ignored'
              ? ['ignoreExceptions', 'covers', `narrow ignoreExceptions to leave out ${thrown}`]
              : ['recordExceptions', 'leaves out', `add ${thrown} to recordExceptions`];
          const so = `${what} ${verdict === 'ignored' ? 'are ignored' : 'count as successes'} and never open it`;
          return [
            fail({ text: `${key} ${is} ${simpleName(thrown)}`, so, fix, at: values.settings.get(key)?.at, severity }),
          ];
        };
        const used: readonly HttpClient[] = clients.length > 0 ? clients : clientsNamedIn(lists);
        const own = lists.record.find(isForeign);
        const ofClients = used.flatMap((client) => {
          const { timeout, serverErrors } = HTTP_CLIENTS[client];
          const [serverError = ''] = serverErrors;
          if (covers(lists.ignore, serverError)) return missed('5xx responses', serverError);
          const unlessOwn = (what: string, thrown: string, severity?: 'warning'): RuleResult[] =>
            own === undefined || verdictOf(lists, thrown) !== 'success'
              ? missed(what, thrown, severity)
              : [needs(`a look at whether ${simpleName(own)} covers ${what}`)];
          // If some 5xx statuses are recorded, assume that the others were left out on purpose.
          const recorded = serverErrors.find((thrown) => verdictOf(lists, thrown) === 'failure');
          return [
            ...unlessOwn('5xx responses', recorded ?? SUPERCLASS.get(serverError) ?? serverError),
            ...unlessOwn(`${client}'s timeouts and failed connections`, timeout, 'warning'),
          ];
        });
        return [...(limiter === undefined ? [] : missed("the time limiter's timeouts", TIMED_OUT)), ...ofClients];
      });
      return [...hidden, sorted].flat();
    },
  },

  'bulkhead-trips-breaker': {
    severity: 'error',
    about: "The bulkhead's refusals count as the dependency's failures.",
    check: (breaker) => {
      const { values, bulkhead, calls } = breaker;
      const reaches = (call: BreakerCall): boolean => {
        const inner = call.aspects.Bulkhead;
        return (
          inner !== undefined &&
          inner.order > call.breaker.order &&
          !handlerOf(fallbacksOf(breaker, call, inner), BULKHEAD_FULL)
        );
      };
      if (calls.length > 0 ? !calls.some(reaches) : bulkhead === undefined) return [];
      return given(listsOf(values), ({ value: lists, at }) => {
        const verdict = verdictOf(lists, BULKHEAD_FULL);
        const predicate = { ignored: undefined, failure: lists.ignorePredicate, success: lists.recordPredicate }[
          verdict
        ];
        if (predicate !== undefined)
          return needs(`a look at whether ${simpleName(predicate)} covers BulkheadFullException`);
        if (verdict !== 'failure') return pass('a full bulkhead is no failure');
        const text = 'BulkheadFullException counts as a failure';
        return fail({
          text,
          so: 'a burst of your own calls opens the breaker on a healthy dependency',
          fix: `add ${BULKHEAD_FULL} to ignoreExceptions`,
          at,
        });
      });
    },
  },

  'fallback-swallows-ignored': {
    severity: 'warning',
    about: 'A fallback also answers the exceptions that the breaker ignores.',
    check: (breaker) =>
      given(listsOf(breaker.values), ({ value: { ignore, ignorePredicate } }) => {
        // The guards' own refusals are what a fallback is for.
        const ignored = [
          ...ignore.filter((name) => ![BULKHEAD_FULL, RATE_LIMITED, NOT_PERMITTED].includes(name)),
          ...(ignorePredicate ? [ignorePredicate] : []),
        ];
        if (ignored.length === 0) return [];
        if (breaker.service.sources.files.length === 0) return [needs(SOURCES)];
        return breaker.calls.flatMap((call) => {
          const methods = fallbacksOf(breaker, call, call.breaker);
          const mayPassOn = methods.some((each) => !catchesAll(each) && !absorbs(each, call));
          return ignored.flatMap((name) => {
            const handler = handlerOf(methods, name);
            if (
              !absorbs(handler, call) ||
              !catchesAll(handler) ||
              handler.words.includes('instanceof') ||
              (name === ignorePredicate && mayPassOn)
            )
              return [];
            return fail({
              text: `the fallback ${handler.name} takes any ${handler.parameters.at(-1)}`,
              so: 'it also swallows the errors that the breaker ignores, and callers never see them',
              fix: 'rethrow those in it, or give it narrower exception types',
              at: handler.at,
            });
          });
        });
      }),
  },

  'retry-never-runs': {
    severity: 'error',
    about: "The breaker's fallback answers before the retry around it sees a failure.",
    check: (breaker) => {
      if (breaker.calls.length === 0 && breaker.retry !== undefined) return needs(SOURCES);
      return breaker.calls.flatMap((call) => {
        const methods = fallbacksOf(breaker, call, call.breaker);
        const isInside = (call.aspects.Retry?.order ?? Number.POSITIVE_INFINITY) < call.breaker.order;
        if (!isInside || !methods.some(catchesAll) || !methods.every((each) => absorbs(each, call))) return [];
        const text = 'the fallback of @CircuitBreaker answers every failure inside @Retry';
        return fail({ text, so: 'the retry never runs', fix: 'move fallbackMethod to @Retry', at: call.breaker.at });
      });
    },
  },

  'retry-while-open': {
    severity: 'warning',
    about: "A retry covers the open breaker's refusals.",
    check: (breaker) => {
      const { calls, retry, service } = breaker;
      const judge = (values: Effective, at = values.chain.at(-1)?.at): RuleResult =>
        retriesRefusals(values, (fix) =>
          fail({
            text: 'its retry covers CallNotPermittedException',
            so: 'callers wait through every attempt while it is open',
            fix,
            at,
          }),
        );
      if (calls.length === 0) return retry === undefined ? [] : judge(retry);
      return calls.flatMap((call) => {
        const outer = call.aspects.Retry;
        const isAnswered = handlerOf(fallbacksOf(breaker, call, call.breaker), NOT_PERMITTED) !== undefined;
        return outer === undefined || outer.order > call.breaker.order || isAnswered
          ? []
          : judge(valuesOf(service, 'retry', outer), outer.at);
      });
    },
  },

  'hidden-timeout': {
    severity: 'warning',
    about: "Spring Cloud's breaker has no time limiter settings, so a timeout of 1 s applies.",
    check: ({ isCloud, limiter, service, cloudUses }) => {
      if (!isCloud || limiter === undefined) return [];
      return given(factOf(limiter, 'timeoutDuration'), ({ at }) => {
        if (at !== undefined) return pass('its time limiter is configured');
        if (service.sources.mentions(LIMITER_IN_CODE))
          return needs('a look at the TimeLimiterConfig that the code builds');
        return fail({
          text: "Spring Cloud's breaker has a time limiter, and nothing here configures it",
          so: "a hidden 1 s timeout cuts every call, whatever the client's own timeouts are",
          fix: 'set resilience4j.timelimiter.configs.default.timeoutDuration',
          at: cloudUses[0]?.at,
        });
      });
    },
  },
};
