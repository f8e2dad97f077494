import { type BatchObservableCallback, type MeterProvider, metrics, trace } from '@opentelemetry/api';
import { DURATION_BUCKETS_S, METRICS } from '../config/metrics.ts';
import { checkExport, checkNames, type ExporterOptions } from './exporter-options.ts';
import { type Labels, Meter, type Observable } from './meter.ts';
import { READ_KEYS, type ReadKey } from './samples.ts';

/** The options of `exportToOpenTelemetry`. */
export interface OpenTelemetryOptions extends ExporterOptions {
  /** The global one unless given. That must be set before the call. */
  meterProvider?: MeterProvider | undefined;
}

const exported = new WeakMap<MeterProvider, Set<Meter>>();

/** Reports these dependencies' metrics, and their refusals and fallbacks as span events. It returns the function that stops that. */
export function exportToOpenTelemetry(
  dependencies: readonly Observable[],
  options: OpenTelemetryOptions = {},
): () => void {
  checkExport('exportToOpenTelemetry()', dependencies, options, 'meterProvider');
  const meterProvider = options.meterProvider ?? metrics.getMeterProvider();
  const all = exported.get(meterProvider) ?? new Set();
  checkNames('exportToOpenTelemetry()', dependencies, all);
  const scope = meterProvider.getMeter('switchgear');
  const histogram = scope.createHistogram(METRICS.duration.name, {
    description: METRICS.duration.help,
    unit: 's',
    advice: { explicitBucketBoundaries: DURATION_BUCKETS_S },
  });
  const meters = dependencies.map(
    (each) => new Meter(each, (labels) => ({ observe: (seconds) => histogram.record(seconds, labels) }), options),
  );

  const instruments = READ_KEYS.map((key) => {
    const { name, type, help: description } = METRICS[key];
    // Prometheus exporters add `_total` to a counter, so the names come out as prom-client's do.
    const instrument =
      type === 'counter'
        ? scope.createObservableCounter(name.replace(/_total$/, ''), { description })
        : scope.createObservableGauge(name, { description, ...(name.endsWith('_seconds') && { unit: 's' }) });
    return { key, instrument };
  });
  const everLimited = new Set<Meter>();
  const collect: BatchObservableCallback = async (result) => {
    const reads = instruments.flatMap(({ key, instrument }) =>
      meters.map(async (meter) => {
        for (const [labels, value] of await read(meter, key, everLimited)) result.observe(instrument, value, labels);
      }),
    );
    await Promise.all(reads);
  };
  const observables = instruments.map(({ instrument }) => instrument);
  scope.addBatchObservableCallback(collect, observables);
  exported.set(meterProvider, all);
  for (const meter of meters) all.add(meter);

  const removers = dependencies.flatMap(addSpanEvents);
  return () => {
    scope.removeBatchObservableCallback(collect, observables);
    for (const remove of removers) remove();
    for (const meter of meters) {
      meter.stop();
      all.delete(meter);
    }
  };
}

/**
 * Reads a metric's series. The SDK repeats the last value of a series that is no longer observed, so a rate limit that
 * has been lifted would seem to be in force for good. It is reported as infinite instead.
 */
async function read(meter: Meter, key: ReadKey, everLimited: Set<Meter>): Promise<[Labels, number][]> {
  const samples = await meter.read(key);
  if (key !== 'rateLimit') return samples;
  if (samples.length > 0) everLimited.add(meter);
  else if (everLimited.has(meter)) return [[{ dependency: meter.dependency.name }, Number.POSITIVE_INFINITY]];
  return samples;
}

/**
 * Adds refusals and fallbacks to the active span. Listeners run in the caller's async context, so that span is the
 * caller's.
 */
function addSpanEvents(dependency: Observable): (() => void)[] {
  const addEvent = (event: string, operation: string | undefined, detail: Record<string, string | undefined>): void => {
    const attributes = {
      'switchgear.dependency': dependency.name,
      ...(operation && { 'switchgear.operation': operation }),
    };
    trace.getActiveSpan()?.addEvent(event, { ...attributes, ...detail });
  };
  return [
    dependency.on('call', ({ operation, outcome, reason }) => {
      if (outcome === 'refused') addEvent('switchgear.refusal', operation, { 'switchgear.reason': reason });
    }),
    dependency.on('fallback', ({ operation, kind }) =>
      addEvent('switchgear.fallback', operation, { 'switchgear.kind': kind }),
    ),
  ];
}
