import type { FixedSettings } from '../core/settings.ts';
import type { BreakerContext, BreakerFacts, ConfigFaults } from './breaker-facts.ts';
import { pass, runRules } from './rule.ts';
import { COMMON_RULES, CONFIG_RULES } from './rules.ts';
import { settingsFacts } from './settings-facts.ts';

/** What one rule found. If it was not checked, the text says what it would need. */
export interface Check {
  readonly rule: string;
  readonly result: 'pass' | 'fail' | 'not checked';
  readonly text: string;
  /** Set if the rule failed, and `lint` would call that an error. */
  readonly isError?: true;
}

/** The facts of what `tune` writes for any target: these settings, with a fallback and alert rules. */
export function writtenFacts(settings: FixedSettings, fallback: string, probesEarly: boolean): BreakerFacts {
  return {
    ...settingsFacts(settings),
    ...(probesEarly && { probesEarly, waitMs: { key: 'breaker.cooldown.max', value: settings.breaker.cooldown.max } }),
    clientErrors: pass('a 4xx is ignored, but for 408 and 429'),
    fallbacks: pass(fallback === 'none' ? 'a fast, typed error was chosen' : `the code has a ${fallback} fallback`),
    alerts: pass('the alert rules fire when it opens'),
  };
}

/** Runs the rules that apply to every target, and gives each rule's worst result. */
export function checklist(context: BreakerContext, { unknownKeys }: Pick<ConfigFaults, 'unknownKeys'>): Check[] {
  const results = [...runRules(COMMON_RULES, context), ...runRules(CONFIG_RULES, { unknownKeys, refusals: [] })];
  return [...Object.keys(COMMON_RULES), 'unknown-key'].map((rule) => {
    const own = results.filter((result) => result.rule === rule);
    const outcomes = own.map(({ outcome }) => outcome);
    const isError = own.some(
      ({ outcome, severity }) =>
        outcome.result === 'fail' && (outcome.severity ?? severity) === 'error' && outcome.unless === undefined,
    );
    const worst = ['fail', 'not checked', 'pass'].flatMap((kind) =>
      outcomes.filter(({ result }) => result === kind),
    )[0];
    const outcome = worst ?? pass('there is nothing of the kind');
    return {
      rule,
      result: outcome.result,
      text: outcome.result === 'not checked' ? `needs ${outcome.needs}` : outcome.text,
      ...(isError && { isError }),
    };
  });
}
