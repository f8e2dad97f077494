import { quote } from '../config/fields.ts';
import { type CallerLimits, type CallOptions, checkOptionsOfCall, type Key } from './call/call-options.ts';
import { type Default, defaultFunction } from './call/default-fallback.ts';
import { Caller } from './call/execution.ts';
import {
  type FallbackSource,
  isStrategy,
  type NoInferArgs,
  type Report,
  type Runner,
  type Sourced,
  type Strategy,
} from './call/strategy.ts';
import type { Guard } from './guard/guard.ts';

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
}

/** A named call site with a standing fallback. Call it like the function it guards. */
export interface Operation<Args extends unknown[], Live, Fallback = never, Source extends FallbackSource = 'default'> {
  (...args: Args): Promise<Live | Fallback>;
  /** Makes the call, and also says whether the value is live or which fallback it came from. */
  sourced(...args: Args): Promise<Sourced<Live, Fallback, Source>>;
  /** The same operation under a caller's signal or deadline. */
  with(limits: CallerLimits): Operation<Args, Live, Fallback, Source>;
}

type AnyOperation = Operation<unknown[], unknown, unknown, FallbackSource>;

/** Builds an operation on `start`, which starts a caller's call with the given arguments. */
export function createOperation(
  guard: Guard,
  operation: string,
  { fallback, idempotent = false, key, ...unknown }: { fallback?: unknown; idempotent?: boolean; key?: unknown },
  start: (args: unknown[], caller: Caller) => void,
): AnyOperation {
  for (const name of Object.keys(unknown)) {
    throw new TypeError(
      `${guard.name}: ${quote(name)} is not an option of an operation; use fallback, idempotent or key`,
    );
  }
  checkOptionsOfCall(guard.name, { operation, idempotent });
  if (key !== undefined && typeof key !== 'function') {
    throw new TypeError(`${guard.name}: key is ${quote(key)}; give a function, as in (order) => order.shard`);
  }
  if (Array.isArray(fallback) && fallback.some(isStrategy)) {
    throw new TypeError(`${guard.name}: fallback is a list; to chain, write stale({ maxAge, else: value })`);
  }
  guard.declare(operation);
  const call = (
    args: unknown[],
    limits: CallerLimits,
    report?: Report,
    otherwise?: CallOptions<unknown>['fallback'],
  ): Promise<unknown> =>
    new Promise((resolve, reject) => {
      const { signal, deadline } = limits;
      const options = { operation, signal, deadline, fallback: otherwise, idempotent, key: key?.(...args) };
      start(args, new Caller(guard, options, resolve, reject, report));
    });

  if (isStrategy(fallback)) {
    const sourced = fallback.attachStrategy({ guard, operation, idempotent, call });
    return withLimits({}, sourced, async (args, limits) => (await sourced(args, limits)).value);
  }

  const answer = fallback === undefined ? undefined : defaultFunction(`${guard.name}: fallback`, fallback);
  const run = (args: unknown[], limits: CallerLimits, fellBack?: (cause: unknown) => void): Promise<unknown> =>
    call(
      args,
      limits,
      undefined,
      answer &&
        ((cause: unknown) => {
          fellBack?.(cause);
          return answer(cause, ...args);
        }),
    );
  return withLimits(
    {},
    async (args, limits) => {
      let origin: { source: 'live' } | { source: 'default'; cause: unknown } = { source: 'live' };
      const value = await run(args, limits, (cause) => {
        origin = { source: 'default', cause };
      });
      return { ...origin, value };
    },
    run,
  );
}

function withLimits(
  limits: CallerLimits,
  sourced: Runner,
  plain: (args: unknown[], limits: CallerLimits) => Promise<unknown>,
): AnyOperation {
  return Object.assign((...args: unknown[]) => plain(args, limits), {
    sourced: (...args: unknown[]) => sourced(args, limits),
    with: (more: CallerLimits) => withLimits({ ...limits, ...more }, sourced, plain),
  });
}
