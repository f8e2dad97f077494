import { expect, test, vi } from 'vitest';
import { fail, guarded, never, untilAborted, watch } from '../../../test/support/calls.ts';

test('50 calls at once on a limit of 2 give 48 refusals, no failure, and a closed breaker', async () => {
  const { dep, clock } = guarded({ bulkhead: { max: 2 } });
  const calls = Array.from({ length: 50 }, () => watch(dep.call(() => clock.sleep(10))));
  await clock.advance(10);
  expect(calls.filter(({ error }) => error?.code === 'BULKHEAD_FULL')).toHaveLength(48);
  expect(dep.stats()).toMatchObject({ state: 'closed', successes: 2, failures: 0, refusals: { bulkheadFull: 48 } });
});

test('work that ignores its signal keeps its slot until it really ends', async () => {
  const { dep, clock } = guarded({ bulkhead: { max: 1 } });
  const first = watch(dep.call(() => clock.sleep('3s')));
  await clock.advance('1s');
  expect(first.error.code).toBe('TIMEOUT');
  await expect(dep.call(() => 1)).rejects.toMatchObject({ code: 'BULKHEAD_FULL' });
  await clock.advance('2s');
  expect(await dep.call(() => 1)).toBe(1);
});

test('work that outlasts the write-off loses its slot once, and is counted', async () => {
  const { dep, clock } = guarded({ bulkhead: { max: 1 } });
  watch(dep.call(() => clock.sleep('2m')));
  await clock.advance(60_999);
  expect(dep.stats().bulkhead).toMatchObject({ active: 1, writtenOff: 0 });
  await clock.advance(1);
  expect(dep.stats().bulkhead).toMatchObject({ active: 0, writtenOff: 1 });
  await clock.advance('2m');
  expect(dep.stats().bulkhead.active).toBe(0);
});

test('the queue is served in order, and is bounded in length and in waiting time', async () => {
  const { dep, clock } = guarded({ bulkhead: { max: 1, queue: 3, maxWait: 100 } });
  const ran = [];
  const calls = [0, 1, 2, 3, 4].map((id) => watch(dep.call(() => ran.push(id) && clock.sleep(40))));
  await clock.advance(0);
  expect(calls.map(({ settled }) => settled)).toEqual([false, false, false, false, true]);
  await clock.advance(100);
  expect(calls[3].error.code).toBe('BULKHEAD_FULL');
  await clock.advance('1s');
  expect(ran).toEqual([0, 1, 2]);
});

test('time in the queue counts against the total timeout, but not as slowness', async () => {
  const { dep, clock } = guarded({
    bulkhead: { max: 1, queue: 2, maxWait: '900ms' },
    breaker: { slow: { after: 450 } },
  });
  dep.call(() => clock.sleep(400));
  dep.call(() => clock.sleep(400));
  const last = watch(dep.call(untilAborted));
  await clock.advance('1s');
  expect([last.error.phase, dep.stats().window]).toEqual(['total', { calls: 3, failures: 1, slow: 0 }]);
});

test('a waiter who gave up never runs', async () => {
  const { dep, clock } = guarded({ bulkhead: { max: 1, queue: 2, maxWait: 100 } });
  const caller = new AbortController();
  const work = vi.fn();
  dep.call(() => clock.sleep(50));
  const waiters = [{ signal: caller.signal }, { deadline: 20 }].map((options) => watch(dep.call(work, options)));
  caller.abort('left');
  await clock.advance('1s');
  expect([waiters[0].error, waiters[1].error.phase, work.mock.calls]).toEqual(['left', 'deadline', []]);
});

test('a waiter is refused if the breaker opened while it waited', async () => {
  const { dep, clock } = guarded({ bulkhead: { max: 1, queue: 1 }, breaker: { minCalls: 1 } });
  watch(dep.call(() => clock.sleep(10).then(fail)));
  const waiter = watch(dep.call(never));
  await clock.advance(10);
  expect([waiter.error.code, dep.stats().bulkhead.active]).toEqual(['CIRCUIT_OPEN', 0]);
});

test('a probe that the bulkhead refuses gives its place back', async () => {
  const { dep, clock } = guarded({ bulkhead: { max: 1 }, breaker: { minCalls: 1, probes: 1 } });
  watch(dep.call(() => clock.sleep('20s')));
  await clock.advance('11s');
  await expect(dep.call(() => 1)).rejects.toMatchObject({ code: 'BULKHEAD_FULL' });
  await clock.advance('9s');
  expect([await dep.call(() => 1), dep.state]).toEqual([1, 'closed']);
});
