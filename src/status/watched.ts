import type { Forced } from '../core/settings.ts';
import { BacklogReader, type BacklogReading } from '../runtime/backlog-reader.ts';
import type { Dependency } from '../runtime/dependency.ts';
import { systemClock } from '../runtime/platform/system-clock.ts';
import type { Incident } from '../runtime/telemetry/incidents.ts';
import type { KeyStats } from '../runtime/telemetry/stats.ts';
import { RateGauge } from './rates.ts';
import type { DependencyStatus, KeyList, OutboxStatus } from './status.ts';

/** What the status view needs of a dependency. Plain and HTTP ones both fit. */
export type Watchable = Pick<Dependency, 'name' | 'settings' | 'stats' | 'keys' | 'backlog'>;

const MAX_LISTED_KEYS = 20;
const KEY_ORDER = ['open', 'half-open', 'closed'];

/** One dependency, as the status view reads it. */
export class Watched {
  private readonly dependency: Watchable;
  private readonly showKeys: boolean;
  private readonly rates: RateGauge;
  private readonly backlog: BacklogReader;

  constructor(dependency: Watchable, showKeys: boolean) {
    this.dependency = dependency;
    this.showKeys = showKeys;
    this.rates = new RateGauge(dependency.stats(), systemClock.now());
    this.backlog = new BacklogReader(dependency);
  }

  async read(): Promise<DependencyStatus> {
    const { dependency } = this;
    // Read the store first, so that the other figures are still fresh if the store is slow.
    const backlog = await this.backlog.read();
    const stats = dependency.stats();
    return {
      name: dependency.name,
      ...stats,
      rates: this.rates.read(stats, systemClock.now()),
      incidents: stats.incidents.map((incident) => this.shown(incident)),
      keys: { ...stats.keys, ...this.list(dependency.keys()) },
      outbox: backlog && outboxStatus(backlog),
      settings: dependency.settings,
    };
  }

  private shown({ key, ...incident }: Incident): DependencyStatus['incidents'][number] {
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

function outboxStatus(backlog: BacklogReading): OutboxStatus {
  if (backlog === 'down') return { up: false };
  const total = (state: 'pending' | 'inDoubt' | 'dead'): number => backlog.reduce((sum, each) => sum + each[state], 0);
  const oldestAgeMs = Math.max(0, ...backlog.map((each) => each.oldestAgeMs));
  const orphaned = backlog.reduce((sum, each) => sum + (each.orphaned ? each.pending : 0), 0);
  const figures = { pending: total('pending'), inDoubt: total('inDoubt'), dead: total('dead'), oldestAgeMs };
  return { up: true, ...figures, ...(orphaned > 0 && { orphaned }) };
}
