// What only PostgreSQL has: schemas, poolers, and writers that work side by side.
import { chmodSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { postgresOutbox } from '../src/outbox/postgres.ts';
import { rejection, watch } from './support/calls.ts';
import { switchgear } from './support/command.ts';
import { bothStores, numbers, open, service, settlesTo, states, upstreamOf } from './support/outboxes.ts';
import { scratchFolder } from './support/scratch.ts';
import { eventually, freePort, program, sql } from './support/servers.ts';
import { throughProxy } from './support/sockets.ts';

const { server } = bothStores();
const queueing = (outbox, options) => service('http://127.0.0.1:1', outbox, { options: { force: 'open' }, ...options });

/** A new database behind PgBouncer in transaction mode, which drops `options`, and has one connection for all its clients. */
async function behindPgBouncer() {
  const url = new URL(await server().newDatabase());
  const [folder, port] = [scratchFolder(), await freePort()];
  chmodSync(folder, 0o755);
  writeFileSync(
    join(folder, 'pgbouncer.ini'),
    `[databases]\n* = host=127.0.0.1 port=${url.port} user=test\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${port}
unix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 1\nignore_startup_parameters = options\n`,
  );
  // PgBouncer refuses to run as root.
  await program('/usr/sbin/pgbouncer', ['pgbouncer.ini'], {
    cwd: folder,
    ...(process.getuid() === 0 && { uid: 65534, gid: 65534 }),
  });
  url.port = port;
  await eventually(() => sql(url.href, 'SELECT 1'));
  return url.href;
}

test('behind PgBouncer, the schema option keeps two services apart, whatever another client sets', async () => {
  const url = await behindPgBouncer();
  const odd = 'Shop "?" $1 NOW_MS';
  const [shop, mail] = [odd, 'mail'].map((schema) => open(url, { schema }));
  const queued = queueing(shop, { orderingKey: () => 'a' });
  await queued.charge('shop');
  await sql(url, 'SET search_path = mail');
  const upstream = await upstreamOf();
  await upstream.fail('down');
  await service(upstream.origin, mail).charge('mail');
  await upstream.recover();
  await settlesTo(mail, []);
  expect([upstream.bodies(), await states(shop)]).toEqual([['mail'], ['waiting']]);
  expect((await switchgear('outbox', 'list', url, '--schema', odd)).out).toContain('waiting');
});

test.each(['options=-csearch_path%3Dshop', 'options=-c%20search_path%3D%22shop%22,public', 'schema=shop'])(
  "a URL with %s that didn't take is refused, and no table is made",
  async (parameter) => {
    const url = await behindPgBouncer();
    await sql(url, 'CREATE SCHEMA shop');
    expect(await rejection(queueing(open(`${url}?${parameter}`)).charge(1))).toMatchObject({
      code: 'NOT_QUEUED',
      message: expect.stringMatching(/asks for the schema shop, but its session uses public.*\{ schema: 'shop' \}/),
    });
    expect(await sql(url, "SELECT 1 FROM pg_tables WHERE tablename LIKE 'switchgear%'")).toEqual([]);
  },
);

test('a schema that PostgreSQL would cut short, or that is in the wrong place, is refused', () => {
  for (const schema of ['', 'x'.repeat(64), 7])
    expect(() => postgresOutbox('postgres://db', { schema })).toThrow('schema is');
  expect(() => postgresOutbox({ host: 'db', schema: 'shop' })).toThrow('second argument');
});

test('a write that stalls in mid-transaction holds up its own ordering key, and no other', async () => {
  const url = await server().newDatabase();
  const held = [];
  const stalling = await throughProxy(url, (chunk, client) =>
    held.length > 0 || chunk.includes('INSERT 0 1') ? held.push(() => client.write(chunk)) : client.write(chunk),
  );
  const patient = { timeout: '60s' };
  const direct = open(url, patient);
  await direct.list();
  const [first, same, other] = [open(stalling, patient), open(url, patient), direct].map((outbox) =>
    queueing(outbox, { orderingKey: (key) => key }),
  );
  const stalled = first.charge('a');
  await eventually(() => expect(held.length).toBeGreaterThan(0));
  const behind = watch(same.charge('a'));
  await eventually(async () => expect(await sql(url, 'SELECT 1 FROM pg_locks WHERE NOT granted')).toHaveLength(1));
  expect([(await other.charge('b')).queued, behind.settled]).toEqual([true, false]);

  const releasing = setInterval(() => held.splice(0).map((pass) => pass()), 5);
  await stalled;
  await eventually(async () =>
    expect((await direct.list({ orderingKey: 'a' })).map(({ state }) => state)).toEqual(['waiting', 'behind']),
  );
  await first.payments.close();
  setTimeout(() => clearInterval(releasing), 5000).unref();
});

test('writers that work side by side keep the count, the limit and each line right', async () => {
  const url = await server().newDatabase();
  const writers = numbers(4).map(() =>
    queueing(open(url, { maxWrites: 150, timeout: '30s' }), { orderingKey: (n) => n % 20 }),
  );
  const results = await Promise.allSettled(writers.flatMap(({ charge }) => numbers(60).map((n) => charge(n))));
  expect(results.flatMap(({ reason }) => reason?.reason ?? [])).toEqual(Array(90).fill('full'));
  const outbox = open(url);
  const firsts = await outbox.list({ state: 'waiting' });
  expect([
    (await outbox.backlog())[0].pending,
    firsts.length,
    new Set(firsts.map((each) => each.orderingKey)).size,
  ]).toEqual([150, 20, 20]);
});
