import { WrongOriginError } from '../runtime/errors/errors.ts';
import type { Upstream } from './exchange.ts';

/** The error for a request that names another origin, in its `origin` or in a `path` that is a whole URL. */
export function wrongOrigin(
  upstream: Upstream,
  { origin = upstream.pool.origin, path }: { origin?: string | URL | undefined; path?: string },
): WrongOriginError | undefined {
  const { guard, pool } = upstream;
  if (origin !== pool.origin) {
    const asked = URL.canParse(String(origin)) ? new URL(origin).origin : 'an origin that is no URL';
    if (asked !== pool.origin) return new WrongOriginError(guard.name, pool.origin, asked);
  }
  return path !== undefined && path[0] !== '/' && /^https?:/i.test(path)
    ? wrongOrigin(upstream, { origin: path })
    : undefined;
}
