import { constants, createSecureServer, createServer } from 'node:http2';
import { createServer as createHttpsServer } from 'node:https';
import { connect, createServer as createTcpServer } from 'node:net';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { fakeClock } from '../src/testing/index.ts';
import { rejection } from './support/calls.ts';
import { certificate } from './support/certificates.ts';
import { nginx } from './support/proxies.ts';
import { eventually } from './support/servers.ts';
import {
  BIG,
  causeOf,
  client,
  listen,
  mirror,
  mirrorUpstream,
  ROUTES,
  refusingOrigin,
  seenBy,
  WAYS,
} from './support/sockets.ts';

const H2_ROUTES = {
  ...ROUTES,
  mirror: (response) => mirror(response.req, response),
  reset: (response) => response.write('part', () => response.stream.destroy(new Error('reset'))),
  short: (response) => response.writeHead(200, { 'content-length': 9 }).write('part', () => response.stream.destroy()),
  crash: (response) => response.write('part', () => setTimeout(() => response.stream.session.destroy(), 20)),
  gzip: (response) =>
    response.writeHead(200, { 'content-encoding': 'gzip', 'set-cookie': ['a', 'b'] }).end(gzipSync('ok')),
};

/** A cleartext HTTP/2 upstream whose path names its behaviour. `resets` has the code of each stream that was cut short. */
async function started({ settings, ...options } = {}) {
  const [resets, sessions] = [[], []];
  const server = createServer({ settings, maxSessionMemory: 100 }, (request, response) => {
    const [, route, argument] = request.url.split('?')[0].split('/');
    request.stream.on('close', () => request.stream.rstCode && resets.push(request.stream.rstCode));
    Promise.resolve(H2_ROUTES[route](response, argument)).catch(() => {});
  });
  server.on('session', (session) => sessions.push(session));
  const upstream = await listen(server);
  const open = () => sessions.filter((session) => !session.destroyed).length;
  return { upstream, resets, sessions, open, dep: client(upstream.origin, { http2: true, ...options }) };
}

const textOf = async (sent) => (await sent).text();
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, i) => make(i)));

describe.each(WAYS)('%s', (_, send) => {
  test('sends many writes at once on one connection', async () => {
    // No request is answered until all have arrived, so they must be in flight together.
    const held = [];
    const upstream = await listen(
      createServer((request, response) => {
        if (held.push([request, response]) === 20) for (const pair of held) mirror(...pair);
      }),
    );
    const dep = client(upstream.origin, { http2: true, headers: { 'X-A': 'b' } });
    const seen = await times(20, (i) => seenBy(send(dep, '/a?b=c', { method: 'POST', body: `é${i}` })));
    expect(seen.map(({ body }) => body)).toEqual(Array.from({ length: 20 }, (_, i) => `é${i}`));
    expect(seen[0]).toMatchObject({
      httpVersion: '2.0',
      url: '/a?b=c',
      headers: { 'x-a': 'b', 'content-length': '3' },
    });
    expect([upstream.connections, dep.stats().successes]).toEqual([1, 20]);
  });

  test.each(['/silent', '/stall'])('a read timeout on %s resets that stream alone', async (path) => {
    const { dep, upstream, resets } = await started({ timeout: { read: '400ms' } });
    await textOf(send(dep, '/ok'));
    const stop = new AbortController();
    const dripping = textOf(send(dep, '/drip', { signal: stop.signal }));
    expect(causeOf(await rejection(textOf(send(dep, path)))).phase).toBe('read');
    await eventually(() => expect(resets).toEqual([constants.NGHTTP2_CANCEL]));
    expect(await textOf(send(dep, '/ok'))).toBe('ok');
    expect([upstream.connections, dep.stats().failures, dep.stats().bulkhead.active]).toEqual([1, 1, 1]);
    stop.abort();
    await rejection(dripping);
  });

  test.each(['/reset', '/short', '/crash'])(
    'a body that is cut off by %s is a failure, and never whole',
    async (path) => {
      const { dep } = await started();
      await rejection(textOf(send(dep, path)));
      expect(dep.stats().timeouts.read).toBe(0);
      expect(dep.stats()).toMatchObject({ failures: 1, successes: 0, bulkhead: { active: 0 } });
      expect(await textOf(send(dep, '/ok'))).toBe('ok');
    },
  );

  test('a large body that is read late arrives whole, and holds up no other', async () => {
    const { dep } = await started({ timeout: { total: '60s' } });
    const big = await send(dep, '/big');
    await sleep(100);
    expect(await textOf(send(dep, '/ok'))).toBe('ok');
    expect((await big.text()).length).toBe(BIG.length);
  });
});

test('fetch decompresses, keeps repeated headers, follows a redirect and takes a HEAD', async () => {
  const { dep } = await started();
  const response = await dep.fetch('/redirect/%2Fgzip');
  expect([await response.text(), response.headers.getSetCookie()]).toEqual(['ok', ['a', 'b']]);
  expect((await dep.fetch('/ok', { method: 'HEAD' })).status).toBe(200);
  await eventually(() => expect(dep.stats()).toMatchObject({ calls: 2, successes: 2 }));
});

test('request takes a query, a stream and a form', async () => {
  const { dep } = await started();
  const seen = async (options) => (await dep.request({ path: '/mirror', method: 'POST', ...options })).body.json();
  const form = new FormData();
  form.set('a', 'b');
  const body = Readable.from(Array(40).fill(BIG.subarray(0, 100_000)));
  expect((await seen({ query: { a: [1, 2] } })).url).toBe('/mirror?a=1&a=2');
  expect((await seen({ body })).body).toHaveLength(4_000_000);
  expect((await seen({ body: form })).headers['content-type']).toMatch(/^multipart/);
});

test("the caller's own mistakes don't count, and a failed upload is never passed off as whole", async () => {
  const { dep, resets } = await started();
  async function* broken() {
    yield 'part';
    await sleep(50);
    throw new Error('no disk');
  }
  const post = (options) => rejection(dep.request({ path: '/mirror', method: 'POST', ...options }));
  expect((await post({ body: broken() })).message).toBe('no disk');
  await eventually(() => expect(resets).toEqual([constants.NGHTTP2_CANCEL]));
  await post({ headers: { a: 'b\r\nc: d' } });
  await post({ path: '/a b' });
  expect(dep.stats()).toMatchObject({ ignored: 3, failures: 0 });
});

test('a second connection is opened when the server allows no more streams', async () => {
  const { dep, upstream } = await started({ settings: { maxConcurrentStreams: 2 } });
  expect(await times(6, () => textOf(dep.fetch('/slow/500')))).toEqual(Array(6).fill('ok'));
  expect(upstream.connections).toBe(3);
});

test("a server's graceful shutdown fails nothing in flight", async () => {
  const { dep, upstream, sessions } = await started();
  const slow = times(5, () => textOf(dep.fetch('/slow/300')));
  await eventually(() => expect(upstream.requests).toHaveLength(5));
  sessions[0].close();
  expect(await textOf(dep.fetch('/ok'))).toBe('ok');
  expect(await slow).toEqual(Array(5).fill('ok'));
});

test('nginx may end a connection after every few requests, and each write still arrives once', async () => {
  const upstream = await mirrorUpstream();
  const { origin } = await nginx(
    (_, address) =>
      `access_log off; keepalive_requests 25; server { listen ${address} http2; location / { proxy_pass ${upstream.origin}; } }`,
  );
  const dep = client(origin, { http2: true });
  await times(10, async (lane) => {
    for (let i = 0; i < 30; i++) {
      expect((await seenBy(dep.fetch('/', { method: 'POST', body: `${lane}-${i}` }))).body).toBe(`${lane}-${i}`);
    }
  });
  expect([upstream.requests.length, dep.stats().successes]).toEqual([300, 300]);
});

test('a connection that has gone dead is given up after one timeout', async () => {
  const { upstream } = await started();
  const pairs = [];
  const relay = await listen(
    createTcpServer((socket) => {
      const real = connect(new URL(upstream.origin).port, '127.0.0.1').on('error', () => {});
      pairs.push([socket, real]);
      socket
        .on('close', () => real.destroy())
        .pipe(real)
        .pipe(socket);
    }),
  );
  const dep = client(relay.origin, { http2: true, timeout: { read: '500ms' } });
  await textOf(dep.fetch('/ok'));
  const [[socket, real]] = pairs;
  real.unpipe(socket);
  expect((await rejection(dep.fetch('/ok'))).phase).toBe('read');
  expect(await textOf(dep.fetch('/ok'))).toBe('ok');
});

test('an old connection gets no more requests, and close() ends the last', async () => {
  const clock = fakeClock();
  const { dep, upstream, open } = await started({ clock });
  await textOf(dep.fetch('/ok'));
  await clock.advance('1m');
  await textOf(dep.fetch('/ok'));
  await eventually(() => expect([upstream.connections, open()]).toEqual([2, 1]));
  await dep.close();
  await eventually(() => expect(open()).toBe(0));
});

test('over TLS it is negotiated, and a server without it gets HTTP/1.1', async () => {
  const { key, cert } = certificate();
  const servers = [
    [createSecureServer({ key, cert, allowHTTP1: true }, mirror), '2.0'],
    [createHttpsServer({ key, cert }, mirror), '1.1'],
  ];
  for (const [server, httpVersion] of servers) {
    const dep = client((await listen(server, 'https')).origin, { http2: true, tls: { ca: cert } });
    for (let round = 0; round < 2; round++) {
      const seen = await times(3, () => seenBy(dep.fetch('/', { method: 'POST', body: 'a' })));
      expect(seen).toMatchObject(Array(3).fill({ httpVersion, body: 'a' }));
    }
  }
});

test('a server that is down, silent or speaks only HTTP/1.1 in cleartext is a failure, and leaves no socket', async () => {
  const [silent, older] = [await listen(createTcpServer((socket) => socket.resume())), await mirrorUpstream()];
  const cases = [
    [await refusingOrigin(), /ECONNREFUSED/],
    [silent.origin, /timeout.connect/],
    [older.origin, /doesn't speak HTTP\/2/],
  ];
  for (const [origin, message] of cases) {
    const dep = client(origin, { http2: true, timeout: { connect: '500ms' } });
    for (const error of await times(3, () => rejection(dep.request({ path: '/' }))))
      expect(error.message).toMatch(message);
    expect(dep.stats().failures).toBe(3);
  }
  await eventually(() => expect(silent.sockets.size + older.sockets.size).toBe(0));
});
