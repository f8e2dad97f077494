import { clientTimeoutOf } from '../config/client-timeout.ts';
import { effective, factOf, WAIT_KEYS } from '../config/inheritance.ts';
import {
  findList,
  findProperty,
  idsOf,
  isUnder,
  type Property,
  type PropertySource,
  relaxed,
} from '../config/property.ts';
import type { Change, TunedModule } from './changes.ts';
import { sideEffect, whyNotInEffect } from './check.ts';
import type { Draft } from './draft.ts';
import { partsOf } from './edit.ts';
import { isPinned, propertyOf, whyHeld } from './pins.ts';
import { spelt, valueText } from './spelling.ts';

/** The next version of the file, or why there is none, as a clause. */
export type Edited = Draft | string;

const NO_WAY = 'the file leaves no way to set that for it alone';

/** Writes a change in the instance's own block, which it adds if there is none. */
export function withChange(before: Draft, name: string, change: Change): Edited {
  const { module, writes } = change;
  const held = whyChangeIsHeld(before, name, change);
  if (held !== undefined) return held;

  const block = blockOf(before, module, name);
  const { instances, configs } = before.configuration.modules[module];
  // Only a breaker gets the config of its own name once it is declared.
  const needsBase = module !== 'circuitbreaker' && !instances.has(name) && configs.has(name);
  let draft = before;
  for (const [key, value] of Object.entries({ ...(needsBase && { baseConfig: name }), ...writes })) {
    const { configuration, documents } = draft;
    const own = findProperty(configuration.environment.sources, idsOf([...block, key].join('.')));
    const document = documentFor(draft, name, own);
    const next = draft.with({
      document,
      name: own?.name ?? spelt(configuration, documents[document] ?? [], [...block, key]),
      value: valueText(key, value, own),
    });
    if (next === undefined) return NO_WAY;
    draft = next;
  }
  return whyNotInEffect(draft, name, change) ?? sideEffect(before, draft, name, change) ?? draft;
}

/** The property with a timeout of this instance's own client, as opposed to one that all clients share. */
export function clientTimeoutProperty(draft: Draft, name: string, phase: 'connect' | 'read'): Property | undefined {
  const { environment } = draft.configuration;
  const fact = clientTimeoutOf(phase, environment, [name]);
  const at = fact && 'at' in fact ? fact.at : undefined;
  const property = environment.sources.flat().find((each) => each.at === at);
  return property?.elements.some(({ id }) => relaxed(id) === relaxed(name)) ? property : undefined;
}

/** Changes a timeout of the instance's own client. */
export function withClientTimeout(before: Draft, name: string, property: Property, ms: number): Edited {
  const held = whyHeld(before, property);
  if (held !== undefined) return held;
  const value = valueText('Timeout', ms, property);
  const after = before.with({ document: documentFor(before, name, property), name: property.name, value });
  if (after === undefined) return NO_WAY;
  const winner = findProperty(after.configuration.environment.sources, idsOf(property.name));
  if (winner?.text !== value) return `${winner?.at.file} sets it and outranks this file`;
  return sideEffect(before, after, name) ?? after;
}

/** Whether `# pinned` is on the key of the instance's own block, which pins all that is in it. */
export function isBlockPinned(draft: Draft, module: TunedModule, name: string): boolean {
  const ids = idsOf(blockOf(draft, module, name).join('.'));
  const places = draft.configuration.environment.sources
    .flat()
    .filter((property) => isUnder(property, ids))
    // In a dotted key, the block's name and the setting's share one place, and a pin there is the setting's.
    .flatMap(({ elements: [, , , block, key] }) => (block && key && block.at !== key.at ? [block.at] : []));
  return [...new Set(places)].some((at) => isPinned(draft, at));
}

/** The parts of the name of the instance's own block. */
function blockOf({ configuration }: Draft, module: TunedModule, name: string): string[] {
  const { instances, configs } = configuration.modules[module];
  // A declared breaker would lose the parents of the config of its own name, so that config stays its block.
  const sameName = module === 'circuitbreaker' && configs.get(name)?.settings.has('baseConfig');
  const group = instances.get(name)?.label.split('.')[0] ?? (sameName ? 'configs' : 'instances');
  const isInBrackets = configuration.environment.sources
    .flat()
    .some((each) => isUnder(each, ['resilience4j']) && partsOf(each.name)[3] === `[${name}]`);
  const isPlain = /^[\w-]+$/.test(name) && !isInBrackets;
  return ['resilience4j', module, group, isPlain ? name : `[${name}]`];
}

/** An inherited value is held as an instance's own is, since writing over it would cut it off just the same. */
function whyChangeIsHeld(draft: Draft, name: string, { module, wanted, writes }: Change): string | undefined {
  const { configuration } = draft;
  const values = effective(configuration.modules[module], name);
  const own = configuration.modules[module].instances.get(name)?.settings;
  const changes = (key: string): boolean => {
    const fact = factOf(values, key);
    return 'needs' in fact || fact.value !== wanted[key];
  };
  const keys = Object.keys({ ...wanted, ...writes }).filter(
    // A size changes its meaning with its type.
    (key) => key in writes || key === 'slidingWindowSize' || changes(key),
  );
  // A wait of its own drops the switches that the instance inherits.
  if ('waitDurationInOpenState' in writes) keys.push(...WAIT_KEYS.filter((key) => !own?.has(key)));
  return keys
    .map((key) => {
      const setting = own?.get(key) ?? values.settings.get(key);
      const property = setting && propertyOf(configuration, setting, key);
      return property && whyHeld(draft, property);
    })
    .find((reason) => reason !== undefined);
}

/**
 * The document to write in. If the settings are a profile's, that is the profile's document, so that the others keep
 * theirs. Otherwise it is the one that has the property, or else the instance.
 */
function documentFor(draft: Draft, name: string, own: Property | undefined): number {
  const { documents, configuration, file } = draft;
  const active = configuration.environment.sources.filter((source) => documents.includes(source));
  const isForProfile = (source: PropertySource): boolean =>
    ['spring.config.activate.on-profile', 'spring.profiles'].some((key) => findList([source], idsOf(key)).length > 0);
  const hasKeys = (source: PropertySource): boolean => source.some((each) => isUnder(each, ['resilience4j']));
  const hasInstance = (source: PropertySource): boolean =>
    source.some(
      ({ elements }) => elements[0]?.id === 'resilience4j' && relaxed(elements[3]?.id ?? '') === relaxed(name),
    );
  const hasOwn = (source: PropertySource): boolean => own !== undefined && source.includes(own);
  const isAsked = (file.profiles ?? []).length > 0;
  const chosen =
    active.find((source) => hasOwn(source) || (isForProfile(source) && (isAsked || hasInstance(source)))) ??
    active.find(hasInstance) ??
    active.find(hasKeys) ??
    active.find((source) => source.length > 0);
  return chosen === undefined ? -1 : documents.indexOf(chosen);
}
