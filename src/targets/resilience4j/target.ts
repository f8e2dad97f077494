import type { Application } from '../../lint/application.ts';
import type {
  ConfigPatch,
  Configuration,
  ConfiguredEntry,
  HeldSetting,
  Target,
  TargetFile,
  TunedDependency,
} from '../target.ts';
import { isResilience4jConfig, readInstances } from './config/instances.ts';
import { RESILIENCE4J, replayable } from './engine.ts';
import { LAYOUT } from './layout.ts';
import { configuredName, instanceName } from './names.ts';
import { isJavaPackage, JAVA_CLIENTS, JAVA_FALLBACKS, resilience4jFiles } from './outputs/index.ts';
import { heldIn, patchFor } from './patch/index.ts';
import { chosenValuesOf, tunedInstance, valuesOf } from './recommendation.ts';

const USUAL_PACKAGE = 'com.example.resilience';

// The modules in sources/ are slow to load, and only `lint` and `tune --current` need them, so they load on demand.

/** Resilience4j, in a Spring Boot service. */
export const resilience4j: Target = {
  name: 'resilience4j',
  engine: RESILIENCE4J,
  defaults: "Resilience4j's default breaker, with no bulkhead and no exception ignored,",
  configFile: 'application.yml',
  sharesConfigFile: true,
  layout: LAYOUT,
  fallbacks: JAVA_FALLBACKS,
  clients: JAVA_CLIENTS,
  packageFlag: {
    flag: '--java-package',
    about: 'the package of the Java code',
    problemWith: (name) =>
      isJavaPackage(name) ? undefined : 'Give the name of a Java package, such as com.example.shop.',
  },
  usualClient: () => JAVA_CLIENTS[0],
  recognises: isResilience4jConfig,
  read(path, profiles): Configuration {
    const instances = readInstances(path, { profiles });
    const find = (logged: string): ConfiguredEntry | undefined => {
      const name = configuredName(logged, [...instances.keys()]) ?? logged;
      const instance = instances.get(name);
      return instance && { name, settings: replayable(instance), assumptions: instance.assumptions };
    };
    const application = async (): Promise<Application | undefined> =>
      (await import('./sources/project.ts')).applicationIn(path, profiles);
    const patch = (dependencies: readonly TunedDependency[]): ConfigPatch => patchFor({ path, profiles }, dependencies);
    const held = ({ name }: ConfiguredEntry): HeldSetting[] => heldIn({ path, profiles }, name);
    return { target: resilience4j, path, names: [...instances.keys()], find, application, held, patch };
  },
  discover: async (files, options) => (await import('./sources/project.ts')).springApplications(files, options),
  rules: async () => ({
    ...(await import('./sources/breaker-rules.ts')).BREAKER_RULES,
    ...(await import('./sources/service-rules.ts')).SERVICE_RULES,
  }),
  isSameName: (logged, configured) => configuredName(logged, [configured]) !== undefined,
  values: (dependency) => chosenValuesOf(tunedInstance(dependency)),
  json(dependency): object {
    const instance = tunedInstance(dependency);
    return { instance: instanceName(instance.name), resilience4j: valuesOf(instance), reasons: instance.reasons };
  },
  files(dependencies, { packageName = USUAL_PACKAGE, others }): TargetFile[] {
    const instances = dependencies.map((each) => ({
      ...tunedInstance(each),
      client: each.fallback.client as (typeof JAVA_CLIENTS)[number],
      fallback: each.fallback.kind as (typeof JAVA_FALLBACKS)[number],
    }));
    return resilience4jFiles(instances, { javaPackage: packageName, others });
  },
};
