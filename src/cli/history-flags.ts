import type { Command } from 'commander';
import type { HistoryOptions } from '../tuner/history/options.ts';
import { readHistory } from '../tuner/history/read-history.ts';
import type { LogOptions } from '../tuner/logs/log-format.ts';
import type { Logs } from '../tuner/logs/read-logs.ts';
import { duration, text } from './flag-values.ts';
import { UsageError } from './terminal.ts';

/** The flags that read a service's calls from its metrics. */
export interface HistoryFlags extends HistoryOptions {
  prometheus?: string;
}

const FOR_METRICS = [
  ...['since', 'from', 'to', 'match', 'counter', 'histogram', 'prometheusTimeout'],
  ...['dependencyLabel', 'statusLabel', 'operationLabel', 'instanceLabel'],
];
const FOR_LOGS = [
  ...['timeColumn', 'timeUnit', 'timeMarks', 'dateOrder', 'durationColumn', 'decimal', 'logFormat', 'skipUnreadable'],
  ...['dependencyColumn', 'statusColumn', 'operationColumn', 'instanceColumn', 'sampleRate'],
];

/** Adds `--prometheus`, and the flags that go with it. */
export function addHistoryFlags(command: Command): Command {
  const about =
    'read metrics from this server in place of a log; it gets PROMETHEUS_TOKEN, or PROMETHEUS_USERNAME and ' +
    'PROMETHEUS_PASSWORD, and PROMETHEUS_TENANT, each from the environment or from the file that NAME_FILE names';
  return (
    command
      .optionsGroup('Reading Prometheus:')
      // The address may hold a password, which commander would print if a parser refused it.
      .option('--prometheus <url>', about)
      .option('--since <length>', 'how far back to read, such as 12h; 7d unless given', text)
      .option('--from <time>', 'where to start instead, such as 2025-03-14T09:00:00Z', text)
      .option('--to <time>', 'where to end; now unless given', text)
      .option(
        '--match <label=value>',
        'only the series with this label; repeatable, and also !=, =~ or !~',
        (value, earlier: string[] = []) => [...earlier, text(value)],
      )
      .option('--counter <metric>', 'the counter of calls, to choose among known ones or to name your own', text)
      .option('--histogram <metric>', 'the same for the histogram of their durations', text)
      .option('--dependency-label <label>', 'the label that names the dependency', text)
      .option('--status-label <label>', 'the label with the status or result, or none if all succeeded', text)
      .option('--operation-label <label>', 'the label with the operation or path, or none', text)
      .option('--instance-label <label>', "the label that names the caller's pod or process, or none", text)
      .option('--prometheus-timeout <duration>', 'how long to wait for each answer; 30s unless given', duration)
  );
}

/** Throws unless the arguments give either logs or a server, with only the flags that are for it. */
export function checkInput(paths: readonly string[], flags: HistoryFlags & LogOptions): void {
  // The address is not shown, since it may hold a password.
  if (paths.some((path) => /^https?:\/\//i.test(path)))
    throw new UsageError('a log must be a file; for a Prometheus server, put --prometheus before its address');
  const isForMetrics = flags.prometheus !== undefined;
  if (isForMetrics && paths.length > 0)
    throw new UsageError('--prometheus stands in for a log; give only one of the two');
  const given: Readonly<Record<string, unknown>> = { ...flags };
  const idle = (isForMetrics ? FOR_LOGS : FOR_METRICS).find((option) => given[option] !== undefined);
  if (idle === undefined) return;
  if (!isForMetrics) throw new UsageError(`${flagOf(idle)} goes with --prometheus URL; add that, or leave it out`);
  const instead = FOR_METRICS.find((option) => option === idle.replace(/Column$/, 'Label'));
  throw new UsageError(
    `${flagOf(idle)} is about a log; ${instead ? `for metrics, give ${flagOf(instead)}` : 'leave it out'}`,
  );
}

/** Reads the metrics that the flags ask for, and adds a warning for each flag that changed nothing. */
export async function readMetrics(
  address: string,
  flags: HistoryFlags & LogOptions,
  progress: (share: number) => void,
): Promise<Logs> {
  const logs = await readHistory(address, flags, progress);
  const warnings = [...logs.warnings];
  if (flags.instances !== undefined && [...logs.traces.values()].some(({ instance }) => instance !== undefined))
    warnings.push('--instances is not used, since the metrics tell the instances apart');
  return { ...logs, warnings };
}

function flagOf(option: string): string {
  return `--${option.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}
