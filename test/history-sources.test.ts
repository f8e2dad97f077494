import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { json, switchgear } from './support/command.ts';
import { asOpenTelemetry, scraped } from './support/exporter.mjs';
import { calls, countsOf, near, ofJob, reading, secondsOf } from './support/history.ts';
import { startPrometheus } from './support/prometheus-server.mjs';

// Each source's series, as its documentation gives them, backfilled into a real Prometheus.

const OUTAGES = [[200, 260]];
const CALLS = calls({ seconds: 480, rate: 8, failing: 0.01, ignored: 0.05, outages: OUTAGES, instances: 2 });
const MS_BOUNDS = [5, 10, 25, 50, 100, 250, 500, 1000, 2500];
const GRPC = { 200: ['OK', 0, 'OK'], 404: ['NOT_FOUND', 5, 'NotFound'], 503: ['UNAVAILABLE', 14, 'Unavailable'] };

const SOURCES = {
  otel: ['stock', asOpenTelemetry],
  'otel-old': [
    'stock',
    (registry, { status, durationMs }) => {
      // A call that got no answer has no status.
      const labels = {
        net_peer_name: 'stock',
        net_peer_port: 8080,
        http_status_code: status === 503 ? undefined : status,
      };
      registry.histogram('http_client_duration_milliseconds', labels, durationMs, MS_BOUNDS);
    },
  ],
  'otel-rpc': [
    'stock',
    (registry, { status, durationMs }) => {
      const labels = {
        server_address: 'stock',
        rpc_method: 'shop.Stock/Get',
        rpc_response_status_code: GRPC[status][0],
      };
      registry.histogram('rpc_client_call_duration_seconds', labels, durationMs / 1000);
    },
  ],
  'otel-rpc-old': [
    'shop.Stock',
    (registry, { status, durationMs }) => {
      const labels = { rpc_service: 'shop.Stock', rpc_method: 'Get', rpc_grpc_status_code: GRPC[status][1] };
      registry.histogram('rpc_client_duration_milliseconds', labels, durationMs, MS_BOUNDS);
    },
  ],
  micrometer: [
    'stock',
    (registry, { status, durationMs }) => {
      const [shown, outcome] = { 200: [200, 'SUCCESS'], 404: [404, 'CLIENT_ERROR'], 503: ['CLIENT_ERROR', 'UNKNOWN'] }[
        status
      ];
      const labels = {
        client_name: 'stock',
        method: 'GET',
        uri: '/items/{id}',
        status: shown,
        outcome,
        exception: 'none',
      };
      registry.timer('http_client_requests_seconds', labels, durationMs / 1000);
    },
  ],
  resilience4j: [
    'stock',
    (registry, { status, durationMs }) => {
      const kind = { 200: 'successful', 404: 'ignored', 503: 'failed' }[status];
      registry.timer('resilience4j_circuitbreaker_calls_seconds', { name: 'stock', kind }, durationMs / 1000);
      registry.count(
        'resilience4j_circuitbreaker_not_permitted_calls_total',
        { name: 'stock', kind: 'not_permitted' },
        0,
      );
    },
  ],
  istio: [
    'stock.shop.svc.cluster.local',
    (registry, { status, durationMs }) => {
      // The server's sidecar reports each call too. A gRPC error is a 200.
      for (const reporter of ['source', 'destination']) {
        const labels = {
          reporter,
          source_workload: 'shop',
          destination_service: 'stock.shop.svc.cluster.local',
          request_protocol: 'grpc',
          response_code: 200,
          response_flags: '-',
          grpc_response_status: GRPC[status][1],
        };
        registry.count('istio_requests_total', labels);
        registry.histogram('istio_request_duration_milliseconds', labels, durationMs, MS_BOUNDS);
      }
      registry.count('envoy_cluster_upstream_rq', { envoy_cluster_name: 'xds-grpc', envoy_response_code: 200 });
    },
  ],
  envoy: [
    'stock',
    (registry, { status, durationMs }) => {
      const labels = { envoy_cluster_name: 'stock' };
      registry.count('envoy_cluster_upstream_rq_xx', {
        ...labels,
        envoy_response_code_class: Math.floor(status / 100),
      });
      if (status !== 503) registry.histogram('envoy_cluster_upstream_rq_time', labels, durationMs, MS_BOUNDS);
    },
  ],
  'envoy-in-istio': [
    'stock',
    (registry, { status, durationMs }) => {
      const labels = { cluster_name: 'outbound|80||stock' };
      registry.count('envoy_cluster_upstream_rq', { ...labels, response_code: status });
      registry.count('envoy_cluster_upstream_rq', { ...labels, response_code_class: `${Math.floor(status / 100)}xx` });
      registry.histogram('envoy_cluster_upstream_rq_time', labels, durationMs, MS_BOUNDS);
    },
  ],
  linkerd: [
    'stock.shop.svc.cluster.local',
    (registry, { status, durationMs, startMs }) => {
      for (const direction of ['outbound', 'inbound']) {
        const dst_pod = `stock-${Math.floor(startMs) % 3}`;
        const labels = { direction, authority: 'stock.shop.svc.cluster.local:80', dst_pod, status_code: status };
        registry.count('response_total', { ...labels, classification: status === 503 ? 'failure' : 'success' });
        registry.histogram('response_latency_ms', labels, durationMs, MS_BOUNDS);
      }
    },
  ],
  'ingress-nginx': [
    'stock',
    (registry, { status, durationMs }) => {
      const labels = {
        namespace: 'ingress',
        service: 'controller',
        exported_namespace: 'shop',
        exported_service: 'stock',
        status,
      };
      registry.count('nginx_ingress_controller_requests', labels);
      registry.histogram('nginx_ingress_controller_response_duration_seconds', labels, durationMs / 1000);
    },
  ],
  'grpc-go': [
    'shop.Stock',
    (registry, { status, durationMs }) => {
      const labels = { grpc_type: 'unary', grpc_service: 'shop.Stock', grpc_method: 'Get' };
      registry.count('grpc_client_handled_total', { ...labels, grpc_code: GRPC[status][2] });
      registry.histogram('grpc_client_handling_seconds', labels, durationMs / 1000);
      registry.histogram(
        'grpc_client_handling_seconds',
        { ...labels, grpc_type: 'server_stream', grpc_method: 'Watch' },
        600,
      );
    },
  ],
  grpc: [
    'stock:50051',
    (registry, { status, durationMs }) => {
      const labels = { grpc_target: 'dns:///stock:50051', grpc_method: 'shop.Stock/Get', grpc_status: GRPC[status][0] };
      for (const kind of ['call', 'attempt'])
        registry.histogram(`grpc_client_${kind}_duration_seconds`, labels, durationMs / 1000);
    },
  ],
};

const ODD_NAME = 'a"b\\c|d.*\u001b[31m';
const OTHERS = {
  own: (registry, { outcome, durationMs }) => {
    const labels = { peer: 'stock', verb: 'get' };
    registry.count('shop_calls_total', {
      ...labels,
      how: { success: 'fine', ignored: 'not_found', failure: 'broken' }[outcome],
    });
    registry.histogram('shop_call_time', labels, durationMs, MS_BOUNDS);
  },
  usual: (registry, { status, durationMs }) =>
    registry.histogram(
      'upstream_latency_seconds',
      { upstream: 'stock', code: `${Math.floor(status / 100)}xx` },
      durationMs / 1000,
    ),
  untimed: (registry, { status }) =>
    registry.count('grpc_client_handled_total', { grpc_service: 'shop.Stock', grpc_code: GRPC[status][2] }),
  twice: (registry, call) => {
    for (const job of ['micrometer', 'resilience4j']) SOURCES[job][1](registry, call);
  },
  mixed: (registry, call) => {
    for (const job of ['otel', 'otel-rpc-old']) SOURCES[job][1](registry, call);
  },
  'two spellings': (registry, { status, durationMs, instance }) => {
    const name = `http_client_request_duration${instance === 1 ? '_seconds' : ''}`;
    registry.histogram(name, { server_address: 'stock', http_response_status_code: status }, durationMs / 1000);
  },
  'two forms': (registry, { status, durationMs, instance }) => {
    const [app, kind] = instance === 1 ? ['shop', 'call'] : ['cart', 'attempt'];
    const labels = { app, grpc_target: 'stock', grpc_status: status === 200 ? 'OK' : 'UNAVAILABLE' };
    registry.histogram(`grpc_client_${kind}_duration_seconds`, labels, durationMs / 1000);
  },
  pods: (registry, { status, durationMs, instance }) => {
    const labels = {
      app: instance === 1 ? 'shop' : 'cart',
      server_address: 'stock',
      http_response_status_code: status,
    };
    registry.histogram('http_client_request_duration_seconds', labels, durationMs / 1000);
  },
  gauge: (registry, { outcome, startMs }) => {
    registry.entry('calls_in_flight', { upstream: 'stock', code: 200 }).value = Math.floor(startMs) % 50;
    registry.count('bare_calls_total', { upstream: 'stock', outcome });
    registry.histogram('bare_seconds', {}, 0.1);
  },
  ports: (registry, call) => {
    const labels = {
      server_address: 'localhost',
      server_port: 8000 + call.instance,
      http_response_status_code: call.status,
    };
    registry.histogram('http_client_request_duration_seconds', labels, call.durationMs / 1000);
  },
  odd: (registry, call) => {
    for (const name of [ODD_NAME, 'plain'])
      registry.timer('resilience4j_circuitbreaker_calls_seconds', { name, kind: 'successful' }, call.durationMs / 1000);
  },
};

let server;
beforeAll(async () => {
  const records = {
    ...Object.fromEntries(Object.entries(SOURCES).map(([job, [, record]]) => [job, record])),
    ...OTHERS,
  };
  const samples = Object.entries(records).flatMap(([job, record]) => scraped(CALLS, { record, labels: { job } }));
  const pair = ['a', 'b'].flatMap((prometheus_replica) =>
    scraped(CALLS, { labels: { job: 'pair', prometheus_replica } }),
  );
  server = await startPrometheus({ samples: [...samples, ...pair] });
});
afterAll(() => server?.stop());
const run = (command, ...flags) => switchgear(command, ...reading(server.url), ...flags);

test.each(Object.keys(SOURCES))(
  'the metrics of %s are found unaided, and give the counts, the outage and a timeout',
  async (job) => {
    const found = await ofJob('tune', server.url, job);
    expect(found).toMatchObject({
      name: SOURCES[job][0],
      instances: 2,
      ...countsOf(CALLS),
      verdict: { kind: 'apply' },
    });
    expect(secondsOf(found.incidents)).toEqual(near(OUTAGES, 3));
    // The slowest call took 60 ms, and the buckets above it end at 75 or 100 ms.
    expect([120, 150, 200]).toContain(found.settings.timeout.read);
    expect(found.latencyMs.p50).toBeGreaterThan(28);
    expect(found.latencyMs.p50).toBeLessThan(50);
  },
);

describe('when it is unsure', () => {
  test('it lists each service, with flags that then work', async () => {
    const { code, err } = await run('profile', '--match', 'instance=pod-1');
    expect(code).toBe(2);
    const lines = err.split('\n');
    expect(lines[0]).toMatch(/has \d+ sets of client metrics; add the flags of the one to read:$/);
    const line = lines.find((each) => each.includes('job=grpc-go'));
    expect(line).toBe(
      "  --counter grpc_client_handled_total --match job=grpc-go  # gRPC's middleware, with calls to 'shop.Stock'",
    );
    expect((await run('profile', ...line.trim().split('  #')[0].split(' '))).code).toBe(0);
    expect(err).not.toContain('\u001b');
  });

  test('it lists the services that share one job', async () => {
    expect((await run('profile', '--match', 'job=pods')).err).toMatch(/--match app=cart .*\n +--match app=shop /);
    expect((await ofJob('profile', server.url, 'pods', '--match', 'app=~.+')).calls).toBe(CALLS.length);
  });

  test('it lists each spelling of a metric', async () => {
    const { err } = await run('profile', '--match', 'job=two spellings');
    expect(err).toMatch(
      /--histogram http_client_request_duration_seconds .*\n +--histogram http_client_request_duration /,
    );
  });

  test('it lists a service that has only the less preferred form of a metric', async () => {
    const { err } = await run('profile', '--match', 'job=two forms');
    expect(err).toMatch(/--match app=cart .*\n +--match app=shop /);
    expect((await run('profile', '--match', 'job=two forms,app=cart')).code).toBe(0);
  });

  test('it does not count calls twice that two libraries measured', async () => {
    const { err } = await run('profile', '--match', 'job=twice');
    expect(err).toContain('--histogram resilience4j_circuitbreaker_calls_seconds  # Resilience4j');
    expect(err).toContain('--histogram http_client_requests_seconds  # Micrometer');
    const chosen = await ofJob('profile', server.url, 'twice', '--histogram', 'http_client_requests_seconds');
    expect(chosen).toMatchObject(countsOf(CALLS));
  });
});

test('HTTP and gRPC metrics of one service are read together', async () => {
  const { dependencies } = await json('profile', ...reading(server.url), '--match', '{job="mixed"}');
  expect(dependencies.map(({ name, calls }) => [name, calls])).toEqual([
    ['shop.Stock', CALLS.length],
    ['stock', CALLS.length],
  ]);
});

test('the copies that a pair of servers keeps count once', async () => {
  expect(await ofJob('profile', server.url, 'pair')).toMatchObject({ ...countsOf(CALLS), instances: 2 });
});

test('a port is part of a name only where it tells dependencies apart, and --rename and --dependency apply', async () => {
  const names = async (...flags) =>
    (await json('profile', ...reading(server.url), '--match', 'job=ports', ...flags)).dependencies
      .map(({ name }) => name)
      .sort();
  expect(await names()).toEqual(['localhost:8001', 'localhost:8002']);
  expect(await names('--rename', 'localhost:8001=stock', '--dependency', 'stock')).toEqual(['stock']);
  expect(await ofJob('profile', server.url, 'ports', '--name', 'all')).toMatchObject({
    name: 'all',
    ...countsOf(CALLS),
  });
});

test("a label's value stays text in the queries", async () => {
  expect(await ofJob('profile', server.url, 'odd', '--dependency', ODD_NAME)).toMatchObject({
    name: ODD_NAME,
    calls: CALLS.length,
  });
});

test('with no durations, the timeout is unknown and the verdict says so', async () => {
  const found = await ofJob('tune', server.url, 'untimed');
  expect(found).toMatchObject({ ...countsOf(CALLS), latencyMs: { p50: null, p99: null } });
  expect(found.verdict).toEqual({
    kind: 'review',
    text: expect.stringContaining('the timeout is unknown, since the metrics have no durations'),
  });
  expect(found.reasons['timeout.read']).toMatchObject({ basis: 'assumed' });
  for (const flags of [['--verbose'], ['--verbose', '--target', 'resilience4j']])
    expect((await run('tune', '--match', 'job=untimed', ...flags)).out).not.toMatch(/NaN|undefined/);
});

describe('other metrics', () => {
  const own = ['--counter', 'shop_calls_total', '--histogram', 'shop_call_time'];
  const labels = ['--dependency-label', 'peer', '--status-label', 'how'];

  test('are read as the flags describe them', async () => {
    const statuses = ['--success', 'fine', '--failure', 'broken'];
    const found = await ofJob(
      'tune',
      server.url,
      'own',
      ...own,
      '--duration-unit',
      'ms',
      ...labels,
      ...statuses,
      '--success',
      'not_found',
    );
    expect(found).toMatchObject({
      name: 'stock',
      ...countsOf(CALLS),
      ignored: 0,
      settings: { timeout: { read: 200 } },
    });
  });

  test('need only their name if their labels and unit are usual ones', async () => {
    const found = await ofJob('profile', server.url, 'usual', '--histogram', 'upstream_latency_seconds_bucket');
    expect(found).toMatchObject({ name: 'stock', ...countsOf(CALLS) });
  });

  test.each([
    [
      ['--match', 'job=own'],
      "has no known client metrics that fit --match from 2025-03-14T08:59:00Z to 2025-03-14T10:00:00Z; name your own with --counter and --histogram. These may count calls: 'shop_call_time_count', 'shop_calls_total'",
    ],
    [['--match', 'jobb=otel'], 'no series has the label jobb'],
    [['--counter', 'calls_in_flight'], "'calls_in_flight' goes up and down, so it is no counter"],
    [['--counter', 'bare_calls_total', '--histogram', 'bare_seconds'], "'bare_seconds' has no label upstream"],
    [['--match', 'job=shpo'], "job is 'envoy', "],
    [own, "the name 'shop_call_time' doesn't end in its unit; give --duration-unit"],
    [[...own, '--duration-unit', 'ms'], 'has the labels how, instance, job, peer, verb; give --dependency-label'],
    [
      [...own, '--duration-unit', 'ms', ...labels],
      "in the label how, the status 'broken' is unknown; add --failure 'broken' or --success 'broken'",
    ],
    [['--counter', 'shop_calls_total', '--histogram', 'nothing_seconds', ...labels], "has no 'nothing_seconds'"],
    [['--counter', 'shop_calls_total', '--dependency-label', 'pear'], "--dependency-label 'pear' is on no series"],
    [['--match', 'job=otel', '--dependency', 'stok'], "--dependency 'stok' is not in the metrics, which have 'stock'"],
    [['--match', 'job=~"("'], 'answered 400'],
  ])('%j is refused with its cause', async (flags, message) => {
    expect(await run('profile', ...flags)).toMatchObject({ code: 2, out: '', err: expect.stringContaining(message) });
  });
});

test('a flag that changes nothing gets a warning', async () => {
  const { code, err } = await run(
    'profile',
    '--match',
    'job=otel',
    '--failure',
    '404,418',
    '--rename',
    'x=y',
    '--instances',
    '5',
  );
  expect(code).toBe(0);
  expect(err.split('\n')).toEqual([
    expect.stringContaining("--rename 'x' matches nothing"),
    expect.stringContaining("--failure '418' changes nothing"),
    expect.stringContaining('--instances is not used'),
  ]);
});
