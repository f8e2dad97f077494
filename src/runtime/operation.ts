import { quote } from '../config/fields.ts';
import type { Classify, OperationTimeoutOptions } from '../config/options.ts';
import { checkOwnTimeout } from '../config/resolve.ts';
import { type CallOptions, checkOptionsOfCall, type Key } from './call/call-options.ts';
import type { CallSite } from './call/call-site.ts';
import { type Default, defaultFunction } from './call/default-fallback.ts';
import { call, execute } from './call/execution.ts';
import type { CallerLimits } from './call/limits.ts';
import {
  isStrategy,
  type NoInferArgs,
  type OperationHandle,
  type Runner,
  type Sourced,
  type Strategy,
} from './call/strategy.ts';
import type { TransportFactory } from './call/transport.ts';
import type { Guard } from './guard/guard.ts';
import type { FallbackSource } from './telemetry/events.ts';

/** An operation's work: it gets the call's context, then the operation's arguments. */
// biome-ignore lint/suspicious/noExplicitAny: no other type lets a function of any arguments fit
export type OperationWork<Context> = (context: Context, ...args: any[]) => unknown;

/** The arguments are taken from the work alone, so that a fallback may leave some out. */
export type ArgsOf<Work> = Work extends (context: never, ...args: infer Args) => unknown ? Args : never;

/** The options of an operation. */
export interface OperationOptions<
  Args extends unknown[],
  Fallback,
  Live = unknown,
  Source extends FallbackSource = 'default',
> {
  /** Answers in place of a call that failed, timed out or was refused: a default, `stale`, `queue` or `reconcile`. */
  fallback?: Default<Args, Fallback> | Strategy<Args, Live, Fallback, Source> | undefined;
  /** Declares that running the work twice under one idempotency key is safe, so that any failure may be retried or queued. */
  idempotent?: boolean | undefined;
  /** Picks the host, shard or tenant whose breaker judges a call, in place of the dependency's own. */
  key?: ((...args: NoInferArgs<Args>) => Key | undefined) | undefined;
  /** Its own timeouts, longer or shorter. The dependency's `operations` option outranks them, one by one. */
  timeout?: OperationTimeoutOptions | undefined;
  /** Says what this operation's results mean. Where it returns `undefined`, the dependency's `classify` is asked. */
  classify?: Classify | undefined;
}

/** A named call site with a fallback for all its calls. Call it like the function it guards. */
export interface Operation<Args extends unknown[], Live, Fallback = never, Source extends FallbackSource = 'default'> {
  (...args: Args): Promise<Live | Fallback>;
  /** Makes the call, and also says whether the value is live or which fallback it came from. */
  sourced(...args: Args): Promise<Sourced<Live, Fallback, Source>>;
  /**
   * Drops the value that `stale()` holds for these arguments in the caller's scope. Where the scope names nobody, as in
   * a background job, it drops everyone's. It rejects if the operation has no stale cache.
   */
  invalidate(...args: Args): Promise<void>;
  /** The same operation under a caller's signal or deadline. */
  with(limits: CallerLimits): Operation<Args, Live, Fallback, Source>;
}

type AnyOperation = Operation<unknown[], unknown, unknown, FallbackSource>;

/** The result of a call whose options were invalid. */
const NOT_RUN = {
  ok: false,
  status: undefined,
  needsFallback: false,
  ran: false,
  verdict: undefined,
  diagnosed: false,
  throttled: false,
  retryAfterMs: 0,
};

/** An operation's options, before they are checked. */
type Given = { fallback?: unknown; idempotent?: boolean; key?: unknown; timeout?: unknown; classify?: Classify };

/** Builds an operation. `transportFor` binds its work to one call's arguments. */
export function createOperation(
  guard: Guard,
  operation: string,
  { fallback, idempotent = false, key, timeout, classify, ...unknown }: Given,
  transportFor: (args: unknown[]) => TransportFactory,
): AnyOperation {
  for (const name of Object.keys(unknown)) {
    throw new TypeError(
      `${guard.name}: ${quote(name)} is not an option of an operation; use fallback, idempotent, key, timeout or classify`,
    );
  }
  checkOptionsOfCall(guard.name, { operation, idempotent });
  if (key !== undefined && typeof key !== 'function') {
    throw new TypeError(`${guard.name}: key is ${quote(key)}; give a function, as in (order) => order.shard`);
  }
  if (classify !== undefined && typeof classify !== 'function') {
    throw new TypeError(
      `${guard.name}: classify is ${quote(classify)}; give a function, as in ({ error }) => 'ignored'`,
    );
  }
  if (Array.isArray(fallback) && fallback.some(isStrategy)) {
    throw new TypeError(`${guard.name}: fallback is a list; to chain, write stale({ maxAge, else: value })`);
  }
  const site: CallSite = {
    classify,
    timeout: timeout === undefined ? undefined : checkOwnTimeout(guard.name, operation, timeout),
  };
  guard.declare(operation);
  if (site.timeout !== undefined) guard.declareTimeout(operation, site.timeout, isStrategy(fallback));
  const optionsFor = (args: unknown[], { signal, deadline }: CallerLimits): CallOptions<unknown> => ({
    operation,
    signal,
    deadline,
    idempotent,
    key: key?.(...args),
  });

  const noCache = (): Promise<void> =>
    Promise.reject(
      new TypeError(`${guard.name}: ${operation} has no stale cache; call invalidate() on the operation that reads`),
    );

  if (isStrategy(fallback)) {
    const executeOne: OperationHandle['execute'] = async (args, limits, controls) => {
      try {
        return await execute(guard, transportFor(args), optionsFor(args, limits), controls, site);
      } catch (error) {
        return { ...NOT_RUN, value: error };
      }
    };
    const { run, invalidate = noCache } = fallback.attachStrategy({
      guard,
      operation,
      idempotent,
      execute: executeOne,
    });
    return withLimits({}, { plain: async (args, limits) => (await run(args, limits)).value, sourced: run, invalidate });
  }

  const answer = fallback === undefined ? undefined : defaultFunction(`${guard.name}: fallback`, fallback);
  const run = (args: unknown[], limits: CallerLimits, onFallback?: (cause: unknown) => void): Promise<unknown> => {
    try {
      const options = optionsFor(args, limits);
      options.fallback =
        answer &&
        ((cause: unknown) => {
          onFallback?.(cause);
          return answer(cause, ...args);
        });
      return call(guard, transportFor(args), options, undefined, site);
    } catch (error) {
      // The user's `key` function threw.
      return Promise.reject(error);
    }
  };
  const sourced: Runner = async (args, limits) => {
    let origin: { source: 'live' } | { source: 'default'; cause: unknown } = { source: 'live' };
    const value = await run(args, limits, (cause) => {
      origin = { source: 'default', cause };
    });
    return { ...origin, value };
  };
  return withLimits({}, { plain: run, sourced, invalidate: noCache });
}

/** What an operation's call signature and methods do. */
interface Methods {
  plain(args: unknown[], limits: CallerLimits): Promise<unknown>;
  readonly sourced: Runner;
  invalidate(args: unknown[]): Promise<void>;
}

function withLimits(limits: CallerLimits, methods: Methods): AnyOperation {
  return Object.assign((...args: unknown[]) => methods.plain(args, limits), {
    sourced: (...args: unknown[]) => methods.sourced(args, limits),
    invalidate: (...args: unknown[]) => methods.invalidate(args),
    with: (more: CallerLimits) => withLimits({ ...limits, ...more }, methods),
  });
}
