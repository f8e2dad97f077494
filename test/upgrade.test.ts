// The first release's own code writes these outboxes, caches and snapshots, and then shares them with today's.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { describe, expect, onTestFinished, test } from 'vitest';
import { httpDependency } from '../src/http/index.ts';
import { dependency, stale } from '../src/index.ts';
import { fakeClock } from '../src/testing/index.ts';
import { fail, rejection } from './support/calls.ts';
import { bothStores, numbers, open, post, service, settlesTo, states, upstreamOf } from './support/outboxes.ts';
import { firstRelease } from './support/released.ts';
import { eventually } from './support/servers.ts';
import { throughProxy } from './support/sockets.ts';

const released = firstRelease();
const byAccount = { orderingKey: ({ account }) => account };

function oldService(origin, place, options) {
  const make = place.startsWith('postgres:') ? released.postgresOutbox : released.sqliteOutbox;
  const outbox = make(place, { rate: 1000, backoff: { initial: 10, max: 40 }, timeout: '20s' });
  const payments = released.httpDependency('payments', { origin, timeout: { read: '5s', total: '5s' }, ...options });
  const charge = payments.operation('charge', post, { fallback: released.queue({ outbox, ...byAccount }) });
  const close = () => payments.close().then(() => outbox.close());
  onTestFinished(close);
  return { outbox, payments, charge, close };
}

/** Opens the outbox in a process that kills itself just before it would run a statement that holds `mark`. */
function crashWhileOpening(place, mark) {
  const isPostgres = place.startsWith('postgres:');
  const [driver, prototype, method] = isPostgres
    ? ['pg', 'Client.prototype', 'query']
    : ['better-sqlite3', 'prototype', 'prepare'];
  const kind = isPostgres ? 'postgres' : 'sqlite';
  const code = `import driver from '${driver}';
    import { ${kind}Outbox } from 'switchgear/${kind}';
    const original = driver.${prototype}.${method};
    driver.${prototype}.${method} = function (sql, ...rest) {
      if (sql.includes(${JSON.stringify(mark)})) process.kill(process.pid, 'SIGKILL');
      return original.call(this, sql, ...rest);
    };
    await ${kind}Outbox(${JSON.stringify(place)}).list();`;
  return rejection(promisify(execFile)(process.execPath, ['--input-type=module', '-e', code]));
}

const { stores, server } = bothStores();

describe.each(stores)("the first release's outbox on %s", (_, newPlace) => {
  test('is whole after a crash at any point of its migration, for either release', async () => {
    const place = await newPlace();
    const upstream = await upstreamOf();
    const writes = numbers(12).map((n) => ({ account: n % 3, n, at: new Date(n) }));
    const first = oldService(upstream.origin, place, { force: 'open' });
    for (const write of writes) await first.charge(write);
    const before = await first.outbox.list();
    await first.close();

    for (const mark of ['first_sent_after', 'ADD COLUMN minor', 'COMMIT']) {
      expect((await crashWhileOpening(place, mark)).signal).toBe('SIGKILL');
      const again = oldService(upstream.origin, place, { force: 'open' });
      expect(await again.outbox.list()).toEqual(before);
      await again.close();
    }
    const outbox = open(place);
    expect(await outbox.list()).toEqual(before);
    service(upstream.origin, outbox, byAccount);
    await settlesTo(outbox, []);
    expect(upstream.keys().sort()).toEqual(before.map(({ idempotencyKey }) => idempotencyKey).sort());
  });

  test('is shared by old and new processes, which deliver each write once and in order', async () => {
    const place = await newPlace();
    const upstream = await upstreamOf();
    const forced = { force: 'open' };
    const running = oldService(upstream.origin, place, forced);
    await running.charge({ account: 0, n: -1 });
    const fresh = numbers(2).map(() =>
      service(upstream.origin, open(place, { timeout: '20s' }), { ...byAccount, options: forced }),
    );
    await fresh[0].payments.backlog();
    // This one starts after the migration, as in a roll-back.
    const all = [running, ...fresh, oldService(upstream.origin, place, forced)];

    const produce = async (account) => {
      for (const n of numbers(24)) {
        if (account === 0 && n === 12) for (const { payments } of all) payments.configure({ force: undefined });
        await all[(n + account) % all.length].charge({ account, n });
      }
    };
    await Promise.all(numbers(8).map(produce));
    await settlesTo(open(place), []);
    for (const account of numbers(8)) {
      const arrived = upstream.bodies().filter((write) => write.account === account);
      expect(arrived.map(({ n }) => n)).toEqual([...(account === 0 ? [-1] : []), ...numbers(24)]);
    }
    await eventually(async () =>
      expect(await running.outbox.backlog()).toMatchObject([{ pending: 0, inDoubt: 0, dead: 0 }]),
    );
  });

  test('needs force to retry its ordered dead letters, since it kept no count of what overtook them', async () => {
    const place = await newPlace();
    const upstream = await upstreamOf(({ body }) =>
      Response.json({}, { status: JSON.parse(body).n === 1 ? 422 : 200 }),
    );
    const old = oldService(upstream.origin, place, { force: 'open' });
    for (const n of [1, 2]) await old.charge({ account: 'a', n });
    old.payments.configure({ force: undefined });
    await settlesTo(old.outbox, ['dead']);
    await old.close();
    const outbox = open(place);
    expect((await outbox.retry({ state: 'dead' })).overtaken).toBe(1);
    await outbox.retry({ state: 'dead', force: true });
    expect(await states(outbox)).toEqual(['waiting']);
  });
});

test('on PostgreSQL, new processes that are never all idle still let an old one write', async () => {
  const place = await server().newDatabase();
  const old = oldService('http://127.0.0.1:1', place, { force: 'open' });
  await old.charge({ account: 'old' });
  const far = await throughProxy(place, (chunk, client) => setTimeout(() => client.write(chunk), 15));
  let busy = true;
  const keepBusy = async () => {
    const { charge } = service('http://127.0.0.1:1', open(far, { timeout: '20s' }), { options: { force: 'open' } });
    while (busy) await charge(1);
  };
  const fleet = numbers(12).map(keepBusy);
  await eventually(async () => expect((await old.outbox.list()).length).toBe(100));
  const answers = [];
  for (const _ of numbers(3)) answers.push(await old.charge({ account: 'old' }).catch((error) => error.code));
  busy = false;
  await Promise.all(fleet);
  expect(answers).toMatchObject(Array(3).fill({ queued: true }));
});

test("the first release's cached values are served under the shared scope, and the other way round", async () => {
  const upstream = await upstreamOf(({ url }) => url);
  const store = new Map();
  const reader = (library, scope) =>
    library
      .httpDependency('catalog', { origin: upstream.origin, timeout: { read: '5s', total: '5s' } })
      .operation('item', async ({ fetch }, id) => (await fetch(`/${id}`)).json(), {
        fallback: library.stale({ maxAge: '1m', store, else: null, ...scope }),
      });
  const old = reader(released);
  const [shared, scoped] = ['shared', () => 'shared'].map((scope) => reader({ httpDependency, stale }, { scope }));
  await Promise.all([old('a'), shared('b')]);
  await upstream.fail(503);
  expect([await shared('a'), await old('b'), await scoped('a')]).toEqual(['/a', '/b', null]);
});

test.each([
  ['self-tuning', undefined],
  ['fixed', { mode: 'fixed' }],
])("the first release and today's %s breaker carry on from each other's snapshots", async (_, breaker) => {
  const clock = fakeClock();
  const options = { timeout: { total: '1s' }, clock };
  const makers = [() => dependency('search', { ...options, breaker }), () => released.dependency('search', options)];
  let snapshot;
  let turn = 0;
  /** Makes each call in a new process, of either release in turn, and gives the states after the last. */
  const invoke = async (work, times) => {
    let dep;
    for (const _ of numbers(times)) {
      dep = makers[turn++ % 2]();
      dep.restore(snapshot);
      for (const key of [undefined, 'eu']) await dep.call(work, { key, fallback: 0 });
      snapshot = JSON.parse(JSON.stringify(dep.snapshot()));
    }
    return [dep.state, dep.stateOf('eu')];
  };
  expect(await invoke(fail, 9)).toEqual(['closed', 'closed']);
  expect(await invoke(fail, 3)).toEqual(['open', 'open']);
  await clock.advance('40s');
  expect(await invoke(fail, 2)).toEqual(['open', 'open']);
  await clock.advance('3m');
  expect(await invoke(() => 'ok', 2)).toEqual(['half-open', 'half-open']);
  expect(await invoke(() => 'ok', 1)).toEqual(['closed', 'closed']);
});

test('a function that sends only POSTs, each from a new process, probes and recovers', async () => {
  const upstream = await upstreamOf();
  const clock = fakeClock();
  const options = { timeout: { read: '5s', total: '5s' }, origin: upstream.origin, clock };
  const old = released.httpDependency('payments', options);
  for (const _ of numbers(10)) await old.call(fail, { fallback: 0 });
  let snapshot = old.snapshot();
  await clock.advance('40s');
  for (const _ of numbers(3)) {
    const payments = httpDependency('payments', options);
    payments.restore(snapshot);
    await (await payments.fetch('/', { method: 'POST', body: '{}' })).text();
    snapshot = payments.snapshot();
    await payments.close();
  }
  expect(snapshot.breaker.state).toBe('closed');
});
