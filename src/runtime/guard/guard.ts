import { inspect } from 'node:util';
import type { Clock } from '../../config/options.ts';
import { defaultWriteOffMs, toSettings } from '../../config/resolve.ts';
import type { CheckedOptions } from '../../config/schema.ts';
import type { Breaker, Circumstances } from '../../core/breaker.ts';
import { patientWaitMs } from '../../core/cooldown.ts';
import { Gate } from '../../core/gate.ts';
import { MAX_OPERATIONS } from '../../core/operations.ts';
import { RetryBudget } from '../../core/retry.ts';
import type { Forced, RetrySettings, Settings, TimeoutSettings } from '../../core/settings.ts';
import type { Ticket } from '../../core/ticket.ts';
import type { Transition } from '../../core/transition.ts';
import type { Detail } from '../../core/verdict.ts';
import { BulkheadFullError, CircuitOpenError, TimeoutError } from '../errors/errors.ts';
import { timerQueueFor } from '../platform/request-timers.ts';
import { epochMs, systemClock } from '../platform/system-clock.ts';
import type { TimerQueue } from '../platform/timer-queue.ts';
import { Recorder } from '../recording/recorder.ts';
import type { Backlog } from '../telemetry/backlog.ts';
import { type CallEvent, Events, type FallbackKind } from '../telemetry/events.ts';
import { Counters, type Stats, statsOfBreaker } from '../telemetry/stats.ts';
import { Announcer } from './announcer.ts';
import type { Extension, StoreKind } from './extension.ts';
import { OperationTimeouts, type OwnTimeout } from './operation-timeouts.ts';

/** An attempt in the bulkhead's queue. */
export interface Waiter extends Ticket {
  /** Offers it a slot. Returns false if it can no longer use one. */
  takeSlot(nowMs: number): boolean;
}

/** The key of a dependency's guard. It is a registered symbol, so that the ESM and CommonJS builds can be mixed. */
export const GUARD = Symbol.for('switchgear.guard');

const NONE: readonly never[] = Object.freeze([]);

/** What the calls to one dependency share: its settings, the gate, the timer, the counters and the listeners. */
export class Guard {
  readonly name: string;
  /** Set for an HTTP dependency. */
  readonly origin: string | undefined;
  readonly clock: Clock;
  readonly gate: Gate<Waiter>;
  readonly deadlines: TimerQueue;
  readonly events: Events = new Events(this);
  readonly counters = new Counters();
  /** Made when an operation first has timeouts of its own. */
  timeouts: OperationTimeouts | undefined;
  /** Set by a client that has no context to make its calls through, and so must always find the enclosing call. */
  scopesEveryCall = false;
  private current: { readonly options: CheckedOptions; readonly settings: Settings };
  private declared: readonly string[] = NONE;
  private extensions: readonly Extension[] = NONE;
  private forcedByHand: Forced | undefined;
  private recorder: Recorder | undefined;
  /** Made with the first transition. */
  private announcer: Announcer | undefined;
  private retryBudget: RetryBudget | undefined;
  private inFlight = 0;
  private onIdle: (() => void) | undefined;
  private onClosing: Set<() => void> | undefined;
  private closing: Promise<void> | undefined;
  private warned: Set<string> | undefined;

  constructor(name: string, options: CheckedOptions, origin?: string) {
    this.name = name;
    this.origin = origin;
    this.current = { options, settings: toSettings(name, options) };
    this.clock = options.clock ?? systemClock;
    this.gate = new Gate(this.settings, this);
    this.deadlines = timerQueueFor(this.clock);
    this.applyTimeouts();
    this.recorder = Recorder.for(options.record);
    this.force(undefined);
  }

  /** The options as the user gave them. */
  get options(): CheckedOptions {
    return this.current.options;
  }

  /** The options with their defaults. `configure` replaces the object, so a call can keep the one that it began with. */
  get settings(): Settings {
    return this.current.settings;
  }

  /** The names of the declared operations. */
  get operations(): readonly string[] {
    return this.declared;
  }

  /** The state given to `force()`, which takes precedence over the `force` option. */
  get override(): Forced | undefined {
    return this.forcedByHand;
  }

  get closed(): boolean {
    return this.closing !== undefined;
  }

  /** Whether anything wants an event for each call. If not, none is built. */
  get observed(): boolean {
    return this.recorder !== undefined || this.events.hasCallListeners;
  }

  /** The longest total timeout that any of its calls can have. */
  get longestTotalMs(): number {
    return Math.max(...this.totalsMs);
  }

  /** The timeouts of a call that names this operation. */
  timeoutOf(operation: string | undefined): TimeoutSettings {
    return (operation === undefined ? undefined : this.timeouts?.ofName(operation)) ?? this.settings.timeout;
  }

  /** Notes the timeouts that an operation was made with. `mustKeep` if something will ask for them by its name. */
  declareTimeout(operation: string, own: OwnTimeout, mustKeep: boolean): void {
    this.timeouts ??= new OperationTimeouts(this.settings);
    this.timeouts.declare(operation, own, mustKeep);
    this.watchForStalls();
  }

  /** How long work under these timeouts keeps its slot after its caller was answered. */
  writeOffAfterMs({ total }: TimeoutSettings): number {
    return this.options.bulkhead?.writeOffAfter ?? defaultWriteOffMs(total);
  }

  /** Adds an extension, and returns the function that removes it. */
  attach(extension: Extension): () => void {
    this.extensions = [...this.extensions, extension];
    return () => {
      this.extensions = this.extensions.filter((each) => each !== extension);
    };
  }

  /** Switches to other options. `settings` must be what `toSettings` made of them. */
  configure(options: CheckedOptions, settings: Settings): void {
    const { gate, clock, recorder } = this;
    const { record } = this.options;
    this.current = { options, settings };
    this.applyTimeouts();
    this.recorder = Recorder.for(options.record);
    recorder?.forget(record);
    if (recorder !== this.recorder) void recorder?.flush();
    gate.configure(settings, clock.now());
    this.force(this.override);
    this.watchCooldowns();
  }

  force(override: Forced | undefined): void {
    this.forcedByHand = override;
    this.gate.breakers.force(override ?? this.settings.force, this.clock.now());
    this.fillSlots();
  }

  /** A fake clock stands still while the event loop is blocked. */
  get mayStall(): boolean {
    return this.clock === systemClock;
  }

  random(): number {
    return Math.random();
  }

  onStateChange(transition: Transition, circumstances: Circumstances): void {
    if (circumstances.operation === undefined) for (const each of this.extensions) each.onStateChange?.(transition);
    this.announcer ??= new Announcer(this);
    this.announcer.onStateChange(transition, circumstances);
  }

  /** Sets the timers that announce the end of each cooldown, after a listener was added or the cooldowns have changed. */
  watchCooldowns(): void {
    const { gate, announcer, clock } = this;
    for (const { breaker } of [gate, ...(gate.breakers.keys?.all() ?? [])])
      announcer?.watchCooldown(breaker, clock.now());
  }

  /** Adds a refused call to the figures of its breaker's incident. */
  countRefusal(breaker: Breaker): void {
    this.announcer?.incidents.countRefusal(breaker);
  }

  mayProbe(nowMs: number): boolean {
    return this.extensions.every((extension) => extension.mayProbe?.(nowMs) ?? true);
  }

  /** Tells the extensions that what was at this HTTP path has been deleted. */
  deleted(path: string): void {
    for (const extension of this.extensions) extension.onDelete?.(path);
  }

  /** Counts an attempt that is being sent. A first attempt adds to the retry budget. */
  countAttempt(attempt: number, nowMs: number): void {
    const { retry } = this.settings;
    this.counters.watcher?.onSent(nowMs);
    if (retry === undefined) return;
    this.retryBudget ??= new RetryBudget();
    if (attempt > 1) this.counters.retriesSent++;
    else this.retryBudget.earn(retry, nowMs);
  }

  /** Takes one retry from the budget. Returns false if the budget is spent. */
  payForRetry(retry: RetrySettings): boolean {
    const paid = this.retryBudget?.spend(retry) === true;
    if (!paid) this.counters.retriesOverBudget++;
    return paid;
  }

  /** Hands an attempt's outcome to the recording and the listeners. */
  publish(call: CallEvent, detail: Detail | undefined): void {
    this.recorder?.record(call, patientWaitMs(this.settings.breaker), this.counters, detail);
    this.events.emit('call', call);
  }

  /** Notes an operation's name, so that its metrics can start from zero. */
  declare(operation: string): void {
    const { declared } = this;
    if (declared.length === MAX_OPERATIONS || declared.includes(operation)) return;
    this.declared = Object.freeze([...declared, operation]);
  }

  /** Counts and announces a fallback that has run. */
  fellBack(operation: string | undefined, kind: FallbackKind, cause: unknown): void {
    const { counters } = this;
    counters.watcher?.onFallback(this.clock.now());
    counters.fallbacks++;
    if (kind === 'failed') counters.failedFallbacks++;
    this.events.emit('fallback', { dependency: this.name, operation, kind, cause });
  }

  /** Whether an error is a refusal by this dependency's breaker or bulkhead. */
  isOwnRefusal(error: unknown): boolean {
    return (error instanceof CircuitOpenError || error instanceof BulkheadFullError) && error.dependency === this.name;
  }

  /** Whether an error is this dependency's refusal or timeout. Work gets those from the calls that it makes itself. */
  isOwnRefusalOrTimeout(error: unknown): boolean {
    return this.isOwnRefusal(error) || (error instanceof TimeoutError && error.dependency === this.name);
  }

  /** Counts a call as in flight: it keeps the process alive, and `close` waits for it. */
  callBegan(): void {
    if (this.inFlight++ === 0) this.deadlines.keepAlive(true);
  }

  callEnded(): void {
    if (--this.inFlight > 0) return;
    this.deadlines.keepAlive(false);
    this.onIdle?.();
  }

  /** Hands a slot to the first waiter who can still use it, or else frees it. */
  freeSlot(call: Waiter): void {
    this.offerSlots(this.gate.leave(call));
  }

  /** Hands out the slots that have come free because a limit has risen or a breaker has closed. */
  fillSlots(): void {
    this.offerSlots(this.gate.bulkhead.promote());
  }

  private get totalsMs(): number[] {
    return [this.settings.timeout.total, ...(this.timeouts?.totalsMs ?? [])];
  }

  private applyTimeouts(): void {
    const { settings } = this;
    if (this.timeouts !== undefined) this.timeouts.configure(settings);
    else if (settings.operations !== undefined) this.timeouts = new OperationTimeouts(settings);
    this.watchForStalls();
  }

  /** Has the timer wake often enough to notice a stall that takes up much of a call's timeout. */
  private watchForStalls(): void {
    if (this.mayStall) this.deadlines.longestSleepMs = Math.min(...this.totalsMs) / 4;
  }

  private offerSlots(first: Waiter | undefined): void {
    const { gate, clock } = this;
    let waiter = first;
    while (waiter !== undefined) waiter = waiter.takeSlot(clock.now()) ? gate.bulkhead.promote() : gate.leave(waiter);
  }

  stats(): Stats {
    const nowMs = this.clock.now();
    const { breaker, bulkhead } = this.gate;
    const { throttling, keys, operations } = this.gate.breakers;
    const { mode = 'fixed', max } = this.settings.bulkhead;
    const hasBreaker = (key: string, its: Breaker): boolean => keys?.find(key)?.breaker === its;
    const states = { closed: 0, open: 0, 'half-open': 0 };
    for (const keyed of keys?.all() ?? []) states[keyed.breaker.stateAt(nowMs)]++;
    const { active, queued } = bulkhead;
    const limit = this.gate.limitAt(nowMs);
    const own: Stats = {
      ...statsOfBreaker(breaker, throttling, nowMs),
      shadow: this.settings.shadow === true,
      ...this.counters.read(),
      incidents: this.announcer?.incidents.read(hasBreaker, epochMs(this.clock)) ?? [],
      openOperations: (operations?.all() ?? []).filter(({ tripped }) => tripped).map(({ name = '' }) => name),
      bulkhead: { mode, max, limit, active, queued, writtenOff: this.counters.writtenOff },
      keys: { closed: states.closed, open: states.open, halfOpen: states['half-open'], dropped: keys?.dropped ?? 0 },
      fleet: undefined,
    };
    return Object.assign(own, ...this.extensions.map((extension) => extension.stats?.()));
  }

  /** For how long a store of this kind has given no answer, if one is owed. */
  storeDownForMs(kind: StoreKind): number | undefined {
    const times = this.extensions.flatMap((extension) => extension.storeDownSinceMs?.(kind) ?? []);
    return times.length === 0 ? undefined : this.clock.now() - Math.min(...times);
  }

  /** The writes that its extensions hold. Undefined if none of them holds writes. */
  backlog(): Promise<Backlog[]> | undefined {
    const backlogs = this.extensions.flatMap((extension) => extension.backlog?.() ?? []);
    return backlogs.length === 0 ? undefined : Promise.all(backlogs).then((each) => each.flat());
  }

  /** Calls `listener` when `close` is called, and returns the function that removes it. */
  whenClosing(listener: () => void): () => void {
    this.onClosing ??= new Set();
    this.onClosing.add(listener);
    return () => void this.onClosing?.delete(listener);
  }

  close(): Promise<void> {
    this.closing ??= Promise.all([
      new Promise<void>((resolve) => {
        if (this.inFlight === 0) resolve();
        else this.onIdle = resolve;
      }),
      ...this.extensions.map((extension) => extension.stop?.()),
    ]).then(async () => {
      await Promise.all([this.recorder?.flush(), ...this.extensions.map((extension) => extension.close?.())]);
    });
    for (const listener of this.onClosing ?? []) listener();
    return this.closing;
  }

  /**
   * Emits a process warning for a failure that no caller sees. It does so once for each `culprit` (such as `classify`),
   * which may fail on every call.
   */
  warn(culprit: string, error: unknown): void {
    this.warned ??= new Set();
    if (this.warned.has(culprit)) return;
    this.warned.add(culprit);
    const warning = `${this.name}: ${culprit} failed; calls go on, and this is reported only once`;
    process.emitWarning(warning, { type: 'SwitchgearWarning', detail: inspect(error) });
  }
}
