import { showCount, showShare, showTime } from '../tuner/base/format.ts';
import { boundedCooldownMs, MAX_COOLDOWN_MS, MIN_COOLDOWN_MS } from '../tuner/incidents/recovery.ts';
import { deriveRead, MIN_HEALTHY_CALLS } from '../tuner/plan/derive.ts';
import type { Profile } from '../tuner/profile/profile.ts';
import { lowestFailureRate, MIN_CALLS, missedOutages, verdictsPerSecond } from '../tuner/search/trip-rules.ts';
import type { BreakerContext, ConfigFaults } from './breaker-facts.ts';
import { fail, given, knownValue, lacking, needs, pass, type Rules } from './rule.ts';

const LOG = 'a log of its calls (--log)';
const LONGER_LOG = `a log with ${MIN_HEALTHY_CALLS} healthy calls`;
const RECOVERY = '--recovery, or a log with two outages of about the same length';

/** What is lacking to rely on a profile's usual rate, latency and failures. */
function toRelyOn(profile: Profile | undefined, isModelled = false): string | undefined {
  if (profile === undefined || isModelled) return LOG;
  return profile.healthy.calls < MIN_HEALTHY_CALLS ? LONGER_LOG : undefined;
}

function isMeasured(profile: Profile | undefined): profile is Profile {
  return toRelyOn(profile) === undefined;
}

/** The rules that apply to a breaker of any target. Both `lint` and the checklist of `tune` run them. */
export const COMMON_RULES: Rules<BreakerContext> = {
  'min-calls': {
    severity: 'error',
    about: `The breaker can open on fewer than ${MIN_CALLS} calls.`,
    check: ({ minCalls }) =>
      given(minCalls, ({ value, key, at }) =>
        value >= MIN_CALLS
          ? pass(`it judges ${value} calls or more`)
          : fail({
              text: `it can open after only ${showCount(value, 'call')}`,
              so: 'a few stray failures cut off a healthy dependency',
              fix: `raise ${key} to ${MIN_CALLS} or more`,
              at,
            }),
      ),
  },

  'failure-rate': {
    severity: 'warning',
    about: 'The threshold is near the background failure rate, or above that of most outages.',
    check: ({ failureRate, profile, isModelled }) =>
      given(failureRate, ({ value, key, at }) => {
        if (profile === undefined) return needs(LOG);
        const [threshold, background] = [showShare(value), showShare(profile.backgroundFailureRate)];
        const lowest = lowestFailureRate(profile);
        if (value < lowest) {
          if (profile.healthy.calls < MIN_HEALTHY_CALLS) return needs(LONGER_LOG);
          const text = `${threshold} is near the ${background} of calls that fail outside incidents`;
          return fail({ text, so: 'it can open by chance', fix: `raise ${key} above ${showShare(lowest)}`, at });
        }
        const missed = missedOutages(profile, value);
        const clear = pass(`${threshold} is clear of the ${background} that fail outside incidents`);
        if (missed.length === 0) return lacking(toRelyOn(profile, isModelled), clear);
        return fail({
          text: `most of the outages stayed under ${threshold}`,
          so: 'it stays closed while most calls fail',
          fix: `lower ${key} below ${showShare(Math.min(...missed))}`,
          at,
        });
      }),
  },

  'timeout-below-slow-call': {
    severity: 'error',
    about: 'The timeout ends a call before it can count as slow.',
    check: ({ slowAfterMs, limitMs }) =>
      given(slowAfterMs, ({ value: slowMs, key, at }) => {
        if (slowMs === undefined) return pass('slow calls are not counted');
        return given(limitMs, ({ value, unless }) => {
          const text = `a call is slow after ${showTime(slowMs)}, and the timeout is ${showTime(value)}`;
          if (slowMs < value) return pass(text);
          return fail({
            text,
            so: 'a slowdown never opens it until calls time out',
            fix: `set ${key} below ${showTime(value)}`,
            at,
            unless,
          });
        });
      }),
  },

  'wait-too-short': {
    severity: 'error',
    about: `The wait in OPEN is under the recovery time, or under ${showTime(MIN_COOLDOWN_MS)} where that is unknown.`,
    check: ({ waitMs, recovery, probesEarly }) =>
      given(waitMs, ({ value, key, at }) => {
        const isUnknown = recovery.basis === 'assumed';
        const waits = `${probesEarly ? 'it probes early by choice, and backs off to' : 'it waits'} ${showTime(value)}`;
        const text = `${waits}, and ${isUnknown ? 'the recovery time is unknown' : `recovery takes ${showTime(recovery.ms)}`}`;
        const leastMs = isUnknown ? MIN_COOLDOWN_MS : Math.min(recovery.ms, MAX_COOLDOWN_MS);
        if (value >= leastMs) return isUnknown ? needs(RECOVERY) : pass(text);
        const so = `it ${isUnknown ? 'is likely to cycle' : 'cycles'} between open and half-open while the dependency is down`;
        return fail({ text, so, fix: `raise ${key} to ${showTime(boundedCooldownMs(leastMs))} or more`, at });
      }),
  },

  'client-errors-counted': {
    severity: 'error',
    about: '4xx responses count as failures.',
    check: ({ clientErrors }) => clientErrors,
  },

  'same-timeout': {
    severity: 'warning',
    about: 'Dependencies with very different latency have the same timeout.',
    check: ({ limitMs, profile, isModelled, others, callerTimeoutMs = Number.POSITIVE_INFINITY }) => {
      const clear = pass('no dependency with other latency has the same timeout');
      if (others === undefined) return needs("the service's other dependencies");
      if (others.length === 0) return clear;
      return given(limitMs, ({ value, key, at }) => {
        const neededMs = (each: Profile): number => Math.min(deriveRead(each).value, callerTimeoutMs);
        const sameTimeout = others.filter((other) => knownValue(other.limitMs) === value);
        const mismatch = sameTimeout.find(
          (other) =>
            isMeasured(profile) &&
            isMeasured(other.profile) &&
            Math.abs(Math.log2(neededMs(other.profile) / neededMs(profile))) >= 1,
        );
        if (mismatch === undefined || profile === undefined) {
          const unknown = others.find((other) => 'needs' in other.limitMs);
          const lacks = sameTimeout
            .map((other) => toRelyOn(profile, isModelled) ?? toRelyOn(other.profile))
            .find(Boolean);
          return lacking(lacks ?? (unknown && "the other dependencies' timeouts"), clear);
        }
        return fail({
          text: `it has the same timeout as ${mismatch.name}, and very different latency`,
          so: 'the timeout is too tight for one or too loose for the other',
          fix: `give this one a ${key} of its own; its log suggests ${showTime(neededMs(profile))}`,
          at,
        });
      });
    },
  },

  'no-timeout': {
    severity: 'error',
    about: "A call has no timeout, or a budget that is not below its caller's.",
    check: ({ budgetMs, longerBudgetsMs = [], callerTimeoutMs }) =>
      [budgetMs, ...longerBudgetsMs].map((budget) =>
        given<number | undefined>(budget, ({ value, key, at, unless }) => {
          if (value === undefined) {
            const so = 'a dependency that hangs holds its callers, and the breaker never hears of it';
            return fail({ text: 'nothing sets a timeout for this call', so, fix: `set ${key}`, at, unless });
          }
          if (callerTimeoutMs === undefined) return needs('--caller-timeout, to hold against its own');
          const text = `a call may take ${showTime(value)}, and the caller waits ${showTime(callerTimeoutMs)}`;
          if (value < callerTimeoutMs) return pass(text);
          return fail({
            text,
            so: 'the caller gives up before a fallback can answer',
            fix: `bring ${key} below ${showTime(callerTimeoutMs)}`,
            at,
            unless,
          });
        }),
      ),
  },

  'no-fallback': {
    severity: 'error',
    about: 'A guarded call has no fallback, or one that can never match.',
    check: ({ fallbacks }) => fallbacks,
  },

  'no-bulkhead': {
    severity: 'warning',
    about: 'A breaker has no bulkhead beside it.',
    check: ({ bulkheads }) => bulkheads,
  },

  'shared-guard': {
    severity: 'warning',
    about: 'One breaker or bulkhead serves several upstreams.',
    check: ({ upstreams }) => upstreams,
  },

  'no-alert': {
    severity: 'warning',
    about: 'No alert rule fires on a change of state.',
    check: ({ alerts }) => alerts,
  },

  'cannot-trip': {
    severity: 'error',
    about: 'At this call rate the window never reaches its minimum.',
    check: ({ windowMs, minCalls, profile, isModelled }) =>
      given(windowMs, ({ value: spanMs, at: windowAt }) => {
        if (spanMs === undefined) return pass('a count window fills at any rate');
        if (profile === undefined) return needs(LOG);
        return given(minCalls, ({ value, key, at = windowAt }) => {
          const held = (perSecond: number): number => Math.floor((perSecond * spanMs) / 1000);
          const { quiet, typical } = verdictsPerSecond(profile);
          const isUsual = held(typical) < value;
          const calls = showCount(held(isUsual ? typical : quiet), 'call');
          const text = `in ${isUsual ? 'usual' : 'quiet'} traffic the window holds about ${calls}, and it needs ${value}`;
          if (held(quiet) >= value) return lacking(toRelyOn(profile, isModelled), pass(text));
          const fix = `use a window of calls, or a longer one, or lower ${key}`;
          return fail({ text, so: 'it can never open at that rate', fix, at, severity: isUsual ? 'error' : 'warning' });
        });
      }),
  },
};

/** The rules on how a configuration is written. */
export const CONFIG_RULES: Rules<ConfigFaults> = {
  'unknown-key': {
    severity: 'error',
    about: 'A key is misspelt, removed or misplaced, and has no effect.',
    check: ({ unknownKeys }) =>
      unknownKeys.length === 0 ? pass('every key is one that is read') : unknownKeys.map(fail),
  },

  'invalid-config': {
    severity: 'error',
    about: 'A value is refused when the application starts.',
    check: ({ refusals }) => refusals.map(fail),
  },
};
