import type { Settings } from '../core/settings.ts';
import type { Profile } from '../tuner/profile.ts';
import type { Recovery } from '../tuner/recovery.ts';
import type { Situation } from './guard.ts';
import { pass, runRules } from './outcome.ts';
import { GUARD_RULES, SPELLING_RULES } from './rules.ts';
import { switchgearGuard } from './switchgear-guard.ts';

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

/** Runs every rule on one dependency's settings. */
export function checklist({ settings, writtenFallback, others, ...around }: Subject): Check[] {
  return checksOf({
    ...switchgearGuard(settings),
    ...around,
    ...(around.probesEarly && { waitMs: { key: 'breaker.cooldown.max', value: settings.breaker.cooldown.max } }),
    ...(writtenFallback !== undefined && {
      clientErrors: pass('a 4xx is ignored, but for 408 and 429'),
      fallbacks: pass(
        writtenFallback === 'none' ? 'a fast, typed error was chosen' : `the module has a ${writtenFallback} fallback`,
      ),
      alerts: pass('the alert rules fire when it opens'),
    }),
    others: others.map(({ name, profile, settings: theirs }) => ({
      name,
      profile,
      limitMs: switchgearGuard(theirs).limitMs,
    })),
  });
}

/** The same for a guard of any target, whose configuration has been read without fault. */
export function checksOf(situation: Situation): Check[] {
  const results = [...runRules(GUARD_RULES, situation), ...runRules(SPELLING_RULES, { unknownKeys: [], refusals: [] })];
  return results.map(({ rule, outcome }) => ({
    rule,
    result: outcome.result,
    text: outcome.result === 'not checked' ? `needs ${outcome.needs}` : outcome.text,
  }));
}
