import { METRICS, type MetricKey } from '../../config/metrics.ts';

type Query = readonly [expr: string, legend: string];

interface Panel {
  readonly title: string;
  readonly unit: string;
  readonly queries: readonly Query[];
}

const DATASOURCE = { type: 'prometheus', uid: '$datasource' };

const series = (key: MetricKey, suffix = '', ...matchers: string[]): string =>
  `${METRICS[key].name}${suffix}{${['job=~"$job"', 'dependency=~"$dependency"', ...matchers].join(', ')}}`;

function rate(key: MetricKey, label: string): Query {
  return [`sum by (dependency, ${label}) (rate(${series(key)}[$__rate_interval]))`, `{{dependency}} {{${label}}}`];
}

function gauge(aggregate: string, key: MetricKey, legend = ''): Query {
  return [`${aggregate} by (dependency) (${series(key)})`, `{{dependency}} ${legend}`.trim()];
}

function increase(key: MetricKey): Query {
  return [`sum by (dependency) (increase(${series(key)}[$__rate_interval]))`, '{{dependency}}'];
}

function notClosed(aggregate: string, key: MetricKey, label: string): Query {
  return [
    `${aggregate} by (dependency, ${label}) (${series(key, '', 'state!="closed"')})`,
    `{{dependency}} {{${label}}}`,
  ];
}

function latency(quantile: number): Query {
  const buckets = `sum by (dependency, operation, le) (rate(${series('duration', '_bucket')}[$__rate_interval]))`;
  return [`histogram_quantile(${quantile}, ${buckets}) >= 0`, `{{dependency}} {{operation}} p${quantile * 100}`];
}

const PANELS: readonly Panel[] = [
  {
    title: 'Incidents going on, over all instances',
    unit: 'short',
    queries: [
      [
        `sum by (dependency, scope, operation) (${series('incidentsActive')})`,
        '{{dependency}} {{scope}} {{operation}}',
      ],
    ],
  },
  {
    title: 'Incidents begun, over all instances',
    unit: 'short',
    queries: [
      [`sum by (dependency, reason) (increase(${series('incidents')}[$__rate_interval]))`, '{{dependency}} {{reason}}'],
    ],
  },
  {
    title: 'Calls at once, over all instances',
    unit: 'short',
    queries: [
      gauge('sum', 'bulkheadActive', 'running'),
      gauge('sum', 'bulkheadLimit', 'limit'),
      gauge('sum', 'bulkheadMax', 'maximum'),
    ],
  },
  {
    title: 'Admitted rate, over the instances that have a rate limit',
    unit: 'reqps',
    // OpenTelemetry reports a limit that has been lifted as infinite.
    queries: [[`sum by (dependency) (${series('rateLimit')} < +Inf)`, '{{dependency}}']],
  },
  {
    title: 'Instances whose breaker is not closed',
    unit: 'short',
    queries: [notClosed('sum', 'state', 'state')],
  },
  {
    title: 'Trips',
    unit: 'short',
    queries: [increase('trips')],
  },
  {
    title: 'Instances in shadow or forced',
    unit: 'short',
    queries: [
      gauge('sum', 'shadow', 'shadow'),
      [`sum by (dependency, state) (${series('forced')})`, '{{dependency}} forced {{state}}'],
    ],
  },
  { title: 'Share admitted, on the strictest instance', unit: 'percentunit', queries: [gauge('min', 'admitted')] },
  { title: 'Calls', unit: 'reqps', queries: [rate('calls', 'outcome')] },
  { title: 'Latency', unit: 's', queries: [latency(0.5), latency(0.99)] },
  {
    title: 'Learned latency, on the slowest instance',
    unit: 's',
    queries: [[`max by (dependency, statistic) (${series('learnedLatency')})`, '{{dependency}} {{statistic}}']],
  },
  { title: 'Timeouts', unit: 'reqps', queries: [rate('timeouts', 'phase')] },
  { title: 'Refusals', unit: 'reqps', queries: [rate('refusals', 'reason')] },
  { title: 'Would-be refusals, in shadow', unit: 'reqps', queries: [rate('wouldRefuse', 'reason')] },
  { title: 'Retries', unit: 'reqps', queries: [rate('retries', 'outcome')] },
  { title: 'Fallbacks', unit: 'reqps', queries: [rate('fallbacks', 'kind')] },
  {
    title: "Use of the bulkhead's limit, on the fullest instance",
    unit: 'percentunit',
    queries: [[`max by (dependency) (${series('bulkheadActive')} / ${series('bulkheadLimit')})`, '{{dependency}}']],
  },
  {
    title: 'Keys that are not closed or are forced, on the instance with most',
    unit: 'short',
    queries: [notClosed('max', 'keys', 'state'), gauge('max', 'keysForced', 'forced')],
  },
  { title: 'Longest that a key has not closed', unit: 's', queries: [gauge('max', 'keyOutage')] },
  {
    title: 'Instances on which a key is not closed (needs keyLabels)',
    unit: 'short',
    queries: [notClosed('sum', 'keyState', 'key')],
  },
  {
    title: 'Keys dropped to make room',
    unit: 'short',
    queries: [increase('keysDropped')],
  },
  {
    title: 'Fleet',
    unit: 'short',
    queries: [gauge('max', 'fleetInstances', 'instances'), gauge('max', 'fleetVotes', 'votes to open')],
  },
  {
    title: 'Instances out of touch with Redis',
    unit: 'short',
    queries: [[`sum by (dependency) (1 - ${series('fleetConnected')})`, '{{dependency}}']],
  },
  {
    title: 'Writes in the fullest outbox',
    unit: 'short',
    queries: [
      [`max by (dependency, operation, state) (${series('outboxWrites')})`, '{{dependency}} {{operation}} {{state}}'],
    ],
  },
  {
    title: 'Oldest pending write',
    unit: 's',
    queries: [gauge('max', 'outboxAge')],
  },
  { title: 'Deliveries from the outbox', unit: 'reqps', queries: [rate('deliveries', 'outcome')] },
  {
    title: 'Outbox reachable',
    unit: 'bool_yes_no',
    queries: [gauge('min', 'outboxUp')],
  },
];

function variable(name: string): object {
  const query = `label_values(${METRICS.state.name}, ${name})`;
  const current = { text: 'All', value: '$__all' };
  return {
    name,
    type: 'query',
    datasource: DATASOURCE,
    query,
    refresh: 2,
    multi: true,
    includeAll: true,
    allValue: '.*',
    current,
  };
}

/** The Grafana dashboard, as JSON. */
export function dashboard(): string {
  const panels = PANELS.map(({ title, unit, queries }, index) => ({
    id: index + 1,
    type: 'timeseries',
    title,
    datasource: DATASOURCE,
    gridPos: { x: (index % 2) * 12, y: Math.floor(index / 2) * 8, w: 12, h: 8 },
    fieldConfig: { defaults: { unit, min: 0 }, overrides: [] },
    options: { tooltip: { mode: 'multi', sort: 'desc' } },
    targets: queries.map(([expr, legendFormat], query) => ({ refId: 'ABC'[query], expr, legendFormat })),
  }));
  const board = {
    uid: 'switchgear',
    title: 'Switchgear',
    schemaVersion: 39,
    graphTooltip: 1,
    time: { from: 'now-1h', to: 'now' },
    refresh: '30s',
    templating: {
      list: [{ name: 'datasource', type: 'datasource', query: 'prometheus' }, variable('job'), variable('dependency')],
    },
    panels,
  };
  return `${JSON.stringify(board, null, 2)}\n`;
}
