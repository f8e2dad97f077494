import type { Dispatcher } from 'undici';
import { isRead } from '../runtime/classify/http-method.ts';
import { WrongOriginError } from '../runtime/errors/errors.ts';
import { withDefaults } from './default-headers.ts';
import { headerPairs } from './headers.ts';
import { optionsOf, type Upstream } from './upstream.ts';

/** What is known of a request besides its options. */
export interface Journey {
  /** Whether it follows a redirect, or may do so for all that we can tell. */
  readonly mayBeRedirect: boolean;
  /** Whether an earlier hop went to another origin, which has therefore chosen this hop's URL. */
  readonly hasLeft: boolean;
  /** Whether the caller set this header, as opposed to `fetch` filling it in. */
  callerGave(name: string): boolean;
}

/** A request as it is to be sent. */
export interface Addressed {
  readonly options: Dispatcher.DispatchOptions;
  /** Set if it goes to another origin than the dependency's. */
  readonly otherOrigin: string | undefined;
}

/** All that a download needs. Any other header may be a credential, as `x-api-key` is. */
const SAFE_HEADERS =
  /^(?:accept(?:-encoding|-language)?|(?:if-)?range|if-(?:none-)?match|if-(?:un)?modified-since|user-agent)$/i;

/** Puts the path of `baseUrl` before a path. A whole URL is left as it is. */
export function underBase({ basePath }: Upstream, path: string): string {
  if (basePath === '' || /^(?:https?:|[a-z][a-z\d+.-]*:\/\/|\/\/)/i.test(path)) return path;
  return /^(?:[/?#]|$)/.test(path) ? basePath + path : `${basePath}/${path}`;
}

/** Decides whether a request may be sent, and with which headers. It returns the error if it may not. */
export function address(upstream: Upstream, options: Dispatcher.DispatchOptions, journey: Journey): Addressed | Error {
  const { headers: defaults, redirects } = optionsOf(upstream.guard);
  const otherOrigin = otherOriginOf(upstream, options);
  if (otherOrigin === undefined && !journey.hasLeft) {
    if (defaults === undefined) return { options, otherOrigin };
    const headers = withDefaults(options.headers, defaults, (name) => journey.callerGave(name));
    return { options: { ...options, headers }, otherOrigin };
  }
  // A replacement of `fetch` was given the default headers among the request's own.
  const own = headerPairs(options.headers).filter(([name, value]) => defaults?.[name.toLowerCase()] !== value);
  if (journey.mayBeRedirect && upstream.isOneOfMany && redirects === undefined) {
    return { options: { ...options, headers: own.flat() as string[] }, otherOrigin };
  }

  // Only reads are followed, because a write's body may hold credentials too.
  const isAllowed =
    otherOrigin === undefined ||
    (journey.mayBeRedirect && isRead(options.method) && redirects?.allow.some((each) => matches(each, otherOrigin)));
  if (!isAllowed) return wrongOrigin(upstream, otherOrigin);
  const headers = own.filter(([name]) => SAFE_HEADERS.test(name));
  return { options: { ...options, headers: headers.flat() as string[] }, otherOrigin };
}

/** The error for a request to an origin that the dependency doesn't serve. */
export function wrongOrigin({ guard, origin }: Upstream, asked: string): WrongOriginError {
  return new WrongOriginError(guard.name, origin, asked);
}

/** The origin that a request names, in its `origin` or in a `path` that is a whole URL, unless it is the dependency's. */
function otherOriginOf(
  upstream: Upstream,
  { origin = upstream.origin, path }: { origin?: string | URL | undefined; path?: string },
): string | undefined {
  if (origin !== upstream.origin) {
    const asked = URL.canParse(String(origin)) ? new URL(origin).origin : 'an origin that is no URL';
    if (asked !== upstream.origin) return asked;
  }
  return typeof path === 'string' && path[0] !== '/' && /^https?:/i.test(path)
    ? otherOriginOf(upstream, { origin: path })
    : undefined;
}

/** Whether an entry of `redirects.allow` covers an origin. A `*` stands for any subdomains. */
function matches(allowed: string, origin: string): boolean {
  const [start = '', end] = new URL(allowed).origin.split('*');
  return end === undefined ? origin === start : origin.startsWith(start) && origin.endsWith(end);
}
