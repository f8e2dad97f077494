import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ConfigError } from '../../config/error.ts';
import { backoffMs } from '../../core/retry.ts';
import type { Guard } from '../../runtime/guard/guard.ts';
import { runWithoutContext } from '../../runtime/platform/no-context.ts';
import type { QueuedOperation } from '../queued-operation.ts';
import type { OutboxSettings } from '../settings.ts';
import {
  type ClaimedRow,
  claim,
  dueInMs,
  expedite,
  type Selection,
  type Settlement,
  selectedFor,
  settle,
} from '../store/claims.ts';
import { drainLock, rowLocks } from '../store/locks.ts';
import { resume } from '../store/operations.ts';
import type { Store } from '../store/store.ts';
import { loadOf, restAfterRefusalMs, roomFor } from './admission.ts';
import { Delivery } from './delivery.ts';
import { DrainLimiter, type Health } from './drain-limiter.ts';
import type { Failure } from './failure.ts';
import type { Lease } from './lease.ts';
import { Refusals } from './refusals.ts';
import { Runs } from './runs.ts';
import { upkeep } from './upkeep.ts';

/** How often an idle process looks for writes that other processes have left. */
const POLL_MS = 1000;
const SETTLE_AGAIN_MS = 250;
/**
 * The most writes of a non-idempotent operation that a process sends at once. Each one that is under way when an outage
 * begins ends in doubt.
 */
const MAX_SENDING_UNSAFE = 3;

/** An operation whose writes this relay sends, and how that is going. */
interface Member {
  readonly operation: QueuedOperation;
  readonly refusals: Refusals<Failure>;
  sending: number;
  /** Whether the store last showed recent writes in doubt, so that the operation may be paused. */
  doubted: boolean;
  /** None of its writes is claimed before this time, because the last one was not admitted. */
  restsUntilMs: number;
}

/** The loop that drains one dependency's writes in one process: it claims those that are due, and delivers them. */
export class Relay {
  readonly guard: Guard;
  readonly store: Store;
  readonly settings: OutboxSettings;
  readonly limiter: DrainLimiter;
  private readonly members = new Map<string, Member>();
  private readonly underWay = new Set<Promise<unknown>>();
  private readonly stopper = new AbortController();
  private readonly afterUpkeep: () => Promise<void>;
  private readonly runs = new Runs();
  /** Whether the next claim takes the newest write. In a run of refusals every other one does: the oldest may all be bad. */
  private triesNewest = false;
  private upkeepAtMs = Number.NEGATIVE_INFINITY;
  /** The start of the first upkeep that the store has not answered. One runs every second. */
  private downSinceMs: number | undefined;
  private woken = false;
  private endSleep: (() => void) | undefined;

  /**
   * Starts the loop outside any async context. Otherwise, if a request happened to create the relay, every stored write
   * would be sent with that request's credentials.
   */
  constructor(guard: Guard, store: Store, settings: OutboxSettings, afterUpkeep: () => Promise<void>) {
    this.guard = guard;
    this.store = store;
    this.settings = settings;
    this.afterUpkeep = afterUpkeep;
    this.limiter = new DrainLimiter(settings, guard.clock.now());
    setMaxListeners(0, this.stopper.signal);
    guard.attach({
      onStateChange: ({ key }) => this.onStateChange(key),
      storeDownSinceMs: (kind) => (kind === 'outbox' ? this.downSinceMs : undefined),
    });
    void this.track(runWithoutContext(() => this.drain()));
  }

  get stopped(): boolean {
    return this.stopper.signal.aborted;
  }

  /** The names of the operations whose writes it sends. */
  get operations(): string[] {
    return [...this.members.keys()];
  }

  /** The longest that a call of any of those operations may take. */
  get longestCallMs(): number {
    return Math.max(...this.operations.map((operation) => this.guard.timeoutOf(operation).total));
  }

  /** Adds an operation, whose stored writes this process will send from now on. */
  add(operation: QueuedOperation): void {
    const name = operation.operation;
    if (this.members.has(name)) {
      const problem = 'is in the outbox already, where its name is all that tells its writes from others';
      throw new ConfigError(`${this.guard.name}: the operation ${name} ${problem}; make it once and share it`);
    }
    this.members.set(name, {
      operation,
      refusals: new Refusals(this.runs),
      sending: 0,
      doubted: false,
      restsUntilMs: 0,
    });
    this.wake();
  }

  /** The upstream has accepted a write of this operation. So it is not refusing them all, nor failing them all. */
  onAccepted(operation: string, sentAtMs: number, source: 'live' | 'outbox'): void {
    const member = this.members.get(operation) as Member;
    const decided = member.refusals.accepted(sentAtMs);
    // Only a live write ends the pause here. A stored write ends it when its result is stored, in `settle`.
    const endsPause = source === 'live' && member.doubted;
    if (decided.length === 0 && !endsPause) return;
    if (endsPause) member.doubted = false;
    const dependency = this.guard.name;
    const change = this.store.write([drainLock(dependency)], function* () {
      for (const id of decided) yield* expedite(id);
      if (endsPause) yield* resume({ dependency, operation });
    });
    // If this fails, those writes only wait out their back-off or pause.
    this.track(change).then(
      () => this.wake(),
      () => {},
    );
  }

  /** Has the loop look for work now. */
  wake(): void {
    this.woken = true;
    this.endSleep?.();
  }

  /** Makes `stop` wait for a promise. */
  track<Result>(promise: Promise<Result>): Promise<Result> {
    const forget = (): boolean => this.underWay.delete(promise);
    this.underWay.add(promise);
    promise.then(forget, forget);
    return promise;
  }

  /** Stops sending, and waits until each write under way is delivered or stored. */
  async stop(): Promise<void> {
    this.stopper.abort();
    this.wake();
    // Twice, because the loop's last step may have claimed writes, which it must release.
    await Promise.allSettled(this.underWay);
    await Promise.allSettled(this.underWay);
  }

  private async drain(): Promise<void> {
    // Lets all the operations that are declared in one go be added before the first look.
    await undefined;
    while (!this.stopped) {
      this.woken = false;
      const waitMs = await this.step().catch((error) => {
        this.guard.warn("reading the outbox's store", error);
        return POLL_MS;
      });
      await this.upkeepIfDue().catch((error) => this.guard.warn("reading the outbox's store", error));
      if (waitMs > 0 && !this.woken) await this.sleep(Math.min(waitMs, POLL_MS));
    }
  }

  /** Starts the writes that may be sent now, and returns the time until it is worth looking again. */
  private async step(): Promise<number> {
    const { guard, store, triesNewest } = this;
    const lookedAtMs = guard.clock.now();
    const load = loadOf(guard, this.settings.backoff.initial, lookedAtMs);
    const { room, suspects, waitMs } = this.limiter.allowance(load, lookedAtMs);
    if (room === 0) return waitMs;
    const all = this.select(room, suspects, lookedAtMs);
    const dueMs = await store.read(() => dueInMs(all));
    if (dueMs > 0) return Math.min(dueMs, waitMs, this.restLeftMs(lookedAtMs));
    const selection = load.state === 'half-open' ? await this.safestProbes(all) : all;
    // With shared state, `probeIsFree` may use up the whole fleet's turn to probe. So ask only now that a write is due.
    const { breaker } = guard.gate;
    const nowMs = guard.clock.now();
    if (breaker.stateAt(nowMs) === 'half-open' && !breaker.probeIsFree(nowMs)) return this.settings.backoff.initial;

    const askedAtMs = guard.clock.now();
    const rows = await store.write([drainLock(guard.name)], () => claim(selection, room, triesNewest));
    const wasQuick = guard.clock.now() - askedAtMs <= this.settings.timeout;
    for (const row of rows) {
      // If the claim was slow or the timeout has grown, the lease might end in mid-call, and another process would take over.
      const leaseSuffices = wasQuick && this.leaseMsOf(row.operation) <= selectedFor(selection, row).leaseMs;
      void this.track(this.deliver(row, leaseSuffices && !this.stopped));
    }
    return 0;
  }

  /** Long enough for a call of this operation, and for a change of the store before and after it. */
  private leaseMsOf(operation: string): number {
    return Math.ceil(this.guard.timeoutOf(operation).total + 2 * this.settings.timeout);
  }

  private select(room: number, suspects: boolean, nowMs: number): Selection {
    const operations = [...this.members.values()].map(({ operation: queued, sending, restsUntilMs }) => {
      const { operation, idempotent } = queued;
      const admitted = nowMs < restsUntilMs ? 0 : Math.min(room, roomFor(queued, nowMs));
      const safe = idempotent ? admitted : Math.min(admitted, MAX_SENDING_UNSAFE - sending);
      return { operation, idempotent, room: safe, leaseMs: this.leaseMsOf(operation) };
    });
    return { dependency: this.guard.name, operations: operations.filter((each) => each.room > 0), suspects };
  }

  /** Narrows the probes of a self-tuning breaker to idempotent writes, if one is due: those can't end in doubt. */
  private async safestProbes(all: Selection): Promise<Selection> {
    if (this.guard.settings.breaker.mode !== 'auto') return all;
    const safe = { ...all, operations: all.operations.filter(({ idempotent }) => idempotent) };
    return (await this.store.read(() => dueInMs(safe))) > 0 ? all : safe;
  }

  private rest(member: Member): void {
    const nowMs = this.guard.clock.now();
    member.restsUntilMs = nowMs + restAfterRefusalMs(this.guard, this.settings.backoff.initial, nowMs);
  }

  /** The time until the first of the resting operations may be sent again. */
  private restLeftMs(nowMs: number): number {
    return Math.min(
      ...[...this.members.values()].map(({ restsUntilMs }) => restsUntilMs - nowMs).filter((ms) => ms > 0),
    );
  }

  /** `key` is set if the breaker that has changed is a key's. */
  private onStateChange(key: string | undefined): void {
    if (key === undefined) for (const member of this.members.values()) member.restsUntilMs = 0;
    this.wake();
  }

  private async deliver(row: ClaimedRow, send: boolean): Promise<void> {
    const { guard, limiter } = this;
    const member = this.members.get(row.operation) as Member;
    const lease: Lease = {
      row,
      leaseMs: this.leaseMsOf(row.operation),
      operation: member.operation,
      stopping: this.stopper.signal,
      backoffMs: () => backoffMs(this.settings.backoff, row.attempts, guard.random()),
      settle: (settlement, renewMs) => this.settle(row, settlement, renewMs),
    };
    const delivery = new Delivery(lease, member.refusals, {
      onAccepted: (sentAtMs) => this.onAccepted(row.operation, sentAtMs, 'outbox'),
      onNotAdmitted: () => this.rest(member),
    });
    let health: Health | undefined;
    limiter.began();
    member.sending++;
    try {
      // A context for each write, in case its work calls `enterWith`.
      if (send) health = await runWithoutContext(() => delivery.run());
      else await delivery.release();
    } catch (error) {
      guard.warn(`delivering a write of ${row.operation}`, error);
    }
    member.sending--;
    if (health !== undefined) this.triesNewest = health === 'refusing-all' && !this.triesNewest;
    limiter.ended(health, row.suspect === 1, guard.clock.now());
    this.wake();
  }

  /** Only this process knows the result, so it keeps offering it to the store until that works or it must stop. */
  private async settle(row: ClaimedRow, settlement: Settlement, renewMs: number | undefined): Promise<boolean> {
    while (true) {
      try {
        return await this.store.write(rowLocks(row), (sizes) => settle(row, settlement, renewMs, sizes));
      } catch (error) {
        this.guard.warn("writing to the outbox's store", error);
        if (this.stopped) return false;
        await sleep(SETTLE_AGAIN_MS, undefined, { ref: false, signal: this.stopper.signal }).catch(() => {});
      }
    }
  }

  private async upkeepIfDue(): Promise<void> {
    const { guard, members } = this;
    if (this.stopped || guard.clock.now() < this.upkeepAtMs) return;
    const askedAtMs = guard.clock.now();
    this.upkeepAtMs = askedAtMs + POLL_MS;
    // The store counts as down until it answers, so that one that hangs is dated too.
    this.downSinceMs ??= askedAtMs;
    const operations = await upkeep(this.store, guard.name, (name) => members.has(name));
    this.downSinceMs = undefined;
    for (const { operation, doubts } of operations) {
      const member = members.get(operation);
      if (member !== undefined) member.doubted = Boolean(doubts);
    }
    await this.afterUpkeep();
  }

  private sleep(ms: number): Promise<void> {
    const { clock } = this.guard;
    return new Promise((resolve) => {
      // Rounded up, because a wait that is only a rounding error would not move a fake clock, and the loop would spin.
      const timer = clock.wakeAt(clock.now() + Math.ceil(ms), () => this.endSleep?.());
      timer.keepAlive(false);
      this.endSleep = (): void => {
        this.endSleep = undefined;
        timer.cancel();
        resolve();
      };
    });
  }
}
