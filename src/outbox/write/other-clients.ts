import { AsyncLocalStorage } from 'node:async_hooks';
import { subscribe } from 'node:diagnostics_channel';
import type { ClientRequest, IncomingMessage } from 'node:http';
import { isRead } from '../../runtime/classify/http-method.ts';
import { proxyPageAt } from '../../runtime/classify/proxy-pages.ts';
import { WriteRequest } from './write-request.ts';

// Work may send its write with the built-in fetch, axios or an SDK, and those follow a redirect to a login page without
// a word. Node announces every HTTP/1 request on diagnostics channels, so their responses can still be checked.

interface UndiciRequest {
  readonly method: string;
  readonly path: string;
  readonly headers: string[];
}

/** The list that collects the write requests of the work that is running. */
const storage = new AsyncLocalStorage<WriteRequest[]>();
const watched = new WeakMap<object, WriteRequest>();
/** The `meanwhile` list of each piece of work that is running. */
const running = new Set<WriteRequest[]>();
/** Work that never ends must not collect requests without end. */
const MAX_MEANWHILE = 1000;
let subscribed = false;

/**
 * Runs work, and adds each write request that it makes, with any HTTP client, to `requests`.
 *
 * A request that had to wait for a connection in an undici pool is announced in the async context of some other request.
 * So `meanwhile` gets every write request that undici sends while the work runs, whoever made it.
 */
export async function watchOtherClients(
  requests: WriteRequest[],
  meanwhile: WriteRequest[],
  work: () => unknown,
): Promise<unknown> {
  if (!subscribed) {
    subscribed = true;
    watchUndici();
    watchNodeHttp();
  }
  running.add(meanwhile);
  try {
    return await storage.run(requests, work);
  } finally {
    running.delete(meanwhile);
  }
}

/** Whether a response is so plainly a proxy's that it should be heeded even if it may be another request's. */
export function isProxyAnswer({ gotWebPage, location }: WriteRequest): boolean {
  return gotWebPage || proxyPageAt(location) !== undefined;
}

function watchUndici(): void {
  on<{ request: UndiciRequest }>('undici:request:create', ({ request }) => {
    const tracker = watch(request, () => request.headers, running.size > 0);
    for (const meanwhile of tracker ? running : []) {
      if (meanwhile.push(tracker as WriteRequest) >= MAX_MEANWHILE) running.delete(meanwhile);
    }
  });
  on<{ request: object; response: { statusCode: number; headers: Buffer[] } }>(
    'undici:request:headers',
    ({ request, response: { statusCode, headers } }) => {
      const tracker = watched.get(request);
      if (tracker === undefined || statusCode < 200) return;
      const indexOf = (name: string): number =>
        headers.findIndex((each, at) => at % 2 === 0 && String(each).toLowerCase() === name);
      tracker.onResponse(statusCode, (name) => (indexOf(name) < 0 ? undefined : headers[indexOf(name) + 1]));
      // Only later versions of undici have a channel for the body, so it is read on its way to the client.
      if (tracker.sniffed) tap(request, 'onData' in request ? 'onData' : 'onResponseData', tracker);
    },
  );
  on<{ request: object }>('undici:request:trailers', ({ request }) => watched.get(request)?.onEnd(true));
  on<{ request: object }>('undici:request:error', ({ request }) => watched.get(request)?.onEnd(false));
}

function watchNodeHttp(): void {
  on<{ request: ClientRequest }>('http.client.request.start', ({ request }) =>
    watch(request, () => Object.entries(request.getHeaders()).flat().map(String), false),
  );
  on<{ request: ClientRequest; response: IncomingMessage }>('http.client.response.finish', ({ request, response }) => {
    const tracker = watched.get(request);
    if (tracker === undefined) return;
    tracker.onResponse(response.statusCode as number, (name) => response.headers[name]);
    // A `data` listener would start the stream flowing before the client is ready for it.
    if (tracker.sniffed) tap(response, 'push', tracker);
    response.once('close', () => tracker.onEnd(response.complete));
  });
}

/** Starts to follow a write request that watched work has made, or with `anyones`, that anyone has. */
function watch(
  request: { method: string; path: string },
  headersOf: () => string[],
  anyones: boolean,
): WriteRequest | undefined {
  const requests = storage.getStore();
  if ((requests === undefined && !anyones) || isRead(request.method)) return undefined;
  const tracker = new WriteRequest({ method: request.method, path: request.path, headers: headersOf() });
  watched.set(request, tracker);
  requests?.push(tracker);
  return tracker;
}

/** Shows the tracker each chunk that is passed to one method of one object. `null` is a stream's end. */
function tap(target: object, method: string, tracker: WriteRequest): void {
  const original = Reflect.get(target, method);
  Reflect.set(target, method, (chunk: unknown, ...rest: unknown[]) => {
    if (chunk instanceof Uint8Array) tracker.onData(chunk);
    else if (chunk === null) tracker.onEnd(true);
    return original.call(target, chunk, ...rest);
  });
}

/** A subscriber that threw would crash the process, and other libraries may publish anything on these channels. */
function on<Message>(channel: string, listener: (message: Message) => void): void {
  subscribe(channel, (message) => {
    try {
      listener(message as Message);
    } catch {
      // The request goes unwatched, as one from a client that has no channel does.
    }
  });
}
