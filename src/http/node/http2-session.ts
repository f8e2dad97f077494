import type { ClientHttp2Session, ClientHttp2Stream, OutgoingHttpHeaders } from 'node:http2';

/** A session that has carried nothing for this long is closed. */
const IDLE_MS = 30_000;

/** One HTTP/2 connection, which many requests share. */
export class Http2Session {
  readonly retireAtMs: number;
  /** Counts the answers and chunks that have arrived, on any stream. While it stands still, the connection may be dead. */
  received = 0;
  private readonly session: ClientHttp2Session;
  private readonly onRetired: () => void;
  private maxStreams: number;
  private streams = 0;
  private retired = false;

  constructor(session: ClientHttp2Session, retireAtMs: number, onRetired: () => void) {
    this.session = session;
    this.retireAtMs = retireAtMs;
    this.onRetired = onRetired;
    this.maxStreams = session.remoteSettings.maxConcurrentStreams ?? Number.POSITIVE_INFINITY;
    // Only calls in flight keep the process alive, and the dependency's timer sees to that.
    session.unref();
    session.on('remoteSettings', ({ maxConcurrentStreams = this.maxStreams }) => {
      this.maxStreams = maxConcurrentStreams;
    });
    for (const event of ['goaway', 'error', 'close']) session.on(event, () => this.retire());
    session.setTimeout(IDLE_MS, () => this.retire());
  }

  /** Whether it can take another request. */
  get hasRoom(): boolean {
    const { session } = this;
    return !this.retired && !session.closed && !session.destroyed && this.streams < this.maxStreams;
  }

  /** Opens a stream. It throws for headers that HTTP/2 doesn't allow. */
  request(headers: OutgoingHttpHeaders, hasBody: boolean, signal: AbortSignal | undefined): ClientHttp2Stream {
    const stream = this.session.request(headers, { endStream: !hasBody, ...(signal && { signal }) });
    this.streams++;
    return stream;
  }

  /** Notes that a stream from `request` is over. */
  streamEnded(): void {
    if (--this.streams === 0 && this.retired) this.destroy();
  }

  /** Takes no more requests, and closes the connection when those in flight have ended. */
  retire(): void {
    if (this.retired) return;
    this.retired = true;
    this.onRetired();
    if (this.streams === 0) this.destroy();
  }

  /** Deferred, because this may be called from inside one of the session's own callbacks. */
  private destroy(): void {
    setImmediate(() => this.session.destroy()).unref();
  }
}
