import { describe, expect, test } from 'vitest';
import { logOf } from '../../../../test/support/log-samples.ts';
import { callsOf, iso, lines, names, open, outcomes, read, T0 } from '../../../../test/support/logs.ts';

// Other versions and settings of the servers that test/real-proxies.test.ts runs.

const CALL = ['stock', 0, 120, 'success'];

test.each(['Caddy', "Caddy's console", 'Traefik JSON', 'pino-http', 'LTSV'])(
  '%s gives the start of a call',
  async (format) => {
    expect(await read(logOf(format, {}))).toEqual([CALL]);
  },
);

describe('Caddy', () => {
  const withDuration = (value) => logOf('Caddy', {}).replace('"duration":0.12', `"duration":${value}`);

  test('may write its durations as text, or as whole numbers that need a unit', async () => {
    expect(await read(withDuration('"1m0.12s"'))).toEqual([['stock', -60_000, 60_120, 'success']]);
    await expect(open(withDuration(120e6))).rejects.toThrow('add --duration-unit ns or ms');
    expect(await read(withDuration(120e6), { durationUnit: 'ns' })).toEqual([CALL]);
  });

  test.each([
    ['a quick answer', 200, 0.0003, { Server: ['Caddy'] }],
    ['an empty 404', 404, 0.02, { 'Content-Length': ['0'] }],
    ['a file', 200, 0.02, { Server: ['Caddy', 'Netty'], Etag: ['"a"'], 'Accept-Ranges': ['bytes'] }],
  ])('keeps %s from an upstream that sends no Date', async (_, status, duration, resp_headers) => {
    const entry = { ...JSON.parse(logOf('Caddy', { status })), size: 0, duration, resp_headers };
    expect(await read(lines(entry))).toHaveLength(1);
  });

  test('has a failed request once, though its error log has it too', async () => {
    const failed = logOf('Caddy', { status: 502 });
    expect(await outcomes(failed.replace('log.access', 'log.error') + failed)).toEqual(['failure']);
  });
});

describe('Traefik', () => {
  test("keeps a service's calls together while it has no server", async () => {
    const entry = { RouterName: 'web@docker', StartUTC: iso(), Duration: 1e6 };
    const content = lines(
      { ...entry, DownstreamStatus: 503, OriginStatus: 0 },
      { ...entry, DownstreamStatus: 200, ServiceName: 'stock@docker' },
    );
    expect([await names(content), await outcomes(content)]).toEqual([['stock@docker'], ['failure', 'success']]);
  });

  test("reads version 1's names, and regroups by server", async () => {
    const content = lines({
      OriginStatus: 200,
      Duration: 12e7,
      StartLocal: iso(),
      BackendName: 'stock',
      BackendAddr: '10.0.0.1:80',
    });
    expect([await read(content), await names(content, 'server')]).toEqual([[CALL], ['10.0.0.1:80']]);
  });
});

test("pino-http's numbers may have become text", async () => {
  expect(await read(logOf('pino-http', {}).replace(/:(\d+)/g, ':"$1"'))).toEqual([CALL]);
});

test("Fastify's response is joined to its request", async () => {
  const request = (reqId, host) => ({ level: 30, time: T0, pid: 1, reqId, req: { method: 'GET', url: '/a', host } });
  const response = (reqId) => ({
    level: 30,
    time: T0 + 120,
    pid: 1,
    reqId,
    res: { statusCode: 200 },
    responseTime: 120,
  });
  const content = lines(request(1, 'tax'), request(2, 'stock'), response(2), response(1));
  expect(await read(content)).toEqual([CALL, CALL.with(0, 'tax')]);
});

describe('LTSV', () => {
  test.each([
    ["H2O's seconds", 'reqtime:0.120000'],
    ["an application's own labels", 'duration_ms:120'],
  ])('is a table with %s, whose time is the start', async (_, duration) => {
    expect(await read(lines(`time:[${iso()}]\thost:192.0.2.7\tstatus:200\t${duration}\tvhost:stock`))).toEqual([CALL]);
  });

  test('asks for the unit of a whole number', async () => {
    await expect(open(lines(`time:${iso()}\tstatus:200\treqtime:120000`))).rejects.toThrow('add --duration-unit');
  });
});

describe('Apache', () => {
  const line = (tail) => lines(`192.0.2.7 - - [14/Mar/2025:13:05:10 +0000] "GET /a HTTP/1.1" 200 5 ${tail}`);

  test.each([
    ['1200000 "-" "an agent 7"', 'us'],
    ['"-" "an agent" 1 1200000', 'us'],
    ['"-" "an agent" "1200"', 'ms'],
    ['"-" "an agent" in=412 rt=1200000', 'us'],
    ['"-" "an agent" 412 1200ms', undefined],
    ['"-" "an agent" 1200.0 ms', undefined],
    ['"-" "an agent" time_us=1200000', undefined],
  ])('finds the duration in %s', async (tail, durationUnit) => {
    expect(await read(line(tail), { durationUnit })).toEqual([['unknown', 750, 1200, 'success']]);
  });

  const placed = (head, middle = '') =>
    lines(`${head} [14/Mar/2025:13:05:10 +0000]${middle} "GET /a HTTP/1.1" 200 5 "-" "an agent"`);

  test.each([
    ['first', placed('1200000 192.0.2.7 - -'), 'unknown'],
    ['before the virtual host', placed('1200000 stock:80 192.0.2.7 - 42'), 'stock'],
    ['before the time', placed('client.test - - 1200000'), 'unknown'],
    ['before the request', placed('stock 192.0.2.7 - 42', ' 1200000'), 'stock'],
  ])('finds a duration that comes %s', async (_, content, name) => {
    await expect(open(content)).rejects.toThrow('such as 1200000');
    expect(await read(content, { durationUnit: 'us' })).toEqual([[name, 750, 1200, 'success']]);
  });

  test("says that a log has no durations only if its one number is a user's name", async () => {
    await expect(open(placed('192.0.2.7 1200000 - -'))).rejects.toThrow('a format of its own');
    await expect(open(placed('0.120 192.0.2.7 - -'))).rejects.toThrow('a format of its own');
    await expect(open(placed('stock:80 192.0.2.7 - 42'))).rejects.toThrow('has no durations');
  });

  test('says that whole seconds are too coarse', async () => {
    const logs = await open(line('2'), { durationUnit: 's', name: 'a' });
    expect([callsOf(logs)[0][2], logs.warnings]).toEqual([2000, [expect.stringContaining('log %D in place of %T')]]);
  });

  test("takes a LogFormat, with Tomcat's milliseconds on request", async () => {
    const logFormat = '%h %l %u %t "%r" %s %b %I %D';
    expect((await read(line('412 1200'), { logFormat }))[0][2]).toBe(1.2);
    expect((await read(line('412 1200'), { logFormat, durationUnit: 'ms' }))[0][2]).toBe(1200);
    await expect(open(line('412'), { logFormat: '%h %t %s' })).rejects.toThrow('needs %t, %>s and %D');
  });
});
