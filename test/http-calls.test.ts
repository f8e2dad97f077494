import { getEventListeners, once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { fakeClock } from '../src/testing/index.ts';
import { rejection, watch } from './support/calls.ts';
import { certificate } from './support/certificates.ts';
import { scratchFolder } from './support/scratch.ts';
import { causeOf, client, listen, refusingOrigin, routedUpstream } from './support/sockets.ts';

const fallback = (cause) => cause;

describe('fetch and request', () => {
  test('fall back from a 5xx, a timeout and a refusal, but not from a 404', async () => {
    const dep = client((await routedUpstream()).origin, { timeout: { read: 200 }, breaker: { minCalls: 2 } });
    expect((await dep.fetch('/status/404', { fallback })).status).toBe(404);
    expect(await dep.fetch('/status/503', { fallback })).toMatchObject({ code: 'UPSTREAM_FAILED', status: 503 });
    expect(await dep.request({ path: '/silent', fallback })).toMatchObject({ code: 'TIMEOUT', phase: 'read' });
    expect(await dep.request({ path: '/ok', fallback })).toMatchObject({ code: 'CIRCUIT_OPEN' });
  });

  test('a fallback from a 5xx with an endless body frees the slot and the socket', async () => {
    const upstream = await listen(createServer((_, response) => response.writeHead(503).write('part')));
    const dep = client(upstream.origin, { bulkhead: { max: 1 } });
    expect((await dep.fetch('/', { fallback })).status).toBe(503);
    expect((await dep.request({ path: '/', fallback })).status).toBe(503);
    await expect.poll(() => upstream.sockets.size).toBe(0);
  });

  test('fetch is standard: it takes a Request, decompresses, and keeps repeated headers', async () => {
    const headers = { 'content-encoding': 'gzip', 'set-cookie': ['a=1', 'b=2'] };
    const upstream = await listen(
      createServer((request, response) => response.writeHead(200, headers).end(gzipSync(request.method))),
    );
    const { fetch } = client(upstream.origin);
    const response = await fetch(new Request(`${upstream.origin}/a`, { method: 'PUT', body: 'x' }));
    expect(response).toBeInstanceOf(Response);
    expect([await response.text(), response.headers.getSetCookie()]).toEqual(['PUT', ['a=1', 'b=2']]);
  });

  test('a response whose body is still arriving is a whole Response, and so are its clones', async () => {
    const upstream = await routedUpstream();
    const dep = client(upstream.origin);
    const response = await dep.fetch('/redirect/%2Fdrip');
    const clone = response.clone();
    for (const each of [response, clone]) {
      expect(each).toMatchObject({ url: `${upstream.origin}/drip`, redirected: true, ok: true, type: 'basic' });
      expect(each.headers.get('transfer-encoding')).toBe('chunked');
    }
    const readers = [response.body.getReader({ mode: 'byob' }), clone.body.getReader()];
    expect((await readers[0].read(new Uint8Array(1))).value).toEqual(new Uint8Array([46]));
    await Promise.all(readers.map((reader) => reader.cancel()));
    await expect.poll(() => dep.stats()).toMatchObject({ successes: 1, bulkhead: { active: 0 } });
  });

  test("a body that is cut off rejects with the TimeoutError, or with the reason of the caller's signal", async () => {
    const dep = client((await routedUpstream()).origin, { timeout: { read: '300ms' } });
    const [reading, unread] = [await dep.fetch('/stall'), await dep.fetch('/stall')];
    await expect(reading.text()).rejects.toMatchObject({ name: 'TimeoutError', phase: 'read' });
    await expect.poll(() => dep.stats().calls).toBe(2);
    await expect(unread.text()).rejects.toMatchObject({ name: 'TimeoutError' });
    const stop = new AbortController();
    const text = (await dep.fetch('/drip', { signal: stop.signal })).text();
    stop.abort('enough');
    await expect(text).rejects.toBe('enough');
  });

  test('a redirect is part of one call', async () => {
    const dep = client((await routedUpstream()).origin, { bulkhead: { max: 1 } });
    expect((await dep.fetch(`/redirect/${encodeURIComponent('/status/503')}`)).status).toBe(503);
    expect(dep.stats()).toMatchObject({ calls: 1, failures: 1 });
  });

  test('another origin is an error with no fallback, and is sent nowhere', async () => {
    const [own, other] = [await routedUpstream(), await routedUpstream()];
    const dep = client(own.origin);
    const redirect = `/redirect/${encodeURIComponent(`${other.origin}/ok`)}`;
    for (const attempt of [
      () => dep.fetch(`${other.origin}/ok`, { fallback }),
      () => dep.fetch(`${other.origin.replace('http:', '')}/ok`),
      () => dep.fetch(redirect, { fallback }),
      () => dep.request({ origin: other.origin, path: '/ok', fallback }),
      () => dep.request({ path: `${other.origin}/ok` }),
      () => dep.request({ origin: other.origin, path: `${own.origin}/ok` }),
      () => fetch(`${other.origin}/ok`, { dispatcher: dep.dispatcher }),
    ]) {
      expect(causeOf(await rejection(attempt())).code).toBe('WRONG_ORIGIN');
    }
    expect([own.requests, other.connections, dep.stats().failures]).toEqual([[redirect], 0, 0]);
  });

  test("the caller's own mistakes don't count against the upstream", async () => {
    const dep = client((await routedUpstream()).origin);
    const broken = new Readable({ read: () => setTimeout(() => broken.destroy(new Error('upload failed')), 20) });
    await rejection(dep.fetch('/ok', { headers: { 'bad name': 'x' }, fallback }));
    await rejection(dep.request({ path: 'no-slash', fallback }));
    await rejection(dep.request({ path: '/silent', method: 'POST', body: broken, fallback }));
    expect(dep.stats()).toMatchObject({ ignored: 3, failures: 0, bulkhead: { active: 0 } });
  });

  test('an upload that keeps moving is not cut by the read timeout', async () => {
    const upstream = await listen(
      createServer((request, response) => request.resume().on('end', () => response.end())),
    );
    const dep = client(upstream.origin, { timeout: { read: 200 } });
    const body = Readable.from(Array(10).fill('part')).map((part) => sleep(50, part));
    expect((await dep.request({ path: '/', method: 'POST', body })).statusCode).toBe(200);
  });

  test('a caller who reads too slowly is cut off, and the upstream is not blamed', async () => {
    const dep = client((await routedUpstream()).origin, { timeout: { read: 200, total: 500 } });
    const read = async () => {
      for await (const _ of (await dep.fetch('/big')).body) await sleep(40);
    };
    expect((await rejection(read())).phase).toBe('total');
    expect(dep.stats()).toMatchObject({ successes: 1, failures: 0 });
  });

  test('a stalled body that nobody asked for counts only by its status', async () => {
    const dep = client((await routedUpstream()).origin, { timeout: { read: 200 } });
    await Promise.all([dep.fetch('/stall'), dep.request({ path: '/stall' })]);
    await expect.poll(() => dep.stats()).toMatchObject({ successes: 2, bulkhead: { active: 0 } });
  });

  test('many requests share one signal through one listener, and leave none', async () => {
    const dep = client((await routedUpstream()).origin);
    const { signal } = new AbortController();
    const all = Array.from({ length: 20 }, () => [dep.fetch('/ok', { signal }), dep.request({ path: '/ok', signal })]);
    expect(getEventListeners(signal, 'abort')).toHaveLength(1);
    await Promise.all(all.flat());
    await expect.poll(() => getEventListeners(signal, 'abort')).toEqual([]);
  });

  test('a recording holds no path, query, header or body', async () => {
    const record = join(scratchFolder(), 'calls.jsonl');
    const dep = client((await routedUpstream()).origin, { record });
    const options = { method: 'POST', headers: { authorization: 'secret' }, body: 'secret' };
    await (await dep.fetch('/echo/secret?key=secret', options)).text();
    await dep.close();
    expect(readFileSync(record, 'utf8')).not.toContain('secret');
    expect(JSON.parse(readFileSync(record, 'utf8'))).toMatchObject({
      operation: 'POST',
      outcome: 'success',
      status: 200,
    });
  });

  test('TLS checks the certificate, and takes a private CA', async () => {
    const { key, cert } = certificate();
    const server = createHttpsServer({ key, cert }, (_, response) => response.end('ok'));
    const { origin } = await listen(server, 'https');
    expect((await rejection(client(origin).request({ path: '/' }))).code).toBe('DEPTH_ZERO_SELF_SIGNED_CERT');
    expect(await (await client(origin, { tls: { ca: cert } }).fetch('/')).text()).toBe('ok');
  });

  test('an upgraded socket leaves the guard and outlives the dependency', async () => {
    const server = createServer().on('upgrade', (_, socket) => {
      socket.write('HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: echo\r\n\r\n');
      socket.pipe(socket);
    });
    const dep = client((await listen(server)).origin);
    const { socket } = await dep.dispatcher.upgrade({ path: '/', protocol: 'echo' });
    await dep.close();
    socket.write('ping');
    expect([String(await once(socket, 'data')), dep.stats().successes]).toEqual(['ping', 1]);
    socket.destroy();
  });

  test('the read timeout runs on a fake clock', async () => {
    const clock = fakeClock();
    const upstream = await routedUpstream();
    const call = watch(client(upstream.origin, { clock }).fetch('/silent'));
    await expect.poll(() => upstream.requests).toHaveLength(1);
    await clock.advance('5s');
    expect(call.error.phase).toBe('read');
  });
});

describe('an operation', () => {
  test('runs inside the guard once, by whichever way it makes its requests', async () => {
    const upstream = await routedUpstream();
    const dep = client(upstream.origin, { bulkhead: { max: 1 } });
    const all = dep.operation('all', ({ fetch: own, request, dispatcher }) =>
      Promise.all([
        own('/ok').then((response) => response.text()),
        request({ path: '/ok' }).then(({ body }) => body.text()),
        fetch(`${dep.origin}/ok`, { dispatcher }).then((response) => response.text()),
        dep.fetch('/ok').then((response) => response.text()),
        fetch(`${dep.origin}/ok`, { dispatcher: dep.dispatcher }).then((response) => response.text()),
      ]),
    );
    expect(await all()).toEqual(Array(5).fill('ok'));
    expect([dep.stats().calls, upstream.connections]).toEqual([1, 1]);
  });

  test("leaves another dependency's requests to that dependency", async () => {
    const { origin } = await routedUpstream();
    const [outer, inner] = [client(origin), client(origin)];
    expect(await outer.call(async () => (await inner.fetch('/status/503')).text())).toContain('503');
    expect([outer.stats().successes, inner.stats().failures]).toEqual([1, 1]);
  });

  test.each([
    ['/status/503', 'UPSTREAM_FAILED'],
    ['/stall', 'TIMEOUT'],
    ['/reset', expect.stringMatching(/ECONNRESET|UND_ERR_SOCKET/)],
  ])('falls back from %s, which it reads inside the guard', async (path, code) => {
    const dep = client((await routedUpstream()).origin, { timeout: { read: 200 } });
    const read = dep.operation('read', async ({ fetch }) => (await fetch(path)).text(), { fallback: causeOf });
    expect(await read.sourced()).toMatchObject({ source: 'default', value: { code } });
    await expect.poll(() => dep.stats()).toMatchObject({ calls: 1, failures: 1, bulkhead: { active: 0 } });
  });

  test('that throws its own error for a 404 gets no fallback', async () => {
    const dep = client((await routedUpstream()).origin);
    const find = dep.operation(
      'find',
      ({ fetch }) => fetch('/status/404').then(() => Promise.reject(new Error('none'))),
      { fallback },
    );
    await expect(find()).rejects.toThrow('none');
    expect(dep.stats().ignored).toBe(1);
  });

  test('is judged by its last request in a row, and by its worst side by side', async () => {
    const dep = client((await routedUpstream()).origin);
    await dep.call(async ({ fetch }) => [await fetch('/status/503'), await fetch('/ok')]);
    expect(dep.stats()).toMatchObject({ successes: 1, failures: 0 });
    await dep.call(({ fetch }) => Promise.all([fetch('/status/503'), fetch('/slow/50')]));
    expect(dep.stats()).toMatchObject({ successes: 1, failures: 1 });
  });

  test('that swallows a refused connection still tells the breaker', async () => {
    const dep = client(await refusingOrigin());
    expect(await dep.call(({ fetch }) => fetch('/').catch(() => 'none'))).toBe('none');
    expect(dep.stats().failures).toBe(1);
  });

  test('that timed out sends nothing more', async () => {
    const upstream = await routedUpstream();
    const dep = client(upstream.origin, { timeout: { total: 100 } });
    const late = [];
    const work = async () => {
      await sleep(250);
      late.push(await rejection(dep.fetch('/ok')), await rejection(dep.request({ path: '/ok' })));
    };
    await rejection(dep.call(work));
    await expect.poll(() => late.map(({ code }) => code)).toEqual(['TIMEOUT', 'TIMEOUT']);
    expect(upstream.connections).toBe(0);
  });

  test('leaves a request made after its end to a call of its own', async () => {
    const dep = client((await routedUpstream()).origin);
    const { later } = await dep.call(({ fetch }) => ({ later: sleep(20).then(() => fetch('/ok')) }));
    expect([await (await later).text(), dep.stats().calls]).toEqual(['ok', 2]);
  });
});

test.each(['abc', ''])('a POST of %j that states its own Content-Length is sent', async (body) => {
  const dep = client((await routedUpstream()).origin);
  const init = { method: 'POST', body, headers: { 'Content-Length': String(body.length) } };
  expect(await (await dep.fetch('/echo', init)).text()).toBe(body);
  expect(await (await fetch(`${dep.origin}/echo`, { ...init, dispatcher: dep.dispatcher })).text()).toBe(body);
});
