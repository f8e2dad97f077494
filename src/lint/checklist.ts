import type { Settings } from '../core/settings.ts';
import { deriveRead } from '../tuner/derive.ts';
import { showCount, showShare, showTime } from '../tuner/figures.ts';
import { isBlip } from '../tuner/incidents.ts';
import type { Profile } from '../tuner/profile.ts';
import { isOutage, MAX_COOLDOWN_MS, MIN_COOLDOWN_MS, type Recovery } from '../tuner/recovery.ts';
import { BACKGROUND_MARGIN, MIN_CALLS, verdictsPerSecond } from '../tuner/trip-rules.ts';

/** One dependency's settings, and what is known around them. */
export interface Subject {
  readonly settings: Settings;
  readonly profile: Profile;
  readonly recovery: Recovery;
  readonly callerTimeoutMs: number | undefined;
  /** Set where the user asked for a cooldown that starts below the recovery time. */
  readonly probesEarly: boolean;
  /** The other dependencies of the same service. */
  readonly others: readonly { name: string; settings: Settings; profile: Profile }[];
  /** The fallback that is written with these settings, beside alert rules. Missing for settings from elsewhere. */
  readonly writtenFallback: string | undefined;
}

/** What one rule found. If it was not checked, the text says what it would need. */
export interface Check {
  readonly rule: string;
  readonly result: 'pass' | 'fail' | 'not checked';
  readonly text: string;
}

type Finding = Omit<Check, 'rule'>;

const pass = (text: string): Finding => ({ result: 'pass', text });
const fail = (text: string): Finding => ({ result: 'fail', text });
const needs = (what: string): Finding => ({ result: 'not checked', text: `needs ${what}` });
const limitMs = ({ timeout }: Settings): number => Math.min(timeout.read ?? timeout.total, timeout.total);

const RULES: Readonly<Record<string, (subject: Subject) => Finding>> = {
  'min-calls': ({ settings: { breaker } }) =>
    breaker.minCalls < MIN_CALLS
      ? fail(`it can open after only ${showCount(breaker.minCalls, 'call')}`)
      : pass(`it judges ${breaker.minCalls} calls or more`),

  'failure-rate': ({ settings: { breaker }, profile }) => {
    const [threshold, background] = [showShare(breaker.failureRate), showShare(profile.backgroundFailureRate)];
    if (breaker.failureRate < Math.min(0.9, profile.backgroundFailureRate + BACKGROUND_MARGIN)) {
      return fail(`${threshold} is near the ${background} of calls that fail outside incidents`);
    }
    const outages = profile.incidents.filter((incident) => isOutage(incident) && !isBlip(incident));
    const missed = outages.filter(({ severity }) => severity < breaker.failureRate).length;
    return missed * 2 > outages.length
      ? fail(`${missed} of ${showCount(outages.length, 'outage')} stayed under ${threshold}`)
      : pass(`${threshold} is clear of the ${background} that fail outside incidents`);
  },

  'timeout-below-slow-call': ({ settings }) => {
    const { slow } = settings.breaker;
    if (slow === undefined) return pass('slow calls are not counted');
    const times = `after ${showTime(slow.after)}, and the timeout is ${showTime(limitMs(settings))}`;
    return (slow.after < limitMs(settings) ? pass : fail)(`a call is slow ${times}`);
  },

  'wait-too-short': ({ settings: { breaker }, recovery, probesEarly }) => {
    const waitMs = probesEarly ? breaker.cooldown.max : breaker.cooldown.initial;
    const waits = `${probesEarly ? 'it probes early by choice, and backs off to' : 'it waits'} ${showTime(waitMs)}`;
    if (recovery.basis === 'assumed')
      return (waitMs < MIN_COOLDOWN_MS ? fail : pass)(`${waits}; the recovery time is unknown`);
    const isShort = waitMs < Math.min(recovery.ms, MAX_COOLDOWN_MS);
    return (isShort ? fail : pass)(`${waits}, and recovery takes ${showTime(recovery.ms)}`);
  },

  'client-errors-counted': ({ writtenFallback }) =>
    writtenFallback === undefined
      ? needs('the sources, for any classify option')
      : pass('a 4xx is ignored, but for 408 and 429'),

  'same-timeout': ({ settings, profile, others, callerTimeoutMs = Number.POSITIVE_INFINITY }) => {
    const neededMs = (each: Profile): number => Math.min(deriveRead(each).value, callerTimeoutMs);
    const twin = others.find(
      (other) =>
        limitMs(other.settings) === limitMs(settings) &&
        Math.abs(Math.log2(neededMs(other.profile) / neededMs(profile))) >= 1,
    );
    return twin === undefined
      ? pass('no dependency with other latency has the same timeout')
      : fail(`${twin.name} has the same timeout, and very different latency`);
  },

  'no-timeout': ({ settings: { timeout }, callerTimeoutMs }) => {
    if (callerTimeoutMs === undefined)
      return needs(`--caller-timeout, to hold against the total of ${showTime(timeout.total)}`);
    const times = `a call takes at most ${showTime(timeout.total)}, and the caller waits ${showTime(callerTimeoutMs)}`;
    return (timeout.total < callerTimeoutMs ? pass : fail)(times);
  },

  'no-fallback': ({ writtenFallback }) => {
    if (writtenFallback === undefined) return needs('the sources');
    return pass(
      writtenFallback === 'none' ? 'a fast, typed error was chosen' : `the module has a ${writtenFallback} fallback`,
    );
  },

  'no-bulkhead': ({ settings }) => pass(`at most ${showCount(settings.bulkhead.max, 'call')} run at once`),

  'shared-guard': () => needs('the sources, to see that this name stands for one upstream'),

  'no-alert': ({ writtenFallback }) =>
    writtenFallback === undefined ? needs('the alert rules') : pass('the alert rules fire when it opens'),

  'cannot-trip': ({ settings: { breaker }, profile }) => {
    if ('calls' in breaker.window) return pass('a count window fills at any rate');
    const held = Math.floor((verdictsPerSecond(profile).quiet * breaker.window.time) / 1000);
    const text = `in quiet traffic the window holds about ${showCount(held, 'call')}, and it needs ${breaker.minCalls}`;
    return (held < breaker.minCalls ? fail : pass)(text);
  },

  'unknown-key': () => pass('Switchgear refuses a key that it does not know'),
};

/** Runs every rule on one dependency's settings. */
export function checklist(subject: Subject): Check[] {
  return Object.entries(RULES).map(([rule, check]) => ({ rule, ...check(subject) }));
}
