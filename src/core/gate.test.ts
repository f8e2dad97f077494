import { describe, expect, test } from 'vitest';
import { REFUSED } from './breaker.ts';
import { Gate } from './gate.ts';

/** One failure opens it for 10 s. */
const BREAKER = {
  window: { calls: 1 },
  minCalls: 1,
  failureRate: 0.5,
  cooldown: { initial: 10_000, factor: 2, max: 60_000, jitter: 0 },
  probes: 2,
};
const ticket = (key = undefined) => ({ key, keyed: undefined, breaker: undefined, permit: REFUSED });

function setUp(overrides = {}) {
  const settings = { timeout: { total: 60_000 }, breaker: BREAKER, bulkhead: { max: 1, queue: 1 }, ...overrides };
  const gate = new Gate(settings, { random: () => 0, onStateChange() {} });
  const enter = (key = undefined, nowMs = 0) => {
    const call = ticket(key);
    call.admission = gate.enter(call, nowMs);
    return call;
  };
  const end = (call, verdict, nowMs = 0) => {
    gate.record(call, verdict, 1, nowMs);
    return gate.leave(call);
  };
  const admissions = (count, key = undefined, nowMs = 0) =>
    Array.from({ length: count }, () => enter(key, nowMs).admission);
  const trip = (key = undefined) => end(enter(key), 'failure');
  return { gate, settings, enter, end, admissions, trip };
}

test('an open breaker refuses a call before it takes a slot or a place in line', () => {
  const { gate, admissions, trip } = setUp();
  trip();
  expect([admissions(2), gate.bulkhead.active, gate.bulkhead.queued]).toEqual([['open', 'open'], 0, 0]);
});

test('a slot is held after the verdict, until the work really ends', () => {
  const { gate, enter, admissions } = setUp({ bulkhead: { max: 1, queue: 0 } });
  const call = enter();
  gate.record(call, 'success', 1, 0);
  expect(admissions(1)).toEqual(['full']);
  gate.leave(call);
  expect(admissions(1)).toEqual(['run']);
});

test('a probe that finds the bulkhead full gives its place back', () => {
  const { admissions, trip } = setUp({ bulkhead: { max: 1, queue: 0 } });
  trip();
  expect(admissions(4, undefined, 10_000)).toEqual(['run', 'full', 'full', 'full']);
});

test('a call that never entered holds nothing, decides nothing, and is not held back in shadow', () => {
  const { gate } = setUp({ shadow: true });
  gate.withdraw(ticket());
  gate.record(ticket(), 'failure', 1, 0);
  expect([gate.breaker.stateAt(0), gate.bypassInShadow(ticket())]).toEqual(['closed', true]);
});

describe('a waiter', () => {
  test('who gives up frees its place in line and its probe, once', () => {
    const { gate, enter, admissions, trip } = setUp();
    trip();
    enter(undefined, 10_000);
    const waiter = enter(undefined, 10_000);
    gate.withdraw(waiter);
    gate.withdraw(waiter);
    expect(admissions(2, undefined, 10_000)).toEqual(['wait', 'open']);
  });

  test.each([
    ['runs if the breaker is still closed', 'success', true],
    ['never runs if the breaker opened meanwhile', 'failure', false],
  ])('%s', (_, verdict, runs) => {
    const { gate, enter, end } = setUp();
    const [running, waiter] = [enter(), enter()];
    expect(end(running, verdict)).toBe(waiter);
    expect(gate.readmit(waiter, 0)).toBe(runs ? 'run' : 'open');
  });

  test('that a ramp has admitted is not asked again', () => {
    const { gate, enter } = setUp({ breaker: { ...BREAKER, rampUp: 10_000 } });
    const running = enter();
    gate.breaker.force('open', 0);
    gate.breaker.force(undefined, 0);
    const waiter = enter();
    expect([gate.leave(running), gate.readmit(waiter, 0)]).toEqual([waiter, 'run']);
  });

  test('from before a trip runs as a probe once the cooldown has passed', () => {
    const { gate, enter, end } = setUp({ breaker: { ...BREAKER, probes: 1 } });
    const [running, waiter] = [enter(), enter()];
    end(running, 'failure');
    expect(gate.readmit(waiter, 10_000)).toBe('run');
    end(waiter, 'success', 10_000);
    expect(gate.breaker.stateAt(10_000)).toBe('closed');
  });

  test("gives its key's probe back if the dependency was forced meanwhile", () => {
    const { gate, enter, end, trip } = setUp({ breaker: { ...BREAKER, probes: 1 } });
    trip('a');
    const [running, waiter] = [enter(undefined, 10_000), enter('a', 10_000)];
    // Both breakers have now changed state twice, so the number of the permit alone would pass.
    gate.breaker.force('open', 10_000);
    gate.breaker.force('closed', 10_000);
    end(running, 'success', 10_000);
    gate.readmit(waiter, 10_000);
    expect(gate.breakers.keyed('a', 10_000).breaker.probeIsFree(10_000)).toBe(true);
  });
});

describe('keys', () => {
  test("calls with no key make no table, and only they are judged by the dependency's own breaker", () => {
    const { gate, admissions, trip } = setUp();
    trip();
    expect(gate.breakers.keys).toBeUndefined();
    expect([admissions(1), admissions(1, 'a')]).toEqual([['open'], ['run']]);
  });

  test('an open key cuts off no other', () => {
    const { admissions, trip } = setUp({ bulkhead: { max: 10, queue: 0 } });
    trip('a');
    expect(['a', 'b', undefined].flatMap((key) => admissions(1, key))).toEqual(['open', 'run', 'run']);
  });

  test('by default one key may hold half of the bulkhead, and a thousand are remembered', () => {
    const { gate, admissions } = setUp({ bulkhead: { max: 4, queue: 0 } });
    expect(admissions(3, 'a')).toEqual(['run', 'run', 'full']);
    for (let key = 1; key <= 1000; key++) gate.breakers.keyed(`${key}`, 0);
    expect(gate.breakers.keys.dropped).toBe(100);
  });

  test('forcing the dependency holds for every key that is not forced itself', () => {
    const { gate, admissions } = setUp();
    gate.breakers.keyed('spared', 0).breaker.force('closed', 0);
    gate.breaker.force('open', 0);
    expect(['a', 'spared'].flatMap((key) => admissions(1, key))).toEqual(['open', 'run']);
  });
});

describe('in shadow', () => {
  test('nobody waits, and the places in line count as slots', () => {
    const { admissions } = setUp({ shadow: true, bulkhead: { max: 2, queue: 1 } });
    expect(admissions(4)).toEqual(['run', 'run', 'run', 'full']);
  });

  test('a refusal is overlooked, as it is not otherwise', () => {
    const overlooked = [true, false, undefined].map((shadow) => {
      const { gate, enter, trip } = setUp({ shadow });
      trip();
      return gate.bypassInShadow(enter());
    });
    expect(overlooked).toEqual([true, false, false]);
  });

  test('a breaker that was forced open still refuses', () => {
    const { gate, enter } = setUp({ shadow: true });
    gate.breaker.force('open', 0);
    expect(gate.bypassInShadow(enter())).toBe(false);
  });
});

describe('new settings', () => {
  test('reach the bulkhead', () => {
    const { gate, settings, admissions } = setUp();
    gate.configure({ ...settings, bulkhead: { max: 2, queue: 0 } }, 0);
    expect(admissions(3)).toEqual(['run', 'run', 'full']);
  });

  test("reach the dependency's breaker, those of its keys, and the bound on keys", () => {
    const { gate, settings, admissions, trip } = setUp({ bulkhead: { max: 10, queue: 0 } });
    for (const key of 'abc') gate.breakers.keyed(key, 0);
    const breaker = { ...BREAKER, window: { calls: 2 }, minCalls: 2 };
    gate.configure({ ...settings, breaker, keys: { max: 2, share: 1 } }, 0);
    trip();
    trip('c');
    expect([admissions(1), admissions(1, 'c'), gate.breakers.keys.dropped]).toEqual([['run'], ['run'], 1]);
  });
});

describe('forcing the whole gate', () => {
  const roomy = { breaker: { ...BREAKER, rampUp: 1000 }, bulkhead: { max: 1000, queue: 0 } };
  const sent = (admissions) => admissions.filter((admission) => admission === 'run').length;

  test('starts its keys afresh, and a release with no force leaves them', () => {
    const { gate, trip } = setUp(roomy);
    const stateOf = (key) => gate.breakers.keyed(key, 0).breaker.stateAt(0);
    trip('a');
    gate.breakers.force(undefined, 0);
    const before = stateOf('a');
    gate.breakers.force('closed', 0);
    expect([before, stateOf('a'), gate.breaker.forced]).toEqual(['open', 'closed', 'closed']);
  });

  test('after forced open, keys come back by one ramp, unless they are forced closed', () => {
    const { gate, admissions } = setUp(roomy);
    gate.breakers.force('open', 0);
    gate.breakers.keyed('canary', 0).breaker.force('closed', 0);
    gate.breakers.force(undefined, 0);
    const counts = [admissions(20, 'a'), admissions(20, 'canary'), admissions(20, 'a', 1000)].map(sent);
    expect(counts).toEqual([2, 20, 20]);
  });

  test("a later ramp of the dependency's own breaker holds back no key", () => {
    const { gate, enter, end, admissions, trip } = setUp(roomy);
    gate.breakers.force('open', 0);
    gate.breakers.force(undefined, 0);
    trip();
    for (let probe = 0; probe < 2; probe++) end(enter(undefined, 10_000), 'success', 10_000);
    expect([admissions(20, 'a', 10_000), admissions(20, undefined, 10_000)].map(sent)).toEqual([20, 2]);
  });
});
