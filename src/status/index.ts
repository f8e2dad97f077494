import type { IncomingMessage, ServerResponse } from 'node:http';
import type { StatusOptions } from './options.ts';
import { StatusView } from './view.ts';
import type { Watchable } from './watched.ts';

export type { StatusOptions } from './options.ts';
export type { Concern, DependencyStatus, Health, Status } from './status.ts';

/** A read-only handler for `node:http` or Express that gives a browser a live page, and anything else JSON. */
export function statusHandler(
  dependencies: readonly Watchable[],
  options: StatusOptions = {},
): (request: IncomingMessage, response: ServerResponse) => Promise<void> {
  const view = new StatusView('statusHandler()', dependencies, options);
  return async ({ method = 'GET', url = '', headers: { accept = '' } }, response) => {
    const { status, headers, body } = await view.answer(method, url, accept);
    // A server's own timeout may have answered while a store was slow.
    if (!response.headersSent) response.writeHead(status, headers).end(body ?? undefined);
  };
}

/** The same as `statusHandler`, for a server whose handlers take a `Request` and give a `Response`. */
export function statusFetchHandler(
  dependencies: readonly Watchable[],
  options: StatusOptions = {},
): (request: Request) => Promise<Response> {
  const view = new StatusView('statusFetchHandler()', dependencies, options);
  return async ({ method, url, headers }) => {
    const { body, ...head } = await view.answer(method, url, headers.get('accept') ?? '');
    return new Response(body, head);
  };
}
