import { isDeepStrictEqual } from 'node:util';

/** The names that lead from a dependency's options to one of them. */
type Path = readonly string[];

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
  'headers',
]);

/** The groups that are off unless they are given. */
const SWITCHES: ReadonlySet<string> = new Set(['retry', 'slow']);

/** Whether a value is a group of options. */
export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Merges `changes` into `options`. An undefined change removes its option. The result is not validated. */
export function withChanges(options: object, changes: unknown, above: Path = []): unknown {
  if (above.length === 1 && above[0] === 'headers') return withHeaders(options, changes);
  if (!isMapping(changes)) return changes;
  const entries = Object.entries({ ...options, ...changes }).map(([key, value]) => {
    const [earlier, path] = [memberOf(options, key), [...above, key]];
    return [key, isGroup(path) && isMapping(earlier) ? withChanges(earlier, value, path) : value];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/**
 * The changes that turn `before` into `after`, to be applied to the options `current`. Options that didn't change are
 * left out. So is a change inside a group that is off in `current`, because it would switch that group on.
 */
export function changesBetween(
  before: object,
  after: object,
  current: object,
  above: Path = [],
): Record<string, unknown> {
  const entries = Object.keys({ ...before, ...after }).flatMap((key) => {
    const [from, to, now] = [before, after, current].map((options) => memberOf(options, key));
    const path = [...above, key];
    if (isDeepStrictEqual(from, to)) return [];
    if ((isOfOperations(path) || key === 'headers') && isGroup(path))
      return [[key, changesBetween(from ?? {}, to ?? {}, {}, path)]];
    if (!isGroup(path) || !isMapping(from) || (to === undefined && SWITCHES.has(key))) return [[key, to]];
    return isMapping(now) ? [[key, changesBetween(from, to ?? {}, now, path)]] : [];
  });
  return Object.fromEntries(entries);
}

/** Headers are merged by name, in any letter case. `changes` may be a `Headers`. */
function withHeaders(headers: object, changes: unknown): unknown {
  const changed = headersByName(changes);
  return isMapping(changed) ? { ...(headersByName(headers) as object), ...changed } : changed;
}

/** Headers as an object with names in lower case. What is no object or `Headers` is left for the schema to refuse. */
export function headersByName(headers: unknown): unknown {
  if (!isMapping(headers)) return Array.isArray(headers) ? null : headers;
  const pairs = Symbol.iterator in headers ? [...(headers as unknown as Headers)] : Object.entries(headers);
  return Object.fromEntries(pairs.map(([name, value]) => [name.toLowerCase(), value]));
}

function isOfOperations(path: Path): boolean {
  return path[0] === 'operations';
}

/** `operations`, each name in it and that name's `timeout` are groups, whatever the name is. */
function isGroup(path: Path): boolean {
  return isOfOperations(path) ? path.length <= 3 : GROUPS.has(path.at(-1) as string);
}

/** An operation may be named `constructor` or `__proto__`, so nothing inherited counts. */
function memberOf(options: object, key: string): unknown {
  return Object.hasOwn(options, key) ? Reflect.get(options, key) : undefined;
}
