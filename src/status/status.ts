import type { Settings } from '../core/settings.ts';
import type { Incident } from '../runtime/telemetry/incidents.ts';
import type { BreakerStats, KeyStats, Stats } from '../runtime/telemetry/stats.ts';

/** The status view's JSON: one process's dependencies at one moment. */
export interface Status {
  /** Tells processes apart, where a load balancer may send each request to another. */
  instance: string;
  /** When it was taken, as an ISO time. */
  time: string;
  /** Worst first. */
  dependencies: DependencyStatus[];
}

/** All that `stats()` gives for a dependency, with its rates, troubled keys, outbox and settings. */
export interface DependencyStatus extends Stats {
  name: string;
  rates: Rates;
  /** An incident has its `key` only with the option `showKeys`, so `scope` says what it concerns. */
  incidents: (Incident & { scope: 'dependency' | 'key' | 'operation' })[];
  keys: Stats['keys'] & KeyList;
  /** Set if it uses an outbox. */
  outbox: OutboxStatus | undefined;
  settings: Settings;
}

/** Events per second, over the last `overMs`. */
export interface Rates {
  overMs: number;
  calls: number;
  failures: number;
  refusals: number;
  /** Those of the refusals that came from a rate limit, and from the bulkhead. */
  rateLimited: number;
  bulkheadFull: number;
  wouldRefuse: number;
  fallbacks: number;
  retries: number;
  retriesOverBudget: number;
}

/** The keys that are not closed, or are forced. */
export interface KeyList {
  forcedOpen: number;
  forcedClosed: number;
  /** The first of those keys, open ones first. */
  listed: KeyStatus[];
  /** How many more there are. */
  unlisted: number;
}

/** One key's breaker. It has its `key` only with the option `showKeys`. */
export type KeyStatus = BreakerStats & Pick<KeyStats, 'active'> & { key?: string };

/** The writes that wait in a dependency's outboxes, unless a store failed or was slow. */
export type OutboxStatus =
  | { up: false }
  | {
      up: true;
      pending: number;
      inDoubt: number;
      dead: number;
      oldestAgeMs: number;
      /** How many pending writes belong to an operation that no running process declares. Absent if none do. */
      orphaned?: number;
    };
