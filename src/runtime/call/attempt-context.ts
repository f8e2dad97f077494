import type { TimeoutSettings } from '../../core/settings.ts';

/** What the work is given. */
export interface CallContext {
  /** Aborts when the call times out or is cancelled; never after the work has ended. */
  readonly signal: AbortSignal;
  /** The call's timeouts in milliseconds, for a driver that takes its own. */
  readonly timeout: TimeoutSettings;
  /** Unique to this call, and the same for every attempt at it, whether as a retry or from an outbox. */
  readonly idempotencyKey: string;
}

/** The context of one attempt. Its signal is made on first use, because one costs several times the rest of a call. */
export class AttemptContext implements CallContext {
  readonly timeout: TimeoutSettings;
  readonly #call: Omit<CallContext, 'signal'>;
  #controller: AbortController | undefined;
  #abortedWith: { reason: unknown } | undefined;

  constructor(call: Omit<CallContext, 'signal'>) {
    this.timeout = call.timeout;
    this.#call = call;
  }

  get signal(): AbortSignal {
    if (this.#controller === undefined) {
      this.#controller = new AbortController();
      if (this.#abortedWith !== undefined) this.#controller.abort(this.#abortedWith.reason);
    }
    return this.#controller.signal;
  }

  get idempotencyKey(): string {
    return this.#call.idempotencyKey;
  }

  abort(reason: unknown): void {
    this.#abortedWith = { reason };
    this.#controller?.abort(reason);
  }
}
