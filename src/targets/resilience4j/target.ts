import type { Application } from '../../lint/application.ts';
import type { Configuration, ConfiguredEntry, Target, TargetFile, TunedDependency } from '../target.ts';
import { isResilience4jConfig, readInstances } from './config/instances.ts';
import { RESILIENCE4J, replayable } from './engine.ts';
import { instanceName, JAVA_CLIENTS, JAVA_FALLBACKS, resilience4jFiles } from './outputs/index.ts';
import { chosenValuesOf, tunedInstance, valuesOf } from './recommendation.ts';
import type { TunedInstance } from './tuned.ts';

const USUAL_PACKAGE = 'com.example.resilience';

const instanceOf = ({ name, tuning, profile }: TunedDependency): TunedInstance => tunedInstance(name, tuning, profile);

/** Resilience4j, in a Spring Boot service. */
export const resilience4j: Target = {
  name: 'resilience4j',
  engine: RESILIENCE4J,
  defaults: "Resilience4j's default breaker, with no bulkhead and no exception ignored,",
  configFile: 'application.yml',
  sharesConfigFile: true,
  fallbacks: JAVA_FALLBACKS,
  clients: JAVA_CLIENTS,
  usualClient: () => JAVA_CLIENTS[0],
  recognises: isResilience4jConfig,
  read(path, profiles): Configuration {
    const instances = readInstances(path, { profiles });
    const find = (logged: string): ConfiguredEntry | undefined => {
      const name = instances.has(logged) ? logged : instanceName(logged);
      const instance = instances.get(name);
      return instance && { name, settings: replayable(instance), assumptions: instance.assumptions };
    };
    // Only `tune --current` asks for it, so other commands are spared the loading of the project reader.
    const application = async (): Promise<Application | undefined> =>
      (await import('./sources/project.ts')).applicationIn(path, profiles);
    return { target: resilience4j, path, names: [...instances.keys()], find, application };
  },
  values: (dependency) => chosenValuesOf(instanceOf(dependency)),
  json(dependency): object {
    const instance = instanceOf(dependency);
    return { instance: instanceName(instance.name), resilience4j: valuesOf(instance), reasons: instance.reasons };
  },
  files(dependencies, { javaPackage = USUAL_PACKAGE }): TargetFile[] {
    const instances = dependencies.map((each) => ({
      ...instanceOf(each),
      client: each.fallback.client as (typeof JAVA_CLIENTS)[number],
      fallback: each.fallback.kind as (typeof JAVA_FALLBACKS)[number],
    }));
    return resilience4jFiles(instances, { javaPackage });
  },
};
