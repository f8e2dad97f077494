import { afterEach, expect, test, vi } from 'vitest';
import { labelled } from '../../../test/support/troubled-logs.ts';
import { EPOCH, seeded, traceOf, workload } from '../../../test/support/workload.ts';
import { resolveSettings } from '../../config/resolve.ts';
import { Gate } from '../../core/gate.ts';
import { dependency } from '../../index.ts';
import { fakeClock } from '../../testing/index.ts';
import { replay, replayUnguarded } from './replay.ts';

afterEach(() => vi.restoreAllMocks());

const DECISIONS = { TIMEOUT: 'timed-out', CIRCUIT_OPEN: 'circuit-open', BULKHEAD_FULL: 'bulkhead-full' };

/** Makes each call for real, on the fake clock, against an upstream that does what the log says. */
async function live(calls, options) {
  const clock = fakeClock();
  const dep = dependency('a', { ...options, clock });
  const decisions = [];
  for (const { startMs, durationMs, outcome, key, operation } of calls) {
    await clock.advance(startMs - clock.now());
    const work = ({ signal }) =>
      new Promise((resolve, reject) => {
        signal.addEventListener('abort', () => reject(signal.reason));
        // A trace keeps no statuses, so a failure here is none that the live library would take for throttling.
        const status = { failure: 500, ignored: 404 }[outcome];
        clock.sleep(durationMs).then(() => (status ? reject({ status }) : resolve()));
      });
    decisions.push(
      dep.call(work, { key, operation }).then(
        () => 'answered',
        ({ code }) => DECISIONS[code] ?? 'answered',
      ),
    );
  }
  await clock.advance('1m');
  return { decisions: await Promise.all(decisions), trips: dep.stats().trips };
}

test.each([
  ['a time window', { breaker: { window: { time: '5s' }, cooldown: { initial: '4s' } }, bulkhead: { max: 8 } }],
  [
    'a count window, slow calls and a queue',
    {
      breaker: {
        window: { calls: 20 },
        slow: { after: 150, rate: 0.4 },
        cooldown: { initial: '3s', max: '8s' },
        probes: 5,
      },
      bulkhead: { max: 4, queue: 3, maxWait: 200 },
    },
  ],
  [
    'a ramp-up',
    { breaker: { window: { calls: 20 }, cooldown: { initial: '4s' }, rampUp: '6s' }, bulkhead: { max: 5 } },
  ],
  [
    'keys, their share of a queue, and a ramp-up',
    {
      breaker: { window: { calls: 10 }, cooldown: { initial: '4s' }, rampUp: '6s' },
      bulkhead: { max: 8, queue: 4, maxWait: 200 },
      keys: { share: 0.25 },
    },
    4,
  ],
  [
    'more keys than are remembered',
    { breaker: { window: { calls: 5 }, cooldown: { initial: '4s' } }, bulkhead: { max: 8 }, keys: { max: 10 } },
    14,
  ],
])('the live library and the replay decide every call alike, with %s', async (_, rest, keys = 0) => {
  const [random, lot] = [seeded(7), seeded(8)];
  const calls = workload({ seconds: 200, rate: 40, failing: 0.05, ignored: 0.1, outages: [[20, 35]] }).map(
    (call, _, [first]) => {
      const startMs = call.startMs - first.startMs;
      const hangs = startMs > 70_000 && startMs < 90_000;
      const drags = startMs > 130_000 && startMs < 150_000;
      const key = Math.floor(lot() * (keys + 1)) || undefined;
      return {
        ...call,
        key,
        startMs,
        durationMs: hangs && key !== 1 ? 5000 : drags ? random() * 600 : call.durationMs,
      };
    },
  );
  const options = { timeout: { total: 500 }, ...rest };

  vi.spyOn(Math, 'random').mockImplementation(seeded(3));
  const expected = await live(calls, options);
  const decisions = [];
  const decided = (index, decision) => {
    decisions[index] = decision;
  };
  const { trips } = replay(traceOf(calls), resolveSettings('a', options), { decided, chance: seeded(3) });

  expect({ decisions, trips }).toEqual(expected);
  expect(new Set(decisions)).toEqual(new Set(['answered', ...Object.values(DECISIONS)]));
  expect(trips).toBeGreaterThan(3);

  // With nobody listening, the replay only counts the calls of each cooldown.
  const [heard, unheard] = [{ decided }, {}].map((each) => replay(traceOf(calls), resolveSettings('a', options), each));
  expect(unheard).toEqual(heard);
});

/** Traffic with an outage, a hang, a slowdown that nears the timeout, and bursts in the midst of each and between them. */
function troubled(seed, keys) {
  const random = seeded(seed * 7919);
  const rate = 10 + random() * 50;
  const steady = workload({ seed, seconds: 70, rate, failing: 0.03, ignored: 0.1, outages: [[8, 14]] });
  const bursts = [3, 13.9, 14.6, 20, 24.05, 26, 31, 36, 42, 46, 50, 58].flatMap((second) =>
    workload({ seed: seed + second * 100, seconds: 0.05, rate: 3000 * random() + 200, ignored: 0.1 }).map((call) => ({
      ...call,
      startMs: call.startMs + second * 1000,
    })),
  );
  return [...steady, ...bursts]
    .sort((a, b) => a.startMs - b.startMs)
    .map((call) => {
      const startMs = call.startMs - EPOCH;
      const key = Math.floor(random() * (keys + 1)) || undefined;
      const hangs = startMs > 24_000 && startMs < 30_000 && key !== 1;
      const drags = startMs > 38_000 && startMs < 52_000;
      const durationMs = hangs ? 5000 : drags ? (startMs - 38_000) / 30 + random() * 150 : call.durationMs;
      return { ...call, key, startMs, durationMs };
    });
}

test.each([
  ['the defaults', {}],
  ['a low ceiling', { bulkhead: { mode: 'auto', max: 12 } }],
  [
    'bounds on the waits, and a ramp-up',
    { breaker: { mode: 'auto', cooldown: { initial: '1s', max: '2s' }, rampUp: '2s' } },
  ],
  ['a limit on queueing', { bulkhead: { mode: 'auto', max: 20, queue: 40, maxWait: 150 } }],
  ['keys', { bulkhead: { mode: 'auto', max: 30 } }, 2],
  ['a fixed bulkhead', { bulkhead: { max: 15, queue: 30 } }],
  ['a fixed breaker', { breaker: { window: { calls: 20 }, cooldown: { initial: '2s' } } }],
])('the live library and the replay decide every call alike when self-tuning, with %s', async (_, rest, keys = 0) => {
  const options = { timeout: { total: 500 }, ...rest };
  const settings = resolveSettings('a', options);
  const seen = new Set();
  for (const seed of [1, 2, 3, 4]) {
    const calls = troubled(seed, keys);
    vi.spyOn(Math, 'random').mockImplementation(seeded(seed));
    const expected = await live(calls, options);
    const decisions = [];
    const decided = (index, decision) => {
      decisions[index] = decision;
      seen.add(decision);
    };
    const result = replay(traceOf(calls), settings, { decided, chance: seeded(seed) });
    expect({ decisions, trips: result.trips }, `seed ${seed}`).toEqual(expected);
    expect(replay(traceOf(calls), settings, { chance: seeded(seed) })).toEqual(result);
  }
  expect(seen).toEqual(new Set(['answered', ...Object.values(DECISIONS)]));
});

test.each([
  ['self-tuning', {}],
  [
    'fixed numbers',
    {
      breaker: { window: { calls: 20 }, slow: { after: 300, rate: 0.2 }, cooldown: { initial: '2s' } },
      bulkhead: { max: 60 },
    },
  ],
])("the live library and the replay apply operations' timeouts and breakers alike, with %s", async (_, rest) => {
  const operations = { report: { timeout: { total: 3000 } }, ping: { timeout: { total: 45 } } };
  const options = { timeout: { total: 500 }, operations, ...rest };
  const random = seeded(11);
  const calls = troubled(2, 0).map((call) => {
    const operation = ['report', 'ping', 'search', 'search', undefined][Math.floor(random() * 5)];
    const isBroken = operation === 'search' && call.startMs > 60_000 && call.startMs < 66_000;
    const durationMs = call.durationMs + (operation === 'report' ? 1500 : 0);
    return { ...call, operation, durationMs, ...(isBroken && { outcome: 'failure' }) };
  });
  vi.spyOn(Math, 'random').mockImplementation(seeded(5));
  const expected = await live(calls, options);
  const decisions = [];
  const decided = (index, decision) => {
    decisions[index] = decision;
  };
  const { trips } = replay(labelled(calls), resolveSettings('a', options), { decided, chance: seeded(5) });
  expect({ decisions, trips }).toEqual(expected);
  const of = (name) =>
    new Set(decisions.filter((_, index) => calls[index].operation === name && calls[index].startMs < 2000));
  expect([of('report'), of('ping')]).toEqual([new Set(['answered']), new Set(['answered', 'timed-out'])]);
});

test("each instance's calls go through a gate of its own, and the results add up", () => {
  const settings = resolveSettings('a', {
    timeout: { total: 500 },
    breaker: { window: { calls: 20 } },
    bulkhead: { max: 3 },
  });
  const pods = [workload({ seconds: 100, outages: [[20, 30]] }), workload({ seconds: 100, seed: 2, rate: 60 })];
  const fleet = labelled(pods.flatMap((calls, pod) => calls.map((call) => ({ ...call, instance: pod + 1 }))));
  const [cutOff, busy] = pods.map((calls) => replay(traceOf(calls), settings));
  expect([cutOff.trips, busy.trips, busy.lostTo.bulkhead > 100]).toEqual([1, 0, true]);
  expect(replay(fleet, settings)).toMatchObject({
    lostTo: { breaker: cutOff.lostTo.breaker, bulkhead: cutOff.lostTo.bulkhead + busy.lostTo.bulkhead },
    doomedCallsSent: cutOff.doomedCallsSent,
    trips: 1,
  });
});

test('a self-tuning breaker trips once in an incident, however many of its probes fail', () => {
  const trace = traceOf(workload({ seconds: 100, outages: [[20, 60]] }));
  let openings = 0;
  const transitioned = (to) => (openings += to === 'open');
  const { trips } = replay(trace, resolveSettings('a', { timeout: { total: 500 } }), { transitioned });
  expect([trips, openings > 10]).toEqual([1, true]);
});

test('a read timeout that calls come close to lowers the self-tuning limit', () => {
  const calls = workload({ seconds: 30, rate: 100 }).map((call, index) => ({
    ...call,
    durationMs: Math.min(390, 40 + index / 4),
  }));
  const enter = vi.spyOn(Gate.prototype, 'enter');
  const lowestLimit = (timeout) => {
    let lowest = Number.POSITIVE_INFINITY;
    const decided = () => (lowest = Math.min(lowest, enter.mock.contexts.at(-1).bulkhead.limit));
    replay(traceOf(calls), resolveSettings('a', { timeout }), { decided });
    return lowest;
  };
  expect(lowestLimit({ total: 10_000 })).toBe(100);
  expect(lowestLimit({ read: 400, total: 10_000 })).toBeLessThan(100);
});

const everySecond = (...calls) =>
  traceOf(calls.map(([outcome, durationMs = 10], index) => ({ startMs: index * 1000, durationMs, outcome })));

test('good calls that are refused or cut are lost, and failures that are sent are doomed', () => {
  const trace = everySecond(
    ['success'],
    ['success', 150],
    ['failure'],
    ['failure'],
    ['ignored'],
    ['success'],
    ['cancelled'],
    ['success'],
  );
  const breaker = { minCalls: 3, cooldown: { initial: 4500, jitter: 0 } };
  const settings = resolveSettings('a', { timeout: { read: 100, total: 900 }, breaker });
  expect(replay(trace, settings)).toEqual({
    goodCallsLost: 3,
    lostTo: { timeout: 1, breaker: 2, bulkhead: 0 },
    doomedCallsSent: 1,
    trips: 1,
  });
  expect(replayUnguarded(trace)).toMatchObject({ goodCallsLost: 0, doomedCallsSent: 2, trips: 0 });
});

test('a 4xx passes as a probe, and a cancelled call does not', () => {
  const breaker = { window: { calls: 2 }, cooldown: { initial: 500, jitter: 0 }, probes: 1 };
  const { mode: _, ...byHand } = resolveSettings('a', { timeout: { total: 900 }, breaker }).breaker;
  const settings = { timeout: { total: 900 }, breaker: byHand, bulkhead: { max: 5, queue: 0, writeOffAfter: 1000 } };
  const statesAfter = (probe) => {
    const states = [];
    replay(everySecond(['failure'], ['failure'], [probe]), settings, { transitioned: (to) => states.push(to) });
    return states;
  };
  expect(statesAfter('ignored')).toEqual(['open', 'half-open', 'closed']);
  expect(statesAfter('cancelled')).toEqual(['open', 'half-open']);
});

test('a refused call is taken to end like the next call that was sent', () => {
  const trace = everySecond(['failure'], ['refused'], ['failure'], ['refused'], ['refused'], ['success'], ['refused']);
  expect(replayUnguarded(trace).doomedCallsSent).toBe(3);
});

test('a refused call is taken to end like the next call of its own key', () => {
  const calls = [
    [1, 'refused'],
    [1, 'refused'],
    [2, 'success'],
    [2, 'refused'],
    [1, 'failure'],
    [2, 'success'],
  ];
  const trace = traceOf(calls.map(([key, outcome], startMs) => ({ startMs, durationMs: 1, outcome, key })));
  expect(replayUnguarded(trace).doomedCallsSent).toBe(3);
});

test('a call that a ramp-up or force refused is taken to be good, unless calls failed just before and after it', () => {
  const doomed = (...outcomes) => replayUnguarded(everySecond(...outcomes.map((each) => [each]))).doomedCallsSent;
  expect(doomed('success', 'forced', 'forced', 'failure')).toBe(1);
  expect(doomed('failure', 'forced', 'forced', 'failure')).toBe(4);
  expect(doomed('failure', ...Array(10).fill('forced'), 'failure')).toBe(2);
});

test.each([{ shadow: true }, { force: 'open' }, { force: 'closed' }])('the replay enforces, in spite of %o', (mode) => {
  const trace = traceOf(workload({ seconds: 100, outages: [[20, 60]] }));
  const options = { timeout: { total: 500 }, bulkhead: { max: 1, queue: 2 } };
  const enforced = replay(trace, resolveSettings('a', options));
  expect(replay(trace, resolveSettings('a', { ...options, ...mode }))).toEqual(enforced);
  expect(enforced.trips).toBeGreaterThan(0);
});

test('a breaker option that the replay does not know still reaches the gate', () => {
  const enter = vi.spyOn(Gate.prototype, 'enter');
  const settings = resolveSettings('a', { timeout: { total: 1000 }, breaker: { mode: 'fixed' } });
  const breaker = { ...settings.breaker, newOption: 7 };
  replay(traceOf([{ startMs: 0, durationMs: 1, outcome: 'success' }]), { ...settings, breaker });
  expect(enter.mock.contexts[0].settings.breaker).toEqual(breaker);
});
