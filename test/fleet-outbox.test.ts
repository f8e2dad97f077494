import { expect, test, vi } from 'vitest';
import { queue } from '../src/index.ts';
import { dueInMs } from '../src/outbox/store/claims.ts';
import { fleetOf, reach, redisServer, synced, trip } from './support/fleets.ts';
import { newFile, open } from './support/outboxes.ts';
import { eventually } from './support/servers.ts';

// The drain calls `dueInMs` each time that it looks for work.
vi.mock('../src/outbox/store/claims.ts', { spy: true });

test("an empty outbox takes no turn to probe, and a queued write is the fleet's probe", async () => {
  const redis = await redisServer();
  const outbox = open(newFile());
  const all = await fleetOf(2, redis, { cooldown: 500, breaker: { probes: 1 } });
  const sent = [];
  const charge = all[0].operation('charge', (_, amount) => sent.push(amount), {
    fallback: queue({ outbox, orderingKey: false }),
  });
  await trip(all);
  await synced(redis);
  await reach(all, 'half-open');
  // The start of a third look proves that two have finished. A request for the turn reaches Redis with the next sync.
  dueInMs.mockClear();
  await eventually(() => expect(dueInMs.mock.calls.length).toBeGreaterThanOrEqual(3));
  await synced(redis);
  expect(await redis.agreement()).toMatchObject({ state: 'open' });
  expect(await redis.agreement()).not.toHaveProperty('turn');

  expect((await charge.sourced(5)).source).toBe('queued');
  await reach(all, 'closed');
  await eventually(() => expect(sent).toEqual([5]));
  await all[0].close();
});
