import KeyvRedis from '@keyv/redis';
import Keyv from 'keyv';
import { expect, onTestFinished, test } from 'vitest';
import { stale } from '../src/index.ts';
import { upstreamOf } from './support/outboxes.ts';
import { eventually, freePort, program } from './support/servers.ts';
import { client } from './support/sockets.ts';

test('instances share a stale cache through Keyv and Redis, and a frozen Redis delays no live call', async () => {
  const port = await freePort();
  const redis = await program('redis-server', ['--port', String(port), '--bind', '127.0.0.1', '--save', '']);
  const upstream = await upstreamOf(({ url }) => ({ url }));
  const stores = [0, 1].map(() => new Keyv(new KeyvRedis(`redis://127.0.0.1:${port}`)).on('error', () => {}));
  const [first, second] = stores.map((store) =>
    client(upstream.origin).operation(
      'item',
      async ({ fetch }, id) => ({ ...(await (await fetch(`/${id}`)).json()), at: new Date(0) }),
      { fallback: stale({ maxAge: '1m', scope: 'shared', store, else: null }) },
    ),
  );
  onTestFinished(() => Promise.all(stores.map(({ store }) => store.disconnect(true))));
  for (const store of stores) await eventually(async () => expect(await store.set('ready', 1)).toBe(true));

  await Promise.all([first('a'), first('b')]);
  await upstream.fail(404);
  await first('b');
  await upstream.fail(503);
  const shared = {
    source: 'stale',
    value: { url: '/a', at: new Date(0) },
    ageMs: expect.toSatisfy((ms) => ms < 60_000),
  };
  await eventually(async () => expect([await second.sourced('a'), await second('b')]).toMatchObject([shared, null]));
  const [key] = await stores[0].store.client.keys('*switchgear:stale:*');
  expect(await stores[0].store.client.pTTL(key)).toSatisfy((ms) => ms > 0 && ms <= 60_000);

  redis.kill('SIGSTOP');
  expect(await first.sourced('a')).toMatchObject({ source: 'default', cause: { status: 503 } });
  await upstream.recover();
  expect((await first.sourced('c')).source).toBe('live');
  redis.kill('SIGCONT');
});

test("one instance's DELETE drops what another has cached, for every user", async () => {
  const port = await freePort();
  await program('redis-server', ['--port', String(port), '--bind', '127.0.0.1', '--save', '']);
  const upstream = await upstreamOf(({ url }) => url);
  const stores = [0, 1].map(() => new Keyv(new KeyvRedis(`redis://127.0.0.1:${port}`)).on('error', () => {}));
  onTestFinished(() => Promise.all(stores.map(({ store }) => store.disconnect(true))));
  for (const store of stores) await eventually(async () => expect(await store.set('ready', 1)).toBe(true));
  const [reader, deleter] = stores.map((store) => {
    const catalog = client(upstream.origin, { breaker: { minCalls: 1000 } });
    const fallback = stale({ maxAge: '1m', scope: (user) => user, key: (_, id) => id, store, else: null });
    return {
      catalog,
      item: catalog.operation('item', async ({ fetch }, _, id) => (await fetch(`/items/${id}`)).json(), { fallback }),
    };
  });

  await Promise.all([reader.item('alice', 1), reader.item('bob', 1), reader.item('bob', 2)]);
  await (await deleter.catalog.fetch('/items/1', { method: 'DELETE' })).text();
  await upstream.fail(503);
  const served = () => Promise.all([reader.item('alice', 1), reader.item('bob', 1), reader.item('bob', 2)]);
  await eventually(async () => expect(await served()).toEqual([null, null, '/items/2']));
  expect((await stores[0].store.client.keys('*')).join()).not.toMatch(/alice|items/);
});
