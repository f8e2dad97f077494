import dns from 'node:dns';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { createSecureServer } from 'node:http2';
import { createServer as createHttpsServer } from 'node:https';
import { connect, createServer as createTcpServer } from 'node:net';
import { join } from 'node:path';
import { Agent, Client, MockAgent } from 'undici';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { fakeClock } from '../src/testing/index.ts';
import { rejection } from './support/calls.ts';
import { certificate } from './support/certificates.ts';
import { scratchFolder } from './support/scratch.ts';
import { eventually } from './support/servers.ts';
import {
  causeOf,
  client,
  listen,
  mirror,
  mirrorUpstream,
  refusingOrigin,
  routedUpstream,
  seenBy,
  WAYS,
} from './support/sockets.ts';

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

async function secureMirror(options = {}, make = createHttpsServer) {
  const { key, cert } = certificate();
  return Object.assign(await listen(make({ key, cert, ...options }, mirror), 'https'), { cert });
}

describe('a unix socket', () => {
  async function socketServer() {
    const socketPath = join(scratchFolder(), 'api.sock');
    const server = createServer(mirror).listen(socketPath);
    await once(server, 'listening');
    onTestFinished(() => server.close());
    return socketPath;
  }

  test.each(WAYS)('carries %s, with no origin given', async (_, send) => {
    const dep = client(undefined, { socketPath: await socketServer() });
    expect(await seenBy(send(dep, '/info'))).toMatchObject({ url: '/info', headers: { host: 'localhost' } });
  });

  test('takes its host and path from baseUrl, and does not carry a redirect to another origin', async () => {
    const cdn = await mirrorUpstream();
    const options = { baseUrl: 'http://docker/v1', redirects: { allow: [cdn.origin] } };
    const dep = client(undefined, { socketPath: await socketServer(), ...options });
    expect(await seenBy(dep.fetch('/info'))).toMatchObject({ url: '/v1/info', headers: { host: 'docker' } });
    await seenBy(dep.fetch(`/redirect?to=${cdn.origin}/file`));
    expect(cdn.requests).toEqual(['/file']);
  });

  test('that is missing is a failure', async () => {
    const dep = client(undefined, { socketPath: join(scratchFolder(), 'none.sock') });
    expect((await rejection(dep.request({ path: '/' }))).code).toBe('ENOENT');
    expect(dep.stats().failures).toBe(1);
  });
});

/** A forward proxy that sends everything to the port that it names on loopback, and notes what it was asked. */
async function forwardProxy({ password, secure } = {}) {
  const asked = [];
  const admits = ({ method, url, headers }) => {
    asked.push(`${method} ${url}`);
    return password === undefined || headers['proxy-authorization'] === `Basic ${btoa(`me:${password}`)}`;
  };
  const server = secure ? createHttpsServer(secure) : createServer();
  server.on('request', (incoming, response) => {
    if (!admits(incoming)) return response.writeHead(407).end();
    const { port, pathname: path } = new URL(incoming.url);
    const { 'proxy-authorization': _, ...headers } = incoming.headers;
    const options = { host: '127.0.0.1', port, path, method: incoming.method, headers, agent: false };
    incoming.pipe(request(options, (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers))));
  });
  server.on('connect', (incoming, socket) => {
    if (!admits(incoming)) return socket.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
    const target = connect(incoming.url.split(':').at(-1), '127.0.0.1', () => socket.write('HTTP/1.1 200 OK\r\n\r\n'));
    socket.on('close', () => target.destroy()).on('error', () => {});
    socket.pipe(target.on('error', () => socket.destroy())).pipe(socket);
  });
  return Object.assign(await listen(server, secure ? 'https' : 'http'), { asked });
}

const withPassword = ({ origin }, password) => origin.replace('://', `://me:${encodeURIComponent(password)}@`);

describe('a proxy', () => {
  test.each(WAYS)('is given the whole URL of a plain request from %s, with its password', async (_, send) => {
    const [upstream, proxy] = [await mirrorUpstream(), await forwardProxy({ password: 'p@ss' })];
    const dep = client(upstream.origin, { proxy: withPassword(proxy, 'p@ss') });
    const seen = await seenBy(send(dep, '/items', { method: 'POST', body: 'a' }));
    expect(seen).toMatchObject({ url: '/items', body: 'a', headers: { host: new URL(upstream.origin).host } });
    expect(proxy.asked).toEqual([`POST ${upstream.origin}/items`]);
  });

  test.each([
    { http2: false, secure: false },
    { http2: false, secure: true },
    { http2: true, secure: false },
  ])('tunnels TLS, keeps the tunnel, and shows the upstream no password: %o', async ({ http2, secure }) => {
    const upstream = await secureMirror({}, http2 ? createSecureServer : createHttpsServer);
    const own = certificate();
    const proxy = await forwardProxy({ password: 'a', secure: secure && own });
    const tls = { ca: [upstream.cert, own.cert] };
    const dep = client(upstream.origin, { proxy: withPassword(proxy, 'a'), tls, http2 });
    for (let i = 0; i < 3; i++) {
      const { headers, httpVersion } = await seenBy(dep.fetch('/'));
      expect([headers['proxy-authorization'], httpVersion]).toEqual([undefined, http2 ? '2.0' : '1.1']);
    }
    expect(proxy.asked).toEqual([`CONNECT ${new URL(upstream.origin).host}`]);
  });

  test("doesn't stop the upstream's certificate from being checked", async () => {
    const dep = client((await secureMirror()).origin, { proxy: (await forwardProxy()).origin });
    expect((await rejection(dep.request({ path: '/' }))).code).toBe('DEPTH_ZERO_SELF_SIGNED_CERT');
  });

  test('that is down, refuses the tunnel or hangs up is a failure that says so', async () => {
    const { origin } = await secureMirror();
    const proxies = [
      [await refusingOrigin(), /ECONNREFUSED/],
      [(await forwardProxy({ password: 'a' })).origin, /answered 407.*password/],
      [(await listen(createTcpServer((socket) => socket.resume().end()))).origin, /socket hang up/],
    ];
    for (const [proxy, message] of proxies) {
      const dep = client(origin, { proxy });
      expect(causeOf(await rejection(dep.fetch('/'))).message).toMatch(message);
      expect(dep.stats().failures).toBe(1);
    }
  });

  test('that never answers ends at the connect timeout, and its socket is closed', async () => {
    const proxy = await listen(createTcpServer((socket) => socket.resume()));
    const dep = client((await secureMirror()).origin, { proxy: proxy.origin, timeout: { connect: '100ms' } });
    expect(await rejection(dep.fetch('/'))).toMatchObject({ code: 'TIMEOUT', phase: 'connect' });
    await eventually(() => expect([proxy.connections, proxy.sockets.size]).toEqual([1, 0]));
  });

  test.each([
    [{}, {}, false],
    [{ NODE_USE_ENV_PROXY: '1' }, {}, true],
    [{ NODE_OPTIONS: '--use-env-proxy' }, {}, true],
    [{ NODE_USE_ENV_PROXY: '1', NO_PROXY: 'a.test, 127.0.0.1' }, {}, false],
    [{ NODE_USE_ENV_PROXY: '1' }, { proxy: false }, false],
    [{}, { proxy: 'env' }, true],
  ])('in HTTP_PROXY, with %o and the options %o, is used: %s', async (env, options, used) => {
    const [upstream, proxy] = [await mirrorUpstream(), await forwardProxy()];
    const unset = ['http_proxy', 'no_proxy', 'NO_PROXY', 'NODE_USE_ENV_PROXY'].map((name) => [name, undefined]);
    for (const [name, value] of [...unset, ['HTTP_PROXY', proxy.origin], ...Object.entries(env)])
      vi.stubEnv(name, value);
    await seenBy(client(upstream.origin, options).fetch('/'));
    expect(proxy.asked).toHaveLength(Number(used));
  });
});

describe('an origin that a redirect leads to', () => {
  test('may use the private CA, and is not shown the client certificate', async () => {
    const asking = { requestCert: true, rejectUnauthorized: false };
    const [own, cdn, { key, cert }] = [await secureMirror(asking), await secureMirror(asking), certificate()];
    const dep = client(own.origin, {
      tls: { key, cert, ca: [own.cert, cdn.cert] },
      redirects: { allow: [cdn.origin] },
    });
    expect((await seenBy(dep.fetch('/'))).hasCertificate).toBe(true);
    expect((await seenBy(dep.fetch(`/redirect?to=${cdn.origin}`))).hasCertificate).toBe(false);
  });

  test('is under the same timeouts', async () => {
    const [own, cdn] = [await mirrorUpstream(), await routedUpstream()];
    const dep = client(own.origin, { redirects: { allow: [cdn.origin] }, timeout: { read: '200ms' } });
    expect((await rejection(dep.fetch(`/redirect?to=${cdn.origin}/silent`))).phase).toBe('read');
    await eventually(() => expect(cdn.sockets.size).toBe(0));
  });
});

test.each([
  [undefined, '1m'],
  ['10m', '10m'],
])('with maxConnectionAge %s, a busy dependency follows a change in DNS within %s', async (maxConnectionAge, age) => {
  const servers = ['127.0.0.1', '127.0.0.2'].map((address) => createServer((_, response) => response.end(address)));
  await once(servers[0].listen(0, '127.0.0.1'), 'listening');
  const { port } = servers[0].address();
  await once(servers[1].listen(port, '127.0.0.2'), 'listening');
  onTestFinished(() => Promise.all(servers.map((server) => server.close())));
  let address = '127.0.0.1';
  vi.spyOn(dns, 'lookup').mockImplementation((_, { all }, done) =>
    setImmediate(() => (all ? done(null, [{ address, family: 4 }]) : done(null, address, 4))),
  );
  const clock = fakeClock();
  const dep = client(`http://catalog.test:${port}`, { clock, maxConnectionAge });
  const answer = async () => (await dep.fetch('/')).text();
  expect(await answer()).toBe('127.0.0.1');
  address = '127.0.0.2';
  await clock.advance('45s');
  expect(await answer()).toBe('127.0.0.1');
  await clock.advance(age);
  expect(await answer()).toBe('127.0.0.2');
});

describe.each(WAYS.slice(0, 2))("a request's own dispatcher, through %s,", (_, send) => {
  test('carries the request, which is still counted', async () => {
    const upstream = await secureMirror();
    const dispatcher = new Agent({ connect: { ca: upstream.cert } });
    onTestFinished(() => dispatcher.destroy());
    const dep = client(upstream.origin, { headers: { 'x-a': 'b' } });
    const seen = await seenBy(send(dep, '/', { dispatcher, method: 'PUT', body: 'c' }));
    expect(seen).toMatchObject({ body: 'c', headers: { 'x-a': 'b' } });
    expect(dep.stats().successes).toBe(1);
  });

  test('may be a mock', async () => {
    const upstream = await mirrorUpstream();
    const dispatcher = new MockAgent();
    dispatcher.disableNetConnect();
    dispatcher.get(upstream.origin).intercept({ path: '/' }).reply(503, 'mock');
    const dep = client(upstream.origin);
    expect(await (await send(dep, '/', { dispatcher })).text()).toBe('mock');
    expect([dep.stats().failures, upstream.connections]).toEqual([1, 0]);
  });

  test('keeps to the timeouts, and a request that timed out in its queue is never sent', async () => {
    const upstream = await routedUpstream();
    const dispatcher = new Client(upstream.origin);
    onTestFinished(() => dispatcher.destroy());
    const dep = client(upstream.origin, { timeout: { connect: '300ms', read: '600ms' } });
    const errors = await Promise.all(['/silent', '/ok'].map((path) => rejection(send(dep, path, { dispatcher }))));
    expect(errors.map(({ phase }) => phase)).toEqual(['read', 'connect']);
    expect(await (await send(dep, '/status/200', { dispatcher })).text()).toContain('200');
    expect(upstream.requests).toEqual(['/silent', '/status/200']);
  });

  test("is an error if it is no dispatcher, and no second call if it is the dependency's own", async () => {
    const dep = client((await mirrorUpstream()).origin);
    await expect(send(dep, '/', { dispatcher: {} })).rejects.toThrow("give one of undici's, or leave it out");
    await seenBy(send(dep, '/', { dispatcher: dep.dispatcher }));
    expect(dep.stats()).toMatchObject({ successes: 1, failures: 0 });
  });
});
