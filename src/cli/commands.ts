import type { DependencyFindings } from '../report/findings.ts';
import { readConfiguration, TARGETS } from '../targets/targets.ts';
import { needlessLoss } from '../tuner/explain/check.ts';
import { noteOnHiddenOutages } from '../tuner/explain/notes.ts';
import { describeSelfTuning } from '../tuner/explain/self-tuning.ts';
import { forComparison, withKnownOutcomes } from '../tuner/incidents/known-outcomes.ts';
import { deriveRecovery } from '../tuner/incidents/recovery.ts';
import { seenBy } from '../tuner/plan/engine.ts';
import { oneInstance } from '../tuner/profile/one-instance.ts';
import { compare, replayOn } from '../tuner/search/recommend.ts';
import { checkCoverage, eachDependency, findingsOf, type LogFlags, print, select } from './log-findings.ts';
import { FailedCheck, type Terminal, UsageError, warn } from './terminal.ts';

/** `switchgear profile`. */
export async function profileCommand(paths: string[], flags: LogFlags, terminal: Terminal): Promise<void> {
  const logs = await select(paths, flags, terminal);
  const dependencies = await eachDependency(logs, terminal, (name, logged) => ({
    name,
    ...oneInstance(logged, flags),
  }));
  print(findingsOf(dependencies, logs, TARGETS[0], flags), { ...flags, verbose: true }, terminal);
}

/** `switchgear replay`. */
export async function replayCommand(
  paths: string[],
  flags: LogFlags & { config: string; profile?: string[]; check?: boolean; callerTimeout?: number },
  terminal: Terminal,
): Promise<void> {
  if (flags.callerTimeout !== undefined && !flags.check)
    throw new UsageError('--caller-timeout goes with --check; add that, or leave it out');
  const config = readConfiguration(flags.config, flags.profile);
  const logs = await select(paths, flags, terminal);
  checkCoverage(config, [...logs.traces.keys()], terminal);
  const warnings: string[] = [];
  const dependencies = await eachDependency(logs, terminal, (name, logged): DependencyFindings => {
    const { trace, profile, instances } = oneInstance(seenBy(config.target.engine, logged), flags);
    const current = config.find(name)?.settings;
    if (current === undefined) return { name, trace, profile, instances };
    const candidates = { current, defaults: config.target.engine.defaults(current.timeout) };
    const recoveryMs = deriveRecovery(profile.incidents, undefined, trace.cooldownMs).ms;
    const known = withKnownOutcomes(trace);
    const compared = forComparison(trace, known, profile.incidents, recoveryMs);
    const notes = noteOnHiddenOutages(known, compared, candidates, recoveryMs, flags.goodCallWeight);
    warnings.push(...notes.map((note) => `${name}: ${note}`));
    const replay = compare(candidates, replayOn(compared));
    const asJson = config.target === TARGETS[0] ? { settings: current } : {};
    const stated = { callerTimeoutMs: flags.callerTimeout, goodCallWeight: flags.goodCallWeight };
    const check = flags.check && { needlessLoss: needlessLoss(trace, profile, current, stated) };
    return { name, trace, profile, instances, asJson, replay, selfTuning: describeSelfTuning(current), ...check };
  });
  for (const warning of warnings) warn(terminal, warning);
  print(findingsOf(dependencies, logs, config.target, flags), flags, terminal);
  if (dependencies.some((each) => each.needlessLoss?.length)) throw new FailedCheck();
}
