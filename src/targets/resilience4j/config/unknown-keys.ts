import { closest, distance } from 'fastest-levenshtein';
import { hasOddSpace } from '../../../config/yaml-file.ts';
import type { Fault } from '../../../lint/rule.ts';
import type { Block } from './binding.ts';
import type { Configuration } from './configuration.ts';
import { settingValue, WAIT_KEYS, waitKeysInEffect } from './inheritance.ts';
import { MODULES, type Module, OTHER_PREFIXES, REMOVED_KEYS } from './keys.ts';
import { dottedId, type Element, idsOf, isUnder, type Property, relaxed } from './property.ts';

const ROOT = 'resilience4j';
const IGNORED = 'Spring ignores it without a word';
const SPRING_ROOTS = /^(?:spring|server|management|logging|eureka|feign)$/;
const JAVA_ONLY = [
  'slidingWindowSynchronizationStrategy',
  'fairCallHandlingStrategyEnabled',
  'ignoreExceptionsPrecedenceEnabled',
];
/** The prefix of a class's own properties, or one of Resilience4j's keys in quotes. */
const READ_BY_NAME = /@ConfigurationProperties\s*\([^)"]*"([\w.-]+)"|"(resilience4j\.[\w.-]+)"/g;
const modules: Readonly<Record<string, Module>> = MODULES;

/**
 * Finds keys that look like Resilience4j's but have no effect, in active and inactive documents. A key that the
 * application reads for itself is not reported: by a `${...}` placeholder, or by its name or prefix in `code`.
 * `mayBeOld` says that the build may use Resilience4j 1.
 */
export function unknownKeys(
  { environment, modules: bound }: Configuration,
  code: readonly string[] = [],
  mayBeOld: boolean = false,
): Fault[] {
  const properties = [...environment.sources, ...environment.inactive].flat();
  const references = [...properties.map(({ text }) => text), ...code].flatMap((text) => [
    ...text.matchAll(/\$\{([\w.[\]-]+)/g),
  ]);
  const referred = new Set(references.map(([, name = '']) => idsOf(name).join('.')));
  const prefixes = code
    .flatMap((text) => [...text.matchAll(READ_BY_NAME)])
    .map(([, prefix, name]) => idsOf(prefix ?? name ?? ''));
  const unread = properties.filter(
    (property) => !referred.has(dottedId(property)) && !prefixes.some((ids) => isUnder(property, ids)),
  );
  const faults = unread.flatMap((property) => judge(property, mayBeOld) ?? []);
  const isOurs = properties.some(({ elements }) => elements[0]?.id === ROOT);
  const odd = (isOurs ? properties : []).flatMap(({ elements }) =>
    elements.filter(
      ({ raw, id, at }) => hasOddSpace(raw.slice(0, 1)) && id !== ROOT && !at.file.endsWith('.properties'),
    ),
  );
  const { instances, configs } = bound.circuitbreaker;
  return [
    ...odd.map(({ at }) => ({
      text: 'this key is indented with a non-breaking space',
      so: 'it is not in the group that it seems to be in',
      fix: 'retype its indentation with plain spaces',
      at,
    })),
    ...faults,
    ...[...configs.values(), ...instances.values()].flatMap(idleWaitKeys),
  ];
}

function judge({ elements, text: value }: Property, mayBeOld: boolean): Fault | undefined {
  const [root, prefix, group, name, key, ...rest] = elements;
  if (root === undefined || prefix === undefined) return undefined;
  const fault = (element: Element, problem: string, fix: string): Fault => ({
    text: `the key ${shown(element)} ${problem}`,
    so: IGNORED,
    fix,
    at: element.at,
    instance: element === key && group?.id !== 'configs' ? name?.text : undefined,
  });
  const moduleOf = (element: Element | undefined): string | undefined => find(Object.keys(modules), element);
  const choose = (element: Element, known: readonly string[], where: string): Fault => {
    const meant = nearest(element, known);
    return fault(
      element,
      `is unknown under ${where}`,
      meant ? `rename it to ${meant}` : `use one of ${known.join(', ')}`,
    );
  };

  if (root.id !== ROOT) {
    const isGroup = (element: Element | undefined): boolean => /^(?:instances|configs)$/.test(element?.id ?? '');
    const start = elements.findIndex(
      (each, index) => each.id === ROOT && moduleOf(elements[index + 1]) && isGroup(elements[index + 2]),
    );
    if (start > 0) {
      const unless = SPRING_ROOTS.test(root.id) ? undefined : 'a library or a template reads it there';
      return { ...fault(elements[start] ?? root, `is under ${shown(root)}`, 'move it to the top level'), unless };
    }
    const isMisspelt = distance(root.id, ROOT) <= 2 && moduleOf(prefix) !== undefined && isGroup(group);
    return isMisspelt ? fault(root, 'is misspelt', `rename it to ${ROOT}`) : undefined;
  }
  if (OTHER_PREFIXES.includes(prefix.id)) return undefined;
  const module = moduleOf(prefix);
  if (module === undefined) {
    const isTypo = nearest(prefix, Object.keys(modules)) !== undefined || /^(?:instances|configs)$/.test(prefix.id);
    return { ...choose(prefix, Object.keys(modules), ROOT), unless: isTypo ? undefined : 'another library reads it' };
  }
  if (group === undefined) return undefined;

  const { alias, order, keys } = modules[module] as Module;
  const known = Object.keys(keys);
  const where = `${ROOT}.${module}`;
  const misplaced = (element: Element): Fault =>
    fault(
      element,
      'is in no instance or config',
      `move it under ${module}.instances.NAME or ${module}.configs.default`,
    );
  if (find(['tags', 'metrics', order ?? 'tags'], group)) return undefined;
  if (!find(['instances', 'configs', alias ?? 'instances'], group)) {
    if (find(known, group)) return misplaced(group);
    return find(known, name)
      ? fault(group, 'is not under instances or configs', 'move it under one of them')
      : choose(group, ['instances', 'configs', 'tags', 'metrics'], where);
  }
  if (name === undefined || key === undefined) return undefined;

  const own = find(known, key);
  if (own !== undefined) {
    const isWhole = rest.length === 0 || (keys[own]?.isList && /^\d+$/.test(rest[0]?.id ?? ''));
    return isWhole ? undefined : fault(key, 'has keys or a list under it', `give it ${keys[own]?.expects}`);
  }
  if (find(known, rest.at(-1)) || find(known, rest[0]))
    return fault(
      key,
      `is no setting of ${shown(name)}`,
      `indent it as a block of its own, or write a name with dots as "[${shown(name)}.${shown(key)}]"`,
    );
  const removed = REMOVED_KEYS[find(Object.keys(REMOVED_KEYS), key) ?? ''];
  if (removed !== undefined && known.includes(removed))
    return {
      ...fault(key, 'is from an earlier release', `rename it to ${removed}`),
      unless: mayBeOld ? 'your Resilience4j is older than 2.0' : undefined,
    };
  if (find(JAVA_ONLY, key)) return fault(key, 'exists only in the Java builder', 'set it in a ConfigCustomizer bean');
  const meant = nearest(key, known);
  const owner = Object.keys(modules).find((each) => find(Object.keys(modules[each]?.keys ?? {}), key));
  if (owner !== undefined && meant === undefined) return fault(key, `belongs to ${ROOT}.${owner}`, 'move it there');
  const isRunOn = value === '' && /[:=]/.test(key.raw);
  if (isRunOn) return fault(key, 'runs on into its value', 'write a colon and a space between them');
  return fault(key, `is unknown under ${where}`, meant ? `rename it to ${meant}` : 'remove it');
}

/**
 * Finds wait keys that have no effect. Resilience4j reads back-off and randomisation only from the block that sets
 * `waitDurationInOpenState`, and the cap only if that block has a multiplier.
 */
function idleWaitKeys(block: Block): Fault[] {
  const { settings, name, label } = block;
  const inEffect = waitKeysInEffect(block);
  return WAIT_KEYS.flatMap((key) => {
    const setting = settings.get(key);
    const flag = /exponential/i.test(key) ? 'enableExponentialBackoff' : 'enableRandomizedWait';
    // A flag that is switched off leaves its values idle on purpose.
    if (setting === undefined || inEffect.includes(key) || settingValue(settings.get(flag)) === false) return [];
    const missing = ['waitDurationInOpenState', flag, 'exponentialBackoffMultiplier'].find(
      (each) => !settings.has(each),
    );
    if (missing === undefined || (key !== flag && settings.has(flag) && !inEffect.includes(flag))) return [];
    const instance = label.startsWith('configs.') ? undefined : name;
    return [
      {
        text: `${key} has no ${missing} in its own block`,
        so: 'Resilience4j ignores it',
        fix: `set ${missing} in ${label} too`,
        at: setting.at,
        instance,
      },
    ];
  });
}

function find(known: readonly string[], element: Element | undefined): string | undefined {
  return known.find((each) => relaxed(each) === element?.id);
}

function nearest(element: Element, known: readonly string[]): string | undefined {
  const id = relaxed(shown(element));
  const best = closest(id, known.map(relaxed));
  const isNear = distance(id, best) <= Math.max(2, best.length / 4);
  const containing = known.filter(
    (each) => id.length > 7 && (relaxed(each).includes(id) || id.includes(relaxed(each))),
  );
  return isNear ? known.find((each) => relaxed(each) === best) : containing.length === 1 ? containing[0] : undefined;
}

/**
 * A key's name for a message. With a missing space, as in `key:value`, the key includes a value that may be secret, so
 * it is cut.
 */
function shown({ raw }: Element): string {
  return /[\w-]{1,80}/.exec(raw)?.[0] ?? 'with no name';
}
