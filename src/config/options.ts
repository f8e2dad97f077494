import type { Forced } from '../core/settings.ts';
import type { Diagnosis, Verdict } from '../core/verdict.ts';
import type { Duration } from './duration.ts';

/** How long a call may take. */
export interface TimeoutOptions {
  /** DNS, TCP and TLS. `httpDependency` enforces it; `dependency` hands it to the work, for its driver. */
  connect?: Duration | undefined;
  /** The wait for headers and each gap in the body. Enforced or handed on like `connect`, and enforced for a stream. */
  read?: Duration | undefined;
  /** The whole call, with queueing and the response body. */
  total: Duration;
}

/** An operation's own timeouts, longer or shorter. The rest are the dependency's, but `read` follows a longer `total`. */
export type OperationTimeoutOptions = { [Phase in keyof TimeoutOptions]?: Duration | undefined };

/** When a breaker opens, and how it finds out that its dependency is back. */
export interface BreakerOptions {
  /**
   * `auto` works out its own numbers from the traffic. It is the default, unless any of `window`, `minCalls`,
   * `failureRate`, `slow`, `cooldown` or `probes` is given. Of those it takes only `cooldown.initial` and
   * `cooldown.max`, as the floor and the ceiling of its waits.
   */
  mode?: 'auto' | 'fixed' | undefined;
  /**
   * The recent outcomes that are judged: a span of time or a number of calls. With `stretch`, a span reaches further
   * back whenever it holds fewer than `minCalls`.
   */
  window?:
    | { time: Duration; stretch?: boolean | undefined; calls?: never }
    | { calls: number; time?: never; stretch?: never }
    | undefined;
  /** The outcomes that the window must hold before the breaker can open. */
  minCalls?: number | undefined;
  /** The share of failures, above 0 and up to 1, at which the breaker opens. */
  failureRate?: number | undefined;
  /** Also opens the breaker when the share `rate` of calls take longer than `after`. */
  slow?: { after: Duration; rate?: number | undefined } | undefined;
  /**
   * How long the breaker stays open. It starts at `initial`, and each failed round of probes multiplies it by `factor`,
   * up to `max`. Each wait is then lengthened by a random share of up to `jitter`.
   */
  cooldown?:
    | {
        initial?: Duration | undefined;
        factor?: number | undefined;
        max?: Duration | undefined;
        jitter?: number | undefined;
      }
    | undefined;
  /** The calls let through after a cooldown. All must succeed to close the breaker. */
  probes?: number | undefined;
  /** After the breaker closes, the share of calls that it admits grows from a tenth to all over this time. */
  rampUp?: Duration | undefined;
}

/** How failed calls are tried again, where that is safe. */
export interface RetryOptions {
  /** The most attempts at one call, including the first. */
  attempts?: number | undefined;
  /** The wait after the first attempt, which doubles up to `max`. Jitter shortens each by up to half. */
  backoff?: { initial?: Duration | undefined; max?: Duration | undefined } | undefined;
  /** The retries that each call earns for the dependency: 0.1 allows one for every ten calls. */
  budget?: number | undefined;
}

/** The limits on calls that have a `key`. Each key has a breaker of its own. */
export interface KeyOptions {
  /** The most keys that are remembered. */
  max?: number | undefined;
  /** The share of the bulkhead's slots, and of its queue, that one key may hold. */
  share?: number | undefined;
}

/** How many calls may be under way at once. */
export interface BulkheadOptions {
  /**
   * `auto` queues bursts, and lowers its limit to what an overloaded upstream can answer in time. It is the default,
   * unless `max` or `queue` is given.
   */
  mode?: 'auto' | 'fixed' | undefined;
  /** The calls that may run at once. */
  max?: number | undefined;
  /** The further calls that may wait for a slot. */
  queue?: number | undefined;
  /** How long a call may wait for a slot. By default, for as long as it can still be answered in time. */
  maxWait?: Duration | undefined;
  /** How long work that ignores its signal keeps its slot after its caller was answered. */
  writeOffAfter?: Duration | undefined;
}

/** What `classify` is shown: the work's value or its error, and the HTTP status if there was one. */
export type CallResult =
  | { ok: true; value: unknown; error?: undefined; status: number | undefined }
  | { ok: false; value?: undefined; error: unknown; status: number | undefined };

/** Says what a result means for the breaker; `undefined` keeps the usual rules. */
export type Classify = (result: CallResult) => Verdict | Diagnosis | undefined;

/** A pending wake-up. */
export interface Timer {
  cancel(): void;
  /** Sets whether the timer keeps the process alive. */
  keepAlive(on: boolean): void;
}

/** A dependency's source of time. */
export interface Clock {
  /** The epoch time, in milliseconds, at which `now()` was 0. */
  readonly originMs: number;
  /** Monotonic time in milliseconds. */
  now(): number;
  /** Calls `wake` once, at about `atMs` on this clock. */
  wakeAt(atMs: number, wake: () => void): Timer;
}

/** Where calls are recorded for the tuner. */
export interface RecordOptions {
  /** A JSON Lines file, which several dependencies may share. */
  path: string;
  /** The most that the file and its one older part, `<path>.1`, take up together. */
  maxBytes?: number | undefined;
}

/** The options of `dependency()`. */
export interface DependencyOptions {
  /** Required, because no default is safe. */
  timeout: TimeoutOptions;
  /** Timeouts for single operations, by name. They outrank those given to `operation()`, one by one. */
  operations?: Record<string, { timeout?: OperationTimeoutOptions | undefined } | undefined> | undefined;
  breaker?: BreakerOptions | undefined;
  bulkhead?: BulkheadOptions | undefined;
  /** Off unless given; `{}` takes the defaults. */
  retry?: RetryOptions | undefined;
  keys?: KeyOptions | undefined;
  /** Sends the calls that the breaker or the bulkhead would refuse, and counts them. The timeouts still hold. */
  shadow?: boolean | undefined;
  /** Forces the breaker into this state. */
  force?: Forced | undefined;
  /** Records every call for the tuner: a file's path, or the path with a size limit. */
  record?: string | RecordOptions | undefined;
  classify?: Classify | undefined;
  /** For tests: `fakeClock()` from `switchgear/testing`. */
  clock?: Clock | undefined;
}

/** Some of a dependency's options. What is left out stays as it is, and `undefined` goes back to the default. */
export interface OptionChanges extends Omit<DependencyOptions, 'timeout' | 'breaker'> {
  timeout?: Partial<TimeoutOptions>;
  breaker?: (Omit<BreakerOptions, 'slow'> & { slow?: Partial<BreakerOptions['slow']> }) | undefined;
}
