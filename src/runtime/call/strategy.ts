import type { Guard } from '../guard/guard.ts';
import type { FallbackSource } from '../telemetry/events.ts';
import type { Controls } from './controls.ts';
import type { CallerLimits } from './limits.ts';
import type { ExecutionResult } from './results.ts';

/** An operation's value, and where it came from. */
export type Sourced<Live, Fallback, Source extends FallbackSource = 'default'> =
  | { readonly source: 'live'; readonly value: Live }
  | {
      stale: { readonly source: 'stale'; readonly value: Live; readonly cause: unknown; readonly ageMs: number };
      queued: {
        readonly source: 'queued';
        readonly value: Fallback;
        /** Undefined for a write that was not tried, because it had to go behind others. */
        readonly cause: unknown;
        readonly idempotencyKey: string;
      };
      default: { readonly source: 'default'; readonly value: Fallback; readonly cause: unknown };
    }[Source];

/** An operation as its strategy sees it. */
export interface OperationHandle {
  readonly guard: Guard;
  readonly operation: string;
  readonly idempotent: boolean;
  /** Makes one call with no fallback. It never rejects: an error is in the result. */
  execute(args: unknown[], limits: CallerLimits, controls: Controls): Promise<ExecutionResult>;
}

/** Makes one call of an operation, fallback and all. */
export type Runner = (args: unknown[], limits: CallerLimits) => Promise<Sourced<unknown, unknown, FallbackSource>>;

/** A strategy at work on one operation. */
export interface Attached {
  readonly run: Runner;
  /** Forgets what it holds for these arguments. Only a cache has this. */
  readonly invalidate?: (args: unknown[]) => Promise<void>;
}

/** What a strategy does for each operation that is given it. */
type Attach = (operation: OperationHandle) => Attached;

/** A fallback that takes part in every call of its operation: what `stale`, `queue` and `reconcile` make. */
export interface Strategy<Args extends unknown[], Live, Fallback, Source extends FallbackSource> {
  readonly attachStrategy: unknown;
  /** Never set. It only tells TypeScript what the strategy takes from its operation, and what it answers with. */
  readonly types?: (live: Live, ...args: Args) => [Fallback, Source];
}

/**
 * A strategy as its maker returns it. The signature can't be called. It makes TypeScript look at `stale({ … })` only
 * after the operation's work, so that the callbacks in the options get the types of the work's arguments.
 */
export type StrategyOption<Args extends unknown[], Live, Fallback, Source extends FallbackSource> = {
  (this: never, cause: never): never;
  readonly attachStrategy: unknown;
  readonly types?: (live: Live, ...args: Args) => [Fallback, Source];
};

/** The arguments of a strategy's callbacks. They come from the operation alone, so that a callback may leave some out. */
export type NoInferArgs<Args extends unknown[]> = [Args][Args extends unknown ? 0 : never];

/** The arguments of a strategy that is made apart from its operation. */
// biome-ignore lint/suspicious/noExplicitAny: no other type lets a function of any arguments fit
export type AnyArgs = any[];

/** Makes a strategy. Nothing checks that `attachStrategy` matches the type arguments. */
export function strategy<Args extends unknown[], Live, Fallback, Source extends FallbackSource>(
  attachStrategy: Attach,
): StrategyOption<Args, Live, Fallback, Source> {
  return { attachStrategy } as StrategyOption<Args, Live, Fallback, Source>;
}

/** Tells a strategy from a default. */
export function isStrategy(fallback: unknown): fallback is { readonly attachStrategy: Attach } {
  return typeof fallback === 'object' && fallback !== null && 'attachStrategy' in fallback;
}
