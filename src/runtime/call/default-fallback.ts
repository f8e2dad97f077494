import { withCause } from '../errors/causes.ts';
import type { Guard } from '../guard/guard.ts';
import { decode, encode, NotPlainData } from '../platform/plain-data.ts';
import { isThenable } from '../platform/within.ts';

/** Any value but a function, a promise or `undefined`. */
type Value = string | number | boolean | bigint | null | (object & { [Symbol.hasInstance]?: never; then?: never });

/** A default: the value to answer with, or a function that makes it from the cause and the operation's arguments. */
export type Default<Args extends unknown[], Answer> =
  ((cause: unknown, ...args: Args) => Answer | PromiseLike<Answer>) | (Answer & Value);

/** An operation's default as a function. A value is copied for each caller, so that none sees another's changes to it. */
export function defaultFunction(where: string, given: unknown): (cause: unknown, ...args: unknown[]) => unknown {
  if (typeof given === 'function') return given as (cause: unknown) => unknown;
  try {
    const text = encode(given, 'result');
    return () => decode(text);
  } catch (error) {
    if (!(error instanceof NotPlainData)) throw error;
    throw new TypeError(
      `${where} can't be copied for each caller: ${error.message}; give a function, as in () => value`,
    );
  }
}

/** Answers with a default, and tells the guard how that went. */
export function runDefault(guard: Guard, operation: string | undefined, cause: unknown, fallback: unknown): unknown {
  const answered = (value: unknown): unknown => {
    guard.fellBack(operation, 'default', cause);
    return value;
  };
  const failed = (error: unknown): never => {
    guard.fellBack(operation, 'failed', cause);
    throw withCause(error, cause);
  };
  let answer: unknown;
  try {
    answer = typeof fallback === 'function' ? fallback(cause) : fallback;
    if (isThenable(answer)) return Promise.resolve(answer).then(answered, failed);
  } catch (error) {
    failed(error);
  }
  return answered(answer);
}
