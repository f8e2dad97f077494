import { describe, expect, test } from 'vitest';
import { FORMATS, logOf } from '../../../test/support/log-samples.ts';
import { callsOf, iso, lines, open, outcomes, read, T0 } from '../../../test/support/logs.ts';

// What every format must get right, though each writes it in its own way.

const leftOut = (count, what) => expect.stringMatching(new RegExp(`left out ${count} .*${what}`));

describe('an upgraded connection', () => {
  test.each(FORMATS)('is left out of %s, and counted', async (format) => {
    const hasMethod = !['JMeter CSV', 'Gatling'].includes(format);
    const tunnel = hasMethod ? { method: 'CONNECT', took: 90_000 } : { status: 101 };
    const logs = await open(logOf(format, {}, { status: 101, took: 300_000 }, tunnel));
    expect([callsOf(logs).map((call) => call[2]), logs.skipped]).toEqual([[120], 0]);
    expect(logs.warnings).toContainEqual(leftOut(2, 'WebSocket or a tunnel'));
  });

  test('may last for over a week', async () => {
    for (const format of ['CSV', 'Envoy'])
      expect((await open(logOf(format, {}, { status: 101, took: 9e8 }))).skipped).toBe(0);
  });

  test('stays if --success names its status', async () => {
    expect(await outcomes(logOf('CSV', { status: 101 }), { success: ['101'] })).toEqual(['success']);
  });
});

describe('a gRPC status behind a 200', () => {
  const call = (grpc) => ({ method: 'POST', path: '/shop.Stock/Get', grpc });
  const WITH_STATUS = [
    'CSV',
    'JSON Lines',
    'Envoy',
    'Envoy JSON',
    'nginx',
    'LTSV',
    'Caddy',
    'Traefik JSON',
    'pino-http',
    'k6',
    'vegeta',
    'HAR',
    'Zipkin',
  ];

  test.each(WITH_STATUS)('decides in %s, and --failure can name it', async (format) => {
    const content = logOf(format, ...['0', '14', '5', '1'].map(call));
    expect(await outcomes(content)).toEqual(['success', 'failure', 'ignored', 'cancelled']);
    const logs = await open(content, { failure: ['5'] });
    expect([callsOf(logs)[2][3], logs.warnings]).toEqual(['failure', []]);
  });

  test.each(['Istio', 'HAProxy', 'ALB', 'Traefik', 'nginx', 'CSV'])('is said to be missing from %s', async (format) => {
    expect((await open(logOf(format, call()))).warnings).toContainEqual(expect.stringContaining('no gRPC status'));
  });

  test("may be a bare name at the end of Envoy's text", async () => {
    const content =
      logOf('Envoy', call()).replace('\n', ' Unavailable\n') + logOf('Envoy', {}).replace('\n', ' Unknown\n');
    expect(await read(content)).toEqual([
      ['stock', 0, 120, 'failure'],
      ['stock', 0, 120, 'success'],
    ]);
  });

  test("may be a trailer in the body of a HAR's gRPC-Web call", async () => {
    const trailer = Buffer.from('\x80\0\0\0\x10grpc-status:14\r\n', 'latin1').toString('base64');
    const content = { mimeType: 'application/grpc-web+proto', encoding: 'base64', text: trailer };
    const har = logOf('HAR', call()).replace('"status":200', `"status":200,"content":${JSON.stringify(content)}`);
    expect(await outcomes(har)).toEqual(['failure']);
  });

  test("is the status of k6's own gRPC calls", async () => {
    const point = (status) => ({
      metric: 'grpc_req_duration',
      type: 'Point',
      data: { time: iso(5), value: 5, tags: { status, url: 'stock:50051/shop.Stock/Get' } },
    });
    expect(await read(lines(point('0'), point('14')))).toEqual([
      ['stock:50051', 0, 5, 'success'],
      ['stock:50051', 0, 5, 'failure'],
    ]);
  });
});

test.each([
  ['HAProxy', '/s1', '/<CACHE>'],
  ['HAProxy', '/s1', '/<PROMEX>'],
  ['HAProxy', '/s1', '/<lua.hello>'],
  ['HAProxy', ' ---- ', ' LR-- '],
  ['Envoy', '200 -', '200 RFCF'],
  ['Envoy', /1 "-"(.*)"10.0.0.1:80"/, '- "-"$1"-"'],
  ['Istio', 'via_upstream', 'direct_response'],
  ['Envoy JSON', '"response_flags":"-"', '"response_flags":"-","response_code_details":"cors_response"'],
  ['nginx', ' rt=', ' upstream_cache_status=HIT rt='],
  ['nginx', 'upstream=stock', 'upstream_addr=-'],
  ['LTSV', '0.120', '-'],
  ['Apache', /"GET.*?" 200/, '"-" 408'],
  ['ALB', '"forward"', '"waf,fixed-response"'],
  ['Caddy', '"request"', '"msg":"NOP","request"'],
  ['Caddy', /0.12(.*)"Date"/, '0.00002$1"Server"'],
  ['Traefik', '"stock" "http://10.0.0.1:80"', '"-" "-"'],
  ['Traefik', '"stock"', '"api@internal"'],
  ['Traefik', '"stock" "http://10.0.0.1:80"', '"backend not found" "/"'],
  ['Caddy', /"status":200(.*)"Date"/, '"size":0,"status":401$1"Www-Authenticate"'],
  ['Traefik JSON', '"ServiceName"', '"RouterName"'],
  ['JSON Lines', '"status"', '"upstream_cache_status":"HIT","status"'],
  ['JSON Lines', '"status"', '"haproxy":{"server_name":"<STATS>"},"status"'],
  ['JSON Lines', '"status"', '"response_flags":"RFCF","status"'],
  ['Zipkin', '"http.method"', '"response_flags":"RFCF","http.method"'],
])("a proxy's own answer is left out of %s, and counted: %s as %s", async (format, usual, own) => {
  const logs = await open(logOf(format, {}, { status: 503 }).replace(usual, own));
  expect(callsOf(logs).map((call) => call[3])).toEqual(['failure']);
  expect(logs.warnings).toContainEqual(leftOut(1, 'no upstream'));
});

describe('times that lie years apart from the rest', () => {
  const log = (...rows) => lines('timestamp,dependency,duration_ms,status', ...rows.map((row) => `${row},5,200`));

  test('are left out, on either side', async () => {
    const logs = await open(log(`${iso()},a`, '1970-01-01T00:00:00Z,a', `${iso(9)},a`, '2099-01-01T00:00:00Z,a'));
    expect(callsOf(logs).map((call) => call[1])).toEqual([0, 9]);
    expect(logs.warnings).toEqual([expect.stringMatching(/a: left out 2 .* 1970-01-01, against 2025-03-14/)]);
  });

  test('get a warning if they are all of one dependency', async () => {
    const logs = await open(log(`${iso()},a`, `${iso(9)},a`, '2001-01-01T00:00:00Z,b'));
    expect([logs.traces.size, logs.warnings]).toEqual([2, [expect.stringContaining('b (2001-01-01) lie years apart')]]);
  });

  test('are not those of a test that was run again a year later', async () => {
    expect((await open(log(`${T0},a`, `${T0 + 4e10},a`))).warnings).toEqual([]);
  });
});
