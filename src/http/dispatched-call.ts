import type { Ending, Exchange, Upstream } from './exchange.ts';
import { HttpCall } from './http-call.ts';

/** The call around one request that came through `dispatcher`. Its caller is the exchange's consumer, not a promise. */
export class DispatchedCall extends HttpCall {
  override lone = true;
  private settleWork: { resolve(value: unknown): void; reject(error: unknown): void } | undefined;

  /** Guards an exchange. A refusal or a timeout reaches the consumer as the request's error. */
  static start(upstream: Upstream, exchange: Exchange): void {
    const work = (): Promise<unknown> =>
      new Promise((resolve, reject) => {
        call.settleWork = { resolve, reject };
        call.send(exchange);
      });
    const call: DispatchedCall = new DispatchedCall(upstream, work, { operation: exchange.options.method });
    // It owns the exchange from now, so that an abort in the bulkhead's queue cancels it.
    exchange.owner = call;
    call.start(
      () => {},
      (error) => queueMicrotask(() => exchange.abort(error)),
    );
  }

  override responded(status: number): void {
    super.responded(status);
    this.settleWork?.resolve({ statusCode: status });
  }

  override ended(exchange: Exchange, ending: Ending, error?: Error): void {
    // A consumer's abort is all that we see of its signal, and of its wish to skip the rest of a body.
    if (ending === 'dropped' && (exchange.status === undefined || exchange.hangs(this.guard.clock.now()))) {
      this.cancel(error);
    }
    super.ended(exchange, ending, error);
    this.settleWork?.reject(error);
  }
}
