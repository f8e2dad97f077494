/** One metric, as both exporters, the alert rules, the dashboard and the docs know it. */
export interface MetricSpec {
  readonly name: string;
  readonly type: 'counter' | 'gauge' | 'histogram';
  /** The labels besides `dependency`. */
  readonly labels: readonly string[];
  readonly help: string;
  /** Set where processes see one shared thing, so that adding them up would be wrong. */
  readonly across?: 'max' | 'min';
}

/** Every metric. */
export const METRICS = {
  state: {
    name: 'switchgear_state',
    type: 'gauge',
    labels: ['state'],
    help: '1 for the state that the breaker is in, and 0 for the other two.',
  },
  transitions: {
    name: 'switchgear_transitions_total',
    type: 'counter',
    labels: ['from', 'to'],
    help: "Changes of the breaker's state.",
  },
  trips: {
    name: 'switchgear_trips_total',
    type: 'counter',
    labels: [],
    help: 'Times that the breaker opened, from closed or from half-open.',
  },
  lastTrip: {
    name: 'switchgear_last_trip_timestamp_seconds',
    type: 'gauge',
    labels: [],
    help: 'When the breaker last opened; 0 if it never has.',
    across: 'max',
  },
  calls: {
    name: 'switchgear_calls_total',
    type: 'counter',
    labels: ['operation', 'outcome'],
    help: "Calls by outcome, with an outbox's attempts.",
  },
  timeouts: {
    name: 'switchgear_timeouts_total',
    type: 'counter',
    labels: ['operation', 'phase'],
    help: 'Calls that ran out of time.',
  },
  refusals: {
    name: 'switchgear_refusals_total',
    type: 'counter',
    labels: ['operation', 'reason'],
    help: 'Calls that the breaker or the bulkhead refused.',
  },
  fallbacks: {
    name: 'switchgear_fallbacks_total',
    type: 'counter',
    labels: ['operation', 'kind'],
    help: 'Fallbacks by what they answered with; failed if the caller got an error.',
  },
  duration: {
    name: 'switchgear_call_duration_seconds',
    type: 'histogram',
    labels: ['operation'],
    help: 'How long the calls that were sent took.',
  },
  bulkheadActive: { name: 'switchgear_bulkhead_active', type: 'gauge', labels: [], help: 'Slots in use.' },
  bulkheadQueued: { name: 'switchgear_bulkhead_queued', type: 'gauge', labels: [], help: 'Calls waiting for a slot.' },
  bulkheadMax: { name: 'switchgear_bulkhead_max', type: 'gauge', labels: [], help: 'Slots in all.' },
  outboxUp: {
    name: 'switchgear_outbox_up',
    type: 'gauge',
    labels: [],
    help: "1 if the outbox's store answered in time for this scrape.",
    across: 'min',
  },
  outboxWrites: {
    name: 'switchgear_outbox_writes',
    type: 'gauge',
    labels: ['operation', 'state'],
    help: 'Writes in the outbox, whichever process queued them.',
    across: 'max',
  },
  outboxAge: {
    name: 'switchgear_outbox_oldest_age_seconds',
    type: 'gauge',
    labels: ['operation'],
    help: 'The age of the oldest pending write; 0 with none.',
    across: 'max',
  },
  deliveries: {
    name: 'switchgear_outbox_deliveries_total',
    type: 'counter',
    labels: ['operation', 'outcome'],
    help: 'Attempts to send a queued write, by what became of it.',
  },
} as const satisfies Record<string, MetricSpec>;

/** A key of `METRICS`. */
export type MetricKey = keyof typeof METRICS;

/** The upper bounds of the latency histogram. */
export const DURATION_BUCKETS_S = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30];
