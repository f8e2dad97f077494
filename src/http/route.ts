import { Dispatcher } from 'undici';
import { Exchange, type Upstream } from './exchange.ts';

/** An undici dispatcher, which the built-in `fetch` also takes without a cast although it is typed for an older undici. */
export type GuardedDispatcher = Dispatcher &
  (RequestInit extends { dispatcher?: infer BuiltIn } ? NonNullable<BuiltIn> : unknown);

/** A dispatcher that wraps each request in an `Exchange` and passes it to `send`, which assigns it to a call. */
export function route(upstream: Upstream, send: (exchange: Exchange) => void): GuardedDispatcher {
  return new Route(upstream, send) as Dispatcher as GuardedDispatcher;
}

class Route extends Dispatcher {
  private readonly upstream: Upstream;
  private readonly send: (exchange: Exchange) => void;

  constructor(upstream: Upstream, send: (exchange: Exchange) => void) {
    super();
    this.upstream = upstream;
    this.send = send;
  }

  override dispatch(options: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): boolean {
    const exchange = Exchange.open(this.upstream, options, handler);
    if (exchange !== undefined) this.send(exchange);
    return true;
  }

  // The dependency owns the pool, so an SDK that tidies up its dispatcher must not close it for everyone.
  override async close(callback?: () => void): Promise<void> {
    callback?.();
  }

  override async destroy(...args: unknown[]): Promise<void> {
    await this.close(args.find((arg): arg is () => void => typeof arg === 'function'));
  }
}
