import type { Fields } from '../log-format.ts';

// Looks into parsed JSON of unknown shape.

/** Whether a value is an object with keys. */
export function isObject(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** An object as it is, and an empty one for anything else. */
export function objectOf(value: unknown): Fields {
  return isObject(value) ? value : {};
}

/** A string, number or boolean as text; empty for anything else, and for the `-` that proxies write for nothing. */
export function textOf(value: unknown): string {
  if (typeof value === 'string') return value === '-' ? '' : value;
  return typeof value === 'number' || typeof value === 'boolean' ? String(value) : '';
}

/** The text of the first of these keys that has any. */
export function firstText(fields: Fields, keys: readonly string[]): string {
  for (const key of keys) {
    const text = textOf(fields[key]);
    if (text !== '') return text;
  }
  return '';
}
