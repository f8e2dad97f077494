import { ConfigError } from '../config/error.ts';
import { METRICS, type MetricKey } from '../config/metrics.ts';
import type { BreakerState } from '../core/breaker.ts';
import type { Outcome } from '../core/verdict.ts';
import type { Backlog } from '../runtime/backlog.ts';
import type { Dependency } from '../runtime/dependency.ts';
import type { TimeoutPhase } from '../runtime/errors.ts';
import type { CallEvent, DeliveryOutcome, FallbackKind, RefusalReason, TransitionEvent } from '../runtime/events.ts';
import { MAX_OPERATIONS } from '../runtime/guard.ts';
import type { Stats } from '../runtime/stats.ts';
import { systemClock } from '../runtime/system-clock.ts';
import { within } from '../runtime/within.ts';

/** What an exporter needs of a dependency. Plain and HTTP ones both fit. */
export type Observable = Pick<Dependency, 'name' | 'operations' | 'on' | 'stats' | 'backlog'>;

/** One series' labels. */
export type Labels = Record<string, string>;

/** The metrics that are read at a scrape. The histogram is the exporter's own, and is told of each call. */
export type ReadKey = Exclude<MetricKey, 'duration'>;

/** Their keys. */
export const READ_KEYS = Object.keys(METRICS).filter((key) => key !== 'duration') as ReadKey[];

/** Makes one operation's series of the histogram, and gives the function that records in it. */
export type HistogramOf = (labels: Labels) => (seconds: number) => void;

/** The values of a metric's own labels in the table's order, then the series' value. */
type Sample = readonly [...labelValues: string[], value: number];

/** One operation's counts. Every value of every label is there from the start, or `increase()` would miss the first. */
class Tally {
  readonly calls: Record<Outcome, number> = { success: 0, failure: 0, ignored: 0, cancelled: 0, refused: 0 };
  readonly timeouts: Record<TimeoutPhase, number> = { connect: 0, read: 0, total: 0, deadline: 0 };
  readonly refusals = { 'circuit-open': 0, 'bulkhead-full': 0, 'ramp-up': 0 };
  readonly fallbacks: Record<FallbackKind, number> = { stale: 0, queued: 0, default: 0, failed: 0 };
  readonly deliveries: Record<DeliveryOutcome, number> = { delivered: 0, retry: 0, 'in-doubt': 0, dead: 0 };
  readonly observe: (seconds: number) => void;

  constructor(observe: (seconds: number) => void) {
    this.observe = observe;
  }
}

const STATES: readonly BreakerState[] = ['closed', 'open', 'half-open'];
const UNNAMED = '(none)';
const OVERFLOW = '(other)';
/** A scrape matters most in an outage, so it doesn't wait long for a store that may be part of it. */
const BACKLOG_WAIT_MS = 1000;

/** One dependency's figures, for either exporter. */
export class Meter {
  readonly dependency: Observable;
  private readonly histogramOf: HistogramOf;
  private readonly tallies = new Map<string, Tally>();
  private readonly transitions = new Map(
    ['closed>open', 'open>half-open', 'half-open>open', 'half-open>closed'].map((change) => [change, 0]),
  );
  private readonly removers: (() => void)[];
  private lastTripMs = 0;
  private reading: Promise<Backlog[] | 'down'> | undefined;

  constructor(dependency: Observable, histogramOf: HistogramOf) {
    this.dependency = dependency;
    this.histogramOf = histogramOf;
    this.tally(undefined);
    this.removers = [
      dependency.on('call', (call) => this.called(call)),
      dependency.on('transition', (transition) => this.transitioned(transition)),
      dependency.on('fallback', ({ operation, kind }) => this.tally(operation).fallbacks[kind]++),
      dependency.on('delivery', ({ operation, outcome }) => this.tally(operation).deliveries[outcome]++),
    ];
  }

  /** Brings it up to date for a scrape: with operations that are new, and a cooldown that has passed. */
  refresh(): Stats {
    for (const operation of this.dependency.operations) this.tally(operation);
    return this.dependency.stats();
  }

  /** Every series of a metric, as it stands now. */
  async read(key: ReadKey): Promise<[Labels, number][]> {
    const names: readonly string[] = METRICS[key].labels;
    return (await this.samples(key, this.refresh())).map((sample) => [
      { dependency: this.dependency.name, ...Object.fromEntries(names.map((name, index) => [name, sample[index]])) },
      sample.at(-1) as number,
    ]);
  }

  stop(): void {
    for (const remove of this.removers) remove();
  }

  private async samples(key: ReadKey, { state, trips, bulkhead }: Stats): Promise<Sample[]> {
    switch (key) {
      case 'state':
        return STATES.map((each) => [each, Number(each === state)]);
      case 'transitions':
        return [...this.transitions].map(([change, count]) => [...change.split('>'), count]);
      case 'trips':
        return [[trips]];
      case 'lastTrip':
        return [[this.lastTripMs / 1000]];
      case 'bulkheadActive':
        return [[bulkhead.active]];
      case 'bulkheadQueued':
        return [[bulkhead.queued]];
      case 'bulkheadMax':
        return [[bulkhead.max]];
      case 'outboxUp':
      case 'outboxWrites':
      case 'outboxAge':
        return this.outboxSamples(key);
      case 'deliveries':
        return (await this.backlog()) === undefined ? [] : this.counts(key);
      default:
        return this.counts(key);
    }
  }

  private counts(key: Exclude<keyof Tally, 'observe'>): Sample[] {
    return [...this.tallies].flatMap(([operation, tally]) =>
      Object.entries(tally[key]).map(([value, count]): Sample => [operation, value, count]),
    );
  }

  private async outboxSamples(key: 'outboxUp' | 'outboxWrites' | 'outboxAge'): Promise<Sample[]> {
    const backlog = await this.backlog();
    if (backlog === undefined) return [];
    if (key === 'outboxUp') return [[Number(backlog !== 'down')]];
    if (backlog === 'down') return [];
    return backlog.flatMap(({ operation, pending, inDoubt, dead, oldestAgeMs }): Sample[] =>
      key === 'outboxAge'
        ? [[operation, oldestAgeMs / 1000]]
        : [
            [operation, 'pending', pending],
            [operation, 'in-doubt', inDoubt],
            [operation, 'dead', dead],
          ],
    );
  }

  /** The metrics of one scrape share one read of the store. */
  private backlog(): Promise<Backlog[] | 'down'> | undefined {
    if (this.reading !== undefined) return this.reading;
    const backlog = this.dependency.backlog();
    if (backlog === undefined) return undefined;
    this.reading = within(systemClock, BACKLOG_WAIT_MS, backlog)
      .catch(() => 'down' as const)
      .finally(() => {
        this.reading = undefined;
      });
    return this.reading;
  }

  private called({ operation, outcome, reason, durationMs }: CallEvent): void {
    const tally = this.tally(operation);
    tally.calls[outcome]++;
    if (outcome === 'refused') tally.refusals[reason as RefusalReason]++;
    else if (reason?.startsWith('timeout-')) tally.timeouts[reason.slice('timeout-'.length) as TimeoutPhase]++;
    const sent = outcome !== 'refused' && (outcome !== 'cancelled' || durationMs > 0);
    if (sent) tally.observe(durationMs / 1000);
  }

  private transitioned({ from, to }: TransitionEvent): void {
    const change = `${from}>${to}`;
    this.transitions.set(change, (this.transitions.get(change) ?? 0) + 1);
    if (to === 'open') this.lastTripMs = Date.now();
  }

  private tally(operation: string | undefined): Tally {
    const name = operation || UNNAMED;
    return this.tallies.get(name) ?? this.newTally(name);
  }

  /** A name that is made from data, such as a URL, would otherwise make series without end. */
  private newTally(name: string): Tally {
    const { tallies, dependency } = this;
    const fits = tallies.size <= MAX_OPERATIONS || name === OVERFLOW || dependency.operations.includes(name);
    if (!fits) return this.tally(OVERFLOW);
    const tally = new Tally(this.histogramOf({ dependency: dependency.name, operation: name }));
    tallies.set(name, tally);
    return tally;
  }
}

/** Throws unless these are dependencies whose names are all new to an exporter. */
export function checkExportable(
  exporter: string,
  dependencies: readonly Observable[],
  exported: Iterable<Meter>,
): void {
  if (!Array.isArray(dependencies) || !dependencies.every((each) => typeof each?.backlog === 'function')) {
    throw new ConfigError(`${exporter}: give a list of dependencies first, as in [catalog, payments]`);
  }
  const names = [...[...exported].map(({ dependency }) => dependency), ...dependencies].map(({ name }) => name);
  const twice = names.find((name, index) => names.indexOf(name) !== index);
  if (twice === undefined) return;
  throw new ConfigError(`${exporter}: ${twice} would be exported twice; rename one, or stop the earlier export first`);
}

/** The one option of an exporter. Given bare, without its braces, it would be ignored and nothing would be scraped. */
export function optionOf<Options extends object, Key extends keyof Options & string>(
  exporter: string,
  options: Options,
  key: Key,
): Options[Key] {
  if (Object.keys(options).every((each) => each === key)) return options[key];
  throw new ConfigError(`${exporter}: its only option is ${key}; give it as { ${key} }`);
}
