import { Counter, Gauge, Histogram, type Registry, type RegistryContentType, register } from 'prom-client';
import { DURATION_BUCKETS_S, METRICS, type MetricSpec } from '../config/metrics.ts';
import { checkExportable, Meter, type Observable, optionOf, READ_KEYS, type ReadKey } from './meter.ts';

type AnyRegistry = Registry<RegistryContentType>;

/** The options of `exportToPrometheus`. */
export interface PrometheusOptions {
  /** prom-client's default registry unless given. */
  registry?: AnyRegistry | undefined;
}

/** The histogram holds the registry's meters, so that a cleared registry starts afresh and both builds find them. */
type Shared = Histogram & { readonly meters: Set<Meter> };

/** Adds these dependencies' metrics to a prom-client registry, and returns the function that takes them out again. */
export function exportToPrometheus(dependencies: readonly Observable[], options: PrometheusOptions = {}): () => void {
  const registry = optionOf('exportToPrometheus()', options, 'registry') ?? register;
  const histogram = (registry.getSingleMetric(METRICS.duration.name) as Shared | undefined) ?? addMetrics(registry);
  checkExportable('exportToPrometheus()', dependencies, histogram.meters);
  const series: Record<string, string>[] = [];
  const meters = dependencies.map(
    (dependency) =>
      new Meter(dependency, (labels) => {
        series.push(labels);
        histogram.zero(labels);
        return (seconds) => histogram.observe(labels, seconds);
      }),
  );
  for (const meter of meters) histogram.meters.add(meter);
  return () => {
    for (const meter of meters) {
      meter.stop();
      histogram.meters.delete(meter);
    }
    for (const labels of series.splice(0)) histogram.remove(labels);
  };
}

function addMetrics(registry: AnyRegistry): Shared {
  const meters = new Set<Meter>();
  for (const key of READ_KEYS) addMetric(registry, key, meters);
  const histogram = new Histogram({
    ...configOf(METRICS.duration, registry),
    buckets: DURATION_BUCKETS_S,
    collect(): void {
      for (const meter of meters) meter.refresh();
    },
  });
  return Object.assign(histogram, { meters });
}

function addMetric(registry: AnyRegistry, key: ReadKey, meters: ReadonlySet<Meter>): void {
  const spec = METRICS[key];
  const config = {
    ...configOf(spec, registry),
    async collect(): Promise<void> {
      const samples = await Promise.all([...meters].map((meter) => meter.read(key)));
      metric.reset();
      for (const [labels, value] of samples.flat()) metric.inc(labels, value);
    },
  };
  const metric: Counter | Gauge = spec.type === 'counter' ? new Counter(config) : new Gauge(config);
}

function configOf(
  { name, help, labels, across }: MetricSpec,
  registry: AnyRegistry,
): { name: string; help: string; labelNames: string[]; aggregator: 'sum' | 'max' | 'min'; registers: Registry[] } {
  return {
    name,
    help,
    labelNames: ['dependency', ...labels],
    aggregator: across ?? 'sum',
    registers: [registry as Registry],
  };
}
