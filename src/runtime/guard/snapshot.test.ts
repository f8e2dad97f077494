import { expect, test } from 'vitest';
import { fail, guarded, never, rejection, watch } from '../../../test/support/calls.ts';
import { ConfigError } from '../../index.ts';
import { fakeClock } from '../../testing/index.ts';

const COOLDOWN = { breaker: { cooldown: { initial: '30s', jitter: 0 } } };

/** A dependency in a new process, whose clock starts from 0 at this time of day. */
function restarted(snapshot, epochMs, options = {}) {
  const clock = { ...fakeClock(), originMs: epochMs };
  const { dep } = guarded({ ...options, clock });
  dep.restore(snapshot && JSON.parse(JSON.stringify(snapshot)));
  return { dep, clock };
}

test('an open breaker with a 30 s cooldown refuses when restored after 10 s, and admits a probe after 31 s', async () => {
  const { dep, trip } = guarded(COOLDOWN);
  await trip();
  const snapshot = dep.snapshot();
  const [early, late] = [10_000, 31_000].map((ms) => restarted(snapshot, snapshot.takenAtMs + ms, COOLDOWN).dep);
  expect(await rejection(early.call(never))).toMatchObject({ code: 'CIRCUIT_OPEN', retryAfterMs: 20_000 });
  expect([late.state, await late.call(() => 1), early.stats().trips]).toEqual(['half-open', 1, 0]);
});

test.each([{ time: '30s' }, { calls: 6 }])(
  'processes that each make one call decide as one process would, with the window %j',
  async (window) => {
    const options = { breaker: { window, rampUp: '10s' } };
    const { dep: lasting, clock } = guarded(options);
    const attempt = (dep, second) =>
      dep.call(second > 5 && second < 45 ? fail : () => 'live', { fallback: (cause) => cause.message });
    let snapshot;
    const answers = [];
    for (let second = 0; second < 120; second++) {
      const { dep } = restarted(snapshot, second * 1000, options);
      answers.push(await attempt(dep, second));
      expect([second, answers.at(-1), dep.state]).toEqual([second, await attempt(lasting, second), lasting.state]);
      snapshot = dep.snapshot();
      await clock.advance('1s');
    }
    expect(answers.join()).toMatch(/down.*in 9000 ms.*in 39000 ms.*just closed.*live$/);
  },
);

test('outcomes age out on time, however often they are carried over', async () => {
  const options = { breaker: { window: { time: '30s' } } };
  const { dep } = restarted(undefined, 0, options);
  await dep.call(fail, { fallback: 0 });
  let snapshot = dep.snapshot();
  let ms = 0;
  for (; snapshot.breaker.window.length > 0 && ms < 60_000; ms += 100)
    snapshot = restarted(snapshot, ms, options).dep.snapshot();
  expect(ms).toSatisfy((each) => each >= 29_000 && each <= 31_000);
});

test('a clock that is behind, or a shorter cooldown, never lengthens the wait', async () => {
  const { dep, trip } = guarded(COOLDOWN);
  await trip();
  const snapshot = dep.snapshot();
  const waits = [COOLDOWN, {}].map((options) => restarted(snapshot, 0, options).dep.stats().retryAfterMs);
  expect(waits).toEqual([30_000, 10_000]);
});

test('keys and force() are carried over, the force option is not, and what is left out is put back', async () => {
  const { dep } = guarded();
  const fresh = dep.snapshot();
  for (let i = 0; i < 4; i++) await dep.call(fail, { key: '__proto__', fallback: 0 });
  dep.force('open', 'banned');
  const { dep: next } = restarted(dep.snapshot(), fresh.takenAtMs);
  const held = () => [next.stats().forced, ...next.keys().map(({ state }) => state)];
  expect(held()).toEqual([undefined, 'open', 'open']);
  dep.force('closed');
  next.restore(dep.snapshot());
  expect(held()).toEqual(['closed', 'closed', 'open']);
  next.restore(fresh);
  expect([held(), next.snapshot().keys]).toEqual([[undefined, 'closed', 'closed'], []]);
  expect(restarted(guarded({ force: 'open' }).dep.snapshot(), 0).dep.state).toBe('closed');
});

test('a probe under way keeps its place when the same state is restored', async () => {
  const { dep, clock, trip } = guarded({ breaker: { probes: 1 } });
  await trip();
  await clock.advance('10s');
  watch(dep.call(() => clock.sleep(10)));
  dep.restore(dep.snapshot());
  expect((await rejection(dep.call(never))).code).toBe('CIRCUIT_OPEN');
  await clock.advance(10);
  expect(dep.state).toBe('closed');
});

const VERSION_1 = `{"v":1,"dependency":"inventory","takenAtMs":1700000000000,"forced":"closed",
  "breaker":{"state":"closed","window":[]},"keys":[
  {"key":"a","breaker":{"state":"open","failedRounds":1,"leftMs":15000}},
  {"key":"b","breaker":{"state":"half-open","failedRounds":0,"succeeded":2}},
  {"key":"c","breaker":{"state":"closed","window":[[5250,3,1,0],[250,2,1,1]],"ramp":{"ageMs":5000,"credit":0.5}}},
  {"key":"d","breaker":{"state":"closed","window":[]},"forced":"open"}]}`;

test('a snapshot of version 1 opens whole', () => {
  const stored = JSON.parse(VERSION_1);
  const { dep } = restarted(stored, stored.takenAtMs, { breaker: { rampUp: '10s' } });
  expect(dep.snapshot()).toEqual(stored);
});

test.each([
  [VERSION_1, 'give it to JSON.parse()'],
  [{ v: 2 }, 'upgrade Switchgear'],
  [42, 'has 42 as its content'],
  [{ dependency: 'other' }, "is of 'other'"],
  [{ breaker: { state: 'open', failedRounds: 0, leftMs: null } }, 'has null as breaker.leftMs'],
  [{ keys: [{ key: 'a', breaker: { state: 'closed', window: [[0, 1, 2, 0]] } }] }, 'as keys.0.breaker.window.0'],
])('a snapshot that cannot be used is refused, and changes nothing: %#', (given, message) => {
  const { dep } = guarded();
  const restore = () => dep.restore(typeof given === 'object' ? { ...JSON.parse(VERSION_1), ...given } : given);
  expect(restore).toThrow(ConfigError);
  expect(restore).toThrow(message);
  expect([dep.stats().forced, dep.keys()]).toEqual([undefined, []]);
});
