import type { LogOptions } from '../logs/log-format.ts';

/** What to read from Prometheus. Each is the command's flag of the same name. */
export interface HistoryOptions extends Pick<LogOptions, 'name' | 'rename' | 'success' | 'failure' | 'durationUnit'> {
  /** How far back to read from `to`, such as `7d`, which is the default. */
  readonly since?: string | undefined;
  /** A date and time, in UTC if it has no zone, or an epoch time. */
  readonly from?: string | undefined;
  /** The same; by default, now. */
  readonly to?: string | undefined;
  /** Label matchers, such as `job=shop` or `namespace=~"prod-.*"`. */
  readonly match?: readonly string[] | undefined;
  /** The only dependency to read. */
  readonly dependency?: string | undefined;
  /** The counter of calls. */
  readonly counter?: string | undefined;
  /** The histogram or summary of their durations, without `_bucket`. */
  readonly histogram?: string | undefined;
  readonly dependencyLabel?: string | undefined;
  readonly statusLabel?: string | undefined;
  readonly operationLabel?: string | undefined;
  readonly instanceLabel?: string | undefined;
  /** How long to wait for each answer, in milliseconds. */
  readonly prometheusTimeout?: number | undefined;
}

/** A span of time in epoch milliseconds, which includes its end and not its start. */
export interface Span {
  readonly fromMs: number;
  readonly toMs: number;
}
