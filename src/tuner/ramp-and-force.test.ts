import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { json } from '../../test/support/command.ts';
import { recording } from '../../test/support/recording.ts';
import { seeded } from '../../test/support/workload.ts';

beforeEach(() => void vi.spyOn(Math, 'random').mockImplementation(seeded(3)));
afterEach(() => vi.restoreAllMocks());

const tuned = async (options, traffic) =>
  (await json('tune', await recording(options, { seconds: 300, rate: 20, ...traffic }), '--breaker', 'fixed'))
    .dependencies[0];

test("a ramp-up's refusals, among stray failures, are no incident and move no cooldown", async () => {
  const breaker = { window: { calls: 20 }, cooldown: { initial: '12s' }, rampUp: '4m' };
  const fails = (second) => second > 20 && second < 30;
  const { incidents, settings, refused } = await tuned({ breaker }, { fails, failing: 0.03 });
  expect(refused).toBeGreaterThan(2000);
  expect([incidents.length, settings.breaker.cooldown.initial]).toEqual([1, 12_000]);
});

test('a breaker that is held open between two stray failures shows no outage', async () => {
  let held = false;
  const fails = (second, _, guarded) => {
    const holds = second > 100 && second < 200;
    if (holds !== held) guarded.configure({ force: holds ? 'open' : undefined });
    held = holds;
    return second > 99.85 && second < 200.1;
  };
  const { incidents, settings, refused, failures, replay } = await tuned(
    { breaker: { cooldown: { initial: '7s' } } },
    { fails, failing: 0 },
  );
  expect([refused > 1500, failures > 1]).toEqual([true, true]);
  expect([incidents, settings.breaker.cooldown.initial, replay.noBreaker.doomedCallsSent]).toEqual([
    [],
    5000,
    failures,
  ]);
});

test('an outage that ends while the breaker is held open gives no recovery time', async () => {
  const fails = (second, _, guarded) => {
    guarded.configure({ force: second > 60 && second < 75 ? 'open' : 'closed' });
    return second > 40 && second < 61;
  };
  const { incidents, settings } = await tuned({}, { fails, seconds: 120 });
  expect([incidents.map(({ recovery }) => recovery), settings.breaker.cooldown.initial]).toEqual([['unknown'], 5000]);
});
