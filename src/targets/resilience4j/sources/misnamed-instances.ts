import { distance } from 'fastest-levenshtein';
import type { Block } from '../config/binding.ts';
import { declares } from '../config/configuration.ts';
import type { ModuleName } from '../config/keys.ts';
import { relaxed } from '../config/property.ts';
import type { Aspect } from './guarded-calls.ts';
import type { Service } from './service.ts';

/** An annotation whose name is not declared, and the unused instance with almost that name. */
export interface Misnaming {
  readonly aspect: Aspect & { readonly name: string };
  readonly meant: Block;
}

const found = new WeakMap<Service, Misnaming[]>();

/** Finds the annotations that miss their instance by a spelling. */
export function misnamings(service: Service): Misnaming[] {
  const all = found.get(service) ?? search(service);
  found.set(service, all);
  return all;
}

/** Whether a declared breaker goes unused because the annotations spell its name otherwise. */
export function isUnused(service: Service, name: string): boolean {
  return misnamings(service).some(({ aspect, meant }) => aspect.kind === 'CircuitBreaker' && meant.name === name);
}

function search({ calls, cloud, modules, sources }: Service): Misnaming[] {
  const aspects = calls.flatMap((call) => Object.values(call.aspects));
  return aspects.flatMap((aspect) => {
    const { name, configuration } = aspect;
    const bound = modules[moduleOf(aspect)];
    if (name === undefined || configuration !== undefined || declares(bound, name)) return [];
    // Names such as backendA and backendB, or stock and stock2, differ on purpose.
    const isNear = (each: string): boolean =>
      relaxed(each) === relaxed(name) ||
      (each.length !== name.length &&
        name.length > 5 &&
        distance(each, name) === 1 &&
        each.replace(/[\dA-Z]$/, '') !== name.replace(/[\dA-Z]$/, ''));
    const annotated = (each: string): Aspect[] => aspects.filter((other) => other.name === each);
    // A name in quotes that no annotation accounts for may be asked of a registry, or be in Kotlin.
    const isUsed = (each: string): boolean =>
      annotated(each).some((other) => moduleOf(other) === bound.module) ||
      cloud.uses.some((use) => use.name === each) ||
      (annotated(each).length === 0 && sources.withLibraries().some(({ text }) => text.includes(`"${each}"`)));
    const meant = [...bound.instances.values()].find((block) => isNear(block.name) && !isUsed(block.name));
    return meant === undefined ? [] : [{ aspect: { ...aspect, name }, meant }];
  });
}

function moduleOf({ kind, isThreadPool }: Aspect): ModuleName {
  return isThreadPool ? 'thread-pool-bulkhead' : (kind.toLowerCase() as ModuleName);
}
