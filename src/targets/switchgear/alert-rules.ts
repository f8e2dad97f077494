import { METRICS, type MetricKey } from '../../config/metrics.ts';
import { type Alert, ruleFile } from '../rule-file.ts';
import { stringLiteral } from '../user-text.ts';

/** Writes a metric's series, for the dependencies that the rules are about and with these further matchers. */
type Series = (key: MetricKey, ...matchers: string[]) => string;

// Names reach the text only through Prometheus's own templates, so none can be taken for one.
const NAME = '{{ $labels.dependency }}';
const LIST = '`switchgear outbox list STORE`';

/** One alert for each service and dependency, however many instances it has. */
const by = (aggregate: string, inner: string): string => `${aggregate} by (job, dependency) (${inner})`;
const recent = (series: string): string => by('sum', `increase(${series}[5m])`);

const OPERATION = `{{ $labels.operation }} calls to ${NAME}`;

/**
 * For each operation, so that a busy one can't hide another. A few events among a few calls are no rate. A write that is
 * queued behind others is a fallback with no call, hence the cap.
 */
function share(series: Series, events: string, above: number): string {
  const count = (each: string): string => `sum by (job, dependency, operation) (increase(${each}[5m]))`;
  return `clamp_max(${count(events)} / ${count(series('calls'))}, 1) > ${above}\nand ${count(events)} >= 5`;
}

const ALERTS: readonly Alert<Series>[] = [
  {
    alert: 'SwitchgearCircuitOpened',
    severity: 'warning',
    // The time shows a trip before a process's first scrape, where a counter has no earlier value to rise from.
    expr: (series) =>
      `${recent(series('trips'))} > 0\nor ${by('max', `max_over_time(${series('lastTrip')}[5m])`)} > time() - 300`,
    summary: `The breaker of ${NAME} opened in the last 5 minutes`,
    action: `Check the health and the latest deploys of ${NAME}. Its callers get fallbacks or errors until probes succeed, and the breaker then closes by itself.`,
  },
  {
    alert: 'SwitchgearCircuitStuckOpen',
    severity: 'critical',
    // Each instance has its own ten minutes. Half-open with no trips is a dependency that nobody has called since.
    expr: (series) => {
      const [closed, open] = ['closed', 'open'].map((state) => series('state', `state="${state}"`));
      const trying = `increase(${series('trips')}[5m]) > 0 or ignoring (state) ${open} == 1`;
      return by(
        'count',
        `\n  max_over_time(${closed}[10m]) == 0 and ${closed} offset 10m\n  and ignoring (state) (${trying})\n`,
      );
    },
    summary: `The breaker of ${NAME} has not closed for 10 minutes, on {{ $value }} instance(s)`,
    action: `Its probes keep failing, so call the owners of ${NAME}. If it is well for others, check this service's network and credentials, and whether its timeouts or breaker.slow are below its latency.`,
  },
  {
    alert: 'SwitchgearCircuitFlapping',
    severity: 'warning',
    // Three trips, with room for the way that increase() extrapolates.
    expr: (series) => `${by('max', `increase(${series('transitions', 'from="closed"')}[15m])`)} > 2.5`,
    summary: `The breaker of ${NAME} keeps closing and opening again`,
    action: `${NAME} passes its probes but not the full load, or fails at about breaker.failureRate. Give it capacity, or run \`switchgear tune\` on a recent log.`,
  },
  {
    alert: 'SwitchgearHighFailureRate',
    severity: 'warning',
    for: '5m',
    // Calls that are too few to fill the window, or that fail below its threshold, never open the breaker.
    expr: (series) => share(series, series('calls', 'outcome="failure"'), 0.1),
    summary: `{{ $value | humanizePercentage }} of the ${OPERATION} fail`,
    action: `Check the health of ${NAME}. If it is down and the breaker has stayed closed, the calls are too few for breaker.window: use a window of calls, or run \`switchgear tune\` on a recent log.`,
  },
  {
    alert: 'SwitchgearHighFallbackRate',
    severity: 'warning',
    for: '5m',
    expr: (series) => share(series, series('fallbacks'), 0.1),
    summary: `{{ $value | humanizePercentage }} of the ${OPERATION} end in a fallback`,
    action: `Users get stale, queued or default answers, or errors. ${METRICS.fallbacks.name} shows which, and ${METRICS.calls.name} shows whether calls fail or are refused.`,
  },
  {
    alert: 'SwitchgearHighTimeoutRate',
    severity: 'warning',
    for: '5m',
    expr: (series) => share(series, series('timeouts'), 0.05),
    summary: `{{ $value | humanizePercentage }} of the ${OPERATION} time out`,
    action: `See the phase in ${METRICS.timeouts.name}: connect points to the network, read and total to ${NAME}, and deadline to the caller's own budget. If the latency is normal now, run \`switchgear tune\` on a recent log.`,
  },
  {
    alert: 'SwitchgearBulkheadSaturated',
    severity: 'warning',
    for: '5m',
    // Refusals show the bursts that come and go between scrapes.
    expr: (series) =>
      `${by('max', `${series('bulkheadActive')} / ${series('bulkheadMax')}`)} >= 0.9\nor ${by('sum', `increase(${series('refusals', 'reason="bulkhead-full"')}[3m])`)} >= 10`,
    summary: `The bulkhead of ${NAME} is full or nearly so`,
    action: `If ${NAME} has slowed down, mend that: the bulkhead is doing its job. If traffic has grown, raise bulkhead.max or add instances.`,
  },
  {
    alert: 'SwitchgearOutboxGrowing',
    severity: 'warning',
    for: '10m',
    expr: (series) =>
      `${by('max', `deriv(${series('outboxWrites', 'state="pending"')}[5m])`)} > 0\nand ${by('max', series('outboxAge'))} > 60`,
    summary: `Writes for ${NAME} are queued faster than they drain`,
    action: `If the breaker is open, get ${NAME} back before the outbox reaches maxWrites. If it is closed, see what holds the writes up with ${LIST}, or raise the outbox's rate.`,
  },
  {
    alert: 'SwitchgearOutboxStalled',
    severity: 'critical',
    expr: (series) => `${by('max', series('outboxAge'))} > 3600`,
    summary: `A write for ${NAME} has been queued for {{ $value | humanizeDuration }}`,
    action: `${LIST} shows its latest problem. It may be behind a write in doubt, or belong to an operation that no process declares any more.`,
  },
  {
    alert: 'SwitchgearOutboxNeedsDecision',
    severity: 'critical',
    expr: (series) => `${by('max', series('outboxWrites', 'state=~"dead|in-doubt"'))} > 0`,
    summary: `Writes for ${NAME} were refused for good, or are in doubt`,
    action: `See them with ${LIST} and \`--state in-doubt\` or \`--state dead\`. Ask ${NAME} whether it applied each, by its idempotency key. Drop those that it did, and retry the rest.`,
  },
  {
    alert: 'SwitchgearOutboxDown',
    severity: 'critical',
    for: '2m',
    expr: (series) => `${by('min', series('outboxUp'))} == 0`,
    summary: `The outbox of ${NAME} can't be read`,
    action:
      'Writes that need the outbox get errors, and none drain. Check its PostgreSQL server, or its SQLite file and disk.',
  },
];

/** Prometheus alert rules for these dependencies, or for every one. */
export function alertRules(dependencies?: readonly string[]): string {
  const pattern = dependencies?.map((name) => name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|');
  const own = pattern === undefined ? [] : [`dependency=~${stringLiteral(pattern)}`];
  const series: Series = (key, ...matchers) => {
    const all = [...own, ...matchers];
    return all.length === 0 ? METRICS[key].name : `${METRICS[key].name}{${all.join(', ')}}`;
  };
  return ruleFile('switchgear', "Switchgear's metrics", ALERTS, series);
}
