import { isDeepStrictEqual } from 'node:util';

type Options = Readonly<Record<string, unknown>>;

/** The options whose members change one by one. Any other, such as `window`, changes as a whole. */
const GROUPS: ReadonlySet<string> = new Set([
  'timeout',
  'breaker',
  'slow',
  'cooldown',
  'bulkhead',
  'retry',
  'backoff',
  'keys',
]);

/** Whether a value is a group of options. */
export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Some options with changes laid over them. An undefined change takes its option out. The result is unchecked. */
export function withChanges(options: object, changes: unknown): unknown {
  if (!isMapping(changes)) return changes;
  const entries = Object.entries({ ...options, ...changes }).map(([key, value]) => {
    const earlier = (options as Options)[key];
    return [key, GROUPS.has(key) && isMapping(earlier) ? withChanges(earlier, value) : value];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** The changes that make `after` of `before`. */
export function changesBetween(before: object, after: object): Record<string, unknown> {
  const entries = Object.keys({ ...before, ...after }).flatMap((key) => {
    const [from, to] = [(before as Options)[key], (after as Options)[key]];
    if (isDeepStrictEqual(from, to)) return [];
    return [[key, GROUPS.has(key) && isMapping(from) && isMapping(to) ? changesBetween(from, to) : to]];
  });
  return Object.fromEntries(entries);
}
