import { quote } from '../../config/fields.ts';
import { MAX_KEY_LENGTH } from '../../config/schema.ts';
import { isThenable } from '../platform/within.ts';
import type { Default } from './default-fallback.ts';
import { type CallerLimits, checkLimits } from './limits.ts';
import { isStrategy } from './strategy.ts';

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

const OPTION_NAMES: ReadonlySet<string> = new Set(['fallback', 'signal', 'deadline', 'operation', 'key', 'idempotent']);

/** Throws for options that would otherwise fail later, with a slot taken or in the middle of an outage. */
export function checkOptionsOfCall(dependency: string, options: CallOptions<unknown>): void {
  const { fallback, operation, idempotent } = options;
  for (const name in options) {
    if (!OPTION_NAMES.has(name)) {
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

/** A key as text. It throws for anything that can't be a key. */
export function keyOf(dependency: string, key: unknown): string {
  const text = typeof key === 'number' || typeof key === 'bigint' ? String(key) : key;
  if (typeof text === 'string' && text.length <= MAX_KEY_LENGTH) return text;
  throw new TypeError(
    `${dependency}: key is ${quote(key)}; give a number, or text of up to ${MAX_KEY_LENGTH} characters`,
  );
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
