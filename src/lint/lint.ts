import { readText } from '../config/yaml-file.ts';
import { deriveRecovery } from '../tuner/incidents/recovery.ts';
import type { Profile } from '../tuner/profile/profile.ts';
import type { Application, GuardedInstance } from './application.ts';
import { byPlace, type Finding, findingOf, merged } from './findings.ts';
import { knownValue, type NamedResult, runRules } from './rule.ts';
import { COMMON_RULES, CONFIG_RULES } from './rules.ts';
import { type Silences, silencesIn } from './silences.ts';

/** What `lint` knows from logs and flags, besides the project's files. */
export interface Evidence {
  /** What a log shows of an application's dependency with this name, and the cooldown that was in force then. */
  traffic(
    name: string,
    application: Application,
  ): { readonly profile: Profile; readonly cooldownMs?: number | undefined } | undefined;
  readonly callerTimeoutMs: number | undefined;
  readonly recoveryMs: number | undefined;
}

/** A rule that passed, or was not checked, for some breakers. */
export interface Unflagged {
  readonly rule: string;
  readonly instances: readonly string[];
}

/** All that `lint` has to say. */
export interface LintReport {
  readonly applications: readonly Application[];
  readonly findings: readonly Finding[];
  /** The findings that a `switchgear-ignore` comment silenced. */
  readonly silenced: readonly Finding[];
  readonly notChecked: readonly (Unflagged & { readonly needs: string })[];
  /** The rules that passed wherever they applied. */
  readonly passed: readonly Unflagged[];
  readonly notes: readonly string[];
}

/**
 * Runs the rules on each application. `ruleNames` lists every target's rules, to detect a misspelt name in a
 * `switchgear-ignore` comment.
 */
export function lint(
  applications: readonly Application[],
  evidence: Evidence,
  ruleNames: readonly string[],
): LintReport {
  const files = new Map<string, Silences>();
  const silencesOf = (file: string): Silences =>
    files.get(file) ?? (files.set(file, silencesIn(readText(file))).get(file) as Silences);
  const [findings, silenced]: [Finding[], Finding[]] = [[], []];
  const notChecked = new Map<string, Unflagged & { needs: string }>();
  const passed = new Map<string, Unflagged>();
  const withName = (earlier: Unflagged | undefined, name: string | undefined): string[] => [
    ...new Set([...(earlier?.instances ?? []), ...(name === undefined ? [] : [name])]),
  ];

  for (const application of applications) {
    const [shown, hidden]: [Finding[], Finding[]] = [[], []];
    const collect = ({ rule, severity, outcome }: NamedResult, own?: GuardedInstance): void => {
      const fault = outcome.result === 'fail' ? outcome : undefined;
      const name = fault?.instance ?? own?.name;
      if (outcome.result === 'pass')
        return void passed.set(rule, { rule, instances: withName(passed.get(rule), name) });
      const home = (own ?? application.instances.find((each) => each.name === name))?.at;
      const at = fault?.at ?? home ?? { file: application.file, line: 1 };
      const isSilenced = [at, home].some((each) => each !== undefined && silencesOf(each.file).covers(rule, each.line));
      if (outcome.result === 'fail') {
        const unless = outcome.unless ?? own?.doubt?.(rule, outcome);
        (isSilenced ? hidden : shown).push(findingOf(rule, severity, { ...outcome, unless }, at, name ?? null));
      } else if (!isSilenced) {
        const key = `${rule} ${outcome.needs}`;
        notChecked.set(key, { rule, needs: outcome.needs, instances: withName(notChecked.get(key), name) });
      }
    };
    for (const result of [...runRules(CONFIG_RULES, application), ...application.results]) collect(result);
    for (const instance of application.instances)
      for (const result of [...commonResults(instance, application, evidence), ...instance.results])
        collect(result, instance);
    findings.push(...merged(shown));
    silenced.push(...merged(hidden));
  }

  const misspelt = [...files].flatMap(([file, { comments }]) =>
    comments
      .filter(({ rules }) => rules.length === 0 || rules.some((rule) => !ruleNames.includes(rule)))
      .map(
        ({ line }) =>
          `${file}:${line}: this comment names something that is no rule; write switchgear-ignore RULE, RULE -- reason.`,
      ),
  );
  // Applications that share a file, such as a library's source, find the same things in it.
  const once = (all: readonly Finding[]): Finding[] =>
    [...new Map(all.map((each) => [JSON.stringify(each), each])).values()].sort(byPlace);
  const byRule = (a: Unflagged, b: Unflagged): number => ruleNames.indexOf(a.rule) - ruleNames.indexOf(b.rule);
  for (const { rule } of [...findings, ...silenced, ...notChecked.values()]) passed.delete(rule);
  return {
    applications,
    findings: once(findings),
    silenced: once(silenced),
    notChecked: [...notChecked.values()].sort(byRule),
    passed: [...passed.values()].sort(byRule),
    notes: [...new Set([...applications.flatMap(({ notes }) => notes), ...misspelt])],
  };
}

function commonResults(instance: GuardedInstance, application: Application, evidence: Evidence): NamedResult[] {
  const { profile, cooldownMs = knownValue(instance.facts.waitMs) } =
    evidence.traffic(instance.name, application) ?? {};
  return runRules(COMMON_RULES, {
    ...instance.facts,
    profile,
    recovery: deriveRecovery(profile?.incidents ?? [], evidence.recoveryMs, cooldownMs),
    callerTimeoutMs: evidence.callerTimeoutMs,
    others: application.instances
      .filter((other) => other !== instance)
      .map(({ name, facts }) => ({
        name,
        limitMs: facts.limitMs,
        profile: evidence.traffic(name, application)?.profile,
      })),
  });
}
