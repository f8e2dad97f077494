import type { DependencyFindings } from '../report/findings.ts';
import { readConfiguration, TARGETS } from '../targets/targets.ts';
import { seenBy } from '../tuner/engine.ts';
import { oneInstance } from '../tuner/one-instance.ts';
import { compare, replayOn } from '../tuner/recommend.ts';
import { checkCoverage, eachDependency, findingsOf, type LogFlags, print, select } from './log-findings.ts';
import type { Terminal } from './terminal.ts';

/** `switchgear profile`. */
export async function profileCommand(paths: string[], flags: LogFlags, terminal: Terminal): Promise<void> {
  const logs = await select(paths, flags, terminal);
  const dependencies = await eachDependency(logs, terminal, (name, logged) => ({
    name,
    ...oneInstance(logged, flags),
  }));
  print(findingsOf(dependencies, logs, TARGETS[0], flags), flags, terminal);
}

/** `switchgear replay`. */
export async function replayCommand(
  paths: string[],
  flags: LogFlags & { config: string; profile?: string[] },
  terminal: Terminal,
): Promise<void> {
  const config = readConfiguration(flags.config, flags.profile);
  const logs = await select(paths, flags, terminal);
  checkCoverage(config, [...logs.traces.keys()], terminal);
  const dependencies = await eachDependency(logs, terminal, (name, logged): DependencyFindings => {
    const { trace, profile } = oneInstance(seenBy(config.target.engine, logged), flags);
    const current = config.find(name)?.settings;
    if (current === undefined) return { name, trace, profile };
    const replay = compare({ current, defaults: config.target.engine.defaults(current.timeout) }, replayOn(trace));
    const asJson = config.target === TARGETS[0] ? { settings: current } : {};
    return { name, trace, profile, asJson, replay };
  });
  print(findingsOf(dependencies, logs, config.target, flags), flags, terminal);
}
