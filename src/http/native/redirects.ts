/** A request as the caller gave it, or as a redirect has changed it. */
export interface Wanted {
  readonly input: Request | string;
  readonly method: string;
  readonly headers: Headers;
  readonly body: RequestInit['body'];
}

const REDIRECTS: ReadonlySet<number> = new Set([301, 302, 303, 307, 308]);
const ABOUT_THE_BODY = ['content-encoding', 'content-language', 'content-length', 'content-location', 'content-type'];
const FOR_ONE_ORIGIN = ['authorization', 'cookie', 'host', 'proxy-authorization'];

/** Where a response redirects to, if it does. */
export function locationOf({ status, headers }: Response): string | undefined {
  return (REDIRECTS.has(status) && headers.get('location')) || undefined;
}

/** The request that follows a redirect, by the rules of the Fetch standard. It throws if there can be none. */
export function redirected(wanted: Wanted, from: URL, response: Response, canResendBody: boolean): Wanted {
  const to = new URL(locationOf(response) as string, from);
  if (!/^https?:$/.test(to.protocol)) throw new TypeError(`a redirect leads to a ${to.protocol} URL`);

  const { status } = response;
  const becomesGet = status === 303 ? wanted.method !== 'HEAD' : status < 303 && wanted.method === 'POST';
  if (!becomesGet && !canResendBody) {
    throw new TypeError(
      `a ${status} redirect needs the body again, and a stream or a Request's body can be read only once`,
    );
  }
  const headers = new Headers(wanted.headers);
  if (becomesGet) for (const name of ABOUT_THE_BODY) headers.delete(name);
  if (to.origin !== from.origin) for (const name of FOR_ONE_ORIGIN) headers.delete(name);
  return { input: to.href, method: becomesGet ? 'GET' : wanted.method, headers, body: becomesGet ? null : wanted.body };
}
