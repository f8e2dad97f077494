import { AsyncLocalStorage } from 'node:async_hooks';
import { getEventListeners } from 'node:events';
import { describe, expect, test, vi } from 'vitest';
import { fail, guarded, never, rejection, untilAborted, watch } from '../../../test/support/calls.ts';

describe('the total timeout', () => {
  test('answers the caller on time although the work ignores its signal', async () => {
    const { dep, clock } = guarded();
    const call = watch(dep.call(never));
    await clock.advance(999);
    expect(call.settled).toBe(false);
    await clock.advance(1);
    expect(call.error).toMatchObject({
      code: 'TIMEOUT',
      phase: 'total',
      message: 'inventory: timed out after 1s (timeout.total)',
    });
    expect(dep.stats()).toMatchObject({ failures: 1, timeouts: { total: 1 } });
  });

  test('aborts only the signal of the call that timed out, and none after a success', async () => {
    const { dep, clock } = guarded();
    const signals = [];
    const work = (ms) => (context) => signals.push(context.signal) && clock.sleep(ms);
    const first = watch(dep.call(work(5000)));
    await clock.advance(500);
    dep.call(work(600));
    await clock.advance('1m');
    expect(signals.map(({ reason }) => reason)).toEqual([first.error, undefined]);
    expect(first.error.code).toBe('TIMEOUT');
  });

  test('a signal first read after the timeout is already aborted', async () => {
    const { dep, clock } = guarded();
    let aborted = false;
    watch(
      dep.call(async (context) => {
        await clock.sleep('2s');
        aborted = context.signal.aborted;
      }),
    );
    await clock.advance('2s');
    expect(aborted).toBe(true);
  });

  test('the work is told the timeouts that only its driver can enforce', async () => {
    const { dep } = guarded({ timeout: { connect: '1s', read: 100, total: '2s' } });
    expect(await dep.call(({ timeout }) => timeout)).toEqual({ connect: 1000, read: 100, total: 2000 });
  });
});

describe("the caller's signal", () => {
  test('cancelling 100 calls rejects each with the reason, and leaves the window unchanged', async () => {
    const { dep, clock } = guarded();
    const caller = new AbortController();
    const fallback = vi.fn();
    const calls = Array.from({ length: 100 }, () => watch(dep.call(untilAborted, { signal: caller.signal, fallback })));
    expect(getEventListeners(caller.signal, 'abort')).toHaveLength(1);
    await clock.advance(499);
    caller.abort('left');
    await clock.advance(0);
    expect(calls.every(({ error }) => error === 'left')).toBe(true);
    expect(dep.stats()).toMatchObject({ cancelled: 100, fallbacks: 0, window: { calls: 0 }, bulkhead: { active: 0 } });
  });

  test('a cancel after half the timeout is a failure, still with no fallback', async () => {
    const { dep, clock } = guarded();
    const caller = new AbortController();
    const call = watch(dep.call(never, { signal: caller.signal, fallback: () => 1 }));
    await clock.advance(500);
    caller.abort('left');
    await clock.advance(0);
    expect([call.error, dep.stats().window.failures]).toEqual(['left', 1]);
  });

  test('one that is already aborted runs no work', async () => {
    const work = vi.fn();
    expect(await rejection(guarded().dep.call(work, { signal: AbortSignal.abort('gone') }))).toBe('gone');
    expect(work).not.toHaveBeenCalled();
  });

  test('no listener stays behind, however calls end', async () => {
    const { dep, clock } = guarded({ bulkhead: { max: 3, queue: 1 } });
    const { signal } = new AbortController();
    for (const work of [() => 1, fail, never, never, never]) watch(dep.call(work, { signal }));
    await clock.advance('1s');
    expect([dep.stats().calls, getEventListeners(signal, 'abort')]).toEqual([5, []]);
  });
});

describe("the caller's deadline", () => {
  test.each([
    [499, 0],
    ['500ms', 1],
  ])('of %s runs the fallback and counts %i failures', async (deadline, failures) => {
    const { dep, clock } = guarded();
    const call = watch(dep.call(never, { deadline, fallback: (cause) => cause.phase }));
    await clock.advance(500);
    expect([call.value, dep.stats().window.failures, dep.stats().timeouts.deadline]).toEqual(['deadline', failures, 1]);
  });

  test('never lengthens the total timeout', async () => {
    const { dep, clock } = guarded();
    const call = watch(dep.call(never, { deadline: '5s' }));
    await clock.advance('1s');
    expect(call.error.phase).toBe('total');
  });

  test.each([0, -5, new Date(0), Date.now() - 1])('that has passed runs no work: case %#', async (deadline) => {
    const work = vi.fn();
    expect((await rejection(guarded().dep.call(work, { deadline }))).phase).toBe('deadline');
    expect(work).not.toHaveBeenCalled();
  });
});

test("work and fallback run in their own caller's async context, on every path", async () => {
  const { dep, clock } = guarded({ bulkhead: { max: 2, queue: 2 } });
  const context = new AsyncLocalStorage();
  const own = () => context.getStore();
  const paths = {
    timedOut: never,
    failed: () => clock.sleep(10).then(fail),
    dequeued: () => clock.sleep(500).then(own),
    waitedTooLong: never,
    refused: never,
  };
  const calls = Object.entries(paths).map(([name, work]) => context.run(name, () => dep.call(work, { fallback: own })));
  await clock.advance('1s');
  expect(await Promise.all(calls)).toEqual(Object.keys(paths));
});
