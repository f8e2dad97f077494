import type { Dispatcher } from 'undici';
import type { Journey } from './addresses.ts';
import type { Connector, FetchDispatch } from './engine.ts';
import { Exchange } from './exchange.ts';
import type { HttpTransport } from './http-transport.ts';
import type { Upstream } from './upstream.ts';

/** The dispatcher for one `fetch` or `request`, with its redirects. */
export class Sender implements FetchDispatch, Journey {
  readonly transport: HttpTransport;
  /** The request's own signal, if it has one and is made inside other work. Otherwise the attempt watches the signal. */
  readonly signal: AbortSignal | undefined;
  /** Undefined until a request has been dispatched. */
  latest: Exchange | undefined;
  /** Set if the caller gave a dispatcher of its own. */
  connector: Connector | undefined;
  /** The headers that `fetch` was given, or null if there were none. It is undefined for `request`, which adds none. */
  fetchHeaders: RequestInit['headers'] | null;
  mayBeRedirect = false;
  hasLeft = false;
  private readonly upstream: Upstream;
  private readonly sharedSinceMs: number | undefined;

  constructor(upstream: Upstream, transport: HttpTransport, signal?: AbortSignal | null, sharedSinceMs?: number) {
    this.sharedSinceMs = sharedSinceMs;
    this.upstream = upstream;
    this.transport = transport;
    this.signal = signal ?? undefined;
  }

  get mayBeCutOff(): boolean {
    return this.latest?.done === false || this.cutOff !== undefined;
  }

  get cutOff(): FetchDispatch['cutOff'] {
    return this.latest?.cutOff;
  }

  callerGave(name: string): boolean {
    return this.fetchHeaders === undefined || new Headers(this.fetchHeaders ?? {}).has(name);
  }

  dispatch(options: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): boolean {
    const { latest } = this;
    // A second request follows a redirect, and `fetch` leaves the redirect's body unread.
    this.mayBeRedirect = latest !== undefined;
    const exchange = Exchange.open(this.upstream, options, handler, this);
    if (exchange === undefined) return true;
    latest?.discard();
    this.latest = exchange;
    this.hasLeft ||= exchange.connector !== undefined;
    exchange.connector = this.connector ?? exchange.connector;
    exchange.senderSignal = this.signal;
    exchange.sharedSinceMs = this.sharedSinceMs;
    this.transport.send(exchange, this.mayBeRedirect);
    return true;
  }
}
