import { Stream } from 'node:stream';
import type { AttemptHandle, Transport } from '../runtime/call/transport.ts';
import type { Classification } from '../runtime/classify/classification.ts';
import { isRead } from '../runtime/classify/http-method.ts';
import { statusOf } from '../runtime/classify/http-status.ts';
import { readRetryAfter, retryAfterOf } from '../runtime/classify/retry-after.ts';
import type { TimeoutPhase } from '../runtime/errors/errors.ts';
import { noteDeletion } from './deletion.ts';
import { DetachedRequest } from './detached-request.ts';
import type { Ending, Exchange, ExchangeOwner } from './exchange.ts';
import { flattenHeaders, headerReader } from './headers.ts';
import { ResponseSummary } from './response-summary.ts';
import type { Upstream } from './upstream.ts';

/**
 * What the HTTP transports share. It owns the attempt's requests, classifies the attempt by their responses, and keeps
 * it going until their bodies end. The three kinds, in `transports.ts`, differ in who makes the requests.
 */
export abstract class HttpTransport implements Transport, ExchangeOwner {
  readonly attempt: AttemptHandle;
  longestReadMs = 0;
  protected readonly upstream: Upstream;
  /** Whether any request was made, and whether one with a method that writes got a connection. */
  protected sent: 'nothing' | 'reads' | 'a write' = 'nothing';
  private readonly exchanges = new Set<Exchange>();
  private readonly responses = new ResponseSummary();
  private aborted: { readonly cause: unknown; readonly atMs: number } | undefined;
  /** The longest that the caller held up any request that has ended. */
  private endedBackpressureMs = 0;
  /** What the work returned while a body was still arriving, and when. */
  private returned: { value: unknown; atMs: number } | undefined;

  constructor(upstream: Upstream, attempt: AttemptHandle) {
    this.upstream = upstream;
    this.attempt = attempt;
  }

  abstract run(): unknown;

  abstract mayHaveSent(error: unknown): boolean;

  get timeoutsMs(): ExchangeOwner['timeoutsMs'] {
    return this.attempt.timeout as ExchangeOwner['timeoutsMs'];
  }

  get streaming(): boolean {
    return this.exchanges.size > 0;
  }

  get isUnread(): boolean {
    return isUnread(this.returned?.value);
  }

  /** Sends a request as part of this attempt. `isRedirect` if it continues a request that was sent before. */
  send(exchange: Exchange, isRedirect = false): void {
    if (exchange.done) return;
    const { attempt, upstream, aborted } = this;
    const { options } = exchange;
    if (aborted === undefined && !attempt.ended) {
      exchange.owner = this;
      this.exchanges.add(exchange);
      this.responses.requested();
      if (this.sent === 'nothing') this.sent = 'reads';
      if (options.method.toUpperCase() === 'GET') attempt.noteRead(options.path, isRedirect);
      if (options.body instanceof Stream) attempt.forbidRetry();
    } else if (exchange.sharedSinceMs !== undefined && (isRedirect || this.allowsLateRequest(exchange))) {
      this.detach(exchange, exchange.sharedSinceMs);
    } else {
      exchange.abort(aborted?.cause ?? new Error(`${upstream.guard.name}: the call that made this request has ended`));
      return;
    }
    const error = exchange.forbidden ?? this.track(exchange);
    if (error === undefined) upstream.pool.borrow(exchange);
    else exchange.end('client-error', error);
  }

  /** Notes that a request failed before it could be dispatched, as with an invalid header. */
  noteClientError(): void {
    this.responses.ended('client-error');
  }

  /** Notes that a request failed in a replacement of `fetch`, which may have sent it in a way of its own. */
  noteUnseenFailure(method: string): void {
    if (this.sent !== 'a write') this.sent = isRead(method) ? 'reads' : 'a write';
    if (!isRead(method)) this.attempt.write?.onLostTrack();
    this.responses.ended('broken');
  }

  connected({ options }: Exchange): void {
    if (!isRead(options.method)) this.sent = 'a write';
  }

  responded({ options }: Exchange, status: number, headers: Buffer[]): void {
    this.responses.responded(status, headers);
    noteDeletion(this.upstream.guard, options, status);
  }

  flows(nowMs: number): void {
    this.attempt.streamFlows(nowMs);
  }

  parked(): void {
    const allParked = this.streaming && [...this.exchanges].every(({ parked }) => parked);
    if (allParked) this.attempt.streamParked(this.upstream.guard.clock.now());
  }

  resumed(): void {
    this.attempt.streamResumed();
  }

  isOverdue(waitedMs: number, timeoutMs: number): boolean {
    return this.attempt.isOverdue(waitedMs, timeoutMs);
  }

  timedOut(exchange: Exchange, phase: 'connect' | 'read', nowMs: number): void {
    // This request has used up its own time, so it is aborted with the attempt, whoever else is waiting for it.
    exchange.sharedSinceMs = undefined;
    this.attempt.timedOut(phase, nowMs);
  }

  ended(exchange: Exchange, ending: Ending, error?: Error): void {
    this.endedBackpressureMs = this.backpressureMs(this.upstream.guard.clock.now());
    this.longestReadMs = Math.max(this.longestReadMs, exchange.longestReadMs);
    this.exchanges.delete(exchange);
    this.responses.ended(ending);
    if (ending === 'broken') this.attempt.streamFailed(error);
    if (this.streaming) this.parked();
    else this.attempt.streamEnded();
  }

  classify(ok: boolean, value: unknown): Classification {
    if (this.streaming) {
      this.returned = { value, atMs: this.upstream.guard.clock.now() };
      // A body may have been parked while the work still ran. The attempt can act on that once it has its verdict.
      if ([...this.exchanges].some(({ parked }) => parked)) queueMicrotask(() => this.parked());
    }
    return this.responses.classify(ok, statusOf(ok, value), this.attempt.ownWrite?.lastWrite);
  }

  retryAfterMs(value: unknown): number {
    const { clock } = this.upstream.guard;
    const { headersOfFailure } = this.responses;
    if (headersOfFailure === undefined) return retryAfterOf(value, clock);
    return readRetryAfter(headerReader(headersOfFailure), clock);
  }

  looksHung(nowMs: number): boolean {
    return [...this.exchanges].some((exchange) => exchange.looksHung(nowMs));
  }

  backpressureMs(nowMs: number): number {
    let longestMs = this.endedBackpressureMs;
    for (const exchange of this.exchanges) longestMs = Math.max(longestMs, exchange.backpressureMs(nowMs));
    return longestMs;
  }

  callerStalledStream(phase: TimeoutPhase | undefined, nowMs: number): boolean {
    const bodyMs = nowMs - (this.returned?.atMs ?? nowMs);
    if (this.isUnread) this.endedBackpressureMs = Math.max(this.endedBackpressureMs, bodyMs);
    else if (phase === 'read' || phase === 'connect') return false;
    return this.backpressureMs(nowMs) * 2 >= bodyMs;
  }

  abort(cause: unknown): void {
    this.aborted = { cause, atMs: this.upstream.guard.clock.now() };
    const exchanges: Exchange[] = [];
    for (const exchange of this.exchanges) {
      const { sharedSinceMs, status } = exchange;
      // A body that is still arriving after the work has returned belongs to this call's caller alone.
      const isCallersBody = this.returned !== undefined && status !== undefined;
      if (sharedSinceMs === undefined || isCallersBody) exchanges.push(exchange);
      else this.detach(exchange, sharedSinceMs);
    }
    this.exchanges.clear();
    for (const exchange of exchanges) exchange.owner = undefined;
    for (const exchange of exchanges) exchange.abort(cause);
  }

  /**
   * Shared work may need several requests, so it may go on reading for one total timeout after its first caller has left.
   * It may start no write: that caller was told that the call is over, and a fallback or the outbox may have taken over.
   */
  private allowsLateRequest({ options }: Exchange): boolean {
    const { aborted, attempt, upstream } = this;
    const inTime = aborted !== undefined && upstream.guard.clock.now() - aborted.atMs < attempt.timeout.total;
    return inTime && attempt.callerLeft && isRead(options.method);
  }

  private detach(exchange: Exchange, sinceMs: number): void {
    if (!isRead(exchange.options.method)) this.attempt.write?.onLostTrack();
    new DetachedRequest(this.upstream.guard, exchange, this.timeoutsMs, sinceMs);
  }

  /** Shows a request to the write's tracker, if there is one. Returns the error if the tracker forbids the request. */
  private track(exchange: Exchange): Error | undefined {
    const { method, path, headers } = exchange.options;
    try {
      exchange.tracker = this.attempt.write?.trackRequest({ method, path, headers: flattenHeaders(headers) });
      return undefined;
    } catch (error) {
      return error as Error;
    }
  }
}

/** Whether this is a response, from `fetch` or `request`, whose body nobody has begun to read. */
function isUnread(value: unknown): boolean {
  if (value instanceof Response) return !value.bodyUsed && value.body?.locked === false;
  const body = (value as { body?: { bodyUsed?: unknown; readableFlowing?: unknown } } | null | undefined)?.body;
  return body?.bodyUsed === false && body.readableFlowing === null;
}
