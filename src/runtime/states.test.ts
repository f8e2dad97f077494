import { expect, test, vi } from 'vitest';
import { fail, guarded, never, untilAborted, watch } from '../../test/support/calls.ts';
import { dependency } from '../index.ts';

test('a fake clock runs window expiry, slow calls and the whole cycle with no real waiting', async () => {
  const { dep, clock } = guarded({ breaker: { window: { time: '30s' }, slow: { after: '400ms', rate: 1 } } });
  const seen = [];
  dep.on('transition', ({ to, reason }) => seen.push(`${to} ${reason}`));
  const calls = async (count, ms) => {
    for (let i = 0; i < count; i++) dep.call(() => clock.sleep(ms));
    await clock.advance(ms);
  };
  await calls(3, 500);
  await clock.advance('30s');
  await calls(3, 500);
  expect(seen).toEqual([]);
  await calls(1, 500);
  await clock.advance('10s');
  await calls(3, 100);
  expect(seen).toEqual(['open slow-rate', 'half-open cooldown-elapsed', 'closed probes-succeeded']);
});

test('of 100 calls after the cooldown, 3 are probes and 97 are refused at once; one failure reopens', async () => {
  const { dep, clock, trip } = guarded();
  await trip();
  await clock.advance('10s');
  const probes = [];
  const calls = Array.from({ length: 100 }, () =>
    watch(dep.call(() => new Promise((_, reject) => probes.push(reject)))),
  );
  await clock.advance(0);
  expect([probes.length, calls.filter(({ error }) => error?.code === 'CIRCUIT_OPEN').length]).toEqual([3, 97]);
  probes[1](new Error('still down'));
  await clock.advance(0);
  expect(dep.stats()).toMatchObject({ state: 'open', trips: 2 });
});

test('the only probe gives its place back on a cancel, and reopens if it never settles', async () => {
  const { dep, clock, trip } = guarded({ breaker: { probes: 1 } });
  await trip();
  await clock.advance('10s');
  const caller = new AbortController();
  const cancelled = watch(dep.call(untilAborted, { signal: caller.signal }));
  caller.abort('left');
  const hung = watch(dep.call(never));
  await clock.advance('1s');
  expect([cancelled.error, hung.error.code, dep.state]).toEqual(['left', 'TIMEOUT', 'open']);
});

test('a call from before the trip is counted, and only the probe decides', async () => {
  const { dep, clock, trip } = guarded({ timeout: { total: '1m' }, breaker: { probes: 1 } });
  dep.call(() => clock.sleep('11s'));
  await trip();
  await clock.advance('10s');
  watch(dep.call(() => clock.sleep('2s').then(fail)));
  await clock.advance('1s');
  expect(dep.stats()).toMatchObject({ state: 'half-open', successes: 1 });
  await clock.advance('1s');
  expect(dep.state).toBe('open');
});

test('after the cooldown, state and stats say half-open with no call, and reading them uses no probe', async () => {
  const { dep, clock, trip } = guarded({ breaker: { probes: 1 } });
  await trip();
  await clock.advance('10s');
  expect([dep.stats().state, dep.state, dep.state]).toEqual(['half-open', 'half-open', 'half-open']);
  expect([await dep.call(() => 1), dep.state]).toEqual([1, 'closed']);
});

test('refusals do not dilute the failure rate: it trips again on as few failures as the first time', async () => {
  const { dep, clock, trip } = guarded();
  await trip();
  for (let i = 0; i < 500; i++) await dep.call(never, { fallback: () => 0 });
  await clock.advance('10s');
  for (let i = 0; i < 3; i++) await dep.call(() => 1);
  await trip();
  expect(dep.stats()).toMatchObject({ failures: 8, refused: 500, refusals: { circuitOpen: 500 }, fallbacks: 500 });
});

test('moving the system clock ends no cooldown', async () => {
  const dep = dependency('a', { timeout: { total: '1s' }, breaker: { minCalls: 1 } });
  await dep.call(fail).catch(() => {});
  vi.setSystemTime(Date.now() + 86_400_000);
  const { state } = dep;
  vi.useRealTimers();
  expect(state).toBe('open');
});

test('listeners that throw, reject or stall harm no call and no other listener', async () => {
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  const { dep } = guarded();
  const heard = [];
  for (const name of ['call', 'transition', 'fallback']) {
    for (const listener of [() => JSON.parse('{'), fail, never, () => heard.push(name)]) dep.on(name, listener);
  }
  for (let i = 0; i < 5; i++) expect(await dep.call(fail, { fallback: () => 'ok' })).toBe('ok');
  expect(['call', 'transition', 'fallback'].map((name) => heard.filter((each) => each === name).length)).toEqual([
    5, 1, 5,
  ]);
  expect(warn).toHaveBeenCalledTimes(3);
  warn.mockRestore();
});

test('a listener can be removed, and an unknown event is an error', async () => {
  const { dep } = guarded();
  const listener = vi.fn();
  const remove = dep.on('call', listener);
  await dep.call(() => 1);
  remove();
  await dep.call(() => 1);
  expect(listener).toHaveBeenCalledOnce();
  expect(() => dep.on('open', listener)).toThrow('the events are transition, incident, call, fallback');
});

test('close waits for calls in flight and in the queue, and refuses new ones', async () => {
  const { dep, clock } = guarded({ bulkhead: { max: 1, queue: 1 } });
  const calls = [1, 2].map((value) => watch(dep.call(() => clock.sleep(50).then(() => value))));
  const closed = watch(dep.close());
  await expect(dep.call(() => 3, { fallback: () => 4 })).rejects.toMatchObject({ code: 'CLOSED' });
  await clock.advance(99);
  expect(closed.settled).toBe(false);
  await clock.advance(1);
  expect([closed.settled, calls.map(({ value }) => value)]).toEqual([true, [1, 2]]);
});

test('a probe whose work calls the same dependency can still close the breaker', async () => {
  const { dep, clock, trip } = guarded({ breaker: { probes: 1 } });
  const inner = dep.operation('inner', () => 1);
  await trip();
  await clock.advance('10s');
  expect(await dep.call(async () => (await inner()) + (await inner()))).toBe(2);
  expect(dep.stats()).toMatchObject({ state: 'closed', successes: 1, bulkhead: { active: 0 } });
});

test("the guard's own refusal of an inner call is no failure of the outer one", async () => {
  const { dep } = guarded({ bulkhead: { max: 1 } });
  expect(await dep.call(() => dep.call(never), { fallback: (cause) => cause.code })).toBe('BULKHEAD_FULL');
  expect(dep.stats().failures).toBe(0);
});
