import { describe, expect, onTestFinished, test } from 'vitest';
import { NotSentError, queue } from '../src/index.ts';
import { sqliteOutbox } from '../src/outbox/sqlite.ts';
import { fail, heard, never, onDefaults, watch } from './support/calls.ts';
import { newFile, numbers, service, settlesTo, shiftTimes, sorted, upstreamOf } from './support/outboxes.ts';

const notSent = () => Promise.reject(new NotSentError(new Error('down')));
const gapsOf = (times) => times.slice(1).map((ms, n) => ms - times[n]);

/** A dependency and an outbox on their defaults and a fake clock. `answer` plays the upstream. */
function shop(options) {
  const world = onDefaults(options);
  const { dep, clock } = world;
  const file = newFile();
  const outbox = sqliteOutbox(file);
  onTestFinished(() => Promise.all([outbox.close(), clock.advance('1m')]));
  const self = { ...world, outbox, sent: [], applied: [], answer: () => 1, deliveries: heard(dep, 'delivery') };
  const declare = (name, idempotent) => {
    const work = async (_, id) => {
      self.sent.push({ name, atMs: clock.now() });
      await self.answer(name);
      self.applied.push(id);
    };
    return dep.operation(name, work, { idempotent, fallback: queue({ outbox, orderingKey: false }) });
  };
  return Object.assign(self, {
    charge: declare('charge', false),
    save: declare('save', true),
    /** Stores writes that have not been tried, oldest first. It leaves the dependency forced open. */
    async store(...batches) {
      dep.force('open');
      for (const [operation, ids] of batches) await Promise.all(ids.map((id) => operation(id)));
    },
    /** Lets time pass in steps, with a few turns of the event loop in each for the store. */
    async pass(forMs, { everyMs = 100, each = () => {}, until = () => false } = {}) {
      for (let ms = everyMs; ms <= forMs && !until(); ms += everyMs) {
        each();
        for (const stepMs of [0, 0, 0, everyMs]) await clock.advance(stepMs);
        // The store keeps real time, so its back-offs must be moved along too.
        if (ms % 1000 === 0) shiftTimes(file, -1000);
      }
    },
    async expectAllApplied(count) {
      await self.pass(300_000, { until: () => self.applied.length >= count });
      expect(sorted(self.applied)).toEqual(numbers(count));
      await settlesTo(outbox, []);
    },
  });
}

describe('a write that is not idempotent', () => {
  test.each(['live', 'from the outbox'])('probes no more often than the fixed defaults would: %s', async (source) => {
    const world = shop();
    const { charge, sent } = world;
    let made = 10;
    await world.store([charge, numbers(made)]);
    world.dep.release();
    await world.trip({ operation: 'charge' });
    world.answer = notSent;
    await world.pass(100);
    const { refused } = world.dep.stats();
    await world.pass(240_000, { everyMs: 1000, each: () => source === 'live' && watch(charge(made++)) });

    const gapsMs = gapsOf([0, ...sent.map(({ atMs }) => atMs)]);
    expect(gapsMs.length).toBeGreaterThanOrEqual(2);
    for (const [round, gapMs] of gapsMs.entries()) expect(gapMs).toBeGreaterThanOrEqual(30_000 * 2 ** round);
    if (source !== 'live') expect(world.dep.stats().refused).toBe(refused);
    world.answer = () => 1;
    await world.expectAllApplied(made);
  });

  test('is no probe while reads are, and is sent as soon as they have closed the breaker', async () => {
    const world = shop();
    const { dep, charge, sent } = world;
    await world.trip({ operation: 'read' });
    let made = 0;
    const each = (read) => () => [watch(charge(made++)), watch(dep.call(read, { operation: 'read' }))];
    await world.pass(70_000, { everyMs: 500, each: each(fail) });
    expect(sent).toEqual([]);
    await world.pass(20_000, { everyMs: 500, each: each(() => 1), until: () => dep.state === 'closed' });
    expect(dep.state).toBe('closed');
    await world.pass(1000);
    expect(world.deliveries.length).toBeGreaterThan(5);
    await world.expectAllApplied(made);
  });

  test('is no probe while an idempotent write is due, though it is older and its turn has come', async () => {
    const world = shop({ breaker: { mode: 'auto', cooldown: { initial: '40s' } } });
    await world.store([world.charge, [0, 1, 2]], [world.save, [3, 4, 5]]);
    world.dep.release();
    await world.trip({ operation: 'read' });
    await world.expectAllApplied(6);
    expect(world.sent.map(({ name }) => name)).toEqual(['save', 'save', 'save', 'charge', 'charge', 'charge']);
  });

  test('is stored, and not sent with little time left, when a burst is more than can be answered', async () => {
    const world = shop({ bulkhead: { mode: 'auto', max: 8 } });
    let count = 0;
    world.answer = () => world.clock.sleep(++count % 8 === 0 ? 450 : 100);
    const calls = numbers(80).map((id) => watch(world.charge(id)));
    await world.pass(2000, { everyMs: 10 });
    expect(calls.filter(({ settled, error }) => !settled || error)).toEqual([]);
    await world.expectAllApplied(80);
  });
});

test.each([
  ['that were never tried', 50, 0],
  ['that have all failed before', 0, 3],
])(
  'with no live calls, the drain of writes %s starts within seconds of the end of a blip',
  async (_, untried, tried) => {
    const world = shop();
    await world.store([world.save, numbers(untried)]);
    world.dep.release();
    world.answer = fail;
    const live = numbers(tried).map((id) => world.save(id));
    await world.trip({ operation: 'save' });
    await Promise.all(live);
    await world.pass(5000);
    expect(world.sent.length).toBeGreaterThan(tried);
    world.answer = () => 1;
    await world.pass(8000);
    expect([world.dep.state, world.applied.length]).toEqual(['closed', untried + tried]);
    await world.expectAllApplied(untried + tried);
  },
);

describe('the drain does not keep claiming writes that are refused', () => {
  test('by the rate limit, and still uses most of that rate', async () => {
    const world = shop();
    const { dep, clock } = world;
    const counts = [];
    world.answer = () => {
      const second = Math.floor(clock.now() / 1000);
      counts[second] = (counts[second] ?? 0) + 1;
      return counts[second] > 10 ? Promise.reject({ status: 429 }) : 1;
    };
    await world.store([world.save, numbers(400)]);
    world.dep.release();
    await world.pass(20_000, { everyMs: 25, each: () => watch(dep.call(world.answer, { operation: 'save' })) });
    expect(dep.stats().rateLimit).toBeLessThan(15);
    const before = { refused: dep.stats().refused, applied: world.applied.length };
    await world.pass(5000, { everyMs: 20 });
    expect(dep.stats().refused - before.refused).toBeLessThan(20);
    expect(world.applied.length - before.applied).toBeGreaterThan(30);
    await world.expectAllApplied(400);
  });

  test("by their operation's breaker, and sends another operation's meanwhile", async () => {
    const world = shop();
    const { dep, traffic } = world;
    const ids = numbers(120);
    await world.store([world.save, ids.slice(0, 100)], [world.charge, ids.slice(100)]);
    world.dep.release();
    world.answer = (name) => (name === 'save' ? fail() : 1);
    await dep.call(() => 1, { operation: 'read' });
    await traffic(fail, { forMs: 15, everyMs: 1, operation: 'save' });
    expect(dep.stats().openOperations).toEqual(['save']);
    await world.pass(100);
    const { refused } = dep.stats();
    await world.pass(10_000, { everyMs: 20 });
    expect([dep.stats().refused - refused, sorted(world.applied)]).toEqual([0, ids.slice(100)]);
    world.answer = () => 1;
    await world.expectAllApplied(120);
  });

  test('as probes, because another operation makes a better one', async () => {
    const world = shop({ breaker: { mode: 'auto', cooldown: { initial: '10s' } } });
    const { dep } = world;
    await world.store([world.save, numbers(20)]);
    world.dep.release();
    await world.trip({ operation: 'save' });
    await dep.call(() => 1, { operation: 'read', fallback: 0 });
    const { refused } = dep.stats();
    await world.pass(19_000, { everyMs: 20 });
    expect(dep.stats().refused - refused).toSatisfy((count) => count > 0 && count <= 10);
    await world.expectAllApplied(20);
  });

  test('by a bulkhead that live calls have filled', async () => {
    const world = shop({ timeout: { total: '20s' } });
    await world.store([world.save, numbers(20)]);
    world.dep.release();
    for (let i = 0; i < 150; i++) watch(world.dep.call(() => world.clock.sleep('5s')));
    await world.pass(4000, { everyMs: 20 });
    expect((await world.outbox.list()).map(({ attempts }) => attempts)).toEqual(Array(20).fill(0));
    await world.expectAllApplied(20);
  });
});

test.each(['charge', 'save'])(
  "a %s that waits in the bulkhead's queue is given back within its lease",
  async (name) => {
    const world = shop();
    const { dep, clock, outbox } = world;
    await world.store([world[name], [0]]);
    world.dep.release();
    // The burst comes after the drain has seen free slots, and before its claim is stored.
    await new Promise((resolve) => process.nextTick(resolve));
    for (const _ of numbers(dep.stats().bulkhead.limit)) watch(dep.call(never));
    await world.pass(50, { everyMs: 10 });
    expect(dep.stats().bulkhead.queued).toBe(1);
    await world.pass(950, { everyMs: 10 });
    expect([await outbox.list(), world.sent, clock.now()]).toMatchObject([[{ state: 'waiting' }], [], 1000]);
    await world.expectAllApplied(1);
  },
);

test('over real HTTP, every write made before, during and after an outage is applied once', async () => {
  const applied = new Map();
  const upstream = await upstreamOf(
    ({ headers, body }) => void applied.set(headers['idempotency-key'], JSON.parse(body)),
  );
  const outbox = sqliteOutbox(newFile());
  onTestFinished(() => outbox.close());
  const { payments, charge } = service(upstream.origin, outbox, { idempotent: true, options: { breaker: undefined } });
  const faults = { 20: 'lost-response', 25: 'down', 60: 503 };
  for (const id of numbers(120)) {
    if (id in faults) await upstream.fail(faults[id]);
    if (id === 100) await upstream.recover();
    await charge(id);
  }
  await settlesTo(outbox, []);
  expect(sorted([...applied.values()])).toEqual(numbers(120));
  expect(payments.stats()).toMatchObject({ mode: 'auto', state: 'closed', trips: 1 });
});
