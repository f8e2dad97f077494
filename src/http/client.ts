import { AsyncLocalStorage } from 'node:async_hooks';
import type { Dispatcher } from 'undici';
import type { CallContext } from '../runtime/attempt.ts';
import type { CallOptions } from '../runtime/call-options.ts';
import { SwitchgearError } from '../runtime/errors.ts';
import { DispatchedCall } from './dispatched-call.ts';
import type { Upstream } from './exchange.ts';
import { HttpCall } from './http-call.ts';
import { wrongOrigin } from './origin.ts';
import { type GuardedDispatcher, route } from './route.ts';

/** The options of `fetch`, with those of a guarded call. */
export type FetchOptions<Fallback = never> = Omit<RequestInit, 'dispatcher'> & CallOptions<Fallback>;

/** The options of undici's `request`, with those of a guarded call. The method is GET unless given. */
export type RequestOptions<Fallback = never> = Omit<Dispatcher.RequestOptions, 'method' | 'signal'> &
  CallOptions<Fallback> & { method?: Dispatcher.HttpMethod };

/** Three ways to make a guarded request. The functions may be passed around on their own. */
export interface HttpClient {
  /** The standard `fetch`, with URLs relative to the dependency's origin. */
  readonly fetch: <Fallback = never>(
    input: string | URL | Request,
    options?: FetchOptions<Fallback>,
  ) => Promise<Response | Fallback>;
  /** undici's `request`: the fast path. */
  readonly request: <Fallback = never>(
    options: RequestOptions<Fallback>,
  ) => Promise<Dispatcher.ResponseData | Fallback>;
  /** For `fetch` and SDKs that take an undici dispatcher. */
  readonly dispatcher: GuardedDispatcher;
}

/** What the work of an HTTP dependency is given. Its requests are part of the one call. */
export interface HttpContext extends CallContext, HttpClient {}

interface Scope {
  readonly call: HttpCall;
  readonly outer: Scope | undefined;
}

// An SDK is built once, on the dependency's own `fetch` or dispatcher. This is how its requests find the operation they run in.
const scopes = new AsyncLocalStorage<Scope>();

/** Runs a call's work with its context, so that every request that it makes to this upstream joins the call. */
export function runInside(upstream: Upstream, call: HttpCall, work: (context: HttpContext) => unknown): unknown {
  return scopes.run({ call, outer: scopes.getStore() }, work, new Context(upstream, call));
}

/** Turns each way of asking into exchanges on a call: the one whose work is asking, or else a new one. */
export class Client implements HttpClient {
  private readonly upstream: Upstream;
  private readonly call: HttpCall | undefined;
  private route: GuardedDispatcher | undefined;

  constructor(upstream: Upstream, call?: HttpCall) {
    this.upstream = upstream;
    this.call = call;
  }

  readonly fetch: HttpClient['fetch'] = async (input, options = {}) => {
    const request = input instanceof Request ? input : undefined;
    const url = new URL(request?.url ?? String(input), this.upstream.pool.origin);
    const error = wrongOrigin(this.upstream, url);
    if (error !== undefined) throw error;

    const { fallback, deadline, operation, signal = request?.signal, ...init } = options;
    const method = (init.method ?? request?.method ?? 'GET').toUpperCase();
    return this.guarded({ fallback, deadline, signal, operation: operation ?? method }, (call, ownSignal) => {
      const sent = { ...init, signal: ownSignal ?? call.bodySignal, dispatcher: this.routeTo(call) };
      return fetch(request ?? url, sent).catch(unwrapOurs);
    });
  };

  readonly request: HttpClient['request'] = ({ fallback, deadline, operation, signal, method = 'GET', ...rest }) =>
    this.guarded({ fallback, deadline, signal, operation: operation ?? method }, (call, ownSignal) =>
      this.routeTo(call).request({ ...rest, method, signal: ownSignal ?? null }),
    );

  get dispatcher(): GuardedDispatcher {
    this.route ??= route(this.upstream, (exchange) => {
      const call = this.enclosingCall();
      if (call === undefined) DispatchedCall.start(this.upstream, exchange);
      else call.send(exchange);
    });
    return this.route;
  }

  /** `send` gets the caller's signal only when it joins a call; a call of its own watches the signal itself. */
  private guarded<Live, Fallback>(
    options: CallOptions<Fallback>,
    send: (call: HttpCall, ownSignal?: AbortSignal | null) => Promise<Live>,
  ): Promise<Live | Fallback> {
    const enclosing = options.fallback === undefined && options.deadline === undefined && this.enclosingCall();
    if (enclosing) return send(enclosing, options.signal);
    return new Promise((resolve, reject) => {
      const call = new HttpCall(this.upstream, send, options);
      call.lone = true;
      call.start(resolve, reject);
    });
  }

  private enclosingCall(): HttpCall | undefined {
    if (this.call?.working) return this.call;
    let scope = scopes.getStore();
    while (scope !== undefined && scope.call.guard !== this.upstream.guard) scope = scope.outer;
    return scope?.call.working ? scope.call : undefined;
  }

  private routeTo(call: HttpCall): GuardedDispatcher {
    return route(this.upstream, (exchange) => call.send(exchange));
  }
}

class Context extends Client implements HttpContext {
  readonly #attempt: CallContext;

  constructor(upstream: Upstream, call: HttpCall) {
    super(upstream, call);
    this.#attempt = call.attempt;
  }

  get signal(): AbortSignal {
    return this.#attempt.signal;
  }

  get timeout(): CallContext['timeout'] {
    return this.#attempt.timeout;
  }
}

/** `fetch` wraps every failure in a TypeError. Ours are taken out again, so that they look the same everywhere. */
function unwrapOurs(error: unknown): never {
  throw error instanceof TypeError && error.cause instanceof SwitchgearError ? error.cause : error;
}
