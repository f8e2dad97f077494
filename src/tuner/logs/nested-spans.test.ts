import { describe, expect, test } from 'vitest';
import { callsOf, open, read, T0 } from '../../../test/support/logs.ts';
import { scratchFile } from '../../../test/support/scratch.ts';
import { NestedSpans } from './nested-spans.ts';
import { readLogs } from './read-logs.ts';

const span = (id, parent, ms, took, tags = {}, more = {}) => ({
  id,
  parent,
  ms,
  took,
  tags,
  kind: 'client',
  service: 'shop',
  ...more,
});
const http = (status, host = 'es') => ({
  'http.request.method': 'POST',
  'http.response.status_code': `${status}`,
  'server.address': host,
});
const SDK = { 'db.system': 'elasticsearch' };
const pairs = (tags, wrap) => Object.entries(tags).map(([key, value]) => ({ key, value: wrap(value) }));
const text = (stringValue) => ({ stringValue });

const zipkin = (spans) =>
  JSON.stringify(
    spans.map(({ id, parent, ms, took, tags, kind, service, failed }) => ({
      traceId: 'a',
      id,
      parentId: parent,
      kind: kind === 'internal' ? undefined : kind.toUpperCase(),
      timestamp: (T0 + ms) * 1000,
      duration: took * 1000,
      localEndpoint: { serviceName: service },
      tags: { ...tags, ...(failed && { error: '' }) },
    })),
  );
const jaeger = (spans) =>
  JSON.stringify({
    spans: spans.map(({ id, parent, ms, took, tags, kind, service, failed }) => ({
      traceID: 'a',
      spanID: id,
      references: parent && [{ refType: 'CHILD_OF', spanID: parent }],
      startTime: (T0 + ms) * 1000,
      duration: took * 1000,
      processID: service,
      tags: pairs({ ...tags, 'span.kind': kind, error: failed }, (value) => value),
    })),
  });
const otlp = (spans) =>
  spans
    .map(({ id, parent, ms, took, tags, kind, service, failed }) => {
      const times = { startTimeUnixNano: `${T0 + ms}000000`, endTimeUnixNano: `${T0 + ms + took}000000` };
      const ids = { traceId: 'a', spanId: id, parentSpanId: parent, kind: { internal: 1, server: 2, client: 3 }[kind] };
      const spans = [{ ...ids, ...times, attributes: pairs(tags, text), status: { code: failed ? 2 : 0 } }];
      const resource = { attributes: pairs({ 'service.name': service }, text) };
      return `${JSON.stringify({ resourceSpans: [{ resource, scopeSpans: [{ spans }] }] })}\n`;
    })
    .join('');

describe.each([
  ['OTLP', otlp],
  ['Jaeger', jaeger],
  ['Zipkin', zipkin],
])('%s', (_, write) => {
  const RETRIED = [
    span('1', undefined, 0, 100, SDK),
    span('2', '1', 1, 20, http(503)),
    span('3', '1', 50, 50, {}, { kind: 'internal' }),
    span('4', '3', 50, 49, http(200)),
  ];

  test("an SDK's span and its tries are one call, in any order and across files", async () => {
    const files = RETRIED.toReversed().map((each, index) =>
      scratchFile(`${index}`, write([each, span(`x${index}`, undefined, 900, 1, http(200, 'tax'))])),
    );
    const all = [await open(write(RETRIED)), await open(write(RETRIED.toReversed())), await readLogs(files)];
    for (const logs of all) {
      expect(callsOf(logs).filter(([name]) => name !== 'tax')).toEqual([['elasticsearch', 0, 100, 'success']]);
      expect(logs.warnings).toEqual([expect.stringContaining('left out 2 of the client spans')]);
    }
  });

  test.each([
    ['no status of its own', {}, false, 503, 'failure'],
    ['only an error mark', {}, true, 404, 'ignored'],
    ['an error after a good answer', {}, true, 200, 'failure'],
    ["its client's code", { 'rpc.system': 'aws-api', 'error.type': 'ThrottlingException' }, true, 400, 'failure'],
  ])('the last try completes a span with %s', async (_, tags, failed, status, outcome) => {
    const spans = [
      span('1', undefined, 0, 100, tags, { failed }),
      span('2', '1', 1, 20, http(500)),
      span('3', '1', 30, 20, http(status)),
    ];
    expect(await read(write(spans))).toEqual([[tags['rpc.system'] ?? 'es', 0, 100, outcome]]);
  });

  test.each([
    ['to another host', span('2', '1', 1, 20, http(200, 'login'))],
    ['to another database', span('2', '1', 1, 20, { 'db.system': 'redis' })],
    ['to another port', span('2', '1', 1, 20, http(200, 'es:8080'))],
    ['after its parent ended', span('2', '1', 100, 20, http(200))],
    ['by another service', span('2', '1', 1, 20, http(200), { service: 'stock' })],
  ])('a call %s is no part', async (_, child) => {
    expect(
      await read(write([span('1', undefined, 0, 100, { ...SDK, 'server.address': 'es:9200' }), child])),
    ).toHaveLength(2);
  });

  const at = (path, status = 200) => ({ ...http(status), 'url.full': `http://es${path}?page=1` });
  const durations = async (...spans) => (await read(write(spans))).map((call) => call[2]).sort((a, b) => a - b);

  test.each([
    ['a query beneath a request', http(200), { 'db.system': 'redis' }],
    ['a call to another peer', { 'peer.service': 'auth' }, { 'peer.service': 'cache' }],
    ["an interceptor's request for a token", at('/orders'), at('/token')],
  ])('%s is a call of its own', async (_, parent, child) => {
    expect(await durations(span('1', undefined, 0, 100, parent), span('2', '1', 1, 20, child))).toEqual([20, 100]);
  });

  test.each([
    ['a retry under a base URL', at('/a'), at('/v1/a', 503), at('/v1/a')],
    ['a redirect', at('/a'), at('/a', 302), at('/b')],
    [
      "Mongoose's retry",
      { 'db.system': 'mongoose' },
      { 'db.system': 'mongodb', status: 'error' },
      { 'db.system': 'mongodb' },
    ],
  ])('%s is a part of its call', async (_, parent, first, second) => {
    const spans = [span('1', undefined, 0, 100, parent), span('2', '1', 1, 20, first), span('3', '1', 30, 9, second)];
    expect(await durations(...spans)).toEqual([100]);
  });

  test.each([
    ['that each succeeded', SDK, http(200), 30, http(200)],
    ['that ran side by side', SDK, http(503), 2, http(503)],
    ['to two hosts, and names none itself', {}, http(200, 'tax'), 30, http(200)],
  ])('a span that groups calls %s gives way to them', async (_, parent, first, ms, second) => {
    const spans = [span('1', undefined, 0, 100, parent), span('2', '1', 1, 20, first), span('3', '1', ms, 9, second)];
    expect(await durations(...spans)).toEqual([9, 20]);
    expect((await open(write(spans))).warnings).toContain(
      'left out 1 of the client spans, which only group other calls',
    );
  });

  test('a group stays if only it shows a failure', async () => {
    const group = span('1', undefined, 0, 100, SDK, { failed: true });
    expect(await durations(group, span('2', '1', 1, 20, http(200)), span('3', '1', 30, 9, http(200)))).toEqual([
      9, 20, 100,
    ]);
  });

  test.each(['data.http_response_code', '/http/status_code', 'http.responseCode', 'http.status', 'statusCode'])(
    'the tag %s is a status',
    async (name) => {
      const content = write([span('1', undefined, 0, 9, { 'peer.service': 'tax', [name]: '503' })]);
      expect(await read(content)).toEqual([['tax', 0, 9, 'failure']]);
    },
  );

  test('the calls that a server makes are no part of the call to it, even in the same service', async () => {
    const id = write === zipkin ? '1' : '2';
    const spans = [
      span('1', undefined, 0, 100, http(200)),
      span(id, '1', 1, 90, {}, { kind: 'server' }),
      span('3', id, 2, 9, http(200)),
    ];
    expect(await read(write(spans))).toHaveLength(2);
  });

  test('spans whose parents form a loop are all kept', async () => {
    expect(await read(write([span('1', '2', 0, 9, http(200)), span('2', '1', 0, 9, http(200))]))).toHaveLength(2);
  });
});

test('only a bounded number of spans wait, and none is lost or doubled as the window moves', () => {
  let taken = 0;
  const spans = new NestedSpans(() => taken++);
  const call = { dependency: 'a', timeMs: T0, durationMs: 9, outcome: 'success' };
  const add = (id, parent) =>
    spans.addCall(call, { id, parent, address: '', peer: '', database: '', urlPath: '', hasVerdict: true }, 'log');
  for (let index = 0; index < 111_000; index++) {
    if (index < 110_000) add(`child ${index}`, `${index}`);
    if (index >= 1000) add(`${index - 1000}`, '');
  }
  expect(taken).toBeGreaterThan(40_000);
  spans.finish();
  expect([taken, spans.warnings()]).toEqual([110_000, [expect.stringContaining('left out 110000 ')]]);
});
