import { isDeepStrictEqual } from 'node:util';

type Options = Readonly<Record<string, unknown>>;

/** The options whose members can be changed one by one. Any other option, such as `window`, is replaced whole. */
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

/** Merges `changes` into `options`. An undefined change removes its option. The result is not validated. */
export function withChanges(options: object, changes: unknown): unknown {
  if (!isMapping(changes)) return changes;
  const entries = Object.entries({ ...options, ...changes }).map(([key, value]) => {
    const earlier = (options as Options)[key];
    return [key, GROUPS.has(key) && isMapping(earlier) ? withChanges(earlier, value) : value];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/**
 * The changes that turn `before` into `after`, to be applied to the options `current`. Options that didn't change are
 * left out. So is a change inside a group that is off in `current`, because it would switch that group on.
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
