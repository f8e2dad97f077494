import { once } from 'node:events';
import { type ClientHttp2Stream, constants } from 'node:http2';
import type { Dispatcher } from 'undici';
import type { Connection, Connector } from '../engine.ts';
import type { Handler } from '../handler.ts';
import { rawHeaders } from '../headers.ts';
import { Http2Request } from './http2-request.ts';
import type { Http2Session } from './http2-session.ts';

/** Finds each stream a session. */
export interface StreamHost {
  /** Calls the stream's `start`, `fail` or `handTo`, now or when it has connected. */
  place(stream: Http2Stream): void;
  withdraw(stream: Http2Stream): void;
}

/** How often a request is sent again after the server has refused it unread. */
const MAX_REFUSALS = 3;

/** One try at a request, on one session. */
interface Try {
  readonly session: Http2Session;
  readonly stream: ClientHttp2Stream;
  /** What the session had received before this try began. */
  readonly receivedBefore: number;
  /** Resets a stream that has a body. Closing it would first end the body, and pass off a part as the whole. */
  readonly upload: AbortController | undefined;
}

/** One request over HTTP/2. */
export class Http2Stream implements Connection {
  private readonly host: StreamHost;
  private options!: Dispatcher.DispatchOptions;
  private handler!: Handler;
  private request: Http2Request | undefined;
  private current: Try | undefined;
  /** Set if the server turned out to speak only HTTP/1.1. */
  private substitute: Connection | undefined;
  private refusals = 0;
  private failed = false;

  constructor(host: StreamHost) {
    this.host = host;
  }

  get lost(): boolean {
    return this.substitute?.lost ?? this.failed;
  }

  get congested(): boolean {
    return this.substitute?.congested ?? this.current?.stream.writableNeedDrain === true;
  }

  dispatch(options: Dispatcher.DispatchOptions, handler: Handler): void {
    this.options = options;
    this.handler = handler;
    this.host.place(this);
  }

  /** Sends the request on this session. */
  start(session: Http2Session): void {
    let current: Try;
    try {
      this.request ??= new Http2Request(this.options);
      const upload = this.request.hasBody ? new AbortController() : undefined;
      const stream = session.request(this.request.headers, this.request.hasBody, upload?.signal);
      current = { session, stream, receivedBefore: session.received, upload };
    } catch (error) {
      this.handler.onError?.(error as Error);
      return;
    }
    this.current = current;
    this.listen(current);
    this.handler.onConnect?.(() => {});
    if (current.upload === undefined) this.handler.onRequestSent?.();
    else void this.upload(current, this.request, current.upload.signal);
  }

  /** The upstream or the network has failed the request. */
  fail(error: Error): void {
    this.failed = true;
    this.handler.onError?.(error);
  }

  /** Has another connector send the request. */
  handTo(connector: Connector): void {
    this.substitute = connector.take(this.options);
    this.substitute.dispatch(this.options, this.handler);
  }

  release(ending: 'clean' | 'aborted' | 'upgraded'): void {
    const { current } = this;
    this.substitute?.release(ending);
    // If nothing at all has arrived since it began, the connection may be dead, and would fail every later request.
    if (current !== undefined && current.session.received === current.receivedBefore) current.session.retire();
    this.endTry();
    this.request?.close();
    this.host.withdraw(this);
  }

  private listen(current: Try): void {
    const { handler } = this;
    const { session, stream } = current;
    const whileCurrent =
      <Args extends unknown[]>(listener: (...args: Args) => void) =>
      (...args: Args): void => {
        if (this.current === current) listener(...args);
      };
    let trailers: Buffer[] = [];
    /** What `content-length` has promised and has yet to arrive. It is undefined before the headers. */
    let missingBytes: number | undefined;

    const onResponse = (headers: Record<string, string | undefined>): void => {
      const status = Number(headers[':status']);
      const hasBody = this.options.method !== 'HEAD' && status !== 204 && status !== 304;
      missingBytes = hasBody ? Number(headers['content-length'] ?? 0) : 0;
      session.received++;
      if (handler.onHeaders?.(status, rawHeaders(headers), () => stream.resume(), '') === false) stream.pause();
    };
    const onData = (chunk: Buffer): void => {
      missingBytes = (missingBytes as number) - chunk.length;
      session.received++;
      if (handler.onData?.(chunk) === false) stream.pause();
    };
    // Node also ends a stream that was cut off, as if its body were whole.
    const onEnd = (): void => {
      if (missingBytes !== undefined && missingBytes <= 0 && !stream.rstCode) handler.onComplete?.(trailers);
      else onBreak();
    };
    const onBreak = (error = new Error('the HTTP/2 stream was closed before its response was complete')): void => {
      // The protocol guarantees that a refused stream was not processed. It happens when a server retires a connection.
      const wasRefused = stream.rstCode === constants.NGHTTP2_REFUSED_STREAM && missingBytes === undefined;
      if (wasRefused && this.request?.repeatable && ++this.refusals <= MAX_REFUSALS) {
        this.endTry();
        this.host.place(this);
      } else this.fail(error);
    };

    stream.on('response', whileCurrent(onResponse)).on('data', whileCurrent(onData));
    stream.on('trailers', (headers) => (trailers = rawHeaders(headers)));
    stream.on('end', whileCurrent(onEnd)).on('error', whileCurrent(onBreak)).on('close', whileCurrent(onBreak));
  }

  private async upload(current: Try, request: Http2Request, signal: AbortSignal): Promise<void> {
    const { stream } = current;
    try {
      for await (const chunk of request.body()) {
        // A server may answer early and close the stream. Its answer then stands.
        if (this.current !== current || !stream.writable) return;
        const hasRoom = stream.write(chunk);
        this.handler.onBodySent?.(chunk);
        if (!hasRoom) await once(stream, 'drain', { signal }).catch(() => {});
      }
    } catch (error) {
      if (this.current === current) this.handler.onError?.(error as Error);
      return;
    }
    if (this.current !== current) return;
    stream.end();
    this.handler.onRequestSent?.();
  }

  private endTry(): void {
    const { current } = this;
    if (current === undefined) return;
    const { session, stream, upload } = current;
    this.current = undefined;
    if (upload !== undefined && !stream.writableFinished) upload.abort();
    else if (!stream.closed && !stream.readableEnded) stream.close(constants.NGHTTP2_CANCEL);
    // Node holds on to a stream until what has arrived is read.
    stream.resume();
    session.streamEnded();
  }
}
