import { inspect } from 'node:util';
import { quote } from '../../config/fields.ts';
import type { Clock } from '../../config/options.ts';
import { toSettings } from '../../config/resolve.ts';
import type { CheckedOptions } from '../../config/schema.ts';
import { isTrip, type Transition } from '../../core/breaker.ts';
import { Gate, type Ticket } from '../../core/gate.ts';
import { RetryBudget } from '../../core/retry.ts';
import type { Forced, RetrySettings, Settings } from '../../core/settings.ts';
import type { Verdict } from '../../core/verdict.ts';
import { BulkheadFullError, CircuitOpenError, TimeoutError } from '../errors/errors.ts';
import { systemClock } from '../platform/system-clock.ts';
import { TimerQueue } from '../platform/timer-queue.ts';
import { Recorder } from '../recording/recorder.ts';
import type { OutboxHandle } from '../telemetry/backlog.ts';
import { type CallEvent, Events, type FallbackKind } from '../telemetry/events.ts';
import type { FleetLink } from '../telemetry/fleet-link.ts';
import { Counters, type Stats, statsOfBreaker } from '../telemetry/stats.ts';

/** A call in the bulkhead's queue. */
export interface Waiter extends Ticket {
  /** Offers it a slot; false if it can no longer use one. */
  takeSlot(nowMs: number): boolean;
}

/** Names become metric labels, and a program may make operations without end. */
export const MAX_OPERATIONS = 100;
const NO_OPERATIONS: readonly string[] = Object.freeze([]);

/** What the calls to one dependency share. */
export class Guard {
  readonly name: string;
  /** Set for an HTTP dependency. */
  readonly origin: string | undefined;
  /** The options as they were given. They and the settings are replaced, never changed, so a call can keep its own. */
  options: CheckedOptions;
  settings: Settings;
  readonly clock: Clock;
  readonly gate: Gate<Waiter>;
  readonly deadlines: TimerQueue;
  readonly events: Events = new Events(this);
  readonly counters = new Counters();
  /** Replaced, never changed, so that it can be handed out as it is. */
  operations: readonly string[] = NO_OPERATIONS;
  drains: OutboxHandle[] | undefined;
  fleet: FleetLink | undefined;
  /** The state that `force()` gave, which goes before the option's. */
  override: Forced | undefined;
  /** The calls under way that shadow let by with no slot. */
  beyondBulkhead = 0;
  /** The calls that are waiting to be retried. */
  backoffs: Set<{ giveUp(): void }> | undefined;
  private recorder: Recorder | undefined;
  private retryBudget: RetryBudget | undefined;
  private inFlight = 0;
  private drained: (() => void) | undefined;
  private closing: Promise<void> | undefined;
  private warned: Set<string> | undefined;

  constructor(name: string, options: CheckedOptions, origin?: string) {
    this.name = name;
    this.origin = origin;
    this.options = options;
    this.settings = toSettings(name, options);
    this.clock = options.clock ?? systemClock;
    this.gate = new Gate(this.settings, this);
    this.deadlines = new TimerQueue(this.clock);
    this.recorder = Recorder.for(options.record);
    this.force(undefined);
  }

  /** Goes on under other options, which must have passed `toSettings`. */
  configure(options: CheckedOptions, settings: Settings): void {
    const { gate, clock, recorder } = this;
    const { record } = this.options;
    this.options = options;
    this.settings = settings;
    this.recorder = Recorder.for(options.record);
    recorder?.forget(record);
    if (recorder !== this.recorder) void recorder?.flush();
    gate.configure(settings, clock.now());
    this.force(this.override);
    for (let waiter = gate.bulkhead.promote(); waiter !== undefined; waiter = gate.bulkhead.promote()) {
      if (!waiter.takeSlot(clock.now())) this.freeSlot(waiter);
    }
  }

  force(override: Forced | undefined): void {
    this.override = override;
    this.gate.force(override ?? this.settings.force, this.clock.now());
  }

  get closed(): boolean {
    return this.closing !== undefined;
  }

  /** Whether anything wants each call's event, which is otherwise not worth building. */
  get observed(): boolean {
    return this.recorder !== undefined || this.events.hearsCalls;
  }

  chance(): number {
    return Math.random();
  }

  transitioned(transition: Transition): void {
    if (isTrip(transition)) this.counters.trips++;
    this.events.emit('transition', { dependency: this.name, ...transition, shadow: this.settings.shadow === true });
  }

  mayProbe(nowMs: number): boolean {
    return this.fleet?.mayProbe(nowMs) ?? true;
  }

  /** An attempt is being sent while retries are on. */
  countAttempt(attempt: number, nowMs: number): void {
    this.retryBudget ??= new RetryBudget();
    if (attempt > 1) this.counters.retriesSent++;
    else this.retryBudget.earn(this.settings.retry as RetrySettings, nowMs);
  }

  /** Takes one retry from the budget, if it has one. */
  payForRetry(retry: RetrySettings): boolean {
    const paid = this.retryBudget?.spend(retry) === true;
    if (!paid) this.counters.retriesOverBudget++;
    return paid;
  }

  /** Hands a call's outcome to the recording and the listeners. */
  publish(call: CallEvent): void {
    this.recorder?.record(call, this.settings.breaker.cooldown.initial, this.counters);
    this.events.emit('call', call);
  }

  /** Notes an operation's name, so that its metrics can start from zero. */
  declare(operation: string): void {
    const { operations } = this;
    if (operations.length === MAX_OPERATIONS || operations.includes(operation)) return;
    this.operations = Object.freeze([...operations, operation]);
  }

  /** Counts and announces a fallback that has run. */
  fellBack(operation: string | undefined, kind: FallbackKind, cause: unknown): void {
    this.counters.fallbacks++;
    if (this.events.hearsFallbacks) this.events.emit('fallback', { dependency: this.name, operation, kind, cause });
  }

  /** The verdict on a value or an error: the user's `classify` if it has one, else `usual`. */
  judge(ok: boolean, result: unknown, status: number | undefined, usual: Verdict): Verdict {
    const { classify } = this.options;
    if (classify === undefined) return usual;
    try {
      const verdict: unknown = classify(ok ? { ok, value: result, status } : { ok, error: result, status });
      if (verdict === 'success' || verdict === 'failure' || verdict === 'ignored') return verdict;
      if (verdict instanceof Promise) verdict.catch(() => {});
      if (verdict !== undefined) {
        throw new TypeError(`It returned ${quote(verdict)}; return 'success', 'failure', 'ignored' or undefined`);
      }
    } catch (error) {
      this.warn('classify', error);
    }
    return usual;
  }

  /** Whether an error is this guard's own refusal, which is never the dependency's failure. */
  refused(error: unknown): boolean {
    return (error instanceof CircuitOpenError || error instanceof BulkheadFullError) && error.dependency === this.name;
  }

  /** Whether an error is this guard's own refusal or timeout, as work gets from a call that it makes. */
  cutShort(error: unknown): boolean {
    return this.refused(error) || (error instanceof TimeoutError && error.dependency === this.name);
  }

  /** Counts a call that keeps the process alive, and that `close` waits for. */
  callBegan(): void {
    if (this.inFlight++ === 0) this.deadlines.keepAlive(true);
  }

  callEnded(): void {
    if (--this.inFlight > 0) return;
    this.deadlines.keepAlive(false);
    this.drained?.();
  }

  /** Hands a slot to the first waiter who can still use it, or frees it. */
  freeSlot(call: Waiter): void {
    let waiter = this.gate.leave(call);
    while (waiter !== undefined && !waiter.takeSlot(this.clock.now())) waiter = this.gate.leave(waiter);
  }

  stats(): Stats {
    const nowMs = this.clock.now();
    const { breaker, bulkhead, keys } = this.gate;
    const states = { closed: 0, open: 0, 'half-open': 0 };
    for (const circuit of keys?.all() ?? []) states[circuit.breaker.stateAt(nowMs)]++;
    const { active, queued } = bulkhead;
    return {
      ...statsOfBreaker(breaker, nowMs),
      shadow: this.settings.shadow === true,
      ...this.counters.read(),
      bulkhead: { max: this.settings.bulkhead.max, active, queued, writtenOff: this.counters.writtenOff },
      keys: { closed: states.closed, open: states.open, halfOpen: states['half-open'], dropped: keys?.dropped ?? 0 },
      fleet: this.fleet?.stats(),
    };
  }

  close(): Promise<void> {
    this.closing ??= Promise.all([
      new Promise<void>((resolve) => {
        if (this.inFlight === 0) resolve();
        else this.drained = resolve;
      }),
      ...(this.drains ?? []).map((drain) => drain.stop()),
    ]).then(async () => {
      await Promise.all([this.recorder?.flush(), this.fleet?.leave()]);
    });
    for (const backoff of this.backoffs ?? []) backoff.giveUp();
    return this.closing;
  }

  /** Reports a failure that no caller hears of, once per culprit: it may fail on every call. */
  warn(culprit: string, error: unknown): void {
    this.warned ??= new Set();
    if (this.warned.has(culprit)) return;
    this.warned.add(culprit);
    const warning = `${this.name}: ${culprit} failed; calls go on, and this is reported only once`;
    process.emitWarning(warning, { type: 'SwitchgearWarning', detail: inspect(error) });
  }
}
