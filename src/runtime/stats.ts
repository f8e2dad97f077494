import type { BreakerState } from '../core/breaker.ts';
import type { Outcome } from '../core/verdict.ts';
import type { TimeoutPhase } from './errors.ts';
import type { OutcomeReason } from './events.ts';

/** A dependency's figures at one moment. Counts run from its creation. */
export interface Stats {
  state: BreakerState;
  /** Calls that have an outcome: the sum of the next five counts. */
  calls: number;
  successes: number;
  failures: number;
  ignored: number;
  cancelled: number;
  refused: number;
  refusals: { circuitOpen: number; bulkheadFull: number };
  timeouts: Record<TimeoutPhase, number>;
  fallbacks: number;
  /** Times the breaker opened, from closed or from half-open. */
  trips: number;
  /** The outcomes that the breaker is judging now. */
  window: { calls: number; failures: number; slow: number };
  bulkhead: { max: number; active: number; queued: number; writtenOff: number };
  /** Calls that could not be recorded, because the disk was full or too slow. */
  unrecorded: number;
}

/** The running counts behind `Stats`. */
export class Counters {
  fallbacks = 0;
  trips = 0;
  writtenOff = 0;
  unrecorded = 0;
  private readonly outcomes: Record<Outcome, number> = { success: 0, failure: 0, ignored: 0, cancelled: 0, refused: 0 };
  private readonly reasons: Partial<Record<OutcomeReason, number>> = {};

  count(outcome: Outcome, reason: OutcomeReason | undefined): void {
    this.outcomes[outcome]++;
    if (reason !== undefined) this.reasons[reason] = this.of(reason) + 1;
  }

  snapshot(): Omit<Stats, 'state' | 'window' | 'bulkhead'> {
    const { success, failure, ignored, cancelled, refused } = this.outcomes;
    return {
      calls: success + failure + ignored + cancelled + refused,
      successes: success,
      failures: failure,
      ignored,
      cancelled,
      refused,
      refusals: { circuitOpen: this.of('circuit-open'), bulkheadFull: this.of('bulkhead-full') },
      timeouts: {
        connect: this.of('timeout-connect'),
        read: this.of('timeout-read'),
        total: this.of('timeout-total'),
        deadline: this.of('timeout-deadline'),
      },
      fallbacks: this.fallbacks,
      trips: this.trips,
      unrecorded: this.unrecorded,
    };
  }

  private of(reason: OutcomeReason): number {
    return this.reasons[reason] ?? 0;
  }
}
