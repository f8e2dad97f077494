import { quote } from '../../../config/fields.ts';
import type { Fault, Place } from '../../../lint/rule.ts';
import type { Kind, Value } from './conversions.ts';
import type { Environment } from './environment.ts';
import { MODULES, type Module, type ModuleName } from './keys.ts';
import { resolveText, type Scope } from './placeholders.ts';
import { findList, findProperty, isUnder, type Property, relaxed } from './property.ts';

/** One key of a block: its value, or what it would take to know it. */
export type Setting = {
  readonly at: Place;
  /** The block that sets it, such as `configs.default`. */
  readonly from: string;
  /** The placeholder that it came through. */
  readonly via?: string | undefined;
} & ({ readonly value: Value } | { readonly needs: string });

/** One entry under `instances` or `configs`. */
export interface Block {
  readonly name: string;
  /** Such as `instances.payments`. */
  readonly label: string;
  readonly at: Place;
  readonly settings: ReadonlyMap<string, Setting>;
}

/** A value that Spring or Resilience4j throws for. */
export interface Refusal extends Fault {
  readonly at: Place;
  /** Set if the fault is that a `baseConfig` was not found. */
  readonly missingConfig?: { readonly module: ModuleName; readonly name: string };
  /** The first release that refuses it, if earlier ones don't. */
  readonly since?: string;
}

/** What Spring binds under one prefix. */
export interface Bound {
  readonly module: ModuleName;
  readonly instances: ReadonlyMap<string, Block>;
  readonly configs: ReadonlyMap<string, Block>;
  readonly refusals: readonly Refusal[];
  /** Set where blocks may also come from somewhere that was not read. */
  readonly isPartial: boolean;
}

/** The consequence of most invalid values. */
export const NO_START = 'the application does not start';

/** Binds one module's properties as Spring Boot does. */
export function bind(environment: Environment, module: ModuleName): Bound {
  const { alias, keys }: Module = MODULES[module];
  const prefix = ['resilience4j', relaxed(module)];
  const own = environment.sources.map((source) => source.filter((property) => isUnder(property, prefix)));
  const refusals: Refusal[] = [];

  const blocksOf = (group: string): [string, Block][] => {
    const members = own.flat().filter((property) => isUnder(property, [...prefix, group]));
    const names = new Map(
      members.flatMap(({ elements: [, , , name] }) => (name ? [[name.text, name] as const] : [])).reverse(),
    );
    if (members[0] !== undefined && names.size === 0) {
      const fix = 'remove it, or put a named block under it';
      refusals.push({ text: `${module}.${group} has no blocks under it`, so: NO_START, fix, at: members[0].at });
    }
    return [...names].reverse().flatMap(([name, { id, at }]): [string, Block][] => {
      const ids = [...prefix, group, id];
      const label = `${group}.${name}`;
      const sources = own.map((source) => source.filter((property) => isUnder(property, ids)));
      const settings = new Map<string, Setting>();
      for (const [key, kind] of Object.entries(keys)) {
        const path = [...ids, relaxed(key)];
        const properties = kind.isList ? findList(sources, path) : [findProperty(sources, path) ?? []].flat();
        const refuse = (text: string, fix: string, where: Place, so = NO_START): void =>
          void refusals.push({ text: `${key} ${text}`, so, fix, at: where, instance: name });
        const read = convert(properties, path.length, kind, environment, refuse);
        const where = properties[0]?.elements[ids.length]?.at;
        if (read !== undefined && where !== undefined) settings.set(key, { ...read, at: where, from: label });
      }
      if (settings.size > 0 || findProperty(sources, [...ids, 'baseconfig']))
        return [[name, { name, label, at, settings }]];
      // Spring creates no block that has only unknown keys, and fails on a block that is a plain value.
      if (findProperty(sources, ids) !== undefined) {
        const fix = 'remove it, or indent a setting such as baseConfig under it';
        refusals.push({ text: `${module}.${label} has no settings under it`, so: NO_START, fix, at, instance: name });
      }
      return [];
    });
  };

  const instances = new Map([...(alias === undefined ? [] : blocksOf(alias)), ...blocksOf('instances')]);
  return { module, instances, configs: new Map(blocksOf('configs')), refusals, isPartial: environment.isPartial };
}

/** Converts a key's properties to its type. Gives `undefined` if the key is not set, or is set to an empty value. */
function convert(
  properties: readonly Property[],
  depth: number,
  kind: Kind,
  scope: Scope,
  refuse: (text: string, fix: string, at: Place, so?: string) => void,
): { value: Value; via: string | undefined } | { needs: string } | undefined {
  const values: Value[] = [];
  let via: string | undefined;
  for (const [index, { text: raw, type, elements, at }] of properties.entries()) {
    const invalid = { needs: `a valid value at ${at.file}:${at.line}` };
    const isItem = elements.length > depth;
    if (isItem && (elements.length > depth + 1 || Number(elements[depth]?.id) !== index)) {
      refuse('is not a plain list', 'give only class names, numbered from 0 with no gap', at);
      return invalid;
    }
    const resolved = resolveText(raw, scope);
    if ('needs' in resolved) return resolved;
    via ??= resolved.via;
    if (resolved.text === '') continue;
    for (const text of kind.isList && !isItem ? resolved.text.split(',') : [resolved.text]) {
      const value = kind.read(text, resolved.via === undefined ? type : 'text');
      if (value !== undefined) values.push(value);
      else {
        if (kind.isList && text.trim() === '')
          refuse('has an empty item', 'remove the stray comma', at, 'a failed call ends in a NullPointerException');
        else refuse(`is ${describe(text, resolved.via)}`, `give ${kind.expects}`, at);
        return invalid;
      }
    }
  }
  const value = kind.isList && properties.length > 0 ? (values as string[]) : values[0];
  return value === undefined ? undefined : { value, via };
}

/**
 * Describes a refused value. It is quoted only if it looks like a mistyped number or constant, since it might be a
 * secret.
 */
function describe(text: string, via: string | undefined): string {
  if (via !== undefined) return `given a value by ${via} that Spring refuses`;
  const isHarmless = /^(?:[-+]?[\d.,]{1,10}\s?[a-z%]{0,8}){1,2}\s*$|^[a-z_-]{1,14}$|^\w+Exception$/i.test(text);
  if (isHarmless) return `${quote(text)}, which Spring refuses`;
  if (/^["'].*["']$/.test(text)) return 'in quotes, which Spring takes as part of the value here';
  return /\s#/.test(text)
    ? 'followed by a comment, which is part of the value in this format'
    : 'a value that Spring refuses';
}
