import { quote } from '../../../config/fields.ts';
import { type LogOptions, Unreadable } from '../log-format.ts';

const PLAIN = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?$/;
/** One mark before exactly three digits: a decimal mark in one country, a thousands mark in another. */
const EITHER_WAY = /^[1-9]\d{0,2}[.,]\d{3}$/;
const SPELLINGS = {
  point: { grouped: /^[1-9]\d{0,2}(?:[,'’\s]\d{2,3})*[,'’\s]\d{3}(?:\.\d+)?$/, marks: /[,'’\s]/g },
  comma: { grouped: /^[1-9]\d{0,2}(?:[.'’\s]\d{3})+(?:,\d+)?$/, marks: /[.'’\s]/g },
} as const;

const MAX_NUMBER_LENGTH = 100;

type Mark = keyof typeof SPELLINGS;

/** A number as a program writes it, in JSON or as text; `NaN` for anything else. */
export function numberOf(value: unknown): number {
  if (typeof value === 'number') return value;
  return typeof value === 'string' && PLAIN.test(value) ? Number(value) : Number.NaN;
}

/** Digits that a double holds exactly, so that one division gives what `Number` would. */
const MAX_EXACT_LENGTH = 15;
const ZERO = 48;
const POINT = 46;

/**
 * Parses part of a text that is digits with at most one point; `NaN` otherwise. It runs twice for each row of a typical
 * log, where a regular expression and `Number` measurably slow the reading.
 */
export function shortDecimal(text: string, from: number, to: number): number {
  if (to <= from || to - from > MAX_EXACT_LENGTH) return Number.NaN;
  let digits = 0;
  let scale = 0;
  for (let index = from; index < to; index++) {
    const code = text.charCodeAt(index);
    if (code >= ZERO && code <= ZERO + 9) {
      digits = digits * 10 + code - ZERO;
      scale *= 10;
    } else if (code === POINT && scale === 0 && index < to - 1) scale = 1;
    else return Number.NaN;
  }
  return digits / (scale || 1);
}

function readWith(mark: Mark, text: string): number {
  const short = mark === 'point' ? shortDecimal(text, 0, text.length) : Number.NaN;
  if (!Number.isNaN(short)) return short;
  if (text.length > MAX_NUMBER_LENGTH) return Number.NaN;
  if (mark === 'point' && PLAIN.test(text)) return Number(text);
  const { grouped, marks } = SPELLINGS[mark];
  let plain = grouped.test(text) ? text.replace(marks, '') : text;
  if (mark === 'comma') plain = plain.includes('.') ? '' : plain.replace(',', '.');
  return PLAIN.test(plain) ? Number(plain) : Number.NaN;
}

/**
 * Makes the reader of one column's numbers, which gives `NaN` for other text. The decimal mark is inferred from
 * `samples`. If they don't show it, an ambiguous value such as `1,234` stops the reading.
 */
export function numberReader(
  samples: readonly string[],
  { decimal }: LogOptions,
  commaCountry: boolean,
): (text: string) => number | Unreadable {
  const only = (mark: Mark, other: Mark): number =>
    samples.filter((text) => !Number.isNaN(readWith(mark, text)) && Number.isNaN(readWith(other, text))).length;
  const lead = only('point', 'comma') - only('comma', 'point');
  const mark = decimal ?? (lead === 0 ? undefined : lead > 0 ? 'point' : 'comma');
  if (mark !== undefined) {
    const other = mark === 'point' ? 'comma' : 'point';
    return (text) => {
      const value = readWith(mark, text);
      return Number.isNaN(value) && decimal === undefined ? readWith(other, text) : value;
    };
  }

  // `1.234` among whole numbers may have a thousands mark, but only in a file from a country that writes a decimal
  // comma.
  const pointInDoubt = commaCountry && samples.some((text) => /^\d{1,3}$/.test(text));
  return (text) => {
    if (EITHER_WAY.test(text) && (pointInDoubt || text.includes(','))) {
      const readings = `${readWith('point', text)} or ${readWith('comma', text)}`;
      return new Unreadable(`${quote(text)} could be ${readings}; add --decimal point or --decimal comma`, 'log');
    }
    const value = readWith('point', text);
    return Number.isNaN(value) ? readWith('comma', text) : value;
  };
}
