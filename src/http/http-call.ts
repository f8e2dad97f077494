import { Stream } from 'node:stream';
import { util } from 'undici';
import type { Outcome } from '../core/verdict.ts';
import { Call } from '../runtime/call/attempt.ts';
import { retryLater } from '../runtime/call/backoff.ts';
import type { Caller } from '../runtime/call/execution.ts';
import { statusOf } from '../runtime/classify/http-status.ts';
import { readRetryAfter } from '../runtime/classify/retry-after.ts';
import { TimeoutError, type TimeoutPhase, UpstreamFailedError } from '../runtime/errors/errors.ts';
import type { OutcomeReason } from '../runtime/telemetry/events.ts';
import type { Ending, Exchange, ExchangeOwner, Upstream } from './exchange.ts';
import { wrongOrigin } from './origin.ts';
import { ResponseSummary } from './response-summary.ts';
import { reads, WriteRequest } from './write-request.ts';

const NONE: readonly Exchange[] = [];

/** A call whose work makes HTTP requests. It is judged by their responses, and lasts until their bodies end. */
export class HttpCall extends Call implements ExchangeOwner {
  /** Set when the work is one request of our own making, and none of the user's code. */
  lone = false;
  /** Set once it has failed or was cancelled. A retry or the outbox may then take over, so its work may send no more. */
  over = false;
  private readonly upstream: Upstream;
  /** Those under way. It is replaced, never changed, which for the usual one request is cheaper than a set. */
  private exchanges: readonly Exchange[] = NONE;
  private readonly evidence = new ResponseSummary();
  /** What its requests have done: none was made, they wrote nothing, or one that writes got a connection. */
  private sent: 'nothing' | 'reads' | 'a write' = 'nothing';
  private streamsUp = false;
  private abortedWith: { cause: unknown } | undefined;
  private bodies: AbortController | undefined;
  /** While streaming: what the caller was given, and whether a success still hangs on the body. */
  private returned: unknown;
  private awaitsBody = false;
  private answeredAfterMs = 0;
  private backpressureMs = 0;

  constructor(upstream: Upstream, caller: Caller, work: (call: HttpCall) => unknown, within?: HttpCall) {
    super(caller, work, within);
    this.upstream = upstream;
  }

  get timeoutsMs(): ExchangeOwner['timeoutsMs'] {
    return this.caller.timeout as ExchangeOwner['timeoutsMs'];
  }

  /** For `fetch`, whose body would otherwise fail with a bare "terminated" when we cut it off. */
  get bodySignal(): AbortSignal {
    this.bodies ??= new AbortController();
    return this.bodies.signal;
  }

  /** Sends a request as part of this call. */
  send(exchange: Exchange): void {
    if (exchange.done) return;
    if (this.abortedWith !== undefined || this.stage === 'ended') {
      exchange.abort(
        this.abortedWith?.cause ?? new Error(`${this.guard.name}: the call that made this request has ended`),
      );
      return;
    }
    exchange.owner = this;
    this.exchanges = this.exchanges.length === 0 ? [exchange] : [...this.exchanges, exchange];
    this.evidence.requested();
    if (this.sent === 'nothing') this.sent = 'reads';
    if (exchange.options.body instanceof Stream) this.usesUpBody();
    const { write } = this.attempt;
    exchange.write = write && new WriteRequest(write, exchange.options);
    const error = wrongOrigin(this.upstream, exchange.options) ?? exchange.write?.begin(this.guard.name);
    if (error === undefined) this.upstream.pool.borrow(exchange);
    else exchange.end('excused', error);
  }

  /** Notes a request's body that can be read only once, so that no work around it is run again. */
  usesUpBody(): void {
    this.streamsUp = true;
    (this.parent as HttpCall | undefined)?.usesUpBody();
  }

  /** Notes that a request failed before it was sent, which is no fault of the upstream. */
  excuse(): void {
    this.evidence.ended('excused');
  }

  connected(method: string): void {
    if (!reads(method)) this.sent = 'a write';
  }

  responded(status: number, headers: Buffer[]): void {
    this.evidence.responded(status, headers);
  }

  timedOut(phase: 'connect' | 'read', nowMs: number): void {
    const error = new TimeoutError(this.guard.name, phase, this.timeoutsMs[phase]);
    this.runInAsyncScope(() => this.interrupt(error, phase, nowMs));
  }

  ended(exchange: Exchange, ending: Ending, error?: Error): void {
    const nowMs = this.guard.clock.now();
    this.exchanges = this.exchanges.length === 1 ? NONE : this.exchanges.filter((each) => each !== exchange);
    this.backpressureMs = Math.max(this.backpressureMs, exchange.backpressureMs(nowMs));
    this.evidence.ended(ending);
    if (this.stage !== 'streaming') return;

    this.runInAsyncScope(() => {
      if (ending === 'broken' && this.awaitsBody) {
        this.concludeBody(this.guard.judge(false, error, this.evidence.status, 'failure'), 'broken-body', nowMs);
      }
      if (this.exchanges.length > 0 || this.stage !== 'streaming') return;
      this.leaveFlight('ended');
      this.concludeBody('success', undefined, nowMs);
      this.freeSlot();
    });
  }

  override mayRepeat(cause: unknown): boolean {
    return !this.streamsUp && super.mayRepeat(cause);
  }

  override retryAfterMs(result: unknown): number {
    const { headersOfFailure } = this.evidence;
    if (headersOfFailure === undefined) return super.retryAfterMs(result);
    const headers = util.parseHeaders(headersOfFailure);
    return readRetryAfter((name) => headers[name], this.guard.clock);
  }

  protected override copy(): Call {
    const next = new HttpCall(this.upstream, this.caller, this.work as (call: HttpCall) => unknown);
    next.lone = this.lone;
    return next;
  }

  protected override mayHaveWritten(cause: unknown): boolean {
    return this.sent === 'a write' || (!this.lone && super.mayHaveWritten(cause));
  }

  protected override conclude(
    own: Outcome,
    reason: OutcomeReason | undefined,
    status: number | undefined,
    nowMs: number,
  ): void {
    this.over = own === 'failure' || own === 'cancelled';
    super.conclude(own, reason, status, nowMs);
  }

  protected override perform(): unknown {
    const work = this.work as (call: HttpCall) => unknown;
    return this.lone ? work(this) : this.inScope(true, () => work(this));
  }

  protected override complete(ok: boolean, result: unknown): void {
    const { guard, evidence } = this;
    if (this.lone && this.sent === 'nothing') this.excuse();
    const { status, verdict: usual } = evidence.weigh(ok, statusOf(ok, result), this.caller.report?.write?.latest);
    const verdict = this.judge(ok, result, status, usual);
    // `classify` is the user's code, and may have cancelled this very call.
    if (this.stage !== 'running') {
      this.workEnded(ok, result);
      return;
    }

    const nowMs = guard.clock.now();
    const whole = this.exchanges.length === 0;
    if (whole) {
      this.leaveFlight('ended');
      this.conclude(verdict, undefined, status, nowMs);
      this.freeSlot();
    } else {
      this.stage = 'streaming';
      this.returned = result;
      this.answeredAfterMs = this.elapsedMs(nowMs);
      this.awaitsBody = verdict === 'success';
      if (!this.awaitsBody) this.conclude(verdict, undefined, status, nowMs);
    }
    if (verdict !== 'failure' || !this.retryOrDrop(ok, result, status, whole)) this.answer(verdict, ok, result, status);
  }

  /** Says whether a failure will be retried. If so, or if the fallback will answer, nobody wants the rest of its body. */
  private retryOrDrop(ok: boolean, result: unknown, status: number | undefined, whole: boolean): boolean {
    // A response whose body was dropped is no answer to fall back on.
    const kept =
      ok && !whole ? { ok: false, result: new UpstreamFailedError(this.guard.name, status, result) } : { ok, result };
    const retrying = retryLater(this, { ...kept, status });
    if (this.stage === 'streaming' && (retrying || this.caller.hasFallback)) {
      this.leaveFlight('ended');
      this.returned = undefined;
      this.abortExchanges(new Error(`${this.guard.name}: a retry or the fallback answered in place of this response`));
      this.freeSlot();
    }
    return retrying;
  }

  protected override interrupt(cause: unknown, phase: TimeoutPhase | undefined, nowMs: number): void {
    for (const exchange of this.exchanges)
      this.backpressureMs = Math.max(this.backpressureMs, exchange.backpressureMs(nowMs));
    if (this.stage !== 'streaming') {
      super.interrupt(cause, phase, nowMs);
      return;
    }
    this.leaveFlight('ended');
    if (this.awaitsBody && this.callerHeldBodyUp(phase, nowMs)) {
      this.concludeBody('success', undefined, nowMs);
    } else if (this.awaitsBody) {
      const reason = phase === undefined ? 'cancelled' : (`timeout-${phase}` as const);
      this.concludeBody(this.outcomeOfInterruption(cause, phase, nowMs), reason, nowMs);
    }
    this.abortExchanges(cause);
    this.freeSlot();
  }

  protected override outcomeOfInterruption(cause: unknown, phase: TimeoutPhase | undefined, nowMs: number): Outcome {
    // Time that ran out mostly on the caller's own reading or uploading says nothing about the upstream.
    const ownTime = phase !== 'read' && phase !== 'connect' && this.backpressureMs * 2 > this.elapsedMs(nowMs);
    return ownTime ? 'cancelled' : super.outcomeOfInterruption(cause, phase, nowMs);
  }

  protected override hangs(nowMs: number): boolean {
    return super.hangs(nowMs) || this.exchanges.some((exchange) => exchange.hangs(nowMs));
  }

  protected override abortWork(cause: unknown): void {
    this.abortExchanges(cause);
    super.abortWork(cause);
    // With its request gone, such work is over, and a caller who tries again at once must find the slot free.
    if (this.lone) this.workEnded(false, cause);
  }

  protected override workedMs(nowMs: number): number {
    return this.elapsedMs(nowMs) - this.backpressureMs;
  }

  /** Whether the body is unfinished because the caller never read it, or was slower than the upstream. */
  private callerHeldBodyUp(phase: TimeoutPhase | undefined, nowMs: number): boolean {
    const bodyMs = this.elapsedMs(nowMs) - this.answeredAfterMs;
    if (isUnread(this.returned)) this.backpressureMs = Math.max(this.backpressureMs, bodyMs);
    else if (phase === 'read' || phase === 'connect') return false;
    return this.backpressureMs * 2 >= bodyMs;
  }

  private concludeBody(outcome: Outcome, reason: OutcomeReason | undefined, nowMs: number): void {
    if (!this.awaitsBody) return;
    this.awaitsBody = false;
    this.conclude(outcome, reason, this.evidence.status, nowMs);
  }

  private abortExchanges(cause: unknown): void {
    this.abortedWith = { cause };
    const { exchanges } = this;
    this.exchanges = NONE;
    for (const exchange of exchanges) exchange.owner = undefined;
    // An aborted `fetch` forgets the reason for a body that is read later, while a broken one keeps it as the cause.
    if (!isUnread(this.returned)) this.bodies?.abort(cause);
    for (const exchange of exchanges) exchange.abort(cause);
  }
}

/** Whether this is a response, from `fetch` or `request`, whose body nobody has begun to read. */
function isUnread(value: unknown): boolean {
  if (value instanceof Response) return !value.bodyUsed && value.body?.locked === false;
  const body = (value as { body?: { bodyUsed?: unknown; readableFlowing?: unknown } } | null | undefined)?.body;
  return body?.bodyUsed === false && body.readableFlowing === null;
}
