import { Caller } from '../runtime/call/execution.ts';
import type { Ending, Exchange, Upstream } from './exchange.ts';
import { HttpCall } from './http-call.ts';

/** The call around one request that came through `dispatcher`. Its caller is the exchange's consumer, not a promise. */
export class DispatchedCall extends HttpCall {
  override lone = true;
  private failWork: ((error: unknown) => void) | undefined;

  /** Guards an exchange. A refusal or a timeout reaches the consumer as the request's error. */
  static start(upstream: Upstream, exchange: Exchange): void {
    const work = (): Promise<unknown> =>
      new Promise((_, reject) => {
        call.failWork = reject;
        call.send(exchange);
      });
    const caller = new Caller(
      upstream.guard,
      { operation: exchange.options.method },
      () => {},
      (error) => queueMicrotask(() => exchange.abort(error)),
    );
    const call: DispatchedCall = new DispatchedCall(upstream, caller, work);
    // It owns the exchange from now, so that an abort in the bulkhead's queue cancels it.
    exchange.owner = call;
    call.start();
  }

  /** The consumer hears of a failure as it happens, and has retries of its own. */
  override mayRepeat(): boolean {
    return false;
  }

  override responded(status: number, headers: Buffer[]): void {
    super.responded(status, headers);
    // Not through the promise: an interceptor may send its next request in this very tick, and needs the slot for it.
    this.runInAsyncScope(() => this.workEnded(true, { statusCode: status }));
  }

  override ended(exchange: Exchange, ending: Ending, error?: Error): void {
    if (ending === 'excused' && exchange.abandoned) this.cancel(error);
    super.ended(exchange, ending, error);
    if (this.working) this.failWork?.(error);
  }
}
