import type { TargetFile, Writing } from '../../target.ts';
import { namesOf } from '../names.ts';
import { alertRules } from './alert-rules.ts';
import { applicationYaml } from './application-yaml.ts';
import { clientErrorsClass } from './client-errors-class.ts';
import { configClass } from './config-class.ts';
import { cycleTest } from './cycle-test.ts';
import type { ChosenInstance, Dependency } from './dependency.ts';
import { gatewayClass } from './gateway-class.ts';
import { httpClass } from './http-class.ts';
import { isJavaPackage, type JavaSource, javaText } from './java-source.ts';
import { QUEUE_CLASSES } from './queue-classes.ts';
import { ANSWER, CLIENT_TIMEOUTS, CONNECTION_POOLS, COUNTERS, UNAVAILABLE } from './shared-classes.ts';
import { STALE_CACHE } from './stale-cache-class.ts';

export { type ChosenInstance, JAVA_CLIENTS, JAVA_FALLBACKS } from './dependency.ts';
export { isJavaPackage } from './java-source.ts';

const SHARED: Readonly<Record<Dependency['fallback'], readonly JavaSource[]>> = {
  stale: [ANSWER, UNAVAILABLE, STALE_CACHE],
  queue: [ANSWER, UNAVAILABLE, ...QUEUE_CLASSES],
  default: [ANSWER],
  none: [UNAVAILABLE],
};

/** The five outputs for these dependencies, as the files of one application. */
export function resilience4jFiles(
  instances: readonly ChosenInstance[],
  { javaPackage, others = [] }: { javaPackage: string; others?: Writing['others'] },
): TargetFile[] {
  if (!isJavaPackage(javaPackage)) {
    throw new RangeError(`${JSON.stringify(javaPackage)} is not a Java package; give one such as com.example.shop`);
  }
  const all = instances.map(({ name }) => name);
  const dependencies = instances.map((each) => ({ ...each, ...namesOf(each.name, all), javaPackage }));
  const java = (source: JavaSource, holdsSettings: boolean, root = 'main'): TargetFile => ({
    file: `src/${root}/java/${javaPackage.replaceAll('.', '/')}/${source.type}.java`,
    about: source.about,
    text: javaText(javaPackage, source),
    holdsSettings,
  });
  const own = (dependency: Dependency): TargetFile[] =>
    [
      java(configClass(dependency), true),
      java(gatewayClass(dependency), false),
      java(httpClass(dependency), false),
      java(clientErrorsClass(dependency), false),
      java(cycleTest(dependency), true, 'test'),
    ].map((file) => ({ ...file, name: dependency.name }));
  const shared = dependencies.flatMap(({ client, fallback }) => [
    CLIENT_TIMEOUTS,
    COUNTERS,
    ...(client === 'webclient' ? [] : [CONNECTION_POOLS]),
    ...SHARED[fallback],
  ]);
  return [
    {
      file: 'application.yml',
      about: 'breaker, bulkhead and timeouts, each with its reason',
      text: applicationYaml(dependencies),
      isPlainSetting,
      holdsSettings: true,
    },
    {
      file: 'resilience4j-alerts.yaml',
      about: 'Prometheus alert rules',
      text: alertRules([...dependencies, ...others.map((each) => ({ ...each, ...namesOf(each.name, all) }))]),
      holdsSettings: true,
    },
    ...dependencies.flatMap(own),
    ...[...new Set(shared)].map((source) => java(source, false)),
  ];
}

/** Resilience4j's own settings, and those that the generated clients read. A URL is also judged by its shape. */
function isPlainSetting([root, , key = '']: readonly string[]): boolean {
  return (
    root === 'resilience4j' || (root === 'clients' && /^(?:url|stale-?scope|(?:connect|read)-?timeout)$/i.test(key))
  );
}
