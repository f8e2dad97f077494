import { describe, expect, test } from 'vitest';
import { Breaker, REFUSED } from './breaker.ts';

function setUp(overrides = {}, chance = 0) {
  const transitions = [];
  const settings = {
    window: { calls: 10 },
    minCalls: 4,
    failureRate: 0.5,
    cooldown: { initial: 10_000, factor: 2, max: 60_000, jitter: 0.1 },
    probes: 3,
    ...overrides,
  };
  const breaker = new Breaker(settings, { chance: () => chance, transitioned: (each) => transitions.push(each) });
  const send = (verdict, count = 1, nowMs = 0, durationMs = 1) => {
    for (let i = 0; i < count; i++) breaker.record(breaker.admit(nowMs), verdict, durationMs, nowMs);
  };
  return { breaker, send, transitions };
}

describe('closed', () => {
  test('stays closed below the minimum of calls, however many fail', () => {
    const { breaker, send } = setUp();
    send('failure', 3);
    expect(breaker.stateAt(0)).toBe('closed');
  });

  test('opens at exactly the failure rate, also when a success completes the minimum', () => {
    const { send, transitions } = setUp({ minCalls: 10, failureRate: 0.3 });
    send('failure', 3);
    send('success', 7);
    expect(transitions).toEqual([{ from: 'closed', to: 'open', reason: 'failure-rate' }]);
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
    expect([breaker.admit(10_499), breaker.retryAfterMs(2500)]).toEqual([REFUSED, 8000]);
    expect(breaker.stateAt(10_500)).toBe('half-open');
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
    expect(breaker.admit(10_000)).not.toBe(REFUSED);
    expect(breaker.admit(10_000)).toBe(REFUSED);
  });

  test('one slow probe reopens', () => {
    const { send, transitions } = setUp({ slow: { after: 400, rate: 0.8 } });
    send('failure', 4);
    send('success', 1, 10_000, 500);
    expect(transitions.at(-1)).toEqual({ from: 'half-open', to: 'open', reason: 'probe-slow' });
  });

  test.each(['success', 'failure', 'ignored'])('a late %s from before the trip decides nothing', (verdict) => {
    const { breaker, send } = setUp({ probes: 1 });
    const early = breaker.admit(0);
    send('failure', 4);
    const probe = breaker.admit(10_000);
    breaker.record(early, verdict, 1, 10_000);
    expect([breaker.stateAt(10_000), breaker.admit(10_000)]).toEqual(['half-open', REFUSED]);
    breaker.record(probe, 'success', 1, 10_000);
    expect(breaker.stateAt(10_000)).toBe('closed');
  });
});
