import type { Outcome } from '../../core/verdict.ts';

/** Units that a time or a duration may be in, as milliseconds. */
export const UNIT_MS = { s: 1000, ms: 1, us: 1e-3, ns: 1e-6 } as const;

/** A unit of time. */
export type Unit = keyof typeof UNIT_MS;

/** What the user says about a log that the log doesn't say itself. Each is the command's flag of the same name. */
export interface LogOptions {
  timeColumn?: string | undefined;
  timeUnit?: Unit | undefined;
  timeMarks?: 'start' | 'end' | undefined;
  dateOrder?: 'dmy' | 'mdy' | 'ymd' | undefined;
  durationColumn?: string | undefined;
  durationUnit?: Unit | undefined;
  decimal?: 'point' | 'comma' | undefined;
  statusColumn?: string | undefined;
  success?: readonly string[] | undefined;
  failure?: readonly string[] | undefined;
  dependencyColumn?: string | undefined;
  name?: string | undefined;
  skipUnreadable?: boolean | undefined;
}

/** A log that can't be used. The message names the file, the cause and the way out. */
export class LogError extends Error {
  override readonly name: string = 'LogError';
}

/** Why a row can't be read. */
export class Unreadable {
  readonly why: string;
  /** `row`: skip it. `recurring`: stop if it keeps happening, since skipping a kind of call would bend every figure. `log`: stop. */
  readonly scope: 'row' | 'recurring' | 'log';

  constructor(why: string, scope: Unreadable['scope'] = 'row') {
    this.why = why;
    this.scope = scope;
  }
}

/** One call of a log. */
export interface LoggedCall {
  readonly dependency: string;
  /** Its start, unless `timeMarks` says that the log has ends. */
  readonly startMs: number;
  readonly durationMs: number;
  readonly outcome: Outcome;
  /** If a breaker refused it: that breaker's first cooldown. */
  readonly cooldownMs?: number | undefined;
}

/** What a row turns out to be; `undefined` for one that is no call, such as a blank row. */
export type Reading = LoggedCall | Unreadable | undefined;

/** An open log file. */
export interface LogText {
  readonly path: string;
  /** The file's first part, to recognise it by. */
  readonly head: string;
  /** All of its text, from the start. Every line ends in a line feed, but for an unfinished last one. */
  readonly chunks: AsyncIterable<string>;
}

/** Takes each row's reading. `unfinished` is set for a last line that may have been cut. */
export type RowSink = (reading: Reading, line: number, unfinished: boolean) => void;

/** Streams one log's rows to a sink. */
export type LogReader = (sink: RowSink) => Promise<void>;

/** One kind of log. */
export interface LogFormat {
  readonly name: string;
  /** Set where names come from code, so that two spellings are two dependencies. */
  readonly exactNames?: boolean;
  /** The reader of this text, or `undefined` if it is not of this format. */
  open(text: LogText, options: LogOptions): LogReader | undefined;
}

/** The longest row of a log, in characters. */
export const MAX_ROW_LENGTH = 1_000_000;
