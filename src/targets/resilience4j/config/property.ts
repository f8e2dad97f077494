import type { Place } from '../../../lint/rule.ts';

/** One part of a property's name. */
export interface Element {
  /** As it becomes the key of a map, such as an instance's name. */
  readonly text: string;
  /** As Spring compares it: only letters and digits count, and not their case, unless it is in brackets. */
  readonly id: string;
  /** As the file spells it. */
  readonly raw: string;
  readonly at: Place;
}

/** One value of a flattened file. */
export interface Property {
  /** The whole name as the file spells it. */
  readonly name: string;
  readonly elements: readonly Element[];
  readonly text: string;
  /** YAML gives a bare value a type, and Spring converts each type by its own rules. */
  readonly type: 'text' | 'integer' | 'float' | 'boolean';
  readonly at: Place;
}

/** One document of a file, which Spring makes one property source. */
export type PropertySource = readonly Property[];

/** A name as Spring compares it. */
export function relaxed(name: string): string {
  return name.toLowerCase().replace(/[^a-z0-9]/g, '');
}

/** Splits a name at its dots and brackets. */
export function elementsOf(name: string, at: Place): Element[] {
  return [...name.matchAll(/\[([^\]]*)\]|[^.[]+/g)].map(([whole, inner]) =>
    inner === undefined
      ? { text: whole.replace(/[^\w-]/g, ''), id: relaxed(whole), raw: whole, at }
      : { text: inner, id: inner, raw: inner, at },
  );
}

/** The ids of a dotted name's elements. */
export function idsOf(name: string): string[] {
  return elementsOf(name, { file: '', line: 0 }).map(({ id }) => id);
}

/** A property's whole name as Spring compares it. */
export function dottedId({ elements }: Property): string {
  return elements.map(({ id }) => id).join('.');
}

/** Whether a property has this name or lies under it. */
export function isUnder({ elements }: Property, ids: readonly string[]): boolean {
  return ids.every((id, index) => elements[index]?.id === id);
}

/** The property of this name in the first source that has one. */
export function findProperty(sources: readonly PropertySource[], ids: readonly string[]): Property | undefined {
  for (const source of sources) {
    const spellings = source.filter((each) => each.elements.length === ids.length && isUnder(each, ids));
    // Of several spellings in one document, Spring tries the canonical one first.
    if (spellings.length > 0) return spellings.find(({ name }) => !/[A-Z_]/.test(name)) ?? spellings[0];
  }
  return undefined;
}

/** A list's properties: one with commas, or one for each index. Lists are never merged across sources. */
export function findList(sources: readonly PropertySource[], ids: readonly string[]): Property[] {
  for (const source of sources) {
    const whole = findProperty([source], ids);
    if (whole !== undefined) return [whole];
    const index = ({ elements }: Property): number => Number(elements[ids.length]?.id);
    const items = source.filter((each) => isUnder(each, ids) && index(each) >= 0);
    if (items.length > 0) return items.sort((a, b) => index(a) - index(b));
  }
  return [];
}
