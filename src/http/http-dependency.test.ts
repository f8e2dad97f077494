// The main paths through HTTP, over real sockets. The tests that need exact timing are in test/.
import { get } from 'node:http';
import axios from 'axios';
import { request } from 'undici';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { guarded, rejection } from '../../test/support/calls.ts';
import { causeOf, client, routedUpstream, WAYS } from '../../test/support/sockets.ts';
import { stale } from '../index.ts';
import { faultyUpstream } from '../testing/index.ts';

async function upstreamOf(handler) {
  const upstream = await faultyUpstream(handler);
  onTestFinished(() => upstream.close());
  return upstream;
}

describe.each(WAYS)('%s', (_, send) => {
  test('is judged by its status and its body, and frees its slot', async () => {
    const dep = client((await routedUpstream()).origin);
    for (const path of ['/ok', '/status/404', '/status/503']) await (await send(dep, path)).text();
    await rejection(send(dep, '/reset').then((response) => response.text()));
    await expect
      .poll(() => dep.stats())
      .toMatchObject({ successes: 1, ignored: 1, failures: 2, bulkhead: { active: 0 } });
  });

  test('times out, closes its socket, and is then refused unsent', async () => {
    const upstream = await routedUpstream();
    const dep = client(upstream.origin, { timeout: { read: 100 }, breaker: { minCalls: 1 } });
    expect(causeOf(await rejection(send(dep, '/silent')))).toMatchObject({ code: 'TIMEOUT', phase: 'read' });
    expect(causeOf(await rejection(send(dep, '/ok'))).code).toBe('CIRCUIT_OPEN');
    await expect.poll(() => [upstream.sockets.size, upstream.requests]).toEqual([0, ['/silent']]);
  });
});

test.each([
  ['fetch', (url) => fetch(url)],
  ['undici', (url) => request(url)],
  ['node:http', (url) => new Promise((resolve) => get(url, resolve))],
  ['axios', (url) => axios.get(url, { proxy: false, validateStatus: () => true })],
  ['axios with no validateStatus', (url) => axios.get(url, { proxy: false, validateStatus: null })],
])('a 503 that plain work returns from %s has its status', async (_, send) => {
  const { origin } = await routedUpstream();
  expect(await guarded().dep.call(() => send(`${origin}/status/503`), { fallback: ({ status }) => status })).toBe(503);
});

test('a retry that finds its key in progress is not passed on as a refusal', async () => {
  const statuses = [504, 409, 409, 409];
  const upstream = await upstreamOf(() => Response.json({}, { status: statuses.shift() }));
  const dep = client(upstream.origin, { retry: { backoff: { initial: 5 } } });
  const charge = () =>
    dep.fetch('/', { method: 'POST', idempotent: true, fallback: (cause) => ({ status: cause.status }) });
  expect([(await charge()).status, (await charge()).status, statuses]).toEqual([504, 409, []]);
});

describe('a cached read', () => {
  async function cached(paths) {
    const redirects = new Map();
    const upstream = await upstreamOf(({ url }) =>
      redirects.has(url) ? new Response(null, { status: 302, headers: { location: redirects.get(url) } }) : url,
    );
    const dep = client(upstream.origin, { breaker: { minCalls: 1000 } });
    const fallback = stale({ maxAge: '1m', scope: 'shared', else: null });
    const item = dep.operation('item', async ({ fetch }, path) => (await fetch(path, { deadline: '5s' })).json(), {
      fallback,
    });
    await Promise.all(paths.map((path) => item(path)));
    const inOutage = () => upstream.fail(503).then(() => Promise.all(paths.map((path) => item(path))));
    return { upstream, dep, item, inOutage, redirects };
  }

  test.each([401, 403])('is not served after a %i', async (status) => {
    const { upstream, item, inOutage } = await cached(['/a', '/b']);
    await upstream.fail(status);
    await item('/a');
    expect(await inOutage()).toEqual([null, '/b']);
  });

  test.each([
    ['/login?next=/a', null],
    ['/maintenance.html', '/a'],
  ])('that is redirected to %s keeps no page, and is then answered by %s', async (location, expected) => {
    const { item, inOutage, redirects } = await cached(['/a']);
    redirects.set('/a', location);
    await item('/a');
    expect(await inOutage()).toEqual([expected]);
  });

  test("is not served after the service's own DELETE of its path, or of one above it", async () => {
    const { upstream, dep, inOutage } = await cached(['/items/1?full', '/items/1/price', '/items/10', '/items/2']);
    await (await dep.fetch('/items/1?force', { method: 'DELETE' })).text();
    await upstream.fail(403);
    await (await dep.fetch('/items/2', { method: 'DELETE' })).text();
    expect(await inOutage()).toEqual([null, null, '/items/10', '/items/2']);
  });
});

test("a request inside other work keeps to its own operation's timeouts", async () => {
  const operations = { peek: { timeout: { total: '50ms' } } };
  const dep = client((await routedUpstream()).origin, { operations });
  const peek = dep.call(({ fetch }) => fetch('/slow/2000', { operation: 'peek' }));
  await expect(peek).rejects.toThrow('timed out after 50ms');
});

test('request after request is answered under fake timers', async () => {
  const dep = client((await routedUpstream()).origin);
  await (await dep.fetch('/ok')).text();
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  for (const [, send] of WAYS) expect(await (await send(dep, '/ok')).text()).toBe('ok');
});

test("a stream of several responses' bodies fails at one that is a 503, and gives none of it", async () => {
  const dep = client((await routedUpstream()).origin);
  const items = [];
  const parts = dep.stream(async function* ({ fetch }) {
    for (const path of ['/ok', '/status/503', '/ok']) yield* (await fetch(path)).body;
  });
  const read = async () => {
    for await (const item of parts) items.push(Buffer.from(item).toString());
  };
  await expect(read()).rejects.toMatchObject({ code: 'UPSTREAM_FAILED', status: 503 });
  expect([items, dep.stats().failures]).toEqual([['ok'], 1]);
});
