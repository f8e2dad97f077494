import { METRICS } from '../../config/metrics.ts';
import { type Alert, ruleFile } from '../rule-file.ts';
import { stringLiteral } from '../user-text.ts';
import {
  by,
  except,
  forcedOpenWithin,
  inIncident,
  inShadow,
  refusing,
  type Series,
  shadowWithin,
  share,
  UNLESS_EXPLAINED,
  UNLESS_KEY_OPEN,
  UNLESS_OPEN,
} from './alert-queries.ts';

// Names reach the text only through Prometheus's own templates, so none can be taken for one.
const NAME = '{{ $labels.dependency }}';
const LIST = '`switchgear outbox list STORE`';
const OPERATION = `{{ $labels.operation }} calls to ${NAME}`;

// An alert comes after those that explain it, and has a longer `for`, so that they fire first.
const ALERTS: readonly Alert<Series>[] = [
  {
    alert: 'SwitchgearCircuitOpened',
    severity: 'warning',
    // Keys have an alert of their own, so that one tenant that is down for days can't hide an outage of the rest.
    expr: (series) =>
      `count by (job, dependency, scope) (\n  ${inIncident(series, 'dependency|key')}\n  unless ${inShadow(series)}\n)`,
    summary: `{{ if eq $labels.scope "key" }}A key's breaker{{ else }}The breaker{{ end }} of ${NAME} opened`,
    action: `Check the health and the latest deploys of ${NAME}. {{ if eq $labels.scope "key" }}That key's{{ else }}Its{{ end }} callers get fallbacks or errors until probes succeed, and the breaker then closes by itself. This alert ends 5 minutes after that.`,
  },
  {
    alert: 'SwitchgearOperationOpened',
    severity: 'warning',
    // An outage often shows in one operation first. The wait lets it become the whole dependency's incident.
    for: '2m',
    expr: (series) =>
      `count by (job, dependency, operation) (\n  ${inIncident(series, 'operation', ', operation')}\n  unless ${inShadow(series)}\n)${UNLESS_OPEN}`,
    summary: `The breaker of the ${OPERATION} opened`,
    action: `Only that operation is refused: ${NAME} answers the others. Check the latest deploys of that endpoint and of the code that calls it. The breaker closes by itself once probes succeed, and this alert ends 5 minutes after that.`,
  },
  {
    alert: 'SwitchgearCircuitWouldHaveOpened',
    severity: 'warning',
    expr: (series) => by('count', `\n  ${inIncident(series, '.+')}\n  and ${inShadow(series)}\n`),
    summary: `A breaker of ${NAME} would have opened; it is in shadow, so nothing was refused`,
    action: `Check the health of ${NAME}. If it was well, the settings are too eager: run \`switchgear tune\` on a recent log before you turn shadow off. ${METRICS.wouldRefuse.name} counts the calls that would have been refused.`,
  },
  {
    alert: 'SwitchgearCircuitStuckOpen',
    severity: 'critical',
    // Each instance has its own half hour. Half-open with no failed probe is a dependency that nobody has called since.
    expr: (series) => {
      const [closed, open] = ['closed', 'open'].map((state) => series('state', `state="${state}"`));
      const reopened = series('transitions', 'from="half-open"', 'to="open"');
      const stuck = [
        `max_over_time(${closed}[30m]) == 0 and ${closed} offset 30m`,
        `and ignoring (state, from, to) (increase(${reopened}[5m]) > 0 or ${open} > 0)`,
        `unless ignoring (state) (${shadowWithin(series, '30m')} or ${forcedOpenWithin(series, '30m')})`,
      ];
      return by('count', `\n  ${stuck.join('\n  ')}\n`);
    },
    summary: `The breaker of ${NAME} has not closed for 30 minutes, on {{ $value }} instance(s)`,
    action: `Its probes keep failing, so call the owners of ${NAME}. If it is well for others, check this service's network and credentials, and whether its timeouts or breaker.slow are below its latency.`,
  },
  {
    alert: 'SwitchgearCircuitFlapping',
    severity: 'warning',
    // A few relapses belong to the first alert.
    for: '30m',
    // Three trips, with room for the way that increase() extrapolates. Forcing opens a breaker with no trip.
    expr: (series) => {
      const flapping = [
        `increase(${series('transitions', 'from="closed"', 'to="open"')}[15m]) > 2.5`,
        `and ignoring (from, to) increase(${series('trips')}[15m]) > 2.5`,
        `unless ignoring (from, to) ${shadowWithin(series, '15m')}`,
      ];
      return by('max', `\n  ${flapping.join('\n  ')}\n`);
    },
    summary: `The breaker of ${NAME} has kept closing and opening again for 30 minutes`,
    action: `${NAME} passes its probes but not the full load, or fails about as often as it takes to open the breaker. Give it capacity. For a fixed breaker, run \`switchgear tune\` on a recent log.`,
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
    expr: (series) => by('max', except(`${series('keyOutage')} > 1800`, `${series('shadow')} == 1`)),
    summary: `A key of ${NAME} has not closed for {{ $value | humanizeDuration }}`,
    action: `That host, shard or tenant keeps failing its probes, and its calls are refused. To see which it is, use keys(), the status page with showKeys, or ${METRICS.keyState.name} with keyLabels.`,
  },
  {
    alert: 'SwitchgearRateLimited',
    severity: 'warning',
    for: '5m',
    expr: (series) => refusing(series, 'rate-limit') + UNLESS_OPEN,
    summary: `${NAME} is limiting or shedding load, and calls over the rate that it accepts are refused`,
    action: `It answers 429 or 503 to more calls than that, so the breaker stays closed and sends only what is accepted. ${METRICS.rateLimit.name} is that rate. Ask its owners for more quota or capacity, or send less: cache, batch, or slow down bulk jobs. More instances of this service won't help.`,
  },
  {
    alert: 'SwitchgearOverloaded',
    severity: 'warning',
    for: '5m',
    expr: (series) =>
      `${refusing(series, 'bulkhead-full')}\nand ${by('count', `min_over_time(${series('bulkheadLimit')}[3m]) < ${series('bulkheadMax')}`)}${UNLESS_OPEN}`,
    summary: `${NAME} is overloaded, and calls that it could not answer in time are refused`,
    action: `Its latency grows with the load, so the breaker stays closed and only ${METRICS.bulkheadLimit.name} calls run at once. Give ${NAME} more capacity, or send less. Raising bulkhead.max or adding instances of this service won't help.`,
  },
  {
    alert: 'SwitchgearHighFailureRate',
    severity: 'warning',
    for: '6m',
    // Calls that are too few to fill the window, or that fail below its threshold, never open the breaker.
    expr: (series) => share(series, series('calls', 'outcome="failure"'), 0.1),
    summary: `{{ $value | humanizePercentage }} of the ${OPERATION} fail`,
    action: `Check the health of ${NAME}. A breaker stays closed while most calls succeed. If it is down and a fixed breaker has stayed closed without being forced, the calls are too few for breaker.window: use a window of calls, or run \`switchgear tune\` on a recent log.`,
  },
  {
    alert: 'SwitchgearHighFallbackRate',
    severity: 'warning',
    for: '6m',
    expr: (series) => share(series, series('fallbacks'), 0.1, forcedOpenWithin(series, '5m')) + UNLESS_KEY_OPEN,
    summary: `{{ $value | humanizePercentage }} of the ${OPERATION} end in a fallback`,
    action: `Users get stale, queued or default answers, or errors. ${METRICS.fallbacks.name} shows which, and ${METRICS.calls.name} shows whether calls fail or are refused.`,
  },
  {
    alert: 'SwitchgearHighTimeoutRate',
    severity: 'warning',
    for: '6m',
    expr: (series) => share(series, series('timeouts'), 0.05),
    summary: `{{ $value | humanizePercentage }} of the ${OPERATION} time out`,
    action: `See the phase in ${METRICS.timeouts.name}: connect points to the network, read and total to ${NAME}, and deadline to the caller's own budget. If the latency is normal now, run \`switchgear tune\` on a recent log.`,
  },
  {
    alert: 'SwitchgearRetryBudgetExhausted',
    severity: 'warning',
    for: '15m',
    expr: (series) =>
      `${by('sum', `increase(${series('retries', 'outcome="over-budget"')}[3m])`)} >= 5${UNLESS_EXPLAINED}`,
    summary: `Calls to ${NAME} have failed more often than the retry budget covers, for 15 minutes`,
    action: `Failures that a retry would hide now reach callers. Check the health of ${NAME}. Raise retry.budget only if it has the capacity for more calls.`,
  },
  {
    alert: 'SwitchgearBulkheadSaturated',
    severity: 'warning',
    for: '6m',
    // One instance must stay full, since a burst that only queues does no harm. Refusals show harm between scrapes.
    expr: (series) => {
      const use = `min_over_time(${series('bulkheadActive')}[2m]) / ${series('bulkheadMax')}`;
      const full = `${by('max', `${use} unless ${series('shadow')} == 1`)} >= 0.9`;
      return `(${full}\nor ${refusing(series, 'bulkhead-full')})${UNLESS_EXPLAINED}`;
    },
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
