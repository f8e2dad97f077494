import { Readable } from 'node:stream';

/**
 * Cleans up a stream that is a request's body. undici does so for the requests that it gets, but a refused request
 * never reaches undici: an error on the stream would crash the process, and its file would stay open. An
 * `IncomingMessage` is left alone, because its server owns it.
 */
export function guardRequestBody<T>(body: unknown, call: Promise<T>): Promise<T> {
  if (!(body instanceof Readable) || 'httpVersion' in body) return call;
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
