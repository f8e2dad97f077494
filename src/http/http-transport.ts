import { Stream } from 'node:stream';
import { util } from 'undici';
import type { AttemptHandle, Classification, Transport } from '../runtime/call/transport.ts';
import { isRead } from '../runtime/classify/http-method.ts';
import { statusOf } from '../runtime/classify/http-status.ts';
import { readRetryAfter, retryAfterOf } from '../runtime/classify/retry-after.ts';
import type { TimeoutPhase } from '../runtime/errors/errors.ts';
import type { Ending, Exchange, ExchangeOwner, Upstream } from './exchange.ts';
import { flattenHeaders } from './headers.ts';
import { wrongOrigin } from './origin.ts';
import { ResponseSummary } from './response-summary.ts';

/**
 * What the HTTP transports share. It owns the attempt's requests, classifies the attempt by their responses, and keeps
 * it going until their bodies end. The three kinds, in `transports.ts`, differ in who makes the requests.
 */
export abstract class HttpTransport implements Transport, ExchangeOwner {
  readonly attempt: AttemptHandle;
  protected readonly upstream: Upstream;
  /** Whether any request was made, and whether one with a method that writes got a connection. */
  protected sent: 'nothing' | 'reads' | 'a write' = 'nothing';
  private readonly exchanges = new Set<Exchange>();
  private readonly responses = new ResponseSummary();
  private abortedWith: { cause: unknown } | undefined;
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

  /** Sends a request as part of this attempt. */
  send(exchange: Exchange): void {
    if (exchange.done) return;
    const { attempt, upstream, abortedWith } = this;
    if (abortedWith !== undefined || attempt.ended) {
      exchange.abort(
        abortedWith?.cause ?? new Error(`${upstream.guard.name}: the call that made this request has ended`),
      );
      return;
    }
    const { options } = exchange;
    exchange.owner = this;
    this.exchanges.add(exchange);
    this.responses.requested();
    if (this.sent === 'nothing') this.sent = 'reads';
    if (options.body instanceof Stream) attempt.forbidRetry();
    const error = wrongOrigin(upstream, options) ?? this.track(exchange);
    if (error === undefined) upstream.pool.borrow(exchange);
    else exchange.end('client-error', error);
  }

  /** Notes that a request failed before it could be dispatched, as with an invalid header. */
  noteClientError(): void {
    this.responses.ended('client-error');
  }

  connected({ options }: Exchange): void {
    if (!isRead(options.method)) this.sent = 'a write';
  }

  responded(status: number, headers: Buffer[]): void {
    this.responses.responded(status, headers);
  }

  timedOut(_exchange: Exchange, phase: 'connect' | 'read', nowMs: number): void {
    this.attempt.timedOut(phase, nowMs);
  }

  ended(exchange: Exchange, ending: Ending, error?: Error): void {
    this.endedBackpressureMs = this.backpressureMs(this.upstream.guard.clock.now());
    this.exchanges.delete(exchange);
    this.responses.ended(ending);
    if (ending === 'broken') this.attempt.streamFailed(error);
    if (!this.streaming) this.attempt.streamEnded();
  }

  classify(ok: boolean, value: unknown): Classification {
    if (this.streaming) this.returned = { value, atMs: this.upstream.guard.clock.now() };
    return this.responses.classify(ok, statusOf(ok, value), this.attempt.ownWrite?.lastWrite);
  }

  retryAfterMs(value: unknown): number {
    const { clock } = this.upstream.guard;
    const { headersOfFailure } = this.responses;
    if (headersOfFailure === undefined) return retryAfterOf(value, clock);
    const headers = util.parseHeaders(headersOfFailure);
    return readRetryAfter((name) => headers[name], clock);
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
    if (isUnread(this.returned?.value)) this.endedBackpressureMs = Math.max(this.endedBackpressureMs, bodyMs);
    else if (phase === 'read' || phase === 'connect') return false;
    return this.backpressureMs(nowMs) * 2 >= bodyMs;
  }

  abort(cause: unknown): void {
    this.abortedWith = { cause };
    const exchanges = [...this.exchanges];
    this.exchanges.clear();
    for (const exchange of exchanges) exchange.owner = undefined;
    // A `fetch` that is aborted by its signal forgets the reason if its body is read only later. One that fails keeps it.
    const bySignal = !isUnread(this.returned?.value);
    for (const exchange of exchanges) {
      if (bySignal) exchange.fetchController?.abort(cause);
      exchange.abort(cause);
    }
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
