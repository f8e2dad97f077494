import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ConfigError } from '../config/error.ts';
import { backoffMs } from '../core/retry.ts';
import type { Extension } from '../runtime/guard/extension.ts';
import type { Guard } from '../runtime/guard/guard.ts';
import type { Backlog } from '../runtime/telemetry/backlog.ts';
import { deliver, giveBack } from './delivery.ts';
import { type Allowance, DrainLimiter } from './drain-limiter.ts';
import { backlog } from './entries.ts';
import { KeyedMutex } from './keyed-mutex.ts';
import type { Lease, QueuedOperation } from './lease.ts';
import { dueInMs, type Settlement, settle, take } from './lifecycle.ts';
import type { OutboxSettings } from './settings.ts';
import type { Store } from './store.ts';
import type { Row } from './tables.ts';

/** How often an idle process looks for writes that other processes have left. */
const POLL_MS = 1000;
const SETTLE_AGAIN_MS = 250;

/** One dependency's part of an outbox in one process. It drains from the moment that an operation joins it. */
export class Relay implements Extension {
  readonly guard: Guard;
  readonly store: Store;
  readonly settings: OutboxSettings;
  readonly limiter: DrainLimiter;
  readonly mutex: KeyedMutex;
  private readonly senders = new Map<string, QueuedOperation>();
  private readonly underWay = new Set<Promise<unknown>>();
  private readonly stopper = new AbortController();
  private woken = false;
  private endNap: (() => void) | undefined;

  constructor(guard: Guard, store: Store, settings: OutboxSettings) {
    this.guard = guard;
    this.store = store;
    this.settings = settings;
    this.limiter = new DrainLimiter(settings, guard.clock.now());
    this.mutex = new KeyedMutex(guard);
    setMaxListeners(0, this.stopper.signal);
    guard.events.on('transition', () => this.wake());
    void this.track(this.drain());
  }

  /** How long a taken write is this process's alone: the call, and a change of the store on either side. */
  private get leaseMs(): number {
    return Math.ceil(this.guard.settings.timeout.total + 2 * this.settings.timeout);
  }

  private get stopped(): boolean {
    return this.stopper.signal.aborted;
  }

  /** Adds an operation, whose stored writes this process will send from now on. */
  join(sender: QueuedOperation): void {
    if (this.senders.has(sender.operation)) {
      const problem = 'is in the outbox already, where its name is all that tells its writes from others';
      throw new ConfigError(
        `${this.guard.name}: the operation ${sender.operation} ${problem}; make it once and share it`,
      );
    }
    this.senders.set(sender.operation, sender);
    this.wake();
  }

  /** Has the drain look for work now. */
  wake(): void {
    this.woken = true;
    this.endNap?.();
  }

  /** Makes `stop` wait for something. */
  track<Result>(promise: Promise<Result>): Promise<Result> {
    const forget = (): boolean => this.underWay.delete(promise);
    this.underWay.add(promise);
    promise.then(forget, forget);
    return promise;
  }

  async backlog(): Promise<Backlog[]> {
    const { name: dependency } = this.guard;
    const stored = await this.store.read(() => backlog(dependency));
    const unused = [...this.senders.keys()].filter((name) => !stored.some(({ operation }) => operation === name));
    return [
      ...stored,
      ...unused.map((operation) => ({ dependency, operation, pending: 0, inDoubt: 0, dead: 0, oldestAgeMs: 0 })),
    ];
  }

  async stop(): Promise<void> {
    this.stopper.abort();
    this.wake();
    // Twice, because the drain's last step may have taken writes, which it must give back.
    await Promise.allSettled(this.underWay);
    await Promise.allSettled(this.underWay);
  }

  private async drain(): Promise<void> {
    // The operations that are declared in one go all join before the first look.
    await undefined;
    while (!this.stopped) {
      this.woken = false;
      const waitMs = await this.step().catch((error) => {
        this.guard.warn("reading the outbox's store", error);
        return POLL_MS;
      });
      if (waitMs > 0 && !this.woken) await this.nap(Math.min(waitMs, POLL_MS));
    }
  }

  /** Starts the writes that may be sent now, and gives the time until it is worth looking again. */
  private async step(): Promise<number> {
    const { guard, store, senders, leaseMs } = this;
    const { room, suspects, waitMs } = this.allowance();
    if (room === 0) return waitMs;
    const selection = { dependency: guard.name, senders, suspects };
    const dueMs = await store.read(() => dueInMs(selection));
    if (dueMs > 0) return Math.min(dueMs, waitMs);
    // Asking for a probe may take the fleet's one turn to send it, so only a drain with a write to send asks.
    const { breaker } = guard.gate;
    const nowMs = guard.clock.now();
    if (breaker.stateAt(nowMs) === 'half-open' && !breaker.probeIsFree(nowMs)) return this.settings.backoff.initial;

    const askedAtMs = guard.clock.now();
    const rows = await store.write(() => take(selection, room, leaseMs));
    // After a pause, or with a longer timeout, the hold might end in mid-call, and another process would take the write.
    const inTime = guard.clock.now() - askedAtMs <= this.settings.timeout && this.leaseMs <= leaseMs;
    for (const row of rows) void this.track(this.attempt(row, inTime && !this.stopped));
    return 0;
  }

  private allowance(): Allowance {
    const { gate, clock, settings } = this.guard;
    const nowMs = clock.now();
    const load = {
      state: gate.breaker.stateAt(nowMs),
      cooldownMs: settings.breaker.cooldown.initial,
      active: gate.bulkhead.active,
      max: gate.bulkhead.limit,
    };
    return this.limiter.allowance(load, nowMs);
  }

  private async attempt(row: Row, send: boolean): Promise<void> {
    const { guard, limiter, leaseMs } = this;
    const hold: Lease = {
      row,
      leaseMs,
      sender: this.senders.get(row.operation) as QueuedOperation,
      stopping: this.stopper.signal,
      backoffMs: () => backoffMs(this.settings.backoff, row.attempts, guard.chance()),
      settle: (settlement, keepMs) => this.settle(row, settlement, keepMs),
    };
    let healthy: boolean | undefined;
    limiter.began();
    try {
      if (send) healthy = await deliver(hold);
      else await giveBack(hold);
    } catch (error) {
      guard.warn(`delivering a write of ${row.operation}`, error);
    }
    limiter.ended(healthy, row.suspect === 1, guard.clock.now());
    this.wake();
  }

  /** A result is known only here, so it is offered to the store for as long as the process goes on. */
  private async settle(row: Row, settlement: Settlement, keepMs: number | undefined): Promise<boolean> {
    while (true) {
      try {
        return await this.store.write((sizes) => settle(row, settlement, keepMs, sizes));
      } catch (error) {
        this.guard.warn("writing to the outbox's store", error);
        if (this.stopped) return false;
        await sleep(SETTLE_AGAIN_MS, undefined, { ref: false, signal: this.stopper.signal }).catch(() => {});
      }
    }
  }

  private nap(ms: number): Promise<void> {
    const { clock } = this.guard;
    return new Promise((resolve) => {
      const timer = clock.wakeAt(clock.now() + ms, () => this.endNap?.());
      timer.keepAlive(false);
      this.endNap = (): void => {
        this.endNap = undefined;
        timer.cancel();
        resolve();
      };
    });
  }
}
