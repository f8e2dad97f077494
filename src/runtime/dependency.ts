import type { DependencyOptions } from '../config/options.ts';
import { checkOptions } from '../config/resolve.ts';
import { dependencySchema } from '../config/schema.ts';
import type { BreakerState } from '../core/breaker.ts';
import type { Settings } from '../core/settings.ts';
import type { CallContext } from './attempt.ts';
import type { Backlog } from './backlog.ts';
import { Call } from './call.ts';
import { type CallOptions, checkCall } from './call-options.ts';
import type { DependencyEvents, Listener } from './events.ts';
import { Guard } from './guard.ts';
import {
  type ArgsOf,
  createOperation,
  type Operation,
  type OperationOptions,
  type OperationWork,
} from './operation.ts';
import type { Stats } from './stats.ts';
import type { FallbackSource } from './strategy.ts';

/** One upstream, behind its own breaker, bulkhead and timeout. */
export interface Dependency<Context = CallContext> {
  readonly name: string;
  /** The options in force, with the defaults filled in and durations in milliseconds. */
  readonly settings: Settings;
  /** The breaker's state now. Reading it uses no probe. */
  readonly state: BreakerState;
  /** The names of its operations, up to the first hundred. */
  readonly operations: readonly string[];
  /** Runs the work under the guard. */
  call<Live, Fallback = never>(
    work: (context: Context) => Live | PromiseLike<Live>,
    options?: CallOptions<Fallback>,
  ): Promise<Live | Fallback>;
  /** Makes a named, guarded function with a standing fallback. */
  operation<Work extends OperationWork<Context>, Fallback = never, Source extends FallbackSource = 'default'>(
    name: string,
    work: Work,
    options?: OperationOptions<ArgsOf<Work>, Fallback, Awaited<ReturnType<Work>>, Source>,
  ): Operation<ArgsOf<Work>, Awaited<ReturnType<Work>>, Fallback, Source>;
  /** Adds a listener, and returns the function that removes it. */
  on<Name extends keyof DependencyEvents>(name: Name, listener: Listener<Name>): () => void;
  /** The dependency's figures now. */
  stats(): Stats;
  /** What its outboxes hold for it, by operation. Undefined if it uses none. */
  backlog(): Promise<Backlog[]> | undefined;
  /** Takes no more calls, waits for those in flight and the writes they queue, and writes out what is recorded. */
  close(): Promise<void>;
}

const NO_OPTIONS: CallOptions = {};

/** The face of a guard. `httpDependency` extends it. */
export class GuardedDependency<Context> implements Dependency<Context> {
  protected readonly guard: Guard;

  constructor(guard: Guard) {
    this.guard = guard;
  }

  get name(): string {
    return this.guard.name;
  }

  get settings(): Settings {
    return structuredClone(this.guard.settings);
  }

  get state(): BreakerState {
    return this.guard.gate.breaker.stateAt(this.guard.clock.now());
  }

  get operations(): readonly string[] {
    return this.guard.operations;
  }

  call<Live, Fallback = never>(
    work: (context: Context) => Live | PromiseLike<Live>,
    options: CallOptions<Fallback> = NO_OPTIONS,
  ): Promise<Live | Fallback> {
    return new Promise((resolve, reject) => this.newCall(work, options).start(resolve, reject));
  }

  operation<Work extends OperationWork<Context>, Fallback = never, Source extends FallbackSource = 'default'>(
    name: string,
    work: Work,
    options: OperationOptions<ArgsOf<Work>, Fallback, Awaited<ReturnType<Work>>, Source> = {},
  ): Operation<ArgsOf<Work>, Awaited<ReturnType<Work>>, Fallback, Source> {
    checkCall(this.name, work, { operation: name });
    return createOperation(
      this.guard,
      name,
      options,
      (args, callOptions, report) =>
        new Promise((resolve, reject) =>
          this.newCall((context) => work(context, ...args), callOptions).start(resolve, reject, report),
        ),
    ) as never;
  }

  on<Name extends keyof DependencyEvents>(name: Name, listener: Listener<Name>): () => void {
    this.guard.events.on(name, listener);
    return () => this.guard.events.off(name, listener);
  }

  stats(): Stats {
    return this.guard.stats();
  }

  backlog(): Promise<Backlog[]> | undefined {
    const { drains } = this.guard;
    return drains && Promise.all(drains.map((drain) => drain.backlog())).then((each) => each.flat());
  }

  close(): Promise<void> {
    return this.guard.close();
  }

  protected newCall(work: (context: Context) => unknown, options: CallOptions<unknown>): Call {
    return new Call(this.guard, work, options);
  }
}

/** Guards the calls to one upstream. Make it once and share it: its breaker learns only from its own calls. */
export function dependency(name: string, options: DependencyOptions): Dependency {
  return new GuardedDependency(new Guard(name, checkOptions(name, dependencySchema, options)));
}
