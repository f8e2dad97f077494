import type { Verdict } from '../../core/verdict.ts';
import type { Guard } from '../guard/guard.ts';
import type { CallerLimits } from './call-options.ts';
import type { Write } from './write.ts';

/** Where a value came from, if not from the dependency just now. */
export type FallbackSource = 'stale' | 'queued' | 'default';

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

/** What a strategy learns of a call that it makes. The call fills it in, and runs no fallback itself. */
export class Report {
  readonly write: Write | undefined;
  /** Set for a write from an outbox. A `suspect` has failed before and may be at fault, so the breaker ignores its failure. */
  readonly stored: { readonly suspect: boolean } | undefined;
  /** Whether the work began. */
  ran = false;
  /** Whether the call ended in a way that asks for the fallback. It then rejects with the cause. */
  failed = false;
  /** Undefined unless the work ended in time. */
  verdict: Verdict | undefined;
  status: number | undefined;
  /** For a stored write: how long the upstream asked it to stay away. */
  retryAfterMs = 0;

  constructor(write?: Write, stored?: Report['stored']) {
    this.write = write;
    this.stored = stored;
  }
}

/** An operation as its strategy sees it. */
export interface OperationHandle {
  readonly guard: Guard;
  readonly operation: string;
  readonly idempotent: boolean;
  call(args: unknown[], limits: CallerLimits, report: Report): Promise<unknown>;
}

/** Makes one call of an operation, fallback and all. */
export type Runner = (args: unknown[], limits: CallerLimits) => Promise<Sourced<unknown, unknown, FallbackSource>>;

/** What a strategy does for each operation that is given it. */
type Attach = (site: OperationHandle) => Runner;

/** A fallback that takes part in every call of its operation: what `stale`, `queue` and `reconcile` make. */
export interface Strategy<Args extends unknown[], Live, Fallback, Source extends FallbackSource> {
  readonly attachStrategy: unknown;
  /** Never there: it tells TypeScript what the strategy takes from its operation, and what it answers with. */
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

/** Makes a strategy. Its types are the caller's promise. */
export function strategy<Args extends unknown[], Live, Fallback, Source extends FallbackSource>(
  attachStrategy: Attach,
): StrategyOption<Args, Live, Fallback, Source> {
  return { attachStrategy } as StrategyOption<Args, Live, Fallback, Source>;
}

/** Tells a strategy from a default. */
export function isStrategy(fallback: unknown): fallback is { readonly attachStrategy: Attach } {
  return typeof fallback === 'object' && fallback !== null && 'attachStrategy' in fallback;
}
