import { describe, expect, test } from 'vitest';
import { Breaker, REFUSED } from './breaker.ts';
import { isTrip } from './transition.ts';

function setUp(overrides = {}, random = 0) {
  const transitions = [];
  const settings = {
    window: { calls: 10 },
    minCalls: 4,
    failureRate: 0.5,
    cooldown: { initial: 10_000, factor: 2, max: 60_000, jitter: 0.1 },
    probes: 3,
    ...overrides,
  };
  const breaker = new Breaker(settings, { random: () => random, onStateChange: (each) => transitions.push(each) });
  const send = (verdict, count = 1, nowMs = 0, durationMs = 1) => {
    for (let i = 0; i < count; i++) breaker.record(breaker.tryAcquire(nowMs), verdict, durationMs, nowMs);
  };
  const admitted = (count, nowMs) =>
    Array.from({ length: count }, () => breaker.tryAcquire(nowMs)).filter((permit) => permit !== REFUSED).length;
  return { breaker, settings, send, admitted, transitions };
}

describe('closed', () => {
  test('stays closed below the minimum of calls, however many fail', () => {
    const { breaker, send } = setUp();
    send('failure', 3);
    expect(breaker.stateAt(0)).toBe('closed');
  });

  test('opens at exactly the failure rate', () => {
    const { send, transitions } = setUp({ minCalls: 10, failureRate: 0.3 });
    send('success', 7);
    send('failure', 3);
    expect(transitions).toEqual([{ from: 'closed', to: 'open', reason: 'failure-rate' }]);
  });

  test('a success that completes the minimum does not open it, and the next failure does', () => {
    const { send, transitions } = setUp({ minCalls: 10, failureRate: 0.3 });
    send('failure', 3);
    send('success', 7);
    expect(transitions).toEqual([]);
    send('failure', 1);
    expect(transitions).toHaveLength(1);
  });

  test('stays closed just under the failure rate', () => {
    const { breaker, send } = setUp();
    send('success', 6);
    send('failure', 4);
    expect(breaker.stateAt(0)).toBe('closed');
    send('failure');
    expect(breaker.stateAt(0)).toBe('open');
  });

  test('ignored calls neither fill nor dilute the window', () => {
    const { breaker, send } = setUp();
    send('failure', 3);
    send('ignored', 100);
    expect(breaker.windowAt(0)).toEqual({ calls: 3, failures: 3, slow: 0 });
  });

  test('opens on slow successes, but not on calls that take exactly the threshold', () => {
    const { send, transitions } = setUp({ window: { calls: 4 }, slow: { after: 400, rate: 0.75 } });
    send('success', 4, 0, 400);
    expect(transitions).toEqual([]);
    send('success', 3, 0, 401);
    expect(transitions).toEqual([{ from: 'closed', to: 'open', reason: 'slow-rate' }]);
  });

  test('stays closed just under the slow rate', () => {
    const { breaker, send } = setUp({ slow: { after: 400, rate: 0.8 } });
    send('success', 3);
    send('success', 7, 0, 401);
    expect(breaker.windowAt(0)).toEqual({ calls: 10, failures: 0, slow: 7 });
  });

  test('its window empties with time alone', () => {
    const { breaker, send } = setUp({ window: { time: 30_000 } });
    send('failure', 3);
    expect(breaker.windowAt(30_000).calls).toBe(0);
  });

  test('admits every call, and has no probe and no wait', () => {
    const { breaker, admitted } = setUp();
    expect([admitted(20, 0), breaker.shareAt(0), breaker.probeIsFree(0), breaker.retryAfterMs(0)]).toEqual([
      20,
      1,
      false,
      0,
    ]);
  });

  test('failures that have left a time window no longer count', () => {
    const { breaker, send } = setUp({ window: { time: 30_000 } });
    send('failure', 3);
    expect(breaker.windowAt(29_999).calls).toBe(3);
    send('failure', 3, 30_000);
    expect(breaker.stateAt(30_000)).toBe('closed');
  });
});

describe('open', () => {
  test('refuses until the cooldown has passed, and says how long that is', () => {
    const { breaker, send } = setUp();
    send('failure', 4, 500);
    expect([breaker.tryAcquire(10_499), breaker.retryAfterMs(2500)]).toEqual([REFUSED, 8000]);
    expect(breaker.stateAt(10_500)).toBe('half-open');
  });

  test('judges no outcomes, admits no share of the calls, and has no probe free', () => {
    const { breaker, send } = setUp();
    send('failure', 4);
    expect(breaker.windowAt(0)).toEqual({ calls: 0, failures: 0, slow: 0 });
    expect([breaker.shareAt(0), breaker.probeIsFree(0)]).toEqual([0, false]);
  });

  test('the wait that it names is rounded up, and never negative', () => {
    const { breaker, send } = setUp();
    send('failure', 4);
    expect([9999.75, 20_000].map((nowMs) => breaker.retryAfterMs(nowMs))).toEqual([1, 0]);
  });

  test('jitter only lengthens a cooldown', () => {
    const { breaker, send } = setUp({}, 0.5);
    send('failure', 4);
    expect(breaker.retryAfterMs(0)).toBe(10_500);
  });

  test('waits 10, 20, 40, 60 and 60 s while probes fail, and 10 s again after a recovery', () => {
    const { breaker, send } = setUp();
    const waits = [];
    let nowMs = 0;
    send('failure', 4);
    for (let round = 0; round < 5; round++) {
      waits.push(breaker.retryAfterMs(nowMs));
      nowMs += waits.at(-1);
      send(round < 4 ? 'failure' : 'success', round < 4 ? 1 : 3, nowMs);
    }
    send('failure', 4, nowMs);
    expect([...waits, breaker.retryAfterMs(nowMs)]).toEqual([10_000, 20_000, 40_000, 60_000, 60_000, 10_000]);
  });
});

describe('half-open', () => {
  test('closes only when every probe has succeeded, with an empty window', () => {
    const { breaker, send } = setUp();
    send('failure', 4);
    send('success', 2, 10_000);
    expect(breaker.stateAt(10_000)).toBe('half-open');
    send('success', 1, 10_000);
    expect([breaker.stateAt(10_000), breaker.windowAt(10_000).calls]).toEqual(['closed', 0]);
  });

  test('a probe that has succeeded frees no place', () => {
    const { breaker, send } = setUp();
    send('failure', 4);
    send('success', 2, 10_000);
    expect(breaker.tryAcquire(10_000)).not.toBe(REFUSED);
    expect(breaker.tryAcquire(10_000)).toBe(REFUSED);
  });

  test('each step from a trip to a recovery is reported once, with its reason', () => {
    const { send, transitions } = setUp();
    send('failure', 4);
    send('failure', 1, 10_000);
    send('success', 3, 30_000);
    expect(transitions).toEqual([
      { from: 'closed', to: 'open', reason: 'failure-rate' },
      { from: 'open', to: 'half-open', reason: 'cooldown-elapsed' },
      { from: 'half-open', to: 'open', reason: 'probe-failed' },
      { from: 'open', to: 'half-open', reason: 'cooldown-elapsed' },
      { from: 'half-open', to: 'closed', reason: 'probes-succeeded' },
    ]);
  });

  test('a probe with no verdict gives its place back', () => {
    const { send, admitted } = setUp();
    send('failure', 4);
    send('ignored', 5, 10_000);
    expect(admitted(5, 10_000)).toBe(3);
  });

  test('a probe that is free waits for the leave of its host', () => {
    const host = { random: () => 0, onStateChange() {}, mayProbe: (nowMs) => nowMs >= 500 };
    const breaker = new Breaker(setUp().settings, host);
    breaker.restore({ state: 'half-open', failedRounds: 0, succeeded: 0 }, 0, 'fleet', 0);
    expect([499, 500].map((nowMs) => breaker.tryAcquire(nowMs) !== REFUSED)).toEqual([false, true]);
  });

  test('one slow probe reopens', () => {
    const { send, transitions } = setUp({ slow: { after: 400, rate: 0.8 } });
    send('failure', 4);
    send('success', 1, 10_000, 500);
    expect(transitions.at(-1)).toEqual({ from: 'half-open', to: 'open', reason: 'probe-slow' });
  });

  test.each(['success', 'failure', 'ignored'])('a late %s from before the trip decides nothing', (verdict) => {
    const { breaker, send } = setUp({ probes: 1 });
    const early = breaker.tryAcquire(0);
    send('failure', 4);
    const probe = breaker.tryAcquire(10_000);
    breaker.record(early, verdict, 1, 10_000);
    expect([breaker.stateAt(10_000), breaker.tryAcquire(10_000)]).toEqual(['half-open', REFUSED]);
    breaker.record(probe, 'success', 1, 10_000);
    expect(breaker.stateAt(10_000)).toBe('closed');
  });
});

test.each([
  ['open', 'failure-rate', true],
  ['open', 'probe-failed', true],
  ['open', 'fleet', true],
  ['open', 'forced', false],
  ['open', 'restored', false],
  ['half-open', 'cooldown-elapsed', false],
  ['closed', 'fleet', false],
])('a trip is an opening on fresh evidence: to %s for the reason %s, %s', (to, reason, trip) => {
  expect(isTrip({ to, reason })).toBe(trip);
});

describe('ramp-up', () => {
  /** It closes at 10 s, and ramps up until 19 s. */
  function recovered() {
    const all = setUp({ rampUp: 9000 });
    all.send('failure', 4);
    all.send('success', 3, 10_000);
    return all;
  }

  test('the share grows evenly from a tenth to all', () => {
    const { breaker } = recovered();
    const shares = [10_000, 11_000, 14_000, 19_000, 50_000].map((nowMs) => breaker.shareAt(nowMs));
    expect(shares).toEqual([0.1, 0.2, 0.5, 1, 1].map((share) => expect.closeTo(share, 9)));
  });

  test('the first call is admitted, and the next few are not', () => {
    const { admitted } = recovered();
    expect([admitted(1, 10_000), admitted(9, 10_000)]).toEqual([1, 0]);
  });

  test('the calls that it admits are evenly spaced', () => {
    const { admitted } = recovered();
    expect(Array.from({ length: 6 }, () => admitted(1, 14_000))).toEqual([1, 0, 1, 0, 1, 0]);
  });

  test('a new breaker does not ramp up', () => {
    expect(setUp({ rampUp: 9000 }).admitted(10, 0)).toBe(10);
  });

  test('one that is over does not come back when the setting is lengthened', () => {
    const { breaker, settings, admitted } = recovered();
    admitted(1, 19_000);
    breaker.configure({ ...settings, rampUp: 60_000 }, 19_000);
    expect(breaker.shareAt(19_000)).toBe(1);
  });

  test('it ends at once when the setting is taken away', () => {
    const { breaker, settings } = recovered();
    breaker.configure({ ...settings, rampUp: undefined }, 10_000);
    expect(breaker.shareAt(10_000)).toBe(1);
  });

  test('none begins when the setting is added after a recovery', () => {
    const { breaker, settings, send } = setUp();
    send('failure', 4);
    send('success', 3, 10_000);
    breaker.configure({ ...settings, rampUp: 9000 }, 10_000);
    expect(breaker.shareAt(10_000)).toBe(1);
  });

  test.each([
    ['open', undefined, 0.1],
    ['open', 'closed', 1],
    ['closed', undefined, 1],
  ])('forced %s and then %s, it admits a share of %d', (first, second, share) => {
    const { breaker } = setUp({ rampUp: 9000 });
    breaker.force(first, 0);
    breaker.force(second, 0);
    expect(breaker.shareAt(0)).toBe(share);
  });

  test('it is carried over with its age and its spacing, and runs on meanwhile', () => {
    const before = recovered();
    before.admitted(1, 14_000);
    const { breaker, admitted } = setUp({ rampUp: 9000 });
    breaker.restore(before.breaker.snapshot(14_000), 0, 'restored', 500);
    expect([admitted(1, 500), admitted(1, 500)]).toEqual([0, 1]);
    breaker.restore(before.breaker.snapshot(14_000), 2000, 'restored', 500);
    expect(breaker.shareAt(500)).toBeCloseTo(0.7, 9);
  });
});

describe('forced', () => {
  test('open, it refuses for good, and names the first cooldown as the wait', () => {
    const { breaker, settings, transitions } = setUp();
    breaker.force('open', 0);
    breaker.configure(settings, 0);
    expect([breaker.tryAcquire(1e12), breaker.retryAfterMs(1e12)]).toEqual([REFUSED, 10_000]);
    expect(transitions).toEqual([{ from: 'closed', to: 'open', reason: 'forced' }]);
  });

  test('closed, it stays closed however many fail', () => {
    const { breaker, send, transitions } = setUp();
    send('failure', 4);
    breaker.force('closed', 0);
    send('failure', 10);
    expect(transitions.slice(1)).toEqual([{ from: 'open', to: 'closed', reason: 'forced' }]);
  });

  test('open and then released, it closes', () => {
    const { breaker, transitions } = setUp();
    breaker.force('open', 0);
    breaker.force(undefined, 0);
    expect(transitions.at(-1)).toEqual({ from: 'open', to: 'closed', reason: 'released' });
  });

  test('closed and then released, it forgets the failures and reports no change', () => {
    const { breaker, send, transitions } = setUp();
    breaker.force('closed', 0);
    send('failure', 10);
    breaker.force(undefined, 0);
    expect([breaker.windowAt(0).calls, transitions]).toEqual([0, []]);
  });

  test('releasing one that tripped by itself changes nothing', () => {
    const { breaker, send } = setUp();
    send('failure', 4);
    breaker.force(undefined, 0);
    expect(breaker.stateAt(0)).toBe('open');
  });

  test('it takes over no snapshot', () => {
    const { breaker } = setUp();
    breaker.force('closed', 0);
    breaker.restore({ state: 'open', failedRounds: 0, leftMs: 5000 }, 0, 'fleet', 0);
    expect(breaker.stateAt(0)).toBe('closed');
  });

  test('open, it passes on no endless cooldown', () => {
    const { breaker } = setUp();
    breaker.force('open', 0);
    expect(breaker.snapshot(0)).toEqual({ state: 'closed', window: [] });
  });
});

describe('new settings', () => {
  test('the latest outcomes are kept in the new window', () => {
    const { breaker, settings, send } = setUp();
    send('success', 6);
    send('failure', 2);
    breaker.configure({ ...settings, window: { calls: 5 } }, 0);
    expect(breaker.windowAt(0)).toEqual({ calls: 5, failures: 2, slow: 0 });
  });

  test.each([
    [2000, 2200],
    [30_000, 9000],
  ])('a cooldown is cut to what they allow, and never lengthened: with %d ms, %d ms are left', (initial, leftMs) => {
    const { breaker, settings, send } = setUp();
    send('failure', 4);
    breaker.configure({ ...settings, cooldown: { ...settings.cooldown, initial } }, 1000);
    expect(breaker.retryAfterMs(1000)).toBe(leftMs);
  });

  test.each([
    [1, 1],
    [2, 1],
    [5, 3],
  ])('after two good probes, with %d now asked for, it closes after %d more', (probes, more) => {
    const { breaker, settings, send } = setUp();
    send('failure', 4);
    send('success', 2, 10_000);
    breaker.configure({ ...settings, probes }, 10_000);
    send('success', more - 1, 10_000);
    expect(breaker.stateAt(10_000)).toBe('half-open');
    send('success', 1, 10_000);
    expect(breaker.stateAt(10_000)).toBe('closed');
  });
});

describe('a snapshot', () => {
  const OPEN = { state: 'open', failedRounds: 1, leftMs: 15_000 };

  test('holds the back-off, what is left of the cooldown, and the probes that have succeeded', () => {
    const { breaker, send } = setUp();
    send('failure', 4);
    send('failure', 1, 10_000);
    expect(breaker.snapshot(15_000)).toEqual(OPEN);
    send('success', 2, 30_000);
    expect(breaker.snapshot(30_000)).toEqual({ state: 'half-open', failedRounds: 1, succeeded: 2 });
  });

  test('carries the window to another clock, where its outcomes have aged', () => {
    const [before, { breaker }] = [setUp({ window: { time: 30_000 } }), setUp({ window: { time: 30_000 } })];
    before.send('failure', 3, 60_000);
    breaker.restore(before.breaker.snapshot(65_000), 20_000, 'restored', 100);
    expect([5099, 5100].map((nowMs) => breaker.windowAt(nowMs).failures)).toEqual([3, 0]);
  });

  test('that is open has run on by its age', () => {
    const { breaker, transitions } = setUp();
    breaker.restore(OPEN, 4000, 'restored', 100);
    expect(breaker.retryAfterMs(100)).toBe(11_000);
    expect(transitions).toEqual([{ from: 'closed', to: 'open', reason: 'restored' }]);
  });

  test('has its cooldown cut to what the settings allow for its back-off', () => {
    const { breaker } = setUp();
    breaker.restore({ ...OPEN, leftMs: 1e9 }, 0, 'restored', 100);
    expect(breaker.retryAfterMs(100)).toBe(22_000);
  });

  test('whose cooldown has run out goes straight to half-open, with every probe and its back-off', () => {
    const { breaker, admitted, transitions } = setUp();
    breaker.restore(OPEN, 15_000, 'restored', 0);
    expect(transitions).toEqual([{ from: 'closed', to: 'half-open', reason: 'restored' }]);
    expect([admitted(5, 0), breaker.snapshot(0)]).toEqual([3, { state: 'half-open', failedRounds: 1, succeeded: 0 }]);
  });

  test.each([
    [1, 2],
    [7, 1],
  ])('leaves at least one probe to send: with %d succeeded, %d', (succeeded, probes) => {
    const { breaker, admitted } = setUp();
    breaker.restore({ state: 'half-open', failedRounds: 0, succeeded }, 0, 'restored', 0);
    expect(admitted(5, 0)).toBe(probes);
  });

  test('of the same state lets the probes under way keep their places and count', () => {
    const { breaker, send } = setUp();
    send('failure', 4);
    const probe = breaker.tryAcquire(10_000);
    breaker.restore({ state: 'half-open', failedRounds: 0, succeeded: 2 }, 0, 'fleet', 10_000);
    expect(breaker.tryAcquire(10_000)).toBe(REFUSED);
    breaker.record(probe, 'success', 1, 10_000);
    expect(breaker.stateAt(10_000)).toBe('closed');
  });
});

describe('a time window that stretches', () => {
  const settings = {
    window: { time: 30_000, stretch: true },
    minCalls: 10,
    failureRate: 0.5,
    cooldown: { initial: 1000, factor: 1, max: 1000, jitter: 0 },
    probes: 1,
  };
  /** The minute at which it opens, with one call a minute, each in a new breaker that restores the last one's snapshot. */
  function opensAt(fails, window = settings.window) {
    let snapshot = { state: 'closed', window: [] };
    for (let minute = 0; minute < 300; minute++) {
      const breaker = new Breaker({ ...settings, window }, { random: () => 0, onStateChange() {} });
      breaker.restore(snapshot, 60_000, 'restored', 0);
      breaker.record(breaker.tryAcquire(0), fails(minute) ? 'failure' : 'success', 1, 0);
      snapshot = breaker.snapshot(0);
      if (snapshot.state === 'open') return minute;
    }
  }

  test('judges the last minCalls, however old they are', () => {
    expect([opensAt(() => true), opensAt((minute) => minute >= 100)]).toEqual([9, 104]);
    expect(opensAt(() => true, { time: 30_000 })).toBeUndefined();
  });

  test('lets old failures go', () => {
    expect(opensAt((minute) => minute % 5 === 0)).toBeUndefined();
  });
});
