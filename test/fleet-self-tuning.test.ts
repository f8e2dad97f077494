import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { dependency } from '../src/index.ts';
import { fail } from './support/calls.ts';
import { fleetOf, hear, reach, redisServer, SELF_TUNING, traffic, warnings } from './support/fleets.ts';
import { eventually } from './support/servers.ts';

const ok = () => 'ok';

test('a fleet of 50 sends under a third of the probes that 50 lone instances do, and has one incident each', async ({
  annotate,
}) => {
  const redis = await redisServer();
  const shared = await fleetOf(50, redis, { ...SELF_TUNING, interval: '1s' });
  const lone = shared.map(() => dependency('catalog', { timeout: { total: '20s' } }));
  const all = [...shared, ...lone];
  const probes = { shared: 0, lone: 0 };
  let isUp = true;
  const work = (dep) => {
    if (isUp) return 'ok';
    if (dep.state !== 'closed') probes[lone.includes(dep) ? 'lone' : 'shared']++;
    return fail();
  };
  traffic(all, work, 50);
  await sleep(1000);
  isUp = false;
  await sleep(20_000);
  isUp = true;
  const startMs = performance.now();
  const backMs = (some) => reach(some, 'closed').then(() => Math.round(performance.now() - startMs));
  const [sharedMs, loneMs] = await Promise.all([shared, lone].map(backMs));
  await annotate(`probes: ${probes.shared} shared, ${probes.lone} lone; all closed after ${sharedMs} and ${loneMs} ms`);

  expect(probes.shared).toBeGreaterThan(0);
  expect(probes.shared).toBeLessThan(probes.lone / 3);
  expect(sharedMs).toBeLessThan(loneMs + 2000);
  expect(shared.map((dep) => dep.stats().incidents.length)).toEqual(Array(50).fill(1));
});

test('two of four that are cut off open the fleet, and the other two lose no call', async () => {
  const redis = await redisServer();
  const all = await fleetOf(4, redis, { ...SELF_TUNING, interval: 100 });
  const [cutOff, healthy] = [all.slice(0, 2), all.slice(2)];
  traffic(healthy, ok);
  traffic(cutOff, fail);
  await eventually(async () => expect(await redis.agreement()).toMatchObject({ split: true }));
  await sleep(2000);
  expect(all.map((dep) => dep.stats().incidents.length)).toEqual([1, 1, 0, 0]);
  expect(await redis.agreement()).toMatchObject({ state: 'open' });
});

test.each([
  ['frozen', (redis) => redis.signal('SIGSTOP')],
  ['killed', (redis) => redis.kill()],
])(
  'with Redis %s, no healthy call fails or waits, and an outage still opens and closes each breaker',
  async (_, spoil) => {
    warnings();
    const redis = await redisServer();
    const all = await fleetOf(5, redis, { ...SELF_TUNING, timeout: 500 });
    await spoil(redis);
    do {
      // A call that waited for Redis would lose this race.
      const answers = Promise.all(all.map((dep) => dep.call(ok)));
      expect(await Promise.race([answers, sleep(0)])).toEqual(Array(5).fill('ok'));
      await sleep(5);
    } while (all.some((dep) => dep.stats().fleet.connected));

    let work = fail;
    traffic(all, () => work());
    await eventually(() => expect(all.map((dep) => dep.stats().trips)).toEqual(Array(5).fill(1)));
    work = ok;
    await reach(all, 'closed');
  },
);

test('if Redis dies in an outage, the instances that were waiting for the turn recover by themselves', async () => {
  warnings();
  const redis = await redisServer();
  const all = await fleetOf(5, redis, SELF_TUNING);
  let work = fail;
  traffic(all, () => work());
  await eventually(async () => expect((await redis.agreement()).failedRounds).toBeGreaterThan(1));
  await redis.kill();
  await hear(all, { connected: false });
  work = ok;
  await reach(all, 'closed');
  expect(all.map((dep) => dep.stats().incidents.length)).toEqual(Array(5).fill(1));
});
