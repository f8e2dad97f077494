import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import Sqlite from 'better-sqlite3';
import pg from 'pg';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { reconcile } from '../src/index.ts';
import { postgresOutbox } from '../src/outbox/postgres.ts';
import { sqliteOutbox } from '../src/outbox/sqlite.ts';
import { rowOf } from '../src/outbox/store/entries.ts';
import { systemClock } from '../src/runtime/platform/system-clock.ts';
import { rejection, watch } from './support/calls.ts';
import { switchgear } from './support/command.ts';
import { bothStores, execute, newFile, open, service, settlesTo, states, upstreamOf } from './support/outboxes.ts';
import { scratchFile, scratchFolder } from './support/scratch.ts';
import { eventually, sql } from './support/servers.ts';
import { refusingOrigin, throughProxy } from './support/sockets.ts';

const { stores, server } = bothStores();
const OPENS_AT_ONCE = { options: { breaker: { minCalls: 1, cooldown: { initial: '1h' } } } };

/** Runs a program that has `outbox` and an operation `save`, which always fails. */
async function script(place, body, shell = '') {
  const kind = place.startsWith('postgres:') ? 'postgres' : 'sqlite';
  const code = `import { dependency, queue } from 'switchgear';
    import { ${kind}Outbox } from 'switchgear/${kind}';
    const outbox = ${kind}Outbox(${JSON.stringify(place)});
    const save = dependency('db', { timeout: { total: '1s' } }).operation('save', () => Promise.reject(new Error('down')), { idempotent: true, fallback: queue({ outbox, orderingKey: false }) });
    ${body}`;
  const args = ['-c', `${shell} exec "$0" --no-warnings --input-type=module -e "$1"`, process.execPath, code];
  return (await promisify(execFile)('bash', args, { timeout: 20_000 })).stdout;
}

describe.each(stores)('%s', (name, newPlace) => {
  test('is made once by processes that start together, and keeps none of them alive', async () => {
    const place = await newPlace();
    await Promise.all(Array.from({ length: 6 }, () => script(place, 'await save(1)')));
    expect(await open(place).backlog()).toMatchObject([{ pending: 6 }]);
  });

  test('opens whole in format 1', async () => {
    const place = await newPlace();
    const id =
      name === 'SQLite' ? 'INTEGER PRIMARY KEY AUTOINCREMENT' : 'BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY';
    await execute(place, readFileSync('test/fixtures/outbox-1.sql', 'utf8').replace('ID_COLUMN', id));
    const outbox = open(place);
    expect(await states(outbox)).toEqual(['waiting', 'behind', 'reporting', 'in-doubt', 'dead']);

    const upstream = await upstreamOf();
    const onResult = vi.fn();
    service(upstream.origin, outbox, { fallback: reconcile, provisional: () => 0, onResult, onRefusal: () => {} });
    await settlesTo(outbox, ['in-doubt', 'dead']);
    expect([upstream.keys(), upstream.bodies()]).toEqual([
      ['k1', 'k2'],
      [{ at: '2026-01-02T00:00:00.000Z' }, 2],
    ]);
    expect(onResult).toHaveBeenCalledWith({ charge: 'c3' }, { args: [3], idempotencyKey: 'k3' });
    expect(await outbox.backlog()).toMatchObject([{ pending: 0, inDoubt: 1, dead: 1 }]);
  });

  test('of a later format is refused', async () => {
    const place = await newPlace();
    await open(place).list();
    await execute(place, 'UPDATE switchgear_outbox_format SET version = 2');
    await expect(async () => open(place).list()).rejects.toThrow(/has format 2.*upgrade Switchgear/);
  });
});

describe('SQLite', () => {
  test('files are for their owner alone, also one that was made empty beforehand', async () => {
    const made = scratchFile('outbox.db', '');
    for (const path of [join(scratchFolder(), 'new', 'outbox.db'), made]) {
      await service(await refusingOrigin(), open(path)).charge(1);
      const modes = readdirSync(dirname(path)).map((file) => statSync(join(dirname(path), file)).mode & 0o777);
      expect(modes).toEqual([0o600, 0o600, 0o600]);
    }
  });

  test("a file that is something else, or no file's path, is refused and left as it is", () => {
    const [text, other] = [scratchFile('notes.txt', 'my notes '.repeat(100)), newFile()];
    execute(other, 'CREATE TABLE orders (id)');
    const before = [text, other].map((path) => [readFileSync(path), statSync(path).mode]);
    expect(() => sqliteOutbox(text)).toThrow(`${text}: it is no SQLite file`);
    expect(() => sqliteOutbox(other)).toThrow('holds no outbox');
    expect([text, other].map((path) => [readFileSync(path), statSync(path).mode])).toEqual(before);
    expect(() => sqliteOutbox(scratchFolder())).toThrow('check that it is a file');
    expect(() => sqliteOutbox(join(text, 'outbox.db'))).toThrow('a file stands where a folder is needed');
    for (const path of [':memory:', '', undefined, 'postgres://a:secret@db'])
      expect(() => sqliteOutbox(path)).toThrow(/^[^@]*give a file on a disk/);
    expect(() => sqliteOutbox(newFile(), { rate: '50/s' })).toThrow('sqliteOutbox(): rate is');
  });

  test("on a disk that fills, each write is either stored or its caller's error", async () => {
    const path = newFile();
    const body = `const heard = [];
      for (let n = 0; n < 40; n++) heard.push(await save(n, 'x'.repeat(20_000)).then(() => n, ({ code }) => code));
      console.log(JSON.stringify(heard));
      process.exit();`;
    const heard = JSON.parse(await script(path, body, 'ulimit -f 400;'));
    expect([heard[0], heard.at(-1)]).toEqual([0, 'NOT_QUEUED']);
    expect((await open(path).list()).map(({ args }) => args[0])).toEqual(heard.filter(Number.isInteger));
  });

  test('finds one entry by its id, whatever else the filter names', async () => {
    const path = newFile();
    await open(path).list();
    const [text, values] = rowOf(1, { dependency: 'a', operation: 'b', orderingKey: 'c' }).next([]).value;
    const other = new Sqlite(path);
    const plan = other.prepare(`EXPLAIN QUERY PLAN ${text.replaceAll('NOW_MS', '0')}`).all(values);
    other.close();
    expect(plan).toMatchObject([{ detail: expect.stringContaining('INTEGER PRIMARY KEY') }]);
  });

  test('a lock held elsewhere stalls no event loop, and becomes an error at the timeout', async () => {
    const path = newFile();
    const { charge } = service(await refusingOrigin(), open(path, { timeout: '500ms' }), OPENS_AT_ONCE);
    const other = new Sqlite(path).exec('BEGIN IMMEDIATE');
    expect(await rejection(charge(1))).toMatchObject({
      code: 'NOT_QUEUED',
      message: expect.stringContaining('locked'),
    });
    const second = charge(2);
    await sleep(50);
    other.close();
    expect((await second).queued).toBe(true);
  });

  test.each([rmSync, (path) => rmSync(dirname(path), { recursive: true })])(
    'a file that is deleted in use takes no more writes: case %#',
    async (remove) => {
      const path = newFile();
      const { charge } = service(await refusingOrigin(), open(path), OPENS_AT_ONCE);
      await charge(1);
      remove(path);
      expect(await rejection(charge(2))).toMatchObject({
        code: 'NOT_QUEUED',
        message: expect.stringContaining('deleted'),
      });
    },
  );
});

describe('PostgreSQL', () => {
  test.each([
    ['down', () => server().crash(), () => server().start()],
    ['frozen', () => server().signal('SIGSTOP'), () => server().signal('SIGCONT')],
  ])(
    'that is %s gives errors in time, lets unordered writes go live, and is used again when back',
    async (_, stop, resume) => {
      const upstream = await upstreamOf();
      const outbox = open(await server().newDatabase(), { timeout: '300ms' });
      const { payments, charge } = service(upstream.origin, outbox);
      const ordered = service(upstream.origin, open(await server().newDatabase(), { timeout: '300ms' }), {
        orderingKey: () => 'a',
        options: { timeout: { read: '200ms', total: '200ms' } },
      });
      await Promise.all([payments.backlog(), ordered.payments.backlog()]);
      await stop();
      onTestFinished(resume);

      expect((await charge.sourced(1)).source).toBe('live');
      const unavailable = { code: 'NOT_QUEUED', reason: 'unavailable' };
      const line = Array.from({ length: 30 }, () => watch(ordered.charge(2)));
      await upstream.fail('down');
      const many = Array.from({ length: 1000 }, () => watch(charge(3)));
      await eventually(() => expect([...line, ...many].filter(({ settled }) => !settled)).toHaveLength(0), 2000);
      for (const { error } of [...line, ...many]) expect(error).toMatchObject(unavailable);

      await resume();
      await eventually(() => charge(4));
      await upstream.recover();
      await settlesTo(outbox, []);
      expect(upstream.bodies()).toEqual([1, 4]);
    },
  );

  test('that goes down while a write is being sent gets the result when it is back', async () => {
    const upstream = await upstreamOf(() => server().crash());
    const outbox = open(await server().newDatabase());
    await upstream.fail('down');
    await service(upstream.origin, outbox).charge(1);
    await upstream.recover();
    await eventually(() => expect(upstream.requests).toHaveLength(1));
    await sleep(300);
    await server().start();
    await settlesTo(outbox, []);
  });

  test('whose answer to a commit is lost leaves the write in doubt, not "not queued"', async () => {
    const url = await server().newDatabase();
    const direct = open(url);
    await direct.list();
    const lossy = await throughProxy(url, (chunk, client) =>
      chunk.includes('COMMIT') ? client.destroy() : client.write(chunk),
    );
    const { charge } = service(await refusingOrigin(), open(lossy), OPENS_AT_ONCE);
    const { code, idempotencyKey } = await rejection(charge(1));
    expect([code, await direct.list()]).toMatchObject(['WRITE_IN_DOUBT', [{ idempotencyKey }]]);
  });

  test('that is far away takes a burst in turns, each well inside the timeout', async () => {
    const url = await throughProxy(await server().newDatabase(), (chunk, client) =>
      setTimeout(() => client.write(chunk), 20),
    );
    const outbox = open(url, { timeout: '1500ms' });
    await outbox.list();
    const { charge } = service(await refusingOrigin(), outbox, {
      ...OPENS_AT_ONCE,
      idempotent: true,
      idempotencyKey: (n) => n,
    });
    await charge(-1);
    const results = await Promise.allSettled(Array.from({ length: 100 }, (_, n) => charge(n)));
    const queued = results.filter(({ status }) => status === 'fulfilled').length;
    expect([queued > 5, (await outbox.backlog())[0].pending]).toEqual([true, queued + 1]);
  });

  // Node's timers may fire a little before the clock reaches their time.
  test.each([0, 10])(
    "that hangs keeps an ordered write no longer than its caller's deadline, with timers %i ms early",
    async (earlyMs) => {
      const clock = { ...systemClock, wakeAt: (atMs, wake) => systemClock.wakeAt(atMs - earlyMs, wake) };
      const outbox = open(await throughProxy(await server().newDatabase(), () => {}), { timeout: '1s' });
      const { charge } = service(await refusingOrigin(), outbox, { orderingKey: () => 'a', options: { clock } });
      expect(await rejection(charge.with({ deadline: 50 })(1))).toMatchObject({
        reason: 'deadline',
        message: expect.stringMatching(/within \d+ms/),
      });
    },
  );

  test("that hangs is blamed for an ordered write if its timeout comes before the caller's deadline", async () => {
    const outbox = open(await throughProxy(await server().newDatabase(), () => {}), { timeout: '100ms' });
    const { charge } = service(await refusingOrigin(), outbox, { orderingKey: () => 'a' });
    expect(await rejection(charge.with({ deadline: 10_000 })(1))).toMatchObject({ reason: 'unavailable' });
  });

  test("finds a busy key's writes and the backlog without walking another dependency's", async () => {
    const url = await server().newDatabase();
    const first = open(url);
    await first.list();
    await first.close();
    await sql(
      url,
      `INSERT INTO switchgear_outbox (dependency, operation, idempotency_key, own_key, ordering_key, args, suspect, may_be_applied, queued_at, state)
       SELECT CASE WHEN n <= 20000 THEN 'mail' ELSE 'payments' END, 'charge', n, 0, 'a', '{"json":[1]}', 0, 0, 1, 'behind' FROM generate_series(1, 40000) n;
       INSERT INTO switchgear_outbox_sizes VALUES ('payments', 'charge', 20000); ANALYZE`,
    );
    const outbox = open(url);
    const { payments, charge } = service(await refusingOrigin(), outbox, { orderingKey: () => 'a' });
    await charge(1);
    await payments.backlog();
    await outbox.close();
    await eventually(async () => {
      const [{ inserted, read }] = await sql(
        url,
        "SELECT n_tup_ins::int AS inserted, (seq_tup_read + idx_tup_fetch)::int AS read FROM pg_stat_user_tables WHERE relname = 'switchgear_outbox'",
      );
      expect([inserted, read < 100]).toEqual([40_001, true]);
    }, 5000);
  });

  test('is named in errors without its password', async () => {
    const url = (await refusingOrigin()).replace('http://', 'postgres://shop:secret@');
    const { code, err } = await switchgear('outbox', 'list', url);
    expect([code, err]).toEqual([2, expect.stringMatching(/^error: PostgreSQL: connect ECONNREFUSED[^@]*$/)]);
    for (const given of ['shop:secret@db', undefined, new pg.Pool()])
      expect(() => postgresOutbox(given)).toThrow(/^[^@]*give a URL/);
  });

  test('keeps two services apart by their schemas', async () => {
    const url = await server().newDatabase();
    await sql(url, 'CREATE SCHEMA a; CREATE SCHEMA b');
    const [a, b] = ['a', 'b'].map((schema) => open(`${url}?options=-csearch_path%3D${schema}`));
    await service(await refusingOrigin(), a, OPENS_AT_ONCE).charge(1);
    expect([await states(a), await states(b)]).toEqual([['waiting'], []]);
  });
});
