import { describe, expect, test } from 'vitest';
import { fail, heard, never, onDefaults, watch } from '../../test/support/calls.ts';

const ok = () => 1;
const throttled = () => Promise.reject({ status: 429 });

/** Work that is accepted ten times in each second, and answered 429 after that. */
function tenASecond(clock) {
  const counts = [];
  return () => {
    const second = Math.floor(clock.now() / 1000);
    counts[second] = (counts[second] ?? 0) + 1;
    return counts[second] > 10 ? throttled() : 1;
  };
}

describe.each([
  ['auto', 'fixed'],
  ['fixed', 'auto'],
])('configure() from %s to %s', (from, to) => {
  const make = () => {
    const world = onDefaults({ breaker: { mode: from }, bulkhead: { mode: from, max: 2, queue: 5 } });
    return { ...world, change: () => world.dep.configure({ breaker: { mode: to }, bulkhead: { mode: to } }) };
  };

  test('while closed keeps the failures so far, for keys too', async () => {
    const { dep, change } = make();
    const failBoth = async (count) => {
      for (let i = 0; i < count; i++) for (const key of [undefined, 'a']) await dep.call(fail, { key, fallback: 0 });
    };
    await failBoth(6);
    change();
    expect([dep.stats(), ...dep.keys()]).toMatchObject(Array(2).fill({ mode: to, window: { calls: 6, failures: 6 } }));
    await failBoth(3);
    expect([dep.state, dep.stateOf('a')]).toEqual(['closed', 'closed']);
    await failBoth(1);
    expect([dep.state, dep.stateOf('a')]).toEqual(['open', 'open']);
  });

  test('while open keeps the cooldown, and the incident stays one', async () => {
    const { dep, trip, traffic, change } = make();
    const incidents = heard(dep, 'incident');
    await trip();
    const { retryAfterMs } = dep.stats();
    change();
    expect(dep.stats()).toMatchObject({ mode: to, state: 'open', retryAfterMs });
    await traffic(fail, { forMs: 35_000 });
    await traffic(ok, { forMs: 120_000 });
    expect([dep.state, incidents.map(({ phase }) => phase)]).toEqual(['closed', ['start', 'end']]);
  });

  test.each([
    ['succeeds', ok, 'closed'],
    ['fails', fail, 'open'],
  ])('while half-open counts the probe under way, which %s', async (_, result, state) => {
    const { dep, clock, trip, endCooldown, change } = make();
    await trip();
    await endCooldown();
    for (let i = 0; i < 2; i++) await dep.call(ok);
    watch(dep.call(() => clock.sleep(50).then(result)));
    change();
    expect(dep.state).toBe('half-open');
    await clock.advance(50);
    expect(dep.state).toBe(state);
  });

  test.each(['open', 'closed'])('while forced %s stays so until the release', async (state) => {
    const { dep, traffic, change } = make();
    dep.force(state);
    change();
    await traffic(fail, { forMs: 200_000, everyMs: 2000 });
    expect(dep.stats()).toMatchObject({ state, trips: 0, refused: state === 'open' ? 100 : 0 });
    dep.release();
    expect(await dep.call(ok)).toBe(1);
  });

  test('answers and counts the calls that are running or waiting', async () => {
    const { dep, clock, change } = make();
    const calls = Array.from({ length: 6 }, () => watch(dep.call(() => clock.sleep(50).then(ok))));
    change();
    await clock.advance(150);
    expect(calls).toMatchObject(Array(6).fill({ value: 1 }));
    expect(dep.stats()).toMatchObject({ successes: 6, bulkhead: { mode: to, active: 0, queued: 0 } });
  });
});

test("configure() to mode 'auto' is refused until the fixed numbers are taken out", () => {
  const { dep } = onDefaults({ breaker: { minCalls: 5 } });
  expect(() => dep.configure({ breaker: { mode: 'auto' } })).toThrow('breaker.minCalls is a number that');
  expect(dep.stats().mode).toBe('fixed');
  dep.configure({ breaker: { minCalls: undefined } });
  expect(dep.stats().mode).toBe('auto');
});

test.each([undefined, 'a'])('configure() to a fixed breaker lifts the rate limit (key: %s)', async (key) => {
  const { dep, clock, traffic } = onDefaults();
  const figures = () => (key === undefined ? dep.stats() : dep.keys()[0]);
  await traffic(tenASecond(clock), { forMs: 5000, everyMs: 25, key });
  expect(figures().rateLimit).toBeLessThan(15);
  dep.configure({ breaker: { minCalls: 1000 } });
  expect(figures()).toMatchObject({ rateLimit: undefined, learned: undefined });
  expect(await traffic(ok, { forMs: 1000, everyMs: 25, key })).toMatchObject(Array(40).fill({ value: 1 }));
});

test("configure() to a fixed breaker ends an operation's incident", async () => {
  const { dep, trip, traffic } = onDefaults();
  await dep.call(ok, { operation: 'item' });
  await traffic(fail, { forMs: 2000, operation: 'search' });
  expect(dep.stats().openOperations).toEqual(['search']);
  dep.configure({ breaker: { mode: 'fixed' } });
  expect(dep.stats()).toMatchObject({ openOperations: [], incidents: [{ end: expect.any(Number) }] });
  expect(await dep.call(ok, { operation: 'search' })).toBe(1);
  await trip();
});

test('a floor and a ceiling on the cooldown hold for every wait', async () => {
  const { clock, traffic } = onDefaults({ breaker: { mode: 'auto', cooldown: { initial: '2s', max: '3s' } } });
  const sentAtMs = [];
  await traffic(() => sentAtMs.push(clock.now()) && fail(), { forMs: 200_000 });
  const gapsMs = sentAtMs.slice(10).map((ms, n) => ms - sentAtMs[n + 9]);
  expect(Math.min(...gapsMs)).toBeGreaterThanOrEqual(2000);
  expect(Math.max(...gapsMs)).toSatisfy((ms) => ms >= 3000 && ms <= 3100);
});

test("a self-tuning bulkhead's max is its ceiling, and the rest of a burst waits", async () => {
  const { dep, clock } = onDefaults({ bulkhead: { mode: 'auto', max: 20 } });
  const calls = Array.from({ length: 200 }, () => watch(dep.call(() => clock.sleep(10).then(ok))));
  expect(dep.stats().bulkhead).toMatchObject({ max: 20, limit: 20, active: 20, queued: 180 });
  await clock.advance(100);
  expect(calls).toMatchObject(Array(200).fill({ value: 1 }));
});

test('a refusal just after an outage does not blame bulkhead.max', async () => {
  const { dep, trip, endCooldown } = onDefaults({ bulkhead: { mode: 'auto', queue: 0 } });
  await trip();
  await endCooldown();
  for (let i = 0; i < 3; i++) await dep.call(ok);
  const { limit } = dep.stats().bulkhead;
  for (let i = 0; i < limit; i++) watch(dep.call(never));
  await expect(dep.call(ok)).rejects.toThrow(`the upstream has just come back, and gets only ${limit} calls at once`);
});

describe('in shadow', () => {
  test('an outage refuses nothing, and is counted as it would have been', async () => {
    const [live, shadow] = [onDefaults(), onDefaults({ shadow: true })];
    const incidents = heard(shadow.dep, 'incident');
    for (const { dep, traffic } of [live, shadow]) {
      dep.guard.random = () => 0.5;
      await traffic(fail, { forMs: 10_000 });
      await traffic(ok, { forMs: 10_000 });
    }
    const circuitOpen = live.dep.stats().refused;
    expect(circuitOpen).toBeGreaterThan(50);
    expect(shadow.dep.stats()).toMatchObject({ refused: 0, successes: 100, wouldRefuse: { circuitOpen } });
    expect(incidents).toMatchObject([{ shadow: true }, { shadow: true, phase: 'end', refused: circuitOpen }]);
  });

  test('a rate limit refuses nothing', async () => {
    const { dep, clock, traffic } = onDefaults({ shadow: true });
    await traffic(tenASecond(clock), { forMs: 5000, everyMs: 25 });
    expect(dep.stats()).toMatchObject({ refused: 0, wouldRefuse: { rateLimit: expect.toSatisfy((n) => n > 50) } });
  });

  test('no call of a burst waits', () => {
    const { dep } = onDefaults({ shadow: true });
    let running = 0;
    for (let i = 0; i < 500; i++) watch(dep.call(() => ++running && never()));
    expect(running).toBe(500);
  });
});

test('forced closed, it sends everything: into an outage, a hang and a rate limit', async () => {
  const { dep, clock, traffic } = onDefaults({ force: 'closed' });
  await dep.call(ok, { operation: 'item' });
  for (const work of [tenASecond(clock), fail, () => clock.sleep(900)])
    await traffic(work, { forMs: 4000, everyMs: 25 });
  expect(dep.stats()).toMatchObject({ refused: 0, trips: 0, rateLimit: undefined });
});

test('forced open, it sends no probe, and a late answer does not end that', async () => {
  const { dep, clock, traffic } = onDefaults();
  watch(dep.call(() => clock.sleep(500)));
  dep.force('open');
  await traffic(ok, { forMs: 10_000, everyMs: 10 });
  expect(dep.stats()).toMatchObject({ state: 'open', successes: 1, refusals: { forcedOpen: 1000 } });
});

test("one key's outage, hang or rate limit refuses no call of another key", async () => {
  const { dep, clock, traffic } = onDefaults({ timeout: { total: '10s' } });
  const faults = { down: fail, hung: () => clock.sleep('9s'), limited: tenASecond(clock) };
  const others = [];
  for (const key of Object.keys(faults)) await dep.call(ok, { key });
  for (let i = 0; i < 200; i++) {
    for (const [key, work] of Object.entries(faults)) watch(dep.call(work, { key }));
    others.push(watch(dep.call(ok)), ...(await traffic(ok, { forMs: 25, everyMs: 25, key: 'well' })));
  }
  expect(others).toMatchObject(Array(400).fill({ value: 1 }));
  expect(dep.stats().incidents).toMatchObject([
    { key: 'down', reason: 'failure-rate' },
    { key: 'hung', reason: 'overdue' },
  ]);
  expect(dep.keys().flatMap(({ key, rateLimit }) => (rateLimit ? [key] : []))).toEqual(['limited']);
});

describe('work that calls its own dependency does not wait for a slot that it holds', () => {
  async function nestedBurst({ dep, clock }, count, pause) {
    const outer = async () => {
      if (pause) await clock.sleep(1);
      return dep.call(() => clock.sleep(5).then(ok));
    };
    const results = Promise.all(Array.from({ length: count }, () => dep.call(outer, { fallback: 0 })));
    await clock.advance(1000);
    return (await results).filter((result) => result === 1).length;
  }

  test('in a burst', async () => {
    expect(await nestedBurst(onDefaults(), 500, false)).toBe(500);
  });

  test('in the slow start after an outage', async () => {
    const world = onDefaults();
    await world.trip();
    await world.clock.advance(world.dep.stats().retryAfterMs);
    for (let probe = 0; probe < 3; probe++) await world.dep.call(ok);
    expect(await nestedBurst(world, 40, true)).toBe(40);
  });
});
