import { parseHeading, unitOfWord } from '../fields/columns.ts';
import type { Unit } from '../log-format.ts';

/** The common format, with any fields before the time, a few before the request, and any after the size. */
const COMMON =
  /^([^[]*)\[(\d\d\/\w{3}\/\d{4}:[^\]]+)\]((?: [^\s"]+){0,3}) "((?:[^"\\]|\\.)*)" (\d{3}) (?:\d+|-)( .*)?$/;
const FIELD = /(?:"(?:[^"\\]|\\.)*"|[^\s"])+(?: (?:[muµn]?s|(?:micro|milli)?sec(?:ond)?s?)\b)?/g;
/** A number, perhaps with a key before it, `%T/` before it, or its unit after it. */
const NUMBER = /^(?:([a-z_][\w-]*)[=:])?["[(*]*(\d+\/)?(\d+(?:\.\d+)?) ?([a-zµ]*)["\])*]*$/i;
const DURATION_KEY = /^(?:d|t|rt)$|time|dur|took|taken|elapsed|latency|^[mu]s$/i;

/** A line of the common log format, to which fields may have been added. */
export interface CommonLine {
  readonly vhost: string;
  readonly time: string;
  readonly request: string;
  readonly status: string;
  /** The added fields that are where people put a duration. */
  readonly extras: readonly string[];
  /** Whether any other field before the time is a number, apart from the user's name. */
  readonly hasOtherNumber: boolean;
}

/** A number that may be a duration. */
export interface Candidate {
  readonly value: number;
  readonly unit: Unit | undefined;
}

/** A line's parts; `undefined` if it isn't in the common format. */
export function parseCommon(line: string): CommonLine | undefined {
  const [, start = '', time, middle = '', request = '', status = '', tail = ''] = COMMON.exec(line) ?? [];
  if (time === undefined) return undefined;
  const head = start.trim().split(' ');
  const extras: string[] = (middle + tail).match(FIELD) ?? [];
  // The usual three are the client, an identity that is nearly always `-`, and the user, whose name may be a number.
  if (head.length > 3 && isBareNumber(head[0])) extras.push(...head.splice(0, 1));
  if (head.length > 3 && head.at(-3) === '-' && isBareNumber(head.at(-1))) extras.push(...head.splice(-1));
  const [first = ''] = head;
  const vhost = head.length === 4 && /^[a-z][\w.-]*(?::\d+)?$/i.test(first) ? first : '';
  return { vhost, time, request, status, extras, hasOtherNumber: head.slice(0, -1).some(isBareNumber) };
}

/** A virtual host with its port would pass for a number with a key. */
function isBareNumber(field = ''): boolean {
  return !field.includes(':') && NUMBER.test(field);
}

/** Whether a field is a number or has one as its value. An address, a referrer or a user agent has none. */
export function holdsNumber(field: string): boolean {
  return NUMBER.test(field) || /^(?:[\w-]+[=:])?["[(]?\d+(?:\.\d+)?(?:[,/;|]| :)/.test(field);
}

/** The duration among a line's extra fields, if only one number can be that. */
export function durationIn(extras: readonly string[]): Candidate | undefined {
  const numbers: Candidate[] = [];
  for (const field of extras) {
    const [, key = '', seconds, amount, word = ''] = NUMBER.exec(field) ?? [];
    if (amount === undefined || (key !== '' && !DURATION_KEY.test(key))) continue;
    // Seconds with three decimals are nginx's, whose time is the request's end.
    if (word === '' && /\.\d{3}$/.test(amount)) return undefined;
    const value = Number(amount);
    if (seconds !== undefined && Number.parseInt(seconds, 10) !== Math.floor(value / 1e6)) continue;
    const unit =
      seconds !== undefined ? 'us' : word !== '' ? unitOfWord(word) : key ? parseHeading(key).unit : undefined;
    if (unit !== undefined || word === '') numbers.push({ value, unit });
  }
  const [first, second] = numbers;
  if (second === undefined) return first;
  const withUnits = numbers.filter(({ unit }) => unit !== undefined);
  if (withUnits.length === 1) return withUnits[0];
  // %T beside %D is the same time in whole seconds. That doesn't prove the unit, since a 0 fits any small number.
  const [seconds = 0, value = 0] = numbers.map((each) => each.value).sort((a, b) => a - b);
  return numbers.length === 2 && seconds === Math.floor(value / 1e6) ? { value, unit: undefined } : undefined;
}
