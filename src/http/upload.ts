import { IncomingMessage } from 'node:http';
import { Readable } from 'node:stream';

/**
 * Looks after a stream that is a request's body. undici does that once it has the request, but a refused one never gets
 * there: its error would crash the process, and its file would stay open. A server's own request is left to the server.
 */
export function guardRequestBody<T>(body: unknown, call: Promise<T>): Promise<T> {
  if (!(body instanceof Readable) || body instanceof IncomingMessage) return call;
  body.on('error', () => {});
  return call.finally(() => {
    const untouched = body.readableFlowing === null && !body.readableDidRead;
    if (untouched) body.destroy();
  });
}

/** Whether a request's body is a stream or a generator, which a second attempt would find used up. */
export function readsOnce(body: unknown): boolean {
  return (
    typeof body === 'object' && body !== null && (Symbol.asyncIterator in body || 'next' in body || 'pipe' in body)
  );
}
