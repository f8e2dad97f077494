/** An error, or anything else that was thrown and may have a cause. */
type Link = { cause?: unknown };

/** Marks an error whose `cause` was set by `withCause`, of either the ESM or the CommonJS build. */
const CAUSE_ADDED = Symbol.for('switchgear.causeAdded');

/** Whether an error's `cause` was set by `withCause`, and not by the code that threw it. */
export function causeWasAdded(error: object): boolean {
  return Object.hasOwn(error, CAUSE_ADDED);
}

/** An error and its chain of causes, up to the first that is not an object or that repeats. */
export function causesOf(error: unknown): Link[] {
  const chain: Link[] = [];
  for (
    let link = error;
    typeof link === 'object' && link !== null && !chain.includes(link);
    link = chain.at(-1)?.cause
  ) {
    chain.push(link);
  }
  return chain;
}

/** Puts the original failure at the end of an error's chain of causes, which is where loggers look. */
export function withCause(error: unknown, cause: unknown): unknown {
  const chain = causesOf(error);
  const original = causesOf(cause);
  if (chain.some((link) => original.includes(link))) return error;
  const last = chain.find((link) => causeWasAdded(link) || link.cause === undefined);
  if (last === undefined) return error;
  // An error object that is seen twice is shared between callers. Clear its cause, so that no caller sees another's
  // failure.
  const value = causeWasAdded(last) ? undefined : cause;
  if (!Reflect.defineProperty(last, CAUSE_ADDED, { value: true })) return error;
  // Not enumerable, so that an error that is serialised as JSON doesn't leak the upstream's details.
  Reflect.defineProperty(last, 'cause', { value, enumerable: false, writable: true, configurable: true });
  return error;
}
