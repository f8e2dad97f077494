import { randomUUID } from 'node:crypto';
import type { TimeoutSettings } from '../../core/settings.ts';
import type { Write } from './write.ts';

/** What the work is given. */
export interface CallContext {
  /** Aborts when the call times out or is cancelled; never after the work has ended. */
  readonly signal: AbortSignal;
  /** The dependency's timeouts in milliseconds, for a driver that takes its own. */
  readonly timeout: TimeoutSettings;
  /** Unique to this call, and the same for every attempt at it, whether as a retry or from an outbox. */
  readonly idempotencyKey: string;
}

/** One run of the work. Its signal is built on first read, because it costs several times the rest of a call. */
export class Attempt implements CallContext {
  readonly timeout: TimeoutSettings;
  /** The write that this run, or one that it is nested in, is an attempt at. */
  write: Write | undefined;
  #idempotencyKey: string | undefined;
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

  get idempotencyKey(): string {
    this.#idempotencyKey ??= this.write?.idempotencyKey ?? randomUUID();
    return this.#idempotencyKey;
  }

  /** Makes this run an attempt at a write. One that it is nested in can then no longer be called unsent. */
  carry(write: Write): void {
    if (this.write !== undefined) this.write.nests = true;
    this.write = write;
  }

  /** Makes this run a retry of another. */
  follow(earlier: Attempt): void {
    this.#idempotencyKey = earlier.#idempotencyKey;
  }

  abort(reason: unknown): void {
    this.#abortedWith = { reason };
    this.#controller?.abort(reason);
  }
}
