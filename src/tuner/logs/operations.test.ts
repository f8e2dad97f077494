import { describe, expect, test } from 'vitest';
import { iso, lines, open } from '../../../test/support/logs.ts';
import { seededRandom } from '../base/random.ts';
import { suggestFallback } from '../profile/fallback-kind.ts';
import { operationName } from './fields/operation-name.ts';

const only = async (content, options) => [...(await open(content, options)).traces.values()][0];
const namesOf = ({ operation, operations }) => Array.from(operation ?? [], (number) => operations[number]);
const csv = (headings, ...rows) =>
  lines(`timestamp,dependency,duration_ms,status,${headings}`, ...rows.map((row, i) => `${iso(i)},a,5,200,${row}`));
/** A log of calls that are each [path, duration]. */
const timed = (calls) =>
  `timestamp,dependency,duration_ms,status,path\n${calls.map(([path, ms], i) => `${iso(i)},a,${ms},200,${path}\n`).join('')}`;
/** A different word for each number, with no digit in it. */
const word = (number) => `z${String(number).replace(/\d/g, (digit) => 'ghijklmnop'[digit])}`;
const many = (length, make) => Array.from({ length }, (_, index) => make(index));

test.each([
  ['/items/42?token=s3cret', 'GET', '/items/:id'],
  ['/items/', 'POST', 'POST /items'],
  ['DELETE /items/3f2b8c1e-aaaa-4bbb-8ccc-0123456789ab HTTP/1.1', '', 'DELETE /items/:id'],
  ['https://bob:pw@shop.test:8443/v2/price-list;jsessionid=x#top', 'get', '/v2/price-list'],
  ['https://bob:pw/word@shop.test/a', '', ''],
  ['https://shop.test?q=1', '', '/'],
  ['/users/alice/orders/SKU-12', '', '/users/:id/orders/:id'],
  ['/users/export', '', '/users/export'],
  ['/users/{name}/keys/me', '', '/users/{name}/keys/me'],
  ['/send/alice@example.test', '', '/send/:id'],
  ['/send/alice%40example.test', '', '/send/:id'],
  ['/~alice/@bob', '', '/:id/:id'],
  ['/go/eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhIn0.c2ln', '', '/go/:id'],
  ['/go/sk_live_abcdefgh/aZbYcXdWeV/deadbeefcafe', '', '/go/:id/:id/:id'],
  ['/reset-password/correcthorse', '', '/reset-password/:id'],
  ['/oauth2/token', 'POST', 'POST /oauth2/token'],
  ['/api/chat.postMessage', '', '/api/chat.postMessage'],
  ['/basket (POST)', 'POST', 'POST /basket'],
  ['01 Log in', 'POST', '01 Log in'],
  ['Open order 1234 of bob@example.test', '', 'Open order :id of :id'],
  ["SELECT * FROM users WHERE name = 'alice'", '', 'SELECT * FROM users WHERE name'],
  ['get session:alice', '', 'get :id'],
  ['users/alice?x=1', '', 'users/:id'],
  ['postgres://bob:pw@db/shop', '', ''],
])('%s by %j is named %j', (logged, method, name) => {
  expect(operationName(logged, method)).toBe(name);
});

const SPAN = { traceId: 'a', id: 'b', kind: 'CLIENT', timestamp: 1741957509250000, duration: 5000 };
const span = (name, tags) => JSON.stringify([{ ...SPAN, name, tags }]);
const ENVOY = { start_time: iso(), response_code: 200, duration: 5, upstream_cluster: 'a', method: 'POST' };
const URL = 'http://a.test/items/7?k=v';

describe('each format gives its operations', () => {
  test.each([
    ['CSV', csv('Method,Request URI', 'GET,/items/7?k=v')],
    ['CSV whose operation is a method', csv('operation,url', `GET,${URL}`)],
    [
      'JSON',
      lines({ time: iso(), duration_ms: 5, status: 200, log: { file: { path: '/var/a.log' } }, req: { url: URL } }),
    ],
    ['Envoy', lines(`[${iso()}] "GET /items/7?k=v HTTP/1.1" 200 - 0 9 5 4 "-" "curl" "id" "a" "10.0.0.1:80"`)],
    [
      'nginx',
      lines('1.2.3.4 - - [14/Mar/2025:13:05:09 +0000] "GET /items/7?k=v HTTP/1.1" 200 5 "-" "curl" 0.005 0.005'),
    ],
    [
      'HAProxy',
      lines(
        '1.2.3.4:5 [14/Mar/2025:13:05:09.250] f a/s 0/0/0/5/5 200 9 - - ---- 1/1/0/0/0 0/0 "GET /items/7?k=v HTTP/1.1"',
      ),
    ],
    [
      'ALB',
      lines(
        `http ${iso(5)} app/b/1 1.2.3.4:5 10.0.0.1:80 0.000 0.005 0.000 200 200 1 1 "GET ${URL} HTTP/1.1" "curl" - - arn:targetgroup/a/1 "-" "-" "-" 0 ${iso()} "forward"`,
      ),
    ],
    [
      'JMeter',
      lines('timeStamp,elapsed,label,responseCode,success,URL', `1741957509250,5,HTTP Request,200,true,${URL}`),
    ],
    [
      'k6',
      lines({
        type: 'Point',
        metric: 'http_req_duration',
        data: { time: iso(), value: 5, tags: { status: '200', name: URL } },
      }),
    ],
    ['Gatling', lines('REQUEST\t\tGET /items/7\t1741957509250\t1741957509255\tOK\t ')],
    ['vegeta', lines({ attack: '', seq: 0, code: 200, timestamp: iso(), latency: 5e6, bytes_in: 1, url: URL })],
    [
      'HAR',
      JSON.stringify({
        log: { entries: [{ startedDateTime: iso(), time: 5, request: { url: URL }, response: { status: 200 } }] },
      }),
    ],
    ['a span with a URL', span('GET', { 'http.method': 'GET', 'http.url': URL })],
    ['a span with a route', span('GET', { 'http.route': '/items/:id', 'http.url': 'http://a.test/items/hat' })],
  ])('%s', async (_, content) => {
    const trace = await only(content);
    expect([namesOf(trace), trace.operationsFromPaths]).toEqual([['/items/:id'], true]);
  });

  test.each([
    ['Envoy', lines({ ...ENVOY, path: '/shop.Inventory/GetStock' })],
    ['a span', span('x', { 'rpc.system': 'grpc', 'rpc.service': 'shop.Inventory', 'rpc.method': 'GetStock' })],
    ['a span with only a name', span('shop.Inventory/GetStock', {})],
    ['a table', csv('grpc.service,grpc.method', 'shop.Inventory,GetStock')],
    ['a table with the whole method', csv('method', '/shop.Inventory/GetStock')],
  ])('a gRPC method has the name that the interceptor gives it, in %s', async (_, content) => {
    const trace = await only(content);
    expect([namesOf(trace), trace.operationsFromPaths]).toEqual([['shop.Inventory/GetStock'], false]);
    expect(trace.usage).toEqual({ reads: 1, writes: 0, http: 0, other: 1 });
  });

  test("a recording's names stay as the program gave them", async () => {
    const call = { v: 1, timestamp: iso(), dependency: 'a', duration_ms: 5, outcome: 'success' };
    const trace = await only(lines({ ...call, operation: '/report/2024' }, call));
    expect([namesOf(trace), trace.operationsFromPaths]).toEqual([['/report/2024', ''], false]);
  });

  test('a log without them has no column', async () => {
    expect((await only(csv('method,request', 'GET,Write to Alice'))).operation).toBeUndefined();
  });

  test('calls whose times are whole seconds at their end keep theirs', async () => {
    const log = lines('end_time,duration_ms,status,path', '1741957509,5,200,/a', '1741957510,9000,200,/b');
    expect(namesOf(await only(log))).toEqual(['/b', '/a']);
  });
});

describe('--operation-column', () => {
  test('names a column or a field, or none', async () => {
    const table = csv('path,job', '/a,nightly');
    const envoy = lines({ ...ENVOY, path: '/a', route_name: 'orders' });
    expect(namesOf(await only(table, { operationColumn: 'JOB' }))).toEqual(['nightly']);
    expect(namesOf(await only(envoy, { operationColumn: 'route' }))).toEqual(['orders']);
    for (const log of [table, envoy]) expect(namesOf(await only(log, { operationColumn: 'none' }))).toEqual([]);
  });

  test('is refused for a column that is missing or private', async () => {
    for (const log of [csv('cookie', 'a=b'), lines({ ...ENVOY, cookie: 'a=b' })]) {
      await expect(open(log, { operationColumn: 'job' })).rejects.toThrow(
        /no \w+ 'job'; give --operation-column one of/,
      );
      await expect(open(log, { operationColumn: 'cookie' })).rejects.toThrow('holds credentials, not operations');
    }
  });
});

describe('among many paths', () => {
  const random = seededRandom(2);
  const usualMs = () => (10 * Math.exp(random() + random() + random() - 1.5)).toFixed(1);

  test('slugs become one name, however often one is called, and routes beside them stay', async () => {
    const slugs = many(300, (i) => [`/products/${word(i < 200 ? 0 : i)}/reviews`, 5]);
    const trace = await only(timed([...slugs, ['/products/search', 5], ['/basket', 5]]));
    expect(trace.operations).toEqual(['', '/products/:id/reviews', '/basket', '/products/search']);
  });

  test("a slow customer's name is not kept", async () => {
    const calls = many(600, (i) => [`/${word(i % 60)}/orders`, i % 60 === 0 ? 8000 : 10]);
    expect((await only(timed(calls))).operations).toEqual(['', '/:id/orders']);
  });

  test('a rare slow endpoint keeps its name, though it first appears after 30,000 others', async () => {
    const calls = many(40_000, (i) => (i > 30_000 && i % 2000 === 0 ? ['/rebuild', 8000] : [`/${word(i)}`, usualMs()]));
    const trace = await only(timed(calls));
    expect(trace.operations).toEqual(['', '/:id', '/rebuild']);
    expect(namesOf(trace).filter((name) => name === '/rebuild')).toHaveLength(4);
  });

  test('of 400 real endpoints, the busiest and the slowest are among the 100 that are kept', async () => {
    const calls = many(4000, (i) => [`/${word(i % 20)}/${word(Math.floor(i / 20) % 20)}`, usualMs()]);
    const trace = await only(timed([...calls, ...many(50, () => ['/ping', 1]), ['/rebuild', 8000]]));
    expect(trace.operations).toHaveLength(101);
    expect([trace.operations[1], namesOf(trace).at(-1)]).toEqual(['/ping', '/rebuild']);
  });
});

test.each([
  ['an API of only POSTs', csv('method,path', 'POST,/v1/chat/completions'), 'none'],
  ['request lines that POST', csv('request', 'POST /v1/embeddings HTTP/1.1'), 'none'],
  ['gRPC reads behind a proxy', lines({ ...ENVOY, path: '/shop.Inventory/ListStock' }), 'stale'],
  ['gRPC writes behind a proxy', lines({ ...ENVOY, path: '/shop.Payments/Charge' }), 'none'],
  ['gRPC writes in a trace', span('x', { 'rpc.service': 'shop.Payments', 'rpc.method': 'Charge' }), 'none'],
  ['gRPC writes in a table', csv('grpc_method', 'Charge'), 'none'],
  ['a read that may write', csv('operation', 'GetOrCreateCart'), 'none'],
  ['one read among calls that may write', csv('operation', 'getPrice', 'charge', 'refund'), 'none'],
])('the fallback for %s', async (_, content, kind) => {
  expect(suggestFallback((await only(content)).usage).kind).toBe(kind);
});
