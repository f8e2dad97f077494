import { type ClientHttp2Session, connect } from 'node:http2';
import type { Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import type { Dispatcher } from 'undici';
import type { Connection, ConnectionLimits, Connector } from '../engine.ts';
import type { Dialer, Line } from './dialer.ts';
import { Http2Session } from './http2-session.ts';
import { Http2Stream, type StreamHost } from './http2-stream.ts';

/** The flow-control windows. The protocol's 64 kB would limit a download to that much for each round trip. */
const STREAM_WINDOW_BYTES = 256 * 1024;
const SESSION_WINDOW_BYTES = 16 * 1024 * 1024;

/**
 * The HTTP/2 sessions to one origin. It opens another only when the server allows no more streams on those that it has.
 *
 * It is built on `node:http2`, because undici 7 sends only one POST at a time on a session, and fails the requests in
 * flight when a server announces a graceful shutdown.
 */
export class Http2Connector implements Connector, StreamHost {
  private readonly dialer: Dialer;
  private readonly limits: ConnectionLimits;
  private readonly http1: Connector;
  private readonly sessions = new Set<Http2Session>();
  private readonly waiting = new Set<Http2Stream>();
  /** The connect that is under way, and the request whose patience limits it. */
  private connecting: { line?: Line; first: Http2Stream } | undefined;
  /** Set if the server has chosen HTTP/1.1: when to offer it HTTP/2 again. */
  private http1UntilMs = Number.NEGATIVE_INFINITY;
  private closed = false;

  constructor(dialer: Dialer, limits: ConnectionLimits, http1: Connector) {
    this.dialer = dialer;
    this.limits = limits;
    this.http1 = http1;
  }

  take(request: Dispatcher.DispatchOptions): Connection {
    const needsHttp1 = Boolean(request.upgrade) || request.method === 'CONNECT';
    return needsHttp1 || this.limits.now() < this.http1UntilMs ? this.http1.take(request) : new Http2Stream(this);
  }

  place(stream: Http2Stream): void {
    this.waiting.add(stream);
    this.serveWaiting();
  }

  withdraw(stream: Http2Stream): void {
    const { connecting } = this;
    const gaveUp = this.waiting.delete(stream);
    const [next] = this.waiting;
    if (connecting?.first === stream) {
      // A connect gets as long as one request would wait for it. If it hangs, the other requests get a new one.
      if (gaveUp || next === undefined) {
        connecting.line?.destroy();
        this.connecting = undefined;
      } else connecting.first = next;
    }
    // Deferred, because the waiters may be about to be aborted along with the request that just ended.
    if (this.waiting.size > 0) queueMicrotask(() => this.serveWaiting());
  }

  close(): void {
    this.closed = true;
    this.http1.close();
    for (const session of this.sessions) session.retire();
  }

  private serveWaiting(): void {
    for (const stream of this.waiting) {
      const session = this.sessionWithRoom();
      if (session === undefined) {
        if (this.connecting === undefined) this.connect(stream);
        return;
      }
      this.waiting.delete(stream);
      stream.start(session);
    }
    if (this.closed) this.close();
  }

  private sessionWithRoom(): Http2Session | undefined {
    const nowMs = this.limits.now();
    for (const session of this.sessions) {
      if (nowMs >= session.retireAtMs) session.retire();
      if (session.hasRoom) return session;
    }
    return undefined;
  }

  private connect(first: Http2Stream): void {
    const connecting: NonNullable<typeof this.connecting> = { first };
    /** Takes the next step, unless this connect is over or was given up. */
    const end = (step: () => void): void => {
      if (this.connecting !== connecting) return;
      this.connecting = undefined;
      step();
    };
    const fail = (error: Error): void => end(() => this.forEachWaiting((stream) => stream.fail(error)));
    this.connecting = connecting;
    connecting.line = this.dialer.dial('http2', undefined, (error, socket) => {
      if (error !== null || socket === null) return fail(error as Error);
      if (this.dialer.url.protocol === 'https:' && (socket as TLSSocket).alpnProtocol !== 'h2') {
        socket.destroy();
        return end(() => this.fallBackToHttp1());
      }
      const session = this.handshake(socket);
      const problem = "the server closed the connection at once; leave out http2 if it doesn't speak HTTP/2";
      const failHandshake = (cause?: Error): void => fail(new Error(problem, { cause }));
      session.on('error', failHandshake).on('close', failHandshake);
      // The server's settings say how many streams it takes. Any more would be refused.
      session.once('remoteSettings', () => end(() => this.add(session)));
    });
  }

  private handshake(socket: Socket): ClientHttp2Session {
    const settings = { enablePush: false, initialWindowSize: STREAM_WINDOW_BYTES };
    // Node's default refuses new streams once 10 MB are waiting to be sent. The bulkhead is the limit here.
    return connect(this.dialer.url, { createConnection: () => socket, settings, maxSessionMemory: 1024 });
  }

  private add(raw: ClientHttp2Session): void {
    raw.setLocalWindowSize(SESSION_WINDOW_BYTES);
    const session = new Http2Session(raw, this.limits.retireAtMs(), () => this.sessions.delete(session));
    this.sessions.add(session);
    if (session.hasRoom) {
      // The first request starts whatever the session's age, or a tiny `maxConnectionAge` would connect for ever.
      const [first] = this.waiting;
      if (first !== undefined && this.waiting.delete(first)) first.start(session);
      this.serveWaiting();
    } else {
      session.retire();
      this.forEachWaiting((stream) => stream.fail(new Error('the server takes no HTTP/2 streams')));
    }
  }

  private fallBackToHttp1(): void {
    this.http1UntilMs = this.limits.retireAtMs();
    this.forEachWaiting((stream) => stream.handTo(this.http1));
  }

  private forEachWaiting(action: (stream: Http2Stream) => void): void {
    for (const stream of [...this.waiting]) if (this.waiting.delete(stream)) action(stream);
  }
}
