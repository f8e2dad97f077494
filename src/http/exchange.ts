import { AsyncResource } from 'node:async_hooks';
import type { Duplex } from 'node:stream';
import { type Dispatcher, errors } from 'undici';
import { UNSCHEDULED } from '../core/schedule.ts';
import { looksHung } from '../core/verdict.ts';
import type { Guard } from '../runtime/guard/guard.ts';
import type { Deadline } from '../runtime/platform/timer-queue.ts';
import { asHandler, type Handler } from './handler.ts';
import { overlaid } from './overlaid.ts';
import type { Connection, Pool, PoolWaiter } from './pool.ts';
import type { WriteRequest } from './write-request.ts';

/** What all requests to one HTTP dependency share. */
export interface Upstream {
  readonly guard: Guard;
  readonly pool: Pool;
}

/**
 * How an exchange ended: in full; by the upstream's fault; `excused`, by a bad request or a sender who gave up early;
 * or `dropped`, because nobody wants the rest of the body.
 */
export type Ending = 'complete' | 'broken' | 'excused' | 'dropped';

/** The call that an exchange belongs to. */
export interface ExchangeOwner {
  /** The timeouts that the call began with. */
  readonly timeoutsMs: { readonly connect: number; readonly read: number };
  /** A request's first byte is about to leave. */
  connected(method: string): void;
  responded(status: number, headers: Buffer[]): void;
  timedOut(phase: 'connect' | 'read', nowMs: number): void;
  ended(exchange: Exchange, ending: Ending, error?: Error): void;
}

/**
 * One request and its response, on the way between undici and the consumer, under the connect and read timeouts.
 * undici calls back in the async context of whoever opened the socket, so the consumer is put back in its own.
 */
export class Exchange extends AsyncResource implements Handler, PoolWaiter, Deadline {
  dueAtMs = Number.NaN;
  position = UNSCHEDULED;
  sequence = 0;
  earlier: Deadline | undefined;
  later: Deadline | undefined;
  extended = false;

  readonly options: Dispatcher.DispatchOptions;
  /** The response's status, once its headers are in. */
  status: number | undefined;
  done = false;
  /** Whether the consumer aborted it. */
  abandoned = false;
  /** Tells a sender who gave up in mid-body from one who has read enough. */
  senderSignal: AbortSignal | undefined;
  owner: ExchangeOwner | undefined;
  /** Set for a request that is part of a write that may be queued. */
  write: WriteRequest | undefined;
  private readonly upstream: Upstream;
  private consumer: Handler;
  private uploading = true;
  private connection: Connection | undefined;
  /** Whom it is waiting for: the pool, the upstream (`connect`, `read`), or a consumer that is slow to read or to upload. */
  private waitingFor: 'pool' | 'connect' | 'read' | 'consumer' = 'pool';
  private waitingSinceMs = 0;
  private pausedMs = 0;

  private constructor(upstream: Upstream, options: Dispatcher.DispatchOptions, consumer: Handler) {
    super('SwitchgearExchange');
    this.upstream = upstream;
    this.options = options;
    this.consumer = consumer;
  }

  /** Makes one that its consumer can abort from now on, where undici would wait for a connection. Undefined if it does at once. */
  static open(
    upstream: Upstream,
    options: Dispatcher.DispatchOptions,
    handler: Dispatcher.DispatchHandler,
  ): Exchange | undefined {
    const exchange = new Exchange(upstream, options, asHandler(handler));
    exchange.consumer.onConnect?.((reason) => exchange.abandon(reason ?? new errors.RequestAbortedError()));
    return exchange.done ? undefined : exchange;
  }

  useConnection(connection: Connection): void {
    this.connection = connection;
    this.waitFor('connect');
    connection.client.dispatch(this.optionsToSend(), this as unknown as Dispatcher.DispatchHandler);
  }

  /** Stops it for its owner, who needs no word back. */
  abort(reason: unknown): void {
    this.owner = undefined;
    this.end('dropped', reason as Error);
  }

  /** Stops it without a word to the consumer, who has moved on. */
  discard(): void {
    this.consumer = {};
    this.end('dropped');
  }

  /** The time that the consumer has held the response up. */
  backpressureMs(nowMs: number): number {
    return this.pausedMs + (this.waitingFor === 'consumer' ? nowMs - this.waitingSinceMs : 0);
  }

  /** Whether the upstream has used half of the connect or read timeout that is running. */
  hangs(nowMs: number): boolean {
    const phase = this.awaitsUpload() ? 'consumer' : this.waitingFor;
    if ((phase !== 'connect' && phase !== 'read') || this.owner === undefined) return false;
    return looksHung(nowMs - this.waitingSinceMs, this.owner.timeoutsMs[phase]);
  }

  due(nowMs: number): void {
    const { owner } = this;
    if (owner === undefined) return;
    const phase = this.waitingFor === 'connect' ? 'connect' : 'read';
    const dueAtMs = this.waitingSinceMs + owner.timeoutsMs[phase];
    if (dueAtMs > nowMs) this.upstream.guard.deadlines.set(this, dueAtMs);
    else if (this.awaitsUpload()) this.waitingFor = 'consumer';
    else owner.timedOut(phase, nowMs);
  }

  onConnect(): void {
    this.write?.connected();
    this.owner?.connected(this.options.method);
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
    this.owner?.responded(status, headers);
    // The socket is the consumer's now, so closing the pool must not reach it.
    this.connection?.disown();
    if (this.end('complete')) this.tellLast(() => this.consumer.onUpgrade?.(status, headers, socket));
  }

  onHeaders(status: number, headers: Buffer[], resume: () => void, statusText: string): boolean {
    if (this.done) return true;
    // An interim 1xx is not the answer, and earns no more time.
    if (status < 200) return this.tell(() => this.consumer.onHeaders?.(status, headers, resume, statusText)) !== false;
    this.status = status;
    this.write?.ended(status);
    this.owner?.responded(status, headers);
    const resumed = (): void => {
      if (this.done) return;
      if (this.waitingFor === 'consumer') this.waitFor('read');
      resume();
    };
    return this.flow(this.tell(() => this.consumer.onHeaders?.(status, headers, resumed, statusText)));
  }

  onData(chunk: Buffer): boolean {
    return this.done || this.flow(this.tell(() => this.consumer.onData?.(chunk)));
  }

  onComplete(trailers: Buffer[] | null): void {
    if (this.end('complete')) this.tellLast(() => this.consumer.onComplete?.(trailers));
  }

  onError(error: Error): void {
    const { code } = error as NodeJS.ErrnoException;
    // An error while the socket is sound comes from this side, such as a body's stream that failed.
    this.end(INVALID_REQUEST.has(code) || !this.connection?.lost ? 'excused' : 'broken', error);
  }

  /** Ends it, once, and says whether this was the time. The consumer hears of any ending but `complete`. */
  end(ending: Ending, error?: Error): boolean {
    if (this.done) return false;
    this.done = true;
    const { guard, pool } = this.upstream;
    guard.deadlines.clear(this);
    if (ending !== 'complete' && this.status === undefined) this.write?.ended(undefined);
    if (this.connection === undefined) pool.withdraw(this);
    else pool.giveBack(this.connection, ending === 'complete');
    this.owner?.ended(this, ending, error);
    if (ending !== 'complete') this.runInAsyncScope(() => this.consumer.onError?.(error as Error));
    return true;
  }

  /** undici's own timeouts stay off, and a write carries its key. */
  private optionsToSend(): Dispatcher.DispatchOptions {
    const { options, write } = this;
    if (write?.headers === undefined && !options.headersTimeout && !options.bodyTimeout) return options;
    return overlaid(options, { headers: write?.headers ?? options.headers ?? null, headersTimeout: 0, bodyTimeout: 0 });
  }

  /** The consumer aborts. That is a hang if it had waited long enough, and else no fault of the upstream. */
  private abandon(reason: Error): void {
    this.abandoned = true;
    if (this.hangs(this.upstream.guard.clock.now())) this.end('broken', reason);
    else this.end(this.status === undefined || this.senderSignal?.aborted ? 'excused' : 'dropped', reason);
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
    this.waitFor(wantsMore === false ? 'consumer' : 'read');
    return wantsMore !== false;
  }

  private waitFor(next: 'connect' | 'read' | 'consumer'): void {
    if (this.done || this.owner === undefined) return;
    const { guard } = this.upstream;
    const nowMs = guard.clock.now();
    this.pausedMs = this.backpressureMs(nowMs);
    this.waitingFor = next;
    this.waitingSinceMs = nowMs;
    if (next === 'consumer') guard.deadlines.clear(this);
    else {
      const { connect, read } = this.owner.timeoutsMs;
      const dueAtMs = nowMs + (next === 'connect' ? Math.min(connect, read) : read);
      // A deadline that is too early is left, and `due` moves it. Most exchanges end first, and so set only one.
      if (this.position === UNSCHEDULED || dueAtMs < this.dueAtMs) guard.deadlines.set(this, dueAtMs);
    }
  }
}

const INVALID_REQUEST: ReadonlySet<string | undefined> = new Set([
  'UND_ERR_INVALID_ARG',
  'UND_ERR_NOT_SUPPORTED',
  'UND_ERR_REQ_CONTENT_LENGTH_MISMATCH',
]);
