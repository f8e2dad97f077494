import { describe, expect, test } from 'vitest';
import { iso, lines, open } from '../../../test/support/logs.ts';
import { seededRandom } from '../base/random.ts';
import { oneInstance } from '../profile/one-instance.ts';

const only = async (content, options) => [...(await open(content, options)).traces.values()][0];
const many = (length, make) => Array.from({ length }, (_, index) => make(index));
/** Twelve rows from three pods in turn. */
const turns = (row) => many(12, (index) => row(`web-${index % 3}`, index));
const csv = (heading, value = (pod) => pod, dependency = () => 'catalog') =>
  lines(
    `timestamp,dependency,duration_ms,status,${heading}`,
    ...turns((pod, i) => `${iso(i)},${dependency(i)},5,200,${value(pod)}`),
  );
const json = (more) => lines(...turns((pod, i) => ({ time: iso(i), duration_ms: 5, status: 200, ...more(pod) })));
const envoy = (i) => ({ start_time: iso(i), response_code: 200, duration: 5, upstream_cluster: 'catalog' });
const envoyText = (i) => `[${iso(i)}] "GET / HTTP/1.1" 200 - 0 9 5 4 "-" "curl" "id" "catalog" "10.0.0.1:80"`;
const micros = (i) => 1741957509250000 + i * 1000;
const otlp = (pod, i) => ({
  resourceSpans: [
    {
      resource: { attributes: [{ key: 'service.instance.id', value: { stringValue: pod } }] },
      scopeSpans: [
        { spans: [{ kind: 3, startTimeUnixNano: `${micros(i)}000`, endTimeUnixNano: `${micros(i + 5)}000` }] },
      ],
    },
  ],
});
const jaeger = (shape) =>
  JSON.stringify({
    data: turns((pod, i) =>
      shape(
        [
          {
            spanID: 'a',
            processID: 'p1',
            startTime: micros(i),
            duration: 5,
            tags: [{ key: 'span.kind', value: 'client' }],
          },
        ],
        { p1: { tags: [{ key: 'hostname', value: pod }] } },
      ),
    ),
  });
const zipkin = (pod, i) => ({
  ...{ traceId: 'a', id: 'b', kind: 'CLIENT', timestamp: micros(i), duration: 5 },
  localEndpoint: { ipv4: `10.0.0.${pod.at(-1)}` },
});

test.each([
  ...['pod', 'Pod Name', 'instance', 'k8s.pod.name', 'service.instance.id', 'host.name'].map((name) => [
    name,
    csv(name),
  ]),
  ["a log shipper's key", json((pod) => ({ kubernetes: { pod_name: pod } }))],
  ["a logger's hostname", json((pod) => ({ pid: 1, hostname: pod }))],
  ["Envoy's JSON", lines(...turns((pod, i) => ({ ...envoy(i), pod_name: pod })))],
  ["kubectl's prefix", lines(...turns((pod, i) => `[pod/${pod}/istio-proxy] ${envoyText(i)}`))],
  ["Compose's prefix", lines(...turns((pod, i) => `${pod}  | ${JSON.stringify(envoy(i))}`))],
  ["OTLP's resource", lines(...turns(otlp))],
  ["Jaeger's processes", jaeger((spans, processes) => ({ spans, processes }))],
  ["Jaeger's processes, before the spans", jaeger((spans, processes) => ({ processes, spans }))],
  ["Zipkin's local endpoint", JSON.stringify(turns(zipkin))],
])('instances are found in %s', async (_, content) => {
  const { instance, instances } = await only(content);
  expect([instances, [...instance]]).toEqual([3, turns((_, i) => (i % 3) + 1)]);
});

test.each([
  ['upstream_pod', csv('upstream_pod')],
  ['db.instance', json((pod) => ({ db: { instance: pod } }))],
  ['a single pod', csv('pod', () => 'web-0')],
])('%s gives no instances', async (_, content) => {
  expect((await only(content)).instance).toBeUndefined();
});

test.each([
  ['hostname', csv('hostname')],
  ['pod', csv('pod', (pod) => `catalog-${pod}`)],
])("a %s that may be the upstream's is used only if the user says so", async (heading, content) => {
  const { traces, warnings } = await open(content);
  expect(traces.get('catalog').instance).toBeUndefined();
  expect(warnings).toEqual([expect.stringContaining(`add --instance-column '${heading}'`)]);
  expect((await only(content, { instanceColumn: heading })).instances).toBe(3);
});

test("a hostname that calls several dependencies is the caller's", async () => {
  expect((await only(csv('hostname', undefined, (i) => (i < 9 ? 'catalog' : 'stock')))).instances).toBe(3);
});

test('--instance-column names a field, or none, and a missing one is refused', async () => {
  const log = lines(...turns((pod, i) => `[pod/${pod}/proxy] ${JSON.stringify({ ...envoy(i), worker: i % 2 })}`));
  expect((await only(log, { instanceColumn: 'worker' })).instances).toBe(2);
  for (const each of [log, csv('pod')]) {
    expect((await only(each, { instanceColumn: 'none' })).instance).toBeUndefined();
    await expect(open(each, { instanceColumn: 'node' })).rejects.toThrow("'node'; give --instance-column one of");
  }
});

describe("a fleet's log", () => {
  /** Ten minutes of 100 calls a second, each of 200 ms. */
  const fleet = (podOf, every = 1) => {
    const random = seededRandom(3);
    const rows = many(
      60_000 / every,
      (i) => `${iso(i * 10 * every)},a,200,200,${podOf(random(), (i * every) / 100)}\n`,
    );
    return `timestamp,dependency,duration_ms,status,pod\n${rows.join('')}`;
  };
  // One pod gets 40 calls a second, and twelve get 5 each.
  const skewed = (chance) => (chance < 0.4 ? 'busy' : `p${Math.floor((chance - 0.4) * 20)}`);

  test("has the quietest pod's rate and the busiest pod's concurrency, whatever --instances says", async () => {
    const { traces, warnings } = await open(fleet(skewed), { instances: 30 });
    const { trace, profile, instances } = oneInstance(traces.get('a'), { instances: 30 });
    expect([instances, trace.length, profile.calls]).toEqual([13, 60_000, 60_000]);
    expect(profile.callsPerSecond.quiet).toSatisfy((rate) => rate > 3 && rate < 5);
    expect(profile.callsPerSecond.peak).toBeGreaterThan(40);
    // The fleet always has 20 calls in flight, of which the busy pod has 8 on average.
    expect(profile.healthy.peakConcurrency).toSatisfy((most) => most >= 14 && most < 20);
    expect(warnings).toEqual([expect.stringMatching(/--instances 30 is not used .* shows 13 at once/)]);
  });

  test("keeps each pod's share when it was sampled", async () => {
    const { profile } = oneInstance(await only(fleet(skewed, 10)), { sampleRate: 0.1 });
    expect(profile.callsPerSecond.quiet).toSatisfy((rate) => rate > 1 && rate < 5);
    expect(profile.healthy.peakConcurrency).toSatisfy((most) => most >= 14 && most < 40);
  });

  test('counts pods that replace each other once, and a pod that barely ran sets no rate', async () => {
    const deployed = (chance, second) => {
      const slot = Math.floor(chance * 4);
      if (second < 100 && second % 10 === 0) return 'job';
      return `${second + 20 * ((chance * 4) % 1) < 200 + 30 * slot ? 'old' : 'new'}-${slot}`;
    };
    const { profile, instances } = oneInstance(await only(fleet(deployed)));
    expect(instances).toBe(4);
    expect(profile.callsPerSecond.quiet).toBeGreaterThan(10);
  });
});

test("an even share of a log keeps each operation's slowest good call", async () => {
  const rows = many(3000, (i) => `${iso(i * 10)},a,${{ 700: '8000,200,/export', 900: '90,200,/a' }[i] ?? '5,200,/a'}`);
  const logged = await only(lines('timestamp,dependency,duration_ms,status,path', ...rows));
  const { length, durationMs, operation, operations } = oneInstance(logged, { instances: 100 }).trace;
  const slow = many(length, (i) => [operations[operation[i]], durationMs[i]]).filter(([, ms]) => ms > 5);
  expect([length < 60, slow]).toEqual([
    true,
    [
      ['/export', 8000],
      ['/a', 90],
    ],
  ]);
});
