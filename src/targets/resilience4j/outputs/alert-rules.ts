import { type Alert, ruleFile } from '../../rule-file.ts';

const METRICS = {
  state: 'resilience4j_circuitbreaker_state',
  calls: 'resilience4j_circuitbreaker_calls_seconds_count',
  notPermitted: 'resilience4j_circuitbreaker_not_permitted_calls_total',
  available: 'resilience4j_bulkhead_available_concurrent_calls',
  allowed: 'resilience4j_bulkhead_max_allowed_concurrent_calls',
  // The generated code registers these.
  openings: 'circuitbreaker_openings_total',
  refusals: 'bulkhead_refusals_total',
  queued: 'write_queue_writes',
} as const;

/** Writes a metric's series, for the instances that the rules are about and with these further matchers. */
type Series = (key: keyof typeof METRICS, ...matchers: string[]) => string;

const NAME = '{{ $labels.name }}';

/** One alert for each service and dependency, however many processes it has. */
const by = (aggregate: string, inner: string): string => `${aggregate} by (job, name) (${inner})`;
const recent = (series: string): string => by('sum', `increase(${series}[5m])`);

const ALERTS: readonly Alert<Series>[] = [
  {
    alert: 'Resilience4jCircuitOpened',
    severity: 'warning',
    // The second clause catches an opening before a process's first scrape, when increase() has no earlier sample.
    // The last two work without ResilienceCounters. An open breaker that gets no calls stays open, so the last clause
    // uses changes() to fire only on a recent opening.
    expr: (series) => {
      const open = series('state', 'state="open"');
      return [
        `${recent(series('openings'))} > 0`,
        by('sum', `${series('openings')} > 0 and on (job, instance) process_uptime_seconds < 300`),
        `${recent(series('notPermitted'))} > 0`,
        `${by('sum', `changes(${open}[5m]) and ${open} == 1`)} > 0`,
      ].join('\nor ');
    },
    summary: `The breaker of ${NAME} opened or refused calls in the last 5 minutes`,
    action: `Check the health and the latest deploys of ${NAME}. Its callers get fallbacks or errors until probes succeed, and the breaker then closes by itself.`,
  },
  {
    alert: 'Resilience4jCircuitStuckOpen',
    severity: 'critical',
    // The ten minutes are measured for each process. A breaker with no recent refusals or failures is only idle, and
    // does not fire.
    expr: (series) => {
      const closed = series('state', 'state="closed"');
      const trying = [series('notPermitted'), series('calls', 'kind="failed"')].map(
        (each) => `increase(${each}[5m]) > 0`,
      );
      return by(
        'count',
        `\n  max_over_time(${closed}[10m]) == 0 and ${closed} offset 10m\n  and ignoring (state, kind) (${trying.join(' or ')})\n`,
      );
    },
    summary: `The breaker of ${NAME} has not closed for 10 minutes, on {{ $value }} instance(s)`,
    action: `Its probes keep failing, so call the owners of ${NAME}. If it is well for others, check this service's network and credentials, and whether readTimeout or slowCallDurationThreshold is below its latency.`,
  },
  {
    alert: 'Resilience4jCircuitFlapping',
    severity: 'warning',
    // Three openings, with room for the way that increase() extrapolates.
    expr: (series) => `${by('max', `increase(${series('openings', 'from="closed"')}[15m])`)} > 2.5`,
    summary: `The breaker of ${NAME} keeps closing and opening again`,
    action: `${NAME} passes its probes but not the full load, or fails at about failureRateThreshold. Give it capacity, or run \`switchgear tune\` on a recent log.`,
  },
  {
    alert: 'Resilience4jHighFailureRate',
    severity: 'warning',
    for: '5m',
    // Computed from the call counters, because the failure-rate gauge reads -1 until the window has its minimum of calls.
    expr: (series) => {
      const failed = recent(series('calls', 'kind="failed"'));
      return `${failed} / ${recent(series('calls', 'kind=~"successful|failed"'))} > 0.1\nand ${failed} >= 5`;
    },
    summary: `{{ $value | humanizePercentage }} of the calls to ${NAME} fail`,
    action: `Check the health of ${NAME}. If it is down and the breaker has stayed closed, the calls are too few for minimumNumberOfCalls: run \`switchgear tune\` on a recent log.`,
  },
  {
    alert: 'Resilience4jBulkheadSaturated',
    severity: 'warning',
    for: '5m',
    // Refusals show the bursts that come and go between scrapes.
    expr: (series) =>
      `${by('min', `${series('available')} / ${series('allowed')}`)} <= 0.1\nor ${by('sum', `increase(${series('refusals')}[3m])`)} >= 10`,
    summary: `The bulkhead of ${NAME} is full or nearly so`,
    action: `If ${NAME} has slowed down, mend that: the bulkhead is doing its job. If traffic has grown, raise maxConcurrentCalls or add instances.`,
  },
];

const QUEUE_ALERTS: readonly Alert<Series>[] = [
  {
    alert: 'Resilience4jQueueNotDraining',
    severity: 'critical',
    for: '30m',
    // A write leaves pending/ while it is being sent, so max_over_time() keeps that dip from resetting the alert.
    expr: (series) => `${by('max', `max_over_time(${series('queued', 'state="pending"')}[3m])`)} > 0`,
    summary: `Writes for ${NAME} have been waiting for 30 minutes`,
    action: `If the breaker is open, get ${NAME} back before the queue is full. If it is closed, the service's log says why the writes fail.`,
  },
  {
    alert: 'Resilience4jQueueNeedsDecision',
    severity: 'critical',
    expr: (series) => `${by('sum', series('queued', 'state=~"in-doubt|refused"'))} > 0`,
    summary: `{{ $value }} write(s) for ${NAME} were refused, or are in doubt`,
    action: `They are in in-doubt/ and refused/ under the queue's folder. Ask ${NAME} whether it applied each, by its idempotency key. Delete those that it did, and move the rest to pending/. A later write may have replaced one whose name ends in .overtaken, so that one is sent only if you also remove the suffix.`,
  },
];

/** Prometheus alert rules for these dependencies. */
export function alertRules(dependencies: readonly { instance: string; fallback: string | undefined }[]): string {
  const own = `name=~"${dependencies.map(({ instance }) => instance).join('|')}"`;
  const series: Series = (key, ...matchers) => `${METRICS[key]}{${[own, ...matchers].join(', ')}}`;
  const hasQueue = dependencies.some(({ fallback }) => fallback === 'queue');
  return ruleFile('resilience4j', '/actuator/prometheus', [...ALERTS, ...(hasQueue ? QUEUE_ALERTS : [])], series);
}
