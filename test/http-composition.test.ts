import { createReadStream } from 'node:fs';
import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { interceptors } from 'undici';
import { describe, expect, test } from 'vitest';
import { httpDependency } from '../src/http/index.ts';
import { rejection } from './support/calls.ts';
import { BIG, client, listen, routedUpstream } from './support/sockets.ts';

const fallback = () => 'fallback';
const TO_OK = `/redirect/${encodeURIComponent('/ok')}`;
const QUICK = { minCalls: 1, probes: 1, cooldown: { initial: 20, jitter: 0 } };

describe("undici's interceptors", () => {
  const through = (dep, interceptor) => async (path) =>
    (await dep.dispatcher.compose(interceptor).request({ origin: dep.origin, method: 'GET', path })).body.text();

  test('retry sends each try through the guard, and settles', async () => {
    const upstream = await routedUpstream();
    const dep = client(upstream.origin, { bulkhead: { max: 1 } });
    const error = await rejection(through(dep, interceptors.retry({ maxRetries: 2, minTimeout: 5 }))('/status/503'));
    expect([error.code, upstream.requests.length, dep.stats().failures]).toEqual(['UND_ERR_REQ_RETRY', 3, 3]);
  });

  test('redirect stays in its own call, whoever opened the socket', async () => {
    const dep = client((await routedUpstream()).origin, { bulkhead: { max: 1 } });
    const get = through(dep, interceptors.redirect({ maxRedirections: 1 }));
    for (let i = 0; i < 3; i++) expect(await dep.call(() => get(TO_OK))).toBe('ok');
    expect(dep.stats().calls).toBe(3);
    expect([await get(TO_OK), dep.stats().calls]).toEqual(['ok', 5]);
  });
});

test("a redirect's large body holds neither the slot nor the connection", async () => {
  const server = createServer(({ url }, response) =>
    url === '/' ? response.writeHead(302, { location: '/end' }).end(BIG) : response.end('ok'),
  );
  const dep = client((await listen(server)).origin, { bulkhead: { max: 1 } });
  expect(await (await dep.fetch('/')).text()).toBe('ok');
  expect(dep.stats()).toMatchObject({ successes: 1, bulkhead: { active: 0 } });
});

describe('a nested call', () => {
  test("rides on the outer call's probe and slot", async () => {
    const dep = client((await routedUpstream()).origin, { breaker: QUICK, bulkhead: { max: 1 } });
    const inner = dep.operation('inner', async ({ fetch }) => (await fetch('/ok', { deadline: '1s' })).text());
    await dep.fetch('/status/503', { fallback });
    await expect.poll(() => dep.state).toBe('half-open');
    expect(await dep.call(() => Promise.all([inner(), inner()]))).toEqual(['ok', 'ok']);
    expect(dep.stats()).toMatchObject({ state: 'closed', calls: 2, bulkhead: { active: 0 } });
  });

  test('that fell back leaves the outer value alone, and the breaker still hears of it', async () => {
    const dep = client((await routedUpstream()).origin);
    const work = ({ fetch }) => fetch('/status/503', { fallback: () => 'inner' });
    expect(await dep.call(work, { fallback })).toBe('inner');
    expect(dep.stats()).toMatchObject({ calls: 1, failures: 1 });
  });

  test('passes on a 503 and a short deadline as what they are', async () => {
    const dep = client((await routedUpstream()).origin);
    const read = (path) => dep.call(async ({ fetch }) => (await fetch(path, { deadline: 200 })).text(), { fallback });
    expect([await read('/status/503'), await read('/silent')]).toEqual(['fallback', 'fallback']);
    expect(dep.stats()).toMatchObject({ calls: 2, failures: 1, ignored: 1 });
  });

  test("ends with the outer call's cancel", async () => {
    const upstream = await routedUpstream();
    const dep = client(upstream.origin);
    await rejection(dep.call(({ fetch }) => fetch('/silent', { fallback }), { signal: AbortSignal.timeout(100) }));
    await expect.poll(() => [upstream.sockets.size, dep.stats().bulkhead.active]).toEqual([0, 0]);
  });
});

describe("inside an operation, the caller's own faults don't count", () => {
  test.each([
    ['an abort before the headers', ({ fetch }) => fetch('/silent', { signal: AbortSignal.timeout(30) })],
    ['an abort in the body', async ({ fetch }) => (await fetch('/stall', { signal: AbortSignal.timeout(200) })).text()],
    ['an aborted signal', ({ fetch }) => fetch('/ok', { signal: AbortSignal.abort() })],
    ['another origin', ({ fetch }) => fetch('data:,text')],
    ['a bad header', ({ fetch }) => fetch('/ok', { headers: { a: 'x\ny' } })],
  ])('%s', async (_, work) => {
    const dep = client((await routedUpstream()).origin);
    await rejection(dep.call(work, { fallback }));
    expect(dep.stats()).toMatchObject({ calls: 1, ignored: 1 });
  });

  test('reading too slowly', async () => {
    const dep = client((await routedUpstream()).origin, { timeout: { total: 500 } });
    const work = async ({ fetch }) => {
      for await (const _ of (await fetch('/big')).body) await sleep(40);
    };
    expect([await dep.call(work, { fallback }), dep.stats().failures]).toEqual(['fallback', 0]);
  });
});

test.each([
  [
    'failure',
    'a 404 beside a broken body',
    ({ fetch }) => Promise.all([fetch('/status/404'), fetch('/reset').then((r) => r.text())]),
  ],
  [
    'failure',
    'a 200 returned beside a 503',
    async ({ fetch }) => (await Promise.all([fetch('/ok'), fetch('/status/503')]))[0],
  ],
  [
    'success',
    'a value from a 200 and an expected 404',
    async ({ fetch }) => [await fetch('/ok'), await fetch('/status/404')],
  ],
])('an operation is a %s with %s', async (expected, _, work) => {
  const dep = client((await routedUpstream()).origin);
  const outcomes = [];
  dep.on('call', ({ outcome }) => outcomes.push(outcome));
  await dep.call(work, { fallback });
  await expect.poll(() => outcomes).toEqual([expected]);
});

describe('an upload', () => {
  async function* failing() {
    yield Buffer.from('part');
    await sleep(20);
    throw new Error('source failed');
  }
  async function* stalling() {
    yield Buffer.from('part');
    await sleep(2000);
  }

  describe.each([
    ['fetch', (dep, body) => dep.fetch('/silent', { method: 'POST', body, duplex: 'half' })],
    ['request', (dep, body) => dep.request({ path: '/silent', method: 'POST', body })],
  ])('through %s', (_, send) => {
    test.each([
      ['generator that fails', failing],
      ['stream that fails', () => Readable.from(failing())],
      ['source that stalls', stalling],
    ])("from a %s is not the upstream's failure", async (_, body) => {
      const dep = client((await routedUpstream()).origin, { timeout: { read: 100, total: 400 } });
      await rejection(send(dep, body()));
      expect(dep.stats()).toMatchObject({ calls: 1, failures: 0, bulkhead: { active: 0 } });
    });

    test.each([
      ['takes and never answers', () => Readable.from([Buffer.from('all')])],
      ['stops taking', () => Readable.from([BIG, BIG])],
    ])('that the upstream %s is a read timeout', async (_, body) => {
      const dep = client((await routedUpstream()).origin, { timeout: { read: 200 } });
      expect([(await rejection(send(dep, body()))).phase, dep.stats().failures]).toEqual(['read', 1]);
    });

    test.each(['package.json', 'no-such-file'])(
      'of %s that is refused is closed, and crashes nothing',
      async (file) => {
        const dep = client((await routedUpstream()).origin, { breaker: { minCalls: 1 } });
        await dep.fetch('/status/503', { fallback });
        const body = createReadStream(file);
        expect((await rejection(send(dep, body))).code).toBe('CIRCUIT_OPEN');
        await expect.poll(() => body.closed).toBe(true);
      },
    );
  });
});

test('a bad certificate is an error at construction', () => {
  const options = {
    origin: 'https://127.0.0.1',
    timeout: { read: 1, total: 1 },
    tls: { cert: 'cert.pem', key: 'key.pem' },
  };
  expect(() => httpDependency('a', options)).toThrow(/a: tls can't be used.*not a path/);
});
