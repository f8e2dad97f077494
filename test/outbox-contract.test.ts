import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { dependency, queue, reconcile, WriteRefusedError } from '../src/index.ts';
import { never, rejection } from './support/calls.ts';
import { switchgear } from './support/command.ts';
import { bothStores, open, post, service, settlesTo, states, upstreamOf } from './support/outboxes.ts';
import { eventually } from './support/servers.ts';

const byAccount = { orderingKey: ({ account }) => account };
const refuse = (status) => Response.json({ error: 'no' }, { status });

describe.each(bothStores().stores)('an outbox on %s', (_, newPlace) => {
  /** A service whose upstream is down. */
  async function inOutage({ handler, outboxOptions, ...options } = {}) {
    const place = await newPlace();
    const upstream = await upstreamOf(handler);
    await upstream.fail('down');
    const outbox = open(place, outboxOptions);
    return { place, upstream, outbox, ...service(upstream.origin, outbox, options) };
  }

  /** An outbox that holds these writes, untried, with no process to send them. */
  async function holding(writes, { handler, ...options } = {}) {
    const { place, upstream, outbox, payments, charge } = await inOutage({
      handler,
      options: { breaker: { minCalls: 1, cooldown: { initial: '1h' } } },
      ...options,
    });
    for (const write of writes) await charge(write);
    await payments.close();
    await upstream.recover();
    return { place, upstream, outbox };
  }

  describe('queueing', () => {
    test('a live write carries a key and leaves nothing behind', async () => {
      const { upstream, outbox, charge } = await inOutage();
      await upstream.recover();
      expect(await charge.sourced({ n: 1 })).toEqual({ source: 'live', value: { ok: true } });
      expect([upstream.keys(), await outbox.list()]).toEqual([[expect.stringMatching(/^[\da-f-]{36}$/)], []]);
    });

    test('a write is stored before its caller hears, and drains by itself under the same key', async () => {
      const { place, upstream, outbox, charge } = await inOutage();
      const { source, value, cause, idempotencyKey } = await charge.sourced({ n: 1 });
      expect([source, value, cause.cause.code]).toEqual(['queued', { queued: true, idempotencyKey }, 'ECONNREFUSED']);
      expect(await open(place).list()).toMatchObject([{ operation: 'charge', idempotencyKey, args: [{ n: 1 }] }]);

      await upstream.recover();
      await settlesTo(outbox, []);
      expect([upstream.bodies(), upstream.keys()]).toEqual([[{ n: 1 }], [idempotencyKey]]);
    });

    test('after a restart it drains with no call being made, oldest first', async () => {
      const { place, upstream } = await holding([1, 2, 3]);
      const outbox = open(place, { rate: 20 });
      service(upstream.origin, outbox);
      await settlesTo(outbox, []);
      expect(upstream.bodies()).toEqual([1, 2, 3]);
    });

    test('a write that is taken and then refused keeps its place', async () => {
      const { place, upstream } = await holding([1, 2, 3]);
      const outbox = open(place, { rate: 10 });
      const { payments } = service(upstream.origin, outbox, { options: { bulkhead: { max: 1 } } });
      await Promise.resolve(); // The drain has seen a free slot, and is asking the store.
      await payments.call(() => eventually(() => expect(payments.stats().refused).toBe(1)));
      await settlesTo(outbox, []);
      expect(upstream.bodies()).toEqual([1, 2, 3]);
    });

    test('the work gets its arguments as they were when the call was made', async () => {
      const text = 'quote \' " \\ ? NOW_MS $1 \0 \ud800 😀';
      const make = () => ({
        text,
        at: new Date(5),
        big: 2n ** 70n,
        none: undefined,
        bytes: Buffer.from([0, 255]),
        tags: new Set([-0.5]),
      });
      const seen = [];
      const work = (context, write) => post(context, 1).then(() => seen.push(write));
      const { upstream, outbox, charge } = await inOutage({ work });
      const write = make();
      const queued = charge(write);
      write.text = 'changed';
      await queued;
      await upstream.recover();
      await settlesTo(outbox, []);
      expect(seen).toStrictEqual([make()]);
    });

    test('a full outbox gives an error with the original cause, and has room again once it drains', async () => {
      const { upstream, outbox, charge } = await inOutage({ outboxOptions: { maxWrites: 5 } });
      const results = await Promise.allSettled(Array.from({ length: 8 }, (_, n) => charge(n)));
      const errors = results.flatMap(({ reason }) => reason ?? []);
      expect(errors).toMatchObject(Array(3).fill({ code: 'NOT_QUEUED', reason: 'full', cause: { name: 'TypeError' } }));
      await upstream.recover();
      await settlesTo(outbox, []);
      await upstream.fail('down');
      expect([upstream.requests.length, (await charge(9)).queued]).toEqual([5, true]);
    });

    test('a write that may have been sent and finds the outbox full is in doubt, not "not sent"', async () => {
      const { upstream, charge } = await inOutage({ idempotent: true, outboxOptions: { maxWrites: 1 } });
      await upstream.fail('lost-response');
      await charge(1);
      expect(await rejection(charge(2))).toMatchObject({
        code: 'WRITE_IN_DOUBT',
        message: expect.stringContaining('full'),
      });
    });

    test("one dependency's full outbox leaves room for another's", async () => {
      const { outbox, charge } = await inOutage({ outboxOptions: { maxWrites: 1 } });
      await charge(1);
      const mail = dependency('mail', { timeout: { total: '1s' } });
      const send = mail.operation('charge', () => Promise.reject(new Error('down')), {
        idempotent: true,
        fallback: queue({ outbox, orderingKey: false }),
      });
      expect((await send()).queued).toBe(true);
    });

    test("a caller's own key is queued once, and never stands for other arguments", async () => {
      const { upstream, outbox, charge } = await inOutage({ idempotencyKey: ({ order }) => order });
      const first = await charge({ order: 7, cents: 1 });
      expect([first.idempotencyKey, await charge({ order: 7, cents: 1 })]).toEqual(['7', first]);
      expect(await rejection(charge({ order: 7, cents: 2 }))).toMatchObject({
        code: 'NOT_QUEUED',
        reason: 'key-in-use',
      });
      await upstream.recover();
      await settlesTo(outbox, []);
      expect(upstream.bodies()).toEqual([{ order: 7, cents: 1 }]);
    });

    test('a write that is not idempotent does not go live while its key is queued', async () => {
      const options = { idempotencyKey: () => 'k', options: { breaker: { minCalls: 1_000_000 } } };
      const { upstream, charge, deliveries } = await inOutage({
        ...options,
        outboxOptions: { backoff: { initial: '1m' } },
      });
      await charge(1);
      await eventually(() => expect(deliveries).toEqual(['retry']));
      await upstream.recover();
      expect([(await charge.sourced(1)).source, upstream.requests]).toEqual(['queued', []]);
    });

    test('closing waits for a write that is being queued, and later writes are refused', async () => {
      const { place, upstream, outbox, payments, charge } = await inOutage({ idempotent: true });
      await upstream.fail({ delay: '100ms' });
      const queued = charge.with({ deadline: '50ms' })(1);
      await payments.close();
      await outbox.close();
      expect([(await queued).queued, await states(open(place))]).toEqual([true, ['waiting']]);
      expect((await rejection(charge(2))).code).toBe('CLOSED');
    });

    test('a closed outbox never says queued', async () => {
      const { outbox, charge } = await inOutage();
      await outbox.close();
      expect(await rejection(charge(1))).toMatchObject({ code: 'NOT_QUEUED', reason: 'unavailable' });
    });

    test('writes of an operation that this process lacks are left alone, and counted', async () => {
      const { upstream, outbox } = await holding([1]);
      const payments = dependency('payments', { timeout: { total: '1s' } });
      payments.operation('refund', () => {}, { fallback: queue({ outbox, orderingKey: false }) });
      await sleep(100);
      expect(await payments.backlog()).toMatchObject([
        { operation: 'charge', pending: 1, oldestAgeMs: expect.toSatisfy((ms) => ms >= 100 && ms < 60_000) },
        { operation: 'refund', pending: 0, oldestAgeMs: 0 },
      ]);
      expect(upstream.requests).toEqual([]);
    });
  });

  describe('ordering keys', () => {
    test('a new write goes behind those that wait, also from another process, while other keys go live', async () => {
      const { place, upstream, outbox } = await holding([{ account: 'a', n: 1 }], byAccount);
      const other = open(place);
      const payments = dependency('payments', { timeout: { total: '1s' } });
      const refunded = [];
      const refund = payments.operation(
        'refund',
        (_, { account }) => refunded.push([account, upstream.requests.length]),
        {
          fallback: queue({ outbox: other, ...byAccount }),
        },
      );
      expect(await refund.sourced({ account: 'a' })).toMatchObject({ source: 'queued', cause: undefined });
      expect((await refund.sourced({ account: 'b' })).source).toBe('live');
      expect(await states(outbox)).toEqual(['waiting', 'behind']);

      service(upstream.origin, outbox, byAccount);
      await settlesTo(outbox, []);
      expect(refunded).toEqual([
        ['b', 0],
        ['a', 1],
      ]);
      expect((await refund.sourced({ account: 'a' })).source).toBe('live');
    });

    test('a write does not pass an earlier one that is still in flight, and is then queued', async () => {
      let fails = 1;
      const handler = async () => (fails-- > 0 ? sleep(100, refuse(503)) : {});
      const { upstream, outbox, charge } = await inOutage({ handler, idempotent: true, ...byAccount });
      await upstream.recover();
      await Promise.all([1, 2, 3].map((n) => charge({ account: 'a', n })));
      await settlesTo(outbox, []);
      expect(upstream.bodies().map(({ n }) => n)).toEqual([1, 1, 2, 3]);
    });

    test('two processes drain each key in order, each write once, through failures', async () => {
      const writes = Array.from({ length: 120 }, (_, n) => ({ account: `a${n % 6}`, n }));
      const applied = [];
      let requests = 0;
      const handler = ({ body }) => (++requests % 7 === 0 ? refuse(503) : applied.push(JSON.parse(body)));
      const { place, upstream, outbox } = await holding(writes, { handler, ...byAccount });
      const services = [outbox, open(place)].map((each) =>
        service(upstream.origin, each, { idempotent: true, ...byAccount }),
      );
      await settlesTo(outbox, []);
      const byKey = (all) => all.toSorted((a, b) => a.account.localeCompare(b.account));
      expect(byKey(applied)).toEqual(byKey(writes));
      expect(services.map(({ deliveries }) => deliveries.includes('delivered'))).toEqual([true, true]);
    });

    test('a write in doubt holds its key up until a person decides, and a dead one does not', async () => {
      const answers = { 1: 503, 3: 422 };
      const handler = ({ body }) => (answers[JSON.parse(body).n] ? refuse(answers[JSON.parse(body).n]) : {});
      const writes = [1, 2, 3, 4].map((n) => ({ account: n < 3 ? 'a' : 'b', n }));
      const { upstream, outbox } = await holding(writes, { handler, ...byAccount });
      service(upstream.origin, outbox, byAccount);
      await settlesTo(outbox, ['in-doubt', 'behind', 'dead']);
      expect(await outbox.backlog()).toMatchObject([{ pending: 1, inDoubt: 1, dead: 1 }]);

      expect(await outbox.drop({ state: 'in-doubt' })).toEqual({ changed: 1, sending: 0 });
      await settlesTo(outbox, ['dead']);
      expect(
        upstream
          .bodies()
          .map(({ n }) => n)
          .sort(),
      ).toEqual([1, 2, 3, 4]);
    });

    test('dead letters that are retried together keep their order', async () => {
      let status = 400;
      const writes = [1, 2, 3].map((n) => ({ account: 'a', n }));
      const { upstream, outbox } = await holding(writes, { handler: () => refuse(status), ...byAccount });
      const { payments } = service(upstream.origin, outbox, byAccount);
      await settlesTo(outbox, ['dead', 'dead', 'dead']);
      await payments.close();
      await outbox.retry({ state: 'dead' });
      expect(await states(outbox)).toEqual(['waiting', 'behind', 'behind']);
      status = 200;
      service(upstream.origin, outbox, byAccount);
      await settlesTo(outbox, []);
      expect(upstream.bodies()).toEqual([...writes, ...writes]);
    });

    test.each([
      [[1], ['waiting', 'behind']],
      [[2], ['waiting', 'behind']],
      [[1, 2], ['waiting']],
    ])('dropping the entries %j of one key leaves the rest able to go', async (ids, left) => {
      const { outbox } = await holding(Array(3).fill({ account: 'a' }), byAccount);
      for (const id of ids) await outbox.drop({ id });
      expect([await states(outbox), (await outbox.backlog())[0].pending]).toEqual([left, left.length]);
    });

    test('dropping all that are waiting drops none that were behind them', async () => {
      const writes = Array.from({ length: 240 }, (_, n) => ({ account: n % 80 }));
      const { outbox } = await holding(writes, byAccount);
      expect(await outbox.drop({ state: 'waiting' })).toEqual({ changed: 80, sending: 0 });
      expect((await outbox.list({ limit: 1000 })).map(({ state }) => state)).toEqual([
        ...Array(80).fill('waiting'),
        ...Array(80).fill('behind'),
      ]);
    });

    test('a key that is busier than the rate still leaves the outbox', async () => {
      const { upstream, charge } = await inOutage({ ...byAccount, outboxOptions: { rate: 1 } });
      for (let n = 0; n < 3; n++) await charge({ account: 'a' });
      await upstream.recover();
      const sources = [];
      while (sources.length < 40 && sources.at(-1) !== 'live')
        sources.push((await sleep(300).then(() => charge.sourced({ account: 'a' }))).source);
      expect(sources.at(-1)).toBe('live');
    });
  });

  describe('a process that stalls in mid-send', () => {
    async function stalled(idempotent) {
      const { place, upstream, outbox } = await holding([1]);
      const frozen = { originMs: 0, now: () => 0, wakeAt: () => ({ cancel() {}, keepAlive() {} }) };
      const payments = dependency('payments', { timeout: { total: '100ms' }, clock: frozen });
      let finish;
      const work = () => new Promise((resolve) => (finish = resolve));
      payments.operation('charge', work, {
        idempotent,
        fallback: queue({ outbox: open(place, { timeout: '500ms' }), orderingKey: false }),
      });
      await settlesTo(outbox, ['sending']);
      expect(await outbox.drop({ id: 1 })).toEqual({ changed: 0, sending: 1 });
      service(upstream.origin, outbox, { idempotent });
      return { upstream, outbox, finish };
    }

    test('has an idempotent write taken over', async () => {
      const { upstream, outbox, finish } = await stalled(true);
      await settlesTo(outbox, []);
      finish();
      await sleep(100);
      expect([upstream.bodies(), (await outbox.backlog())[0].pending]).toEqual([[1], 0]);
    });

    test('leaves any other in doubt, and clears that if it finishes after all', async () => {
      const { upstream, outbox, finish } = await stalled(false);
      await settlesTo(outbox, ['in-doubt']);
      finish();
      await settlesTo(outbox, []);
      expect(upstream.requests).toEqual([]);
    });
  });

  describe('reconcile', () => {
    const callbacks = (more) => ({
      fallback: reconcile,
      provisional: ({ args }) => ({ pending: args[0] }),
      onResult: vi.fn(),
      onRefusal: vi.fn(),
      ...more,
    });

    test('answers provisionally, and later tells the result or the refusal', async () => {
      const told = callbacks();
      const handler = ({ body }) => (body === '1' ? { charged: 1 } : refuse(402));
      const { upstream, outbox, charge } = await inOutage({ handler, ...told });
      const [first, second] = [await charge.sourced(1), await charge.sourced(2)];
      expect(first).toMatchObject({ source: 'queued', value: { pending: 1 } });
      await upstream.recover();
      await settlesTo(outbox, ['dead']);
      expect(told.onResult.mock.calls).toEqual([[{ charged: 1 }, { args: [1], idempotencyKey: first.idempotencyKey }]]);
      const [[error, write]] = told.onRefusal.mock.calls;
      expect(error).toBeInstanceOf(WriteRefusedError);
      expect([error.status, error.cause.value, write]).toEqual([
        402,
        { error: 'no' },
        { args: [2], idempotencyKey: second.idempotencyKey },
      ]);
    });

    test('a live write calls no callback', async () => {
      const told = callbacks();
      const { upstream, charge } = await inOutage(told);
      await upstream.recover();
      expect([await charge(1), told.onResult.mock.calls]).toEqual([{ ok: true }, []]);
    });

    test('a callback that fails is called again, also after a restart, and the write is not sent again', async () => {
      const broken = vi.fn(() => Promise.reject(new Error('no database')));
      const handler = ({ body }) => (body === '1' ? { charged: 1 } : refuse(402));
      const { upstream, outbox } = await holding([1, 2], { handler });
      const { payments } = service(upstream.origin, outbox, callbacks({ onResult: broken, onRefusal: broken }));
      await eventually(() => expect(broken.mock.calls.length).toBeGreaterThan(5));
      await payments.close();
      expect(await outbox.list()).toMatchObject(
        Array(2).fill({ state: 'reporting', problem: 'its callback failed: no database' }),
      );

      const told = callbacks();
      service(upstream.origin, outbox, told);
      await settlesTo(outbox, ['dead']);
      expect([told.onResult.mock.calls[0][0], told.onRefusal.mock.calls[0][0].status]).toEqual([{ charged: 1 }, 402]);
      expect(upstream.bodies()).toEqual([1, 2]);
    });

    test("a result that can't be stored reaches its callback, and is listed if that fails", async () => {
      const { upstream, outbox } = await holding([1, 2]);
      const onResult = (response, { args }) => (args[0] === 1 ? response.json() : Promise.reject(new Error('no')));
      const work = ({ fetch }, n) => fetch('/', { method: 'POST', body: String(n) });
      service(upstream.origin, outbox, callbacks({ work, onResult, idempotent: true }));
      await settlesTo(outbox, ['in-doubt']);
      expect([(await outbox.list())[0].problem, upstream.bodies()]).toEqual([
        expect.stringContaining('was delivered'),
        [1, 2],
      ]);
    });

    test('a callback that outlasts the hold on its write is still called only once', async () => {
      const { place, upstream, outbox } = await holding([1]);
      const told = callbacks({
        onResult: vi.fn(() => sleep(2000)),
        options: { timeout: { read: '300ms', total: '300ms' } },
      });
      for (const _ of [1, 2]) service(upstream.origin, open(place, { timeout: '300ms' }), told);
      await settlesTo(outbox, []);
      expect(told.onResult).toHaveBeenCalledTimes(1);
    });

    test('a provisional answer that hangs becomes an error', async () => {
      const { charge } = await inOutage(callbacks({ provisional: never, outboxOptions: { timeout: '200ms' } }));
      await expect(charge(1)).rejects.toThrow('no answer came within 200ms');
    });

    test('nothing is queued if the provisional answer fails', async () => {
      const { outbox, charge } = await inOutage(callbacks({ provisional: () => JSON.parse('{') }));
      expect(await rejection(charge(1))).toMatchObject({ name: 'SyntaxError', cause: { message: 'fetch failed' } });
      expect(await outbox.list()).toEqual([]);
    });
  });

  describe('switchgear outbox', () => {
    async function withDeadLetters() {
      const writes = [{ account: 'a\u202e', card: 4242n }, { account: 'b' }, { account: 'c' }];
      const work = (context) => post(context, 1);
      const { place, upstream, outbox } = await holding(writes, { handler: () => refuse(422), work, ...byAccount });
      const { payments } = service(upstream.origin, outbox, { work });
      await settlesTo(outbox, ['dead', 'dead', 'dead']);
      await payments.close();
      return { outbox, run: (command, ...args) => switchgear('outbox', command, place, ...args) };
    }

    test('lists entries with their problem, and their arguments only when asked', async () => {
      const { run } = await withDeadLetters();
      const { out } = await run('list', '--limit', '2');
      expect(out).toMatch(
        /payments +charge +0 +0 +3\n\n1 {2}dead {2}payments charge.*a\\u202e\n +problem: .*422.*There are more/s,
      );
      expect(out + (await run('list', '--json')).out).not.toContain('4242');
      expect((await run('list', '--args')).out).toContain('card: 4242n');
      expect(JSON.parse((await run('list', '--args', '--json', '--ordering-key', 'a\u202e')).out)).toMatchObject({
        entries: [{ id: 1, state: 'dead', args: [{ card: '4242' }] }],
        more: false,
      });
      expect((await run('list', '--state', 'waiting')).out).toContain('No entry matches');
    });

    test('retries and drops by id, or all in a state', async () => {
      const { outbox, run } = await withDeadLetters();
      expect(await run('retry', '2')).toMatchObject({ code: 0, out: expect.stringContaining('1 entry will be sent') });
      expect(await run('drop', '--all', '--state', 'dead')).toEqual({ code: 0, out: 'Dropped 2 entries.', err: '' });
      expect(await outbox.list()).toMatchObject([{ id: 2, state: 'waiting' }]);
    });

    test('changes nothing when it is unclear what is meant', async () => {
      const { outbox, run } = await withDeadLetters();
      for (const [args, message] of [
        [[], 'by id, or add --all'],
        [['--all'], '--all needs --state'],
        [['1', '--all'], 'not both'],
        [['1', '99'], 'entry 99 is not in the outbox'],
        [['1', '--state', 'waiting'], 'does not match the flags'],
        [['1x'], 'Give a whole number'],
      ]) {
        expect(await run('drop', ...args)).toEqual({ code: 2, out: '', err: expect.stringContaining(message) });
      }
      await expect(outbox.drop({ id: undefined })).rejects.toThrow('id is undefined');
      await expect(outbox.drop({ ID: 1 })).rejects.toThrow('write it as id');
      expect(await states(outbox)).toHaveLength(3);
    });

    test('never makes a store', async () => {
      const place = await newPlace();
      const refused = { code: 2, out: '', err: expect.stringMatching(/no such file|holds no outbox/) };
      expect([await switchgear('outbox', 'list', place), await switchgear('outbox', 'list', place)]).toEqual([
        refused,
        refused,
      ]);
    });

    test('works through more entries than fit in one change', async () => {
      const { outbox, payments, charge } = await inOutage({ options: { breaker: { cooldown: { initial: '1h' } } } });
      await Promise.all(Array.from({ length: 450 }, (_, n) => charge(n)));
      await payments.close();
      expect(await outbox.list({ limit: 1000 })).toHaveLength(450);
      expect([await outbox.drop({}), await outbox.list()]).toEqual([{ changed: 450, sending: 0 }, []]);
    });
  });
});
