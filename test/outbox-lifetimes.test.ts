// What becomes of stored writes as time passes: later writes overtake them, keys expire, names change and clocks move.
import { AsyncLocalStorage } from 'node:async_hooks';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Registry } from 'prom-client';
import { describe, expect, onTestFinished, test } from 'vitest';
import { httpDependency } from '../src/http/index.ts';
import { ConfigError, queue, reconcile } from '../src/index.ts';
import { exportToPrometheus } from '../src/metrics/prometheus.ts';
import { switchgear } from './support/command.ts';
import { warnings } from './support/fleets.ts';
import {
  bothStores,
  fill,
  newFile,
  numbers,
  open,
  post,
  service,
  settlesTo,
  shiftTimes,
  states,
  upstreamOf,
} from './support/outboxes.ts';
import { eventually } from './support/servers.ts';

const HOUR_MS = 3_600_000;
const inOrder = { orderingKey: () => 'a' };

/** An upstream that refuses the writes in `bad`, and keeps the value of the last that it accepted. */
async function register(...bad) {
  const state = { bad, value: undefined };
  const upstream = await upstreamOf(({ body }) => {
    if (state.bad.includes(JSON.parse(body))) return Response.json({}, { status: 422 });
    state.value = JSON.parse(body);
    return {};
  });
  return Object.assign(state, { upstream, origin: upstream.origin });
}

test.each([queue, reconcile])('%o without an ordering key is refused, with both ways to write one', (fallback) => {
  const callbacks = fallback === queue ? {} : { provisional() {}, onResult() {}, onRefusal() {} };
  for (const orderingKey of [{}, { orderingKey: undefined }, { orderingKey: true }]) {
    const make = () => fallback({ outbox: open(newFile()), ...callbacks, ...orderingKey });
    expect(make).toThrow(ConfigError);
    expect(make).toThrow(/orderingKey is .*orderingKey: \(payment\) =>.*orderingKey: false/);
  }
});

describe.each(bothStores().stores)('on %s', (_, newPlace) => {
  async function running(writes, api, options) {
    const place = await newPlace();
    await fill(place, writes, inOrder);
    const outbox = open(place);
    return { place, outbox, ...service(api.origin, outbox, { ...inOrder, ...options }) };
  }

  describe('a dead letter', () => {
    test.each(['from the outbox', 'live'])(
      'that a later write has overtaken %s is retried only by force',
      async (how) => {
        const api = await register(1);
        const { place, outbox, charge } = await running(how === 'live' ? [1] : [1, 2], api);
        await settlesTo(outbox, ['dead']);
        if (how === 'live') expect((await charge.sourced(2)).source).toBe('live');
        api.bad = [];
        expect(await outbox.retry({ state: 'dead' })).toEqual({ changed: 0, sending: 0, overtaken: 1 });
        expect(await switchgear('outbox', 'retry', place, '1')).toMatchObject({
          code: 2,
          err: expect.stringContaining('--force'),
        });
        expect([await states(outbox), api.value]).toEqual([['dead'], 2]);

        expect((await switchgear('outbox', 'retry', place, '1', '--force')).code).toBe(0);
        await settlesTo(outbox, []);
        expect(api.value).toBe(1);
      },
    );

    test('is not overtaken by a later write that was refused, and goes ahead of one that is still waiting', async () => {
      const api = await register(1, 2);
      const { outbox, payments, charge } = await running([1], api);
      await settlesTo(outbox, ['dead']);
      await charge(2);
      payments.force('open');
      await charge(3);
      expect(await outbox.retry({ state: 'dead' })).toEqual({ changed: 1, sending: 0 });
      api.bad = [];
      payments.release();
      await settlesTo(outbox, []);
      expect(api.upstream.bodies()).toEqual([1, 2, 1, 3]);
    });

    test('is overtaken by a later write that is in doubt, also once that is dropped', async () => {
      const api = await register(1);
      const { outbox, payments, charge } = await running([1], api);
      await settlesTo(outbox, ['dead']);
      payments.force('open');
      await charge(2);
      await api.upstream.fail('lost-response');
      payments.release();
      await settlesTo(outbox, ['dead', 'in-doubt']);
      expect((await outbox.retry({ id: 1 })).overtaken).toBe(1);
      await outbox.drop({ id: 2 });
      expect((await outbox.retry({ id: 1 })).overtaken).toBe(1);
    });
  });

  describe("an idempotent write older than its key's lifetime", () => {
    test('is in doubt if it may have been applied, until a person retries it', async () => {
      const api = await register();
      await api.upstream.fail('lost-response');
      const { place, outbox, payments, charge } = await running([], api, { idempotent: true });
      await charge(1);
      await payments.close();
      await api.upstream.recover();
      await shiftTimes(place, -24 * HOUR_MS);
      const sent = api.upstream.requests.length;
      service(api.origin, outbox, { ...inOrder, idempotent: true });
      await settlesTo(outbox, ['in-doubt']);
      expect([(await outbox.list())[0].problem, api.upstream.requests.length]).toEqual([
        expect.stringContaining('keyLifetime'),
        sent,
      ]);
      await outbox.retry({ id: 1 });
      await settlesTo(outbox, []);
    });

    test('is sent if it has only waited, and its lifetime begins with its first unclear attempt', async () => {
      const place = await newPlace();
      await fill(place, [1]);
      await shiftTimes(place, -48 * HOUR_MS);
      const api = await register();
      await api.upstream.fail(503);
      const outbox = open(place);
      service(api.origin, outbox, { idempotent: true, keyLifetime: '3s' });
      await settlesTo(outbox, ['in-doubt']);
      expect(api.upstream.requests.length).toBeGreaterThan(1);
    });
  });

  test('a write that may have been applied is in doubt once its operation is no longer idempotent', async () => {
    const api = await register();
    await api.upstream.fail(503);
    const { outbox, payments, charge } = await running([], api, { idempotent: true });
    await charge(1);
    await payments.close();
    await api.upstream.recover();
    service(api.origin, outbox, inOrder);
    await settlesTo(outbox, ['in-doubt']);
    expect(api.value).toBeUndefined();
  });

  describe('after a rename', () => {
    async function renamed(dependency, operation) {
      const place = await newPlace();
      await fill(place, [1, 2], inOrder);
      await shiftTimes(place, -25_000);
      const api = await register();
      const outbox = open(place);
      const payments = httpDependency(dependency, { origin: api.origin, timeout: { read: '2s', total: '2s' } });
      onTestFinished(() => payments.close());
      const pay = payments.operation(operation, post, { fallback: queue({ outbox, ...inOrder }) });
      const registry = new Registry();
      onTestFinished(exportToPrometheus([payments], { registry }));
      return { place, api, outbox, pay, registry };
    }

    test("an operation's writes are named as orphaned, and go on in order under the new name", async () => {
      const heard = warnings();
      const { place, api, outbox, pay, registry } = await renamed('payments', 'pay');
      expect((await pay.sourced(3)).source).toBe('queued');
      expect((await outbox.list()).map(({ orphaned }) => orphaned)).toEqual([true, true, undefined]);
      expect((await switchgear('outbox', 'list', place)).out).toMatch(
        /charge .* orphaned\n.*outbox reassign.*problem: it is orphaned/s,
      );
      expect(await registry.metrics()).toContain('orphaned_writes{dependency="payments",operation="charge"} 2');
      await eventually(() => expect(heard.join()).toContain('charge has 2 orphaned writes'));

      const handOver = await switchgear('outbox', 'reassign', place, '--operation', 'charge', '--to-operation', 'pay');
      expect(handOver).toEqual({ code: 0, out: 'Reassigned 2 entries.', err: '' });
      await settlesTo(outbox, []);
      expect([api.upstream.bodies(), (await outbox.backlog()).map(({ pending }) => pending)]).toEqual([
        [1, 2, 3],
        [0, 0],
      ]);
    });

    test("a dependency's writes show in the new one's metrics, and ordered ones move only by force", async () => {
      const { api, outbox, registry } = await renamed('billing', 'charge');
      expect(await registry.metrics()).toContain('orphaned_writes{dependency="billing",operation="payments/charge"} 2');
      const to = { dependency: 'billing' };
      expect(await outbox.reassign({ dependency: 'payments' }, to)).toEqual({ changed: 0, sending: 0, overtaken: 2 });
      await outbox.reassign({ dependency: 'payments', force: true }, to);
      await settlesTo(outbox, []);
      expect(api.upstream.bodies()).toEqual([1, 2]);
    });

    test('a write is not handed to an operation that has its idempotency key', async () => {
      const outbox = open(await newPlace());
      const own = { orderingKey: false, idempotencyKey: () => 'k' };
      const { payments, charge } = service('http://127.0.0.1:1', outbox, { ...own, options: { force: 'open' } });
      await Promise.all([charge(1), payments.operation('pay', post, { fallback: queue({ outbox, ...own }) })(1)]);
      expect(await outbox.reassign({ operation: 'charge' }, { operation: 'pay' })).toEqual({
        changed: 0,
        sending: 0,
        duplicate: 1,
      });
      await expect(outbox.reassign({}, { operation: 'pay' })).rejects.toThrow('give the old name');
    });
  });

  test('writes that wait for an open breaker are not orphaned, as any process can see', async () => {
    const place = await newPlace();
    await fill(place, [1]);
    await shiftTimes(place, -HOUR_MS);
    const observer = open(place);
    expect(await observer.backlog()).toMatchObject([{ orphaned: true }]);
    service('http://127.0.0.1:1', open(place), { options: { force: 'open' } });
    await eventually(async () => expect((await observer.backlog())[0]).not.toHaveProperty('orphaned'));
  });

  test('when the clock is set back an hour, fresh, ordered and backed-off writes are still sent', async () => {
    const api = await register();
    await api.upstream.fail(503);
    const place = await newPlace();
    const first = service(api.origin, open(place, { backoff: { initial: '1s' } }), { idempotent: true });
    await first.charge(0);
    await eventually(() => expect(first.deliveries).toContain('retry'));
    await first.payments.close();
    await fill(place, [1, 2, 3], inOrder);
    await fill(place, [4]);
    await shiftTimes(place, HOUR_MS);
    await api.upstream.recover();
    const outbox = open(place);
    service(api.origin, outbox, { idempotent: true });
    await settlesTo(outbox, []);
    expect(api.upstream.bodies().filter((n) => n > 0 && n < 4)).toEqual([1, 2, 3]);
  });

  test("an operation that is declared inside a request drains with nobody's context", async () => {
    const storage = new AsyncLocalStorage();
    const seen = [];
    const work = (context, n) => {
      seen.push(storage.getStore());
      storage.enterWith(`write ${n}`);
      return post(context, n);
    };
    const api = await register();
    const { outbox } = await storage.run('alice', () => running([1, 2], api, { work }));
    await settlesTo(outbox, []);
    expect(seen).toEqual([undefined, undefined]);
  });
});

test.each([
  ['is empty', []],
  ['holds a dead letter, and another process has it open', ['bad']],
])('delivered arguments are gone from the files of a SQLite outbox that %s', async (_, bad) => {
  const place = newFile();
  const secrets = numbers(40).map((n) => `card-4242-${n}`.repeat(n % 8 === 0 ? 2000 : 3));
  await fill(place, [...bad, ...secrets]);
  if (bad.length > 0) await open(place).list();
  const readable = () =>
    readdirSync(dirname(place)).some((file) => readFileSync(join(dirname(place), file)).includes('card-4242'));
  expect(readable()).toBe(true);
  const outbox = open(place);
  service((await register('bad')).origin, outbox);
  await settlesTo(
    outbox,
    bad.map(() => 'dead'),
  );
  await outbox.close();
  expect(readable()).toBe(false);
});
