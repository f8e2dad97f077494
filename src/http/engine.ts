import type { Dispatcher } from 'undici';
import type { CheckedHttpOptions } from '../config/http-schema.ts';
import type { Handler } from './handler.ts';

/** What one request is sent on: an HTTP/1.1 connection, an HTTP/2 stream, or whatever a runtime's own client has. */
export interface Connection {
  /** Sends the request. `handler.onConnect` is called just before its first byte can leave. */
  dispatch(request: Dispatcher.DispatchOptions, handler: Handler): void;
  /** Whether the upstream or the network has failed it. Otherwise an error is our own, as from a body's stream. */
  readonly lost: boolean;
  /** Whether the upstream has yet to read what was written. */
  readonly congested: boolean;
  /** Called once, when the request is over. If it didn't end cleanly, whatever is left of it must be aborted. */
  release(ending: 'clean' | 'aborted' | 'upgraded'): void;
}

/** Makes and keeps the connections to one origin. */
export interface Connector {
  take(request: Dispatcher.DispatchOptions): Connection;
  /** Closes the idle connections now, and each of the others when it is released. */
  close(): void;
}

/** What a connector must ask anew each time, because the settings can change. */
export interface ConnectionLimits {
  now(): number;
  /** When a connection that is made now gets too old for more requests. */
  retireAtMs(): number;
  /** Whether one more idle connection may be kept, besides `idle` of them. */
  mayKeep(idle: number): boolean;
}

/** Takes requests in the form of undici's dispatchers, and sends them under the guard. */
export interface Dispatch {
  dispatch(request: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): boolean;
}

/** What one `fetch` sends through. */
export interface FetchDispatch extends Dispatch {
  /** Whether the latest response's body is still arriving, or was cut off. */
  readonly mayBeCutOff: boolean;
  /** Set if a timeout or a cancel has cut it off. */
  readonly cutOff: { readonly reason: unknown } | undefined;
}

/** An undici dispatcher, which the built-in `fetch` also takes without a cast although it is typed for an older undici. */
export type GuardedDispatcher = Dispatcher &
  (RequestInit extends { dispatcher?: infer BuiltIn } ? NonNullable<BuiltIn> : unknown);

/** Marks a `GuardedDispatcher`. It is a registered symbol, so that the ESM and CommonJS builds can be mixed. */
export const GUARDED_DISPATCHER = Symbol.for('switchgear.dispatcher');

/** Whether a value is the `dispatcher` of some dependency. */
export function isGuardedDispatcher(value: unknown): boolean {
  return GUARDED_DISPATCHER in Object(value);
}

/**
 * All of HTTP that differs between JavaScript runtimes. An engine has two ends. The front end turns a `fetch` or a
 * `request` into one `dispatch` for each hop. The back end is a `Connector`, which really sends. The timeouts, the
 * verdict, the default headers and the rules for redirects lie between the two, and are the same for every engine.
 */
export interface Engine {
  /** True if `globalThis.fetch` is its front end, so that a mock in its place answers before any request is dispatched. */
  readonly hasFetchInFront?: boolean;
  /** The dispatcher that the application has set for every `fetch`, if any. */
  globalDispatcher?(): object | undefined;
  /** Throws a `ConfigError` for an option that can't be used. */
  check?(name: string, options: CheckedHttpOptions): void;
  /** The same, for options as the user gave them to a dependency, an operation or `configure`, with no defaults. */
  checkGiven?(name: string, options: unknown): void;
  /** The standard `fetch`, sending through `via`. A body that is cut off fails its reader with the reason for that. */
  fetch(input: Request | string, init: RequestInit, via: FetchDispatch): Promise<Response>;
  /** undici's `request`, sending through `via`. */
  request(options: Dispatcher.RequestOptions, via: Dispatch): Promise<Dispatcher.ResponseData>;
  /** An undici dispatcher that sends through `via`. */
  dispatcher(via: Dispatch): GuardedDispatcher;
  /** `isOwn` is false for an origin that a redirect led to, which gets no client certificate and no `socketPath`. */
  connector(origin: string, isOwn: boolean, options: CheckedHttpOptions, limits: ConnectionLimits): Connector;
  /** Sends through a dispatcher that a caller gave with its request. It throws a `TypeError` if it can't. */
  connectorThrough(name: string, dispatcher: unknown): Connector;
}
