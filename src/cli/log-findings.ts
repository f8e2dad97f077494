import { listed, quote } from '../config/fields.ts';
import { printable } from '../config/printable.ts';
import type { DependencyFindings, Findings } from '../report/findings.ts';
import { jsonReport } from '../report/json.ts';
import { plain } from '../report/paint.ts';
import { screenReport } from '../report/screen.ts';
import { terminalReport } from '../report/terminal.ts';
import type { Configuration, Target } from '../targets/target.ts';
import { showShare } from '../tuner/base/format.ts';
import type { Trace } from '../tuner/base/trace.ts';
import { describeEstimates } from '../tuner/explain/estimates.ts';
import type { LogOptions } from '../tuner/logs/log-format.ts';
import { readLogs } from '../tuner/logs/read-logs.ts';
import type { LogCoverage } from '../tuner/profile/one-instance.ts';
import { overallLatencyMs } from '../tuner/profile/profile.ts';
import { checkInput, type HistoryFlags, readMetrics } from './history-flags.ts';
import { type Terminal, UsageError, warn, withProgress } from './terminal.ts';

// The first and last steps of every command that reads logs.

/** The flags of every command that reads logs. */
export interface LogFlags extends LogOptions, LogCoverage, Omit<HistoryFlags, keyof LogOptions> {
  json?: boolean;
  verbose?: boolean;
  goodCallWeight?: number;
}

/** The dependencies that a command is to work on, as the logs have them. */
export interface Selection {
  readonly traces: ReadonlyMap<string, Trace>;
  readonly skipped: number;
}

/** Reads the logs or the metrics, says their warnings, and keeps the dependencies that the flags ask for. */
export async function select(paths: string[], flags: LogFlags, terminal: Terminal): Promise<Selection> {
  checkInput(paths, flags);
  const { prometheus } = flags;
  if (prometheus === undefined && paths.length === 0) throw new UsageError('give a log, or --prometheus URL');
  const { traces, skipped, warnings } = await withProgress(terminal, (show) => {
    const progress = (share: number): void => show('Reading', share);
    return prometheus === undefined ? readLogs(paths, flags, progress) : readMetrics(prometheus, flags, progress);
  });
  for (const warning of warnings) warn(terminal, warning);
  if (flags.dependency === undefined) return { traces, skipped };
  const trace = traces.get(flags.dependency);
  if (trace !== undefined) return { traces: new Map([[flags.dependency, trace]]), skipped };
  throw new UsageError(
    `--dependency ${quote(flags.dependency)} is not in the ${prometheus === undefined ? 'log' : 'history'}, which has ${listed(traces.keys())}; choose one, or name all its calls with --name`,
  );
}

/** Works on each dependency in turn under one progress bar, in which each takes the share of its calls. */
export function eachDependency<Result>(
  { traces }: Selection,
  terminal: Terminal,
  work: (name: string, logged: Trace, progress: (share: number) => void) => Result,
): Promise<Result[]> {
  const all = [...traces.values()].reduce((sum, { length }) => sum + length, 0);
  let done = 0;
  return withProgress(terminal, (show) =>
    [...traces].map(([name, logged]) => {
      const before = done;
      const progress = (share: number): void => show(printable(name), (before + share * logged.length) / all);
      done += logged.length;
      progress(0);
      return work(name, logged, progress);
    }),
  );
}

/**
 * Throws if a configuration has none of these dependencies, unless a patch may add them. Warns if it lacks some, and of
 * what its replay takes for granted.
 */
export function checkCoverage(
  { path, names: known, find }: Configuration,
  names: readonly string[],
  terminal: Terminal,
  mayAdd = false,
): void {
  const missing = names.filter((name) => find(name) === undefined);
  if (missing.length === names.length && !mayAdd) {
    const both = `it has ${listed(known) || 'none'} and the calls are to ${listed(missing)}`;
    throw new UsageError(`${path}: no dependency matches: ${both}; rename one, or name the calls with --name`);
  }
  const warnings = names.flatMap((name) => find(name)?.assumptions.map((each) => `${path}: ${name}: ${each}`) ?? []);
  if (missing.length > 0) warnings.unshift(`${path} has no settings to replay for ${listed(missing)}`);
  for (const warning of warnings) warn(terminal, warning);
}

/** Adds the figures that span all dependencies. */
export function findingsOf(
  dependencies: DependencyFindings[],
  { traces, skipped }: Selection,
  { defaults }: Target,
  flags: LogFlags,
): Findings {
  const sum = (figure: 'calls' | 'failures' | 'ignored'): number =>
    dependencies.reduce((total, { trace, profile }) => total + (trace ? profile[figure] : 0), 0);
  const only = dependencies.length === 1 ? dependencies[0] : undefined;
  const latencyMs = only?.profile.latencyMs ?? overallLatencyMs([...traces.values()]);
  const total = { calls: sum('calls'), failures: sum('failures'), ignored: sum('ignored'), latencyMs };
  // A log's own column of instances outranks `--instances`.
  const instances = [...traces.values()].some(({ instance }) => instance !== undefined) ? 1 : flags.instances;
  const estimates = [...traces.values()].flatMap(({ estimate }) => estimate ?? []);
  const resampling = traces.size === 0 ? undefined : describeCoverage({ ...flags, instances });
  const coverage = [describeEstimates(estimates), resampling].filter(Boolean).join(' ') || undefined;
  return { dependencies, total, skipped, goodCallWeight: flags.goodCallWeight ?? 1, defaults, coverage };
}

function describeCoverage({ instances = 1, sampleRate = 1 }: LogCoverage): string | undefined {
  if (instances === 1 && sampleRate === 1) return undefined;
  const held = `${sampleRate === 1 ? 'the' : `${showShare(sampleRate)} of the`} calls of ${instances === 1 ? 'one instance' : `${instances} instances`}`;
  const sampling = sampleRate === 1 ? '' : ' That takes the sampling to be blind to errors and latency.';
  return `The input holds ${held}. Rates, concurrency and replays are those of all the calls of one.${sampling}`;
}

/** Prints the findings in the form that the flags ask for. */
export function print(findings: Findings, { json, verbose }: LogFlags, terminal: Terminal): void {
  const report = json ? jsonReport : verbose ? terminalReport : screenReport;
  terminal.out(report(findings, terminal.paint ?? plain));
}
