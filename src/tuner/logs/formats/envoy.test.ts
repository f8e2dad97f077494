import { expect, test } from 'vitest';
import { callsOf, iso, lines, names, open, outcomes, read, usage } from '../../../../test/support/logs.ts';

const PEERS = '"192.0.2.7" "an agent/1.0" "id-1" "stock.test:80" "10.0.0.1:8080"';
const envoy = (code, flags) => `[${iso(5)}] "GET /a?b=1 HTTP/1.1" ${code} ${flags} 0 91 40 38 ${PEERS}`;
const CLUSTER = 'outbound|80|v2|stock.shop.svc.cluster.local';
const istio = (cluster = CLUSTER, details = '200 - via_upstream - "-"', request = 'PUT /a HTTP/2') =>
  `[${iso(5)}] "${request}" ${details} 7 91 40 - ${PEERS} ${cluster} 10.0.0.9:1 10.1.0.1:80 10.0.0.9:2 - default`;

test("reads Envoy's default format, by authority", async () => {
  expect(await read(lines(envoy(200, '-')))).toEqual([['stock.test', 5, 40, 'success']]);
});

test.each([
  [504, 'UT', 'failure'],
  [503, 'UF,URX', 'failure'],
  [503, 'UH', 'failure'],
  [200, 'UC', 'failure'],
  [0, 'UR', 'failure'],
  [408, 'SI', 'failure'],
  [0, 'DC', 'cancelled'],
  [200, 'DC', 'success'],
  [503, 'UO', 'refused'],
  [429, 'RL', 'refused'],
  [404, '-', 'ignored'],
])('code %i with flags %s is %s', async (code, flags, outcome) => {
  expect(await outcomes(lines(envoy(code, flags)))).toEqual([outcome]);
});

test.each([
  ['503 UF upstream_reset_before_response_started{connection failure} - "TLS error: 1 2 3 failed"', CLUSTER],
  ['503 UF "-" "-"', `${CLUSTER};`],
])("reads Istio's format with the details %s", async (details, cluster) => {
  expect(await read(lines(istio(cluster, details)))).toEqual([['stock.shop.svc.cluster.local', 5, 40, 'failure']]);
});

test("leaves out inbound and unrouted requests and the sidecar's messages", async () => {
  const ownMessages = [`${iso()}\tinfo\txdsproxy\tconnected`, '[2025-03-14 13:05:09.250][1][info][main] starting'];
  const logs = await open(
    lines(
      ...ownMessages,
      istio('inbound|8080||'),
      istio('-', '404 NR route_not_found - "-"'),
      istio('PassthroughCluster'),
    ),
  );
  expect([callsOf(logs), logs.skipped, logs.warnings.length]).toEqual([[['stock.test', 5, 40, 'success']], 0, 2]);
  await expect(open(lines(istio('inbound|8080||')))).rejects.toThrow(/no calls .*inbound.*the caller's sidecar/);
});

test('a TCP connection has no status and is no HTTP call', async () => {
  const content = lines(istio(CLUSTER, '0 - - - "-"', '- - -'));
  expect([await outcomes(content), await usage(content)]).toEqual([
    ['success'],
    [{ reads: 0, writes: 0, http: 0, other: 1 }],
  ]);
});

test.each([
  ['cluster', CLUSTER],
  ['authority', 'stock.test'],
  ['host', '10.0.0.1:8080'],
  ['route', 'default'],
])('regroups by %s', async (field, name) => {
  expect(await names(lines(istio()), field)).toEqual([name]);
});

const ENTRY = {
  start_time: iso(5),
  method: 'GET',
  response_code: 200,
  response_flags: '-',
  duration: 40,
  upstream_cluster: CLUSTER,
  authority: 'a.test',
};

test('reads JSON, whose numbers may be text and whose gaps may be null', async () => {
  const other = { ...ENTRY, response_code: '0', response_flags: 'DC', duration: '7', upstream_cluster: null };
  expect(await read(lines({ level: 'info', msg: 'ready' }, ENTRY, other))).toEqual([
    ['a.test', 5, 7, 'cancelled'],
    ['stock.shop.svc.cluster.local', 5, 40, 'success'],
  ]);
});

test('JSON with no duration is refused with the key to add', async () => {
  await expect(open(lines({ ...ENTRY, duration: undefined }))).rejects.toThrow('add duration: "%DURATION%"');
});

test("an answer with no upstream host is Envoy's own, unless a flag blames the upstream or it came from one", async () => {
  const entry = (response_code, response_flags, response_code_details, duration) => ({
    start_time: iso(),
    authority: 'stock',
    upstream_host: null,
    response_code,
    response_flags,
    response_code_details,
    duration,
  });
  const content = lines(
    entry(426, '-', 'low_version', 1),
    entry(400, 'DPE', 'http1.codec_error', 2),
    entry(200, '-', 'lua_response', 3),
    entry(503, 'UH', 'no_healthy_upstream', 4),
    entry(200, '-', 'via_upstream', 5),
  );
  expect((await read(content)).map((call) => call[2])).toEqual([4, 5]);
});
