import type { Dispatcher } from 'undici';
import type { CallContext } from '../runtime/call/attempt-context.ts';
import type { CallOptions } from '../runtime/call/call-options.ts';
import { call } from '../runtime/call/execution.ts';
import type { AttemptHandle, TransportFactory } from '../runtime/call/transport.ts';
import { SwitchgearError } from '../runtime/errors/errors.ts';
import { attemptInScope } from '../runtime/platform/scopes.ts';
import { type Journey, underBase, wrongOrigin } from './addresses.ts';
import { engine } from './choose-engine.ts';
import type { GuardedDispatcher } from './engine.ts';
import { Exchange } from './exchange.ts';
import { checkInput, plainOptions } from './fetch-arguments.ts';
import { isReplaced, SENT_BY, sendIfOurs, urlOf } from './global-fetch.ts';
import type { HttpTransport } from './http-transport.ts';
import { fetchThroughReplacement } from './replaced-fetch.ts';
import { Sender } from './sender.ts';
import { DispatcherTransport, RequestTransport } from './transports.ts';
import { guardRequestBody, readsOnce } from './upload.ts';
import type { Upstream } from './upstream.ts';

interface OwnDispatcher {
  /** An undici dispatcher to send this request through, in place of the dependency's pool. The guard still applies. */
  dispatcher?: object | undefined;
}

/** The options of `fetch`, with those of a guarded call. */
export type FetchOptions<Fallback = never> = Omit<RequestInit, 'dispatcher'> & CallOptions<Fallback> & OwnDispatcher;

/** The options of undici's `request`, with those of a guarded call. The method is GET unless given. */
export type RequestOptions<Fallback = never> = Omit<Dispatcher.RequestOptions, 'method' | 'signal' | 'idempotent'> &
  CallOptions<Fallback> &
  OwnDispatcher & { method?: Dispatcher.HttpMethod };

/** Three ways to make a guarded request. The functions may be passed around on their own. */
export interface HttpClient {
  /** The standard `fetch`, with URLs relative to the dependency's `baseUrl` or `origin`. */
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

/** Each hop reaches `dispatcher` as a request of its own, from a client that we can't see into. */
const UNKNOWN_JOURNEY: Journey = { mayBeRedirect: true, hasLeft: false, callerGave: () => false };

/** Sends one request through the given dispatcher. */
type Send<Live> = (sender: Sender) => Promise<Live>;

/** `fetch`, `request` and `dispatcher`. A request joins the attempt whose work makes it, or else is a call of its own. */
export class Client implements HttpClient {
  readonly #upstream: Upstream;
  /** Set for the client that an attempt's work is given. The dependency's own client has none. */
  readonly #transport: HttpTransport | undefined;
  #dispatcher: GuardedDispatcher | undefined;

  constructor(upstream: Upstream, transport?: HttpTransport) {
    this.#upstream = upstream;
    this.#transport = transport;
  }

  readonly fetch: HttpClient['fetch'] = (input, given) => {
    const options = plainOptions(given);
    const { name } = this.#upstream.guard;
    const ours = sendIfOurs(name, input, options as RequestInit);
    if (ours !== undefined) return ours;
    const request = input instanceof Request ? input : undefined;
    const { fallback, deadline, operation, key, idempotent, signal = request?.signal, body } = options;
    const method = String(options.method ?? request?.method ?? 'GET').toUpperCase();
    const send: Send<Response> = async (sender) => {
      const upstream = this.#upstream;
      checkInput(name, input);
      const url = new URL(underBase(upstream, urlOf(input)), upstream.origin);
      // Checked here too, because `fetch` answers some schemes, such as data:, without asking the dispatcher.
      if (url.origin !== upstream.origin) throw wrongOrigin(upstream, url.origin);
      this.#prepare(sender, body ?? request?.body, options.dispatcher);
      sender.fetchHeaders = options.headers ?? request?.headers ?? null;
      const init = { ...options, signal: sender.signal ?? null, [SENT_BY]: name } as RequestInit;
      const fetch = engine.hasFetchInFront && isReplaced(name) ? fetchThroughReplacement : engine.fetch;
      return fetch(request ?? url.href, init, sender).catch((error) => unwrapOwnError(error, sender));
    };
    return this.#send({ fallback, deadline, signal, key, idempotent, operation }, method, body, send);
  };

  readonly request: HttpClient['request'] = (options) => {
    const { fallback, deadline, operation, key, idempotent, signal, method = 'GET', body } = options;
    const send: Send<Dispatcher.ResponseData> = (sender) => {
      this.#prepare(sender, body, options.dispatcher);
      const { origin = this.#upstream.origin } = options;
      const path = options.origin === undefined ? underBase(this.#upstream, options.path) : options.path;
      // A connection carries one request at a time, so undici needn't check for `blocking` ones.
      const request = Object.assign({ origin, path, method, signal: null, blocking: false }, options);
      request.path = path;
      request.method = method;
      request.signal = (sender.signal ?? null) as never;
      return engine.request(request as Dispatcher.RequestOptions, sender);
    };
    return this.#send({ fallback, deadline, signal, key, idempotent, operation }, method, body, send);
  };

  get dispatcher(): GuardedDispatcher {
    this.#dispatcher ??= engine.dispatcher({
      dispatch: (options, handler) => {
        const exchange = Exchange.open(this.#upstream, options, handler, UNKNOWN_JOURNEY);
        if (exchange !== undefined) this.#dispatch(exchange);
        return true;
      },
    });
    return this.#dispatcher;
  }

  #prepare(sender: Sender, body: unknown, dispatcher: object | undefined): void {
    if (readsOnce(body)) sender.transport.attempt.forbidRetry();
    if (dispatcher == null || dispatcher === this.#dispatcher) return;
    sender.connector = engine.connectorThrough(this.#upstream.guard.name, dispatcher);
  }

  #dispatch(exchange: Exchange): void {
    const enclosing = this.#enclosing();
    if (enclosing === undefined) {
      this.#dispatchAsCall(exchange);
      return;
    }
    exchange.sharedSinceMs = this.#sharedSinceMs(enclosing);
    enclosing.send(exchange);
  }

  #send<Live, Fallback>(
    options: CallOptions<Fallback>,
    method: string,
    body: unknown,
    send: Send<Live>,
  ): Promise<Live | Fallback> {
    const enclosing = this.#enclosing();
    const sent: Promise<Live | Fallback> =
      enclosing === undefined || (this.#needsOwnCall(options) && enclosing.attempt.working)
        ? this.#sendAsCall(options, method, send, enclosing)
        : this.#sendWithin(enclosing, send, options.signal);
    const answer = guardRequestBody(body, sent);
    // The enclosing call answers for this request's failure. Work that forgot to await it must not crash the process.
    if (enclosing !== undefined) answer.catch(() => {});
    return answer;
  }

  /** Whether a request that is made inside other work has anything of its own that only a call can apply. */
  #needsOwnCall({ fallback, deadline, key, operation }: CallOptions<unknown>): boolean {
    if (fallback !== undefined || deadline !== undefined || key !== undefined) return true;
    return operation !== undefined && this.#upstream.guard.timeouts?.ofName(operation) !== undefined;
  }

  #sendAsCall<Live>(
    options: CallOptions<unknown>,
    method: string,
    send: Send<Live>,
    enclosing: HttpTransport | undefined,
  ): Promise<Live> {
    const upstream = this.#upstream;
    const transportOf: TransportFactory = (attempt) =>
      new RequestTransport(upstream, attempt, method, (transport) => send(new Sender(upstream, transport)));
    options.operation ??= method;
    return call(upstream.guard, transportOf, options, enclosing === this.#transport ? enclosing?.attempt : undefined);
  }

  async #sendWithin<Live>(
    transport: HttpTransport,
    send: Send<Live>,
    signal: AbortSignal | null | undefined,
  ): Promise<Live> {
    const sender = new Sender(this.#upstream, transport, signal, this.#sharedSinceMs(transport));
    try {
      return await send(sender);
    } catch (error) {
      if (sender.latest === undefined) transport.noteClientError();
      throw error;
    }
  }

  /** A refusal or a timeout reaches undici's handler as the request's error. */
  #dispatchAsCall(exchange: Exchange): void {
    const upstream = this.#upstream;
    const transportOf: TransportFactory = (attempt) => new DispatcherTransport(upstream, attempt, exchange);
    call(upstream.guard, transportOf, { operation: exchange.options.method }).catch((error) => exchange.abort(error));
  }

  /** The time now, if the work is making its request through a client that other callers use too. */
  #sharedSinceMs(enclosing: HttpTransport): number | undefined {
    return enclosing === this.#transport ? undefined : this.#upstream.guard.clock.now();
  }

  /** The transport of the attempt that a request belongs to, if any. */
  #enclosing(): HttpTransport | undefined {
    const own = this.#transport;
    // Requests from a failed attempt's work still go to its transport, which refuses them: a retry or the outbox may be
    // sending the same request by now.
    if (own?.attempt.working || own?.attempt.failed) return own;
    const attempt = attemptInScope(this.#upstream.guard) as AttemptHandle | undefined;
    return attempt?.transport as HttpTransport | undefined;
  }
}

/** What the work of an HTTP call is given. */
export class Context extends Client implements HttpContext {
  readonly #attempt: CallContext;

  constructor(upstream: Upstream, transport: HttpTransport) {
    super(upstream, transport);
    this.#attempt = transport.attempt.context;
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

/** `fetch` wraps every failure in a TypeError. Switchgear's own errors are taken out again, so that they look the same everywhere. */
function unwrapOwnError(error: unknown, { latest }: Sender): never {
  // Not from the TypeError's `cause`: under Jest, `fetch` takes our errors for foreign values, and keeps only their text.
  throw latest?.error instanceof SwitchgearError ? latest.error : error;
}
