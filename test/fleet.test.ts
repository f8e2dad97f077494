import { describe, expect, onTestFinished, test } from 'vitest';
import { fail } from './support/calls.ts';
import { cable, fleetOf, hear, join, reach, redisServer, synced, traffic, trip, warnings } from './support/fleets.ts';
import { eventually } from './support/servers.ts';

const ok = () => 'ok';
const SHORT_TURNS = { cooldown: 100, options: { timeout: { total: 150 } } };
/** How long a turn to probe lasts under `SHORT_TURNS`: the total timeout and three intervals. */
const SHORT_TURN_MS = 150 + 3 * 40;

describe('the quorum', () => {
  test('of 2 among 3: one trip leaves the others closed, and two open all', async () => {
    const redis = await redisServer();
    const [a, b, c] = await fleetOf(3, redis, { quorum: 2 });
    await trip([a]);
    await hear([a, b, c], { votes: 1 });
    await synced(redis);
    expect([b.state, c.state]).toEqual(['closed', 'closed']);

    await trip([b]);
    await reach([c], 'open');
    await synced(redis);
    expect(c.transitions).toEqual(['open: fleet']);
    expect(c.stats().fleet).toEqual({ connected: true, instances: 3, votes: 2 });
    expect((await join(redis)).state).toBe('open');
  });

  test('is by default more than one instance of two', async () => {
    const redis = await redisServer();
    const [a, b] = await fleetOf(2, redis);
    await trip([a]);
    await hear([b], { votes: 1 });
    await synced(redis);
    expect(b.state).toBe('closed');
  });

  test('hears of a trip at once, and not at the next interval', async () => {
    const redis = await redisServer();
    const slow = await join(redis, { interval: '10s', quorum: 1 });
    const other = await join(redis);
    await trip([slow]);
    await eventually(() => expect(other.state).toBe('open'), 7000);
  });

  test("gets no vote from a forced, restored or shadow breaker, or from a key's", async () => {
    const redis = await redisServer();
    const [forced, restored, keyed, other] = await fleetOf(4, redis, { quorum: 1 });
    const shadow = await join(redis, { quorum: 1, options: { shadow: true } });
    forced.force('open');
    await Promise.all([trip([shadow]), trip([keyed], { key: 'eu' })]);
    restored.restore(shadow.snapshot());
    await synced(redis);
    expect([shadow.state, restored.state, keyed.stateOf('eu')]).toEqual(['open', 'open', 'open']);
    expect([other.state, other.stats().fleet]).toEqual(['closed', { connected: true, instances: 3, votes: 0 }]);

    forced.force('closed');
    await trip([other]);
    await reach([keyed], 'open');
    expect([forced.state, keyed.stateOf('us')]).toEqual(['closed', 'closed']);
    forced.release();
    await reach([forced], 'open');
  });

  test('follows the size of the fleet, as instances leave and die', async () => {
    warnings();
    const redis = await redisServer();
    const all = await fleetOf(6, redis, { timeout: 500 });
    const line = await cable(redis);
    const dying = await join(line, { timeout: 500 });
    await trip([dying]);
    await hear(all, { instances: 7, votes: 1 });
    await line.cut();
    await hear(all, { instances: 6, votes: 0 });

    await trip(all.slice(0, 2));
    await hear(all, { votes: 2 });
    expect(all[2].state).toBe('closed');
    await Promise.all([all[4].close(), all[5].fleet.close()]);
    expect(all[5].stats().fleet).toBeUndefined();
    await reach(all.slice(0, 4), 'open');
  });
});

describe('probes', () => {
  test('of 50 instances number 3 a round; a failed round backs all off, and a good one closes all', async () => {
    const redis = await redisServer();
    const all = await fleetOf(50, redis, { cooldown: 1000, interval: 150, breaker: { rampUp: '1m' } });
    await trip(all.slice(0, 24));
    await hear(all, { votes: 24 });
    expect(all[49].state).toBe('closed');
    await trip([all[24]]);
    await eventually(() =>
      expect(all.slice(25).map((dep) => dep.transitions[0])).toEqual(Array(25).fill('open: fleet')),
    );
    await synced(redis);

    const probes = [];
    onTestFinished(() => {
      for (const probe of probes) probe.resolve();
    });
    traffic(
      all,
      (dep) => dep.state === 'closed' || new Promise((resolve, reject) => probes.push({ dep, resolve, reject })),
    );
    const round = async (total) => {
      await eventually(() => expect(probes.length).toBeGreaterThanOrEqual(total));
      await reach(all, 'half-open');
      await synced(redis);
      expect(probes).toHaveLength(total);
    };
    await round(3);
    for (const { reject } of probes) reject(new Error('down'));
    await eventually(() => expect(all.filter((dep) => dep.snapshot().breaker.failedRounds === 1)).toHaveLength(50));
    expect(await redis.agreement()).toMatchObject({ cooldownMs: 2000, failedRounds: 1 });

    await round(6);
    expect(probes[3].dep).not.toBe(probes[0].dep);
    for (const { resolve } of probes) resolve();
    await reach(all, 'closed');
    await hear(all, { votes: 0 });
    await synced(redis);
    expect(all.filter((dep) => dep.transitions.at(-1) === 'closed: fleet')).toHaveLength(49);
    expect(all.filter((dep) => dep.snapshot().breaker.ramp)).toHaveLength(50);
  });

  test('pass from an instance that took the turn and died', async () => {
    warnings();
    const redis = await redisServer();
    const all = await fleetOf(2, redis, SHORT_TURNS);
    const line = await cable(redis);
    const dying = await join(line, SHORT_TURNS);
    await trip(all);
    await reach([dying], 'half-open');
    await expect(dying.call(ok)).rejects.toMatchObject({ code: 'CIRCUIT_OPEN' });
    await eventually(async () => expect((await redis.agreement()).turn).toBeDefined());
    await line.cut();
    traffic([all[0]], ok);
    await reach(all, 'closed');
  });

  test('close a quiet fleet in three calls, each to another instance', async () => {
    const redis = await redisServer();
    const all = await fleetOf(4, redis, SHORT_TURNS);
    await trip(all.slice(0, 2));
    await reach(all, 'half-open');
    await expect(all[0].call(ok)).rejects.toMatchObject({ code: 'CIRCUIT_OPEN' });
    // Any instance may probe once three turns have passed, by Redis's clock, since the first one asked.
    await eventually(async () => {
      const [{ wantedAtMs }, [seconds, micros]] = await Promise.all([redis.agreement(), redis.admin.time()]);
      expect(seconds * 1000 + Math.floor(micros / 1000) - wantedAtMs).toBeGreaterThanOrEqual(3 * SHORT_TURN_MS);
    });
    await synced(redis);
    for (const dep of all.slice(1)) {
      expect(await dep.call(ok)).toBe('ok');
      await synced(redis);
    }
    await reach(all, 'closed');
  });

  test('from a busy, badly connected instance fail one round and no more', async () => {
    const redis = await redisServer();
    const all = await fleetOf(3, redis, SHORT_TURNS);
    const [bad, good] = all;
    await trip([bad, good]);
    await reach(all, 'half-open');
    traffic([bad], fail);
    await eventually(() =>
      expect(bad.transitions.filter((each) => each === 'open: probe-failed').length).toBeGreaterThan(2),
    );
    expect(await redis.agreement()).toMatchObject({ failedRounds: 1 });
    traffic([good], ok);
    await reach(all.slice(1), 'closed');
    await hear(all, { votes: 1 });
  });

  test("keep to each instance's own settings during a deploy", async () => {
    const redis = await redisServer();
    const old = await fleetOf(2, redis, { cooldown: '2m', breaker: { probes: 5 } });
    const fresh = await join(redis, { cooldown: 100, breaker: { probes: 1 } });
    await trip(old);
    await reach([fresh], 'half-open');
    traffic([fresh], ok);
    await reach([...old, fresh], 'closed');
  });
});

describe('old state', () => {
  test('on an instance back from a partition reopens nobody, and is dropped', async () => {
    warnings();
    const redis = await redisServer();
    const all = await fleetOf(2, redis, { quorum: 1, cooldown: 100 });
    const line = await cable(redis);
    const away = await join(line, { quorum: 1 });
    await line.cut();
    await trip([away, all[0]]);
    await reach(all, 'half-open');
    traffic(all, ok);
    await reach(all, 'closed');
    const recovery = await redis.agreement();

    line.mend();
    await reach([away], 'closed');
    await synced(redis);
    expect([recovery.state, await redis.agreement()]).toEqual(['closed', recovery]);
  });

  test('in Redis does not reopen an instance that has recovered since', async () => {
    warnings();
    const redis = await redisServer();
    const line = await cable(redis);
    const [busy, idle] = await fleetOf(2, line, { cooldown: 100 });
    await trip([busy, idle]);
    await eventually(async () => expect(await redis.agreement()).toMatchObject({ state: 'open' }));
    await synced(redis);
    await line.cut();
    traffic([busy], ok);
    await reach([busy], 'closed');

    line.mend();
    await reach([idle], 'closed');
    expect(busy.transitions.at(-1)).toBe('closed: probes-succeeded');
  });

  test('is put back when Redis restarts empty in mid-outage, though the voters have gone', async () => {
    warnings();
    const redis = await redisServer();
    const [a, b, c] = await fleetOf(3, redis);
    await trip([a, b]);
    await reach([c], 'open');
    await Promise.all([a.close(), b.close()]);
    const { id } = await redis.agreement();
    await redis.kill();
    await redis.start();
    await eventually(async () => expect(await redis.agreement()).toMatchObject({ id, state: 'open' }));
    expect((await join(redis)).state).toBe('open');
  });

  test('keeps the first two back at an empty Redis from passing for the whole fleet', async () => {
    warnings();
    const redis = await redisServer();
    const line = await cable(redis);
    const late = await fleetOf(4, line);
    const bad = [await join(redis), await join(redis)];
    await trip(bad);
    await hear(bad, { instances: 6, votes: 2 });
    await line.cut();
    await redis.admin.flushall();
    await hear(bad, { instances: 2, votes: 2 });
    await synced(redis);
    line.mend();
    await hear(late, { connected: true, instances: 6 });
    expect(late.flatMap((dep) => dep.transitions)).toEqual([]);
  });
});
