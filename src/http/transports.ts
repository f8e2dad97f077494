import type { AttemptHandle } from '../runtime/call/transport.ts';
import type { Classification } from '../runtime/classify/classification.ts';
import { isRead } from '../runtime/classify/http-method.ts';
import { saysNotSent } from '../runtime/errors/not-sent.ts';
import type { Ending, Exchange } from './exchange.ts';
import { HttpTransport } from './http-transport.ts';
import type { Upstream } from './upstream.ts';

type Work = (transport: HttpTransport) => unknown;

/** Runs the user's work, as in an operation. It may make any number of requests, and do other things besides. */
export class WorkTransport extends HttpTransport {
  private readonly work: Work;

  constructor(upstream: Upstream, attempt: AttemptHandle, work: Work) {
    super(upstream, attempt);
    this.work = work;
  }

  run(): unknown {
    return this.attempt.runInScope(() => this.work(this));
  }

  mayHaveSent(error: unknown): boolean {
    return this.sent === 'a write' || !saysNotSent(error);
  }
}

/** Makes one `fetch` or `request`. None of the user's code runs, so everything that it did is known. */
export class RequestTransport extends HttpTransport {
  readonly stopsWhenAborted = true;
  readonly writes: boolean;
  private readonly request: Work;

  constructor(upstream: Upstream, attempt: AttemptHandle, method: string, request: Work) {
    super(upstream, attempt);
    this.writes = !isRead(method);
    this.request = request;
  }

  run(): unknown {
    return this.request(this);
  }

  mayHaveSent(): boolean {
    return this.sent === 'a write';
  }

  override classify(ok: boolean, value: unknown): Classification {
    if (this.sent === 'nothing') this.noteClientError();
    return super.classify(ok, value);
  }
}

/** Carries one request that came through `dispatcher`. The response goes to undici's handler, and not to a promise. */
export class DispatcherTransport extends HttpTransport {
  readonly stopsWhenAborted = true;
  private readonly exchange: Exchange;
  private fail: ((error: unknown) => void) | undefined;

  constructor(upstream: Upstream, attempt: AttemptHandle, exchange: Exchange) {
    super(upstream, attempt);
    this.exchange = exchange;
    // From now on, so that aborting the request while it waits in the bulkhead's queue cancels the call.
    exchange.owner = this;
    // The handler hears of a failure as it happens, and an SDK has retries of its own.
    attempt.forbidRetry();
  }

  get writes(): boolean {
    return !isRead(this.exchange.options.method);
  }

  run(): unknown {
    return new Promise((_, reject) => {
      this.fail = reject;
      this.send(this.exchange);
    });
  }

  mayHaveSent(): boolean {
    return true;
  }

  override responded(exchange: Exchange, status: number, headers: Buffer[]): void {
    super.responded(exchange, status, headers);
    // Not through the promise: an interceptor may send its next request in this very tick, and needs the slot for it.
    this.attempt.workReturned({ statusCode: status });
  }

  override ended(exchange: Exchange, ending: Ending, error?: Error): void {
    if (ending === 'client-error' && exchange.abortedByConsumer) this.attempt.cancel(error);
    super.ended(exchange, ending, error);
    if (this.attempt.working) this.fail?.(error);
  }
}
