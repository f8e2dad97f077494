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
import { relaxed } from '../targets/resilience4j/config/property.ts';
import { RESILIENCE4J } from '../targets/resilience4j/engine.ts';
import { instanceName } from '../targets/resilience4j/outputs/index.ts';
import { BREAKER_RULES } from '../targets/resilience4j/sources/breaker-rules.ts';
import { springApplications } from '../targets/resilience4j/sources/project.ts';
import { SERVICE_RULES } from '../targets/resilience4j/sources/service-rules.ts';
import { isSwitchgearConfig, switchgearApplication } from '../targets/switchgear/application.ts';
import { SWITCHGEAR_RULES } from '../targets/switchgear/lint-rules.ts';
import { type Engine, SWITCHGEAR, seenBy } from '../tuner/plan/engine.ts';
import { oneInstance } from '../tuner/profile/one-instance.ts';
import { eachDependency, type LogFlags, select } from './log-findings.ts';
import { LintFailure, type Terminal, UsageError, warn } from './terminal.ts';

/** Every rule of every target. */
export const RULES: Rules<never> = {
  ...COMMON_RULES,
  ...CONFIG_RULES,
  ...BREAKER_RULES,
  ...SERVICE_RULES,
  ...SWITCHGEAR_RULES,
};

/** The flags of `lint`, with durations in milliseconds. */
interface LintFlags extends LogFlags {
  profile?: string[];
  log?: string[];
  callerTimeout?: number;
  recovery?: number;
  sarif?: boolean;
}

/** `switchgear lint`. */
export async function lintCommand(paths: string[], flags: LintFlags, terminal: Terminal): Promise<void> {
  const { files, notes } = projectFiles(paths);
  const alerts = readAlertRules(files);
  const own = files.filter(isSwitchgearConfig);
  const spring = await springApplications(
    files.filter((file) => !own.includes(file)),
    { profiles: flags.profile, alerts },
  );
  const applications = [...own.map(({ path }) => switchgearApplication(path, alerts)), ...spring.applications];
  const unread = [...notes, ...spring.notes];
  if (applications.length === 0) {
    for (const note of unread) warn(terminal, note);
    const wanted = "name a switchgear.yaml, a Spring configuration with resilience4j keys, or a project's folder";
    throw new UsageError(`found no breaker to check in ${listed(paths)}; ${wanted}`);
  }

  const traffic = await trafficOf(applications, flags, terminal);
  const linted = lint(
    applications,
    { traffic, callerTimeoutMs: flags.callerTimeout, recoveryMs: flags.recovery },
    Object.keys(RULES),
  );
  const report = { ...linted, notes: [...unread, ...linted.notes] };
  terminal.out(
    flags.sarif
      ? sarif(report, RULES, manifest.version)
      : flags.json
        ? lintJson(report)
        : lintText(report, terminal.paint),
  );
  if (report.findings.some(({ severity }) => severity === 'error')) throw new LintFailure();
}

/** Profiles the logged dependencies that have a breaker's name, in any spelling or as `tune` writes it. */
async function trafficOf(
  applications: readonly Application[],
  flags: LintFlags,
  terminal: Terminal,
): Promise<Evidence['traffic']> {
  if (flags.log === undefined) return () => undefined;
  const logs = await select(flags.log, flags, terminal);
  const logged = [...logs.traces.keys()];
  const nameInLog = (name: string): string | undefined => {
    const alike = logged.filter(
      (each) => instanceName(each) === name || (relaxed(each) !== '' && relaxed(each) === relaxed(name)),
    );
    return logged.includes(name) ? name : alike.length === 1 ? alike[0] : undefined;
  };
  const names = applications.flatMap(({ instances }) => instances.map(({ name }) => name));
  const matched = names.map(nameInLog);
  if (names.length > 0 && matched.every((name) => name === undefined)) {
    const both = `the configuration has ${listed(names)} and the log has ${listed(logged)}`;
    throw new UsageError(`no dependency matches: ${both}; rename one, or name the log's calls with --name`);
  }
  const traces = new Map([...logs.traces].filter(([name]) => matched.includes(name)));
  // One dependency may be guarded in both libraries, and only Switchgear's breakers see its keys.
  const traffic = new Map(
    await eachDependency({ ...logs, traces }, terminal, (name, trace) => {
      const engines = applications
        .filter(({ instances }) => instances.some((instance) => nameInLog(instance.name) === name))
        .map(engineOf);
      const seen = [...new Set(engines)].map((engine) => {
        const { profile } = oneInstance(seenBy(engine, trace), flags);
        return [engine, { profile, cooldownMs: trace.cooldownMs }] as const;
      });
      return [name, new Map(seen)] as const;
    }),
  );
  return (name, application) => traffic.get(nameInLog(name) ?? name)?.get(engineOf(application));
}

function engineOf({ readAs }: Application): Engine {
  return readAs === 'Switchgear' ? SWITCHGEAR : RESILIENCE4J;
}
