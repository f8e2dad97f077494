import { randomBytes } from 'node:crypto';
import type { Timer } from '../config/options.ts';
import type { Agreement } from '../core/fleet.ts';
import { FleetMember } from '../core/fleet-member.ts';
import type { Transition } from '../core/transition.ts';
import type { Extension, StoreKind } from '../runtime/guard/extension.ts';
import type { Guard } from '../runtime/guard/guard.ts';
import { systemClock } from '../runtime/platform/system-clock.ts';
import { within } from '../runtime/platform/within.ts';
import type { Stats } from '../runtime/telemetry/stats.ts';
import { backgroundClock, type Connection } from './connection.ts';
import { type FleetSettings, leaseMs } from './options.ts';
import { FleetStore, type Role } from './store.ts';

/** Enough to learn the agreement, vote, propose, and propose again after losing a race. */
const EXCHANGES_PER_SYNC = 4;
/** The shortest time between two syncs, as a share of the interval, however often the breaker changes. */
const SHORTEST_GAP = 0.1;

/** Keeps one dependency in step with its fleet, in the background. */
export class RedisLink implements Extension {
  /** Resolves when the first sync has ended, whether or not it succeeded. */
  readonly started: Promise<void>;
  private readonly guard: Guard;
  private readonly settings: FleetSettings;
  private readonly member: FleetMember;
  private readonly store: FleetStore;
  private readonly left: () => void;
  private readonly detach: () => void;
  private timer: Timer | undefined;
  private syncedAtMs = 0;
  private downSinceMs: number | undefined;
  private syncRequested = false;
  private warned = false;
  private leaving: Promise<void> | undefined;

  constructor(guard: Guard, settings: FleetSettings, connection: Connection, left: () => void) {
    const id = randomBytes(9).toString('base64url');
    const { quorum, interval } = settings;
    this.guard = guard;
    this.settings = settings;
    this.left = left;
    this.member = new FleetMember({ id, quorum, intervalMs: interval, leaseMs: leaseMs(settings) }, guard);
    this.store = new FleetStore(connection, settings, guard.name, id);
    this.detach = guard.attach(this);
    this.started = this.sync();
  }

  mayProbe(nowMs: number): boolean {
    const answer = this.member.mayProbe(nowMs);
    if (answer === 'ask') this.requestSync();
    return answer === 'yes';
  }

  stats(): Pick<Stats, 'fleet'> {
    const { connected, view } = this.member;
    return { fleet: { connected, instances: view?.instances ?? 0, votes: view?.votes ?? 0 } };
  }

  storeDownSinceMs(kind: StoreKind): number | undefined {
    return kind === 'fleet' ? this.downSinceMs : undefined;
  }

  /** Takes the dependency out of the fleet. */
  close(): Promise<void> {
    this.leaving ??= this.withdraw();
    return this.leaving;
  }

  onStateChange(transition: Transition): void {
    if (transition.key === undefined && this.member.onStateChange(transition, this.guard.clock.now()))
      this.requestSync();
  }

  /** Brings the next sync forward. This runs on a call's path, so it only sets a timer and sends nothing. */
  private requestSync(): void {
    if (this.syncRequested) return;
    this.syncRequested = true;
    if (this.timer !== undefined) this.schedule();
  }

  private schedule(): void {
    // Jitter, so that instances that started together drift apart.
    const share = this.syncRequested && this.member.connected ? SHORTEST_GAP : 1 - SHORTEST_GAP * Math.random();
    this.timer?.cancel();
    this.timer = backgroundClock.wakeAt(this.syncedAtMs + share * this.settings.interval, () => void this.sync());
  }

  private async sync(): Promise<void> {
    this.timer = undefined;
    this.syncRequested = false;
    try {
      await this.exchangeUntilSettled();
      this.downSinceMs = undefined;
    } catch (error) {
      this.downSinceMs ??= this.guard.clock.now();
      this.member.onDisconnect();
      if (this.leaving === undefined) this.warn(error as Error);
    }
    this.syncedAtMs = systemClock.now();
    if (this.leaving === undefined) this.schedule();
  }

  private async exchangeUntilSettled(): Promise<void> {
    const { member, store } = this;
    const { clock } = this.guard;
    let proposal: Agreement | undefined;
    for (let exchanges = 0; exchanges < EXCHANGES_PER_SYNC && this.leaving === undefined; exchanges++) {
      const { seen } = store;
      const askedAtMs = clock.now();
      const view = await store.exchange(this.role(askedAtMs), proposal);
      if (this.leaving !== undefined) return;
      member.applyView(view, askedAtMs, clock.now());
      this.warned = false;
      proposal = member.propose(clock.now());
      const voteIgnored = store.seen !== seen && view.agreement?.state !== 'open' && member.votes(clock.now());
      if (proposal === undefined && !voteIgnored) return;
    }
  }

  private role(nowMs: number): Role {
    if (!this.member.participates) return 'listener';
    return this.member.votes(nowMs) ? 'voter' : 'member';
  }

  private warn({ message }: Error): void {
    if (this.warned) return;
    this.warned = true;
    const fleet = `the fleet '${this.settings.name}'`;
    process.emitWarning(
      `${this.guard.name}: can't share state with ${fleet} (${message}); this instance decides alone until Redis can be used`,
      { type: 'SwitchgearWarning', code: 'FLEET_UNAVAILABLE' },
    );
  }

  private async withdraw(): Promise<void> {
    const { member, store, settings } = this;
    this.timer?.cancel();
    this.detach();
    member.leave();
    // If this exchange fails, the instance's membership and vote expire with its lease.
    if (member.connected) await within(systemClock, settings.timeout, store.exchange('listener')).catch(() => {});
    this.left();
  }
}
