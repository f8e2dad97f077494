import { isDeepStrictEqual } from 'node:util';
import { withChanges } from '../config/changes.ts';
import { ConfigError } from '../config/error.ts';
import { quote } from '../config/fields.ts';
import type { DependencyOptions, OptionChanges } from '../config/options.ts';
import { checkOptions, toSettings } from '../config/resolve.ts';
import { type CheckedOptions, dependencySchema } from '../config/schema.ts';
import type { Forced, Settings } from '../core/settings.ts';
import type { BreakerState } from '../core/transition.ts';
import type { CallContext } from './call/attempt-context.ts';
import { type CallOptions, type Key, keyOf } from './call/call-options.ts';
import { call } from './call/execution.ts';
import { PlainTransport } from './call/plain-transport.ts';
import type { TransportFactory } from './call/transport.ts';
import { GUARD, Guard } from './guard/guard.ts';
import { restoreSnapshot, type Snapshot, takeSnapshot } from './guard/snapshot.ts';
import {
  type ArgsOf,
  createOperation,
  type Operation,
  type OperationOptions,
  type OperationWork,
} from './operation.ts';
import { type GuardedStream, guardStream, type StreamOptions, type StreamWork } from './stream/stream.ts';
import type { Backlog } from './telemetry/backlog.ts';
import type { DependencyEvents, FallbackSource, Listener } from './telemetry/events.ts';
import { type KeyStats, type Stats, statsOfBreaker } from './telemetry/stats.ts';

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
  /** Runs work that gives an async iterable, and guards it to its end. Nothing starts until the first item is asked for. */
  stream<Item, Fallback = never>(
    work: StreamWork<Context, Item>,
    options?: StreamOptions<Fallback>,
  ): GuardedStream<Item | Fallback>;
  /** Makes a named, guarded function with a fallback for all its calls. */
  operation<Work extends OperationWork<Context>, Fallback = never, Source extends FallbackSource = 'default'>(
    name: string,
    work: Work,
    options?: OperationOptions<ArgsOf<Work>, Fallback, Awaited<ReturnType<Work>>, Source>,
  ): Operation<ArgsOf<Work>, Awaited<ReturnType<Work>>, Fallback, Source>;
  /** Adds a listener, and returns the function that removes it. */
  on<Name extends keyof DependencyEvents>(name: Name, listener: Listener<Name>): () => void;
  /** The dependency's figures now. */
  stats(): Stats;
  /** The state of the breaker that would judge a call with this key. */
  stateOf(key: Key): BreakerState;
  /** The stats of each key that has its own breaker now. */
  keys(): KeyStats[];
  /** Holds the dependency, or one key, open or closed until `release`. */
  force(state: Forced, key?: Key): void;
  /** Undoes `force`. The breaker starts afresh from closed. */
  release(key?: Key): void;
  /** Changes some options, keeping the state, the counts and the calls in flight. On any fault it throws and changes none. */
  configure(changes: OptionChanges, options?: { dryRun?: boolean }): void;
  /** The state of its breakers, as plain JSON. */
  snapshot(): Snapshot;
  /** Restores its breakers from a snapshot, aged by the time since. Given null or undefined, it does nothing. */
  restore(snapshot: Snapshot | null | undefined): void;
  /** What its outboxes hold for it, by operation. Undefined if it uses none. */
  backlog(): Promise<Backlog[]> | undefined;
  /** Takes no more calls, waits for those in flight and the writes they queue, and writes out what is recorded. */
  close(): Promise<void>;
}

const NO_OPTIONS: CallOptions = {};

/** The public face of a `Guard`. `httpDependency` extends it. */
export class GuardedDependency<Context> implements Dependency<Context> {
  protected readonly guard: Guard;

  constructor(guard: Guard) {
    this.guard = guard;
  }

  get [GUARD](): Guard {
    return this.guard;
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
    if (typeof work !== 'function') return Promise.reject(notAFunction(this.name));
    return call(this.guard, this.transportFor(work), options);
  }

  stream<Item, Fallback = never>(
    work: StreamWork<Context, Item>,
    options: StreamOptions<Fallback> = {},
  ): GuardedStream<Item | Fallback> {
    if (typeof work !== 'function') throw notAFunction(this.name);
    return guardStream(this.guard, work, options, (pump) => this.transportFor(pump));
  }

  operation<Work extends OperationWork<Context>, Fallback = never, Source extends FallbackSource = 'default'>(
    name: string,
    work: Work,
    options: OperationOptions<ArgsOf<Work>, Fallback, Awaited<ReturnType<Work>>, Source> = {},
  ): Operation<ArgsOf<Work>, Awaited<ReturnType<Work>>, Fallback, Source> {
    if (typeof work !== 'function') throw notAFunction(this.name);
    return createOperation(this.guard, name, options, (args) =>
      this.transportFor((context) => work(context, ...args)),
    ) as never;
  }

  on<Name extends keyof DependencyEvents>(name: Name, listener: Listener<Name>): () => void {
    this.guard.events.on(name, listener);
    if (name === 'transition') this.guard.watchCooldowns();
    return () => this.guard.events.off(name, listener);
  }

  stats(): Stats {
    return this.guard.stats();
  }

  stateOf(key: Key): BreakerState {
    const { gate, clock, name } = this.guard;
    const keyed = gate.breakers.keys?.find(keyOf(name, key));
    return keyed === undefined ? (gate.breaker.forced ?? 'closed') : gate.breakers.deciding(keyed).stateAt(clock.now());
  }

  keys(): KeyStats[] {
    const { gate, clock } = this.guard;
    const nowMs = clock.now();
    return (gate.breakers.keys?.all() ?? []).map(({ key, breaker, throttling, active }) => ({
      key,
      ...statsOfBreaker(breaker, throttling, nowMs),
      active,
    }));
  }

  force(state: Forced, ...key: [key?: Key]): void {
    if (state !== 'open' && state !== 'closed') {
      throw new TypeError(`${this.name}: force() was given ${quote(state)}; give 'open' or 'closed'`);
    }
    const { guard } = this;
    const nowMs = guard.clock.now();
    // Count the arguments: `force('open', tenant?.id)` with no tenant must throw, and not force the whole dependency.
    if (key.length === 0) guard.force(state);
    else guard.gate.breakers.keyed(keyOf(guard.name, key[0]), nowMs).breaker.force(state, nowMs);
  }

  release(...key: [key?: Key]): void {
    const { guard } = this;
    if (key.length === 0) guard.force(undefined);
    else guard.gate.breakers.keys?.find(keyOf(guard.name, key[0]))?.breaker.force(undefined, guard.clock.now());
  }

  configure(changes: OptionChanges, { dryRun = false }: { dryRun?: boolean } = {}): void {
    const { guard, name } = this;
    const options = this.check(withChanges(guard.options, changes));
    for (const option of this.fixedOptions) {
      if (isDeepStrictEqual(Reflect.get(options, option), Reflect.get(guard.options, option))) continue;
      throw new ConfigError(`${name}: ${option} can't change while it runs; restart, or make another dependency`, [
        option,
      ]);
    }
    const settings = toSettings(name, options);
    if (!dryRun) guard.configure(options, settings);
  }

  snapshot(): Snapshot {
    return takeSnapshot(this.guard);
  }

  restore(snapshot: Snapshot | null | undefined): void {
    if (snapshot != null) restoreSnapshot(this.guard, snapshot);
  }

  backlog(): Promise<Backlog[]> | undefined {
    return this.guard.backlog();
  }

  close(): Promise<void> {
    return this.guard.close();
  }

  /** The options that `configure` can't change. */
  protected get fixedOptions(): readonly string[] {
    return ['clock'];
  }

  protected check(options: unknown): CheckedOptions {
    return checkOptions(this.name, dependencySchema, options);
  }

  protected transportFor(work: (context: Context) => unknown): TransportFactory {
    return (attempt) => new PlainTransport(attempt, work as (context: CallContext) => unknown);
  }
}

/** The usual mistake is to pass a promise, whose work has already started. */
function notAFunction(dependency: string): TypeError {
  return new TypeError(`${dependency}: the work is not a function; pass one that starts it, as in () => db.query()`);
}

/** Guards the calls to one upstream. Make it once and share it: its breaker learns only from its own calls. */
export function dependency(name: string, options: DependencyOptions): Dependency {
  return new GuardedDependency(new Guard(name, checkOptions(name, dependencySchema, options)));
}
