import type { Dispatcher } from 'undici';
import type { Dispatch } from '../engine.ts';
import type { Hop, HopOptions } from './hop.ts';
import { Receiver } from './receiver.ts';
import { locationOf, redirected, type Wanted } from './redirects.ts';

/** As in the Fetch standard. */
const MAX_REDIRECTS = 20;

/** The front end: a `fetch` that follows redirects itself, so that each hop goes through `via`. */
export async function nativeFetch(input: Request | string, init: RequestInit, via: Dispatch): Promise<Response> {
  const given = typeof input === 'string' ? undefined : input;
  const { method = given?.method ?? 'GET', headers = given?.headers, body, signal, ...others } = init;
  const { redirect = given?.redirect ?? 'follow' } = init;
  let wanted: Wanted = { input, method, headers: new Headers(headers), body };

  for (let redirects = 0; ; redirects++) {
    signal?.throwIfAborted();
    const hop = hopFor(wanted, others);
    const url = new URL(hop.request.url);
    const hasOneOffBody = hop.upload !== undefined || (wanted.body == null && hop.request.body !== null);
    const receiver = new Receiver(signal);
    via.dispatch(optionsOf(hop, url), receiver as Dispatcher.DispatchHandler);
    await receiver.responded;

    const response = hop.response as Response;
    if (redirect === 'manual' || locationOf(response) === undefined) {
      return withUrl(guarded(response, receiver.body), url.href.replace(/#.*/, ''), redirects > 0);
    }
    receiver.drop();
    if (redirect === 'error') throw new TypeError("the response is a redirect, and redirect is 'error'");
    if (redirects === MAX_REDIRECTS) throw new TypeError(`there were more than ${MAX_REDIRECTS} redirects`);
    wanted = redirected({ ...wanted, method: hop.request.method }, url, response, !hasOneOffBody);
  }
}

/** Making the `Request` checks it, and gives a form or a blob its content type. */
function hopFor({ input, method, headers, body }: Wanted, init: RequestInit): Hop {
  const upload = Symbol.asyncIterator in Object(body) ? (body as Hop['upload']) : undefined;
  const request = new Request(input, { method, headers, ...(upload === undefined && body != null && { body }) });
  return { request, upload, init };
}

function optionsOf(hop: Hop, { origin, pathname, search }: URL): HopOptions {
  const { method, headers } = hop.request;
  return { origin, path: pathname + search, method, headers: [...headers].flat(), hop };
}

/** The runtime's response, with the body that has passed under the timeouts in place of its own. */
function guarded(response: Response, body: ReadableStream<Uint8Array>): Response {
  const { status, statusText, headers } = response;
  if (response.body === null || status === 101) return response;
  const isBodiless = status === 204 || status === 205 || status === 304;
  if (status < 600) return new Response(isBodiless ? null : body, { status, statusText, headers });
  // Some servers send a status that no `Response` can be made with.
  return Object.defineProperty(new Response(body, { status: 599, statusText, headers }), 'status', { value: status });
}

/** Gives a response, and its clones, the properties that only `fetch` can set. */
function withUrl(response: Response, url: string, redirected: boolean): Response {
  const clone = (): Response => withUrl(Response.prototype.clone.call(response), url, redirected);
  return Object.defineProperties(response, {
    url: { value: url, configurable: true },
    redirected: { value: redirected, configurable: true },
    clone: { value: clone, configurable: true, writable: true },
  });
}
