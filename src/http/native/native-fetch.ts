import type { Dispatcher } from 'undici';
import type { Dispatch } from '../engine.ts';
import { withBody, withProperties } from '../responses.ts';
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
      const place = { url: url.href.replace(/#.*/, ''), redirected: redirects > 0 };
      return hasBody(response) ? withBody(response, receiver.body, place) : withProperties(response, place);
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

/** A response with one of these statuses can't be made with a body, but some runtimes give it an empty one. */
function hasBody({ body, status }: Response): boolean {
  return body !== null && ![101, 204, 205, 304].includes(status);
}
