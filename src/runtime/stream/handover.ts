/** A call of `next()` that has no answer yet. */
interface Demand {
  resolve(result: IteratorResult<unknown>): void;
  reject(error: unknown): void;
}

const DONE: IteratorResult<unknown> = Object.freeze({ done: true, value: undefined });

/** Passes items to a consumer, one for each `next()`. It holds none, so nothing is read before it is asked for. */
export class Handover {
  ended = false;
  private readonly demands: Demand[] = [];
  private onDemand: (() => void) | undefined;
  /** The error that ended the stream, until the consumer has been given it. */
  private failure: { readonly error: unknown } | undefined;

  /** Whether the consumer is waiting for an item. */
  get wanted(): boolean {
    return this.demands.length > 0;
  }

  /** The consumer asks for an item. */
  take(): Promise<IteratorResult<unknown>> {
    return new Promise((resolve, reject) => {
      this.demands.push({ resolve, reject });
      if (this.ended) this.flush();
      else this.onDemand?.();
    });
  }

  /** Resolves when the consumer asks for an item, or the stream ends. */
  async untilWanted(): Promise<void> {
    if (this.wanted || this.ended) return;
    await new Promise<void>((resolve) => {
      this.onDemand = resolve;
    });
  }

  give(value: unknown): void {
    this.demands.shift()?.resolve({ done: false, value });
  }

  /** Ends the stream with an error, which waits for the consumer if it is away. It does nothing if the stream has ended. */
  fail(error: unknown): void {
    if (this.ended) return;
    this.failure = { error };
    this.flush();
  }

  /** Ends the stream, and drops any error that the consumer has not come for. */
  end(): void {
    this.failure = undefined;
    this.flush();
  }

  private flush(): void {
    this.ended = true;
    this.onDemand?.();
    for (const { resolve, reject } of this.demands.splice(0)) {
      if (this.failure === undefined) resolve(DONE);
      else reject(this.failure.error);
      this.failure = undefined;
    }
  }
}
