import type { Forced } from '../core/settings.ts';
import { BacklogReader, type BacklogReading } from '../runtime/backlog-reader.ts';
import type { Dependency } from '../runtime/dependency.ts';
import { GUARD, type Guard } from '../runtime/guard/guard.ts';
import type { Incident } from '../runtime/telemetry/incidents.ts';
import type { KeyStats } from '../runtime/telemetry/stats.ts';
import { History } from './history/history.ts';
import type { Evidence } from './judgement/evidence.ts';
import type { KeyList, OutboxStatus, ShownIncident } from './status.ts';

/** What the status view needs of a dependency. Plain and HTTP ones both fit. */
export type Watchable = Pick<Dependency, 'name' | 'settings' | 'stats' | 'keys' | 'backlog'>;

const MAX_LISTED_KEYS = 20;
const KEY_ORDER = ['open', 'half-open', 'closed'];

/** One dependency, as the status view reads it. */
export class Watched {
  private readonly dependency: Watchable;
  private readonly showKeys: boolean;
  private readonly guard: Guard;
  private readonly history: History;
  private readonly backlog: BacklogReader;

  constructor(dependency: Watchable, showKeys: boolean) {
    this.dependency = dependency;
    this.showKeys = showKeys;
    this.guard = (dependency as Watchable & { [GUARD]: Guard })[GUARD];
    this.history = History.of(this.guard.counters, this.guard.clock);
    this.backlog = new BacklogReader(dependency);
  }

  async read(): Promise<Evidence> {
    const { dependency, guard } = this;
    // Read the store first, so that the other figures are still fresh if the store is slow.
    const backlog = await this.backlog.read();
    const stats = dependency.stats();
    const activity = this.history.read();
    const keys = dependency.keys();
    const figures = {
      name: dependency.name,
      ...stats,
      rates: activity.rates,
      lastMinute: activity.minute,
      lastCall: activity.lastCall,
      history: activity.timeline,
      incidents: stats.incidents.map((incident) => this.shown(incident)),
      keys: { ...stats.keys, ...this.list(keys) },
      outbox: backlog && outboxStatus(backlog),
      settings: dependency.settings,
    };
    return {
      figures,
      activity,
      longestTimeoutMs: guard.longestTotalMs,
      downForMs: { outbox: guard.storeDownForMs('outbox'), fleet: guard.storeDownForMs('fleet') },
      keysForcedForMs: { open: longestForcedMs(keys, 'open'), closed: longestForcedMs(keys, 'closed') },
      isShutDown: guard.closed,
    };
  }

  private shown({ key, ...incident }: Incident): ShownIncident {
    if (key !== undefined) return { scope: 'key', ...(this.showKeys && { key }), ...incident };
    return { scope: incident.operation === undefined ? 'dependency' : 'operation', ...incident };
  }

  private list(keys: readonly KeyStats[]): KeyList {
    const troubled = keys
      .filter(({ state, forced }) => state !== 'closed' || forced !== undefined)
      .sort((a, b) => KEY_ORDER.indexOf(a.state) - KEY_ORDER.indexOf(b.state));
    const listed = troubled
      .slice(0, MAX_LISTED_KEYS)
      .map(({ key, ...rest }) => (this.showKeys ? { key, ...rest } : rest));
    const forced = (state: Forced): number => troubled.filter((each) => each.forced === state).length;
    return {
      forcedOpen: forced('open'),
      forcedClosed: forced('closed'),
      listed,
      unlisted: troubled.length - listed.length,
    };
  }
}

function longestForcedMs(keys: readonly KeyStats[], state: Forced): number {
  return keys.reduce((most, { forced, forcedForMs = 0 }) => (forced === state ? Math.max(most, forcedForMs) : most), 0);
}

function outboxStatus(backlog: BacklogReading): OutboxStatus {
  if (backlog === 'down') return { up: false };
  const total = (state: 'pending' | 'inDoubt' | 'dead'): number => backlog.reduce((sum, each) => sum + each[state], 0);
  const oldestAgeMs = Math.max(0, ...backlog.map((each) => each.oldestAgeMs));
  const orphaned = backlog.reduce((sum, each) => sum + (each.orphaned ? each.pending : 0), 0);
  const figures = { pending: total('pending'), inDoubt: total('inDoubt'), dead: total('dead'), oldestAgeMs };
  return { up: true, ...figures, ...(orphaned > 0 && { orphaned }) };
}
