import { readFileSync } from 'node:fs';
import { inspect } from 'node:util';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parseDuration } from '../src/config/duration.ts';
import { Connection } from '../src/fleet/connection.ts';
import { FLEET_DEFAULTS, resolveFleet } from '../src/fleet/options.ts';
import { SCRIPT } from '../src/fleet/script.ts';
import { FleetStore } from '../src/fleet/store.ts';
import {
  fleetOf,
  hear,
  INSTANCES,
  join,
  reach,
  redisServer,
  STATE,
  synced,
  traffic,
  trip,
  VOTES,
  warnings,
} from './support/fleets.ts';
import { scratchFile } from './support/scratch.ts';
import { eventually, freePort, program } from './support/servers.ts';

const ok = () => 'ok';

/** The fixture, as if it had been written `aheadMs` from now. */
function fixture(aheadMs = 0) {
  const text = readFileSync('test/fixtures/fleet-1.json', 'utf8');
  const shiftMs = Date.now() + aheadMs - JSON.parse(text).nowMs;
  return JSON.parse(text, (_, value) => (typeof value === 'number' && value > 1e12 ? value + shiftMs : value));
}

const write = (admin, agreement) => admin.hset(STATE, { v: 1, agreement: JSON.stringify(agreement) });
const opening = (changes) => ({ ...fixture()[STATE].agreement, atMs: Date.now(), ...changes });

describe('version 1 of the format', () => {
  test('is read', async () => {
    const { admin, url } = await redisServer();
    const stored = fixture();
    await admin.hset(STATE, { ...stored[STATE], agreement: JSON.stringify(stored[STATE].agreement) });
    for (const key of [INSTANCES, VOTES]) {
      for (const [id, untilMs] of Object.entries(stored[key])) await admin.zadd(key, untilMs, id);
    }
    const dep = await join({ url });
    expect(dep.stats().fleet).toEqual({ connected: true, instances: 3, votes: 1 });
    expect(dep.snapshot().breaker).toEqual({ state: 'half-open', failedRounds: 1, succeeded: 1 });
    await expect(dep.call(ok)).rejects.toMatchObject({ code: 'CIRCUIT_OPEN' });
    await write(admin, fixture().closed);
    await reach([dep], 'closed');
  });

  test('is written, with an expiry on every key', async () => {
    const redis = await redisServer();
    const dep = await join(redis, { quorum: 1, cooldown: 50 });
    const fields = async () => Object.keys((await redis.agreement()) ?? {}).sort();
    await trip([dep]);
    await synced(redis);
    await reach([dep], 'half-open');
    await dep.call(ok).catch(() => {});
    await eventually(async () => expect(await fields()).toEqual(Object.keys(fixture()[STATE].agreement).sort()));
    expect((await redis.admin.keys('*')).sort()).toEqual([INSTANCES, STATE, VOTES]);
    expect(await redis.admin.hget(STATE, 'v')).toBe('1');
    for (const key of [INSTANCES, STATE, VOTES]) expect(await redis.admin.pttl(key)).toBeGreaterThan(0);
    traffic([dep], ok);
    await eventually(async () => expect(await fields()).toEqual(Object.keys(fixture().closed).sort()));
  });
});

test('a recovery clears the votes, and Redis takes no vote or proposal from an instance that has yet to hear of it', async () => {
  const settings = resolveFleet({ url: (await redisServer()).url, name: 'shop', timeout: '10s' });
  const connection = new Connection(settings, SCRIPT);
  onTestFinished(() => connection.close());
  const [a, b] = ['a', 'b'].map((id) => new FleetStore(connection, settings, 'catalog', id));
  await Promise.all([a.exchange('member'), b.exchange('member')]);
  expect(await a.exchange('voter')).toMatchObject({ votes: 1 });

  const agreement = fixture().closed;
  expect(await b.exchange('member', agreement)).toMatchObject({ votes: 0, agreement });
  expect(await a.exchange('voter', opening())).toMatchObject({ votes: 0, agreement });
  expect(await a.exchange('voter')).toMatchObject({ votes: 1 });
});

describe('rubbish', () => {
  test.each([
    ['a state of the wrong type', (admin) => admin.set(STATE, 'x')],
    ['votes of the wrong type', (admin) => admin.lpush(VOTES, 'x')],
    ['a version that is none', (admin) => admin.hset(STATE, 'v', '1e99')],
    ['bytes that are no text', (admin) => admin.hset(STATE, 'agreement', Buffer.from([0xff, 0xfe, 0x1b]))],
    ['a megabyte', (admin) => admin.hset(STATE, 'agreement', 'x'.repeat(1e6))],
    ['an endless cooldown', (admin) => write(admin, opening({ cooldownMs: 1e300 }))],
    ['a negative count', (admin) => write(admin, opening({ failedRounds: -1 }))],
    ['a turn in the future', (admin) => write(admin, opening({ turn: { holder: 'x', atMs: 2 ** 50 } }))],
  ])('such as %s opens nothing, is reported once, and heals', async (_, spoil) => {
    const heard = warnings();
    const redis = await redisServer();
    const dep = await join(redis, { quorum: 1 });
    await spoil(redis.admin);
    await eventually(() => expect(heard).toEqual([expect.stringMatching(/^catalog: .* has been deleted/)]));
    await hear([dep], { connected: true });
    expect(dep.transitions).toEqual([]);
    await trip([dep]);
    await eventually(async () => expect(await redis.agreement()).toMatchObject({ state: 'open' }));
    expect(heard).toHaveLength(1);
  });

  test("that looks sound holds a breaker no longer than its own cooldown, and votes that never end don't count", async () => {
    const redis = await redisServer();
    await write(redis.admin, opening({ cooldownMs: 2 ** 31, failedRounds: 0, wantedAtMs: undefined, turn: undefined }));
    await redis.admin.zadd(VOTES, 'inf', 'a', 1e15, 'b');
    const dep = await join(redis, { cooldown: 100 });
    expect(dep.stats().fleet).toEqual({ connected: true, instances: 1, votes: 0 });
    traffic([dep], ok);
    await eventually(() => expect(dep.transitions.at(-1)).toBe('closed: probes-succeeded'));
  });

  test("from before Redis's clock jumped back an hour is written again at its true age", async () => {
    warnings();
    const redis = await redisServer();
    const all = await fleetOf(3, redis);
    await trip(all.slice(1));
    await reach(all, 'open');
    await synced(redis);
    const { atMs, ...rest } = await redis.agreement();
    await write(redis.admin, { ...rest, atMs: atMs + 3_600_000 });
    const near = expect.toSatisfy((ms) => Math.abs(ms - atMs) < 5000);
    await eventually(async () => expect(await redis.agreement()).toEqual({ ...rest, atMs: near }));
  });
});

test.each([
  [
    'read-only',
    /READONLY/,
    async (admin) => admin.replicaof('127.0.0.1', await freePort()),
    (admin) => admin.replicaof('NO', 'ONE'),
  ],
  [
    'out of memory',
    /OOM/,
    (admin) => admin.config('SET', 'maxmemory', 1),
    (admin) => admin.config('SET', 'maxmemory', 0),
  ],
  ['in a newer format', /version 2.*upgrade/, (admin) => admin.hset(STATE, 'v', 2), (admin) => admin.del(STATE)],
])('with Redis %s, an instance probes alone, warns once a spell, and rejoins', async (_, message, spoil, mend) => {
  const heard = warnings();
  const redis = await redisServer();
  await write(redis.admin, opening());
  const dep = await join(redis, { cooldown: 50 });
  await spoil(redis.admin);
  await hear([dep], { connected: false });
  await reach([dep], 'half-open');
  expect([await dep.call(ok), await dep.call(ok)]).toEqual(['ok', 'ok']);
  const errors = async () => (await redis.admin.info('commandstats')).match(/cmdstat_evalsha.*/)[0];
  for (let tries = 0; tries < 2; tries++) {
    const before = await errors();
    await eventually(async () => expect(await errors()).not.toBe(before));
  }
  expect(heard).toEqual([expect.stringMatching(message)]);
  expect(await redis.agreement()).toMatchObject({ state: 'open' });

  await mend(redis.admin);
  await hear([dep], { connected: true });
  await spoil(redis.admin);
  await eventually(() => expect(heard).toHaveLength(2));
});

describe('the connection', () => {
  test('to a frozen Redis holds up neither joining nor closing', async () => {
    const heard = warnings();
    const redis = await redisServer();
    const before = await join(redis, { timeout: 500 });
    await hear([before], { connected: true });
    redis.signal('SIGSTOP');
    const [during] = await Promise.all([join(redis, { timeout: 200 }), before.close()]);
    expect([during.stats().fleet.connected, await during.call(ok)]).toEqual([false, 'ok']);
    await eventually(() => expect(heard).toContainEqual(expect.stringContaining('no answer came within 200')));
    redis.signal('SIGCONT');
    await hear([during], { connected: true });
  });

  test('ends, and takes the instance out, when its last dependency closes', async () => {
    const redis = await redisServer();
    const dep = await join(redis);
    expect(await redis.admin.client('LIST')).toContain('name=switchgear');
    await dep.close();
    expect(await redis.admin.zcard(INSTANCES)).toBe(0);
    await eventually(async () => expect(await redis.admin.client('LIST')).not.toContain('name=switchgear'));
  });

  test('uses a password, and shows it to nobody, even if Redis repeats it', async () => {
    const heard = warnings();
    const locked = await redisServer('right/secret');
    const echoing = await redisServer(undefined, '--rename-command', 'AUTH', '');
    const at = ({ port }, password) => ({ url: `redis://:${password}@127.0.0.1:${port}` });
    const good = await join(at(locked, 'right%2Fsecret'));
    await join(at(locked, 'wrong-secret'));
    await join(at(echoing, 'secret'.repeat(30)), { redis: { protocol: 2 } });
    expect(good.stats().fleet.connected).toBe(true);
    expect(heard).toEqual([expect.stringContaining('WRONGPASS'), expect.stringContaining('unknown command')]);
    expect(inspect([heard, good.fleet, good.stats()], { depth: null })).not.toContain('secret');
  });

  test('finds the primary through Sentinel, past one that is down', async () => {
    const redis = await redisServer();
    const [port, down] = [await freePort(), await freePort()];
    const config = `port ${port}\nbind 127.0.0.1\nsentinel monitor main 127.0.0.1 ${redis.port} 1\n`;
    await program('redis-server', [scratchFile('sentinel.conf', config), '--sentinel']);
    warnings();
    const sentinels = [down, port].map((each) => ({ host: '127.0.0.1', port: each }));
    await hear([await join({}, { redis: { sentinels, name: 'main' } })], { connected: true, instances: 1 });
  });
});

test('the table of options has the real defaults', () => {
  const rows = [...readFileSync('docs/redis.md', 'utf8').matchAll(/^\| `([a-z]+)` \| `(\S+)` \|/gm)];
  const shown = rows.map(([, option, value]) => [option, Number(value) || parseDuration(value)]);
  expect(Object.fromEntries(shown)).toEqual(FLEET_DEFAULTS);
});
