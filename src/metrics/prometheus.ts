import { Counter, Gauge, type Metric, type Registry, type RegistryContentType, register } from 'prom-client';
import { METRICS, type MetricSpec } from '../config/metrics.ts';
import { DurationHistogram } from './duration-histogram.ts';
import { checkExport, checkNames, type ExporterOptions } from './exporter-options.ts';
import { Meter, type Observable } from './meter.ts';
import { READ_KEYS, type ReadKey } from './samples.ts';

type AnyRegistry = Registry<RegistryContentType>;

/** The options of `exportToPrometheus`. */
export interface PrometheusOptions extends ExporterOptions {
  /** prom-client's default registry unless given. */
  registry?: AnyRegistry | undefined;
}

/** Adds these dependencies' metrics to a prom-client registry, and returns the function that takes them out again. */
export function exportToPrometheus(dependencies: readonly Observable[], options: PrometheusOptions = {}): () => void {
  checkExport('exportToPrometheus()', dependencies, options, 'registry');
  const histogram = histogramIn(options.registry ?? register);
  checkNames('exportToPrometheus()', dependencies, histogram.meters.keys());
  const meters = dependencies.map((dependency) =>
    histogram.add((seriesOf) => new Meter(dependency, seriesOf, options)),
  );
  return () => {
    for (const meter of meters) {
      meter.stop();
      histogram.meters.delete(meter);
    }
  };
}

/**
 * Finds or registers the histogram, which also stores the registry's meters. Kept there, they go when the registry is
 * cleared, and the ESM and CommonJS builds share them.
 */
function histogramIn(registry: AnyRegistry): DurationHistogram {
  const found: unknown = registry.getSingleMetric(METRICS.duration.name);
  if (found !== undefined) return found as DurationHistogram;
  const histogram = new DurationHistogram();
  for (const key of READ_KEYS) addMetric(registry, key, histogram);
  registry.registerMetric(histogram as unknown as Metric);
  return histogram;
}

function addMetric(registry: AnyRegistry, key: ReadKey, { meters }: DurationHistogram): void {
  const { name, type, help, labels, across }: MetricSpec = METRICS[key];
  const config = {
    name,
    help,
    labelNames: ['dependency', ...labels],
    aggregator: across ?? ('sum' as const),
    registers: [registry as Registry],
    async collect(): Promise<void> {
      const samples = await Promise.all([...meters.keys()].map((meter) => meter.read(key)));
      metric.reset();
      for (const [labels, value] of samples.flat()) metric.inc(labels, value);
    },
  };
  const metric: Counter | Gauge = type === 'counter' ? new Counter(config) : new Gauge(config);
}
