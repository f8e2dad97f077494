import { inspect } from 'node:util';
import { closest, distance } from 'fastest-levenshtein';
import * as v from 'valibot';
import { isMapping } from './changes.ts';
import { DURATION_PATTERN, MAX_DURATION_MS, parseDuration } from './duration.ts';

// Schemas for the kinds of value in options. Each message finishes a sentence that starts with the option's path.

type Field<Output> = v.GenericSchema<unknown, Output>;
type Message = (issue: v.BaseIssue<unknown>) => string;

/** A value as a message quotes it: short, on one line, with control characters escaped. */
export function quote(value: unknown): string {
  return inspect(value, { depth: 0, maxStringLength: 80, maxArrayLength: 3, breakLength: Number.POSITIVE_INFINITY });
}

/** Lists the first ten names for a message, and counts the rest. */
export function listed(names: Iterable<string>): string {
  const all = [...names];
  return all.slice(0, 10).map(quote).join(', ') + (all.length > 10 ? ` and ${all.length - 10} more` : '');
}

/** The message for a wrong value, ending in the given fix. */
export function wrong(fix: string): Message {
  return ({ input }) => `is ${quote(input)}; ${fix}`;
}

/** A duration above zero, read as milliseconds. */
export function duration(about: string = ''): Field<number> {
  const message = wrong("give milliseconds above 0, or a number with a unit such as '800ms', '1.5s' or '2m'");
  return v.pipe(
    v.union(
      [v.pipe(v.number(), v.gtValue(0, message)), v.pipe(v.string(), v.regex(DURATION_PATTERN, message))],
      message,
    ),
    v.description(about),
    v.transform(parseDuration),
    v.gtValue(0, message),
    v.maxValue(MAX_DURATION_MS, ({ input }) => `is ${input} ms; the longest duration is 24 days`),
  );
}

/** A whole number within bounds. */
export function count(min: number, max: number, about: string = ''): Field<number> {
  const message = wrong(`give a whole number from ${min} to ${max}`);
  return v.pipe(
    v.number(message),
    v.integer(message),
    v.minValue(min, message),
    v.maxValue(max, message),
    v.description(about),
  );
}

/** A share of a whole, up to 1. */
export function share(lowest: 'from 0' | 'above 0', about: string): Field<number> {
  const message: Message = ({ input }) => {
    const percent = Number.parseFloat(String(input));
    const fix = percent > 1 && percent <= 100 ? `use ${percent / 100}` : `give a number ${lowest} up to 1`;
    return `is ${quote(input)}; it is a share, so ${fix}`;
  };
  return v.pipe(
    v.number(message),
    lowest === 'from 0' ? v.minValue<number, 0, Message>(0, message) : v.gtValue<number, 0, Message>(0, message),
    v.maxValue(1, message),
    v.description(about),
  );
}

/** A group of options in which an unknown key is an error. `example` shows the group with its required keys. */
export function group<const Entries extends v.ObjectEntries>(
  entries: Entries,
  example: string,
): v.StrictObjectSchema<Entries, Message> {
  return v.strictObject(entries, ({ expected, input }) => {
    if (expected === 'never') return `is not an option; ${suggestKey(String(input), entries)}`;
    if (expected === 'Object') return `is ${quote(input)}; give options such as ${example}`;
    return `is missing and has no default; add it, as in ${example}`;
  });
}

/** Options by a name of the user's, which may be any text. `example` shows one entry. */
export function byName<Entry>(entry: Field<Entry>, example: string): Field<Record<string, Entry>> {
  // valibot's record leaves out names such as `constructor`, so it serves only the JSON Schema, which has no input.
  const record = v.record(v.string(), entry);
  const anyNames = v.pipe(
    v.custom<object>(isMapping, wrong(`give options by name, such as ${example}`)),
    v.transform((input) => new Map(Object.entries(input))),
    v.map(v.string(), entry),
    v.transform((entries) => Object.fromEntries(entries)),
  );
  return v.lazy((input) => (input === undefined ? record : anyNames));
}

function suggestKey(unknown: string, entries: v.ObjectEntries): string {
  const known = Object.keys(entries);
  const plain = unknown.toLowerCase().replace(/[^a-z]/g, '');
  const meant = known.find((key) => key.toLowerCase() === plain);
  if (meant !== undefined) return `write it as ${meant}`;
  if (unknown === 'origin') return "only httpDependency() from 'switchgear/http' takes one";
  if ('timeout' in entries && 'breaker' in entries && ['fallback', 'idempotent', 'key'].includes(unknown)) {
    return 'give it to a call or an operation';
  }
  const homes = known.filter((key) => Object.hasOwn(entriesIn(entries[key]), unknown));
  if (homes.length > 0) return `put it under ${homes.join(' or ')}`;
  const near = closest(unknown, known);
  const guess = distance(unknown, near) < Math.max(unknown.length, near.length) / 2 ? `did you mean ${near}? ` : '';
  return `${guess}${guess === '' ? 'the' : 'The'} options here are ${known.join(', ')}`;
}

/** The members of an option that is a group, or an optional one. */
function entriesIn(schema: unknown): object {
  const { wrapped, entries = {} } = schema as { wrapped?: unknown; entries?: object };
  return wrapped === undefined ? entries : entriesIn(wrapped);
}

/** A required option that is either one fixed value or a function. `bothWays` shows how to write each. */
export function requiredChoice<const Fixed extends string | boolean>(
  fixed: Fixed,
  bothWays: string,
): Field<Fixed | ((...args: unknown[]) => unknown)> {
  const missing = Symbol('missing');
  const message: Message = ({ input }) =>
    `is ${input === missing ? 'missing and has no safe default' : quote(input)}; ${bothWays}`;
  // A default that fails the check makes a missing option give this message, and not the group's general one.
  return v.optional(v.union([v.literal(fixed), v.function()], message), missing as never);
}

/** A function, such as `example`. */
export function callback(example: string): Field<(...args: unknown[]) => unknown> {
  return v.function(wrong(`give a function, as in ${example}`));
}
