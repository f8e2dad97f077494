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
