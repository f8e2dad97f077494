import { createHash } from 'node:crypto';
import { type Document, Scalar } from 'yaml';
import { escaped } from '../config/printable.ts';

// A dependency's name comes from a log, and may contain anything. These functions escape it for generated files.

/** A YAML document as text, with no line folded. Users' words in it must stand between double quotes. */
export function yamlText(document: Document, indent = 2): string {
  return visible(document.toString({ indent, lineWidth: 0, doubleQuotedMinMultiLineLength: Number.POSITIVE_INFINITY }));
}

/** A YAML key. Only plain names go bare, so that one like `no`, `<<` or `007` stays that text for every parser. */
export function yamlKey(name: string): Scalar {
  const key = new Scalar(name);
  if (!/^[a-z][\w.-]*$/i.test(name) || /^(?:y|n|yes|no|on|off)$/i.test(name)) key.type = Scalar.QUOTE_DOUBLE;
  return key;
}

/** A string literal for TypeScript or PromQL. */
export function stringLiteral(text: string): string {
  return visible(JSON.stringify(text));
}

/** The start of a file's name, which is safe on every system and differs for every dependency. */
export function fileStem(name: string): string {
  const words = name.toLowerCase().match(/[a-z0-9_]+/g) ?? ['dependency'];
  const stem = words.join('-').slice(0, 40);
  const isDevice = /^(?:con|prn|aux|nul|(?:com|lpt)\d)$/.test(stem);
  return stem === name && !isDevice ? stem : `${stem}-${createHash('sha256').update(name).digest('hex').slice(0, 8)}`;
}

/**
 * Escapes the characters that `yaml` and `JSON.stringify` leave raw, though YAML forbids some and terminals act on
 * others.
 */
function visible(text: string): string {
  return text.replace(/[\x7f-\x9f\u2028\u2029\ufffe\uffff\p{Bidi_Control}]/gu, escaped);
}
