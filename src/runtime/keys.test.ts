import { expect, test } from 'vitest';
import { fail, guarded, never, rejection, watch } from '../../test/support/calls.ts';

const tripKey = async (dep, key) => {
  for (let i = 0; i < 4; i++) await dep.call(fail, { key, fallback: 0 });
};
const touch = async (dep, count, prefix = 'key') => {
  for (let i = 0; i < count; i++) await dep.call(() => 1, { key: `${prefix} ${i}` });
};

test("a key's breaker goes through every state alone, and says whose it is", async () => {
  const { dep, clock } = guarded({ breaker: { probes: 1 } });
  const transitions = [];
  dep.on('transition', ({ key, to }) => transitions.push(`${key} ${to}`));
  await tripKey(dep, 7);
  expect([dep.stateOf('7'), dep.stateOf('other'), dep.state]).toEqual(['open', 'closed', 'closed']);
  const refusal = await rejection(dep.call(never, { key: 7n }));
  expect(refusal).toMatchObject({ code: 'CIRCUIT_OPEN', key: '7', retryAfterMs: 10_000 });
  expect([await dep.call(() => 1, { key: 8 }), await dep.call(() => 2)]).toEqual([1, 2]);
  expect(dep.stats()).toMatchObject({ trips: 1, window: { calls: 1 }, keys: { closed: 1, open: 1, halfOpen: 0 } });

  await clock.advance('10s');
  expect(dep.keys()).toMatchObject([{ key: '7', state: 'half-open' }, { key: '8' }]);
  await dep.call(() => 1, { key: 7 });
  expect(transitions).toEqual(['7 open', '7 half-open', '7 closed']);
});

test('an operation picks its key from its arguments', async () => {
  const { dep } = guarded();
  const read = dep.operation('read', (_, shard) => (shard === 'b' ? fail() : shard), {
    key: (shard) => shard.toUpperCase(),
    fallback: (cause) => cause.code ?? 'failed',
  });
  for (let i = 0; i < 4; i++) await read('b');
  expect([await read('a'), await read('b'), dep.stateOf('B')]).toEqual(['a', 'CIRCUIT_OPEN', 'open']);
  await expect(read(undefined)).rejects.toThrow(TypeError);
});

test('10,000 keys under a cap of 1,000 leave the open one open, and the latest ones remembered', async () => {
  const { dep } = guarded();
  await tripKey(dep, 'sick');
  await touch(dep, 10_000);
  const keys = dep.keys().map(({ key }) => key);
  expect(keys.length).toBeLessThanOrEqual(1000);
  expect(keys).toEqual(expect.arrayContaining(['sick', 'key 9999', 'key 9200']));
  expect(dep.stats().keys).toEqual({ closed: keys.length - 1, open: 1, halfOpen: 0, dropped: 10_001 - keys.length });
});

test('a key whose failures are far apart still trips among many healthy ones', async () => {
  const { dep } = guarded({ keys: { max: 10 } });
  for (let i = 0; i < 4; i++) {
    await dep.call(fail, { key: 'sick', fallback: 0 });
    await touch(dep, 50);
  }
  expect(dep.stateOf('sick')).toBe('open');
});

test('keys go in this order: healthy, failing, open, busy, forced', async () => {
  const { dep, clock } = guarded();
  dep.force('open', 'forced');
  watch(dep.call(never, { key: 'busy' }));
  await tripKey(dep, 'open');
  await dep.call(fail, { key: 'failing', fallback: 0 });
  await clock.advance(1);
  await touch(dep, 1);
  const left = [4, 3, 2, 1].map((max) => dep.configure({ keys: { max } }) ?? dep.keys().at(-1).key);
  expect(left).toEqual(['failing', 'open', 'busy', 'forced']);
});

test('keys that tripped and were never called again make room in the end', async () => {
  const { dep, clock } = guarded({ keys: { max: 10 } });
  for (let i = 0; i < 10; i++) await tripKey(dep, `gone ${i}`);
  await clock.advance('5m');
  await touch(dep, 8);
  expect(dep.stats().keys.closed).toBe(8);
});

test('a key that hangs holds only its share of the slots and of the queue, and others pass its waiters', async () => {
  const { dep, clock } = guarded({ bulkhead: { max: 4, queue: 4 } });
  const sick = Array.from({ length: 6 }, () => watch(dep.call(never, { key: 'sick' })));
  const well = ['a', 'b', 'c', 'd'].map((key) => watch(dep.call(() => clock.sleep(10), { key })));
  expect(dep.stats().bulkhead).toMatchObject({ active: 4, queued: 4 });
  await clock.advance(20);
  expect(well).toEqual(Array(4).fill({ settled: true }));
  expect(sick.map(({ error }) => error?.key)).toEqual([...Array(4), 'sick', 'sick']);
  expect(dep.keys()[0]).toMatchObject({ key: 'sick', active: 2 });
});

test("a waiter gets the slot that its own key's call gives up", async () => {
  const { dep, clock } = guarded({ bulkhead: { max: 2, queue: 2 } });
  const calls = [1, 2].map(() => watch(dep.call(() => clock.sleep(10), { key: 'a' })));
  await clock.advance(10);
  expect(calls.map(({ settled }) => settled)).toEqual([true, false]);
  await clock.advance(10);
  expect([calls[1], dep.keys()[0].active]).toEqual([{ settled: true }, 0]);
});

test("a call with another key inside a probe is judged by that key's breaker", async () => {
  const { dep, clock } = guarded({ breaker: { probes: 1 } });
  await tripKey(dep, 'a');
  await clock.advance('10s');
  await tripKey(dep, 'b');
  const inner = (key) => dep.call(() => 'sent', { key, fallback: 'refused' });
  expect(await dep.call(() => Promise.all(['a', undefined, 'b'].map(inner)), { key: 'a' })).toEqual([
    'sent',
    'sent',
    'refused',
  ]);
  expect(dep.stateOf('a')).toBe('closed');
});

test.each([[null], [{ id: 1 }], ['x'.repeat(1001)]])('a key that is none is refused by name', async (key) => {
  await expect(guarded().dep.call(never, { key })).rejects.toThrow(/inventory: key is .*; give a number, or text/);
});
