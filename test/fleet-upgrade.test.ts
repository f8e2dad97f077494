// The first release's own code shares a fleet with today's, as it does during a deploy.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { fail } from './support/calls.ts';
import { fleetOf, hear, join, reach, redisServer, SELF_TUNING, traffic, trip, warnings } from './support/fleets.ts';
import { firstRelease } from './support/released.ts';
import { eventually } from './support/servers.ts';

const released = firstRelease();
const OLD = { library: released, cooldown: 100 };
const ok = () => 'ok';
const opened = (dep) => eventually(() => expect(dep.transitions[0]).toMatch(/open: fleet$/));

test('old instances open a new one, whose probes close them', async () => {
  const heard = warnings();
  const redis = await redisServer();
  const old = await fleetOf(2, redis, OLD);
  await trip(old);
  const fresh = await join(redis, SELF_TUNING);
  await opened(fresh);
  traffic([fresh], ok);
  await reach([...old, fresh], 'closed');
  expect([old.map((dep) => dep.transitions.at(-1)), heard]).toEqual([['closed: fleet', 'closed: fleet'], []]);
});

test('new instances open an old one, which reads what they add, and whose probes close them', async () => {
  const heard = warnings();
  const redis = await redisServer();
  const fresh = await fleetOf(2, redis, SELF_TUNING);
  await Promise.allSettled(fresh.flatMap((dep) => Array.from({ length: 10 }, () => dep.call(fail))));
  await eventually(async () => expect(await redis.agreement()).toHaveProperty('learned.outage'));
  const old = await join(redis, OLD);
  await opened(old);
  traffic([old], ok);
  await reach([...fresh, old], 'closed');
  expect([fresh.map((dep) => dep.transitions.at(-1)), heard]).toEqual([['closed: fleet', 'closed: fleet'], []]);
});

test('old and new instances take turns through an outage, and each opens and closes once', async () => {
  const heard = warnings();
  const redis = await redisServer();
  const old = { ...OLD, breaker: { cooldown: { initial: 100, max: 200 } } };
  const all = await Promise.all([old, old, SELF_TUNING, SELF_TUNING].map((options) => join(redis, options)));
  await hear(all, { instances: 4 });
  let work = fail;
  traffic(all, () => work());
  const writers = new Set();
  await eventually(async () => {
    const { id, failedRounds } = await redis.agreement();
    if (failedRounds > 0) writers.add(id.split('.')[0]);
    expect(writers.size).toBeGreaterThanOrEqual(3);
  });
  work = ok;
  await reach(all, 'closed');
  await hear(all, { votes: 0 });
  expect(all.map((dep) => dep.transitions.filter((each) => each.startsWith('closed')).length)).toEqual([1, 1, 1, 1]);
  expect(heard).toEqual([]);
});

test('old instances that are cut off leave new, healthy ones closed', async () => {
  const heard = warnings();
  const redis = await redisServer();
  const all = await Promise.all(
    [OLD, OLD, SELF_TUNING, SELF_TUNING].map((each) => join(redis, { ...each, interval: 100 })),
  );
  traffic(all.slice(2), ok);
  traffic(all.slice(0, 2), fail);
  await eventually(async () => expect(await redis.agreement()).toMatchObject({ split: true }));
  await sleep(1500);
  expect(all.flatMap((dep) => dep.transitions).filter((each) => each.startsWith('closed'))).toEqual([]);
  expect([all[2].transitions, all[3].transitions, heard]).toEqual([[], [], []]);
});
