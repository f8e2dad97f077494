import type { Settings } from '../core/settings.ts';
import type { Incident } from '../runtime/telemetry/incidents.ts';
import type { BreakerStats, KeyStats, Stats } from '../runtime/telemetry/stats.ts';
import type { Tally } from './history/tally.ts';

/** The status view's JSON: one process's dependencies at one moment. */
export interface Status {
  /** Tells processes apart, where a load balancer may send each request to another. */
  instance: string;
  /** When the process started, and when this was taken, as ISO times. */
  started: string;
  time: string;
  /** The worst of its dependencies. It is `idle` only if they all are. */
  health: Health;
  /** Worst first. */
  dependencies: DependencyStatus[];
}

/**
 * How a dependency's callers are doing.
 * - `trouble`: callers or writes are being hurt now.
 * - `warning`: they were a moment ago, or soon may be.
 * - `well`: the upstream has been answering them for the last minute.
 * - `idle`: nothing is known to be wrong, but no call has ended in the last minute.
 */
export type Health = 'trouble' | 'warning' | 'well' | 'idle';

/** Something about a dependency that the person on call should know. */
export interface Concern {
  /** What it is about. Unlike the words, a script can rely on this. */
  kind: ConcernKind;
  level: 'trouble' | 'warning';
  /** What is wrong, in a few words. */
  title: string;
  /** Why, with the figures, and what is being done about it. */
  detail: string;
  /** When it began, in epoch milliseconds, if that is known. */
  since?: number | undefined;
}

/** The things that a concern can be about. */
export type ConcernKind =
  | 'breaker'
  | 'keys'
  | 'operations'
  | 'forced'
  | 'recovered'
  | 'ramp-up'
  | 'rate-limit'
  | 'bulkhead'
  | 'refusals'
  | 'failures'
  | 'silence'
  | 'cancelled'
  | 'ignored'
  | 'fallbacks'
  | 'retry-budget'
  | 'shut-down'
  | 'outbox'
  | 'fleet';

/** A dependency's figures, and the judgement of them. */
export interface DependencyStatus extends Figures {
  health: Health;
  /** Worst first. There are none if it is `well` or `idle`. */
  concerns: Concern[];
}

/** All that `stats()` gives for a dependency, with its latest calls, troubled keys, outbox and settings. */
export interface Figures extends Stats {
  name: string;
  rates: Rates;
  lastMinute: Tally;
  /** When a call last ended, in epoch milliseconds. Undefined if none has since the history began. */
  lastCall: number | undefined;
  history: Timeline;
  incidents: ShownIncident[];
  keys: Stats['keys'] & KeyList;
  /** Set if it uses an outbox. */
  outbox: OutboxStatus | undefined;
  settings: Settings;
}

/** An incident has its `key` only with the option `showKeys`, so `scope` says what it concerns. */
export type ShownIncident = Incident & { scope: 'dependency' | 'key' | 'operation' };

/** The attempts that ended in each step of the last 15 minutes, oldest first. Times are in epoch milliseconds. */
export interface Timeline {
  /** When the history began. Nothing is known of any step before that. */
  since: number;
  /** The start of the first step, and the present, which is within the last. */
  start: number;
  end: number;
  stepMs: number;
  answered: number[];
  /** Those of the answers that took longer than `breaker.slow.after` or, without that, half of the total timeout. */
  slow: number[];
  failed: number[];
  refused: number[];
  cancelled: number[];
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
