import type { UnderlyingByteSource } from 'node:stream/web';
import type { FetchDispatch } from '../engine.ts';
import { unguardedFetch } from '../global-fetch.ts';
import { withBody } from '../responses.ts';

/**
 * Node's built-in `fetch`, sending through `via`.
 *
 * It fails a body that we cut off with a bare "terminated", so such a body is wrapped to give our reason instead. A signal
 * would do that too, but it adds a tenth to the cost of every request, and most bodies have arrived with their headers.
 */
export async function nodeFetch(input: Request | string, init: RequestInit, via: FetchDispatch): Promise<Response> {
  const response = await unguardedFetch(input, { ...init, dispatcher: via as never });
  if (!via.mayBeCutOff || response.body === null) return response;
  const reader = response.body.getReader();
  const source: UnderlyingByteSource = {
    type: 'bytes',
    async pull(controller): Promise<void> {
      const { done, value } = await reader.read().catch((error) => Promise.reject(via.cutOff?.reason ?? error));
      if (!done) return controller.enqueue(value);
      controller.close();
      // A reader that brought its own buffer is still waiting to get it back.
      controller.byobRequest?.respond(0);
    },
    cancel: (reason) => reader.cancel(reason),
  };
  return withBody(response, new ReadableStream(source));
}
