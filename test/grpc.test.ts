import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import * as grpc from '@grpc/grpc-js';
import { describe, expect, test } from 'vitest';
import { grpcInterceptor } from '../src/grpc/index.ts';
import { httpDependency } from '../src/http/index.ts';
import * as switchgear from '../src/index.ts';
import { fakeClock } from '../src/testing/index.ts';
import { heard, rejection, watch } from './support/calls.ts';
import { exampleWith, runExample } from './support/doc-code.ts';
import { inventoryServer } from './support/grpc.ts';
import { eventually } from './support/servers.ts';

const { dependency, unavailable } = switchgear;
const { CANCELLED, DEADLINE_EXCEEDED, INTERNAL, NOT_FOUND, RESOURCE_EXHAUSTED, UNAVAILABLE } = grpc.status;
const soon = (check) => eventually(check, 10_000);

/** Each request says what the server is to do. */
const HANDLERS = {
  getStock({ request: { code, hang, pushback } }, reply) {
    const metadata = new grpc.Metadata();
    if (pushback) metadata.set('grpc-retry-pushback-ms', pushback);
    if (!hang) reply(code ? { code, details: 'no', metadata } : null, { count: 7 });
  },
  watchStock(call) {
    const { items, code, hang } = call.request;
    for (let item = 0; item < items; item++) call.write({ item });
    if (code) call.emit('error', { code, details: 'no' });
    else if (!hang) call.end();
  },
  addStock(call, reply) {
    const added = [];
    call.on('data', (item) => added.push(item)).on('end', () => reply(null, added));
  },
  syncStock(call) {
    call.on('data', (item) => call.write(item)).on('end', () => call.end());
  },
};

/** The dependency is on a fake clock, so a timeout comes only when a test asks for it. */
async function setUp(options = {}, interceptorOptions = {}) {
  const clock = fakeClock();
  const dep = dependency('inventory', { timeout: { read: '20s', total: '1m' }, clock, ...options });
  const server = await inventoryServer(HANDLERS);
  const client = server.connect({ interceptors: [grpcInterceptor(dep, interceptorOptions)] });
  const get = (request = {}, callOptions = {}) =>
    new Promise((resolve, reject) => {
      client.getStock(request, callOptions, (error, reply) => (error ? reject(error) : resolve(reply)));
    });
  const arrived = async (count = 1) => {
    await soon(() => expect(server.calls).toHaveLength(count));
    return server.calls.at(-1);
  };
  const cancelled = () =>
    soon(() => expect([server.calls.at(-1).cancelled, dep.stats().bulkhead.active]).toEqual([true, 0]));
  return { dep, clock, server, client, get, arrived, cancelled };
}

const secondsLeft = (call) => Math.round((Number(call.getDeadline()) - Date.now()) / 10_000) * 10;

describe('a unary call', () => {
  test("gets its reply, as an operation named after the method, in its caller's context", async () => {
    const { dep, client, get } = await setUp();
    const events = heard(dep, 'call');
    expect(await get()).toEqual({ count: 7 });
    expect(events).toMatchObject([{ operation: 'shop.Inventory/GetStock', outcome: 'success' }]);
    const storage = new AsyncLocalStorage();
    const store = new Promise((resolve) =>
      storage.run('mine', () => client.getStock({}, () => resolve(storage.getStore()))),
    );
    expect(await store).toBe('mine');
  });

  test.each([
    ["the dependency's", {}, undefined, 60],
    ["the method's", { operations: { 'shop.Inventory/GetStock': { timeout: { total: '5m' } } } }, undefined, 300],
    ["the caller's, if that is earlier", {}, 30_000, 30],
    ["ours, if the caller's is later", {}, 600_000, 60],
  ])('has a deadline that the server sees: %s', async (_, options, callersMs, seconds) => {
    const { get, server } = await setUp(options);
    await get({}, callersMs ? { deadline: Date.now() + callersMs } : {});
    expect(secondsLeft(server.calls[0])).toBe(seconds);
  });

  test('is cancelled on the server when it times out, and unavailable() gives 504', async () => {
    const { dep, clock, get, arrived, cancelled } = await setUp();
    const failing = rejection(get({ hang: true }));
    await arrived();
    await clock.advance('20s');
    const error = await failing;
    expect([error.code, unavailable(error).status]).toEqual([DEADLINE_EXCEEDED, 504]);
    expect(Object.keys(error.metadata)).not.toContain('cause');
    await cancelled();
    expect(dep.stats()).toMatchObject({ calls: 1, failures: 1, timeouts: { read: 1 } });
  });

  test("is our timeout even when gRPC's own timer is the first to fire", async () => {
    const { dep, get } = await setUp({ timeout: { total: 200 } });
    expect((await rejection(get({ hang: true }))).metadata.cause).toMatchObject({ code: 'TIMEOUT', phase: 'total' });
    expect(dep.stats()).toMatchObject({ failures: 1, timeouts: { total: 1 } });
  });

  test("is no failure when the caller's short deadline passes", async () => {
    const { dep, get } = await setUp();
    expect((await rejection(get({ hang: true }, { deadline: Date.now() + 200 }))).code).toBe(DEADLINE_EXCEEDED);
    expect(dep.stats()).toMatchObject({ failures: 0, timeouts: { deadline: 1 } });
  });

  test("is no failure when the deadline of the server's call that it is made for passes", async () => {
    const { dep, get } = await setUp();
    const parent = Object.assign(new Readable(), {
      getDeadline: (
        (atMs) => () =>
          atMs
      )(Date.now() + 200),
    });
    expect((await rejection(get({ hang: true }, { parent }))).code).toBe(DEADLINE_EXCEEDED);
    expect(dep.stats()).toMatchObject({ failures: 0, timeouts: { deadline: 1 } });
  });

  test('can be cancelled by its caller, whether it is running or queued', async () => {
    const { dep, client, server, arrived, cancelled } = await setUp({ bulkhead: { max: 1, queue: 1 } });
    const calls = [1, 2].map(() => client.getStock({ hang: true }, () => {}));
    await arrived();
    for (const call of calls.toReversed()) {
      call.cancel();
      expect(await once(call, 'status')).toMatchObject([{ code: CANCELLED, details: 'Cancelled on client' }]);
    }
    await cancelled();
    expect([server.calls.length, dep.stats().cancelled]).toEqual([1, 2]);
  });

  test('opens the breaker on UNAVAILABLE but not on NOT_FOUND, and is then refused unsent', async () => {
    const { dep, get, server } = await setUp();
    for (let i = 0; i < 15; i++)
      expect(await rejection(get({ code: NOT_FOUND }))).toMatchObject({ code: NOT_FOUND, details: 'no' });
    for (let i = 0; i < 10; i++) expect(unavailable(await rejection(get({ code: UNAVAILABLE })))).toBeUndefined();
    const refusal = await rejection(get());
    expect([dep.state, refusal.code, unavailable(refusal).status]).toEqual(['open', UNAVAILABLE, 503]);
    expect(server.calls).toHaveLength(25);
  });

  test('is retried only if it is idempotent, after the wait that the server asks for', async () => {
    const idempotent = ({ metadata, method }) => method.endsWith('/GetStock') && metadata.get('safe').length > 0;
    const { dep, clock, client, get, server, arrived } = await setUp({ retry: { attempts: 2 } }, { idempotent });
    const request = { code: RESOURCE_EXHAUSTED, pushback: '5000' };
    await rejection(get(request));
    const metadata = new grpc.Metadata();
    metadata.set('safe', 'yes');
    const status = once(
      client.getStock(request, metadata, () => {}),
      'status',
    );
    await soon(() => expect(dep.stats().failures).toBe(2));
    await clock.advance(5000);
    expect(dep.stats().retries.sent).toBe(0);
    await clock.advance(50);
    expect((await arrived(3)).request).toEqual(request);
    expect([(await status)[0].code, server.calls.length]).toEqual([RESOURCE_EXHAUSTED, 3]);
  });

  test("goes to its key's breaker, and fails if the key can't be made", async () => {
    const keys = ['eu', {}];
    const { dep, get } = await setUp({}, { key: () => keys.shift() });
    await get();
    expect(dep.keys()).toMatchObject([{ key: 'eu' }]);
    expect(await rejection(get())).toMatchObject({ code: INTERNAL, details: expect.stringContaining('key is {}') });
  });
});

describe('a server stream', () => {
  test('gives every item, as one call', async () => {
    const { dep, client } = await setUp();
    expect(await client.watchStock({ items: 100 }).toArray()).toHaveLength(100);
    expect(dep.stats()).toMatchObject({ calls: 1, successes: 1, bulkhead: { active: 0 } });
  });

  test('fails on an error or a stall in mid-stream', async () => {
    const { dep, clock, client, cancelled } = await setUp();
    expect((await rejection(client.watchStock({ items: 2, code: UNAVAILABLE }).toArray())).code).toBe(UNAVAILABLE);
    const stalling = client.watchStock({ items: 1, hang: true });
    const failing = once(stalling, 'error');
    await once(stalling, 'data');
    await sleep(20);
    await clock.advance('20s');
    expect((await failing)[0].metadata.cause.phase).toBe('read');
    await cancelled();
    expect(dep.stats().failures).toBe(2);
  });

  test('may be read slowly, and cancelled, and is a success', async () => {
    const { dep, clock, client, cancelled } = await setUp();
    const call = client.watchStock({ items: 100, hang: true }).on('error', () => {});
    call.read(0);
    await soon(() => expect(call.readableLength).toBe(call.readableHighWaterMark));
    await clock.advance('50s');
    call.cancel();
    await cancelled();
    expect(dep.stats()).toMatchObject({ calls: 1, successes: 1 });
  });
});

describe('a call whose request is a stream', () => {
  test('waits for its slot, and then sends everything in order', async () => {
    const { dep, client, get } = await setUp({ bulkhead: { max: 1, queue: 2 } });
    const items = [...Array(50).keys()].map((item) => ({ item }));
    const first = get();
    const added = new Promise((resolve) => Readable.from(items).pipe(client.addStock((_, reply) => resolve(reply))));
    const synced = Readable.from(items).pipe(client.syncStock()).toArray();
    expect(await Promise.all([first, added, synced])).toEqual([{ count: 7 }, items, items]);
    expect(dep.stats()).toMatchObject({ calls: 3, successes: 3 });
  });

  test('is no hang and no failure while its caller has more to send', async () => {
    const { dep, clock, client, get, arrived } = await setUp();
    await get();
    const uploads = Array.from({ length: 20 }, () => client.addStock(() => {}));
    const statuses = Promise.all(uploads.map((call) => once(call, 'status')));
    await arrived(21);
    await clock.advance('30s');
    expect(await get()).toEqual({ count: 7 });
    await clock.advance('30s');
    expect((await statuses).map(([{ code }]) => code)).toEqual(Array(20).fill(DEADLINE_EXCEEDED));
    expect(dep.stats()).toMatchObject({ failures: 0, trips: 0, openOperations: [] });
  });

  test('that is refused does not leave its writer waiting', async () => {
    const { client } = await setUp({ force: 'open' });
    const call = client.addStock(() => {});
    const status = once(call, 'status');
    await pipeline(Readable.from(Array(100).fill({})), call);
    expect((await status)[0].code).toBe(UNAVAILABLE);
  });
});

describe('inside work of the same dependency', () => {
  test('a call is counted once, and needs no second slot', async () => {
    const { dep, client, get } = await setUp({ bulkhead: { max: 1 } });
    await dep.call(async () => [await get(), await get()]);
    await rejection(dep.call(() => get({ code: NOT_FOUND }), { fallback: 0 }));
    expect(await dep.call(() => get({ code: UNAVAILABLE }), { fallback: 0 })).toBe(0);
    expect(await Readable.from(dep.stream(() => client.watchStock({ items: 3 }))).toArray()).toHaveLength(3);
    expect(dep.stats()).toMatchObject({ calls: 4, successes: 2, ignored: 1, failures: 1 });
  });

  test("a call has that work's deadline, and is cancelled with it", async () => {
    const { dep, get, arrived, cancelled } = await setUp();
    const controller = new AbortController();
    const report = dep.operation('report', () => get({ hang: true }), { timeout: { total: '5m' } });
    watch(report.with({ signal: controller.signal, deadline: '2m' })());
    expect(secondsLeft(await arrived())).toBe(120);
    controller.abort();
    await cancelled();
    expect(dep.stats()).toMatchObject({ calls: 1, cancelled: 1 });
  });
});

test('the example in the docs gives a reply, or its fallback', async () => {
  const server = await inventoryServer({
    getStock: ({ request }, reply) => reply(request.sku === 'down' ? { code: UNAVAILABLE } : null, { count: 7 }),
  });
  function InventoryClient(_address, _credentials, options) {
    return server.connect(options);
  }
  const modules = { '@grpc/grpc-js': grpc, switchgear, 'switchgear/grpc': { grpcInterceptor } };
  const code = exampleWith('docs/grpc.md', 'new InventoryClient');
  const { inventory, stockOf } = await runExample(code, { modules, declared: { InventoryClient } });
  inventory.configure({ timeout: { total: '1m' } });
  expect([await stockOf('A-1'), await stockOf('down')]).toEqual([{ count: 7 }, null]);
  expect(inventory.stats().calls).toBe(2);
});

test('bad arguments are a ConfigError with the fix', () => {
  const timeout = { read: 1, total: 1 };
  expect(() => grpcInterceptor('inventory')).toThrow('give what dependency() returns');
  expect(() => grpcInterceptor(httpDependency('a', { origin: 'http://127.0.0.1', timeout }))).toThrow(
    'an HTTP dependency',
  );
  expect(() => grpcInterceptor(dependency('a', { timeout }), { idempotent: true })).toThrow('give a function');
});
