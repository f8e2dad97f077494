import { WrongOriginError } from '../runtime/errors.ts';
import type { Upstream } from './exchange.ts';

/** The error for a request that names another origin, in its `origin` or in a `path` that is a whole URL. */
export function wrongOrigin(
  { guard, pool }: Upstream,
  { origin = pool.origin, path }: { origin?: string | URL | undefined; path?: string },
): WrongOriginError | undefined {
  const url = typeof path === 'string' && /^https?:/i.test(path) ? path : String(origin);
  if (url === pool.origin) return undefined;
  const asked = URL.canParse(url) ? new URL(url).origin : 'an origin that is no URL';
  return asked === pool.origin ? undefined : new WrongOriginError(guard.name, pool.origin, asked);
}
