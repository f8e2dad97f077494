import manifest from '../../package.json' with { type: 'json' };
import { listed } from '../config/fields.ts';
import { readAlertRules } from '../lint/alert-rules.ts';
import type { Application } from '../lint/application.ts';
import { type Evidence, lint } from '../lint/lint.ts';
import { projectFiles } from '../lint/project-files.ts';
import type { Rules } from '../lint/rule.ts';
import { COMMON_RULES, CONFIG_RULES } from '../lint/rules.ts';
import { lintJson } from '../report/lint-json.ts';
import { lintText } from '../report/lint-text.ts';
import { sarif } from '../report/sarif.ts';
import type { Target } from '../targets/target.ts';
import { TARGETS } from '../targets/targets.ts';
import { seenBy } from '../tuner/plan/engine.ts';
import { oneInstance } from '../tuner/profile/one-instance.ts';
import { eachDependency, type LogFlags, select } from './log-findings.ts';
import { FailedCheck, type Terminal, UsageError, warn } from './terminal.ts';

/** Every lint rule, in the order that reports list them: the common ones first, and the default target's last. */
export async function allRules(): Promise<Rules<never>> {
  const ofTargets = await Promise.all(TARGETS.toReversed().map((target) => target.rules()));
  return Object.assign({}, COMMON_RULES, CONFIG_RULES, ...ofTargets);
}

/** The flags of `lint`, with durations in milliseconds. */
interface LintFlags extends LogFlags {
  profile?: string[];
  log?: string[];
  callerTimeout?: number;
  recovery?: number;
  sarif?: boolean;
  verbose?: boolean;
}

/** `switchgear lint`. */
export async function lintCommand(paths: string[], flags: LintFlags, terminal: Terminal): Promise<void> {
  const { targetOf, unread } = await discover(paths, flags.profile);
  const applications = [...targetOf.keys()];
  if (applications.length === 0) {
    for (const note of unread) warn(terminal, note);
    const wanted = "name a switchgear.yaml, a Spring configuration with resilience4j keys, or a project's folder";
    throw new UsageError(`found no breaker to check in ${listed(paths)}; ${wanted}`);
  }

  const rules = await allRules();
  const traffic = await trafficOf(targetOf, flags, terminal);
  const linted = lint(
    applications,
    { traffic, callerTimeoutMs: flags.callerTimeout, recoveryMs: flags.recovery },
    Object.keys(rules),
  );
  const report = { ...linted, notes: [...unread, ...linted.notes] };
  terminal.out(
    flags.sarif
      ? sarif(report, rules, manifest.version)
      : flags.json
        ? lintJson(report)
        : lintText(report, terminal.paint, flags.verbose),
  );
  if (report.findings.some(({ severity }) => severity === 'error')) throw new FailedCheck();
}

/** Asks each target in turn for its applications. A file that one takes as its configuration is hidden from the next. */
async function discover(
  paths: readonly string[],
  profiles: readonly string[] | undefined,
): Promise<{ targetOf: Map<Application, Target>; unread: string[] }> {
  const { files, notes: unread } = projectFiles(paths);
  const alerts = await readAlertRules(files);
  const targetOf = new Map<Application, Target>();
  for (const target of TARGETS) {
    const taken = new Set([...targetOf.keys()].map(({ file }) => file));
    const rest = files.filter(({ path }) => !taken.has(path));
    const { applications, notes } = await target.discover(rest, { profiles, alerts });
    for (const application of applications) targetOf.set(application, target);
    unread.push(...notes);
  }
  return { targetOf, unread };
}

/** Profiles the logged dependencies that have a breaker's name, in any spelling or as `tune` writes it. */
async function trafficOf(
  targetOf: ReadonlyMap<Application, Target>,
  flags: LintFlags,
  terminal: Terminal,
): Promise<Evidence['traffic']> {
  if (flags.log === undefined) return () => undefined;
  const logs = await select(flags.log, flags, terminal);
  const logged = [...logs.traces.keys()];
  const nameInLog = (name: string): string | undefined => {
    const alike = logged.filter((each) => TARGETS.some((target) => target.isSameName(each, name)));
    return logged.includes(name) ? name : alike.length === 1 ? alike[0] : undefined;
  };
  const names = [...targetOf.keys()].flatMap(({ instances }) => instances.map(({ name }) => name));
  const matched = names.map(nameInLog);
  if (names.length > 0 && matched.every((name) => name === undefined)) {
    const both = `the configuration has ${listed(names)} and the log has ${listed(logged)}`;
    throw new UsageError(`no dependency matches: ${both}; rename one, or name the log's calls with --name`);
  }
  const traces = new Map([...logs.traces].filter(([name]) => matched.includes(name)));
  // One dependency may be guarded in both libraries, and only Switchgear's breakers see its keys.
  const traffic = new Map(
    await eachDependency({ ...logs, traces }, terminal, (name, trace) => {
      const targets = [...targetOf]
        .filter(([{ instances }]) => instances.some((instance) => nameInLog(instance.name) === name))
        .map(([, target]) => target);
      const seen = [...new Set(targets)].map((target) => {
        const { profile } = oneInstance(seenBy(target.engine, trace), flags);
        return [target, { profile, cooldownMs: trace.cooldownMs }] as const;
      });
      return [name, new Map(seen)] as const;
    }),
  );
  return (name, application) => {
    const target = targetOf.get(application);
    return target && traffic.get(nameInLog(name) ?? name)?.get(target);
  };
}
