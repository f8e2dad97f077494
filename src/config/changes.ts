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

/** The groups that are off unless they are given. */
const SWITCHES: ReadonlySet<string> = new Set(['retry', 'slow']);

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

/**
 * The changes that make `after` of `before`, for options that stand at `current`. They touch nothing that didn't change,
 * and a change within a group that has been switched off since doesn't switch it on.
 */
export function changesBetween(before: object, after: object, current: object): Record<string, unknown> {
  const entries = Object.keys({ ...before, ...after }).flatMap((key) => {
    const [from, to, now] = [before, after, current].map((options) => (options as Options)[key]);
    if (isDeepStrictEqual(from, to)) return [];
    if (!GROUPS.has(key) || !isMapping(from) || (to === undefined && SWITCHES.has(key))) return [[key, to]];
    return isMapping(now) ? [[key, changesBetween(from, to ?? {}, now)]] : [];
  });
  return Object.fromEntries(entries);
}
