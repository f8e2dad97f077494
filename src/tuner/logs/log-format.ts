import type { Detail, Outcome } from '../../core/verdict.ts';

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
  operationColumn?: string | undefined;
  instanceColumn?: string | undefined;
  /** Reading only checks it against the instances that the log names. `oneInstance` applies it. */
  readonly instances?: number | undefined;
  name?: string | undefined;
  /** The user's own name for each of these names in the log. A `*` matches any text. */
  rename?: Readonly<Record<string, string>> | undefined;
  skipUnreadable?: boolean | undefined;
  logFormat?: string | undefined;
}

/** The value of `operationColumn`, `instanceColumn` or `statusColumn` that says to use none, even if the log has one. */
export const NO_COLUMN = 'none';

/** The options that apply only to tables. The other formats define their own columns and units. */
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
   * What to do about the row. `stray`: it is other output among the rows, so skip any number. `row`: skip it, unless
   * most rows are unreadable. `recurring`: stop if many rows have this fault, since skipping one kind of call would
   * bias every figure. `log`: stop at once.
   */
  readonly scope: 'stray' | 'row' | 'recurring' | 'log';

  constructor(why: string, scope: Unreadable['scope'] = 'row') {
    this.why = why;
    this.scope = scope;
  }
}

/** A kind of request that is no call to a dependency, and that the user should hear was left out. */
export class LeftOut {
  /** Completes the sentence "left out 3 ...". */
  readonly what: string;

  constructor(what: string) {
    this.what = what;
  }
}

/** A request that the proxy answered itself, without calling an upstream. */
export const NO_UPSTREAM: LeftOut = new LeftOut('of the requests, which went to no upstream');

/** A request that became a connection of another protocol, and so lasts for as long as that stays open. */
export const UPGRADED: LeftOut = new LeftOut(
  'of the requests, which opened a WebSocket or a tunnel and last as long as that',
);

/** A span that is no call, but may stand between a client span and the client spans beneath it. */
export class SpanLink {
  readonly id: string;
  /** Empty if the spans beneath this one are no part of any above it. */
  readonly parent: string;

  constructor(id: string, parent: string) {
    this.id = id;
    this.parent = parent;
  }
}

/** What it takes to tell whether a client span is a part of another. */
export interface SpanFacts {
  /** Ids are unique among all services and traces. */
  readonly id: string;
  readonly parent: string;
  /** What it called. Each is empty if the span doesn't say. */
  readonly address: string;
  readonly peer: string;
  readonly database: string;
  readonly urlPath: string;
  /** Whether its outcome comes from a status or a known error, and not from the error mark alone. */
  readonly hasVerdict: boolean;
}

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
  /** The raw status. If `--success` or `--failure` names it, that overrides `outcome`. */
  readonly status?: string | undefined;
  /** The gRPC status behind an HTTP status, if the log has one. `withGrpcStatus` applies it. */
  readonly grpcStatus?: string | undefined;
  /** Set on a failure whose gRPC status or error code means what a 429 does. */
  readonly throttled?: boolean | undefined;
  /** An HTTP method, a statement or an operation's name, whose first word may tell a read from a write. */
  readonly action?: string | undefined;
  readonly protocol?: 'http' | 'other' | undefined;
  /** Its operation, path, URL, request line or label, as the log has it. */
  readonly operation?: string | undefined;
  /** Set if `operation` is the very name that the program uses. */
  readonly ownOperation?: boolean | undefined;
  /** The caller's pod or process, never the upstream's. */
  readonly instance?: string | undefined;
  /** The fields that `--dependency-column` and the like can name. A table's reader applies those flags itself. */
  readonly fields?: Fields | undefined;
  /** If an open breaker refused the call, that breaker's `cooldown.initial`. */
  readonly cooldownMs?: number | undefined;
  /** Set if a ramp-up, the rate limit or `force` refused the call, which is no evidence that the dependency was failing. */
  readonly byPolicy?: boolean | undefined;
  /** What a recording says that the breaker was told of the call, where that is more than its outcome. */
  readonly detail?: Detail | undefined;
  /** The call's key, if it had a breaker for that key. */
  readonly key?: string | undefined;
  readonly span?: SpanFacts | undefined;
}

/** What a row turns out to be; `undefined` for one that is no request at all, such as a blank row. */
export type Reading = LoggedCall | Unreadable | LeftOut | SpanLink | undefined;

/** A `Reading`, or several calls if a proxy tried several servers for one request. */
export type Readings = Reading | LoggedCall[];

/** Whether a row turned out to be one call. */
export function isCall(readings: Readings): readings is LoggedCall {
  return readings !== undefined && 'outcome' in readings;
}

/** An open log file. */
export interface LogText {
  readonly path: string;
  /** The file's first part, to recognise it by. */
  readonly head: string;
  /** The whole text, from the start. Every line ends in a line feed, except perhaps the last. */
  readonly chunks: AsyncIterable<string>;
  /** Adds a warning for the user. Repeats of the same text are dropped. */
  warn(warning: string): void;
  /** Notes that a flag changed how the file is read. A flag that changes nothing in any file gets a warning. */
  flagMattered(flag: keyof LogOptions): void;
}

/**
 * Takes each row's reading. `unfinished` is set for a last row that was or may have been cut, and `writer` is the
 * pod or container that the line's prefix names.
 */
export type RowSink = (readings: Readings, line: number, unfinished: boolean, writer?: string) => void;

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
  /** How to get gRPC's status into this kind of log. */
  readonly grpcAdvice?: string;
  /**
   * Gives a reader if the text is in this format, and otherwise `undefined`. Throws a `LogError` if it is in this
   * format but lacks something essential, such as durations.
   */
  open(text: LogText, options: LogOptions): LogReader | undefined;
}

/** The longest row of a log, in characters. */
export const MAX_ROW_LENGTH = 1_000_000;
