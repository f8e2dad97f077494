import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { fail } from '../../../test/support/calls.ts';
import { dependency } from '../../index.ts';
import { fakeClock } from '../../testing/index.ts';

const FIXED = { mode: 'fixed' };
const MINUTE_MS = 60_000;
const ok = () => 'ok';
const FIRST_RELEASE = JSON.parse(readFileSync('test/fixtures/snapshot-1.json', 'utf8'));

/** A dependency in a new process, whose clock starts from 0 at this time of day. */
function restarted(snapshot, epochMs, breaker) {
  const dep = dependency('inventory', {
    timeout: { total: '1s' },
    breaker,
    clock: { ...fakeClock(), originMs: epochMs },
  });
  dep.restore(snapshot && JSON.parse(JSON.stringify(snapshot)));
  return dep;
}

async function send(dep, work, calls, key) {
  for (let i = 0; i < calls; i++) await dep.call(work, { key, fallback: 0 });
}

/** A serverless function: each invocation restores, makes one call and takes a snapshot. */
function serverless(everyMs, breaker) {
  let nowMs = 0;
  const service = {
    snapshot: undefined,
    /** Invokes it so many times, and gives the numbers of the invocations whose call was sent. */
    async invoke(work, times) {
      const sent = [];
      for (let i = 0; i < times; i++, nowMs += everyMs) {
        const dep = restarted(service.snapshot, nowMs, breaker);
        await send(dep, () => sent.push(i) && work(), 1);
        service.snapshot = dep.snapshot();
      }
      return sent;
    },
  };
  return service;
}

test.each([100, 1000, 10_000])(
  'a function that is invoked every %d ms opens after 10 failures, probes at growing gaps, recovers and learns',
  async (everyMs) => {
    const service = serverless(everyMs);
    await service.invoke(ok, 50);
    await service.invoke(fail, 9);
    expect(service.snapshot.breaker.state).toBe('closed');
    await service.invoke(fail, 1);
    expect(service.snapshot.breaker.state).toBe('open');

    const probes = await service.invoke(fail, 600);
    const gaps = probes.slice(1).map((probe, index) => probe - probes[index]);
    expect(probes.length).toBeLessThan(60);
    expect(gaps.at(-1)).toBeGreaterThan(1.5 * gaps[0]);

    expect((await service.invoke(ok, 80)).length).toBeGreaterThan(20);
    const { state, learned } = service.snapshot.breaker;
    expect([state, learned.outagesMs.map((ms) => ms / everyMs)]).toEqual(['closed', [expect.closeTo(620, -2)]]);
  },
);

test('a function with a fixed breaker and one call a minute opens, backs off and recovers', async () => {
  const service = serverless(MINUTE_MS, FIXED);
  await service.invoke(ok, 20);
  await service.invoke(fail, 4);
  expect(service.snapshot.breaker.state).toBe('closed');
  await service.invoke(fail, 1);
  expect(service.snapshot.breaker.state).toBe('open');
  expect(await service.invoke(fail, 10)).toEqual([0, 2, 5, 8]);
  await service.invoke(ok, 5);
  expect(service.snapshot.breaker.state).toBe('closed');
});

test("the first release's snapshot opens whole in a fixed breaker", () => {
  expect(restarted(FIRST_RELEASE, FIRST_RELEASE.takenAtMs, FIXED).snapshot()).toEqual(FIRST_RELEASE);
});

test("a self-tuning breaker carries on from the first release's snapshot", async () => {
  const dep = restarted(FIRST_RELEASE, FIRST_RELEASE.takenAtMs + 5000);
  const states = () => ['open', 'probing', 'failing', 'banned', 'well'].map((key) => dep.stateOf(key));
  expect(states()).toEqual(['open', 'half-open', 'closed', 'open', 'closed']);
  await expect(dep.call(ok, { key: 'open' })).rejects.toMatchObject({ retryAfterMs: 10_000 });
  await send(dep, ok, 1, 'probing');
  await send(dep, fail, 1, 'failing');
  expect(states()).toEqual(['open', 'closed', 'open', 'open', 'closed']);

  await send(dep, fail, 3);
  expect(dep.state).toBe('closed');
  await send(dep, fail, 1);
  expect(dep.state).toBe('open');
});

test('a fixed breaker carries on from a self-tuning one', async () => {
  const dep = restarted(undefined, 0);
  await send(dep, fail, 9);
  await send(dep, fail, 10, 'eu');
  const fixed = restarted(dep.snapshot(), 0, FIXED);
  expect([fixed.state, fixed.stateOf('eu')]).toEqual(['closed', 'open']);
  await send(fixed, fail, 1);
  expect([fixed.state, fixed.snapshot().breaker.learned]).toEqual(['open', undefined]);
});

test('a self-tuning key is left out while it is well, and then has only the calls that could help to open it', async () => {
  const dep = restarted(undefined, 0);
  for (const key of ['well', 'mended', 'failing']) await send(dep, ok, 30, key);
  for (const key of ['mended', 'failing']) {
    await send(dep, fail, 5, key);
    await send(dep, ok, 4, key);
  }
  await send(dep, fail, 9, 'failing');
  expect(dep.snapshot().keys).toMatchObject([{ key: 'failing', breaker: { window: [[0, 9, 9, 0]] } }]);
  const next = restarted(dep.snapshot(), 0);
  await send(next, fail, 1, 'failing');
  expect(next.stateOf('failing')).toBe('open');
});

test('a key that has recovered keeps the length of its outage', async () => {
  const dep = restarted(undefined, 0);
  await send(dep, fail, 10, 'eu');
  const later = restarted(dep.snapshot(), MINUTE_MS);
  await send(later, ok, 10, 'eu');
  expect(later.snapshot().keys).toMatchObject([{ breaker: { state: 'closed', learned: { outagesMs: [MINUTE_MS] } } }]);
});

test('a fixed key is left out once its window has stretched to hold nothing but old successes', async () => {
  const dep = restarted(undefined, 0, FIXED);
  await send(dep, ok, 3, 'well');
  await send(dep, fail, 3, 'failing');
  const keysAt = (ms) =>
    restarted(dep.snapshot(), ms, FIXED)
      .snapshot()
      .keys.map(({ key }) => key);
  expect([keysAt(1000), keysAt(MINUTE_MS)]).toEqual([['well', 'failing'], ['failing']]);
});
