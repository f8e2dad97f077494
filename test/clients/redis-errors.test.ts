import { Redis } from 'ioredis';
import { createClient } from 'redis';
import { describe, expect, onTestFinished, test } from 'vitest';
import { checksOf, expectIgnored as expectIgnoredLive } from '../support/client-errors.ts';
import { redisServer } from '../support/fleets.ts';
import { freePort } from '../support/servers.ts';

const { expectIgnored, expectOutage } = checksOf('redis');

/** Each connects, and gives the client and a way to send any command. */
async function ioredis({ url }) {
  const client = new Redis(url, { lazyConnect: true, enableOfflineQueue: false }).on('error', () => {});
  onTestFinished(() => client.disconnect());
  await client.connect();
  return { client, send: (...words) => client.call(...words) };
}

async function nodeRedis({ url }) {
  const client = createClient({ url, disableOfflineQueue: true }).on('error', () => {});
  onTestFinished(() => client.destroy());
  await client.connect();
  return { client, send: (...words) => client.sendCommand(words) };
}

describe.each([
  ['ioredis', ioredis],
  ['node-redis', nodeRedis],
])('%s', (_, connect) => {
  test("a script's own error is no outage", async () => {
    const { send } = await connect(await redisServer());
    await expectIgnoredLive(() => send('EVAL', "return redis.error_reply('sold out')", '0'), 'invalid');
  });

  test.each([
    ['LPUSH name a', 'invalid'],
    ['INCR name', 'invalid'],
    ['GET', 'invalid'],
    ['NOTHING', 'invalid'],
    ['EVALSHA ffffffffffffffffffffffffffffffffffffffff 0', 'invalid'],
    ["EVAL return(redis.call('LPUSH','name','a')) 0", 'invalid'],
    ['XGROUP CREATE stream group $', 'conflict'],
    ['FLUSHALL', 'forbidden'],
    ['AUTH nobody wrong', 'unauthenticated'],
  ])('%s is no outage', async (command, kind) => {
    const server = await redisServer();
    await server.admin.set('name', 'text');
    await server.admin.xgroup('CREATE', 'stream', 'group', '$', 'MKSTREAM');
    await server.admin.acl('SETUSER', 'default', '-flushall');
    const { send } = await connect(server);
    await expectIgnored(() => send(...command.split(' ')), kind);
  });

  test('a transaction with a bad command is no outage', async () => {
    const { client } = await connect(await redisServer());
    const inLog = client instanceof Redis ? 'failure' : 'ignored';
    await expectIgnored(() => client.multi().del([]).exec(), 'invalid', inLog);
  });

  const toReplica = async (admin) => admin.replicaof('127.0.0.1', await freePort());
  const cutOff = (admin) => admin.config('SET', 'replica-serve-stale-data', 'no').then(() => toReplica(admin));

  test.each([
    ['READONLY', toReplica],
    ['MASTERDOWN', (admin) => admin.config('SET', 'replica-read-only', 'no').then(() => cutOff(admin))],
    ['OOM', (admin) => admin.config('SET', 'maxmemory', '1')],
    ['NOREPLICAS', (admin) => admin.config('SET', 'min-replicas-to-write', '1')],
  ])('%s opens the breaker, also from a script or a transaction', async (prefix, sicken) => {
    const server = await redisServer();
    const { client, send } = await connect(server);
    await sicken(server.admin);
    expect((await expectOutage(() => send('SET', 'a', 'b'))).cause.message).toContain(prefix);
    await expectOutage(() => send('EVAL', "return redis.call('SET', 'a', 'b')", '0'));
    await expectOutage(() => client.multi().set('a', 'b').exec());
  });

  test('a server that is down opens the breaker', async () => {
    const server = await redisServer();
    const { send } = await connect(server);
    await server.kill();
    await expectOutage(() => send('GET', 'a'));
  });
});

test("node-redis's own errors for a transaction and for a bad argument are no outage", async () => {
  const server = await redisServer();
  const { client } = await nodeRedis(server);
  await expectIgnored(() => client.multi().set('a', 'text').incr('a').exec(), 'invalid', 'failure');
  await expectIgnored(() => client.set('a', { an: 'object' }), 'invalid');
  await expectIgnored(
    async () => {
      await client.watch('a');
      await server.admin.set('a', 'changed');
      await client.multi().set('a', 'mine').exec();
    },
    'contention',
    'failure',
  );
});
