import { METRICS } from '../config/metrics.ts';
import { MAX_OPERATIONS } from '../core/operations.ts';
import { isTrip, type Transition } from '../core/transition.ts';
import { BacklogReader } from '../runtime/backlog-reader.ts';
import type { Dependency } from '../runtime/dependency.ts';
import { GUARD, type Guard } from '../runtime/guard/guard.ts';
import type { IncidentEvent } from '../runtime/telemetry/events.ts';
import { IncidentWatch } from './incident-watch.ts';
import { KeyWatch } from './key-watch.ts';
import { type DurationSeries, OperationCounters } from './operation-counters.ts';
import { type ReadKey, SAMPLERS, type Scrape } from './samples.ts';

/** What an exporter needs of a dependency. Plain and HTTP ones both fit. */
export type Observable = Pick<Dependency, 'name' | 'operations' | 'on' | 'stats' | 'keys' | 'backlog'>;

/** One series' labels. */
export type Labels = Record<string, string>;

/** Makes one operation's series of the histogram. */
export type SeriesOf = (labels: Labels) => DurationSeries;

const UNNAMED = '(none)';
const OVERFLOW = '(other)';

/** One dependency's figures, for either exporter. */
export class Meter {
  readonly dependency: Observable;
  private readonly guard: Guard;
  private readonly seriesOf: SeriesOf;
  private readonly counters = new Map<string, OperationCounters>();
  private readonly unnamed: OperationCounters;
  private readonly transitions = new Map<string, number>();
  private readonly keys: KeyWatch;
  private readonly incidents: IncidentWatch;
  private readonly backlog: BacklogReader;
  private readonly removers: (() => void)[];
  private lastTripMs = 0;
  private current: Scrape | undefined;

  constructor(dependency: Observable, seriesOf: SeriesOf, { keyLabels = 0 }: { keyLabels?: number | undefined }) {
    this.dependency = dependency;
    this.guard = (dependency as Observable & { [GUARD]: Guard })[GUARD];
    this.seriesOf = seriesOf;
    this.unnamed = this.newCounters(UNNAMED);
    this.keys = new KeyWatch(keyLabels);
    this.incidents = new IncidentWatch(this.guard.clock, (operation) => this.labelOf(operation));
    this.backlog = new BacklogReader(dependency);
    this.removers = [
      dependency.on('call', (call) => this.countersOf(call.operation).count(call)),
      // A `transition` listener would miss most of a self-tuning breaker's failed probes. An extension hears of them all.
      this.guard.attach({ onStateChange: (transition) => this.onTransition(transition) }),
      dependency.on('incident', (incident) => this.onIncident(incident)),
      dependency.on('fallback', ({ operation, kind }) => this.countersOf(operation).fallbacks[kind]++),
      dependency.on('delivery', ({ operation, outcome }) => this.countersOf(operation).deliveries[outcome]++),
    ];
  }

  /** Starts the series of operations that have been declared and not yet called. */
  addOperations(): void {
    for (const operation of this.dependency.operations) this.countersOf(operation);
  }

  /** The current value of every series of a metric. */
  async read(key: ReadKey): Promise<[Labels, number][]> {
    const names: readonly string[] = METRICS[key].labels;
    return (await SAMPLERS[key](this.scrape())).map((sample) => [
      { dependency: this.dependency.name, ...Object.fromEntries(names.map((name, index) => [name, sample[index]])) },
      sample.at(-1) as number,
    ]);
  }

  stop(): void {
    for (const remove of this.removers) remove();
  }

  /**
   * Reads the dependency's figures, which visits every key. Both exporters ask for all their metrics in one tick, so
   * the result is cached until the next microtask.
   */
  private scrape(): Scrape {
    if (this.current !== undefined) return this.current;
    this.addOperations();
    // These two come first: reading a state may end a cooldown, which adds to `transitions`.
    const stats = this.dependency.stats();
    const keys = this.keys.read(this.dependency.keys());
    const { counters, transitions, lastTripMs } = this;
    this.current = {
      dependency: this.dependency.name,
      stats,
      keys,
      incidents: this.incidents.read(stats, keys),
      counters,
      transitions,
      lastTripMs,
      backlog: this.backlog.read(),
    };
    queueMicrotask(() => {
      this.current = undefined;
    });
    return this.current;
  }

  private onTransition(transition: Transition): void {
    const { from, to, key } = transition;
    const change = `${from}>${to}`;
    if (isTrip(transition) && !this.isSelfTuning) this.lastTripMs = Date.now();
    this.incidents.onTransition(transition);
    if (key === undefined) this.transitions.set(change, (this.transitions.get(change) ?? 0) + 1);
    else this.keys.onTransition(key, from, to);
  }

  private onIncident(incident: IncidentEvent): void {
    if (incident.phase === 'start' && this.isSelfTuning) this.lastTripMs = Date.now();
    this.incidents.onIncident(incident);
  }

  /** A self-tuning breaker trips once for each incident. A fixed one also trips with each failed round of probes. */
  private get isSelfTuning(): boolean {
    return this.guard.settings.breaker.mode === 'auto';
  }

  /** The label that an operation has in every metric. */
  private labelOf(operation: string): string {
    if (operation === '') return UNNAMED;
    this.countersOf(operation);
    return this.counters.has(operation) ? operation : OVERFLOW;
  }

  private countersOf(operation: string | undefined): OperationCounters {
    return operation ? (this.counters.get(operation) ?? this.newCounters(operation)) : this.unnamed;
  }

  /** Past `MAX_OPERATIONS`, undeclared names share one label. Names made from data, such as URLs, are unbounded. */
  private newCounters(name: string): OperationCounters {
    const { counters, dependency } = this;
    const fits = counters.size <= MAX_OPERATIONS || name === OVERFLOW || dependency.operations.includes(name);
    if (!fits) return this.countersOf(OVERFLOW);
    const created = new OperationCounters(this.seriesOf({ dependency: dependency.name, operation: name }));
    counters.set(name, created);
    return created;
  }
}
