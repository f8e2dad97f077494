import type { Clock } from '../../config/options.ts';
import { epochMs } from '../platform/system-clock.ts';

/** Reads one header of a response, by its name in lower case. */
export type HeaderReader = (name: string) => unknown;

interface HasHeaders {
  headers?: { get?(name: string): unknown; [name: string]: unknown } | null;
  response?: HasHeaders | null;
}

/**
 * The wait in milliseconds that a `Retry-After` header asks for; else 0. A date is compared with the response's `Date`
 * header, because the upstream's clock may differ from ours.
 */
export function readRetryAfter(header: HeaderReader, clock: Clock): number {
  const text = String(header('retry-after') ?? '').trim();
  if (/^\d+(?:\.\d+)?$/.test(text)) return Number(text) * 1000;
  const sentAtMs = Date.parse(String(header('date'))) || epochMs(clock);
  return Math.max(0, Date.parse(text) - sentAtMs || 0);
}

/**
 * `readRetryAfter` for a returned value or a thrown error. Common clients put the headers in `headers` or
 * `response.headers`.
 */
export function retryAfterOf(result: unknown, clock: Clock): number {
  try {
    const holder = result as HasHeaders | null | undefined;
    const headers = holder?.headers ?? holder?.response?.headers;
    if (headers == null) return 0;
    return readRetryAfter((name) => (typeof headers.get === 'function' ? headers.get(name) : headers[name]), clock);
  } catch {
    // Strict proxies and some getters throw when asked for a property that they lack.
    return 0;
  }
}
