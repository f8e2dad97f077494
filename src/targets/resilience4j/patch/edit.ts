import { idsOf } from '../config/property.ts';

/** A property to set in one document of a file. */
export interface Assignment {
  /** The document's place in the file, from 0. */
  readonly document: number;
  /** The whole name, such as `resilience4j.bulkhead.instances.stock.max-concurrent-calls`. */
  readonly name: string;
  /** A number, a duration or a word, so it needs no quotes in any format. */
  readonly value: string;
}

/** The text with the range from `start` to `end` replaced. */
export function spliced(text: string, start: number, end: number, inserted: string): string {
  return text.slice(0, start) + inserted + text.slice(end);
}

/** Where the line that holds `offset` ends, before its line break. */
export function lineEnd(text: string, offset: number): number {
  return offset + text.slice(offset).search(/\r?\n|$/);
}

/** What comes before `offset` on its line. */
export function lineBefore(text: string, offset: number): string {
  return text.slice(0, offset).slice(text.lastIndexOf('\n', offset - 1) + 1);
}

/** Adds lines below the one that holds `offset`. They get its line break, and a file that ends in none still does. */
export function withLinesBelow(text: string, offset: number, lines: readonly string[]): string {
  const end = lineEnd(text, offset);
  const isCrlf = end === text.length ? text.includes('\r\n') : text[end] === '\r';
  return spliced(text, end, end, lines.map((line) => (isCrlf ? '\r\n' : '\n') + line).join(''));
}

/** How many elements two names share at their start. */
export function sharedLength(ids: readonly string[], name: string): number {
  const others = idsOf(name);
  const index = ids.findIndex((id, at) => id !== others[at]);
  return index < 0 ? ids.length : index;
}

/** A name's elements as they are spelt, with their brackets. */
export function partsOf(name: string): string[] {
  return name.match(/\[[^\]]*\]|[^.[]+/g) ?? [];
}

/** The name that these elements make. */
export function joined(parts: readonly string[]): string {
  return parts.map((part, index) => (index === 0 || part.startsWith('[') ? part : `.${part}`)).join('');
}
