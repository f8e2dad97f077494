import { isMapping } from '../../config/changes.ts';
import { isDurationSetting } from '../../config/duration.ts';
import { listed } from '../../config/fields.ts';
import { CONFIG_FILE, type ConfiguredDependency, checkEntry, entriesOf } from '../../config/load.ts';
import { METRICS } from '../../config/metrics.ts';
import { LineError, readYamlFile, type YamlFile } from '../../config/yaml-file.ts';
import { type AlertRules, alertsOn } from '../../lint/alert-rules.ts';
import type { Application, EffectiveValue, GuardedInstance } from '../../lint/application.ts';
import type { ProjectFile } from '../../lint/project-files.ts';
import { type Fault, type NamedResult, needs, type Place, pass, type Rule, runRules } from '../../lint/rule.ts';
import { COMMON_RULES, CONFIG_RULES } from '../../lint/rules.ts';
import { settingsFacts } from '../../lint/settings-facts.ts';
import { SWITCHGEAR_RULES } from './lint-rules.ts';

const STATE_METRICS = [
  METRICS.state,
  METRICS.trips,
  METRICS.lastTrip,
  METRICS.transitions,
  METRICS.refusals,
  METRICS.incidents,
  METRICS.incidentsActive,
  METRICS.incidentAge,
].map(({ name }) => name);

const RIVALS = [
  ['origin', 'baseUrl'],
  ['socketPath', 'proxy'],
] as const;

/** A dependency is read only up to its first invalid option, so no rule can pass for the whole file. */
const SKIPPED = Object.entries({
  ...COMMON_RULES,
  ...SWITCHGEAR_RULES,
  'unknown-key': CONFIG_RULES['unknown-key'] as Rule<never>,
}).map(([rule, { severity }]): NamedResult => ({ rule, severity, outcome: needs('every dependency to be valid') }));

/** Whether a file is Switchgear's configuration. Other tools' files have `dependencies:` too, but among other keys. */
export function isSwitchgearConfig({ name, text, isNamed }: ProjectFile): boolean {
  if (name.replace(/\.yml$/, '.yaml') === CONFIG_FILE) return true;
  if (!/^[{\s]*["']?dependencies["']?\s*:/m.test(text) || /\.(?:java|kts?|gradle|xml|toml)$/.test(name)) return false;
  return isNamed
    ? !/resilience4j/i.test(text)
    : /\btotal:/.test(text) && /\btimeout:/.test(text) && !/^(?!dependencies:)\w/m.test(text);
}

/** Reads a switchgear.yaml for the rules. A dependency that the library would refuse is a fault, and the rest are still read. */
export function switchgearApplication(path: string, alerts: AlertRules): Application {
  const file = readYamlFile(path);
  const instances: GuardedInstance[] = [];
  const [unknownKeys, refusals]: [Fault[], Fault[]] = [[], []];
  const entries = [...entriesOf(file)];
  for (const [name, options] of entries) {
    try {
      instances.push(instanceOf(file, name, options, checkEntry(file, name, options), alerts));
      refusals.push(...contradictions(file, name, options));
    } catch (error) {
      if (!(error instanceof LineError)) throw error;
      const [, text = error.problem, fix = 'correct it'] =
        /^(.*); (.*)$/s.exec(error.problem.slice(name.length + 2)) ?? [];
      const fault = { text, so: 'loadConfig() throws', fix, at: error.at, instance: name };
      (text.endsWith('is not an option') ? unknownKeys : refusals).push(fault);
    }
  }
  const results = instances.length < entries.length ? SKIPPED : [];
  return { file: path, readAs: 'Switchgear', instances, unknownKeys, refusals, results, notes: notesOn(instances) };
}

/** The pairs of HTTP options that `httpDependency()` refuses together. `loadConfig()` takes them, since code may override one. */
function contradictions(file: YamlFile, name: string, options: unknown): Fault[] {
  const isSet = (key: string): boolean => isMapping(options) && Boolean(options[key]);
  return RIVALS.filter((pair) => pair.every(isSet)).map(([first, second]) => ({
    text: `${first} and ${second} are both given`,
    so: 'httpOptions() throws',
    fix: 'keep one of them',
    at: file.locate(['dependencies', name, second]),
    instance: name,
    unless: 'the code overrides one',
  }));
}

/** Says why self-tuning breakers have no numbers in the report, and no findings on them. */
function notesOn(instances: readonly GuardedInstance[]): string[] {
  const names = instances.filter(({ facts }) => 'settled' in facts.minCalls).map(({ name }) => name);
  if (names.length === 0) return [];
  return [
    `The rules on a breaker's numbers pass for ${listed(names)}: a self-tuning breaker works out when to open and how long to wait from its traffic.`,
  ];
}

function instanceOf(
  file: YamlFile,
  name: string,
  options: unknown,
  dependency: ConfiguredDependency,
  alerts: AlertRules,
): GuardedInstance {
  const { timeout, operations = {}, breaker, bulkhead, origin } = dependency;
  // An operation's name may have dots in it, so a path is kept as a list.
  const placeOf = (path: readonly string[]): Place => file.locate(['dependencies', name, ...path]);
  const locate = (key: string): Place => placeOf(key.split('.'));
  const written = new Set(leaves(options).map(([path]) => path.join('.')));
  const values = leaves({ timeout, operations, breaker, bulkhead }).map(([path, value]): EffectiveValue => {
    const key = path.join('.');
    return {
      key,
      value: value as number | string | boolean,
      isDuration: path[0] === 'operations' || isDurationSetting(key),
      ...(written.has(key) ? { from: `dependencies.${name}`, at: placeOf(path) } : { from: 'default' }),
    };
  });
  const longerBudgetsMs = Object.entries(operations).flatMap(([operation, { timeout: own }]) => {
    // With no total of its own, an operation's longer read or connect timeout raises the dependency's.
    const phase = own.total !== undefined ? 'total' : (own.read ?? 0) >= (own.connect ?? 0) ? 'read' : 'connect';
    const [path, value = 0] = [['operations', operation, 'timeout', phase], own[phase]];
    const unless = "that operation's callers wait longer";
    return value > timeout.total ? [{ key: path.join('.'), value, at: placeOf(path), unless }] : [];
  });
  const hasOneAddress = origin !== undefined || written.has('socketPath');
  const facts = {
    ...settingsFacts(dependency, locate),
    longerBudgetsMs,
    ...(hasOneAddress && { upstreams: pass('it calls only its own address') }),
    alerts: alertsOn(alerts, { __name__: STATE_METRICS, dependency: [name], state: ['closed', 'open', 'half-open'] }),
  };
  const results = runRules(SWITCHGEAR_RULES, { ...dependency, locate });
  return { name, at: file.locate(['dependencies', name]), values, facts, results };
}

function leaves(group: unknown, above: readonly string[] = []): [path: string[], value: unknown][] {
  return Object.entries(group ?? {}).flatMap(([key, value]): [string[], unknown][] =>
    typeof value === 'object' ? leaves(value, [...above, key]) : [[[...above, key], value]],
  );
}
