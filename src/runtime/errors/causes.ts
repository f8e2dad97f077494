/** An error, or anything else that was thrown and may have a cause. */
type Link = { cause?: unknown };

/** The errors that were given a cause here. */
const lent = new WeakSet<Link>();

/** An error and its causes, as far as they are objects. */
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
  const last = chain.find((link) => lent.has(link) || link.cause === undefined);
  if (last === undefined) return error;
  // An error that comes a second time is shared by callers, and none of them may see another's failure.
  const value = lent.has(last) ? undefined : cause;
  lent.add(last);
  // Not enumerable, so that an error that is sent as JSON takes none of the upstream's details along.
  Reflect.defineProperty(last, 'cause', { value, enumerable: false, writable: true, configurable: true });
  return error;
}
