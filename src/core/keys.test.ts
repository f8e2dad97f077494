import { describe, expect, test } from 'vitest';
import { BreakerRegistry } from './keys.ts';

const SETTINGS = {
  window: { calls: 10 },
  minCalls: 4,
  failureRate: 0.5,
  slow: { after: 400, rate: 0.8 },
  cooldown: { initial: 10_000, factor: 2, max: 60_000, jitter: 0.1 },
  probes: 1,
};

function setUp(max = 100) {
  const transitions = [];
  const keys = new BreakerRegistry(SETTINGS, max, {
    random: () => 0.5,
    onStateChange: (each) => transitions.push(each),
  });
  const send = (key, verdict, count = 1, nowMs = 0, durationMs = 1) => {
    const { breaker } = keys.use(key, nowMs);
    for (let i = 0; i < count; i++) breaker.record(breaker.tryAcquire(nowMs), verdict, durationMs, nowMs);
  };
  const names = () => keys.all().map(({ key }) => key);
  /** Lowers the bound one key at a time, and gives the keys in the order in which they went. */
  const dropAll = (nowMs) => {
    const gone = [];
    for (const max of [...names().keys()].reverse()) {
      const before = names();
      keys.configure(SETTINGS, max, nowMs);
      gone.push(...before.filter((key) => keys.find(key) === undefined));
    }
    return gone;
  };
  return { keys, send, names, dropAll, transitions };
}

test('a key has one breaker, made when it is first used and not when it is looked for', () => {
  const { keys } = setUp();
  expect(keys.find('a')).toBeUndefined();
  const keyed = keys.use('a', 0);
  expect(keys.use('a', 1)).toBe(keyed);
  expect(keys.find('a')).toBe(keyed);
});

test('each key is judged alone, with a cooldown that has jitter and transitions that name it', () => {
  const { keys, send, transitions } = setUp();
  send('well', 'success', 10);
  send('sick', 'failure', 4);
  expect(transitions).toEqual([{ from: 'closed', to: 'open', reason: 'failure-rate', key: 'sick' }]);
  expect(keys.find('sick').breaker.retryAfterMs(0)).toBe(10_500);
});

test('new settings hold for the keys that it has and for later ones', () => {
  const { keys, send, transitions } = setUp();
  keys.use('old', 0);
  keys.configure({ ...SETTINGS, minCalls: 1 }, 100, 0);
  send('old', 'failure');
  send('new', 'failure');
  expect(transitions.map(({ key }) => key)).toEqual(['old', 'new']);
});

describe('the bound', () => {
  test('a new key in a full table drops a tenth of the keys, and counts them', () => {
    const { keys, names } = setUp(20);
    const all = Array.from({ length: 20 }, (_, index) => `key ${index}`);
    for (const key of all) keys.use(key, 0);
    expect(keys.dropped).toBe(0);
    keys.use('new', 0);
    expect([keys.dropped, names()]).toEqual([2, [...all.slice(2), 'new']]);
  });

  test('a dropped key starts again as closed', () => {
    const { keys, send } = setUp(1);
    send('a', 'failure', 4);
    keys.use('b', 0);
    expect(keys.use('a', 0).breaker.stateAt(0)).toBe('closed');
  });

  test('clean keys go first, then those with bad calls, the tripped, the busy and the forced, however recent', () => {
    const { keys, send, dropAll } = setUp();
    keys.use('forced', 0).breaker.force('closed', 0);
    keys.use('running', 1).active++;
    keys.use('waiting', 2).queued++;
    send('open', 'failure', 4, 3);
    send('failed', 'failure', 1, 4);
    send('slow', 'success', 1, 5, 500);
    send('clean', 'success', 1, 6);
    expect(dropAll(7)).toEqual(['clean', 'failed', 'slow', 'open', 'running', 'waiting', 'forced']);
  });

  test('among equals, the least recently used goes first', () => {
    const { keys, dropAll } = setUp();
    for (const [nowMs, key] of [...'abcdca'].entries()) keys.use(key, nowMs);
    expect(dropAll(9)).toEqual([...'bdca']);
  });

  test('a half-open key ranks as tripped, and one that has recovered as clean', () => {
    const { send, dropAll } = setUp();
    send('half-open', 'failure', 4);
    send('recovered', 'failure', 4);
    send('half-open', 'ignored', 1, 20_000);
    send('failed', 'failure', 1, 20_001);
    send('recovered', 'success', 1, 20_002);
    expect(dropAll(20_003)).toEqual(['recovered', 'failed', 'half-open']);
  });

  test.each([
    [120_000, ['clean', 'open']],
    [120_001, ['open', 'clean']],
  ])('an open key ranks as clean once idle for twice the longest cooldown: after %d ms, %j', (idleMs, order) => {
    const { keys, send, dropAll } = setUp();
    send('open', 'failure', 4, 1000);
    keys.use('clean', 2000);
    expect(dropAll(1000 + idleMs)).toEqual(order);
  });
});
