/** The definition of one metric, shared by both exporters, the alert rules, the dashboard and the docs. */
export interface MetricSpec {
  readonly name: string;
  readonly type: 'counter' | 'gauge' | 'histogram';
  /** The labels besides `dependency`. */
  readonly labels: readonly string[];
  readonly help: string;
  /** How to combine the values of several processes where a sum would be wrong, as for a ratio or a shared outbox. */
  readonly across?: 'max' | 'min';
}

/** Every metric. */
export const METRICS = {
  state: {
    name: 'switchgear_state',
    type: 'gauge',
    labels: ['state'],
    help: "1 for the state that the dependency's own breaker is in, and 0 for the other two.",
  },
  transitions: {
    name: 'switchgear_transitions_total',
    type: 'counter',
    labels: ['from', 'to'],
    help: "Changes of state of the dependency's own breaker.",
  },
  trips: {
    name: 'switchgear_trips_total',
    type: 'counter',
    labels: [],
    help: 'Times that one of its breakers opened, other than by force or from a snapshot. Once for each incident if self-tuning.',
  },
  lastTrip: {
    name: 'switchgear_last_trip_timestamp_seconds',
    type: 'gauge',
    labels: [],
    help: 'The time of the latest trip; 0 with none.',
    across: 'max',
  },
  incidents: {
    name: 'switchgear_incidents_total',
    type: 'counter',
    labels: ['reason'],
    help: 'Incidents that have begun, of the dependency, a key or an operation.',
  },
  incidentsActive: {
    name: 'switchgear_incidents_active',
    type: 'gauge',
    labels: ['scope', 'operation'],
    help: 'Incidents that are going on, by whether they concern the dependency, a key or an operation.',
  },
  incidentAge: {
    name: 'switchgear_last_incident_age_seconds',
    type: 'gauge',
    labels: ['scope', 'operation'],
    help: 'The time since an incident was last going on; 0 during one, and absent before the first.',
    across: 'min',
  },
  shadow: {
    name: 'switchgear_shadow',
    type: 'gauge',
    labels: [],
    help: '1 in shadow, where calls that would be refused are sent all the same.',
    across: 'min',
  },
  forced: {
    name: 'switchgear_forced',
    type: 'gauge',
    labels: ['state'],
    help: '1 for the state that the dependency is held in, if any.',
    across: 'max',
  },
  admitted: {
    name: 'switchgear_admitted_ratio',
    type: 'gauge',
    labels: [],
    help: 'The share of calls that its own breaker admits, probes aside: under 1 in a ramp-up, and 0 unless closed.',
    across: 'min',
  },
  rateLimit: {
    name: 'switchgear_rate_limit_per_second',
    type: 'gauge',
    labels: [],
    help: 'The calls admitted a second, while the upstream is limiting or shedding load; absent or +Inf otherwise.',
  },
  learnedLatency: {
    name: 'switchgear_learned_latency_seconds',
    type: 'gauge',
    labels: ['statistic'],
    help: 'The mean and the peak latency that a self-tuning breaker has learned.',
    across: 'max',
  },
  calls: {
    name: 'switchgear_calls_total',
    type: 'counter',
    labels: ['operation', 'outcome'],
    help: "Calls by outcome, with retries and an outbox's attempts.",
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
    help: 'Calls that a breaker, the rate limit or the bulkhead refused.',
  },
  wouldRefuse: {
    name: 'switchgear_shadow_refusals_total',
    type: 'counter',
    labels: ['operation', 'reason'],
    help: 'Calls that were sent in shadow, and would otherwise have been refused.',
  },
  retries: {
    name: 'switchgear_retries_total',
    type: 'counter',
    labels: ['outcome'],
    help: 'Retries that were sent, and those that the budget did not allow.',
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
  bulkheadLimit: {
    name: 'switchgear_bulkhead_limit',
    type: 'gauge',
    labels: [],
    help: 'Slots that may be used now. A self-tuning bulkhead lowers this in an overload and after an outage.',
  },
  bulkheadMax: { name: 'switchgear_bulkhead_max', type: 'gauge', labels: [], help: 'Slots in all.' },
  keys: { name: 'switchgear_keys', type: 'gauge', labels: ['state'], help: 'Keys by the state of their breaker.' },
  keysForced: { name: 'switchgear_keys_forced', type: 'gauge', labels: [], help: 'Keys that are held open or closed.' },
  keysDropped: {
    name: 'switchgear_keys_dropped_total',
    type: 'counter',
    labels: [],
    help: 'Keys that were forgotten to make room for others.',
  },
  keyOutage: {
    name: 'switchgear_keys_longest_open_seconds',
    type: 'gauge',
    labels: [],
    help: 'The longest that a key, neither forced nor idle, has now gone without closing; 0 with none.',
    across: 'max',
  },
  keyState: {
    name: 'switchgear_key_state',
    type: 'gauge',
    labels: ['key', 'state'],
    help: "1 for the state that a key's breaker is in, and 0 for the other two. Only with the option keyLabels.",
  },
  fleetConnected: {
    name: 'switchgear_fleet_connected',
    type: 'gauge',
    labels: [],
    help: '0 while the shared store is slow, down or unreadable, and this instance carries on alone.',
    across: 'min',
  },
  fleetInstances: {
    name: 'switchgear_fleet_instances',
    type: 'gauge',
    labels: [],
    help: 'The instances that share its state, as last heard.',
    across: 'max',
  },
  fleetVotes: {
    name: 'switchgear_fleet_votes',
    type: 'gauge',
    labels: [],
    help: 'The instances whose breaker opened on their own evidence, as last heard.',
    across: 'max',
  },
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
  outboxOrphans: {
    name: 'switchgear_outbox_orphaned_writes',
    type: 'gauge',
    labels: ['operation'],
    help: 'Pending writes that nothing will send, because no running process declares their operation.',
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
