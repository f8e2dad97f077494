import type { Dispatcher } from 'undici';
import { Exchange, type Upstream } from './exchange.ts';
import type { HttpTransport } from './http-transport.ts';

/** The dispatcher for one `fetch` or `request`, with its redirects. Those two call nothing but `dispatch`. */
export class Sender {
  readonly transport: HttpTransport;
  /** The request's own signal, if it has one and is made inside other work. Otherwise the attempt watches the signal. */
  readonly signal: AbortSignal | undefined;
  /** Undefined until a request has been dispatched. */
  latest: Exchange | undefined;
  private readonly upstream: Upstream;
  private readonly sharedSinceMs: number | undefined;
  private fetchController: AbortController | undefined;

  constructor(upstream: Upstream, transport: HttpTransport, signal?: AbortSignal | null, sharedSinceMs?: number) {
    this.sharedSinceMs = sharedSinceMs;
    this.upstream = upstream;
    this.transport = transport;
    this.signal = signal ?? undefined;
  }

  /** The signal to give `fetch`. Without one, a body that we cut off would fail with a bare "terminated". */
  get fetchSignal(): AbortSignal {
    if (this.signal !== undefined) return this.signal;
    this.fetchController ??= new AbortController();
    return this.fetchController.signal;
  }

  dispatch(options: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): boolean {
    const exchange = Exchange.open(this.upstream, options, handler);
    if (exchange === undefined) return true;
    // A second request follows a redirect, and `fetch` leaves the redirect's body unread.
    const isRedirect = this.latest !== undefined;
    this.latest?.discard();
    this.latest = exchange;
    exchange.senderSignal = this.signal;
    exchange.fetchController = this.fetchController;
    exchange.sharedSinceMs = this.sharedSinceMs;
    this.transport.send(exchange, isRedirect);
    return true;
  }
}
