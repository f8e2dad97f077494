import { type Duration, parseDuration } from '../../config/duration.ts';
import { quote } from '../../config/fields.ts';
import { MAX_KEY_LENGTH } from '../../config/schema.ts';
import { isThenable } from '../platform/within.ts';
import type { Default } from './default-fallback.ts';
import { isStrategy } from './strategy.ts';

/** The caller's own limits on a call. */
export interface CallerLimits {
  /** Cancels the call, which then rejects with the signal's reason. */
  signal?: AbortSignal | null | undefined;
  /** When the caller needs an answer: a duration from now, a `Date`, or a time like `Date.now() + 200`. */
  deadline?: Duration | Date | undefined;
}

/** The options of one call. */
export interface CallOptions<Fallback = never> extends CallerLimits {
  /** Answers in place of a call that failed, timed out or was refused: a value, or a function of the cause. */
  fallback?: Default<[], Fallback> | undefined;
  /** Names the call site in events and recordings. */
  operation?: string | undefined;
  /** Gives the call to the breaker of one host, shard or tenant, in place of the dependency's own. */
  key?: Key | undefined;
  /** Declares that running the work twice is safe, so that it may be retried after any failure. */
  idempotent?: boolean | undefined;
}

/** What tells one of a dependency's breakers from another. A number and its text are the same key. */
export type Key = string | number | bigint;

/** As a duration this would be over 30 years, so a number above it can only be an epoch time. */
const EPOCH_FROM_MS = 1e12;

/** Throws for options that would otherwise fail later, with a slot taken or in the middle of an outage. */
export function checkOptionsOfCall(dependency: string, options: CallOptions<unknown>): void {
  const { fallback, operation, idempotent } = options;
  for (const name in options) {
    if (!isOptionOfCall(name)) {
      const known = 'fallback, signal, deadline, operation, key or idempotent';
      throw new TypeError(`${dependency}: ${quote(name)} is not an option of a call; use ${known}`);
    }
  }
  if (typeof fallback === 'object') checkFallbackValue(dependency, fallback);
  checkLimits(dependency, options);
  if (operation !== undefined && typeof operation !== 'string') {
    throw new TypeError(`${dependency}: operation is ${quote(operation)}; give a name, such as 'price'`);
  }
  if (idempotent !== undefined && typeof idempotent !== 'boolean') {
    throw new TypeError(`${dependency}: idempotent is ${quote(idempotent)}; give true or false`);
  }
}

// Comparisons are several times as fast as a set.
function isOptionOfCall(name: string): boolean {
  return (
    name === 'fallback' ||
    name === 'signal' ||
    name === 'deadline' ||
    name === 'operation' ||
    name === 'key' ||
    name === 'idempotent'
  );
}

/** A key as it is kept. */
export function keyOf(dependency: string, key: unknown): string {
  const text = typeof key === 'number' || typeof key === 'bigint' ? String(key) : key;
  if (typeof text === 'string' && text.length <= MAX_KEY_LENGTH) return text;
  throw new TypeError(
    `${dependency}: key is ${quote(key)}; give a number, or text of up to ${MAX_KEY_LENGTH} characters`,
  );
}

/** Throws for a signal that is none. A deadline is checked as it is read. */
export function checkLimits(dependency: string, { signal }: CallerLimits): void {
  if (signal != null && (typeof signal.addEventListener !== 'function' || typeof signal.aborted !== 'boolean')) {
    throw new TypeError(`${dependency}: signal is ${quote(signal)}; give an AbortSignal, such as controller.signal`);
  }
}

function checkFallbackValue(dependency: string, fallback: unknown): void {
  if (isStrategy(fallback)) {
    throw new TypeError(
      `${dependency}: stale, queue and reconcile need a name and arguments; give them to operation()`,
    );
  }
  if (isThenable(fallback)) {
    throw new TypeError(`${dependency}: fallback is a promise, so it has run already; give a function that starts it`);
  }
}

/** Throws for work that is no function, such as a promise that has already started. */
export function checkWork(dependency: string, work: unknown): void {
  if (typeof work !== 'function') {
    throw new TypeError(`${dependency}: the work is not a function; pass one that starts it, as in () => db.query()`);
  }
}

/** The milliseconds that a caller's deadline leaves. */
export function timeLeftMs(dependency: string, deadline: Duration | Date): number {
  const ms = deadline instanceof Date ? deadline.getTime() : parseDuration(deadline);
  if (Number.isNaN(ms)) {
    throw new TypeError(`${dependency}: deadline is ${quote(deadline)}; give a duration such as '200ms', or a Date`);
  }
  return deadline instanceof Date || ms > EPOCH_FROM_MS ? ms - Date.now() : ms;
}
