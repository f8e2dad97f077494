import type { Outcome } from '../core/verdict.ts';
import type { TimeoutPhase } from '../runtime/errors/errors.ts';
import type {
  CallEvent,
  DeliveryOutcome,
  FallbackKind,
  RefusalReason,
  ShadowReason,
} from '../runtime/telemetry/events.ts';

/** One operation's series of an exporter's histogram. */
export interface DurationSeries {
  observe(seconds: number): void;
}

/** The metrics that are counted for each operation. */
export type CounterKey = Exclude<keyof OperationCounters, 'count'>;

const noRefusals = (): Record<ShadowReason, number> => ({
  'circuit-open': 0,
  'bulkhead-full': 0,
  'ramp-up': 0,
  'rate-limit': 0,
});

/** One operation's counts. Every label value starts at 0, or Prometheus's `increase()` would miss its first event. */
export class OperationCounters {
  readonly calls: Record<Outcome, number> = { success: 0, failure: 0, ignored: 0, cancelled: 0, refused: 0 };
  readonly timeouts: Record<TimeoutPhase, number> = { connect: 0, read: 0, total: 0, deadline: 0 };
  readonly refusals: Record<RefusalReason, number> = { 'forced-open': 0, ...noRefusals() };
  readonly wouldRefuse = noRefusals();
  readonly fallbacks: Record<FallbackKind, number> = { stale: 0, queued: 0, default: 0, failed: 0 };
  readonly deliveries: Record<DeliveryOutcome, number> = { delivered: 0, retry: 0, 'in-doubt': 0, dead: 0 };
  private readonly durations: DurationSeries;

  constructor(durations: DurationSeries) {
    this.durations = durations;
  }

  count({ outcome, reason, durationMs, wouldRefuse }: CallEvent): void {
    // The usual outcome has its own branch, because access by a computed name is slower.
    if (outcome === 'success') this.calls.success++;
    else this.calls[outcome]++;
    if (outcome === 'refused') {
      this.refusals[reason as RefusalReason]++;
      return;
    }
    if (wouldRefuse !== undefined) this.wouldRefuse[wouldRefuse]++;
    if (reason?.startsWith('timeout-')) this.timeouts[reason.slice('timeout-'.length) as TimeoutPhase]++;
    if (outcome !== 'cancelled' || durationMs > 0) this.durations.observe(durationMs / 1000);
  }
}
