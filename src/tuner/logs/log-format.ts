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
  logFormat?: string | undefined;
}

/** The options that say how to read a table's columns. Other formats say all that themselves. */
export const TABLE_OPTIONS: readonly (keyof LogOptions)[] = [
  'timeColumn',
  'timeUnit',
  'timeMarks',
  'dateOrder',
  'durationColumn',
  'durationUnit',
  'decimal',
  'statusColumn',
];

/** A log that can't be used. The message names the file, the cause and the way out. */
export class LogError extends Error {
  override readonly name: string = 'LogError';
}

/** Why a row can't be read. */
export class Unreadable {
  readonly why: string;
  /**
   * `stray`: other output among the rows; skip any amount. `row`: skip it, unless most rows are unreadable. `recurring`:
   * stop if it keeps happening, since skipping a kind of call would bend every figure. `log`: stop.
   */
  readonly scope: 'stray' | 'row' | 'recurring' | 'log';

  constructor(why: string, scope: Unreadable['scope'] = 'row') {
    this.why = why;
    this.scope = scope;
  }
}

/** A kind of request that is no call to a dependency, and that the user should hear was left out. */
export class LeftOut {
  /** It completes "left out 3 ...". */
  readonly what: string;

  constructor(what: string) {
    this.what = what;
  }
}

/** A proxy's request that it answered itself. */
export const NO_UPSTREAM: LeftOut = new LeftOut('of the requests, which went to no upstream');

/** A row's values by name. */
export type Fields = Readonly<Record<string, unknown>>;

/** One call of a log. */
export interface LoggedCall {
  readonly dependency: string;
  /** Its start, unless `endSecond` is set. */
  readonly timeMs: number;
  /** Set where the time is the whole second in which the call ended. */
  readonly endSecond?: boolean | undefined;
  readonly durationMs: number;
  readonly outcome: Outcome;
  /** The status that `--success` and `--failure` may overrule the outcome by. */
  readonly status?: string | undefined;
  /** An HTTP method, a statement or an operation's name, whose first word may tell a read from a write. */
  readonly action?: string | undefined;
  readonly protocol?: 'http' | 'other' | undefined;
  /** What `--dependency-column` chooses from. A table has none, as it has chosen by its headings. */
  readonly fields?: Fields | undefined;
  /** If a breaker refused it: that breaker's first cooldown. */
  readonly cooldownMs?: number | undefined;
  /** Set on a refusal that is no sign of trouble. */
  readonly byRampOrForce?: boolean | undefined;
  /** Set where it had a breaker of its key's own. */
  readonly key?: string | undefined;
}

/** What a row turns out to be; `undefined` for one that is no request at all, such as a blank row. */
export type Reading = LoggedCall | Unreadable | LeftOut | undefined;

/** The same, or the several calls of a proxy that tried several servers. */
export type Readings = Reading | LoggedCall[];

/** An open log file. */
export interface LogText {
  readonly path: string;
  /** The file's first part, to recognise it by. */
  readonly head: string;
  /** All of its text, from the start. Every line ends in a line feed, but for an unfinished last one. */
  readonly chunks: AsyncIterable<string>;
  /** Tells the user something, once however often it is said. */
  warn(warning: string): void;
}

/** Takes each row's reading. `unfinished` is set for a last line that may have been cut. */
export type RowSink = (readings: Readings, line: number, unfinished: boolean) => void;

/** Streams one log's rows to a sink. */
export type LogReader = (sink: RowSink) => Promise<void>;

/** One kind of log. */
export interface LogFormat {
  readonly name: string;
  /** Set where names come from code, so that two spellings are two dependencies. */
  readonly exactNames?: boolean;
  /** Set where the user may say how to read its columns, with `TABLE_OPTIONS`. */
  readonly isTable?: boolean;
  /** What to say of a file with no calls in it. */
  readonly whenEmpty?: string;
  /** The reader of this text, or `undefined` if it is not of this format. It throws for one that lacks what is needed. */
  open(text: LogText, options: LogOptions): LogReader | undefined;
}

/** The longest row of a log, in characters. */
export const MAX_ROW_LENGTH = 1_000_000;
