import { type Bound, bind, type Refusal } from './binding.ts';
import type { ConfigFiles } from './config-files.ts';
import { type Environment, type EnvironmentOptions, loadEnvironment } from './environment.ts';
import { buildRefusals } from './inheritance.ts';
import { MODULES, type ModuleName } from './keys.ts';

/** All that Spring binds for Resilience4j in one application. */
export interface Configuration {
  readonly environment: Environment;
  readonly modules: Readonly<Record<ModuleName, Bound>>;
  /** Whatever would stop it from starting. */
  readonly refusals: readonly Refusal[];
}

/** Reads and binds one application's files. */
export function readConfiguration(files: ConfigFiles, options?: EnvironmentOptions): Configuration {
  const environment = loadEnvironment(files, options);
  const bound = (Object.keys(MODULES) as ModuleName[]).map((module) => bind(environment, module));
  return {
    environment,
    modules: Object.fromEntries(bound.map((each) => [each.module, each])) as Configuration['modules'],
    refusals: [...new Set(bound.flatMap((each) => [...each.refusals, ...buildRefusals(each)]))],
  };
}

/** Whether a module has an instance or a config of this name. */
export function declares({ instances, configs }: Bound, name: string): boolean {
  return instances.has(name) || configs.has(name);
}

/**
 * Whether a breaker's calls are assumed to go through another module, such as the bulkhead. They are if that module
 * declares the breaker's name, or has a default config and no instances.
 */
export function accompanies(bound: Bound, name: string): boolean {
  return declares(bound, name) || (bound.instances.size === 0 && bound.configs.has('default'));
}
