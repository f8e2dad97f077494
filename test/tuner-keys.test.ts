import { readFileSync } from 'node:fs';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { MAX_KEYS } from '../src/config/schema.ts';
import { dependency } from '../src/index.ts';
import { fakeClock } from '../src/testing/index.ts';
import { KeyNumbers } from '../src/tuner/logs/key-numbers.ts';
import { oneInstance } from '../src/tuner/profile/one-instance.ts';
import { profile } from '../src/tuner/profile/profile.ts';
import { misjudged } from '../src/tuner/replay/replay.ts';
import { tune } from '../src/tuner/tune.ts';
import { json, switchgear } from './support/command.ts';
import { drive, recording } from './support/recording.ts';
import { scratchFile } from './support/scratch.ts';
import { seeded, traceOf, workload } from './support/workload.ts';

beforeEach(() => void vi.spyOn(Math, 'random').mockImplementation(seeded(3)));
afterEach(() => vi.restoreAllMocks());

const during = (second, from, length) => second >= from && second < from + length;
const tuned = async (...args) => (await json('tune', ...args, '--breaker', 'fixed')).dependencies[0];
const FIXED_DEFAULTS = { breaker: { mode: 'fixed' }, bulkhead: { mode: 'fixed' } };
/** The misjudged calls of the fixed breaker's defaults on a log, under some tuned settings' timeouts. */
async function scoreOfFixedDefaults(log, { timeout }) {
  const config = scratchFile('a.yaml', JSON.stringify({ dependencies: { stock: { timeout, ...FIXED_DEFAULTS } } }));
  return misjudged((await json('replay', log, '--config', config)).dependencies[0].replay.current);
}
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

test("one shard's outage is an incident, and the settings beat the fixed defaults and no breaker", async () => {
  const log = await recording({ shadow: true }, SHARDS);
  const { incidents, settings, replay, keys, notes } = await tuned(log);
  expect(incidents.map((each) => [secondsOf(each), each.recovery, each.severity])).toEqual([[20, 'seen', 1]]);
  expect(keys).toMatchObject({ count: 4, callsPerSecond: { typical: expect.closeTo(10, -0.5) } });
  expect(misjudged(replay.recommended)).toBeLessThan(
    0.7 * Math.min(await scoreOfFixedDefaults(log, settings), misjudged(replay.noBreaker)),
  );
  expect(notes.join()).toMatch(/4 keys, each with its own breaker/);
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
  expect(misjudged(replay.recommended)).toBeLessThan(
    Math.min(await scoreOfFixedDefaults(log, settings), misjudged(replay.noBreaker)),
  );
  expect(notes.join()).toMatch(/keys.max is 1,000, but [\d,]+ keys were called/);
});

/** The calls that the library itself misjudges under some settings, where `fails` decides every failure. */
async function trulyMisjudged(settings, traffic) {
  const clock = fakeClock();
  const guarded = dependency('stock', { timeout: { total: '2s' }, ...settings, clock });
  let [count, isDoomed] = [0, false];
  const fails = (second, key) => (isDoomed = traffic.fails(second, key));
  const call = (work, options) => {
    const doomed = isDoomed;
    let sent = false;
    const noted = () => {
      sent = true;
      return work();
    };
    return guarded.call(noted, options).then(() => (count += Number(sent === doomed)));
  };
  await drive({ call }, clock, { ...traffic, fails });
  return count;
}

const unevenly = (lot) => Math.floor(300 ** lot);

test.each([
  ['all of many tenants', 15, unevenly, () => true],
  ['half of them', 20, unevenly, (key) => key % 2 === 1],
  ['tenants that all open before it ends', 45, (lot) => Math.floor(lot * 70), () => true],
])(
  'rounds of enforce, record and tune hold steady and score truly, with an outage of %s',
  async (_, seconds, keyOf, isStruck) => {
    const isStray = (second) => (second * 7919) % 1 < 0.01;
    const fails = (second, key) => (isStruck(key) && during(second, 30, seconds)) || isStray(second);
    const traffic = { seconds: 130, rate: 50, keyOf, fails, failing: 0 };
    const defaults = await trulyMisjudged(FIXED_DEFAULTS, traffic);
    // The first recording is made behind the self-tuning breaker, and the later ones behind tuned numbers.
    let inForce = {};
    for (let round = 0; round < 3; round++) {
      const log = await recording(inForce, traffic);
      const { settings, replay, refused } = await tuned(log);
      const truth = await trulyMisjudged(settings, traffic);
      expect(refused).toBeGreaterThan(200);
      // One outage is no typical recovery.
      expect(settings.breaker.cooldown).toMatchObject({ initial: 5000, max: 30_000 });
      expect(truth).toBeLessThan(defaults);
      expect(misjudged(replay.recommended)).toBeLessThan(await scoreOfFixedDefaults(log, settings));
      expect(misjudged(replay.recommended) / truth).toBeCloseTo(1, 0.5);
      inForce = settings;
    }
  },
);

test('where no key saw an outage end, tune and replay score it alike and give the other bound', async () => {
  const breaker = { window: { calls: 10 }, cooldown: { initial: '21s' } };
  const log = await recording({ breaker }, SHARDS);
  const { settings, replay, notes } = await tuned(log);
  const assumption = /assumes that they lasted 20 s.* defaults \d+; no breaker \d+\./;
  expect(misjudged(replay.recommended)).toBeLessThan(await scoreOfFixedDefaults(log, settings));
  expect(notes.join()).toMatch(assumption);

  const config = scratchFile('switchgear.yaml', 'dependencies: { stock: { timeout: { total: 2s } } }');
  const { out, err } = await switchgear('replay', log, '--config', config, '--json');
  expect(JSON.parse(out).dependencies[0].replay.noBreaker).toEqual(replay.noBreaker);
  expect(err).toMatch(assumption);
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

test('keys that another tool rewrote as numbers are still keys', async () => {
  const log = await recording({}, { seconds: 5, rate: 40, keyOf: (lot) => Math.floor(lot * 4) });
  const rewritten = scratchFile('calls.jsonl', readFileSync(log, 'utf8').replace(/"key":"(\d)"/g, '"key":$1'));
  expect((await json('profile', rewritten)).dependencies[0].keys.count).toBe(4);
});

test('a key keeps its number while it is in use, and is forgotten after more others than a dependency remembers', () => {
  const numbers = new KeyNumbers();
  const [busy, idle] = [numbers.numberOf('busy'), numbers.numberOf('idle')];
  for (let key = 1; key <= 2 * MAX_KEYS; key++) numbers.numberOf(key % (MAX_KEYS / 2) === 0 ? 'busy' : String(key));
  for (let key = 0; key < 10; key++) numbers.numberOf(`last ${key}`);
  expect(numbers.numberOf('busy')).toBe(busy);
  expect(numbers.numberOf('idle')).not.toBe(idle);
});
