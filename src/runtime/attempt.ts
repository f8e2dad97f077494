import type { TimeoutSettings } from '../core/settings.ts';

/** What the work is given. */
export interface CallContext {
  /** Aborts when the call times out or is cancelled; never after the work has ended. */
  readonly signal: AbortSignal;
  /** The dependency's timeouts in milliseconds, for a driver that takes its own. */
  readonly timeout: TimeoutSettings;
}

/** One run of the work. Its signal is built on first read, because it costs several times the rest of a call. */
export class Attempt implements CallContext {
  readonly timeout: TimeoutSettings;
  #controller: AbortController | undefined;
  #abortedWith: { reason: unknown } | undefined;

  constructor(timeout: TimeoutSettings) {
    this.timeout = timeout;
  }

  get signal(): AbortSignal {
    if (this.#controller === undefined) {
      this.#controller = new AbortController();
      if (this.#abortedWith !== undefined) this.#controller.abort(this.#abortedWith.reason);
    }
    return this.#controller.signal;
  }

  abort(reason: unknown): void {
    this.#abortedWith = { reason };
    this.#controller?.abort(reason);
  }
}
