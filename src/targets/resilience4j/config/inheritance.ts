import { listed, quote } from '../../../config/fields.ts';
import type { Fact, Place } from '../../../lint/rule.ts';
import { type Block, type Bound, NO_START, type Refusal, type Setting } from './binding.ts';
import type { Value } from './conversions.ts';
import { MODULES, type Module, type ModuleName } from './keys.ts';

/** The keys that shape the wait in OPEN. They count only in the block that sets the wait itself. */
export const WAIT_KEYS = [
  'enableExponentialBackoff',
  'exponentialBackoffMultiplier',
  'exponentialMaxWaitDurationInOpenState',
  'enableRandomizedWait',
  'randomizedWaitFactor',
];
/** A breaker's list of exceptions also drops the predicate that it would inherit. */
export const PREDICATE_OF = {
  recordExceptions: 'recordFailurePredicate',
  ignoreExceptions: 'ignoreExceptionPredicate',
};
const DEFAULT_MULTIPLIER = 1.5;
/** How far a randomised wait strays, unless a block says. */
export const DEFAULT_RANDOM_FACTOR = 0.5;

/** What one instance ends up with. */
export interface Effective {
  readonly module: ModuleName;
  /** The blocks that make it, the furthest parent first. */
  readonly chain: readonly Block[];
  readonly settings: ReadonlyMap<string, Setting>;
  /** Set where a parent is unknown, and with it every value that the known blocks don't set. */
  readonly needs?: string | undefined;
}

interface Lineage {
  readonly chain: readonly Block[];
  readonly needs?: string;
  readonly refusal?: Refusal;
}

/** The values of an instance. An undeclared one gets the config that its annotation names, or that of its own name, or the default. */
export function effective(bound: Bound, name: string, configuration: string = name): Effective {
  const block = bound.instances.get(name) ?? bound.configs.get(configuration) ?? bound.configs.get('default');
  const { chain, needs } = block === undefined ? { chain: [], needs: undefined } : lineage(bound, block, []);
  const settings = new Map<string, Setting>();
  for (const each of chain) {
    if (bound.module === 'circuitbreaker') applyToBreaker(settings, each);
    else for (const [key, setting] of each.settings) if (!isUnsetSize(bound, key, setting)) settings.set(key, setting);
  }
  settings.delete('baseConfig');
  return { module: bound.module, chain, settings, needs };
}

/** One effective value, or its default. `Type` is the key's own. */
export function factOf<Type extends Value | undefined>(
  { module, settings, needs }: Effective,
  key: string,
): Fact<Type> {
  const setting = settings.get(key);
  if (setting !== undefined)
    return 'needs' in setting ? setting : { value: setting.value as Type, key, at: setting.at };
  return needs === undefined ? { value: (MODULES[module] as Module).defaults[key] as Type, key } : { needs };
}

/** The errors that Resilience4j throws while building its configs. It builds every block, even an unused one. */
export function buildRefusals(bound: Bound): Refusal[] {
  return [...bound.configs.values(), ...bound.instances.values()].flatMap((block) => {
    const { refusal } = lineage(bound, block, []);
    const found = refusal === undefined ? [] : [refusal];
    const refuse = (text: string, fix: string, at: Place = block.at): number =>
      found.push({ text, so: NO_START, fix, at, instance: block.name });
    if (
      bound.module === 'circuitbreaker' &&
      isOn(block, 'enableExponentialBackoff') &&
      isOn(block, 'enableRandomizedWait')
    )
      refuse(
        'enableExponentialBackoff and enableRandomizedWait are both on',
        'keep one of them',
        block.settings.get('enableRandomizedWait')?.at,
      );
    const [max, core] = ['maxThreadPoolSize', 'coreThreadPoolSize'].map((key) =>
      Number(settingValue(block.settings.get(key))),
    );
    if (max !== undefined && core !== undefined && max > 0 && max < core)
      refuse(
        `maxThreadPoolSize is ${max}, below coreThreadPoolSize`,
        `raise it to ${core} or more`,
        block.settings.get('maxThreadPoolSize')?.at,
      );
    return found;
  });
}

/** A setting's value, if it is set and known. */
export function settingValue(setting: Setting | undefined): Value | undefined {
  return setting !== undefined && 'value' in setting ? setting.value : undefined;
}

/** The keys of a breaker's block that shape its wait. */
export function waitKeysInEffect(block: Block): string[] {
  if (!block.settings.has('waitDurationInOpenState')) return [];
  const mayBeOn = (key: string): boolean => block.settings.has(key) && settingValue(block.settings.get(key)) !== false;
  if (!mayBeOn('enableExponentialBackoff')) return mayBeOn('enableRandomizedWait') ? WAIT_KEYS.slice(3) : [];
  return WAIT_KEYS.slice(0, block.settings.has('exponentialBackoffMultiplier') ? 3 : 2);
}

function isOn(block: Block, key: string): boolean {
  return settingValue(block.settings.get(key)) === true;
}

function isUnsetSize({ module }: Bound, key: string, setting: Setting): boolean {
  const least = key === 'queueCapacity' ? 0 : 1;
  return module === 'thread-pool-bulkhead' && /Size$|Capacity$/.test(key) && Number(settingValue(setting)) < least;
}

function applyToBreaker(settings: Map<string, Setting>, block: Block): void {
  const wait = block.settings.get('waitDurationInOpenState');
  if (wait !== undefined) for (const key of WAIT_KEYS) settings.delete(key);
  for (const [list, predicate] of Object.entries(PREDICATE_OF))
    if (block.settings.has(list)) settings.delete(predicate);
  const shaping = waitKeysInEffect(block);
  for (const [key, setting] of block.settings)
    if (!WAIT_KEYS.includes(key) || shaping.includes(key)) settings.set(key, setting);

  const implied = [
    ['enableExponentialBackoff', 'exponentialBackoffMultiplier', DEFAULT_MULTIPLIER],
    ['enableRandomizedWait', 'randomizedWaitFactor', DEFAULT_RANDOM_FACTOR],
  ] as const;
  for (const [flag, key, value] of implied) {
    const setting = settings.get(flag);
    if (setting !== undefined && !settings.has(key))
      settings.set(key, 'needs' in setting ? setting : { ...setting, value });
  }
}

function lineage(bound: Bound, block: Block, below: readonly Block[]): Lineage {
  const { configs, module } = bound;
  const under = (parent: Block | undefined): Lineage => {
    const above = parent === undefined ? { chain: [] } : lineage(bound, parent, [...below, block]);
    return { ...above, chain: [...above.chain, block] };
  };
  const base = block.settings.get('baseConfig');
  if (base === undefined) {
    if (module !== 'circuitbreaker') return under(block.name === 'default' ? undefined : configs.get('default'));
    // A breaker takes the config of its own name without that config's parents, so a named config gets nothing from the default.
    const sameName = configs.get(block.name);
    return sameName === undefined ? under(configs.get('default')) : { chain: [...new Set([sameName, block])] };
  }
  if ('needs' in base) return { chain: [block], needs: base.needs };

  const name = String(base.value);
  // Quote the value only if it looks like a name, since it might be a misplaced secret.
  const plain = /^[\p{L}\d_.-]{1,80}\s*$/u.test(name) ? quote(name) : 'on this line';
  const shown = base.via === undefined ? plain : `from ${base.via}`;
  const broken = (text: string, fix: string, more: Partial<Refusal> = {}): Lineage => ({
    chain: [block],
    needs: `a valid baseConfig at ${base.at.file}:${base.at.line}`,
    refusal: { text: `baseConfig ${shown} ${text}`, so: NO_START, fix, at: base.at, instance: block.name, ...more },
  });
  const parent = configs.get(name);
  if (module === 'circuitbreaker' && name === block.name)
    return broken(
      "is the block's own name, which Resilience4j takes for a loop",
      'remove baseConfig; a breaker gets the config of its own name anyway',
      { since: '2.3' },
    );
  if (parent === undefined) {
    if (bound.isPartial)
      return { chain: [block], needs: `the config ${shown}, which is not in the files that were read` };
    return broken(
      `is not under ${module}.configs`,
      configs.size > 0 ? `add it, or name one of ${listed(configs.keys())}` : 'add it, or remove baseConfig',
      { missingConfig: { module, name } },
    );
  }
  const fallsToDefault = module !== 'circuitbreaker' && name !== 'default' && !parent.settings.has('baseConfig');
  if ([...below, block].includes(parent) || (fallsToDefault && block === configs.get('default')))
    return broken('leads back to this block', 'remove one baseConfig from the loop');
  return under(parent);
}
