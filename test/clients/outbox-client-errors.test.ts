import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { dependency, queue } from '../../src/index.ts';
import { heard, rejection } from '../support/calls.ts';
import { fakeAws } from '../support/fake-aws.ts';
import { newFile, numbers, open, settlesTo, states } from '../support/outboxes.ts';
import { eventually, postgres, sql } from '../support/servers.ts';

/** A queued operation. `store` leaves its writes to the drain, with no live attempt. */
function writer(work, { idempotent, place = newFile(), orderingKey = false, ...options } = {}) {
  const outbox = open(place, options);
  const upstream = dependency('upstream', { timeout: { total: '20s' } });
  onTestFinished(() => upstream.close());
  const fallback = queue({ outbox, orderingKey });
  const write = upstream.operation('write', (_, id) => work(id), { idempotent, fallback });
  const events = heard(upstream, 'delivery');
  const store = async (...ids) => {
    upstream.configure({ force: 'open' });
    for (const id of ids) await write(id);
    upstream.configure({ force: undefined });
  };
  return { outbox, write, store, outcomes: () => events.map(({ outcome }) => outcome) };
}

let server;
beforeAll(async () => {
  server = await postgres('fsync=off');
});
afterAll(() => server?.remove());

describe('writes to PostgreSQL', () => {
  async function table() {
    const url = await server.newDatabase();
    await sql(url, 'CREATE TABLE item (id int PRIMARY KEY CHECK (id >= 0)); CREATE TABLE audit (id int)');
    return {
      run: (text) => sql(url, text),
      insert: (id) => sql(url, `INSERT INTO item VALUES (${id})`),
      ids: async (name = 'item') => (await sql(url, `SELECT id FROM ${name} ORDER BY id`)).map(({ id }) => id),
    };
  }

  describe.each([false, true])('with idempotent: %s', (idempotent) => {
    test("a live write's violated constraint goes to its caller, and nothing is queued", async () => {
      const { write, outbox } = writer((await table()).insert, { idempotent });
      expect([(await rejection(write(-1))).code, await states(outbox)]).toEqual(['23514', []]);
    });

    test('a stored write that violates a constraint is dead after one attempt, and the others are delivered', async () => {
      const { insert, ids } = await table();
      await insert(1);
      const sent = [];
      const { store, outbox } = writer((id) => sent.push(id) && insert(id), { idempotent });
      await store(-1, 1, 2);
      await settlesTo(outbox, ['dead', 'dead']);
      expect([sent, await ids()]).toEqual([
        [-1, 1, 2],
        [1, 2],
      ]);
    });

    test('a dead letter is sent again when a person has mended the cause', async () => {
      const { run, insert, ids } = await table();
      await insert(1);
      const { store, outbox } = writer(insert, { idempotent });
      await store(1);
      await settlesTo(outbox, ['dead']);
      await run('DELETE FROM item');
      await outbox.retry({ state: 'dead' });
      await settlesTo(outbox, []);
      expect(await ids()).toEqual([1]);
    });
  });

  test('a stored idempotent write that loses 15 races is tried until it is applied, once', async () => {
    const { run, insert, ids } = await table();
    let races = 0;
    const lose = () => run("DO 'BEGIN INSERT INTO item VALUES (7); RAISE serialization_failure; END'");
    const { store, outbox, outcomes } = writer((id) => (races++ < 15 ? lose() : insert(id)), { idempotent: true });
    await store(7);
    await settlesTo(outbox, []);
    expect([await ids(), outcomes()]).toEqual([[7], [...Array(15).fill('retry'), 'delivered']]);
  });

  test('a stored write that is not idempotent and loses a race is in doubt, and its first statement is not repeated', async () => {
    const { run, ids } = await table();
    const { store, outbox } = writer(async (id) => {
      await run(`INSERT INTO audit VALUES (${id})`);
      await run("DO 'BEGIN RAISE deadlock_detected; END'");
    });
    await store(7);
    await settlesTo(outbox, ['in-doubt']);
    expect(await ids('audit')).toEqual([7]);
  });

  test('a live write that loses a race is queued if it is idempotent, and else its caller hears of it', async () => {
    const { run } = await table();
    const lose = () => run("DO 'BEGIN RAISE deadlock_detected; END'");
    expect(await writer(lose, { idempotent: true }).write(1)).toMatchObject({ queued: true });
    expect((await rejection(writer(lose).write(1))).code).toBe('40P01');
  });

  test('a duplicate after an attempt whose answer was lost is in doubt, and not dead', async () => {
    const { run, ids } = await table();
    const work = (id) =>
      run(`BEGIN; INSERT INTO item VALUES (${id}); COMMIT; SELECT pg_terminate_backend(pg_backend_pid())`);
    const { write, outbox, outcomes } = writer(work, { idempotent: true });
    expect(await write(1)).toMatchObject({ queued: true });
    await eventually(() => expect(outcomes()).toEqual(['in-doubt']));
    expect(await outbox.list()).toMatchObject([{ state: 'in-doubt', problem: expect.stringMatching(/duplicate key/) }]);
    expect(await ids()).toEqual([1]);
  });

  test('idempotent writes outlast a missing table', async () => {
    const { run, insert, ids } = await table();
    await run('ALTER TABLE item RENAME TO later');
    const { store, outbox, outcomes } = writer(insert, { idempotent: true, backoff: { initial: 600, max: 600 } });
    await store(...numbers(6));
    await eventually(() => expect(outcomes()).toContain('retry'));
    await run('ALTER TABLE later RENAME TO item');
    await settlesTo(outbox, []);
    expect(await ids()).toEqual(numbers(6));
  });

  test('in a run of refusals, work that is not idempotent never runs its earlier statements again', async () => {
    const { run, ids } = await table();
    const work = (id) => run(`INSERT INTO audit VALUES (${id})`).then(() => run('SELECT * FROM later'));
    const { store, outbox, outcomes } = writer(work, { backoff: { initial: 600, max: 600 } });
    await store(...numbers(5));
    await eventually(() => expect(outcomes()).toHaveLength(5));
    expect([await states(outbox), await ids('audit')]).toEqual([Array(5).fill('in-doubt'), numbers(5)]);
  });
});

describe('writes to DynamoDB that are not idempotent', () => {
  const THROTTLED = { status: 400, name: 'ProvisionedThroughputExceededException' };
  const ITEM = { TableName: 'shop', Item: {}, Key: {} };

  /** A table that gives its puts these answers, and then accepts them. */
  async function table(answers, settings) {
    const times = [];
    const config = await fakeAws((action) => (action === 'PutItem' ? answers[times.push(Date.now()) - 1] : undefined));
    const client = new DynamoDB({ ...config, ...settings });
    return { client, times, put: () => client.putItem(ITEM) };
  }

  test.each([
    ['SQLite', false, newFile],
    ['PostgreSQL', false, () => server.newDatabase()],
    ['PostgreSQL', () => 'a', () => server.newDatabase()],
  ])('a throttled write is queued on %s, and each attempt waits as asked', async (_, orderingKey, placeOf) => {
    const later = { ...THROTTLED, headers: { 'x-amz-retry-after': '400' } };
    const { put, times } = await table([later, later]);
    const { write, outbox } = writer(put, { place: await placeOf(), orderingKey });
    expect(await write(1)).toMatchObject({ queued: true });
    await settlesTo(outbox, []);
    expect(times).toHaveLength(3);
    expect(Math.min(times[1] - times[0], times[2] - times[1])).toBeGreaterThanOrEqual(390);
  });

  test("it is queued if each of the SDK's own tries was throttled, and in doubt if one got a 500", async () => {
    const throttled = await table([THROTTLED, THROTTLED], { maxAttempts: 2 });
    expect(await writer(throttled.put).write(1)).toMatchObject({ queued: true });
    const broken = await table([{ status: 500, name: 'InternalServerError' }, THROTTLED], { maxAttempts: 2 });
    expect((await rejection(writer(broken.put).write(1))).code).toBe('WRITE_IN_DOUBT');
  });

  test('it is queued if the work had only read before, and in doubt if it had written', async () => {
    const { client, put } = await table([THROTTLED, THROTTLED]);
    expect((await rejection(writer(() => client.deleteItem(ITEM).then(put)).write(1))).code).toBe('WRITE_IN_DOUBT');
    expect(await writer(() => client.getItem(ITEM).then(put)).write(1)).toMatchObject({ queued: true });
  });

  test.each([
    ['ConditionalCheckFailedException', ['dead']],
    ['ExpiredTokenException', ['retry', 'delivered']],
    ['AccessDeniedException', ['retry', 'delivered']],
    ['TransactionConflictException', ['retry', 'delivered']],
  ])('a stored write that gets a 400 with %s ends in %j', async (name, expected) => {
    const { store, outcomes } = writer((await table([{ status: 400, name }])).put);
    await store(1);
    await eventually(() => expect(outcomes()).toEqual(expected));
  });
});
