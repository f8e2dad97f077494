import { randomBytes } from 'node:crypto';
import type { Timer } from '../config/options.ts';
import type { Agreement } from '../core/fleet.ts';
import { FleetMember } from '../core/fleet-member.ts';
import type { Extension } from '../runtime/guard/extension.ts';
import type { Guard } from '../runtime/guard/guard.ts';
import { systemClock } from '../runtime/platform/system-clock.ts';
import { within } from '../runtime/platform/within.ts';
import type { TransitionEvent } from '../runtime/telemetry/events.ts';
import type { Stats } from '../runtime/telemetry/stats.ts';
import { backgroundClock, type Connection } from './connection.ts';
import { type FleetSettings, leaseMs } from './options.ts';
import { FleetStore, type Role } from './store.ts';

/** Enough to learn the agreement, vote, propose, and propose again after losing a race. */
const EXCHANGES_PER_SYNC = 4;
/** However often a breaker changes, syncs are this share of the interval apart. */
const SHORTEST_GAP = 0.1;

/** Keeps one dependency in step with its fleet, in the background. */
export class RedisLink implements Extension {
  /** Resolves when the first sync has ended, well or not. */
  readonly started: Promise<void>;
  private readonly guard: Guard;
  private readonly settings: FleetSettings;
  private readonly member: FleetMember;
  private readonly store: FleetStore;
  private readonly left: () => void;
  private readonly detach: () => void;
  private timer: Timer | undefined;
  private syncedAtMs = 0;
  private prompted = false;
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
    guard.events.on('transition', this.transitioned);
    this.started = this.sync();
  }

  mayProbe(nowMs: number): boolean {
    const answer = this.member.mayProbe(nowMs);
    if (answer === 'ask') this.prompt();
    return answer === 'yes';
  }

  stats(): Pick<Stats, 'fleet'> {
    const { connected, view } = this.member;
    return { fleet: { connected, instances: view?.instances ?? 0, votes: view?.votes ?? 0 } };
  }

  /** Takes the dependency out of the fleet. */
  close(): Promise<void> {
    this.leaving ??= this.withdraw();
    return this.leaving;
  }

  private readonly transitioned = (event: TransitionEvent): void => {
    if (event.key === undefined && this.member.onStateChange(event, this.guard.clock.now())) this.prompt();
  };

  /** Brings the next sync forward. A call may be waiting, so nothing is sent from here. */
  private prompt(): void {
    if (this.prompted) return;
    this.prompted = true;
    if (this.timer !== undefined) this.schedule();
  }

  private schedule(): void {
    // Instances that started together drift apart.
    const share = this.prompted && this.member.connected ? SHORTEST_GAP : 1 - SHORTEST_GAP * Math.random();
    this.timer?.cancel();
    this.timer = backgroundClock.wakeAt(this.syncedAtMs + share * this.settings.interval, () => void this.sync());
  }

  private async sync(): Promise<void> {
    this.timer = undefined;
    this.prompted = false;
    try {
      await this.converse();
    } catch (error) {
      this.member.lose();
      if (this.leaving === undefined) this.warn(error as Error);
    }
    this.syncedAtMs = systemClock.now();
    if (this.leaving === undefined) this.schedule();
  }

  private async converse(): Promise<void> {
    const { member, store } = this;
    const { clock } = this.guard;
    let proposal: Agreement | undefined;
    for (let exchanges = 0; exchanges < EXCHANGES_PER_SYNC && this.leaving === undefined; exchanges++) {
      const { seen } = store;
      const askedAtMs = clock.now();
      const view = await store.exchange(this.role(askedAtMs), proposal);
      if (this.leaving !== undefined) return;
      member.hear(view, askedAtMs, clock.now());
      this.warned = false;
      proposal = member.propose(clock.now());
      const voteIgnored = store.seen !== seen && view.agreement?.state !== 'open' && member.votes(clock.now());
      if (proposal === undefined && !voteIgnored) return;
    }
  }

  private role(nowMs: number): Role {
    if (!this.member.counts) return 'listener';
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
    const { guard, member, store, settings } = this;
    this.timer?.cancel();
    guard.events.off('transition', this.transitioned);
    this.detach();
    // If this fails, its place and its vote expire with its lease.
    if (member.connected) await within(systemClock, settings.timeout, store.exchange('listener')).catch(() => {});
    this.left();
  }
}
