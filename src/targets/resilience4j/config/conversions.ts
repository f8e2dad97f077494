import { type Property, relaxed } from './property.ts';

/** A bound value. Durations are milliseconds. */
export type Value = number | boolean | string | readonly string[];

/** How Spring turns a property's text into the type of one key. */
export interface Kind {
  /** What to give instead of a value that is refused. */
  readonly expects: string;
  readonly isList?: boolean;
  readonly isDuration?: boolean;
  /** `undefined` where Spring or Resilience4j would refuse it. */
  read(text: string, type: Property['type']): Exclude<Value, readonly string[]> | undefined;
}

/** The characters that Java trims. Unlike JavaScript's `\s`, they don't include the non-breaking space. */
const SPACES = /[ \t\n]/g;
const trimmed = (text: string): string => text.replace(/^[ \t\n]+|[ \t\n]+$/g, '');
const MAX_INT = 2 ** 31 - 1;
const UNIT_MS: Readonly<Record<string, number>> = {
  ns: 1e-6,
  us: 1e-3,
  '': 1,
  ms: 1,
  s: 1e3,
  m: 6e4,
  h: 36e5,
  d: 864e5,
};
const ISO =
  /^([-+]?)P(?=.)(?:([-+]?\d+)D)?(?:T(?=.)(?:([-+]?\d+)H)?(?:([-+]?\d+)M)?(?:([-+]?\d+(?:[.,]\d{0,9})?)S)?)?$/i;

/** A whole number. Spring drops the fraction of a YAML float, and refuses one in text. */
export function integer(min: number = -MAX_INT - 1): Kind {
  return {
    expects: `a whole number${min < 0 ? '' : ` from ${min} up`}`,
    read(text, type): number | undefined {
      const digits = text.replace(SPACES, '').replace(/^#/, '0x');
      const value =
        type === 'float' || /^(?:[-+]?\d+|0x[\da-f]+)$/i.test(digits) ? Math.trunc(Number(digits)) : Number.NaN;
      return value >= min && value <= MAX_INT ? value : undefined;
    },
  };
}

/** A number that may have a fraction. */
export function decimal(expects: string, isValid: (value: number) => boolean): Kind {
  return {
    expects,
    read(text): number | undefined {
      const digits = /^([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)[fd]?$/i.exec(text.replace(SPACES, ''))?.[1];
      return digits !== undefined && isValid(Number(digits)) ? Number(digits) : undefined;
    },
  };
}

/** A duration in milliseconds, or `NaN`. Spring trims nothing here. */
export function springDuration(text: string): number {
  const [, amount, unit = ''] = /^([-+]?\d+)([a-z]{0,2})$/i.exec(text) ?? [];
  if (amount !== undefined) return Number(amount) * (UNIT_MS[unit.toLowerCase()] ?? Number.NaN);
  const [whole, sign, ...parts] = ISO.exec(text) ?? [];
  if (whole === undefined) return Number.NaN;
  const ms = [864e5, 36e5, 6e4, 1e3].reduce(
    (sum, size, index) => sum + size * Number(parts[index]?.replace(',', '.') ?? 0),
    0,
  );
  return (Math.round(ms * 1e6) / 1e6) * (sign === '-' ? -1 : 1);
}

/** A duration of at least this many milliseconds. */
export function duration(minMs: number): Kind {
  return {
    expects: `a whole number${minMs > 0 ? ' above 0' : ''} with one unit and no spaces, such as 1500ms or 30s, or the ISO form PT1.5S`,
    isDuration: true,
    read: (text, type) => (type !== 'float' && springDuration(text) >= minMs ? springDuration(text) : undefined),
  };
}

/** One of an enum's constants, in any case and with any separators. A YAML integer is a place in the enum. */
export function oneOf(constants: readonly string[], allowed: readonly string[] = constants): Kind {
  return {
    expects: allowed.join(' or '),
    read: (text, type) =>
      allowed.find((each) => (type === 'integer' ? each === constants[Number(text)] : relaxed(each) === relaxed(text))),
  };
}

/** A switch. */
export const BOOLEAN: Kind = {
  expects: 'true or false',
  read(text, type): boolean | undefined {
    if (type === 'integer') return undefined;
    if (/^(?:true|on|yes|1)$/i.test(trimmed(text))) return true;
    return /^(?:false|off|no|0)$/i.test(trimmed(text)) ? false : undefined;
  },
};

/** Any text. */
export const TEXT: Kind = { expects: 'a name', read: (text) => text };

/** A class, with `$` before a nested class's name. Spring also takes a dot for the last one. */
export const CLASS: Kind = {
  expects: "a class's full name with its package, such as java.io.IOException",
  read(text): string | undefined {
    const name = trimmed(text);
    if (!/^[\p{L}_$][\p{L}\d_$]*(?:\.[\p{L}_$][\p{L}\d_$]*)+$/u.test(name) || name.endsWith('.class')) return undefined;
    return name.replace(/(\.[A-Z][\w$]*)\.([A-Z][\w$]*)$/, '$1$$$2');
  },
};

/** A list of classes. */
export const CLASSES: Kind = { ...CLASS, isList: true };
