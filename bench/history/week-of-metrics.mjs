// Fills a Prometheus with a week of one service's OpenTelemetry metrics. There are too many calls to draw one by one.
import { OTEL_BOUNDS } from '../../test/support/exporter.mjs';
import { remoteWrite } from '../../test/support/remote-write.mjs';
import { seeded } from '../arena/random.mjs';

export const [DEPENDENCIES, INSTANCES, SCRAPE_MS] = [20, 10, 15_000];
const DAY_MS = 86_400_000;
export const WEEK = { fromMs: Date.UTC(2025, 2, 10), toMs: Date.UTC(2025, 2, 17) };
/** Prometheus refuses samples that are an hour older than its newest. */
const BATCH_MS = 1_800_000;
const METRIC = 'http_client_request_duration_seconds';
/** The share of calls in each bucket from a dependency's quickest. */
const SHAPE = [0.1, 0.5, 0.3, 0.0999, 0.0001];
const BACKGROUND = 0.002;

/** Each dependency has from 2 to 40 calls a second in each instance, a daily tide, and five outages of 35 s to 3 min. */
function dependencies(random) {
  return Array.from({ length: DEPENDENCIES }, (_, number) => ({
    name: `dependency-${number + 1}`,
    rate: random.logUniform(2, 40),
    quickest: number % 4,
    outages: Array.from({ length: 5 }, (_, day) => {
      const fromMs = WEEK.fromMs + (day * 1.4 + random.uniform(0.1, 1.3)) * DAY_MS;
      return { fromMs, toMs: fromMs + random.logUniform(35_000, 180_000) };
    }),
    calls: 0,
    failures: 0,
  }));
}

/** Writes the week, with a deploy that replaces every pod each day. Gives the dependencies, and the count of samples. */
export async function writeWeek(url) {
  const random = seeded('a week of metrics');
  const all = dependencies(random);
  let [samples, meters] = [0, []];
  for (let fromMs = WEEK.fromMs; fromMs < WEEK.toMs; fromMs += BATCH_MS) {
    if ((fromMs - WEEK.fromMs) % DAY_MS === 0) meters = newPods(all, (fromMs - WEEK.fromMs) / DAY_MS);
    for (const dependency of all) {
      const series = meters
        .filter((meter) => meter.dependency === dependency)
        .flatMap((meter) => scrapes(meter, fromMs, random));
      await remoteWrite(url, series);
      samples += series.length * (BATCH_MS / SCRAPE_MS);
    }
  }
  return { dependencies: all, samples };
}

function newPods(all, day) {
  return all.flatMap((dependency) =>
    Array.from({ length: INSTANCES }, (_, pod) => pod).flatMap((pod) =>
      [200, 503].map((status) => ({
        dependency,
        status,
        offsetMs: Math.round(((pod + 0.5) * SCRAPE_MS) / INSTANCES),
        labels: {
          job: 'shop',
          instance: `shop-${day}-${pod}`,
          server_address: dependency.name,
          http_response_status_code: status,
        },
        // The cumulative buckets, the count and the sum.
        values: new Float64Array(OTEL_BOUNDS.length + 3),
      })),
    ),
  );
}

function scrapes({ dependency, status, offsetMs, labels, values }, fromMs, random) {
  const names = [
    ...[...OTEL_BOUNDS, '+Inf'].map((le) => ({ __name__: `${METRIC}_bucket`, le })),
    { __name__: `${METRIC}_count` },
    { __name__: `${METRIC}_sum` },
  ];
  const series = names.map((name) => ({ labels: { ...labels, ...name }, samples: [] }));
  for (let timestamp = fromMs + offsetMs; timestamp < fromMs + BATCH_MS; timestamp += SCRAPE_MS) {
    const overlapMs = (outage) =>
      Math.max(0, Math.min(timestamp, outage.toMs) - Math.max(timestamp - SCRAPE_MS, outage.fromMs));
    const down = dependency.outages.reduce((sum, outage) => sum + overlapMs(outage), 0) / SCRAPE_MS;
    const failing = down + (1 - down) * BACKGROUND;
    const tide = 1 - 0.6 * Math.cos((2 * Math.PI * timestamp) / DAY_MS);
    const expected = ((dependency.rate * tide * SCRAPE_MS) / 1000) * (status === 200 ? 1 - failing : failing);
    SHAPE.forEach((share, place) => {
      const [count, bucket] = [poisson(expected * share, random), dependency.quickest + place];
      for (let index = bucket; index < values.length - 1; index++) values[index] += count;
      values[values.length - 1] += count * OTEL_BOUNDS[bucket] * 0.8;
      dependency.calls += count;
      if (status !== 200) dependency.failures += count;
    });
    series.forEach((each, index) => {
      each.samples.push({ value: values[index], timestamp });
    });
  }
  return series;
}

/** By Knuth's method for a small mean, and the normal approximation for a large one. */
function poisson(mean, random) {
  if (mean > 20) return Math.max(0, Math.round(mean + Math.sqrt(mean) * random.normal()));
  let count = 0;
  for (let product = random.next(), limit = Math.exp(-mean); product > limit; product *= random.next()) count++;
  return count;
}
