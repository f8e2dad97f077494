import type { CallerLimits, CallOptions } from './call-options.ts';

/** An operation's value, and where it came from. */
export type Sourced<Live, Fallback> =
  | { readonly source: 'live'; readonly value: Live }
  | { readonly source: 'default'; readonly value: Fallback; readonly cause: unknown };

/** An operation's work: it gets the call's context, then the operation's arguments. */
// biome-ignore lint/suspicious/noExplicitAny: no other type lets a function of any arguments fit
export type OperationWork<Context> = (context: Context, ...args: any[]) => unknown;

/** The arguments are taken from the work alone, so that a fallback may leave some out. */
export type ArgsOf<Work> = Work extends (context: never, ...args: infer Args) => unknown ? Args : never;

/** The options of an operation. */
export interface OperationOptions<Args extends unknown[], Fallback> {
  /** Answers in place of a call that failed, timed out or was refused. It gets the cause, then the arguments. */
  fallback?: ((cause: unknown, ...args: Args) => Fallback | PromiseLike<Fallback>) | undefined;
}

/** A named call site with a standing fallback. Call it like the function it guards. */
export interface Operation<Args extends unknown[], Live, Fallback = never> {
  (...args: Args): Promise<Live | Fallback>;
  /** Makes the call, and also says whether the value is live or came from the fallback. */
  sourced(...args: Args): Promise<Sourced<Live, Fallback>>;
  /** The same operation under a caller's signal or deadline. */
  with(limits: CallerLimits): Operation<Args, Live, Fallback>;
}

/** Builds an operation on `call`, which makes one guarded call with the given arguments. */
export function createOperation<Args extends unknown[], Live, Fallback>(
  call: <Answer>(args: Args, options: CallOptions<Answer>) => Promise<Live | Answer>,
  site: CallerLimits & OperationOptions<Args, Fallback> & { operation: string },
): Operation<Args, Live, Fallback> {
  const { operation, signal, deadline, fallback } = site;
  const run = (args: Args, fellBack?: (cause: unknown) => void): Promise<Live | Fallback> =>
    call(args, {
      operation,
      signal,
      deadline,
      fallback:
        fallback &&
        ((cause) => {
          fellBack?.(cause);
          return fallback(cause, ...args);
        }),
    });

  return Object.assign((...args: Args) => run(args), {
    async sourced(...args: Args): Promise<Sourced<Live, Fallback>> {
      let origin: { source: 'live' } | { source: 'default'; cause: unknown } = { source: 'live' };
      const value = await run(args, (cause) => {
        origin = { source: 'default', cause };
      });
      return { ...origin, value } as Sourced<Live, Fallback>;
    },
    with: (limits: CallerLimits) => createOperation<Args, Live, Fallback>(call, { ...site, ...limits }),
  });
}
