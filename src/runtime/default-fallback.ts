import type { Guard } from './guard.ts';
import { decode, encode, NotPlainData } from './plain-data.ts';

/** Any value but a function or `undefined`. */
type Value = string | number | boolean | bigint | null | (object & { call?: never });

/** A default: the value to answer with, or a function that makes it from the cause and the operation's arguments. */
export type Default<Args extends unknown[], Answer> =
  ((cause: unknown, ...args: Args) => Answer | PromiseLike<Answer>) | (Answer & Value);

/** A standing default as a function. A value is copied for each caller, so that none sees another's changes to it. */
export function defaultFunction(where: string, given: unknown): (cause: unknown, ...args: unknown[]) => unknown {
  if (typeof given === 'function') return given as (cause: unknown) => unknown;
  try {
    const text = encode(given);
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

/** Whether `await` would wait for this value. */
export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | null | undefined)?.then === 'function';
}

/** The errors whose `cause` was set here. One that a fallback throws again and again gets the latest. */
const lent = new WeakSet<object>();

/** Puts the original failure at the end of an error's chain of causes, which is where loggers look. */
export function withCause(error: unknown, cause: unknown): unknown {
  const chain = causesOf(error);
  const original = causesOf(cause);
  if (chain.some((link) => original.includes(link))) return error;
  const last = chain.find((link) => lent.has(link) || link.cause === undefined);
  if (last && Reflect.defineProperty(last, 'cause', { value: cause, writable: true, configurable: true }))
    lent.add(last);
  return error;
}

/** An error and its causes, as far as they are objects. */
export function causesOf(error: unknown): { cause?: unknown }[] {
  const chain: { cause?: unknown }[] = [];
  for (
    let link = error;
    typeof link === 'object' && link !== null && !chain.includes(link);
    link = chain.at(-1)?.cause
  ) {
    chain.push(link);
  }
  return chain;
}
