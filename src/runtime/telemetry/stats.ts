import type { Breaker } from '../../core/breaker.ts';
import type { Forced } from '../../core/settings.ts';
import type { Learned } from '../../core/snapshot.ts';
import type { Throttling } from '../../core/throttling.ts';
import type { BreakerState } from '../../core/transition.ts';
import type { Outcome } from '../../core/verdict.ts';
import type { TimeoutPhase } from '../errors/errors.ts';
import type { OutcomeReason, ShadowReason } from './events.ts';
import type { Incident } from './incidents.ts';

/** One breaker at one moment. */
export interface BreakerStats {
  /** Whether the breaker tunes itself or runs on given numbers. */
  mode: 'auto' | 'fixed';
  state: BreakerState;
  /** The state that the breaker is forced into, if any. */
  forced: Forced | undefined;
  /** For how long it has been forced. */
  forcedForMs: number | undefined;
  /** What is left of the cooldown; 0 unless open. */
  retryAfterMs: number;
  /** The share of calls admitted, not counting probes: under 1 during a ramp-up, and 0 unless closed. */
  admitting: number;
  /** The outcomes in the breaker's window now. */
  window: { calls: number; failures: number; slow: number };
  /** The calls admitted a second, while the upstream is limiting or shedding load. Undefined if there is no limit. */
  rateLimit: number | undefined;
  /** What a self-tuning breaker has learned. Undefined for a fixed one. */
  learned: Learned | undefined;
}

/** One key's breaker, and the slots that the key's calls hold. */
export interface KeyStats extends BreakerStats {
  key: string;
  active: number;
}

/** Calls by the reason for refusing them. */
export interface Refusals {
  circuitOpen: number;
  bulkheadFull: number;
  rampUp: number;
  rateLimit: number;
}

/** What a dependency has counted since it was made. */
export interface Counts {
  /** Attempts that have an outcome: the sum of the next five counts. */
  calls: number;
  successes: number;
  failures: number;
  ignored: number;
  cancelled: number;
  refused: number;
  refusals: Refusals & { forcedOpen: number };
  /** Calls that were sent in shadow, and would otherwise have been refused. */
  wouldRefuse: Refusals;
  timeouts: Record<TimeoutPhase, number>;
  /** The retries that were sent, and those that the budget didn't allow. */
  retries: { sent: number; overBudget: number };
  fallbacks: number;
  /**
   * How often a breaker opened, other than by force or from a snapshot. A self-tuning breaker counts one trip for each
   * incident. A fixed one also counts each failed round of probes.
   */
  trips: number;
  /** Calls that could not be recorded, because the disk was full or too slow. */
  unrecorded: number;
}

/** What an instance knows of its fleet. */
export interface FleetStats {
  /** False while the shared store is slow, down or unreadable, and this instance carries on alone. */
  connected: boolean;
  /** The instances that are alive and neither forced nor in shadow mode, as of the last sync. */
  instances: number;
  /** How many of those instances vote to open, because their own calls opened their breaker. */
  votes: number;
}

/** A dependency's figures at one moment. The breaker fields describe the dependency's own breaker, not a key's. */
export interface Stats extends BreakerStats, Counts {
  shadow: boolean;
  /** The latest incidents, oldest first. */
  incidents: Incident[];
  /** The operations that are refused by a breaker of their own. The calls that name none are `''`. */
  openOperations: string[];
  /** `limit` is how many calls may run at once now. In `auto` mode it may be under `max`. */
  bulkhead: { mode: 'auto' | 'fixed'; max: number; limit: number; active: number; queued: number; writtenOff: number };
  /** Keys by the state of their breaker, and how many were dropped to make room. */
  keys: { closed: number; open: number; halfOpen: number; dropped: number };
  /** Set while its state is shared with other instances. */
  fleet: FleetStats | undefined;
}

/** A breaker's figures at `nowMs`. */
export function statsOfBreaker(breaker: Breaker, { limiter }: Throttling, nowMs: number): BreakerStats {
  return {
    mode: breaker.settings.mode ?? 'fixed',
    state: breaker.stateAt(nowMs),
    forced: breaker.forced,
    forcedForMs: breaker.forced && Math.round(nowMs - breaker.forcedAtMs),
    retryAfterMs: breaker.retryAfterMs(nowMs),
    admitting: breaker.shareAt(nowMs),
    window: breaker.windowAt(nowMs),
    rateLimit: limiter?.limitAt(nowMs),
    learned: breaker.learned(nowMs),
  };
}

/** Hears of a dependency's calls. It runs on the call path, so it must be quick and must not throw. */
export interface CallWatcher {
  onSent(nowMs: number): void;
  /** A stream or a response has begun to flow. */
  onFlowing(): void;
  /** Called just before the outcome is counted. */
  onOutcome(outcome: Outcome, nowMs: number): void;
  /** Called just before the fallback is counted. */
  onFallback(nowMs: number): void;
}

type ByReason = Partial<Record<OutcomeReason, number>>;

/** The running counts behind `Counts`. */
export class Counters {
  /** Set by the status view, which keeps a history of the counts. */
  watcher: CallWatcher | undefined;
  fallbacks = 0;
  /** Those of the fallbacks that had no answer. */
  failedFallbacks = 0;
  /** The answers that were slow. They are counted only for a `watcher`. */
  slowAnswers = 0;
  trips = 0;
  writtenOff = 0;
  unrecorded = 0;
  retriesSent = 0;
  retriesOverBudget = 0;
  private readonly outcomes: Record<Outcome, number> = { success: 0, failure: 0, ignored: 0, cancelled: 0, refused: 0 };
  private readonly reasons: ByReason = {};
  private wouldRefuse: ByReason | undefined;

  count(outcome: Outcome, reason: OutcomeReason | undefined, wouldRefuse: ShadowReason | undefined): void {
    this.outcomes[outcome]++;
    if (reason !== undefined) this.reasons[reason] = (this.reasons[reason] ?? 0) + 1;
    if (wouldRefuse === undefined) return;
    this.wouldRefuse ??= {};
    this.wouldRefuse[wouldRefuse] = (this.wouldRefuse[wouldRefuse] ?? 0) + 1;
  }

  read(): Counts {
    const { success, failure, ignored, cancelled, refused } = this.outcomes;
    const timeouts = (phase: TimeoutPhase): number => this.reasons[`timeout-${phase}`] ?? 0;
    return {
      calls: success + failure + ignored + cancelled + refused,
      successes: success,
      failures: failure,
      ignored,
      cancelled,
      refused,
      refusals: { ...refusalsIn(this.reasons), forcedOpen: this.reasons['forced-open'] ?? 0 },
      wouldRefuse: refusalsIn(this.wouldRefuse ?? {}),
      timeouts: {
        connect: timeouts('connect'),
        read: timeouts('read'),
        total: timeouts('total'),
        deadline: timeouts('deadline'),
      },
      retries: { sent: this.retriesSent, overBudget: this.retriesOverBudget },
      fallbacks: this.fallbacks,
      trips: this.trips,
      unrecorded: this.unrecorded,
    };
  }
}

function refusalsIn(counts: ByReason): Refusals {
  const of = (reason: ShadowReason): number => counts[reason] ?? 0;
  return {
    circuitOpen: of('circuit-open'),
    bulkheadFull: of('bulkhead-full'),
    rampUp: of('ramp-up'),
    rateLimit: of('rate-limit'),
  };
}
