import { isMapping } from '../../config/changes.ts';
import { CONFIG_FILE, checkEntry, entriesOf } from '../../config/load.ts';
import { readYamlFile } from '../../config/yaml-file.ts';
import type { Settings } from '../../core/settings.ts';
import { readAlertRules } from '../../lint/alert-rules.ts';
import { chosenValues } from '../../tuner/chosen-values.ts';
import type { Bounds } from '../../tuner/plan/bounds.ts';
import { SWITCHGEAR } from '../../tuner/plan/engine.ts';
import { withUntuned } from '../../tuner/plan/untuned.ts';
import type { Configuration, ConfiguredEntry, Target, TargetFile, TunedDependency } from '../target.ts';
import { fileStem } from '../user-text.ts';
import { alertRules } from './alert-rules.ts';
import { isSwitchgearConfig, switchgearApplication } from './application.ts';
import { configYaml } from './config-yaml.ts';
import { cycleTest } from './cycle-test.ts';
import { CLIENTS, FALLBACK_KINDS, guardModule, type ModuleChoice } from './guard-module.ts';
import { LAYOUT } from './layout.ts';
import { SWITCHGEAR_RULES } from './lint-rules.ts';

/** Switchgear's own library. */
export const switchgear: Target = {
  name: 'switchgear',
  engine: SWITCHGEAR,
  defaults: 'the self-tuning breaker and bulkhead',
  configFile: CONFIG_FILE,
  sharesConfigFile: false,
  layout: LAYOUT,
  fallbacks: FALLBACK_KINDS,
  clients: CLIENTS,
  usualClient: (overHttp) => (overHttp ? 'http' : 'other'),
  recognises: () => true,
  read(path): Configuration {
    const file = readYamlFile(path);
    const entries = new Map<string, ConfiguredEntry>();
    for (const [name, options] of entriesOf(file)) {
      const { origin: _, record: __, ...settings } = checkEntry(file, name, options);
      const bounds = boundsOf(settings, options);
      entries.set(name, { name, settings, untuned: withUntuned({}, options), bounds, assumptions: [] });
    }
    return {
      target: switchgear,
      path,
      names: [...entries.keys()],
      find: (name) => entries.get(name),
      application: async () => switchgearApplication(path, await readAlertRules([])),
    };
  },
  discover: async (files, { alerts }) => ({
    applications: files.filter(isSwitchgearConfig).map(({ path }) => switchgearApplication(path, alerts)),
    notes: [],
  }),
  rules: async () => SWITCHGEAR_RULES,
  isSameName: (logged, configured) => logged === configured,
  values: ({ tuning }) => chosenValues(tuning),
  json: ({ tuning: { settings, reasons } }) => ({ settings, reasons }),
  files(dependencies, { kept, others }): TargetFile[] {
    // Where the user's other options may hold a token or a password, the report shows the file without them.
    const [text, shown] = [configYaml(dependencies, kept), configYaml(dependencies, () => ({}))];
    const about = 'timeouts, breaker and bulkhead, each with its reason';
    return [
      { file: CONFIG_FILE, about, text, shown, isPlainSetting, holdsSettings: true },
      {
        file: 'switchgear-alerts.yaml',
        about: 'Prometheus alert rules',
        text: alertRules([...dependencies, ...others].map(({ name }) => name)),
        holdsSettings: true,
      },
      ...dependencies.flatMap(ownFiles),
    ];
  },
};

/** The limits that the user has written for self-tuning. The bulkhead's default ceiling is not one of them. */
function boundsOf({ breaker, bulkhead }: Settings, written: unknown): Bounds {
  const hasCeiling = isMapping(written) && isMapping(written.bulkhead) && written.bulkhead.max !== undefined;
  return {
    cooldown: breaker.mode === 'auto' ? breaker.cooldown : undefined,
    slots: bulkhead.mode === 'auto' && hasCeiling ? bulkhead.max : undefined,
  };
}

function ownFiles({ name, tuning, fallback: { kind, client } }: TunedDependency): TargetFile[] {
  const [module, test] = [`${fileStem(name)}.guard.ts`, `${fileStem(name)}.breaker.test.mts`];
  const code = guardModule(name, { fallback: kind, client } as ModuleChoice);
  return [
    { file: module, name, about: `fallback: ${kind}, client: ${client}`, text: code, holdsSettings: false },
    {
      file: test,
      name,
      about: 'a test of each state with these settings',
      text: cycleTest(name, test, tuning.settings),
      holdsSettings: true,
    },
  ];
}

/** The options that take no header or password. A URL among them is also judged by its shape. */
const PLAIN_OPTIONS: readonly string[] = [
  ...['timeout', 'operations', 'breaker', 'bulkhead', 'retry', 'keys', 'shadow', 'force', 'record'],
  ...['origin', 'baseUrl', 'socketPath', 'redirects', 'http2', 'maxConnectionAge'],
];

function isPlainSetting([root, , option = '']: readonly string[]): boolean {
  return root === 'dependencies' && PLAIN_OPTIONS.includes(option);
}
