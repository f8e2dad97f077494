import type { Dispatcher } from 'undici';
import type { HeaderReader } from '../runtime/classify/retry-after.ts';

/** A header's value as undici takes it. */
export type HeaderValue = string | readonly string[] | undefined;

/** Turns a raw list of names and values into an object, with names in lower case and a list for a repeated header. */
export function parseHeaders(raw: readonly Buffer[]): Record<string, string | string[]> {
  const headers = new Map<string, string | string[]>();
  for (let i = 0; i < raw.length; i += 2) {
    const name = String(raw[i]).toLowerCase();
    const value = (raw[i + 1] as Buffer).toString('latin1');
    const earlier = headers.get(name);
    headers.set(name, earlier === undefined ? value : [earlier, value].flat());
  }
  return Object.fromEntries(headers);
}

/** The reverse of `parseHeaders`. It leaves out HTTP/2's pseudo-headers, such as `:status`. */
export function rawHeaders(headers: Readonly<Record<string, HeaderValue | number>>): Buffer[] {
  return Object.entries(headers).flatMap(([name, values = []]) =>
    name.startsWith(':')
      ? []
      : [values].flat().flatMap((value) => [Buffer.from(name), Buffer.from(String(value), 'latin1')]),
  );
}

/** Reads a response's headers from the raw list. */
export function headerReader(raw: readonly Buffer[]): HeaderReader {
  const headers = parseHeaders(raw);
  return (name) => headers[name];
}

/** A request's headers as pairs. undici takes them as an object, as pairs, or as one list of names and values in turn. */
export function headerPairs(headers: Dispatcher.DispatchOptions['headers']): [name: string, value: HeaderValue][] {
  if (headers == null) return [];
  if (Array.isArray(headers) && !Array.isArray(headers[0])) {
    return headers.flatMap((name, i) => (i % 2 === 0 ? [[name, headers[i + 1]]] : []));
  }
  const pairs = (Symbol.iterator in headers ? [...headers] : Object.entries(headers)) as [string, HeaderValue][];
  return pairs.filter(([, value]) => value !== undefined);
}

/** A request's headers as one list of names and values in turn. */
export function flattenHeaders(headers: Dispatcher.DispatchOptions['headers']): string[] {
  return headerPairs(headers).flat() as string[];
}

/** Some versions of Node's `fetch` add a body's length to its caller's `Content-Length`, and undici refuses "3, 3". */
export function withOneLength(options: Dispatcher.DispatchOptions): Dispatcher.DispatchOptions {
  const headers = options.headers as Record<string, string> | null | undefined;
  if (headers == null || Array.isArray(headers)) return options;
  for (const name in headers) {
    if (name.length !== 14 || name.toLowerCase() !== 'content-length') continue;
    const length = /^(\d+), \1$/.exec(headers[name] ?? '')?.[1];
    if (length !== undefined) return { ...options, headers: { ...headers, [name]: length } };
  }
  return options;
}
