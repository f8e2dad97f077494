import { defaultVerdict } from '../../core/verdict.ts';
import type { Classification } from '../classify/classification.ts';
import { statusOf } from '../classify/http-status.ts';
import { retryAfterOf } from '../classify/retry-after.ts';
import { saysNotSent } from '../errors/not-sent.ts';
import type { CallContext } from './attempt-context.ts';
import type { AttemptHandle, Transport } from './transport.ts';

/** Runs a function of the user's. Nothing can be seen of what it does, apart from what it returns or throws. */
export class PlainTransport implements Transport {
  private readonly attempt: AttemptHandle;
  private readonly work: (context: CallContext) => unknown;

  constructor(attempt: AttemptHandle, work: (context: CallContext) => unknown) {
    this.attempt = attempt;
    this.work = work;
  }

  run(nowMs: number): unknown {
    const { attempt, work } = this;
    // Up to Node 22, the first use of AsyncLocalStorage slows every promise in the process, so it is used only if needed.
    return attempt.needsScope(nowMs) ? attempt.runInScope(() => work(attempt.context)) : work(attempt.context);
  }

  classify(ok: boolean, value: unknown): Classification {
    const status = statusOf(ok, value);
    return { status, verdict: defaultVerdict(ok, status) };
  }

  mayHaveSent(error: unknown): boolean {
    return !saysNotSent(error);
  }

  retryAfterMs(value: unknown): number {
    return retryAfterOf(value, this.attempt.guard.clock);
  }
}
