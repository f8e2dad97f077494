import type { Dispatcher } from 'undici';
import { Exchange, type Upstream } from './exchange.ts';
import type { HttpCall } from './http-call.ts';

/** The dispatcher of one `fetch` or `request`, which need only `dispatch`. A real one is an emitter, and costs more to make. */
export class Sender {
  readonly call: HttpCall;
  /** The caller's signal, only in a call that isn't watching that itself. */
  readonly signal: AbortSignal | undefined;
  /** Undefined until a request has got as far as being dispatched. */
  latest: Exchange | undefined;
  private readonly upstream: Upstream;

  constructor(upstream: Upstream, call: HttpCall, signal?: AbortSignal | null) {
    this.upstream = upstream;
    this.call = call;
    this.signal = signal ?? undefined;
  }

  dispatch(options: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): boolean {
    const exchange = Exchange.open(this.upstream, options, handler);
    if (exchange === undefined) return true;
    // A second request is a redirect, and `fetch` leaves the first one's body unread.
    this.latest?.discard();
    this.latest = exchange;
    exchange.senderSignal = this.signal;
    this.call.send(exchange);
    return true;
  }
}
