import type { CheckedOptions } from '../../config/schema.ts';
import { DEFAULT_KEYS, DROPPED_SHARE } from '../../core/keys.ts';
import { GUARD } from '../../runtime/guard/guard.ts';
import { GuardedHttpDependency } from '../http-dependency.ts';
import { type GroupGuard, OriginGuard } from './guards.ts';

/** The dependency of each origin, made at its first request. There are at most `keys.max`. */
export class Origins {
  /** How many have been evicted. */
  dropped = 0;
  private readonly group: GroupGuard;
  /** The least recently used comes first. */
  private readonly entries = new Map<string, GuardedHttpDependency>();
  /** The evicted origins whose last calls have yet to end. */
  private readonly closing = new Set<Promise<void>>();

  constructor(group: GroupGuard) {
    this.group = group;
  }

  all(): GuardedHttpDependency[] {
    return [...this.entries.values()];
  }

  find(origin: string): GuardedHttpDependency | undefined {
    return this.entries.get(origin);
  }

  /** Finds or makes an origin's dependency, and notes that it has been used. */
  use(origin: string): GuardedHttpDependency {
    const dependency = this.entries.get(origin) ?? this.make(origin);
    this.entries.delete(origin);
    this.entries.set(origin, dependency);
    return dependency;
  }

  /** Gives every origin the group's present options. */
  reconfigure(): void {
    for (const dependency of this.all()) {
      dependency[GUARD].configure(this.optionsFor(dependency.origin), this.group.settings);
    }
    if (this.entries.size > this.max) this.evict(this.entries.size - this.max);
  }

  async close(): Promise<void> {
    await Promise.all([...this.closing, ...this.all().map((dependency) => dependency.close())]);
  }

  private get max(): number {
    return (this.group.settings.keys ?? DEFAULT_KEYS).max;
  }

  private optionsFor(origin: string): CheckedOptions {
    return { ...this.group.options, record: undefined, origin } as CheckedOptions;
  }

  private make(origin: string): GuardedHttpDependency {
    const { group } = this;
    if (this.entries.size >= this.max) this.evict(Math.ceil(this.max * DROPPED_SHARE));
    const dependency = new GuardedHttpDependency(new OriginGuard(group, origin, this.optionsFor(origin)), true);
    if (group.override !== undefined) dependency.force(group.override);
    return dependency;
  }

  private evict(count: number): void {
    const ranked = this.all().map((dependency) => ({ dependency, rank: this.evictionRank(dependency) }));
    for (const { dependency } of ranked.sort((a, b) => a.rank - b.rank).slice(0, count)) {
      if (!this.entries.delete(dependency.origin)) continue;
      this.dropped++;
      const closed = dependency.close().finally(() => this.closing.delete(closed));
      this.closing.add(closed);
    }
  }

  /** The lowest goes first: the origins of which nothing is lost by forgetting them. */
  private evictionRank(dependency: GuardedHttpDependency): number {
    const { gate, clock, override } = dependency[GUARD];
    const nowMs = clock.now();
    if (override !== this.group.override) return 4;
    if (gate.bulkhead.active + gate.bulkhead.queued > 0) return 3;
    if (gate.breaker.stateAt(nowMs) !== 'closed') return 2;
    return gate.breaker.windowAt(nowMs).failures > 0 ? 1 : 0;
  }
}
