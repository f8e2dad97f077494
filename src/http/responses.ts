/** A copy of a `fetch`'s response with another body, and with the properties that only `fetch` can set. */
export function withBody(
  response: Response,
  body: ReadableStream<Uint8Array>,
  { url, redirected }: Pick<Response, 'url' | 'redirected'> = response,
): Response {
  const { status, statusText, headers, type } = response;
  // Some servers send a status that no `Response` can be made with.
  const copy = new Response(body, { status: Math.min(status, 599), statusText, headers });
  return withProperties(copy, { url, redirected, status, type });
}

/** Overrides a response's read-only properties, for its clones too. */
export function withProperties(response: Response, properties: Partial<Response>): Response {
  const clone = (): Response => withProperties(Response.prototype.clone.call(response), properties);
  for (const [name, value] of Object.entries({ ...properties, clone })) {
    Object.defineProperty(response, name, { value, configurable: true, writable: true });
  }
  return response;
}
