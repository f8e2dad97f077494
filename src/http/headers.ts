import type { Dispatcher } from 'undici';

/** A request's headers as one list of names and values in turn. undici also takes them as an object or as pairs. */
export function flattenHeaders(headers: Dispatcher.DispatchOptions['headers']): string[] {
  if (headers == null) return [];
  if (Array.isArray(headers)) return headers;
  return (Symbol.iterator in headers ? [...headers] : Object.entries(headers)).flat() as string[];
}
