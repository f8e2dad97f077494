import { Dispatcher } from 'undici';
import type { CallContext } from '../runtime/call/attempt-context.ts';
import type { CallOptions } from '../runtime/call/call-options.ts';
import { Caller } from '../runtime/call/execution.ts';
import { SwitchgearError } from '../runtime/errors/errors.ts';
import { callInScope } from '../runtime/platform/scopes.ts';
import { DispatchedCall } from './dispatched-call.ts';
import type { Upstream } from './exchange.ts';
import { HttpCall } from './http-call.ts';
import { wrongOrigin } from './origin.ts';
import { overlaid } from './overlaid.ts';
import { type GuardedDispatcher, route } from './route.ts';
import { Sender } from './sender.ts';
import { guardRequestBody, readsOnce } from './upload.ts';

/** The options of `fetch`, with those of a guarded call. */
export type FetchOptions<Fallback = never> = Omit<RequestInit, 'dispatcher'> & CallOptions<Fallback>;

/** The options of undici's `request`, with those of a guarded call. The method is GET unless given. */
export type RequestOptions<Fallback = never> = Omit<Dispatcher.RequestOptions, 'method' | 'signal' | 'idempotent'> &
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

const undiciRequest: (options: Dispatcher.RequestOptions) => Promise<Dispatcher.ResponseData> =
  Dispatcher.prototype.request;

/** Turns each way of asking into exchanges on a call: the one whose work is asking, or else a new one. */
export class Client implements HttpClient {
  readonly #upstream: Upstream;
  readonly #call: HttpCall | undefined;
  #route: GuardedDispatcher | undefined;

  constructor(upstream: Upstream, call?: HttpCall) {
    this.#upstream = upstream;
    this.#call = call;
  }

  readonly fetch: HttpClient['fetch'] = (input, options = {}) => {
    const request = input instanceof Request ? input : undefined;
    const { fallback, deadline, operation, key, idempotent, signal = request?.signal, body } = options;
    const method = String(options.method ?? request?.method ?? 'GET').toUpperCase();
    const send: Send<Response> = async (sender) => {
      const { call } = sender;
      const url = new URL(request?.url ?? String(input), this.#upstream.pool.origin);
      // `fetch` answers some schemes, such as data:, without asking the dispatcher.
      const error = wrongOrigin(this.#upstream, url);
      if (error !== undefined) throw error;
      if (readsOnce(body ?? request?.body)) call.usesUpBody();
      return fetch(
        request ?? url,
        overlaid(options, { signal: sender.signal ?? call.bodySignal, dispatcher: sender as never }),
      ).catch(unwrapOurs);
    };
    const guarded = { fallback, deadline, signal, key, idempotent, operation: operation ?? method };
    return this.#guarded(guarded, body, send);
  };

  readonly request: HttpClient['request'] = (options) => {
    const { fallback, deadline, operation, key, idempotent, signal, method = 'GET', body } = options;
    const send: Send<Dispatcher.ResponseData> = (sender) => {
      if (readsOnce(body)) sender.call.usesUpBody();
      return undiciRequest.call(sender, overlaid(options, { method, signal: sender.signal ?? null }));
    };
    const guarded = { fallback, deadline, signal, key, idempotent, operation: operation ?? method };
    return this.#guarded(guarded, body, send);
  };

  get dispatcher(): GuardedDispatcher {
    this.#route ??= route(this.#upstream, (exchange) => {
      const call = this.#enclosingCall();
      if (call === undefined) DispatchedCall.start(this.#upstream, exchange);
      else call.send(exchange);
    });
    return this.#route;
  }

  #guarded<Live, Fallback>(options: CallOptions<Fallback>, body: unknown, send: Send<Live>): Promise<Live | Fallback> {
    const enclosing = this.#enclosingCall();
    const answer = guardRequestBody(body, this.#start(options, send, enclosing));
    // The call around it answers for its failure, and may itself cut it off. Work that forgot to await it must not crash.
    if (enclosing !== undefined) answer.catch(() => {});
    return answer;
  }

  #start<Live, Fallback>(
    options: CallOptions<Fallback>,
    send: Send<Live>,
    enclosing: HttpCall | undefined,
  ): Promise<Live | Fallback> {
    const { fallback, deadline, key } = options;
    const isPlain = fallback === undefined && deadline === undefined && key === undefined;
    if (enclosing !== undefined && (isPlain || !enclosing.working)) {
      return this.#sendIn(enclosing, send, options.signal);
    }
    return new Promise((resolve, reject) => {
      const caller = new Caller(this.#upstream.guard, options, resolve, reject);
      const call = new HttpCall(this.#upstream, caller, (own) => send(new Sender(this.#upstream, own)), enclosing);
      call.lone = true;
      call.start();
    });
  }

  async #sendIn<Live>(call: HttpCall, send: Send<Live>, signal: AbortSignal | null | undefined): Promise<Live> {
    const sender = new Sender(this.#upstream, call, signal);
    try {
      return await send(sender);
    } catch (error) {
      if (sender.latest === undefined) call.excuse();
      throw error;
    }
  }

  #enclosingCall(): HttpCall | undefined {
    if (this.#call?.working || this.#call?.over) return this.#call;
    const call = callInScope(this.#upstream.guard) as HttpCall | undefined;
    return call?.working ? call : undefined;
  }
}

/** Sends one request as part of a call. */
type Send<Live> = (sender: Sender) => Promise<Live>;

/** What the work of an HTTP call is given. */
export class Context extends Client implements HttpContext {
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

  get idempotencyKey(): string {
    return this.#attempt.idempotencyKey;
  }
}

/** `fetch` wraps every failure in a TypeError. Ours are taken out again, so that they look the same everywhere. */
function unwrapOurs(error: unknown): never {
  throw error instanceof TypeError && error.cause instanceof SwitchgearError ? error.cause : error;
}
