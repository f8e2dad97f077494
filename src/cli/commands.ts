import { listed, quote } from '../config/fields.ts';
import { CONFIG_FILE, type Config, loadConfig } from '../config/load.ts';
import { printable } from '../config/printable.ts';
import type { DependencyFindings, Findings } from '../report/findings.ts';
import { jsonReport } from '../report/json.ts';
import { terminalReport } from '../report/terminal.ts';
import type { LogOptions } from '../tuner/logs/log-format.ts';
import { readLogs } from '../tuner/logs/read-logs.ts';
import { overallLatencyMs, profile } from '../tuner/profile.ts';
import { replay } from '../tuner/replay.ts';
import type { Trace } from '../tuner/trace.ts';
import { baselines, type Tuning, tune } from '../tuner/tune.ts';
import { type Terminal, UsageError } from './terminal.ts';
import { checkChoices, checkReplaceable, type OutputFlags, writeOutputs } from './tune-outputs.ts';

/** The flags of every command that reads logs. */
export interface LogFlags extends LogOptions {
  dependency?: string;
  json?: boolean;
}

/** The flags of `tune`, with durations in milliseconds. */
export interface TuneFlags extends LogFlags, OutputFlags {
  out?: string | undefined;
  current?: string;
  callerTimeout?: number;
  recovery?: number;
}

interface Selection {
  readonly traces: ReadonlyMap<string, Trace>;
  readonly skipped: number;
}

/** `switchgear profile`. */
export async function profileCommand(paths: string[], flags: LogFlags, terminal: Terminal): Promise<void> {
  const logs = await select(paths, flags, terminal);
  const dependencies = [...logs.traces].map(([name, trace]) => ({ name, profile: profile(trace) }));
  print(dependencies, logs, flags, terminal);
}

/** `switchgear replay`. */
export async function replayCommand(
  paths: string[],
  flags: LogFlags & { config: string },
  terminal: Terminal,
): Promise<void> {
  const config = loadConfig(flags.config);
  const logs = await select(paths, flags, terminal);
  checkCoverage(config, flags.config, logs, terminal);
  const dependencies = [...logs.traces].map(([name, trace]): DependencyFindings => {
    const configured = config.dependencies[name];
    if (configured === undefined) return { name, profile: profile(trace) };
    const { timeout, breaker, bulkhead } = configured;
    const results = { current: replay(trace, configured), ...baselines(trace, timeout) };
    return { name, profile: profile(trace), settings: { timeout, breaker, bulkhead }, replay: results };
  });
  print(dependencies, logs, flags, terminal);
}

/** `switchgear tune`. */
export async function tuneCommand(paths: string[], flags: TuneFlags, terminal: Terminal): Promise<void> {
  const { out } = flags;
  const current = flags.current === undefined ? undefined : loadConfig(flags.current);
  const logs = await select(paths, flags, terminal);
  if (current !== undefined) checkCoverage(current, flags.current ?? '', logs, terminal);
  checkChoices(flags, out, [...logs.traces.keys()]);
  const replaced = out === undefined || flags.force ? undefined : checkReplaceable(out, [...logs.traces.keys()]);

  const tunings = new Map<string, Tuning>();
  const dependencies = [...logs.traces].map(([name, trace]): DependencyFindings => {
    if (logs.traces.size > 1)
      terminal.progress?.(`Tuning ${printable(name)} (${tunings.size + 1} of ${logs.traces.size})`);
    const measured = profile(trace);
    const tuning = tune(trace, measured, { callerTimeoutMs: flags.callerTimeout, recoveryMs: flags.recovery });
    const configured = current?.dependencies[name];
    tunings.set(name, tuning);
    const results = { ...tuning.replay, ...(configured && { current: replay(trace, configured) }) };
    return { name, profile: measured, tuning, settings: tuning.settings, replay: results };
  });

  const earlier = (name: string): object => ({ ...replaced?.dependencies[name], ...current?.dependencies[name] });
  const written = out === undefined ? undefined : writeOutputs(out, tunings, earlier, flags);
  print(dependencies, logs, flags, terminal);
  if (written !== undefined) terminal.err(written);
  else if (!flags.json) terminal.err(`Add --out DIR to write ${CONFIG_FILE}, a fallback, alert rules and a test.`);
}

async function select(paths: string[], flags: LogFlags, terminal: Terminal): Promise<Selection> {
  const { traces, skipped, warnings } = await readLogs(paths, flags);
  for (const warning of warnings) terminal.err(`warning: ${printable(warning)}`);
  if (flags.dependency === undefined) return { traces, skipped };
  const trace = traces.get(flags.dependency);
  if (trace !== undefined) return { traces: new Map([[flags.dependency, trace]]), skipped };
  throw new UsageError(
    `--dependency ${quote(flags.dependency)} is not in the log, which has ${listed(traces.keys())}; choose one, or name all its calls with --name`,
  );
}

function checkCoverage(config: Config, path: string, { traces }: Selection, terminal: Terminal): void {
  const missing = [...traces.keys()].filter((name) => config.dependencies[name] === undefined);
  if (missing.length === traces.size) {
    const names = `it has ${listed(Object.keys(config.dependencies))} and the log has ${listed(missing)}`;
    throw new UsageError(`${path}: no dependency matches: ${names}; rename one, or name the log's calls with --name`);
  }
  if (missing.length > 0) terminal.err(printable(`warning: ${path} has no settings to replay for ${listed(missing)}`));
}

function print(
  dependencies: DependencyFindings[],
  { traces, skipped }: Selection,
  flags: LogFlags,
  terminal: Terminal,
): void {
  const sum = (figure: 'calls' | 'failures' | 'ignored'): number =>
    dependencies.reduce((total, { profile }) => total + profile[figure], 0);
  const only = dependencies.length === 1 ? dependencies[0] : undefined;
  const latencyMs = only?.profile.latencyMs ?? overallLatencyMs([...traces.values()]);
  const total = { calls: sum('calls'), failures: sum('failures'), ignored: sum('ignored'), latencyMs };
  const findings: Findings = { dependencies, total, skipped };
  terminal.out(flags.json ? jsonReport(findings) : terminalReport(findings));
}
