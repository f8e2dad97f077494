import { type CallOptions, checkOptionsOfCall } from '../call/call-options.ts';
import { call } from '../call/execution.ts';
import type { AttemptHandle, TransportFactory } from '../call/transport.ts';
import { UpstreamFailedError } from '../errors/errors.ts';
import type { Guard } from '../guard/guard.ts';
import { Handover } from './handover.ts';
import { notIterable, pump } from './pump.ts';
import { isIterable, Source } from './source.ts';

/** Anything that `for await` can read. */
type Items<Item> = AsyncIterable<Item> | Iterable<Item>;

/** A stream's work: it gets the call's context, and gives the items. */
export type StreamWork<Context, Item> = (context: Context) => Items<Item> | PromiseLike<Items<Item>>;

/** The options of a stream, which are those of a call. */
export interface StreamOptions<Fallback = never> extends Omit<CallOptions, 'fallback'> {
  /** Answers in place of a stream that failed or was refused before its first item: items, or a function of the cause. */
  fallback?: Items<Fallback> | ((cause: unknown) => Items<Fallback> | PromiseLike<Items<Fallback>>) | undefined;
}

/** The items of a guarded stream. They can be read once. */
export interface GuardedStream<Item> extends AsyncIterableIterator<Item>, AsyncDisposable {
  /** Stops the stream and closes its source, as leaving a `for await` loop does. */
  return(): Promise<IteratorResult<Item>>;
}

/** A consumer that leaves waits for the source to clean up, as with any iterator, but for no longer than this. */
const CLEAN_UP_MS = 1000;

/** Makes a stream. `transportFor` is how its dependency runs any work. */
export function guardStream<Context, Item>(
  guard: Guard,
  work: (context: Context) => unknown,
  options: StreamOptions<unknown>,
  transportFor: (work: (context: Context) => unknown) => TransportFactory,
): GuardedStream<Item> {
  const { fallback } = options;
  checkOptionsOfCall(guard.name, options as CallOptions<unknown>);
  if (fallback !== undefined && typeof fallback !== 'function') checkFallback(guard, fallback);
  return new Stream(guard, work, options, transportFor) as GuardedStream<Item>;
}

function checkFallback(guard: Guard, items: unknown): unknown {
  if (isIterable(items)) return items;
  throw notIterable(guard.name, 'the fallback', items, "its items, as in ['Sorry'], or [] for none");
}

/** One call, as its consumer sees it. The call starts with the first `next()`, and its work is `pump`. */
class Stream<Context> implements GuardedStream<unknown> {
  readonly #guard: Guard;
  readonly #handover = new Handover();
  /** Makes the call. It is cleared once that is done. */
  #start: (() => void) | undefined;
  /** The latest attempt, and the promise of its work. */
  #attempt: AttemptHandle | undefined;
  #pumping: Promise<unknown> | undefined;
  /** The fallback's items, once it has answered. */
  #substitute: Source | undefined;

  constructor(
    guard: Guard,
    work: (context: Context) => unknown,
    options: StreamOptions<unknown>,
    transportFor: (work: (context: Context) => unknown) => TransportFactory,
  ) {
    this.#guard = guard;
    const transportOf: TransportFactory = (attempt) => {
      this.#attempt = attempt;
      return transportFor((context) => this.#run(attempt, () => work(context)))(attempt);
    };
    this.#start = () => {
      call(guard, transportOf, { ...options, fallback: this.#fallbackOf(options) })
        .then((iterable) => this.#onAnswer(iterable))
        .catch((error) => this.#handover.fail(error));
    };
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<IteratorResult<unknown>> {
    const start = this.#start;
    this.#start = undefined;
    const item = this.#handover.take();
    start?.();
    return item;
  }

  async return(): Promise<IteratorResult<unknown>> {
    const { wanted, ended } = this.#handover;
    this.#start = undefined;
    this.#handover.end();
    if (!ended) {
      this.#attempt?.leave(this.#departure());
      const stopping = this.#substitute?.close() ?? this.#pumping;
      // A source that is still working on an item may not get to its clean-up for a long time.
      if (!wanted && stopping !== undefined) await this.#briefly(stopping);
    }
    return { done: true, value: undefined };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.return();
  }

  #run(attempt: AttemptHandle, work: () => unknown): unknown {
    // The consumer left during the wait before a retry.
    if (this.#handover.ended) return attempt.cancel(this.#departure());
    this.#pumping = pump(attempt, work, this.#handover);
    return this.#pumping;
  }

  #fallbackOf({ fallback }: StreamOptions<unknown>): ((cause: unknown) => Promise<void>) | undefined {
    if (fallback === undefined) return undefined;
    return async (cause) => {
      const items = typeof fallback === 'function' ? await fallback(cause) : fallback;
      this.#substitute = new Source(checkFallback(this.#guard, items));
    };
  }

  /** The work has reached the end of its `iterable`, or the fallback has answered. */
  async #onAnswer(iterable: unknown): Promise<void> {
    const handover = this.#handover;
    const substitute = this.#substitute;
    // A source may swallow a broken connection, and end as if it were complete.
    if (substitute === undefined && this.#attempt?.failed) {
      throw new UpstreamFailedError(
        this.#guard.name,
        this.#attempt.transport.classify(true, iterable).status,
        iterable,
      );
    }
    while (substitute !== undefined && !handover.ended) {
      const { done, value } = await substitute.next();
      if (done) break;
      handover.give(value);
      await handover.untilWanted();
    }
    if (handover.ended) substitute?.close();
    handover.end();
  }

  #departure(): Error {
    return new DOMException(`${this.#guard.name}: the stream's consumer has left`, 'AbortError');
  }

  #briefly(promise: Promise<unknown>): Promise<void> {
    const { clock } = this.#guard;
    return new Promise((resolve) => {
      const timer = clock.wakeAt(clock.now() + CLEAN_UP_MS, resolve);
      timer.keepAlive(true);
      const done = (): void => {
        timer.cancel();
        resolve();
      };
      promise.then(done, done);
    });
  }
}
