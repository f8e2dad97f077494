import { Breaker, type BreakerHost, type Circumstances } from './breaker.ts';
import type { KeyUsage } from './bulkhead.ts';
import { DEFAULT_COOLDOWN } from './cooldown.ts';
import { Pace } from './pace.ts';
import type { BreakerSettings, KeySettings } from './settings.ts';
import { Throttling } from './throttling.ts';
import type { Transition } from './transition.ts';

/** The defaults of the `keys` option. */
export const DEFAULT_KEYS: KeySettings = { max: 1000, share: 0.5 };

/** A full registry evicts this share of its keys at once, so that it seldom has to be sorted. */
export const DROPPED_SHARE = 0.1;

/** One key's breaker, and its part of the bulkhead. */
export class KeyedBreaker implements BreakerHost, KeyUsage {
  readonly key: string;
  readonly breaker: Breaker;
  readonly throttling = new Throttling();
  readonly pace = new Pace();
  active = 0;
  queued = 0;
  usedAtMs = 0;
  /** Whether the breaker is open or half-open. It is cached, because `stateAt` could start a transition. */
  tripped = false;
  private readonly host: BreakerHost;

  constructor(key: string, settings: BreakerSettings, timeoutMs: number, host: BreakerHost) {
    this.key = key;
    this.host = host;
    this.breaker = new Breaker(settings, this, timeoutMs);
  }

  get mayStall(): boolean | undefined {
    return this.host.mayStall;
  }

  random(): number {
    return this.host.random();
  }

  mayOpen(nowMs: number): boolean {
    return !this.throttling.explainsFailures(nowMs);
  }

  onStateChange(transition: Transition, circumstances: Circumstances): void {
    this.tripped = transition.to !== 'closed';
    this.throttling.reset(circumstances.nowMs);
    this.host.onStateChange({ ...transition, key: this.key }, circumstances);
  }
}

/**
 * The keys' breakers, each made at its key's first call. When full, it evicts by `evictionRank`, then by least recent
 * use.
 */
export class BreakerRegistry {
  /** How many keys have been evicted. */
  dropped = 0;
  private readonly entries = new Map<string, KeyedBreaker>();
  private readonly host: BreakerHost;
  private settings: BreakerSettings;
  private max: number;
  private timeoutMs: number;

  constructor(settings: BreakerSettings, max: number, host: BreakerHost, timeoutMs: number = Number.POSITIVE_INFINITY) {
    this.timeoutMs = timeoutMs;
    this.settings = settings;
    this.max = max;
    this.host = host;
  }

  /** Returns a copy, because using a breaker runs listeners, which may add keys. */
  all(): KeyedBreaker[] {
    return [...this.entries.values()];
  }

  find(key: string): KeyedBreaker | undefined {
    return this.entries.get(key);
  }

  /** The key's breaker, which is made if need be. */
  use(key: string, nowMs: number): KeyedBreaker {
    let keyed = this.entries.get(key);
    if (keyed === undefined) {
      if (this.entries.size >= this.max) this.shrinkTo(Math.floor(this.max * (1 - DROPPED_SHARE)), nowMs);
      keyed = new KeyedBreaker(key, this.settings, this.timeoutMs, this.host);
      this.entries.set(key, keyed);
    }
    keyed.usedAtMs = nowMs;
    return keyed;
  }

  configure(settings: BreakerSettings, max: number, nowMs: number, timeoutMs: number = this.timeoutMs): void {
    this.timeoutMs = timeoutMs;
    this.settings = settings;
    this.max = max;
    this.shrinkTo(max, nowMs);
    for (const { breaker } of this.entries.values()) breaker.configure(settings, nowMs, timeoutMs);
  }

  private shrinkTo(size: number, nowMs: number): void {
    const ranked = this.all().map((keyed) => ({ keyed, rank: this.evictionRank(keyed, nowMs) }));
    ranked.reverse().sort((a, b) => b.rank - a.rank || b.keyed.usedAtMs - a.keyed.usedAtMs);
    for (const { keyed } of ranked.slice(size)) {
      this.entries.delete(keyed.key);
      this.dropped++;
    }
  }

  /**
   * How much would be lost by evicting a key; the lowest rank goes first. From the top: a force, the count of calls in
   * flight, an open or half-open state, some failed or slow calls, nothing.
   */
  private evictionRank({ breaker, active, queued, tripped, usedAtMs }: KeyedBreaker, nowMs: number): number {
    if (breaker.forced !== undefined) return 4;
    if (active + queued > 0) return 3;
    // Keys that tripped and were never called again would otherwise fill the table for good.
    if (nowMs - usedAtMs > 2 * (this.settings.cooldown?.max ?? DEFAULT_COOLDOWN.max)) return 0;
    if (tripped) return 2;
    const { failures, slow } = breaker.windowAt(nowMs);
    return failures + slow > 0 ? 1 : 0;
  }
}
