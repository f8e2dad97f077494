import type { FixedSettings } from '../core/settings.ts';
import type { BreakerContext, BreakerFacts, ConfigFaults } from './breaker-facts.ts';
import { lacking, needs, pass, runRules } from './rule.ts';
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

/** The files that `tune` keeps because someone has edited them, so that it no longer knows what they do. */
export interface EditedFiles {
  readonly code: boolean;
  readonly alerts: boolean;
}

/** The facts of what `tune` writes for any target: these settings, with a fallback and alert rules. */
export function writtenFacts(
  settings: FixedSettings,
  fallback: string,
  probesEarly: boolean,
  edited: EditedFiles,
): BreakerFacts {
  const code = edited.code ? 'a look at the edited code' : undefined;
  return {
    ...settingsFacts(settings),
    ...(probesEarly && { probesEarly, waitMs: { key: 'breaker.cooldown.max', value: settings.breaker.cooldown.max } }),
    clientErrors: lacking(code, pass('a 4xx is ignored, but for 408 and 429')),
    fallbacks: lacking(
      code,
      pass(fallback === 'none' ? 'a fast, typed error was chosen' : `the code has a ${fallback} fallback`),
    ),
    alerts: edited.alerts ? needs('a look at the edited alert rules') : pass('the alert rules fire when it opens'),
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
    const outcome = worst ?? needs('a look at the code');
    // `tune` takes its logs with no flag.
    return {
      rule,
      result: outcome.result,
      text: outcome.result === 'not checked' ? `needs ${outcome.needs.replace(' (--log)', '')}` : outcome.text,
      ...(isError && { isError }),
    };
  });
}
