import type { MetricKey } from '../config/metrics.ts';
import type { BreakerState } from '../core/transition.ts';
import type { BacklogReading } from '../runtime/backlog-reader.ts';
import type { Backlog } from '../runtime/telemetry/backlog.ts';
import type { Stats } from '../runtime/telemetry/stats.ts';
import type { IncidentFigures } from './incident-watch.ts';
import type { KeyFigures } from './key-watch.ts';
import type { CounterKey, OperationCounters } from './operation-counters.ts';

/** All that one scrape knows of one dependency. */
export interface Scrape {
  readonly dependency: string;
  readonly stats: Stats;
  readonly keys: KeyFigures;
  readonly incidents: IncidentFigures;
  readonly counters: ReadonlyMap<string, OperationCounters>;
  /** The counts of transitions of the dependency's own breaker, by `from>to`. */
  readonly transitions: ReadonlyMap<string, number>;
  readonly lastTripMs: number;
  readonly backlog: Promise<BacklogReading> | undefined;
}

/** The metrics that are read at a scrape: all but the histogram, which is updated on each call. */
export type ReadKey = Exclude<MetricKey, 'duration'>;

/** The values of a metric's labels, in the order of `METRICS`, then the series' value. */
type Sample = readonly [...labelValues: string[], value: number];

type Sampler = (scrape: Scrape) => Sample[] | Promise<Sample[]>;

const STATES: readonly BreakerState[] = ['closed', 'open', 'half-open'];
const CHANGES = STATES.flatMap((from) => STATES.filter((to) => to !== from).map((to) => [from, to] as const));

const oneOf = (states: readonly BreakerState[], actual: BreakerState | undefined): Sample[] =>
  states.map((state) => [state, Number(state === actual)]);

function counted(key: CounterKey, { counters }: Scrape): Sample[] {
  return [...counters].flatMap(([operation, counts]) =>
    Object.entries(counts[key]).map(([value, count]): Sample => [operation, value, count]),
  );
}

async function readBacklog({ backlog }: Scrape): Promise<Backlog[]> {
  const reading = await backlog;
  return Array.isArray(reading) ? reading : [];
}

/** Whether these are orphaned writes stored under another dependency's name, as after that dependency was renamed. */
function isStray({ dependency, orphaned }: Backlog, scrape: Scrape): boolean {
  return orphaned === true && dependency !== scrape.dependency;
}

async function backlogIn(scrape: Scrape): Promise<Backlog[]> {
  return (await readBacklog(scrape)).filter((each) => !isStray(each, scrape));
}

/** How each metric's series follow from a scrape. */
export const SAMPLERS: Readonly<Record<ReadKey, Sampler>> = {
  state: ({ stats }) => oneOf(STATES, stats.state),
  transitions: ({ transitions }) => CHANGES.map(([from, to]) => [from, to, transitions.get(`${from}>${to}`) ?? 0]),
  trips: ({ stats }) => [[stats.trips]],
  lastTrip: ({ lastTripMs }) => [[lastTripMs / 1000]],
  incidents: ({ incidents }) => Object.entries(incidents.started),
  incidentsActive: ({ incidents }) =>
    incidents.scopes.map(({ scope, operation, active }) => [scope, operation, active]),
  incidentAge: ({ incidents }) =>
    incidents.scopes.flatMap(({ scope, operation, ageMs }): Sample[] =>
      ageMs === undefined ? [] : [[scope, operation, ageMs / 1000]],
    ),
  shadow: ({ stats }) => [[Number(stats.shadow)]],
  forced: ({ stats }) => oneOf(['open', 'closed'], stats.forced),
  admitted: ({ stats }) => [[stats.admitting]],
  // A forced breaker applies no rate limit.
  rateLimit: ({ stats: { rateLimit, forced } }) => (rateLimit === undefined || forced ? [] : [[rateLimit]]),
  learnedLatency: ({ stats: { learned } }) =>
    learned?.latency
      ? [
          ['mean', learned.latency.meanMs / 1000],
          ['peak', learned.latency.peakMs / 1000],
        ]
      : [],
  calls: (scrape) => counted('calls', scrape),
  timeouts: (scrape) => counted('timeouts', scrape),
  refusals: (scrape) => counted('refusals', scrape),
  wouldRefuse: (scrape) => counted('wouldRefuse', scrape),
  retries: ({ stats: { retries } }) => [
    ['sent', retries.sent],
    ['over-budget', retries.overBudget],
  ],
  fallbacks: (scrape) => counted('fallbacks', scrape),
  bulkheadActive: ({ stats }) => [[stats.bulkhead.active]],
  bulkheadQueued: ({ stats }) => [[stats.bulkhead.queued]],
  bulkheadLimit: ({ stats }) => [[stats.bulkhead.limit]],
  bulkheadMax: ({ stats }) => [[stats.bulkhead.max]],
  keys: ({ stats: { keys } }) => [
    ['closed', keys.closed],
    ['open', keys.open],
    ['half-open', keys.halfOpen],
  ],
  keysForced: ({ keys }) => [[keys.forced]],
  keysDropped: ({ stats }) => [[stats.keys.dropped]],
  keyOutage: ({ keys }) => [[keys.longestOpenMs / 1000]],
  keyState: ({ keys }) =>
    keys.labelled.flatMap(([key, state]) => oneOf(STATES, state).map((sample): Sample => [key, ...sample])),
  fleetConnected: ({ stats: { fleet } }) => (fleet ? [[Number(fleet.connected)]] : []),
  fleetInstances: ({ stats: { fleet } }) => (fleet ? [[fleet.instances]] : []),
  fleetVotes: ({ stats: { fleet } }) => (fleet ? [[fleet.votes]] : []),
  outboxUp: async ({ backlog }) => (backlog ? [[Number((await backlog) !== 'down')]] : []),
  outboxWrites: async (scrape) =>
    (await backlogIn(scrape)).flatMap(({ operation, pending, inDoubt, dead }): Sample[] => [
      [operation, 'pending', pending],
      [operation, 'in-doubt', inDoubt],
      [operation, 'dead', dead],
    ]),
  outboxAge: async (scrape) =>
    (await backlogIn(scrape)).map(({ operation, oldestAgeMs }) => [operation, oldestAgeMs / 1000]),
  outboxOrphans: async (scrape) =>
    (await readBacklog(scrape)).map((each) => [
      isStray(each, scrape) ? `${each.dependency}/${each.operation}` : each.operation,
      each.orphaned ? each.pending : 0,
    ]),
  deliveries: (scrape) => (scrape.backlog ? counted('deliveries', scrape) : []),
};

/** The keys of `SAMPLERS`. */
export const READ_KEYS = Object.keys(SAMPLERS) as ReadKey[];
