import { describe, expect, test } from 'vitest';
import {
  answer,
  autoSettings,
  bucket,
  burst,
  during,
  failure,
  seeded,
  simulate,
  traffic,
} from '../../test/support/simulation.ts';
import { Round, ThrottleEvidence } from './throttle-evidence.ts';
import { Trial } from './trial.ts';

const FOR_GOOD = Number.POSITIVE_INFINITY;
/** No limit but from 20 s to `toMs`. */
const quota = (perSecond, refusal, toMs = FOR_GOOD) =>
  bucket((nowMs) => (nowMs < 20_000 || nowMs >= toMs ? 1e6 : perSecond), refusal);
const limitOf = ({ gate }, nowMs) => gate.breakers.throttling.limiter?.limitAt(nowMs);

function fixedWindow(perSecond, refusal) {
  let [second, used] = [0, 0];
  return (nowMs) => {
    if (Math.floor(nowMs / 1000) !== second) [second, used] = [Math.floor(nowMs / 1000), 0];
    return used++ < perSecond ? answer() : refusal;
  };
}

describe('it stays closed, sends at the accepted rate and gets nearly all of it', () => {
  test.each([
    ['429 at 2.5 times the quota', 25, 10, () => quota(10, failure(429))],
    ['429 at 20 times', 1000, 50, () => quota(50, failure(429))],
    ['429 at 1.2 times', 120, 100, () => quota(100, failure(429))],
    ['429 with a short Retry-After', 200, 50, () => quota(50, failure(429, { retryAfterMs: 1000 }))],
    ['slow 429s', 100, 30, () => quota(30, failure(429, { afterMs: 300 }))],
    ['429 by the second', 400, 100, () => fixedWindow(100, failure(429))],
    ['429 at under a call a second', 2, 0.5, () => quota(0.5, failure(429))],
    ['503 at twice the capacity', 200, 100, () => quota(100, failure(503))],
    ['503 at five times', 500, 100, () => quota(100, failure(503))],
    ['503 at 1.5 times', 300, 200, () => quota(200, failure(503))],
  ])('%s', (_, offered, accepted, upstream) => {
    const [fromMs, toMs] = accepted < 1 ? [300_000, 3_000_000] : [50_000, 110_000];
    const { trips, between } = simulate(traffic(offered, toMs, { random: seeded(1) }), upstream());
    const { good, failed } = between(fromMs);
    expect(trips).toEqual([]);
    expect(good / ((accepted * (toMs - fromMs)) / 1000)).toBeGreaterThan(0.9);
    expect(failed / good).toBeLessThan(0.15);
  });
});

test('503s by the second open it at first, and are then taken for a limit', () => {
  const { trips, between } = simulate(traffic(400, 60_000), fixedWindow(100, failure(503)));
  expect(trips.length).toBeLessThanOrEqual(3);
  expect(between(10_000).good / 5000).toBeGreaterThan(0.9);
  expect(between(10_000).failed / 5000).toBeLessThan(0.12);
});

test('the limit is gone within seconds of the quota', () => {
  const run = simulate(traffic(200, 80_000), quota(50, failure(429), 60_000));
  expect([run.between(68_000).refused, limitOf(run, 80_000)]).toEqual([0, undefined]);
});

test('it follows a quota that falls', () => {
  const run = simulate(
    traffic(200, 80_000),
    bucket((nowMs) => (nowMs < 40_000 ? 100 : 20), failure(429)),
  );
  expect(limitOf(run, 80_000) / 20).toBeCloseTo(1, 0.4);
  expect([run.trips, run.between(45_000).failed < 70]).toEqual([[], true]);
});

test('a refusal says when the next call can go, and a limit is forgotten after two idle minutes', () => {
  const run = simulate([...traffic(100, 30_000), ...burst(3, 29_999)], quota(10, failure(429)));
  expect(run.gate.breakers.throttling.limiter.waitMs).toBeGreaterThan(0);
  expect(run.gate.breakers.throttling.limiter.waitMs).toBeLessThan(120);
  expect([limitOf(run, 140_000) > 0, limitOf(run, 160_000)]).toEqual([true, undefined]);
  const later = simulate([...traffic(100, 30_000), ...burst(50, 160_000)], quota(10, failure(429), 100_000));
  expect(later.between(160_000).refused).toBe(0);
});

test('batches get what the bucket holds', () => {
  const calls = Array.from({ length: 30 }, (_, index) => burst(100, index * 10_000)).flat();
  const { between, trips } = simulate(
    calls,
    bucket(() => 5, failure(429), 50),
  );
  const { good, failed } = between(50_000);
  // Only the first batch opens it, before any call has been answered.
  expect(trips.filter(({ atMs }) => atMs > 1000)).toEqual([]);
  expect(good / (25 * 50)).toBeGreaterThan(0.9);
  expect(failed / good).toBeLessThan(0.15);
});

describe('the breaker takes over', () => {
  test.each([
    [429, 35],
    [503, 10],
  ])('when every call gets a %s', (status, most) => {
    const { trips, calls } = simulate(traffic(20, 30_000), during([[10_000, FOR_GOOD]], failure(status), answer(300)));
    expect(
      calls.filter(({ outcome, endMs }) => outcome === 'failed' && endMs <= trips[0].atMs).length,
    ).toBeLessThanOrEqual(most + 5);
  });

  test('when no call has ever been answered', () => {
    expect(simulate(traffic(100, 200), () => failure(429)).trips[0].atMs).toBe(91);
  });

  test.each([500, 503])('when an upstream that was limiting goes down with %s', (status) => {
    const run = simulate(traffic(100, 50_000), during([[40_000, FOR_GOOD]], failure(status), quota(20, failure(429))));
    expect(run.trips[0].atMs).toBeLessThan(41_600);
    expect(limitOf(run, 50_000)).toBeUndefined();
  });
});

describe('throttling that load does not change', () => {
  const atRandom = (share, status, random) => () => (random() < share ? failure(status) : answer());

  test.each([1, 2, 3, 4])('a third of 503s loses under 0.2%% of the good calls, with seed %s', (seed) => {
    const random = seeded(seed);
    const calls = traffic(100, 300_000, seed % 2 ? { random } : {});
    const { good, refused } = simulate(calls, during([[20_000, FOR_GOOD]], atRandom(1 / 3, 503, random))).between();
    expect(((2 / 3) * refused) / good).toBeLessThan(0.002);
  });

  test('a limit is tried for random 429s, and dropped, and later trials are short', () => {
    const run = simulate(traffic(100, 200_000, { random: seeded(5) }), atRandom(0.3, 429, seeded(6)));
    expect(run.between(0, 10_000).refused).toBeGreaterThan(0);
    expect(run.between(10_000).refused / run.between(10_000).calls).toBeLessThan(0.005);
  });

  test('other statuses never start a limit', () => {
    expect(simulate(traffic(100, 60_000), quota(70, failure(500))).between().refused).toBe(0);
  });
});

describe('a limit holds only for', () => {
  test.each(['key', 'operation'])('the %s that is throttled', (field) => {
    const limited = quota(10, failure(429));
    const calls = [...traffic(100, 60_000, { [field]: 'search' }), ...traffic(20, 60_000, { [field]: 'get' })];
    const { between, trips } = simulate(calls, (nowMs, call) => (call[field] === 'search' ? limited(nowMs) : answer()));
    expect(between(0, FOR_GOOD, (call) => call[field] === 'get').refused).toBe(0);
    expect([trips, between(30_000).failed < 40]).toEqual([[], true]);
  });

  test('a self-tuning breaker that is not forced', () => {
    const fixed = {
      window: { calls: 10 },
      minCalls: 10,
      failureRate: 1,
      probes: 1,
      cooldown: { initial: 1, factor: 1, max: 1, jitter: 0 },
    };
    const changes = [
      (gate, nowMs) => gate.breakers.force('closed', nowMs),
      (gate, nowMs) => gate.configure({ ...autoSettings(), breaker: fixed }, nowMs),
    ];
    for (const change of changes) {
      const onCall = (gate, nowMs) => nowMs === 30_000 && change(gate, nowMs);
      const run = simulate(traffic(50, 40_000), quota(20, failure(429)), { onCall });
      expect([run.between(25_000, 30_000).refused > 0, run.between(30_000).refused, limitOf(run, 40_000)]).toEqual([
        true,
        0,
        undefined,
      ]);
    }
  });
});

const round = (sent, throttled, rateLimited = 0) =>
  Object.assign(new Round(0), { sent, throttled, rateLimited, accepted: sent - throttled });

describe('the evidence for a trial', () => {
  /** The first of these one-second rounds that allows a trial, and the refusals that it allows. */
  function firstTrial(rounds, evidence = new ThrottleEvidence(0, 1000)) {
    for (const [index, each] of rounds.entries()) {
      const refusals = evidence.weigh(each, 1);
      if (refusals > 0) return [index + 1, Math.round(refusals)];
    }
  }
  const times = (count, ...counts) => Array(count).fill(round(...counts));

  test.each([
    ['a few 429s are enough', times(5, 20, 4, 4), [2, FOR_GOOD]],
    ['under 5% of them are not', times(50, 100, 4, 4), undefined],
    ['many 503s are', times(5, 20, 14), [3, FOR_GOOD]],
    ['so are fewer in large rounds', times(5, 500, 220), [2, FOR_GOOD]],
    ['a third gets a short trial once the budget has grown', times(50, 100, 33), [34, 5]],
    ['a tenth gets none', times(500, 100, 10), undefined],
    [
      'nor does a third that follows the load',
      Array(200)
        .fill([round(60, 20), round(120, 40)])
        .flat(),
      undefined,
    ],
    [
      'a third that leaves a constant rate gets one sooner',
      Array(50)
        .fill([round(90, 20), round(110, 40)])
        .flat(),
      [12, 5],
    ],
  ])('%s', (_, rounds, expected) => {
    expect(firstTrial(rounds)).toEqual(expected);
  });

  test('503s that came with a rise in load are enough', () => {
    const evidence = new ThrottleEvidence(0, Number.NaN);
    expect(firstTrial([round(30, 0), round(100, 25)], evidence)).toEqual([2, FOR_GOOD]);
  });

  test('a brownout that is ending gets none, though more calls than usual are accepted', () => {
    const afterBrownout = (rounds) =>
      firstTrial([...times(rounds, 900, 300), round(900, 150)], new ThrottleEvidence(0, 500));
    expect([afterBrownout(0), afterBrownout(3)]).toEqual([[1, FOR_GOOD], undefined]);
  });

  test('after a futile trial it takes a higher share, until the throttling has stopped for a while', () => {
    const futile = () => {
      const evidence = new ThrottleEvidence(0, 1000);
      evidence.weigh(round(100, 30, 30), 1);
      evidence.onFutileTrial();
      return evidence;
    };
    expect(firstTrial(times(100, 100, 30, 30), futile())).toEqual([67, 10]);
    expect(firstTrial(times(5, 100, 60, 60), futile())).toEqual([2, FOR_GOOD]);
    expect(firstTrial([round(500, 0), round(100, 30, 30)], futile())).toEqual([2, FOR_GOOD]);
  });
});

describe('a trial', () => {
  test('fails after three rounds with the share as before, and a good round makes up for one', () => {
    const trial = new Trial(0.5, FOR_GOOD);
    const failed = [50, 50, 10, 50, 50].map((throttled) => [trial.weigh(round(100, throttled)), trial.failed]);
    expect(failed).toEqual([
      [false, false],
      [false, false],
      [true, false],
      [false, false],
      [false, true],
    ]);
  });

  test('a share that has clearly changed is news, and half a strike', () => {
    const trial = new Trial(0.5, FOR_GOOD);
    expect([trial.weigh(round(100, 70)), trial.shareBefore]).toEqual([true, 0.7]);
    const failed = Array.from({ length: 5 }, () => trial.weigh(round(100, 40)) && trial.failed);
    expect([failed, trial.shareBefore]).toEqual([[false, false, false, false, true], 0.7]);
  });

  test('goes past its allowance only while it helps, or once it is proven', () => {
    const trial = new Trial(0.5, 1);
    expect([round(10, 5), round(10, 5), round(10, 2)].map((each) => trial.mayRefuse(each))).toEqual([
      true,
      false,
      true,
    ]);
    trial.weigh(round(30, 3));
    expect(trial.proven).toBe(false);
    trial.weigh(round(30, 3));
    expect([trial.proven, trial.mayRefuse(round(10, 5))]).toEqual([true, true]);
  });
});

test("a minute's quota is used in full", () => {
  let [minute, used] = [0, 0];
  const upstream = (nowMs) => {
    if (Math.floor(nowMs / 60_000) !== minute) [minute, used] = [Math.floor(nowMs / 60_000), 0];
    return used++ < 60 ? answer() : failure(429);
  };
  const { good, failed } = simulate(traffic(2, 600_000, { random: seeded(7) }), upstream).between();
  expect([good, failed < 200]).toEqual([600, true]);
});

test('a bucket that asks for a long wait is limited all the same', () => {
  const { good, failed } = simulate(traffic(25, 120_000), quota(10, failure(429, { retryAfterMs: 5000 }))).between(
    30_000,
  );
  expect([good > 850, failed < 100]).toEqual([true, true]);
});

test("the limit doesn't outlast an operation's outage of 429s", () => {
  const calls = [...traffic(50, 60_000, { operation: 'a' }), ...traffic(20, 60_000, { operation: 'b' })];
  const upstream = during([[30_400, 35_400]], (_, { operation }) => (operation === 'a' ? failure(429) : answer()));
  expect(simulate(calls, upstream).between(37_500).refused).toBe(0);
});
