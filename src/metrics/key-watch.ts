import type { BreakerState } from '../core/transition.ts';
import { systemClock } from '../runtime/platform/system-clock.ts';
import type { KeyStats } from '../runtime/telemetry/stats.ts';

/** What the metrics say of a dependency's keys, beyond how many are in each state. */
export interface KeyFigures {
  readonly forced: number;
  /** The keys that are open or half-open, and neither forced nor idle. */
  readonly tripped: number;
  readonly longestOpenMs: number;
  /** The keys that have a series of their own. */
  readonly labelled: readonly (readonly [key: string, state: BreakerState])[];
}

/** A key that a scrape found not closed. */
interface Outage {
  sinceMs: number;
  lastOpenAtMs: number;
}

/** A key that has been half-open for this long lacks the calls to probe with, so it doesn't count as an outage. */
const IDLE_MS = 5 * 60_000;

/**
 * Tracks how long each key has been open, from scrape to scrape. An alert can then tell one stuck key from many that
 * open briefly in turn, without a label for each key.
 */
export class KeyWatch {
  private readonly maxLabels: number;
  /** A key keeps its label for good. Passing labels on to other keys would create an unbounded number of series. */
  private readonly labelled = new Set<string>();
  /** Only a scrape adds entries, so this is never larger than the registry of keys. */
  private outages = new Map<string, Outage>();

  constructor(maxLabels: number) {
    this.maxLabels = maxLabels;
  }

  onTransition(key: string, from: BreakerState, to: BreakerState): void {
    const outage = this.outages.get(key);
    if (from === 'closed' || to === 'closed') this.outages.delete(key);
    else if (outage !== undefined && to === 'open') outage.lastOpenAtMs = systemClock.now();
  }

  /** Updates the outages from the keys that a scrape found, and returns the figures. */
  read(keys: readonly KeyStats[]): KeyFigures {
    const notClosed = keys.filter(({ state }) => state !== 'closed');
    for (const { key } of notClosed) if (this.labelled.size < this.maxLabels) this.labelled.add(key);
    const states = new Map(notClosed.map(({ key, state }) => [key, state]));
    return {
      forced: keys.filter(({ forced }) => forced !== undefined).length,
      ...this.follow(notClosed.filter(({ forced }) => forced === undefined)),
      labelled: [...this.labelled].map((key) => [key, states.get(key) ?? 'closed']),
    };
  }

  /** Counts and measures the outages of these keys, and forgets all other keys. */
  private follow(notClosed: readonly KeyStats[]): Pick<KeyFigures, 'tripped' | 'longestOpenMs'> {
    const nowMs = systemClock.now();
    const earlier = this.outages;
    this.outages = new Map();
    let longestOpenMs = 0;
    let tripped = 0;
    for (const { key, state } of notClosed) {
      const outage = earlier.get(key) ?? { sinceMs: nowMs, lastOpenAtMs: nowMs };
      if (state === 'open') outage.lastOpenAtMs = nowMs;
      if (nowMs - outage.lastOpenAtMs > IDLE_MS) outage.sinceMs = nowMs;
      else tripped++;
      this.outages.set(key, outage);
      longestOpenMs = Math.max(longestOpenMs, nowMs - outage.sinceMs);
    }
    return { tripped, longestOpenMs };
  }
}
