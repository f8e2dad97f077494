import { ConfigError } from '../config/error.ts';
import { quote } from '../config/fields.ts';
import { checkOriginals } from '../runtime/guard/originals.ts';
import type { Watchable } from './watched.ts';

/** The options of the status view. */
export interface StatusOptions {
  /** Whether to show the names of listed keys. Off by default, since a key may be a tenant's data. */
  showKeys?: boolean | undefined;
  /** What to call this process. A random tag unless given. */
  instance?: string | undefined;
}

const TYPES = new Map([
  ['showKeys', { type: 'boolean', fix: 'true or false' }],
  ['instance', { type: 'string', fix: "text, such as the pod's name" }],
]);

/** Throws unless `maker` was given dependencies with different names, and options that it knows. */
export function checkArguments(maker: string, dependencies: readonly Watchable[], options: StatusOptions): void {
  checkOriginals(maker, dependencies);
  const names = new Set<string>();
  for (const { name } of dependencies) {
    if (names.has(name)) throw new ConfigError(`${maker}: ${name} is in the list twice; rename one, or leave it out`);
    names.add(name);
  }
  for (const [option, value] of Object.entries(options)) {
    const wanted = TYPES.get(option);
    if (wanted === undefined) {
      throw new ConfigError(`${maker}: there is no option ${quote(option)}; use ${[...TYPES.keys()].join(' or ')}`, [
        option,
      ]);
    }
    if (value !== undefined && typeof value !== wanted.type) {
      throw new ConfigError(`${maker}: ${option} is ${quote(value)}; give ${wanted.fix}`, [option]);
    }
  }
}
