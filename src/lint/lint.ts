import { readText } from '../config/yaml-file.ts';
import { deriveRecovery } from '../tuner/incidents/recovery.ts';
import type { Profile } from '../tuner/profile/profile.ts';
import type { Application, GuardedInstance } from './application.ts';
import { knownValue, type NamedResult, type Place, runRules, type Severity } from './rule.ts';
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

/** One fault at one line. */
export interface Finding extends Place {
  readonly rule: string;
  readonly severity: Severity;
  /** The breaker's name; `null` if the finding is not about one breaker. */
  readonly instance: string | null;
  /** What is wrong, and its consequence. */
  readonly message: string;
  readonly fix: string;
}

/** All that `lint` has to say. */
export interface LintReport {
  readonly applications: readonly Application[];
  readonly findings: readonly Finding[];
  /** The findings that a `switchgear-ignore` comment silenced. */
  readonly silenced: readonly Finding[];
  readonly notChecked: readonly {
    readonly rule: string;
    readonly needs: string;
    readonly instances: readonly string[];
  }[];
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
  const [findings, silenced] = [new Map<string, Finding>(), new Map<string, Finding>()];
  const notChecked = new Map<string, { rule: string; needs: string; instances: string[] }>();

  for (const application of applications) {
    const collect = ({ rule, severity, outcome }: NamedResult, own?: GuardedInstance): void => {
      if (outcome.result === 'pass') return;
      const name = (outcome.result === 'fail' ? outcome.instance : undefined) ?? own?.name;
      const home = (own ?? application.instances.find((each) => each.name === name))?.at;
      const { file, line } = (outcome.result === 'fail' ? outcome.at : undefined) ??
        home ?? { file: application.file, line: 1 };
      const isSilenced = [{ file, line }, home].some(
        (at) => at !== undefined && silencesOf(at.file).covers(rule, at.line),
      );
      if (outcome.result === 'fail') {
        const [message, fix] = [sentence(`${outcome.text}, so ${outcome.so}`), sentence(outcome.fix)];
        const finding = {
          rule,
          severity: outcome.severity ?? severity,
          file,
          line,
          instance: name ?? null,
          message,
          fix,
        };
        (isSilenced ? silenced : findings).set(JSON.stringify(finding), finding);
      } else if (!isSilenced) {
        const key = `${rule} ${outcome.needs}`;
        const instances = new Set([...(notChecked.get(key)?.instances ?? []), ...(name === undefined ? [] : [name])]);
        notChecked.set(key, { rule, needs: outcome.needs, instances: [...instances] });
      }
    };
    for (const result of [...runRules(CONFIG_RULES, application), ...application.results]) collect(result);
    for (const instance of application.instances)
      for (const result of [...commonResults(instance, application, evidence), ...instance.results])
        collect(result, instance);
  }

  const misspelt = [...files].flatMap(([file, { comments }]) =>
    comments
      .filter(({ rules }) => rules.length === 0 || rules.some((rule) => !ruleNames.includes(rule)))
      .map(
        ({ line }) =>
          `${file}:${line}: this comment names something that is no rule; write switchgear-ignore RULE, RULE -- reason.`,
      ),
  );
  const byPlace = (a: Finding, b: Finding): number => a.file.localeCompare(b.file, 'en') || a.line - b.line;
  return {
    applications,
    findings: [...findings.values()].sort(byPlace),
    silenced: [...silenced.values()].sort(byPlace),
    notChecked: [...notChecked.values()].sort((a, b) => ruleNames.indexOf(a.rule) - ruleNames.indexOf(b.rule)),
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

/**
 * Capitalises a clause and ends it with a full stop. A first word that is a key, such as `slidingWindowSize`, keeps its
 * case.
 */
function sentence(clause: string): string {
  return `${clause.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase())}.`;
}
