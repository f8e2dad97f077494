import { RESILIENCE4J_VERSION } from '../settings.ts';
import { yamlComment } from './comments.ts';
import type { Dependency } from './dependency.ts';
import { IGNORED_REASONS, type WrittenValue, writtenValues } from './written-values.ts';

const HEAD = `For Spring Boot 3 and Resilience4j ${RESILIENCE4J_VERSION}. Merge this into src/main/resources/application.yml, and set each client's url. The head of each Gateway class lists what the build needs.`;
const PROBES_EARLY = '# switchgear-ignore wait-too-short -- probing early was chosen';

/** The settings as Spring's `application.yml`, each value under a comment with its reason. */
export function applicationYaml(dependencies: readonly Dependency[]): string {
  const instances = (module: string, lines: (dependency: Dependency) => string[]): string[] =>
    block(module, block('instances', spaced(dependencies.map((each) => block(each.instanceKey, lines(each))))));
  const modules = [
    instances('circuitbreaker', breakerLines),
    instances('bulkhead', (each) => writtenValues(each).bulkhead.flatMap(valueLines)),
    instances('timelimiter', (each) => writtenValues(each).timeLimiter.flatMap(valueLines)),
  ];
  const clients = dependencies.map((each) => block(each.clientKey, clientLines(each)));
  const parts = [yamlComment(HEAD), block('resilience4j', spaced(modules)), block('clients', spaced(clients))];
  return `${spaced(parts).join('\n')}\n`;
}

function breakerLines(dependency: Dependency): string[] {
  const { remarks, breaker } = writtenValues(dependency);
  const settings = breaker.flatMap((each) => {
    const lines = valueLines(each);
    if (each.key === 'waitDurationInOpenState' && dependency.probesEarly) lines.splice(-1, 0, PROBES_EARLY);
    if (each.key === 'exponentialBackoffMultiplier') lines.unshift('enableExponentialBackoff: true');
    return lines;
  });
  return spaced([
    remarks.flatMap(yamlComment),
    [
      ...settings,
      ...yamlComment(IGNORED_REASONS.bulkheadFull),
      ...block('ignoreExceptions', ['- io.github.resilience4j.bulkhead.BulkheadFullException']),
      ...yamlComment(IGNORED_REASONS.clientErrors),
      `ignoreExceptionPredicate: ${dependency.javaPackage}.${dependency.type}ClientErrors`,
      ...yamlComment(IGNORED_REASONS.others),
      ...block('recordExceptions', ['- java.lang.Throwable']),
    ],
  ]);
}

function clientLines(dependency: Dependency): string[] {
  const { client, timeoutRemarks } = writtenValues(dependency);
  const alsoRequired: Partial<Record<Dependency['fallback'], string>> = {
    queue: 'Also required: queueFolder, on a disk that outlives the process.',
    stale: `Also required: "staleScope: shared" if every caller gets the same answer, or else a ${dependency.type}Gateway.Scope bean that names the caller.`,
  };
  return [
    ...yamlComment('Required, here or in the environment: url, such as https://example.com/items.'),
    ...yamlComment(alsoRequired[dependency.fallback] ?? ''),
    ...client.flatMap(valueLines),
    ...timeoutRemarks.flatMap(yamlComment),
  ];
}

function valueLines({ key, value, isDuration, reason }: WrittenValue): string[] {
  return [...yamlComment(reason), `${key}: ${isDuration ? yamlDuration(Number(value)) : value}`];
}

/** Spring takes only a whole number before a unit. */
function yamlDuration(ms: number): string {
  if (!Number.isInteger(ms)) return `${Math.round(ms * 1000)}us`;
  return ms % 1000 === 0 ? `${ms / 1000}s` : `${ms}ms`;
}

/** A key with these lines under it, or nothing where there are none. */
function block(key: string, lines: readonly string[]): string[] {
  if (lines.length === 0) return [];
  const isBare = /^[a-z]/i.test(key) && !/^(?:y|n|yes|no|on|off|true|false|null)$/i.test(key);
  return [isBare ? `${key}:` : `"${key}":`, ...lines.map((line) => (line === '' ? '' : `  ${line}`))];
}

function spaced(groups: readonly (readonly string[])[]): string[] {
  return groups.filter((lines) => lines.length > 0).flatMap((lines, index) => (index === 0 ? lines : ['', ...lines]));
}
