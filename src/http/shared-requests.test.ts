import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { rejection } from '../../test/support/calls.ts';
import { client, listen } from '../../test/support/sockets.ts';

/** An upstream that holds its answer to /token until it is let go, and answers all else at once. */
async function tokenServer(options) {
  let letGo;
  const released = new Promise((resolve) => (letGo = resolve));
  const upstream = await listen(
    createServer(async ({ url }, response) => {
      if (url === '/token' || url === '/moved') await released;
      response.writeHead(url === '/moved' ? 307 : 200, { location: '/token' }).end(url);
    }),
  );
  return { upstream, letGo, dep: client(upstream.origin, options) };
}

const POST = { method: 'POST' };
const read = async (response) => (await response).text();
const TOKEN_FETCHES = Object.entries({
  fetch: (dep) => read(dep.fetch('/token', POST)),
  request: async (dep) => (await dep.request({ path: '/token', ...POST })).body.text(),
  dispatcher: (dep) => read(fetch(`${dep.origin}/token`, { ...POST, dispatcher: dep.dispatcher })),
  'fetch with a deadline': (dep) => read(dep.fetch('/token', { ...POST, deadline: '5s' })),
  'an operation': (dep) => dep.operation('token', ({ fetch }) => read(fetch('/token', POST)))(),
  'a redirect': (dep) => read(dep.fetch('/moved', POST)),
  'two requests': (dep) => read(dep.fetch('/token', POST)).then((token) => read(dep.fetch('/keys')).then(() => token)),
});

/** An operation whose first call starts the token fetch that all of them await. */
function withSharedToken(dep, fetchToken) {
  let token;
  return dep.operation('item', async ({ fetch }) => {
    token ??= fetchToken(dep, fetch);
    return (await token) + (await read(fetch('/item')));
  });
}

describe.each([
  ['cancels', () => ({ signal: AbortSignal.timeout(100) })],
  ['hits its deadline', () => ({ deadline: 100 })],
])('when the caller who began a shared token fetch %s', (_, limits) => {
  test.each(TOKEN_FETCHES)('the others get their token through %s', async (_, fetchToken) => {
    const { dep, letGo } = await tokenServer();
    const item = withSharedToken(dep, fetchToken);
    const first = rejection(item.with(limits())());
    const others = Promise.all(Array.from({ length: 20 }, () => item()));
    await first;
    letGo();
    expect(await others).toEqual(Array(20).fill('/token/item'));
    await expect.poll(() => dep.stats()).toMatchObject({ state: 'closed', failures: 0, bulkhead: { active: 0 } });
  });

  test("the breaker stays closed even if the token came through that call's own fetch", async () => {
    const { dep } = await tokenServer();
    const item = withSharedToken(dep, (_, fetch) => read(fetch('/token')));
    await Promise.all([item.with(limits())(), ...Array.from({ length: 20 }, () => item())].map(rejection));
    expect(dep.stats()).toMatchObject({ state: 'closed', failures: 0 });
  });

  test('its own work starts no write afterwards', async () => {
    const { dep, letGo, upstream } = await tokenServer();
    let late;
    const work = () => (late = read(dep.fetch('/token')).then(() => dep.fetch('/charge', POST)));
    await rejection(dep.call(work, limits()));
    letGo();
    await rejection(late);
    expect(upstream.requests).toEqual(['/token']);
  });
});

test.each([
  ['read', { read: 500 }],
  ['total', { total: 500 }],
])('a request that outlives its call still keeps to the %s timeout, and then holds nothing', async (phase, timeout) => {
  const { dep, upstream } = await tokenServer({ timeout });
  let token;
  await rejection(dep.call(() => (token = dep.fetch('/token')), { deadline: 50 }));
  expect(await rejection(token)).toMatchObject({ code: 'TIMEOUT', phase });
  await expect.poll(() => [upstream.sockets.size, dep.stats().bulkhead.active]).toEqual([0, 0]);
  await dep.close();
});

test('close() waits for a request that outlives its call', async () => {
  const { dep, letGo } = await tokenServer();
  let token;
  await rejection(dep.call(() => (token = read(dep.fetch('/token'))), { deadline: 50 }));
  const closed = dep.close().then(() => 'closed');
  expect(await Promise.race([closed, sleep(50, 'open')])).toBe('open');
  letGo();
  expect([await token, await closed]).toEqual(['/token', 'closed']);
});
