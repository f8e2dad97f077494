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

/** Leaves out the instances that `condition` holds for, and only those. */
const except = (inner: string, condition: string): string =>
  `${inner} unless on (job, instance, dependency) ${condition}`;
const shadowThroughout = (series: Series): string => `min_over_time(${series('shadow')}[5m]) == 1`;
const shadowWithin = (series: Series, range: string): string => `max_over_time(${series('shadow')}[${range}]) == 1`;
const forcedOpenWithin = (series: Series, range: string): string =>
  `max_over_time(${series('forced', 'state="open"')}[${range}]) == 1`;

/** The time shows a trip before a process's first scrape, where a counter has no earlier value to rise from. */
const tripped = (series: Series): string =>
  `(increase(${series('trips')}[5m]) > 0 or max_over_time(${series('lastTrip')}[5m]) > time() - 300)`;

const OPERATION = `{{ $labels.operation }} calls to ${NAME}`;

/**
 * For each operation, so that a busy one can't hide another. A few events among a few calls are no rate. A write that is
 * queued behind others is a fallback with no call, hence the cap.
 */
function share(series: Series, events: string, above: number, unless?: string): string {
  const count = (each: string): string => {
    const increase = `increase(${each}[5m])`;
    return `sum by (job, dependency, operation) (${unless === undefined ? increase : except(increase, unless)})`;
  };
  return `clamp_max(${count(events)} / ${count(series('calls'))}, 1) > ${above}\nand ${count(events)} >= 5`;
}

const ALERTS: readonly Alert<Series>[] = [
  {
    alert: 'SwitchgearCircuitOpened',
    severity: 'warning',
    expr: (series) => by('count', `\n  ${tripped(series)}\n  unless ${shadowThroughout(series)}\n`),
    summary: `A breaker of ${NAME} opened in the last 5 minutes`,
    action: `Check the health and the latest deploys of ${NAME}. Its callers get fallbacks or errors until probes succeed, and the breaker then closes by itself. If ${METRICS.state.name} stayed closed, it was a key's breaker, and only that key's calls are refused.`,
  },
  {
    alert: 'SwitchgearCircuitWouldHaveOpened',
    severity: 'warning',
    expr: (series) => by('count', `\n  ${tripped(series)}\n  and ${shadowThroughout(series)}\n`),
    summary: `A breaker of ${NAME} would have opened in the last 5 minutes; it is in shadow, so nothing was refused`,
    action: `Check the health of ${NAME}. If it was well, the settings are too eager: run \`switchgear tune\` on a recent log before you turn shadow off. ${METRICS.wouldRefuse.name} counts the calls that would have been refused.`,
  },
  {
    alert: 'SwitchgearCircuitStuckOpen',
    severity: 'critical',
    // Each instance has its own ten minutes. Half-open with no failed probe is a dependency that nobody has called since.
    expr: (series) => {
      const [closed, open] = ['closed', 'open'].map((state) => series('state', `state="${state}"`));
      const reopened = series('transitions', 'from="half-open"', 'to="open"');
      const stuck = [
        `max_over_time(${closed}[10m]) == 0 and ${closed} offset 10m`,
        `and ignoring (state, from, to) (increase(${reopened}[5m]) > 0 or ${open} > 0)`,
        `unless ignoring (state) (${shadowWithin(series, '10m')} or ${forcedOpenWithin(series, '10m')})`,
      ];
      return by('count', `\n  ${stuck.join('\n  ')}\n`);
    },
    summary: `The breaker of ${NAME} has not closed for 10 minutes, on {{ $value }} instance(s)`,
    action: `Its probes keep failing, so call the owners of ${NAME}. If it is well for others, check this service's network and credentials, and whether its timeouts or breaker.slow are below its latency.`,
  },
  {
    alert: 'SwitchgearCircuitFlapping',
    severity: 'warning',
    // Three trips, with room for the way that increase() extrapolates. Forcing opens a breaker with no trip.
    expr: (series) => {
      const flapping = [
        `increase(${series('transitions', 'from="closed"', 'to="open"')}[15m]) > 2.5`,
        `and ignoring (from, to) increase(${series('trips')}[15m]) > 2.5`,
        `unless ignoring (from, to) ${shadowWithin(series, '15m')}`,
      ];
      return by('max', `\n  ${flapping.join('\n  ')}\n`);
    },
    summary: `The breaker of ${NAME} keeps closing and opening again`,
    action: `${NAME} passes its probes but not the full load, or fails at about breaker.failureRate. Give it capacity, or run \`switchgear tune\` on a recent log.`,
  },
  {
    alert: 'SwitchgearCircuitLeftForced',
    severity: 'warning',
    for: '1h',
    expr: (series) => by('max', `${series('forced')} > 0 or ${series('keysForced')} > 0`),
    summary: `${NAME}, or one of its keys, has been forced open or closed for an hour`,
    action: `Forced open, its calls are refused and its queued writes wait. Forced closed, no breaker protects its callers. The status page shows which. When the need has passed, call release() or take \`force\` out of its settings.`,
  },
  {
    alert: 'SwitchgearKeyStuckOpen',
    severity: 'warning',
    expr: (series) => by('max', except(`${series('keyOutage')} > 600`, `${series('shadow')} == 1`)),
    summary: `A key of ${NAME} has not closed for {{ $value | humanizeDuration }}`,
    action: `That host, shard or tenant keeps failing its probes, and its calls are refused. To see which it is, use keys(), the status page with showKeys, or ${METRICS.keyState.name} with keyLabels.`,
  },
  {
    alert: 'SwitchgearHighFailureRate',
    severity: 'warning',
    for: '5m',
    // Calls that are too few to fill the window, or that fail below its threshold, never open the breaker.
    expr: (series) => share(series, series('calls', 'outcome="failure"'), 0.1),
    summary: `{{ $value | humanizePercentage }} of the ${OPERATION} fail`,
    action: `Check the health of ${NAME}. If it is down and the breaker has stayed closed without being forced, the calls are too few for breaker.window: use a window of calls, or run \`switchgear tune\` on a recent log.`,
  },
  {
    alert: 'SwitchgearHighFallbackRate',
    severity: 'warning',
    for: '5m',
    expr: (series) => share(series, series('fallbacks'), 0.1, forcedOpenWithin(series, '5m')),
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
    alert: 'SwitchgearRetryBudgetExhausted',
    severity: 'warning',
    for: '15m',
    expr: (series) => `${by('sum', `increase(${series('retries', 'outcome="over-budget"')}[3m])`)} >= 5`,
    summary: `Calls to ${NAME} have failed more often than the retry budget covers, for 15 minutes`,
    action: `Failures that a retry would hide now reach callers. Check the health of ${NAME}. Raise retry.budget only if it has the capacity for more calls.`,
  },
  {
    alert: 'SwitchgearBulkheadSaturated',
    severity: 'warning',
    for: '5m',
    // Refusals show the bursts that come and go between scrapes.
    expr: (series) =>
      `${by('max', `${series('bulkheadActive')} / ${series('bulkheadMax')} unless ${series('shadow')} == 1`)} >= 0.9\nor ${by('sum', `increase(${series('refusals', 'reason="bulkhead-full"')}[3m])`)} >= 10`,
    summary: `The bulkhead of ${NAME} is full or nearly so`,
    action: `If ${NAME} has slowed down, mend that: the bulkhead is doing its job. If traffic has grown, raise bulkhead.max or add instances.`,
  },
  {
    alert: 'SwitchgearFleetDisconnected',
    severity: 'warning',
    for: '5m',
    // A link that comes back for a moment is still of little use.
    expr: (series) => by('count', `avg_over_time(${series('fleetConnected')}[2m]) <= 0.5`),
    summary: `{{ $value }} instance(s) can't share the state of ${NAME} through Redis`,
    action:
      'No call is affected: each of them decides alone, and sends its own probes. Check Redis and the network to it.',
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
    // Writes are meant to wait while it is forced open, and need a while to drain afterwards.
    expr: (series) => `${by('max', except(series('outboxAge'), forcedOpenWithin(series, '15m')))} > 3600`,
    summary: `A write for ${NAME} has been queued for {{ $value | humanizeDuration }}`,
    action: `${LIST} shows its latest problem. It may be behind a write in doubt, or the upstream may be refusing every write.`,
  },
  {
    alert: 'SwitchgearOutboxNeedsDecision',
    severity: 'critical',
    expr: (series) => `${by('max', series('outboxWrites', 'state=~"dead|in-doubt"'))} > 0`,
    summary: `Writes for ${NAME} were refused for good, or are in doubt`,
    action: `See them with ${LIST} and \`--state in-doubt\` or \`--state dead\`. Ask ${NAME} whether it applied each, by its idempotency key. Drop those that it did, and retry the rest.`,
  },
  {
    alert: 'SwitchgearOutboxOrphaned',
    severity: 'critical',
    for: '30s',
    expr: (series) => `${by('max', series('outboxOrphans'))} > 0`,
    summary: `The outbox of ${NAME} holds writes that no running process can send`,
    action: `${LIST} names their operation. If it was renamed, hand them over with \`switchgear outbox reassign\`.`,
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
