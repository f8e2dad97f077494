/*! Bundles devalue: MIT licence, copyright its contributors. See THIRD-PARTY.md. */
import { DevalueError, parse, stringify } from 'devalue';

// Plain data is what comes back from text as it went in: JSON's values, and undefined, bigint, Date, Map, Set and bytes.
// Outboxes and shared caches hold this text, so a change to it is a change of their formats.

/** A value that would not come back from text as it went in. The message says which part, and never quotes it. */
export class NotPlainData extends Error {}

const REDUCERS = {
  // As base64 of the visible bytes: the memory behind a view may hold other people's data.
  Buffer: (value: unknown) => Buffer.isBuffer(value) && [value.toString('base64')],
  checked: checkBuiltIn,
  Bytes: (value: unknown) => value instanceof Uint8Array && [Buffer.from(value).toString('base64')],
};

const REVIVERS = {
  Buffer: ([text]: [string]) => Buffer.from(text, 'base64'),
  Bytes: ([text]: [string]) => new Uint8Array(Buffer.from(text, 'base64')),
};

/** Writes plain data as text, and throws `NotPlainData` for anything else. */
export function encode(value: unknown): string {
  try {
    return stringify(value, REDUCERS);
  } catch (error) {
    if (error instanceof NotPlainData) throw error;
    if (!(error instanceof DevalueError)) throw new NotPlainData(`it can't be read (${String(error)})`);
    throw new NotPlainData(`${error.path || 'it'} is ${describe(error.value)}`);
  }
}

/** Makes a fresh copy of what `encode` was given. */
export function decode(text: string): unknown {
  return parse(text, REVIVERS);
}

/** The library would write a subclass of Array, Map or Date as its parent, and leave out any property added to one. */
function checkBuiltIn(value: unknown): false {
  if (typeof value !== 'object' || value === null) return false;
  const tag = Object.prototype.toString.call(value).slice(8, -1);
  if (tag === 'Object') return false;
  if (className(value) !== tag) throw new NotPlainData(`it holds ${describe(value)}`);
  const lastKey = ArrayBuffer.isView(value) ? undefined : Object.keys(value).at(-1);
  if (lastKey === undefined || (tag === 'Array' && /^\d+$/.test(lastKey))) return false;
  throw new NotPlainData(`it holds ${describe(value)} with properties of its own`);
}

function describe(value: unknown): string {
  if (typeof value !== 'object' || value === null) return `a ${typeof value}`;
  const name = className(value) ?? 'Object';
  return name === 'Object' ? 'an object with a symbol key, a __proto__ key or a parent' : `an instance of ${name}`;
}

function className(value: object): string | undefined {
  return Object.getPrototypeOf(value)?.constructor?.name;
}
