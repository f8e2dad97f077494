import { type Dispatcher, util } from 'undici';
import type { HeaderReader } from '../runtime/classify/retry-after.ts';

/** Reads a response's headers from undici's raw list. */
export function headerReader(raw: Buffer[]): HeaderReader {
  const headers = util.parseHeaders(raw);
  return (name) => headers[name];
}

/** A request's headers as one list of names and values in turn. undici also takes them as an object or as pairs. */
export function flattenHeaders(headers: Dispatcher.DispatchOptions['headers']): string[] {
  if (headers == null) return [];
  if (Array.isArray(headers)) return headers;
  return (Symbol.iterator in headers ? [...headers] : Object.entries(headers)).flat() as string[];
}
