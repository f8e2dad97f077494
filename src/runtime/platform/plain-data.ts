/*! Bundles devalue: MIT licence, copyright its contributors. See THIRD-PARTY.md. */
import { DevalueError, parse, stringify } from 'devalue';

// Plain data is any value that survives `encode` and `decode` unchanged: JSON's values, undefined, bigint, Date, Map,
// Set and bytes. Outboxes and shared caches store the encoded text, so changing the encoding changes their formats.

/** A value that would not come back from text as it went in. The message says which part, and never quotes it. */
export class NotPlainData extends Error {}

/**
 * What a value is used as. An argument with a symbol key or a non-enumerable property is refused, because that property
 * may affect the answer. On a result, such a property is a client's extra, and may be dropped.
 */
export type Role = 'argument' | 'result';

/** Deeper than this, a value may be a cycle, which JSON can't hold. */
const MAX_JSON_DEPTH = 50;

// A typed array is written as its own bytes only: the rest of its ArrayBuffer may hold unrelated data.
const reducersFor = (role: Role): Record<string, (value: unknown) => unknown> => ({
  Buffer: (value) => Buffer.isBuffer(value) && [value.toString('base64')],
  checked: (value) => checkNothingIsLost(value, role),
  View: (value) => ArrayBuffer.isView(value) && value.byteLength < value.buffer.byteLength && trimmed(value),
});
const REDUCERS = { argument: reducersFor('argument'), result: reducersFor('result') };
const REVIVERS = { Buffer: ([text]: [string]) => Buffer.from(text, 'base64'), View: (view: unknown) => view };

/** Writes plain data as text, and throws `NotPlainData` for anything else. */
export function encode(value: unknown, role: Role): string {
  try {
    // Most values are JSON, which is faster to write, and which a person can read in a database.
    return isJson(value, role, 0) ? JSON.stringify({ json: value }) : stringify(value, REDUCERS[role]);
  } catch (error) {
    if (error instanceof NotPlainData) throw error;
    if (!(error instanceof DevalueError)) throw new NotPlainData(`it can't be read (${String(error)})`);
    throw new NotPlainData(`${error.path || 'it'} is ${describe(error.value)}`);
  }
}

/** Makes a fresh copy of what `encode` was given. */
export function decode(text: string): unknown {
  return text.startsWith('{') ? JSON.parse(text).json : parse(text, REVIVERS);
}

function isJson(value: unknown, role: Role, depth: number): boolean {
  if (typeof value === 'number') return Number.isFinite(value) && !Object.is(value, -0);
  if (typeof value !== 'object') return typeof value === 'string' || typeof value === 'boolean';
  if (value === null) return true;
  if (depth === MAX_JSON_DEPTH || 'toJSON' in value) return false;
  const prototype = Object.getPrototypeOf(value);
  if (prototype !== Object.prototype && prototype !== Array.prototype) return false;

  const parts = Object.values(value);
  if (Array.isArray(value) && (parts.length !== value.length || value.includes(undefined))) return false;
  if (role === 'argument' ? hasHiddenKeys(value) : Object.getOwnPropertySymbols(value).length > 0) return false;
  return parts.every((part) => isJson(part, role, depth + 1));
}

/**
 * Throws for what devalue would silently change: it writes a subclass of Array, Map or Date as the parent class, and
 * drops properties added to such objects.
 */
function checkNothingIsLost(value: unknown, role: Role): false {
  if (typeof value !== 'object' || value === null) return false;
  const tag = Object.prototype.toString.call(value).slice(8, -1);
  if (role === 'argument' && ['Object', 'Array'].includes(className(value) ?? 'Object') && hasHiddenKeys(value)) {
    throw new NotPlainData('it holds an object with a symbol key, or a property that is not enumerable');
  }
  if (tag === 'Object') return false;
  if (className(value) !== tag) throw new NotPlainData(`it holds ${describe(value)}`);
  const lastKey = ArrayBuffer.isView(value) ? undefined : Object.keys(value).at(-1);
  if (lastKey === undefined || (tag === 'Array' && /^\d+$/.test(lastKey))) return false;
  throw new NotPlainData(`it holds ${describe(value)} with properties of its own`);
}

function hasHiddenKeys(value: object): boolean {
  return Reflect.ownKeys(value).length - Object.keys(value).length > (Array.isArray(value) ? 1 : 0);
}

function trimmed({ constructor: View, buffer, byteOffset, byteLength }: ArrayBufferView): unknown {
  return Reflect.construct(View, [buffer.slice(byteOffset, byteOffset + byteLength)]);
}

function describe(value: unknown): string {
  if (typeof value !== 'object' || value === null) return `a ${typeof value}`;
  const name = className(value) ?? 'Object';
  return name === 'Object' ? 'an object with a symbol key, a __proto__ key or a parent' : `an instance of ${name}`;
}

function className(value: object): string | undefined {
  return Object.getPrototypeOf(value)?.constructor?.name;
}
