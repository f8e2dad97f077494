import { DURATION_BUCKETS_S, METRICS } from '../config/metrics.ts';
import type { Labels, Meter, SeriesOf } from './meter.ts';
import type { DurationSeries } from './operation-counters.ts';

interface Value {
  readonly metricName: string;
  readonly labels: Record<string, string | number>;
  readonly value: number;
}

const { name, help } = METRICS.duration;
const BOUNDS_S = Float64Array.from([...DURATION_BUCKETS_S, Number.POSITIVE_INFINITY]);

/** One operation's calls, each counted in the first bucket that it fits. */
class Buckets implements DurationSeries {
  private readonly labels: Labels;
  private readonly counts = new Float64Array(BOUNDS_S.length);
  private sumS = 0;

  constructor(labels: Labels) {
    this.labels = labels;
  }

  observe(seconds: number): void {
    let index = 0;
    while (seconds > (BOUNDS_S[index] as number)) index++;
    (this.counts[index] as number)++;
    this.sumS += seconds;
  }

  reset(): void {
    this.counts.fill(0);
    this.sumS = 0;
  }

  values(): Value[] {
    const { labels } = this;
    let total = 0;
    const buckets = [...this.counts].map((count, index) => {
      total += count;
      return {
        metricName: `${name}_bucket`,
        labels: { le: DURATION_BUCKETS_S[index] ?? '+Inf', ...labels },
        value: total,
      };
    });
    return [
      ...buckets,
      { metricName: `${name}_sum`, labels: { ...labels }, value: this.sumS },
      { metricName: `${name}_count`, labels: { ...labels }, value: total },
    ];
  }
}

/**
 * The histogram of durations, with the interface that a prom-client registry expects of a metric. prom-client's own
 * `Histogram` validates and hashes the labels on every call, which would be most of the cost of metrics.
 */
export class DurationHistogram {
  readonly name = name;
  readonly help = help;
  readonly type = 'histogram';
  readonly aggregator = 'sum';
  /** Each meter with its series. */
  readonly meters = new Map<Meter, readonly Buckets[]>();

  /** Registers the meter that `make` returns, and every series that the meter creates now or later. */
  add(make: (seriesOf: SeriesOf) => Meter): Meter {
    const series: Buckets[] = [];
    const meter = make((labels) => {
      const buckets = new Buckets(labels);
      series.push(buckets);
      return buckets;
    });
    this.meters.set(meter, series);
    return meter;
  }

  async get(): Promise<{ name: string; help: string; type: string; aggregator: string; values: Value[] }> {
    for (const meter of this.meters.keys()) meter.addOperations();
    const values = this.series().flatMap((buckets) => buckets.values());
    return { name, help, type: this.type, aggregator: this.aggregator, values };
  }

  reset(): void {
    for (const buckets of this.series()) buckets.reset();
  }

  private series(): Buckets[] {
    return [...this.meters.values()].flat();
  }
}
