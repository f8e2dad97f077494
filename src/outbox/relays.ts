import { ConfigError } from '../config/error.ts';
import type { Guard } from '../runtime/guard/guard.ts';
import type { Backlog } from '../runtime/telemetry/backlog.ts';
import { Relay } from './drain/relay.ts';
import { warnOfOrphans } from './drain/upkeep.ts';
import { KeyedMutex } from './keyed-mutex.ts';
import type { OutboxSettings } from './settings.ts';
import { backlog } from './store/backlog.ts';
import type { Store } from './store/store.ts';

const ORPHAN_CHECK_MS = 5000;

/** What one dependency's operations share in an outbox. */
export interface Attachment {
  readonly relay: Relay;
  readonly mutex: KeyedMutex;
}

/** The dependencies that use one outbox in this process, each with its relay. */
export class Relays {
  private readonly store: Store;
  private readonly settings: OutboxSettings;
  private readonly attached = new Map<string, Attachment>();
  /** The orphaned operations that have been warned of. */
  private warned = new Set<string>();
  private orphanCheckAtMs: number | undefined;

  constructor(store: Store, settings: OutboxSettings) {
    this.store = store;
    this.settings = settings;
  }

  /** A dependency's part of the outbox. The first call for a dependency starts its drain. */
  attach(guard: Guard): Attachment {
    const known = this.attached.get(guard.name);
    if (known?.relay.guard === guard) return known;
    if (known !== undefined && !known.relay.guard.closed) {
      throw new ConfigError(
        `${guard.name}: another dependency of this name uses the outbox; make it once and share it`,
      );
    }
    const relay: Relay = new Relay(guard, this.store, this.settings, () => this.checkForOrphans(relay));
    const attachment = { relay, mutex: new KeyedMutex(guard.clock) };
    this.attached.set(guard.name, attachment);
    guard.attach({ stop: () => relay.stop(), backlog: () => this.backlogOf(relay) });
    return attachment;
  }

  /**
   * The backlog of every operation in the store. An operation that this process drains is never reported as orphaned,
   * even if its heartbeat is overdue.
   */
  async backlog(): Promise<Backlog[]> {
    return (await this.store.read(backlog)).map(({ orphaned, ...figures }) => {
      const relay = this.attached.get(figures.dependency)?.relay;
      const isDrained = relay !== undefined && !relay.stopped && relay.operations.includes(figures.operation);
      return orphaned && !isDrained ? { ...figures, orphaned } : figures;
    });
  }

  wake(): void {
    for (const { relay } of this.attached.values()) relay.wake();
  }

  async stop(): Promise<void> {
    await Promise.all([...this.attached.values()].map(({ relay }) => relay.stop()));
  }

  /** The relay that speaks for the whole outbox: the first that is still running. */
  private get leader(): Relay | undefined {
    return [...this.attached.values()].find(({ relay }) => !relay.stopped)?.relay;
  }

  /** A dependency that was renamed has no metrics of its own any more, so the leader reports its orphans too. */
  private async backlogOf(relay: Relay): Promise<Backlog[]> {
    const { name } = relay.guard;
    const all = await this.backlog();
    const own = all.filter(({ dependency }) => dependency === name);
    const unused = relay.operations
      .filter((operation) => !own.some((each) => each.operation === operation))
      .map((operation) => ({ dependency: name, operation, pending: 0, inDoubt: 0, dead: 0, oldestAgeMs: 0 }));
    const strays = all.filter(({ dependency, orphaned }) => orphaned && !this.attached.has(dependency));
    return [...own, ...unused, ...(relay === this.leader ? strays : [])];
  }

  private async checkForOrphans(relay: Relay): Promise<void> {
    const nowMs = relay.guard.clock.now();
    // The first check waits too, for the operations that are still being declared.
    this.orphanCheckAtMs ??= nowMs + ORPHAN_CHECK_MS;
    if (relay !== this.leader || nowMs < this.orphanCheckAtMs) return;
    this.orphanCheckAtMs = nowMs + ORPHAN_CHECK_MS;
    const orphans = (await this.backlog()).filter(({ orphaned }) => orphaned);
    const nameOf = ({ dependency, operation }: Backlog): string => JSON.stringify([dependency, operation]);
    for (const orphan of orphans) if (!this.warned.has(nameOf(orphan))) warnOfOrphans(orphan);
    this.warned = new Set(orphans.map(nameOf));
  }
}
