import { isDurationSetting } from '../../config/duration.ts';
import { listed } from '../../config/fields.ts';
import { CONFIG_FILE, type ConfiguredDependency, checkEntry, entriesOf } from '../../config/load.ts';
import { METRICS } from '../../config/metrics.ts';
import { LineError, readYamlFile, type YamlFile } from '../../config/yaml-file.ts';
import { type AlertRules, alertsOn } from '../../lint/alert-rules.ts';
import type { Application, EffectiveValue, GuardedInstance } from '../../lint/application.ts';
import type { ProjectFile } from '../../lint/project-files.ts';
import { type Fault, type Place, pass, runRules } from '../../lint/rule.ts';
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
  for (const [name, options] of entriesOf(file)) {
    try {
      instances.push(instanceOf(file, name, options, checkEntry(file, name, options), alerts));
    } catch (error) {
      if (!(error instanceof LineError)) throw error;
      const [, text = error.problem, fix = 'correct it'] =
        /^(.*); (.*)$/s.exec(error.problem.slice(name.length + 2)) ?? [];
      const fault = { text, so: 'loadConfig() throws', fix, at: error.at, instance: name };
      (text.endsWith('is not an option') ? unknownKeys : refusals).push(fault);
    }
  }
  return { file: path, readAs: 'Switchgear', instances, unknownKeys, refusals, results: [], notes: notesOn(instances) };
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
  const { timeout, breaker, bulkhead, origin } = dependency;
  const locate = (key: string): Place => file.locate(['dependencies', name, ...key.split('.')]);
  const written = new Set(leaves(options).map(([key]) => key));
  const values = leaves({ timeout, breaker, bulkhead }).map(
    ([key, value]): EffectiveValue => ({
      key,
      value: value as number | string | boolean,
      isDuration: isDurationSetting(key),
      ...(written.has(key) ? { from: `dependencies.${name}`, at: locate(key) } : { from: 'default' }),
    }),
  );
  const facts = {
    ...settingsFacts(dependency, locate),
    ...(origin !== undefined && { upstreams: pass('it calls only its origin') }),
    alerts: alertsOn(alerts, { __name__: STATE_METRICS, dependency: [name], state: ['closed', 'open', 'half-open'] }),
  };
  const results = runRules(SWITCHGEAR_RULES, { ...dependency, locate });
  return { name, at: file.locate(['dependencies', name]), values, facts, results };
}

function leaves(group: unknown, prefix = ''): [string, unknown][] {
  return Object.entries(group ?? {}).flatMap(([key, value]): [string, unknown][] =>
    typeof value === 'object' ? leaves(value, `${prefix}${key}.`) : [[prefix + key, value]],
  );
}
