import { ConfigError } from '../config/error.ts';
import { quote } from '../config/fields.ts';
import { refuseOnWorkerd } from '../config/host.ts';
import type { Dependency } from '../runtime/dependency.ts';
import { GUARD, type Guard } from '../runtime/guard/guard.ts';
import { systemClock } from '../runtime/platform/system-clock.ts';
import { within } from '../runtime/platform/within.ts';
import { Connection } from './connection.ts';
import { RedisLink } from './link.ts';
import { type FleetOptions, resolveFleet } from './options.ts';
import { SCRIPT } from './script.ts';

export type { FleetOptions } from './options.ts';

/** This instance's place in a fleet. */
export interface Fleet {
  /** Resolves once each dependency's first sync has succeeded or failed, within twice `timeout`. It never rejects. */
  readonly ready: Promise<void>;
  /** Leaves the fleet, within `timeout`. The dependencies go on alone. */
  close(): Promise<void>;
}

/** Shares these dependencies' breakers with the service's other instances, through Redis. No call ever waits for it. */
export function shareState(dependencies: readonly Pick<Dependency, 'name' | 'stats'>[], options: FleetOptions): Fleet {
  refuseOnWorkerd('shareState()', 'keep snapshot() in a store of your own instead');
  const guards = guardsOf(dependencies);
  const settings = resolveFleet(options);
  const connection = new Connection(settings, SCRIPT);
  let linked = guards.length;
  const left = (): void => {
    if (--linked === 0) connection.close();
  };
  const links = guards.map((guard) => new RedisLink(guard, settings, connection, left));
  const started = Promise.all(links.map((link) => link.started));
  let ready: Promise<void> | undefined;
  return {
    // Made on first use: its timer keeps the process alive, which only a caller who awaits `ready` wants.
    get ready(): Promise<void> {
      ready ??= within(systemClock, 2 * settings.timeout, started).then(nothing, nothing);
      return ready;
    },
    close: () => Promise.all(links.map((link) => link.close())).then(nothing),
  };
}

function nothing(): void {}

function guardsOf(dependencies: unknown): Guard[] {
  const refusal = (problem: string): ConfigError => new ConfigError(`shareState(): ${problem}`);
  if (!Array.isArray(dependencies) || dependencies.length === 0) {
    throw refusal('give a list of dependencies first, as in [catalog, payments]');
  }
  const names = new Set<string>();
  return dependencies.map((dependency: { [GUARD]?: Guard } | undefined, index) => {
    const guard = dependency?.[GUARD];
    if (guard === undefined) {
      throw refusal(`item ${index} of the list is no dependency; give what dependency() or httpDependency() returned`);
    }
    const name = quote(guard.name);
    if (guard.closed) throw refusal(`${name} is closed; make another dependency`);
    if (guard.stats().fleet !== undefined) throw refusal(`${name} is already in a fleet; close that one first`);
    if (names.has(guard.name)) throw refusal(`${name} is in the list twice; give each dependency its own name`);
    names.add(guard.name);
    return guard;
  });
}
