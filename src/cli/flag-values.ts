import { InvalidArgumentError } from 'commander';
import { MAX_DURATION_MS, parseDuration } from '../config/duration.ts';

// The readers of flags' values.

/** A flag's values by dependency. The one under `undefined` is for all the others. */
export type Choices = ReadonlyMap<string | undefined, string>;

/** A duration above zero, as milliseconds. */
export function duration(value: string): number {
  const ms = parseDuration(value);
  if (ms >= 1 && ms <= MAX_DURATION_MS) return ms;
  throw new InvalidArgumentError('Give a duration above zero with its unit, such as 800ms, 3s or 2m.');
}

/** A repeatable `[NAME=]VALUE`. */
export function choices(allowed: readonly string[]): (text: string, earlier?: Choices) => Choices {
  return (text, earlier) => {
    const equals = text.lastIndexOf('=');
    const value = allowed.find((each) => each === text.slice(equals + 1).toLowerCase());
    if (value === undefined) throw new InvalidArgumentError(`Allowed choices are ${allowed.join(', ')}.`);
    return new Map(earlier).set(equals < 0 ? undefined : text.slice(0, equals), value);
  };
}

/** A count or an id. */
export function wholeNumber(value: string): number {
  if (/^[1-9]\d{0,14}$/.test(value)) return Number(value);
  throw new InvalidArgumentError('Give a whole number from 1 up.');
}

/** A number in a range, such as a rate or a weight. */
export function numberIn(low: number, high: number, example: string): (value: string) => number {
  return (value) => {
    const number = Number(value.replace(/\/s$/, ''));
    if (number >= low && number <= high) return number;
    throw new InvalidArgumentError(`Give a number from ${low} to ${high}, such as ${example}.`);
  };
}

/** A share in a range, written as `0.1` or `10%`. */
export function shareIn(low: number, high: number): (value: string) => number {
  return (value) => {
    const share = /^[\d.e-]+\s*%?$/.test(value)
      ? Number(value.replace('%', '')) / (value.endsWith('%') ? 100 : 1)
      : Number.NaN;
    if (share >= low && share <= high) return share;
    throw new InvalidArgumentError(`Give a share from ${low} to ${high}, such as 0.1 or 10%.`);
  };
}

/** Any text, but not the next flag. */
export function text(value: string): string {
  if (value.trim() !== '' && !value.startsWith('--')) return value;
  throw new InvalidArgumentError('Give it a value.');
}

/** A repeatable list with commas. */
export function list(value: string, earlier: string[] = []): string[] {
  return [...earlier, ...value.split(',')];
}
