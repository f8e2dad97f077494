import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { json } from '../../test/support/command.ts';
import { recording } from '../../test/support/recording.ts';
import { seeded, traceOf, workload } from '../../test/support/workload.ts';
import { MAX_KEYS } from '../config/schema.ts';
import { KeyNumbers } from './logs/key-numbers.ts';
import { oneInstance } from './one-instance.ts';
import { profile } from './profile.ts';
import { misjudged } from './replay.ts';
import { tune } from './tune.ts';

beforeEach(() => void vi.spyOn(Math, 'random').mockImplementation(seeded(3)));
afterEach(() => vi.restoreAllMocks());

const during = (second, from, length) => second >= from && second < from + length;
const tuned = async (...args) => (await json('tune', ...args)).dependencies[0];
const secondsOf = ({ start, end }) => Math.round((Date.parse(end) - Date.parse(start)) / 1000);
const SHARDS = {
  seconds: 200,
  rate: 40,
  keyOf: (lot) => `shard-${Math.floor(lot * 4)}`,
  fails: (second, key) => key === 'shard-2' && during(second, 60, 20),
};
const shards = (options = {}) =>
  [1, 2, 3, 4].flatMap((key) =>
    workload({ seed: key * 1000, seconds: 200, rate: 10, ...options[key] }).map((call) => ({ ...call, key })),
  );

test("one shard's outage is an incident that sets the cooldown, and the settings beat the defaults and no breaker", async () => {
  const { incidents, settings, replay, keys, notes } = await tuned(await recording({ shadow: true }, SHARDS));
  expect(incidents.map((each) => [secondsOf(each), each.recovery, each.severity])).toEqual([[20, 'seen', 1]]);
  expect(settings.breaker.cooldown.initial / 1000).toBeCloseTo(22, -0.7);
  expect(keys).toMatchObject({ count: 4, callsPerSecond: { typical: expect.closeTo(10, -0.5) } });
  expect(misjudged(replay.recommended)).toBeLessThan(
    0.7 * Math.min(misjudged(replay.defaults), misjudged(replay.noBreaker)),
  );
  expect(notes.join()).toMatch(/4 keys.*assumed/);
  expect(notes.join()).not.toContain('keys.max');
});

test('an outage of all of many tenants is one incident, apart from a tenant that is broken for good', async () => {
  const log = await recording(
    { shadow: true },
    {
      seconds: 300,
      rate: 60,
      keyOf: (lot) => Math.floor(5000 ** lot),
      fails: (second, key) => key === 9 || during(second, 100, 40),
    },
  );
  const { incidents, backgroundFailureRate, settings, replay, notes } = await tuned(log);
  expect(incidents.map(({ recovery }) => recovery)).toEqual(['unknown', 'seen']);
  expect([secondsOf(incidents[1]), backgroundFailureRate]).toEqual([40, expect.closeTo(0.01, 2)]);
  expect(settings.breaker).toMatchObject({ window: { calls: 10 }, minCalls: 10 });
  expect(misjudged(replay.recommended)).toBeLessThan(Math.min(misjudged(replay.defaults), misjudged(replay.noBreaker)));
  expect(notes.join()).toMatch(/keys.max is 1,000, but [\d,]+ keys were called/);
});

test('a key that never worked does not lengthen the cooldown', async () => {
  const log = await recording(
    { breaker: { cooldown: { initial: '10s', factor: 1 } } },
    { ...SHARDS, fails: (_, key) => key === 'shard-2' },
  );
  expect((await tuned(log)).settings.breaker.cooldown.initial).toBeLessThanOrEqual(30_000);
});

test("Resilience4j's one breaker is tuned on all the calls, and --dependency-column key parts them", async () => {
  const log = await recording({ shadow: true }, SHARDS);
  const java = await tuned(log, '--target', 'resilience4j');
  expect([java.keys, java.incidents[0].severity]).toEqual([undefined, expect.closeTo(0.27, 1)]);
  const { dependencies } = await json('profile', log, '--dependency-column', 'key');
  expect(dependencies.map(({ name, keys, incidents }) => [name, keys, incidents.length]).sort()).toEqual(
    [0, 1, 2, 3].map((shard) => [`shard-${shard}`, undefined, Number(shard === 2)]),
  );
});

test.each([0.5, 0.1])("the bulkhead leaves the busiest key's calls inside a share of %s", (share) => {
  const trace = traceOf(shards({ 1: { seconds: 30, rate: 300 } }));
  const measured = profile(trace);
  const { settings, replay } = tune(trace, measured, { kept: { keys: { share } } });
  expect(measured.keys.peakConcurrency).toBeGreaterThan(20);
  expect(settings.bulkhead.max * share).toBeGreaterThanOrEqual(measured.keys.peakConcurrency * 1.5);
  expect(replay.recommended.goodCallsLost).toBe(0);
});

test.each([
  [{ instances: 2 }, 5],
  [{ sampleRate: 0.5 }, 20],
])("one instance's calls keep their keys and each key's outage, with %o", (coverage, rate) => {
  const one = oneInstance(traceOf(shards({ 3: { outages: [[60, 90]] } })), coverage);
  expect(one.profile.keys.callsPerSecond.typical / rate).toBeCloseTo(1, 0.7);
  expect(profile(one.trace).incidents).toMatchObject([{ key: 3, severity: expect.closeTo(1, 1) }]);
});

test('a key keeps its number while it is in use, and is forgotten after more others than a dependency remembers', () => {
  const numbers = new KeyNumbers();
  const [busy, idle] = [numbers.numberOf('busy'), numbers.numberOf('idle')];
  for (let key = 1; key <= 2 * MAX_KEYS; key++) numbers.numberOf(key % (MAX_KEYS / 2) === 0 ? 'busy' : String(key));
  for (let key = 0; key < 10; key++) numbers.numberOf(`last ${key}`);
  expect(numbers.numberOf('busy')).toBe(busy);
  expect(numbers.numberOf('idle')).not.toBe(idle);
});
