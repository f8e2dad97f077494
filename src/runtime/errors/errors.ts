import { formatDuration } from '../../config/duration.ts';

/** The `code` of each of Switchgear's errors. */
export type ErrorCode =
  | 'CIRCUIT_OPEN'
  | 'BULKHEAD_FULL'
  | 'TIMEOUT'
  | 'UPSTREAM_FAILED'
  | 'WRONG_ORIGIN'
  | 'CLOSED'
  | 'NOT_QUEUED'
  | 'WRITE_IN_DOUBT'
  | 'WRITE_REFUSED'
  | 'SECOND_WRITE';

/** Which limit ran out: one of the dependency's timeouts, or the caller's own deadline. */
export type TimeoutPhase = 'connect' | 'read' | 'total' | 'deadline';

/** `Error.stackTraceLimit` is read-only under `--frozen-intrinsics`. */
const LIMIT_IS_WRITABLE = Object.getOwnPropertyDescriptor(Error, 'stackTraceLimit')?.writable === true;
const BRAND = Symbol.for('switchgear.error');

/** The base of every error that Switchgear itself gives a caller. */
export class SwitchgearError extends Error {
  readonly code: ErrorCode;
  /** The name of the dependency that was called. */
  readonly dependency: string;

  constructor(code: ErrorCode, dependency: string, problem: string, options?: ErrorOptions) {
    // A stack trace would cost more than all the rest of a refusal, and would show only Switchgear's own frames.
    // With no limit at all, V8 doesn't even look at the stack, which is faster than a limit of 0.
    const { stackTraceLimit } = Error;
    if (LIMIT_IS_WRITABLE) Error.stackTraceLimit = undefined as never;
    const message = `${dependency}: ${problem}`;
    super(message, options);
    if (LIMIT_IS_WRITABLE) Error.stackTraceLimit = stackTraceLimit;
    this.stack = `${this.name}: ${message}`;
    this.code = code;
    this.dependency = dependency;
  }

  /** Lets `instanceof` hold when a program loads both the ESM and the CommonJS build. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    // biome-ignore lint/complexity/noThisInStatic: it must be the subclass on the right of `instanceof`
    const prototype: object = this.prototype;
    if (!Object.hasOwn(prototype, BRAND)) return Object.prototype.isPrototypeOf.call(prototype, value as object);
    const brand = (value as Record<symbol, unknown> | null | undefined)?.[BRAND];
    return prototype === SwitchgearError.prototype ? brand !== undefined : brand === Reflect.get(prototype, BRAND);
  }
}

/** Why a breaker refused a call, if it is not simply open. */
type Cause = 'forced-open' | 'ramp-up' | 'rate-limit';

/** The breaker refused the call, which was not sent. */
export class CircuitOpenError extends SwitchgearError {
  declare readonly code: 'CIRCUIT_OPEN';
  /**
   * What is left of the cooldown, or the time until the rate limit admits a call; 0 while the breaker is half-open or
   * ramping up.
   */
  readonly retryAfterMs: number;
  /** Set if a key's breaker refused the call. A key may be a user's data, so the message leaves it out. */
  declare readonly key: string | undefined;
  /** Set if one operation's breaker refused the call. */
  declare readonly operation: string | undefined;

  constructor(dependency: string, retryAfterMs: number, why?: Cause, key?: string, operation?: string) {
    const whose = operation === undefined ? 'the' : "this operation's";
    const circuit = `${key === undefined ? whose : "this key's"} circuit`;
    super('CIRCUIT_OPEN', dependency, `${circuit} ${describeRefusal(retryAfterMs, why)}`);
    this.retryAfterMs = retryAfterMs;
    if (key !== undefined) this.key = key;
    if (operation !== undefined) this.operation = operation;
  }
}

function describeRefusal(retryAfterMs: number, why: Cause | undefined): string {
  if (why === 'rate-limit') return `admits only the rate that the upstream accepts; try again in ${retryAfterMs} ms`;
  if (why === 'forced-open') return 'is forced open, until it is released';
  if (why === 'ramp-up') return 'has just closed and admits only some calls; try again shortly';
  if (retryAfterMs > 0) return `is open; try again in ${retryAfterMs} ms`;
  return 'is half-open and no probe is free; try again shortly';
}

/** The bulkhead had no slot for the call, which was not sent. */
export class BulkheadFullError extends SwitchgearError {
  declare readonly code: 'BULKHEAD_FULL';
  /** Set if slots were free, but this key already held its share of the bulkhead. */
  declare readonly key: string | undefined;

  /** `limit` is `bulkhead.max`, or the words for the limit that was reached. */
  constructor(dependency: string, limit: number | string, key?: string) {
    const problem = key === undefined ? 'the bulkhead is full' : 'this key holds its keys.share of the bulkhead';
    const detail = typeof limit === 'number' ? `bulkhead.max is ${limit}` : limit;
    super('BULKHEAD_FULL', dependency, `${problem} (${detail}); try again shortly`);
    if (key !== undefined) this.key = key;
  }
}

/** The call ran out of time. The upstream may still have acted on it. */
export class TimeoutError extends SwitchgearError {
  declare readonly code: 'TIMEOUT';
  readonly phase: TimeoutPhase;

  constructor(dependency: string, phase: TimeoutPhase, limitMs: number) {
    const limit = phase === 'deadline' ? "the caller's deadline" : `timeout.${phase}`;
    super('TIMEOUT', dependency, `timed out after ${formatDuration(Math.max(0, Math.round(limitMs)))} (${limit})`);
    this.phase = phase;
  }
}

/** Whether a text is the message of a `TimeoutError`. */
export function isTimeoutMessage(text: string): boolean {
  return /: timed out after [^()]+ \((?:timeout\.\w+|the caller's deadline)\)$/.test(text);
}

/** A fallback's cause when the work returned a value that counts as a failure, such as a 503 response. */
export class UpstreamFailedError extends SwitchgearError {
  declare readonly code: 'UPSTREAM_FAILED';
  readonly status: number | undefined;
  /** What the work returned. It is not enumerable, so logging the error doesn't log the response. */
  declare readonly value: unknown;

  constructor(dependency: string, status: number | undefined, value: unknown) {
    super(
      'UPSTREAM_FAILED',
      dependency,
      status === undefined ? 'the result counts as a failure' : `answered ${status}`,
    );
    this.status = status;
    Object.defineProperty(this, 'value', { value });
  }
}

/** A request named another origin than its dependency's, and was sent nowhere. */
export class WrongOriginError extends SwitchgearError {
  declare readonly code: 'WRONG_ORIGIN';

  constructor(dependency: string, own: string, asked: string) {
    super(
      'WRONG_ORIGIN',
      dependency,
      `serves only ${own}, not ${asked}; give that origin an httpDependency of its own`,
    );
  }
}

/** The call came after `close()`, and was not sent. */
export class ClosedError extends SwitchgearError {
  declare readonly code: 'CLOSED';

  constructor(dependency: string) {
    super('CLOSED', dependency, 'close() was called, so it takes no more calls');
  }
}

/** Sets the `name` of error classes, and marks them so that `instanceof` works across the ESM and CommonJS builds. */
export function brand(classes: Readonly<Record<string, { prototype: SwitchgearError }>>): void {
  for (const [name, { prototype }] of Object.entries(classes)) {
    Object.defineProperties(prototype, { name: { value: name, writable: true }, [BRAND]: { value: name } });
  }
}

brand({
  SwitchgearError,
  CircuitOpenError,
  BulkheadFullError,
  TimeoutError,
  UpstreamFailedError,
  WrongOriginError,
  ClosedError,
});
