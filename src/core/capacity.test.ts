import { describe, expect, test } from 'vitest';
import {
  answer,
  autoSettings,
  burst,
  during,
  failure,
  HANG,
  seeded,
  simulate,
  traffic,
  workers,
} from '../../test/support/simulation.ts';

const FOR_GOOD = Number.POSITIVE_INFINITY;
const waitedMs = ({ atMs, endMs }) => endMs - atMs;
const refused = ({ calls }) => calls.filter(({ outcome }) => outcome === 'full');

describe('a burst', () => {
  test.each([
    ['cold', []],
    ['after one slow first call', [{ atMs: 0, isSlow: true }]],
    ['after steady traffic', traffic(10, 5000)],
  ])('of 500 is answered, 100 at a time and in order: %s', (_, before) => {
    const run = simulate([...before, ...burst(500, 5000)], (_nowMs, { isSlow }) => answer(isSlow ? 900 : 150));
    expect([run.between(5000).good, run.peakInFlight]).toEqual([500, 100]);
    expect(run.calls.at(-1).sentMs).toBeLessThanOrEqual(5650);
  });

  test('that is too large is served as far as the time allows, and no call is sent that cannot be answered', () => {
    const run = simulate(burst(1000, 0), () => answer(300));
    expect(run.between()).toMatchObject({ good: 300, failed: 0, refused: 700 });
    expect(Math.max(...refused(run).map(waitedMs))).toBeLessThan(900);
  });

  test('a call that joins the queue too late to be answered is refused at once', () => {
    const run = simulate([...burst(800, 0), ...burst(400, 150)], () => answer(100));
    expect(run.between(150).good).toBeGreaterThan(50);
    expect(new Set(refused(run).map(waitedMs))).toEqual(new Set([0]));
  });

  test('behind calls that hang, waiters leave at half of the timeout, and new calls are refused at once', () => {
    const settings = autoSettings(1000, {
      breaker: { mode: 'fixed', window: { calls: 500 }, minCalls: 500, failureRate: 1, cooldown: {}, probes: 1 },
    });
    const run = simulate([{ atMs: 0 }, ...burst(150, 1000), { atMs: 1200 }], during([[1000, FOR_GOOD]], HANG), {
      settings,
    });
    expect(refused(run).map(waitedMs)).toEqual([...Array(50).fill(500), 0]);
  });

  test('whose first answers are late keeps its place while the breaker takes that for a hang', () => {
    const run = simulate(
      [...traffic(10, 1000), ...burst(500, 1000), { atMs: 1250 }],
      during([[1000, 1001]], answer(300)),
    );
    expect([run.trips.length, run.between(1000, 1001).good]).toEqual([1, 500]);
  });

  test('the timeout of a call that spent its time in the queue is not held against the upstream', () => {
    const run = simulate(burst(300, 0), during([[0, 1]], answer(400), answer(700)));
    expect([run.between().failed, run.trips]).toEqual([100, []]);
  });

  test('keeps to queue and maxWait, if they are given', () => {
    const goodWith = (bulkhead) =>
      simulate(burst(500, 0), () => answer(100), { settings: autoSettings(1000, { bulkhead }) }).between().good;
    expect([{ queue: 50 }, { maxWait: 250 }, { mode: 'fixed', queue: 500 }].map(goodWith)).toEqual([150, 300, 500]);
  });
});

describe('overload', () => {
  test('a limit on latency that hovers around its target, whatever the load, does not drift down', () => {
    const lost = [1, 2, 3, 4, 5, 6, 7, 8].map((seed) => {
      const random = seeded(seed);
      const spread = () => Math.exp(0.5 * Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random()));
      const offered = [...traffic(10, 40_000, { random }), ...traffic(60, 100_000, { fromMs: 40_000, random })];
      const upstream = (nowMs) => answer((nowMs < 40_000 ? 50 : 1400) * spread());
      return refused(simulate(offered, upstream, { settings: autoSettings(3500) })).length / offered.length;
    });
    expect(lost.reduce((sum, each) => sum + each) / lost.length).toBeLessThan(0.1);
  });

  const steady = (workMs) => () => workMs;
  const varied = (workMs, random) => () => -Math.log(random()) * workMs;

  test.each([
    ['twice the capacity', 80, 40, () => workers(4, steady(100))],
    ['a little over it', 46, 40, () => workers(4, steady(100))],
    ['ten times', 400, 40, () => workers(4, steady(100))],
    ['work that varies', 80, 40, () => workers(2, varied(50, seeded(1)))],
    ['a small upstream', 20, 10, () => workers(1, steady(100))],
    ['a large one, where the ceiling is limit enough', 1000, 500, () => workers(10, steady(20))],
  ])('%s: nearly all of the capacity is used, and little times out', (_, offered, capacity, upstream) => {
    const { good, failed } = simulate(traffic(offered, 60_000, { random: seeded(2) }), upstream()).between();
    expect(good / (capacity * 60)).toBeGreaterThan(0.93);
    expect(failed / good).toBeLessThan(0.08);
  });

  test('the breaker stays closed, the limit suits the timeout, and the rest are refused at once', () => {
    const run = simulate(traffic(80, 30_000), workers(4, steady(100)));
    expect([run.trips, run.between().failed]).toEqual([[], 0]);
    expect(run.gate.limitAt(30_000)).toBeCloseTo(24, -0.5);
    const settled = refused(run).filter(({ atMs }) => atMs > 5000);
    expect(settled.filter((call) => waitedMs(call) > 0).length / settled.length).toBeLessThan(0.02);
  });

  test('a cold start is followed as it warms, and then no call is refused', () => {
    const run = simulate(
      traffic(100, 60_000),
      workers(4, (nowMs) => Math.max(20, 200 - nowMs / 150)),
    );
    expect(run.between(5000).failed).toBe(0);
    expect([run.between(30_000).refused, run.gate.limitAt(60_000)]).toEqual([0, 100]);
  });

  test('a queue whose latency varies too much to show the pattern is limited by its timeouts', () => {
    const random = seeded(3);
    const queue = workers(1, steady(25));
    const noisy = (nowMs) => answer(queue(nowMs).afterMs * (0.2 + 1.6 * random()));
    const { good, failed } = simulate(traffic(60, 40_000), noisy).between(10_000);
    expect(good / (40 * 30)).toBeGreaterThan(0.9);
    expect(failed / good).toBeLessThan(0.08);
  });

  test('the limit goes by the read timeout where that is the tighter one', () => {
    const settings = { ...autoSettings(), timeout: { read: 500, total: 5000 } };
    const limitWith = (longestReadMs) => {
      const { gate } = simulate([], undefined, { settings });
      for (let inFlight = 1; inFlight < 60; inFlight++)
        gate.capacity.onAnswer({ inFlight }, inFlight * 7, { longestReadMs: longestReadMs(inFlight) }, 0);
      return gate.limitAt(0);
    };
    expect([limitWith((inFlight) => inFlight * 7), limitWith(() => 0)]).toEqual([43, 100]);
  });

  test('a fixed bulkhead keeps its limit', () => {
    const settings = autoSettings(1000, { bulkhead: { mode: 'fixed', max: 35, queue: 0 } });
    expect(simulate(traffic(80, 10_000), workers(4, steady(100)), { settings }).gate.limitAt(10_000)).toBe(35);
  });

  test.each([
    ['a fifth of the calls hang, and the others are quick', (random) => (random() < 0.2 ? HANG : answer(20))],
    ['slow calls have a tail beyond the timeout', (random) => answer(300 + 850 * random())],
    ['slow calls fail', (random) => (random() < 0.3 ? failure(500, { afterMs: 700 }) : answer(700))],
  ])('timeouts and slowness that load does not cause cost under 1%%: %s', (_, result) => {
    const random = seeded(4);
    const { calls, refused } = simulate(traffic(40, 600_000, { random }), () => result(random)).between();
    expect(refused / calls).toBeLessThan(0.01);
  });
});

describe('a call that its caller gave up', () => {
  test('was overdue only by the latency that has been learned', () => {
    const { gate, calls } = simulate(traffic(10, 5000), () => answer(400));
    expect([700, 800, 801].map((waitedMs) => gate.isOverdue(calls[0], waitedMs, 1000))).toEqual([false, false, true]);
  });

  test('or, before any answer, after half of the timeout, unless an earlier caller is still waiting', () => {
    const { gate } = simulate([], undefined);
    const [first, second] = burst(2, 0);
    for (const call of [first, second]) gate.enter(call, 0);
    const asked = [
      [first, 499],
      [first, 500],
      [second, 900],
    ];
    expect(asked.map(([call, waitedMs]) => gate.isOverdue(call, waitedMs, 1000))).toEqual([false, true, false]);
  });
});

describe('a queue that drains in time loses no call', () => {
  const server = () => workers(4, () => 100);

  test.each([50, 70])('in batches of %s', (size) => {
    const calls = Array.from({ length: 10 }, (_, index) => burst(size, index * 15_000)).flat();
    const run = simulate(calls, server(), { settings: autoSettings(2000) });
    expect([run.between().good, run.trips]).toEqual([10 * size, []]);
  });

  test('when calls keep coming behind a batch, and are answered long after the usual latency', () => {
    const calls = [...traffic(1, 5000), ...burst(70, 5000), ...traffic(40, 30_000, { fromMs: 5100 })];
    const run = simulate(calls, server(), { settings: autoSettings(2000) });
    expect([run.between().refused, run.between().failed, run.trips]).toEqual([0, 0, []]);
  });
});

describe.each(['operation', 'key'])('a quick %s loses no call', (field) => {
  const mix = (slowRate) => [
    ...traffic(slowRate, 60_000, { [field]: 'slow' }),
    ...traffic(20, 60_000, { [field]: 'quick' }),
  ];
  const lostByQuick = ({ between }) => between(0, FOR_GOOD, (call) => call[field] === 'quick').refused;

  test('beside one that is overloaded, which still gets its capacity', () => {
    const queue = workers(4, () => 200);
    const run = simulate(mix(60), (nowMs, call) => (call[field] === 'slow' ? queue(nowMs) : answer()), {
      settings: autoSettings(2000),
    });
    expect(lostByQuick(run)).toBe(0);
    expect(run.between(10_000, FOR_GOOD, (call) => call[field] === 'slow').good / (20 * 50)).toBeGreaterThan(0.9);
  });

  test('beside one that would fill the bulkhead', () => {
    const run = simulate(mix(200), (_, call) => answer(call[field] === 'slow' ? 800 : 10));
    expect(lostByQuick(run)).toBe(0);
    expect(Math.max(...run.calls.filter((call) => call[field] === 'quick').map(waitedMs))).toBeLessThan(11);
  });
});

test('shadow mode reports about the calls that the queue would refuse', () => {
  const refusedShare = (perSecond, shadow) => {
    const { calls, refused } = simulate(traffic(perSecond, 60_000), () => answer(500), {
      settings: autoSettings(2000, { shadow }),
    }).between(10_000);
    return refused / calls;
  };
  expect([refusedShare(190, true), refusedShare(190, false)]).toEqual([0, 0]);
  expect(refusedShare(300, true)).toBeCloseTo(refusedShare(300, false), 1);
  expect(refusedShare(300, true)).toBeGreaterThan(0.3);
});

test('a hang from the first call on leaves slots too', () => {
  const run = simulate(traffic(200, 1500), () => HANG, { settings: autoSettings(2000) });
  expect(run.calls.filter(({ sentMs }) => sentMs < 2000)).toHaveLength(60);
});
