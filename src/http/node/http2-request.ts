import { validateHeaderName, validateHeaderValue } from 'node:http';
import type { OutgoingHttpHeaders } from 'node:http2';
import { type ParsedUrlQueryInput, stringify } from 'node:querystring';
import { Readable } from 'node:stream';
import type { Dispatcher } from 'undici';
import { headerPairs } from '../headers.ts';

/** HTTP/1.1's headers about the connection, which HTTP/2 forbids. */
const OF_CONNECTION = /^(?:connection|keep-alive|proxy-connection|transfer-encoding|upgrade)$/;
/** A body is kept up to this size while it is sent, in case the server refuses the stream unread. */
const MAX_KEPT_BYTES = 1024 * 1024;

type Chunk = Uint8Array | string;

/** A request in undici's form, put into HTTP/2's. The constructor throws if it is invalid. */
export class Http2Request {
  readonly headers: OutgoingHttpHeaders;
  readonly hasBody: boolean;
  private readonly source: Iterator<Chunk> | AsyncIterator<Chunk> | undefined;
  /** The reads of the body so far, unless it has grown too large to keep. */
  private kept: Promise<IteratorResult<Chunk>>[] | undefined = [];
  private bytes = 0;

  constructor({ method, path, query, headers, body }: Dispatcher.DispatchOptions) {
    if (!/^\/[!-\xff]*$/.test(path)) throw new TypeError('invalid request path');
    const search = query === undefined ? '' : stringify(query as ParsedUrlQueryInput);
    this.headers = { ':method': method, ':path': search === '' ? path : `${path}?${search}` };
    for (const [name, values] of headerPairs(headers)) {
      for (const value of [values].flat()) this.addHeader(name.toLowerCase(), String(value ?? ''));
    }
    this.hasBody = body != null;
    this.source = body == null ? undefined : this.open(body);
  }

  /** Whether the body can still be sent from its start. */
  get repeatable(): boolean {
    return this.kept !== undefined;
  }

  /** The body from its start. It throws if that differs in length from `content-length`. */
  async *body(): AsyncGenerator<Chunk> {
    for (let i = 0; ; i++) {
      const { done, value } = await (this.kept?.[i] ?? this.read());
      if (done) break;
      yield value;
    }
    if (Number(this.headers['content-length'] ?? this.bytes) !== this.bytes) {
      throw new TypeError('the length of the request body differs from its content-length header');
    }
  }

  /** Closes the body's source, if it is not used up. */
  close(): void {
    Promise.resolve(this.source?.return?.()).catch(() => {});
  }

  private read(): Promise<IteratorResult<Chunk>> {
    const reading = (async () => {
      const result = await (this.source as AsyncIterator<Chunk>).next();
      if (!result.done) this.bytes += Buffer.byteLength(result.value);
      return result;
    })();
    if (this.bytes > MAX_KEPT_BYTES) this.kept = undefined;
    this.kept?.push(reading);
    return reading;
  }

  private addHeader(name: string, value: string): void {
    validateHeaderName(name);
    validateHeaderValue(name, value);
    const { headers } = this;
    if (name === 'host') headers[':authority'] = value;
    else if (!OF_CONNECTION.test(name)) {
      headers[name] = Object.hasOwn(headers, name) ? [headers[name] as string, value].flat() : value;
    }
  }

  private open(body: unknown): Iterator<Chunk> | AsyncIterator<Chunk> {
    const { headers } = this;
    if (typeof body === 'string' || ArrayBuffer.isView(body) || body instanceof ArrayBuffer) {
      const whole = ArrayBuffer.isView(body)
        ? Buffer.from(body.buffer, body.byteOffset, body.byteLength)
        : Buffer.from(body as string);
      headers['content-length'] ??= whole.length;
      return [whole].values();
    }
    const kind = (body as { [Symbol.toStringTag]?: string })[Symbol.toStringTag];
    if (kind === 'FormData' || kind === 'Blob' || kind === 'File') {
      const encoded = new Response(body as Blob);
      headers['content-type'] ??= encoded.headers.get('content-type') ?? undefined;
      return (encoded.body as ReadableStream<Chunk>)[Symbol.asyncIterator]();
    }
    return (body instanceof Readable ? body : Readable.from(body as Iterable<Chunk>))[Symbol.asyncIterator]();
  }
}
