// What a service's metrics library would have shown to each scrape, given its calls. The tests and benchmarks share it.

export const OTEL_BOUNDS = [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10];
/** Micrometer's `_max` forgets a call after about this long. */
const MAX_WINDOW_MS = 120_000;

/** The series of one process. Like real ones, each is born with its first call. */
class Registry {
  series = new Map();
  recent = [];

  entry(name, labels) {
    const key = name + JSON.stringify(labels);
    if (!this.series.has(key)) this.series.set(key, { name, labels, value: 0 });
    return this.series.get(key);
  }

  count(name, labels, by = 1) {
    this.entry(name, labels).value += by;
  }

  summary(name, labels, value) {
    this.count(`${name}_count`, labels);
    this.count(`${name}_sum`, labels, value);
  }

  histogram(name, labels, value, bounds = OTEL_BOUNDS) {
    const sum = this.entry(`${name}_sum`, labels);
    sum.buckets ??= [...bounds, Number.POSITIVE_INFINITY].map((bound) => [
      bound,
      this.entry(`${name}_bucket`, { ...labels, le: Number.isFinite(bound) ? `${bound}` : '+Inf' }),
    ]);
    for (const [bound, bucket] of sum.buckets) if (value <= bound) bucket.value++;
    this.summary(name, labels, value);
  }

  /** Micrometer's timer, as it is unless buckets are asked for. */
  timer(name, labels, value) {
    this.summary(name, labels, value);
    this.recent.push({ max: this.entry(`${name}_max`, labels), value, atMs: this.nowMs });
  }

  scrape(nowMs) {
    for (const { max } of this.recent) max.value = 0;
    this.recent = this.recent.filter(({ atMs }) => atMs > nowMs - MAX_WINDOW_MS);
    for (const { max, value } of this.recent) max.value = Math.max(max.value, value);
    return this.series.values();
  }
}

/** Records a call as OpenTelemetry's HTTP client does. A call with no status got no answer. */
export function asOpenTelemetry(registry, { dependency = 'stock', status, durationMs, path }) {
  const labels = { server_address: dependency, http_request_method: 'GET', http_response_status_code: status };
  const error_type = status === undefined ? 'timeout' : status >= 400 ? `${status}` : undefined;
  registry.histogram(
    'http_client_request_duration_seconds',
    { ...labels, error_type, url_template: path },
    durationMs / 1000,
  );
}

/**
 * The samples of each instance's scrapes, as `{ name, labels, timeMs, value }`. A call is `{ startMs, durationMs,
 * instance }` and whatever `record` needs. Each instance is scraped at its own moment of the interval. `restarts` has
 * times at which every process starts afresh, and `gaps` the spans in which nothing is scraped.
 */
export function scraped(
  calls,
  { record = asOpenTelemetry, scrapeMs = 15_000, labels = {}, restarts = [], gaps = [] } = {},
) {
  const endMs = ({ startMs, durationMs }) => startMs + durationMs;
  const ordered = calls.toSorted((a, b) => endMs(a) - endMs(b));
  const firstMs = Math.floor(calls.reduce((least, { startMs }) => Math.min(least, startMs), Number.POSITIVE_INFINITY));
  const samples = [];
  [...new Set(calls.map(({ instance }) => instance))].forEach((instance, number) => {
    const own = ordered.filter((call) => call.instance === instance);
    const target = { job: 'shop', instance: `pod-${instance ?? 1}`, ...labels };
    let [registry, next] = [new Registry(), 0];
    const offsetMs = Math.round(scrapeMs * ((0.37 + number * 0.618) % 1));
    for (let timeMs = firstMs + offsetMs; next < own.length; timeMs += scrapeMs) {
      if (restarts.some((ms) => ms <= timeMs - scrapeMs && ms > timeMs - 2 * scrapeMs)) registry = new Registry();
      for (; next < own.length && endMs(own[next]) <= timeMs; next++) {
        registry.nowMs = endMs(own[next]);
        record(registry, own[next]);
      }
      if (gaps.some(([fromMs, toMs]) => timeMs > fromMs && timeMs < toMs)) continue;
      for (const each of registry.scrape(timeMs)) {
        each.all ??= { ...target, ...each.labels };
        samples.push({ name: each.name, labels: each.all, timeMs, value: each.value });
      }
    }
  });
  return samples;
}
