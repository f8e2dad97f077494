import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, test } from 'vitest';
import { redisServer, synced } from './support/fleets.ts';
import { eventually, program } from './support/servers.ts';
import { listen } from './support/sockets.ts';

const HOUR_MS = 3_600_000;

async function instance(url, origin, skewMs) {
  const child = await program(
    process.execPath,
    ['--no-warnings', 'test/support/fleet-instance.mjs', url, origin, String(skewMs)],
    { stdio: ['ignore', 'inherit', 'inherit', 'ipc'] },
  );
  const [atStart] = await once(child, 'message');
  const ask = async (calls = 0, path = '/') => {
    child.send({ calls, path });
    return (await once(child, 'message'))[0];
  };
  return { child, atStart, ask };
}

const ask = (all, ...request) => Promise.all(all.map((each) => each.ask(...request)));
const report = (all, figures) => eventually(async () => expect(await ask(all)).toMatchObject(all.map(() => figures)));

test('six processes whose clocks are hours apart trip, probe and recover as one, and outlive Redis', async () => {
  const redis = await redisServer();
  const held = [];
  const upstream = await listen(
    createServer(({ url }, response) => {
      if (url === '/held') held.push(response);
      else response.writeHead(url === '/' ? 200 : 503).end();
    }),
  );
  const start = (hours) => instance(redis.url, upstream.origin, hours * HOUR_MS);
  const all = await Promise.all([0, 5, -5, 48, -48].map(start));
  await report(all, { connected: true, instances: 5 });

  // One badly connected instance opens nobody else.
  await all[0].ask(4, '/down');
  await report(all, { votes: 1 });
  await synced(redis);
  expect(await ask(all.slice(1), 1)).toMatchObject(Array(4).fill({ results: [200], transitions: [] }));

  // Three of five open the two that saw no failure, and one that starts later.
  await ask(all.slice(1, 3), 4, '/down');
  await report(all.slice(3), { transitions: expect.arrayContaining(['open: fleet']) });
  all.push(await start(-1));
  expect(all[5].atStart.transitions[0]).toMatch(/open: fleet$/);

  // All six are offered calls, and the upstream gets three.
  await report(all, { state: 'half-open' });
  const busy = new Map();
  const offer = async () => {
    for (const each of all.filter((one) => !busy.has(one))) {
      const answered = each.ask(5, '/held').then(() => busy.delete(each));
      busy.set(each, answered);
    }
    await synced(redis);
  };
  await eventually(() => offer().then(() => expect(held.length).toBeGreaterThan(0)));
  await offer();
  await offer();
  await eventually(() => expect(busy.size).toBe(1));
  expect(held).toHaveLength(3);
  for (const response of held) response.end();
  await Promise.all(busy.values());
  await report(all, { state: 'closed', votes: 0 });

  const served = async (figures) =>
    expect(await ask(all, 10)).toMatchObject(Array(6).fill({ results: Array(10).fill(200), ...figures }));
  const servedUntil = async (connected) => {
    for (let tries = 0; (await ask(all)).some((each) => each.connected !== connected); tries++) {
      expect(tries).toBeLessThan(2000);
      await served();
    }
    await served({ connected });
  };
  redis.signal('SIGSTOP');
  // These end while the instances still wait for Redis's answer, so they can't have waited for it themselves.
  await served({ connected: true });
  await servedUntil(false);

  // Alone, an instance opens, probes and closes by itself.
  expect(await all[1].ask(4, '/down')).toMatchObject({ state: expect.stringContaining('open') });
  await eventually(async () => expect(await all[1].ask(1)).toMatchObject({ state: 'closed', connected: false }));

  await redis.kill();
  await served({ connected: false });
  await redis.start();
  await servedUntil(true);
  await report(all, { instances: 6 });
  await ask(all.slice(3), 10, '/down');
  await report(all.slice(0, 3), { state: expect.stringContaining('open') });

  // A process with nothing else to do ends, whether Redis is up, frozen or gone.
  const ends = async ({ child }) => {
    child.disconnect();
    await eventually(() => expect(child.exitCode).toBe(0));
  };
  await ends(all[0]);
  redis.signal('SIGSTOP');
  await ends(all[1]);
  await redis.kill();
  await ends(all[2]);
});
