import { setTimeout as sleep } from 'node:timers/promises';
import { getGlobalDispatcher, MockAgent, setGlobalDispatcher } from 'undici';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { client, mirrorUpstream, seenBy } from '../../test/support/sockets.ts';
import { httpDependencies } from './index.ts';

afterEach(() => vi.unstubAllGlobals());

function manyHosts(timeout = { read: '5s', total: '10s' }) {
  const hosts = httpDependencies('all', { timeout });
  onTestFinished(() => hosts.close());
  return hosts;
}

const REPLACEMENTS = Object.entries({
  itself: (guarded) => guarded,
  'a wrapper': (guarded) => (input, init) => guarded(input, { ...init }),
  'an async wrapper': (guarded) => async (input, init) => guarded(await input, init),
  'a wrapper that makes a Request': (guarded) => (input, init) => guarded(new Request(input, init)),
  'a wrapper that makes a Request and then waits': (guarded) => async (input, init) =>
    guarded(await sleep(1, new Request(input, init))),
});

describe.each([
  ['a dependency', (origin) => client(origin)],
  ['httpDependencies', () => manyHosts()],
])('the fetch of %s', (_, make) => {
  test.each(REPLACEMENTS)('works as globalThis.fetch through %s, and guards each request once', async (_, wrap) => {
    const upstream = await mirrorUpstream();
    const guarded = make(upstream.origin);
    vi.stubGlobal('fetch', wrap(guarded.fetch));
    for (const body of ['a', 'b']) {
      expect((await seenBy(fetch(upstream.origin, { method: 'POST', body }))).body).toBe(body);
    }
    expect(upstream.requests).toHaveLength(2);
    expect(guarded.stats()).toMatchObject({ calls: 2, successes: 2 });
  });
});

test("a dependency's requests are not guarded again by a global fetch for many hosts", async () => {
  const { origin } = await mirrorUpstream();
  const [all, catalog] = [manyHosts(), client(origin)];
  vi.stubGlobal('fetch', all.fetch);
  await seenBy(catalog.fetch('/'));
  await seenBy(fetch(origin, { dispatcher: catalog.dispatcher }));
  expect([catalog.stats().successes, all.stats().calls]).toEqual([2, 0]);
});

test('a mock that replaces globalThis.fetch later still gets the requests', async () => {
  const upstream = await mirrorUpstream();
  const catalog = client(upstream.origin);
  vi.stubGlobal('fetch', async () => new Response('mock'));
  expect(await (await catalog.fetch('/')).text()).toBe('mock');
  expect(upstream.connections).toBe(0);
});

test('as globalThis.fetch, httpDependencies leaves data: URLs and invalid ones to the runtime', async () => {
  const all = manyHosts();
  vi.stubGlobal('fetch', all.fetch);
  expect(await (await fetch('data:,hello')).text()).toBe('hello');
  await expect(fetch('/no-origin')).rejects.toThrow(TypeError);
  expect(all.stats().calls).toBe(0);
});

test('a wrapper that changes the URL each time cannot make a request go round for ever', async () => {
  const upstream = await mirrorUpstream();
  const all = manyHosts();
  vi.stubGlobal('fetch', async (url) => all.fetch(`${await url}a`));
  await seenBy(fetch(`${upstream.origin}/`));
  expect(upstream.requests).toHaveLength(1);
});

test('a tracer that wraps the plain fetch leaves the pool, the headers and the rules for redirects in force', async () => {
  const [own, cdn, plain] = [await mirrorUpstream(), await mirrorUpstream(), fetch];
  const tracer = vi.fn(async (input, init) => plain(input, init));
  vi.stubGlobal('fetch', tracer);
  const headers = { 'x-key': 'secret', 'user-agent': 'secret' };
  const catalog = client(own.origin, { headers, redirects: { allow: [cdn.origin] } });
  expect((await seenBy(catalog.fetch('/'))).headers).toMatchObject(headers);
  expect(JSON.stringify(await seenBy(catalog.fetch(`/redirect?to=${cdn.origin}`)))).not.toContain('secret');
  expect([tracer.mock.calls.length, own.connections]).toEqual([2, 1]);
});

describe('a mock of globalThis.fetch', () => {
  const mocked = (mock, options) => {
    vi.stubGlobal('fetch', mock);
    return client('http://127.0.0.1:1', options);
  };

  test('that rejects is a failure with a fallback, and its write is not retried', async () => {
    const mock = vi.fn().mockRejectedValue(new TypeError('fetch failed'));
    const catalog = mocked(mock, { retry: {} });
    expect(await catalog.fetch('/', { method: 'POST', fallback: 'spare' })).toBe('spare');
    expect([mock.mock.calls.length, catalog.stats().failures]).toEqual([1, 1]);
  });

  test("doesn't make an invalid request the upstream's failure", async () => {
    const catalog = mocked(async (input, init) => new Response(new Request(input, init).url));
    await expect(catalog.fetch('/', { body: 'with a GET', fallback: 'spare' })).rejects.toThrow(TypeError);
    expect(catalog.stats()).toMatchObject({ ignored: 1, failures: 0 });
  });

  test('that is slow gets the read timeout', async () => {
    const catalog = mocked(() => new Promise(() => {}), { timeout: { read: '20ms' } });
    await expect(catalog.fetch('/')).rejects.toMatchObject({ phase: 'read' });
  });

  test('sees the default headers', async () => {
    const echo = async (_, { headers }) => new Response(headers.get('x-key'));
    expect(await (await mocked(echo, { headers: { 'X-Key': 'a' } }).fetch('/')).text()).toBe('a');
  });
});

test("httpDependencies sends through the application's global dispatcher", async () => {
  const [{ origin, requests }, before, mock] = [await mirrorUpstream(), getGlobalDispatcher(), new MockAgent()];
  mock.disableNetConnect();
  mock.get(origin).intercept({ path: '/' }).reply(200, 'mock');
  setGlobalDispatcher(mock);
  onTestFinished(() => setGlobalDispatcher(before));
  const all = manyHosts();
  expect(await (await all.fetch(origin)).text()).toBe('mock');
  expect([all.stats().successes, requests]).toEqual([1, []]);
});

test.each([(origin) => client(origin), () => manyHosts()])(
  'a Request may stand in for the options: %#',
  async (make) => {
    const { origin } = await mirrorUpstream();
    const incoming = new Request('http://front/', { method: 'PUT', body: 'a', headers: { 'x-a': 'b' } });
    const seen = await seenBy(make(origin).fetch(`${origin}/back`, incoming));
    expect(seen).toMatchObject({ url: '/back', method: 'PUT', body: 'a', headers: { 'x-a': 'b' } });
  },
);

test("another library's Request is an error, and no relative URL", async () => {
  const upstream = await mirrorUpstream();
  await expect(client(upstream.origin).fetch({ url: upstream.origin })).rejects.toThrow("another library's Request");
  expect(upstream.connections).toBe(0);
});
