import type { Duplex } from 'node:stream';
import type { Dispatcher } from 'undici';
import type { TimeoutSettings } from '../core/settings.ts';
import { UNSCHEDULED } from '../core/timer-heap.ts';
import type { RequestTracker } from '../runtime/call/write-tracker.ts';
import { Deadline } from '../runtime/platform/timer-queue.ts';
import { address, type Journey } from './addresses.ts';
import type { Connection, Connector } from './engine.ts';
import { asHandler, type Handler } from './handler.ts';
import { headerReader, withOneLength } from './headers.ts';
import type { Parked, PoolWaiter } from './pool.ts';
import type { Upstream } from './upstream.ts';

/**
 * How an exchange ended.
 * - `complete`: the whole response arrived.
 * - `broken`: the connection or the body failed, or the upstream hung.
 * - `client-error`: the request was invalid, or its sender gave up early.
 * - `dropped`: nobody wants the rest of the body.
 */
export type Ending = 'complete' | 'broken' | 'client-error' | 'dropped';

/** A body that is still arriving this long after its headers is a stream. */
const STREAM_AFTER_MS = 100;

/** This much of a body is taken in even if nobody is reading it, which frees the connection and the slot. */
const READ_AHEAD_BYTES = 128 * 1024;
/** A longer body is parked once nobody has read from it for this long. */
const PARK_AFTER_MS = 100;

/** Hears how an exchange is getting on. It is usually the transport of the attempt that made the request. */
export interface ExchangeOwner {
  /** The timeouts that the call began with. */
  readonly timeoutsMs: Required<TimeoutSettings>;
  /** The request's first byte is about to leave. */
  connected(exchange: Exchange): void;
  responded(exchange: Exchange, status: number, headers: Buffer[]): void;
  /** A good response is a stream, and data is flowing. */
  flows?(nowMs: number): void;
  /** Whether the caller has its response, and hasn't begun to read the body. */
  readonly isUnread?: boolean;
  /** An exchange has been parked. */
  parked?(): void;
  /** A parked body is being read. */
  resumed?(): void;
  /** Whether a wait for a connection or for headers is overdue. */
  isOverdue?(waitedMs: number, timeoutMs: number): boolean;
  timedOut(exchange: Exchange, phase: 'connect' | 'read', nowMs: number): void;
  ended(exchange: Exchange, ending: Ending, error?: Error): void;
}

/**
 * One request and its response, under the connect and read timeouts. It sits between undici and the consumer, which is
 * the handler that `fetch`, `request` or an SDK supplied.
 *
 * undici calls back in the async context of whoever opened the socket, so each call to the consumer first restores the
 * context in which the request was made.
 */
export class Exchange extends Deadline implements Handler, PoolWaiter, Parked {
  readonly options: Dispatcher.DispatchOptions;
  /** Set if the request names an origin that it may not go to. */
  readonly forbidden: Error | undefined;
  connector: Connector | undefined;
  /** The response's status, once its headers are in. */
  status: number | undefined;
  done = false;
  /** What it ended with, unless it is complete. */
  error: Error | undefined;
  /** Whether its body has waited for a reader, and has given up its place in the pool. It keeps its socket. */
  parked = false;
  /** The longest that it has waited for headers or for a part of the body. */
  longestReadMs = 0;
  /** Whether the consumer aborted it. */
  abortedByConsumer = false;
  /** The request's own signal. If it has aborted, the sender gave up. If not, it has merely read enough of the body. */
  senderSignal: AbortSignal | undefined;
  /**
   * When the request was made. Set only if work made it through the dependency's own client, and not through its
   * context. Other callers may be awaiting such a request too, so it can outlive the call.
   */
  sharedSinceMs: number | undefined;
  /** Set once it has been stopped from outside, as by a timeout. */
  cutOff: { readonly reason: unknown } | undefined;
  owner: ExchangeOwner | undefined;
  /** Set for a request that is part of a tracked write. */
  tracker: RequestTracker | undefined;
  private readonly upstream: Upstream;
  private consumer: Handler;
  private uploading = true;
  private receivedBytes = 0;
  private upgraded = false;
  private connection: Connection | undefined;
  /** Whom it is waiting for: the pool, the upstream (`connect`, `read`), or a consumer that is slow to read or to upload. */
  private waitingFor: 'pool' | 'connect' | 'read' | 'consumer' = 'pool';
  private waitingSinceMs = 0;
  private respondedAtMs = Number.NaN;
  private earlierBackpressureMs = 0;

  private constructor(upstream: Upstream, options: Dispatcher.DispatchOptions, consumer: Handler, journey: Journey) {
    super('SwitchgearExchange');
    const addressed = address(upstream, withOneLength(options), journey);
    this.upstream = upstream;
    this.consumer = consumer;
    this.options = 'options' in addressed ? addressed.options : options;
    this.forbidden = 'options' in addressed ? undefined : addressed;
    const otherOrigin = 'options' in addressed ? addressed.otherOrigin : undefined;
    this.connector = otherOrigin === undefined ? undefined : upstream.pool.connectorToOther(otherOrigin);
  }

  /**
   * Makes an exchange that its consumer can abort from now on. undici itself allows an abort only once the request has
   * a connection. Returns undefined if the consumer aborts at once.
   */
  static open(
    upstream: Upstream,
    options: Dispatcher.DispatchOptions,
    handler: Dispatcher.DispatchHandler,
    journey: Journey,
  ): Exchange | undefined {
    const exchange = new Exchange(upstream, options, asHandler(handler), journey);
    exchange.consumer.onConnect?.((reason) =>
      exchange.abandon(reason ?? new DOMException('Request aborted', 'AbortError')),
    );
    return exchange.done ? undefined : exchange;
  }

  useConnection(connection: Connection): void {
    this.connection = connection;
    this.waitFor('connect');
    connection.dispatch(this.optionsToSend(), this);
  }

  /** Stops the exchange. The consumer is told, and the owner is not. */
  abort(reason: unknown): void {
    if (!this.done) this.cutOff = { reason };
    this.owner = undefined;
    this.end('dropped', reason as Error);
  }

  evict(): void {
    const problem = 'this response was cut off, because too many newer ones are waiting to be read too';
    const reason = new Error(`${this.upstream.guard.name}: ${problem}; read or cancel each body`);
    this.cutOff = { reason };
    this.end('dropped', reason);
  }

  /** Stops the exchange without telling the consumer, which has moved on to another request. */
  discard(): void {
    this.consumer = {};
    this.end('dropped');
  }

  /** The time spent waiting for the consumer to read or to upload. */
  backpressureMs(nowMs: number): number {
    return this.earlierBackpressureMs + (this.waitingFor === 'consumer' ? nowMs - this.waitingSinceMs : 0);
  }

  /** Whether the upstream is overdue with its answer, or has let a body stall for half of the read timeout. */
  looksHung(nowMs: number): boolean {
    const phase = this.awaitsUpload() ? 'consumer' : this.waitingFor;
    if ((phase !== 'connect' && phase !== 'read') || this.owner === undefined) return false;
    const waitedMs = nowMs - this.waitingSinceMs;
    const timeoutMs = this.owner.timeoutsMs[phase];
    return this.status === undefined ? this.owner.isOverdue?.(waitedMs, timeoutMs) === true : waitedMs * 2 >= timeoutMs;
  }

  due(nowMs: number): void {
    const { owner } = this;
    if (owner === undefined) return;
    const phase = this.waitingFor === 'connect' ? 'connect' : 'read';
    const dueAtMs = this.waitingSinceMs + (this.waitingFor === 'consumer' ? PARK_AFTER_MS : owner.timeoutsMs[phase]);
    if (dueAtMs > nowMs) this.upstream.guard.deadlines.set(this, dueAtMs);
    else if (this.waitingFor === 'consumer') this.park();
    else if (this.awaitsUpload()) this.waitingFor = 'consumer';
    else owner.timedOut(this, phase, nowMs);
  }

  onConnect(): void {
    this.tracker?.onConnect();
    this.owner?.connected(this);
    this.waitFor('read');
  }

  onBodySent(chunk: unknown): void {
    if (this.status === undefined) this.waitFor(this.connection?.congested ? 'read' : 'consumer');
    this.consumer.onBodySent?.(chunk);
  }

  onRequestSent(): void {
    this.uploading = false;
    if (this.status === undefined && this.waitingFor === 'consumer') this.waitFor('read');
    this.consumer.onRequestSent?.();
  }

  onResponseStarted(): void {
    this.consumer.onResponseStarted?.();
  }

  onUpgrade(status: number, headers: Buffer[], socket: Duplex): void {
    this.status = status;
    this.owner?.responded(this, status, headers);
    this.upgraded = true;
    if (this.end('complete')) this.tellLast(() => this.consumer.onUpgrade?.(status, headers, socket));
  }

  onHeaders(status: number, headers: Buffer[], resume: () => void, statusText: string): boolean {
    if (this.done) return true;
    // An interim 1xx is not the answer, and earns no more time.
    if (status < 200) return this.tell(() => this.consumer.onHeaders?.(status, headers, resume, statusText)) !== false;
    this.status = status;
    this.tracker?.onResponse(status, headerReader(headers));
    this.owner?.responded(this, status, headers);
    const resumed = (): void => {
      if (this.done) return;
      if (this.parked) this.unpark();
      if (this.waitingFor === 'consumer') this.waitFor('read');
      resume();
    };
    const wantsMore = this.flow(this.tell(() => this.consumer.onHeaders?.(status, headers, resumed, statusText)));
    this.respondedAtMs = this.waitingSinceMs;
    return wantsMore;
  }

  onData(chunk: Buffer): boolean {
    if (this.done) return true;
    this.receivedBytes += chunk.length;
    this.tracker?.onData(chunk);
    const wantsMore = this.flow(this.tell(() => this.consumer.onData?.(chunk)));
    const isStream = this.waitingSinceMs - this.respondedAtMs >= STREAM_AFTER_MS;
    if (isStream && (this.status as number) < 300) this.owner?.flows?.(this.waitingSinceMs);
    if (isStream && this.owner?.isUnread) this.park();
    return wantsMore;
  }

  onComplete(trailers: Buffer[] | null): void {
    if (this.end('complete')) this.tellLast(() => this.consumer.onComplete?.(trailers));
  }

  onError(error: Error): void {
    const { code } = error as NodeJS.ErrnoException;
    // An error while the socket is sound comes from this side, such as a body's stream that failed.
    this.end(INVALID_REQUEST.has(code) || !this.connection?.lost ? 'client-error' : 'broken', error);
  }

  /** Ends the exchange, and gives the consumer `error` unless it is `complete`. Returns false if it had ended already. */
  end(ending: Ending, error?: Error): boolean {
    if (this.done) return false;
    this.done = true;
    this.error = error;
    const { guard, pool } = this.upstream;
    guard.deadlines.clear(this);
    this.tracker?.onEnd(ending === 'complete');
    if (this.connection === undefined) pool.withdraw(this);
    else {
      if (this.parked) pool.unpark(this);
      else pool.giveBack();
      this.connection.release(this.upgraded ? 'upgraded' : ending === 'complete' ? 'clean' : 'aborted');
    }
    this.owner?.ended(this, ending, error);
    if (ending !== 'complete') this.runInAsyncScope(() => this.consumer.onError?.(error as Error));
    return true;
  }

  /** undici's own timeouts stay off, and a write carries its key. */
  private optionsToSend(): Dispatcher.DispatchOptions {
    const { options, tracker } = this;
    if (tracker?.headers === undefined && !options.headersTimeout && !options.bodyTimeout) return options;
    return Object.assign({}, options, {
      headers: tracker?.headers ?? options.headers ?? null,
      headersTimeout: 0,
      bodyTimeout: 0,
    });
  }

  /** The consumer aborted. If it had waited long enough, that counts as a hang. Otherwise the upstream is not to blame. */
  private abandon(reason: Error): void {
    this.abortedByConsumer = true;
    if (this.looksHung(this.upstream.guard.clock.now())) this.end('broken', reason);
    else this.end(this.status === undefined || this.senderSignal?.aborted ? 'client-error' : 'dropped', reason);
  }

  private tell<T>(callback: () => T): T | undefined {
    try {
      return this.runInAsyncScope(callback);
    } catch (error) {
      this.end('dropped', error as Error);
      return undefined;
    }
  }

  /** A consumer that throws at the end expects its error back: undici's retry interceptor starts its next try that way. */
  private tellLast(callback: () => void): void {
    this.runInAsyncScope(() => {
      try {
        callback();
      } catch (error) {
        this.consumer.onError?.(error as Error);
      }
    });
  }

  /** Whether the upstream has taken all of the request so far, and it is the rest that is late. */
  private awaitsUpload(): boolean {
    return this.waitingFor === 'read' && this.uploading && this.status === undefined && !this.connection?.congested;
  }

  private flow(wantsMore: boolean | undefined): boolean {
    const pauses = wantsMore === false && this.receivedBytes > READ_AHEAD_BYTES;
    this.waitFor(pauses ? 'consumer' : 'read');
    if (pauses && this.owner?.isUnread) this.park();
    return !pauses;
  }

  /** A body that waits only for its reader is no load on the upstream, so it must not keep other calls out. */
  private park(): void {
    const { pool } = this.upstream;
    if (this.done) return;
    if (!this.parked) pool.giveBack();
    this.parked = true;
    pool.park(this);
    this.owner?.parked?.();
  }

  private unpark(): void {
    this.upstream.pool.unpark(this);
    this.owner?.resumed?.();
  }

  private waitFor(next: 'connect' | 'read' | 'consumer'): void {
    if (this.done || this.owner === undefined) return;
    const { guard } = this.upstream;
    const nowMs = guard.clock.now();
    this.earlierBackpressureMs = this.backpressureMs(nowMs);
    if (this.waitingFor === 'read') this.longestReadMs = Math.max(this.longestReadMs, nowMs - this.waitingSinceMs);
    this.waitingFor = next;
    this.waitingSinceMs = nowMs;
    if (next === 'consumer' && this.status === undefined) guard.deadlines.clear(this);
    else {
      const { connect, read } = this.owner.timeoutsMs;
      const dueAtMs = nowMs + (next === 'connect' ? Math.min(connect, read) : next === 'read' ? read : PARK_AFTER_MS);
      // If the timer is already set for an earlier time, leave it: `due` will set it again for the right time. Most
      // exchanges end before that, and so set a timer only once.
      if (this.position === UNSCHEDULED || dueAtMs < this.dueAtMs) guard.deadlines.set(this, dueAtMs);
    }
  }
}

const INVALID_REQUEST: ReadonlySet<string | undefined> = new Set([
  'UND_ERR_INVALID_ARG',
  'UND_ERR_NOT_SUPPORTED',
  'UND_ERR_REQ_CONTENT_LENGTH_MISMATCH',
]);
