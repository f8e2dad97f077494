import type { Configuration } from '../config/configuration.ts';
import { isUnder, type Property, type PropertySource, relaxed } from '../config/property.ts';
import { isDurationKey } from '../tuned.ts';
import type { Scalar } from './changes.ts';
import { joined, partsOf } from './edit.ts';

/**
 * A property's name, spelt as the files spell as much of it as they have. To override a property, YAML needs the very
 * same spelling. The rest is in kebab case or camel case, like most of Resilience4j's keys there.
 */
export function spelt({ environment }: Configuration, home: PropertySource, parts: readonly string[]): string {
  const properties = [...home.toReversed(), ...environment.sources.flat()];
  const ids = parts.map((part) => (part.startsWith('[') ? part.slice(1, -1) : relaxed(part)));
  const keys = properties.flatMap(({ elements }) =>
    elements[0]?.id === 'resilience4j' ? (elements[4]?.raw ?? []) : [],
  );
  const count = (pattern: RegExp): number => keys.filter((key) => pattern.test(key)).length;
  const key = parts.at(-1) ?? '';
  const all = parts.with(-1, count(/-/) > count(/[A-Z]/) ? key.replace(/[A-Z]/g, '-$&').toLowerCase() : key);
  for (let length = parts.length; length > 0; length--) {
    const known = properties.find((each) => isUnder(each, ids.slice(0, length)));
    if (known !== undefined) return joined([...partsOf(known.name).slice(0, length), ...all.slice(length)]);
  }
  return joined(all);
}

/** A value as Spring reads it. A duration keeps the form of the one that it replaces, which its reader may need. */
export function valueText(key: string, value: Scalar, replaced?: Property): string {
  if (typeof value !== 'number' || !isDurationKey(key)) return String(value);
  // Spring takes only a whole number before a unit.
  if (!Number.isInteger(value)) return `${Math.round(value * 1000)}us`;
  if (/^\d+$/.test(replaced?.text ?? '')) return String(value);
  if (/^P/i.test(replaced?.text ?? '')) return `PT${value / 1000}S`;
  return value % 1000 === 0 ? `${value / 1000}s` : `${value}ms`;
}
