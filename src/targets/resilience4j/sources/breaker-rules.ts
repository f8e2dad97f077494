import { fail, given, knownValue, needs, pass, type RuleResult, type Rules } from '../../../lint/rule.ts';
import { BULKHEAD_FULL, covers, NOT_PERMITTED, RATE_LIMITED, simpleName } from '../config/exceptions.ts';
import { type Effective, factOf, PREDICATE_OF, settingValue } from '../config/inheritance.ts';
import { listsOf, verdictOf } from '../config/judgements.ts';
import { endingOf, worst } from './fallback-endings.ts';
import { catchesAll, fallbacksOf, handlerOf, matchFallback } from './fallback-methods.ts';
import type { JavaMethod } from './java-file.ts';
import { type Breaker, type BreakerCall, doubtOnUse, valuesOf } from './service.ts';
import { LIMITER_IN_CODE } from './timeouts.ts';
import { uncountedFailures } from './uncounted-failures.ts';

const SOURCES = 'the Java sources';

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
    check: uncountedFailures,
  },

  'bulkhead-trips-breaker': {
    severity: 'error',
    about: "The bulkhead's refusals count as the dependency's failures.",
    check: (breaker) => {
      const { values, bulkhead, calls } = breaker;
      const { sources } = breaker.service;
      // A fallback that can't be found for certain may answer the refusal.
      const reaches = (call: BreakerCall): boolean => {
        const inner = call.aspects.Bulkhead;
        if (inner === undefined || inner.order < call.breaker.order) return false;
        const between = Object.values(call.aspects).filter(
          ({ order }) => order > call.breaker.order && order <= inner.order,
        );
        return between
          .map((aspect) => matchFallback(call, aspect, sources))
          .every((match) => !('needs' in match) && !('methods' in match && handlerOf(match.methods, BULKHEAD_FULL)));
      };
      if (bulkhead === undefined || (calls.length > 0 && !calls.some(reaches))) return [];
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
          unless: doubtOnUse(breaker, bulkhead),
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
          const methods = fallbacksOf(call, call.breaker, breaker.service.sources);
          const answers = (each: JavaMethod): boolean => endingOf(each, call, breaker.service.sources) === 'answers';
          const mayPassOn = methods.some((each) => !catchesAll(each) && !answers(each));
          return ignored.flatMap((name) => {
            const handler = handlerOf(methods, name);
            if (
              handler === undefined ||
              !answers(handler) ||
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
      const { service } = breaker;
      return breaker.calls.flatMap((call) => {
        const outer = call.aspects.Retry;
        if (outer === undefined || outer.order >= call.breaker.order) return [];
        const match = matchFallback(call, call.breaker, service.sources);
        if ('needs' in match) return needs(match.needs);
        const methods = 'methods' in match ? match.methods : [];
        // A fallback for RuntimeException lets checked exceptions through, and a time limiter's is one.
        const throwsChecked =
          call.method.header.includes('throws') || /^(?:Mono|Flux|Complet\w+)$/.test(call.method.returns);
        const takesAll = methods.some(
          (each) => catchesAll(each) && !(throwsChecked && each.parameters.at(-1) === 'RuntimeException'),
        );
        const retry = valuesOf(service, 'retry', outer);
        const ending = worst(methods.map((each) => endingOf(each, call, service.sources)));
        if (!takesAll || ending === 'may throw') return pass('failures can reach the retry');
        if (retry.settings.has('resultPredicate')) return pass("the retry looks at the fallback's result");
        if (knownValue(factOf(retry, 'maxAttempts')) === 1) return pass('it makes one attempt');
        if (ending !== 'answers') return needs(ending.needs);
        return fail({
          text: 'the fallback of @CircuitBreaker answers every failure inside @Retry',
          so: 'the retry never runs',
          fix: 'move fallbackMethod to @Retry',
          at: call.breaker.at,
          unless: service.sources.mayUse(/retryOnResult/)
            ? "the code has it retry on the fallback's result"
            : service.unread.above && `${service.unread.above} orders the aspects otherwise`,
        });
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
        const isAnswered =
          handlerOf(fallbacksOf(call, call.breaker, breaker.service.sources), NOT_PERMITTED) !== undefined;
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
        if (service.unread.above !== undefined) return needs(service.unread.above);
        if (service.sources.mayUse(LIMITER_IN_CODE))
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
