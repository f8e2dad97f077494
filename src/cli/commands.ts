import { loadConfig } from '../config/load.ts';
import type { DependencyFindings } from '../report/findings.ts';
import { SWITCHGEAR } from '../tuner/engine.ts';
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
  print(findingsOf(dependencies, logs, flags), flags, terminal);
}

/** `switchgear replay`. */
export async function replayCommand(
  paths: string[],
  flags: LogFlags & { config: string },
  terminal: Terminal,
): Promise<void> {
  const config = loadConfig(flags.config);
  const logs = await select(paths, flags, terminal);
  checkCoverage(config, flags.config, [...logs.traces.keys()], terminal);
  const dependencies = await eachDependency(logs, terminal, (name, logged): DependencyFindings => {
    const { trace, profile } = oneInstance(logged, flags);
    const current = config.dependencies[name];
    if (current === undefined) return { name, trace, profile };
    const { timeout, breaker, bulkhead } = current;
    const replay = compare({ current, defaults: SWITCHGEAR.defaults(timeout) }, replayOn(trace));
    return { name, trace, profile, settings: { timeout, breaker, bulkhead }, replay };
  });
  print(findingsOf(dependencies, logs, flags), flags, terminal);
}
