import { describe, expect, test } from 'vitest';
import { callsOf, lines, names, open, outcomes, read, T0, usage } from '../../../../test/support/logs.ts';

const pairs = (attributes, wrap) => Object.entries(attributes).map(([key, value]) => ({ key, value: wrap(value) }));
const typed = (value) => (typeof value === 'number' ? { intValue: String(value) } : { stringValue: value });
const otlpSpan = ({ kind = 'client', failed, attributes, exception }) => ({
  name: 'call',
  kind: kind === 'client' ? 3 : 2,
  startTimeUnixNano: `${T0 + 5}000000`,
  endTimeUnixNano: `${T0 + 17}500000`,
  status: failed ? { code: 2 } : {},
  attributes: pairs(attributes, typed),
  events: exception && [{ name: 'exception', attributes: pairs(exception, typed) }],
});
const otlp = (spans) => ({
  resourceSpans: [
    {
      resource: { attributes: pairs({ 'service.name': 'shop' }, typed) },
      scopeSpans: [{ spans: spans.map(otlpSpan) }],
    },
  ],
});
const jaeger = (spans) => ({
  traceID: '1',
  spans: spans.map(({ kind = 'client', failed, attributes, exception }) => ({
    spanID: '2',
    startTime: (T0 + 5) * 1000,
    duration: 12_500,
    tags: pairs({ 'span.kind': kind, error: failed === true, ...attributes }, (value) => value),
    logs: exception && [{ fields: pairs(exception, (value) => value) }],
  })),
});
const zipkin = (spans) =>
  spans.map(({ kind = 'client', failed, attributes }) => ({
    traceId: '1',
    id: '2',
    kind: kind.toUpperCase(),
    timestamp: (T0 + 5) * 1000,
    duration: 12_500,
    tags: { ...Object.fromEntries(pairs(attributes, String).map(Object.values)), ...(failed && { error: '' }) },
  }));
const HTTP = {
  'server.address': 'stock.test',
  'server.port': 443,
  'http.request.method': 'GET',
  'http.response.status_code': 200,
};

describe.each([
  ['OTLP', (spans) => JSON.stringify(otlp(spans), null, 2)],
  ['OTLP lines', (spans) => lines(...spans.map((span) => otlp([span])))],
  ["Jaeger's API", (spans) => JSON.stringify({ data: spans.map((span) => jaeger([span])) })],
  ['one Jaeger trace', (spans) => JSON.stringify(jaeger(spans), null, 2)],
  ['Zipkin spans', (spans) => JSON.stringify(zipkin(spans), null, 2)],
  ['Zipkin traces', (spans) => JSON.stringify(spans.map((span) => zipkin([span])))],
])('%s', (_, write) => {
  test('has a call for each client span', async () => {
    const content = write([{ kind: 'server', attributes: HTTP }, { attributes: HTTP }]);
    expect(await read(content)).toEqual([['stock.test', 5, 12.5, 'success']]);
  });

  test('goes by the status before the mark of an error', async () => {
    const cases = [
      [{ 'http.response.status_code': 404 }, true, 'ignored'],
      [{ 'http.status_code': 503 }, false, 'failure'],
      [{ 'http.response.status_code': 200 }, true, 'failure'],
      [{}, true, 'failure'],
      [{ 'http.request.method': 'GET' }, false, 'cancelled'],
      [{ 'http.method': 'GET' }, false, 'success'],
      [{ 'error.type': 'ECONNRESET' }, false, 'failure'],
      [{ 'error.type': 'AbortError' }, true, 'cancelled'],
      [{ 'rpc.grpc.status_code': 5 }, true, 'ignored'],
      [{ 'rpc.grpc.status_code': 14, 'http.status_code': 200 }, false, 'failure'],
      [{ 'rpc.grpc.status_code': 0 }, false, 'success'],
    ];
    const content = write(cases.map(([attributes, failed]) => ({ attributes, failed })));
    expect(await outcomes(content)).toEqual(cases.map((each) => each[2]));
  });

  test("goes by a client's error code", async () => {
    const db = (system, code) => ({ 'db.system.name': system, 'db.response.status_code': code });
    const aws = (status, code) => ({ 'rpc.system': 'aws-api', 'http.status_code': status, 'error.type': code });
    const cases = [
      [db('postgresql', '23505'), true, 'ignored'],
      [db('postgresql', '57P01'), true, 'failure'],
      [db('postgresql', '02000'), false, 'success'],
      [db('mysql', '1062'), true, 'ignored'],
      [db('mysql', '1040'), true, 'failure'],
      [db('mongodb', '11000'), true, 'ignored'],
      [db('redis', 'WRONGTYPE'), true, 'ignored'],
      [db('redis', 'LOADING'), true, 'failure'],
      [db('cassandra', '1062'), true, 'failure'],
      [{ 'db.system': 'postgresql', 'error.type': 'P2002' }, true, 'ignored'],
      [aws(400, 'ThrottlingException'), true, 'failure'],
      [aws(400, 'ConditionalCheckFailedException'), true, 'ignored'],
      [{ 'error.type': 'FileNotFoundException' }, true, 'failure'],
      [{ 'rpc.response.status_code': 'ABORTED' }, true, 'ignored'],
      [{ 'rpc.grpc.status_code': 1 }, true, 'cancelled'],
      [{ 'rpc.connect_rpc.error_code': 'not_found' }, true, 'ignored'],
    ];
    const content = write(cases.map(([given, failed]) => ({ attributes: { 'peer.service': 'a', ...given }, failed })));
    expect(await outcomes(content)).toEqual(cases.map((each) => each[2]));
  });

  test('names every span, by the best attribute that it has', async () => {
    const all = [
      { 'peer.service': 'a', 'server.address': 'x' },
      { 'net.peer.name': 'b', 'net.peer.port': 5432 },
      { 'http.host': 'c' },
      { 'http.url': 'https://me:pw@d/x?y=1' },
      { 'db.system': 'redis' },
      { 'service.name': 'shop' },
    ];
    expect(await names(write(all.map((attributes) => ({ attributes }))))).toEqual([
      'a',
      'b:5432',
      'c',
      'd',
      'redis',
      'unknown',
    ]);
  });

  test('counts reads and writes, over HTTP and not', async () => {
    const all = [
      HTTP,
      { 'db.system': 'pg', 'db.statement': '\n insert into a' },
      { 'rpc.system': 'grpc', 'rpc.method': 'GetItem' },
    ];
    const content = write(all.map((attributes) => ({ attributes: { 'peer.service': 'a', ...attributes } })));
    expect(await usage(content)).toEqual([{ reads: 2, writes: 1, http: 1, other: 2 }]);
  });

  test('regroups by an attribute that only some spans have, and lists them for one that none has', async () => {
    const content = write([{ attributes: HTTP }, { attributes: { 'db.namespace': 'orders' } }]);
    expect(await names(content, 'db.namespace')).toEqual(['orders', 'unknown']);
    await expect(names(content, 'db.name')).rejects.toThrow(/no field 'db.name'; .*'db.namespace'.*'server.address'/);
  });

  test("goes by a framework's own tags", async () => {
    const spring = (status, outcome, exception = 'none') => ({ method: 'GET', status, outcome, exception });
    const search = (code) => ({ 'db.system.name': 'elasticsearch', 'http.request.method': 'POST', ...code });
    const cases = [
      [spring('200', 'SUCCESS'), false, 'success'],
      [spring('503', 'SERVER_ERROR'), false, 'failure'],
      [spring('404', 'CLIENT_ERROR'), false, 'ignored'],
      [spring('404', 'CLIENT_ERROR', 'NotFound'), true, 'ignored'],
      [spring('IO_ERROR', 'UNKNOWN'), false, 'failure'],
      [spring('CLIENT_ERROR', 'UNKNOWN', 'WebClientRequestException'), false, 'failure'],
      [spring('CLIENT_ERROR', 'UNKNOWN'), false, 'cancelled'],
      [{ outcome: 'SERVER_ERROR' }, false, 'failure'],
      [{ outcome: 'CLIENT_ERROR' }, true, 'ignored'],
      [{ status: 'active' }, false, 'success'],
      [{ 'http.status_code': 200, grpc_status: 14 }, false, 'failure'],
      [search({}), false, 'success'],
      [search({ 'db.response.status_code': '404' }), true, 'ignored'],
      [search({ 'db.response.status_code': '503' }), false, 'failure'],
    ];
    const content = write(cases.map(([given, failed]) => ({ attributes: { 'peer.service': 'a', ...given }, failed })));
    expect(await outcomes(content)).toEqual(cases.map((each) => each[2]));
  });

  test('is refused without client spans', async () => {
    await expect(open(write([{ kind: 'server', attributes: HTTP }]))).rejects.toThrow(/only client spans .* --require/);
  });

  test('keeps the whole spans of a file that is cut', async () => {
    const content = write([{ attributes: HTTP }, { attributes: HTTP }]);
    const logs = await open(content.slice(0, content.lastIndexOf('stock.test')));
    expect([callsOf(logs).length, logs.warnings]).toEqual([1, [expect.stringContaining('left out the last row')]]);
  });
});

test('an OTLP line may be far longer than any other line', async () => {
  const line = JSON.stringify(otlp(Array(12_000).fill({ attributes: HTTP })));
  expect([line.length > 3e6, (await read(lines(line, line))).length]).toEqual([true, 24_000]);
});

test("OTLP may have numbers for its times and names for its enums, and regroups by the caller's resource", async () => {
  const content = JSON.stringify(otlp([{ failed: true, attributes: HTTP }]))
    .replace(/"(\d{19})"/g, '$1')
    .replace('"kind":3', '"kind":"SPAN_KIND_CLIENT"')
    .replace('"code":2', '"code":"STATUS_CODE_ERROR"');
  expect(await read(content, { dependencyColumn: 'service.name' })).toEqual([['shop', 5, 12.5, 'failure']]);
});

test("Zipkin's remote endpoint names the dependency, and a span with no timing is left out", async () => {
  const [span] = zipkin([{ attributes: HTTP }]);
  const logs = await open(
    JSON.stringify([
      { ...span, remoteEndpoint: { serviceName: 'tax' } },
      { ...span, duration: undefined },
    ]),
  );
  expect([callsOf(logs), logs.skipped]).toEqual([[['tax', 5, 12.5, 'success']], 0]);
  expect(logs.warnings).toEqual([expect.stringContaining('left out 1 of the client spans')]);
});

test.each([
  ['OTLP', otlp],
  ['Jaeger', jaeger],
])("%s's exceptions tell whose fault an error is", async (_, documentOf) => {
  const spans = [
    ['mysql', 'ER_DUP_ENTRY', "Duplicate entry '1'"],
    ['redis', 'ReplyError', 'ERR syntax error'],
    ['redis', 'ReplyError', 'ERR max number of clients reached'],
  ].map(([system, type, message]) => ({
    failed: true,
    attributes: { 'peer.service': 'a', 'db.system': system },
    exception: { 'exception.type': type, 'exception.message': message },
  }));
  expect(await outcomes(JSON.stringify(documentOf(spans)))).toEqual(['ignored', 'ignored', 'failure']);
});
