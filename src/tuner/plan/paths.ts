import { isMapping } from '../../config/changes.ts';
import { isDurationSetting } from '../../config/duration.ts';

// The tuner names a setting by its path, such as `timeout.read`. An operation's name may itself hold dots.

/** The names in a path. */
export function splitPath(path: string): string[] {
  const [, operation, timeout] = /^operations\.(.*)\.timeout\.(\w+)$/s.exec(path) ?? [];
  return operation === undefined ? path.split('.') : ['operations', operation, 'timeout', timeout as string];
}

/** Whether the setting at a path is a duration. */
export function isDurationPath(path: string): boolean {
  return path.startsWith('operations.') || isDurationSetting(path);
}

/** The value at a path, or undefined. */
export function valueAt(settings: unknown, path: string): unknown {
  return splitPath(path).reduce(memberOf, settings);
}

/** A copy of `group` with a value at these names. */
export function withValue(group: unknown, [name, ...rest]: readonly string[], value: unknown): unknown {
  if (name === undefined) return value;
  return { ...(isMapping(group) && group), [name]: withValue(memberOf(group, name), rest, value) };
}

/** The path of every value in a group, however deep. */
export function pathsIn(group: unknown, above = ''): string[] {
  return Object.entries(isMapping(group) ? group : {}).flatMap(([name, value]) => {
    if (isMapping(value)) return pathsIn(value, `${above}${name}.`);
    return value === undefined ? [] : [`${above}${name}`];
  });
}

/** An operation may be named `constructor`, so nothing inherited counts. */
function memberOf(group: unknown, name: string): unknown {
  return isMapping(group) && Object.hasOwn(group, name) ? group[name] : undefined;
}
