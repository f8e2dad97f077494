import { describe, expect, test } from 'vitest';
import {
  labelled,
  outages,
  overload,
  rateLimit,
  slowExport,
  slowMinute,
  traffic,
  within,
} from '../../test/support/troubled-logs.ts';
import { resolveSettings } from '../config/resolve.ts';
import { RESILIENCE4J } from '../targets/resilience4j/engine.ts';
import { chosenValues } from './chosen-values.ts';
import { SWITCHGEAR } from './plan/engine.ts';
import { oneInstance } from './profile/one-instance.ts';
import { misjudged, replay } from './replay/replay.ts';
import { tuneFromFacts } from './stated-traffic.ts';
import { tune } from './tune.ts';

function tuned(calls, stated, facts) {
  const { trace, profile } = oneInstance(labelled(calls, facts));
  return { ...tune(trace, profile, stated), profile };
}
const withoutPaths = (calls) => calls.map(({ operation: _, ...call }) => call);
const regular = (count, seconds) => Array.from({ length: count }, (_, i) => [150 + i * 250, 150 + i * 250 + seconds]);
const HANG = { during: { durationMs: 30_000 } };

describe.each([
  ['Switchgear', { engine: SWITCHGEAR }],
  ['Switchgear with fixed numbers', { engine: SWITCHGEAR, breaker: 'fixed' }],
  ['Resilience4j', { engine: RESILIENCE4J }],
])('for %s', (_, target) => {
  test.each([0.0005, 0.005])('exports that are %f of the calls are never cut, with their path or without', (share) => {
    for (const shown of [(calls) => calls, withoutPaths]) {
      const { settings, replay: results } = tuned(shown(slowExport(share)), target);
      const unseen = replay(labelled(shown(slowExport(share, 2))), settings);
      expect([results.recommended.goodCallsLost, unseen.goodCallsLost]).toEqual([0, 0]);
    }
  });

  test("a slow minute loses no call, unless the caller's timeout says so", () => {
    expect(misjudged(tuned(slowMinute(), target).replay.recommended)).toBe(0);
    const { settings, verdict, profile } = tuned(slowMinute(), { ...target, callerTimeoutMs: 1000 });
    expect([settings.timeout.total, verdict.kind, profile.strain]).toEqual([900, 'review', undefined]);
    expect(verdict.text).toContain("the caller's 1 s");
  });

  test.each([
    [{}, 8],
    [{ drops: true }, 8],
    [{ gradual: true }, 8],
    [{ workers: 3, peak: 24, seed: 2 }, 3],
  ])('an overload is named, with the concurrency that it bears: %o', (options, workers) => {
    const { verdict, notes, recovery, replay: results } = tuned(overload(options), target);
    expect(verdict).toEqual({
      kind: 'wrong-tool',
      text: expect.stringMatching(`overload above about ${workers} calls at once .*: stay below that rate`),
    });
    expect([notes[0], recovery.basis]).toEqual([expect.stringContaining("replay can't score an overload"), 'assumed']);
    expect(misjudged(results.recommended)).toBeLessThanOrEqual(misjudged(results.noBreaker));
  });

  test.each([
    [10, 25],
    [10, 13],
    [4, 20],
  ])('a rate limit of %i/s is named when %i/s are sent', (limit, sent) => {
    const { verdict, notes, settings, replay: results } = tuned(rateLimit({ limit, sent }), target);
    expect(verdict).toEqual({
      kind: 'wrong-tool',
      text: expect.stringContaining(`rate limit (429) of about ${limit}/s`),
    });
    expect(notes[0]).toContain("replay can't score a rate limit");
    expect(misjudged(results.recommended)).toBeLessThanOrEqual(misjudged(results.noBreaker));
    // A fixed breaker that opened would only waste the quota.
    if (settings.breaker.mode !== 'auto') expect(results.recommended.goodCallsLost).toBeLessThan(limit * 10);
  });

  test('after one long outage, short blips cost few calls', () => {
    const { settings, recovery } = tuned(outages([[300, 1500]]), target);
    expect(recovery.basis).toBe('assumed');
    expect(replay(labelled(outages(regular(3, 6), { seed: 2 })), settings).goodCallsLost).toBeLessThan(200);
    if (settings.breaker.mode !== 'auto')
      expect(settings.breaker.cooldown).toMatchObject({ initial: 5000, max: 30_000 });
  });

  test('a quiet week changes nothing that a busy one set', () => {
    const busy = slowMinute().map((call, i) =>
      i % 2000 < 200 && i > 2000 && i < 8000 ? { ...call, outcome: 'failure' } : call,
    );
    const first = tuned(busy, target);
    const second = tuned(outages([], { seed: 2, rate: 3 }), { ...target, current: first.settings });
    expect([first.recovery.basis, first.settings.bulkhead.max > 100]).toEqual(['measured', true]);
    expect([second.changes, second.verdict.kind]).toEqual([[], 'apply']);
    const demoted = Object.keys(second.reasons).filter(
      (path) =>
        !path.endsWith('.mode') && first.reasons[path].basis === 'measured' && second.reasons[path].basis === 'assumed',
    );
    expect(demoted).toEqual([]);
  });

  test.each([300, 2000])(
    'callers who give up on a hang after %i ms made doomed calls, which are spared',
    (durationMs) => {
      const calls = outages([[300, 360]], { during: { outcome: 'cancelled', durationMs } });
      const { recommended, noBreaker } = tuned(calls, target).replay;
      expect(noBreaker.doomedCallsSent).toBe(calls.filter(({ outcome }) => outcome === 'cancelled').length);
      expect(misjudged(recommended)).toBeLessThan(noBreaker.doomedCallsSent / 3);
    },
  );

  test('the settings suit the busiest instance and the quietest', () => {
    const fleet = (spans, seed) =>
      traffic(
        seed,
        600,
        () => 100,
        (second, { random, around }) => ({
          durationMs: around(400),
          instance: random() < 0.4 ? 1 : 2 + Math.floor(random() * 29),
          ...(within(second, spans) && { outcome: 'failure' }),
        }),
      );
    const { settings, replay: results } = tuned(fleet([], 1), target, { instances: 30 });
    const opened = new Set();
    replay(labelled(fleet([[200, 260]], 2)), settings, {
      transitioned: (_to, _ms, _key, breaker) => opened.add(breaker),
    });
    expect([results.recommended.goodCallsLost, opened.size]).toEqual([0, 30]);
  });
});

describe('where endpoints fail', () => {
  const failing = (...broken) =>
    traffic(
      1,
      900,
      () => 20,
      (second, { random, around }) => {
        const operation = random() < 0.2 ? '/search' : '/items';
        const fails = broken.includes(operation) && within(second, regular(2, 90));
        return { operation, durationMs: around(25), ...(fails && { outcome: 'failure' }) };
      },
    );
  const FROM_PATHS = { operationsFromPaths: true };
  const advice = ({ notes }) => notes.filter((note) => note.includes('refused alone'));

  test('one alone, a note gives the score that naming the operations would reach', () => {
    const unnamed = tuned(failing('/search'), {}, FROM_PATHS);
    const before = misjudged(unnamed.replay.recommended);
    const after = misjudged(replay(labelled(failing('/search')), unnamed.settings));
    expect(after).toBeLessThan(before / 3);
    expect(advice(unnamed)).toEqual([expect.stringContaining(`${after} misjudged calls in place of ${before}.`)]);
  });

  test.each([
    ['all together', ['/search', '/items'], {}, FROM_PATHS],
    ['under names that the program has', ['/search'], {}, {}],
    ['behind Resilience4j', ['/search'], { engine: RESILIENCE4J }, FROM_PATHS],
  ])('%s, there is no such note', (_, broken, stated, facts) => {
    expect(advice(tuned(failing(...broken), stated, facts))).toEqual([]);
  });
});

test('an upstream that sheds what it has no room for is overloaded too', () => {
  const calls = rateLimit({ limit: 40, sent: 100 }).map((call) => (call.status ? { ...call, status: 503 } : call));
  expect(oneInstance(labelled(calls)).profile.strain).toMatchObject({ kind: 'overload', acceptedPerSecond: 40 });
});

test('self-tuning is recommended under a rate limit, even where a plain replay scores it below no breaker', () => {
  const { settings, replay: results } = tuned(rateLimit({ limit: 60, sent: 90 }));
  expect(misjudged(results.recommended)).toBeGreaterThan(misjudged(results.noBreaker));
  expect(settings.breaker.mode).toBe('auto');
});

describe('trouble that is no strain', () => {
  const busyHour = (second) => (second > 600 ? 30 : 10);
  test.each([
    ['a hang', outages(regular(2, 60), HANG)],
    [
      'a brownout in the busy hours',
      traffic(1, 1800, busyHour, (second, { random, around }) => ({
        durationMs: around(50),
        ...(within(second, [[900, 1000]]) && random() < 0.3 && { outcome: 'failure' }),
      })),
    ],
    [
      'a slowdown with timeouts',
      traffic(
        1,
        1800,
        () => 10,
        (second, { around }) => {
          const ms = around(within(second, [[900, 1000]]) ? 2500 : 50);
          return ms > 3000 ? { durationMs: 3000, outcome: 'failure' } : { durationMs: ms };
        },
      ),
    ],
    [
      'a slow minute amid background failures',
      slowMinute().map((call, i) => (i % 50 ? call : { ...call, outcome: 'failure' })),
    ],
    ['stray 429s', outages([]).map((call, i) => (i % 200 ? call : { ...call, outcome: 'failure', status: 429 }))],
  ])('%s is not called one', (_, calls) => {
    expect(oneInstance(labelled(calls)).profile.strain).toBeUndefined();
  });

  test('callers who leave sooner than an answer takes made no doomed calls', () => {
    const calls = outages([[300, 360]], { during: { outcome: 'cancelled', durationMs: 40 } });
    expect(tuned(calls).replay.noBreaker.doomedCallsSent).toBe(0);
  });
});

describe("operations' timeouts", () => {
  test('a slow operation gets its own, and the others a short one', () => {
    const { settings, verdict } = tuned(slowExport(0.005));
    expect([settings.timeout.read, Object.keys(settings.operations), verdict.kind]).toEqual([
      100,
      ['/export'],
      'apply',
    ]);
  });

  test('a program that does not name its paths yet loses no call', () => {
    const { settings } = tuned(slowExport(0.005), {}, { operationsFromPaths: true });
    expect([settings.operations['/items'].timeout.read, settings.operations['/export'].timeout.read > 8000]).toEqual([
      100,
      true,
    ]);
    expect(replay(labelled(withoutPaths(slowExport(0.005))), settings).goodCallsLost).toBe(0);
  });

  test('operations that are alike get none, and Resilience4j never does', () => {
    const alike = outages([]).map((call, i) => ({ ...call, operation: i % 500 ? 'get' : 'put' }));
    expect([
      tuned(alike).settings.operations,
      tuned(slowExport(0.005), { engine: RESILIENCE4J }).settings.operations,
    ]).toEqual([undefined, undefined]);
  });

  test('they stay through a week without that operation, whatever its name', () => {
    const calls = slowExport(0.005).map((call) => ({ ...call, operation: `shop.v1${call.operation}.timeout.csv` }));
    const { settings } = tuned(calls);
    const again = tuned(outages([]), { current: settings });
    expect(again.settings.operations).toEqual(settings.operations);
    expect(chosenValues(again).map(({ path }) => path)).toContainEqual([
      'operations',
      'shop.v1/export.timeout.csv',
      'timeout',
      'read',
    ]);
  });
});

describe('the choice of breaker', () => {
  test('self-tuning is recommended with no numbers but the timeouts', () => {
    const { reasons, settings, verdict } = tuned(
      outages([
        [100, 110],
        [400, 460],
        [900, 925],
        [1300, 1420],
      ]),
    );
    expect(Object.keys(reasons)).toEqual([
      'timeout.connect',
      'timeout.read',
      'timeout.total',
      'breaker.mode',
      'bulkhead.mode',
    ]);
    expect([settings, verdict.kind]).toEqual([resolveSettings('a', { timeout: settings.timeout }), 'apply']);
  });

  test('fixed numbers are recommended where every outage is as long as the last, unless the user says otherwise', () => {
    const calls = outages(
      Array.from({ length: 16 }, (_, i) => [100 + i * 400, 200 + i * 400]),
      { seconds: 6600, rate: 2 },
    );
    const { settings, reasons, heldBack } = tuned(calls, { goodCallWeight: 0.1 });
    expect([settings.breaker.mode, reasons['breaker.mode'].text]).toEqual([
      'fixed',
      expect.stringContaining('held-back'),
    ]);
    expect(misjudged(heldBack.replay.recommended, 0.1)).toBeLessThan(misjudged(heldBack.replay.defaults, 0.1) * 0.75);
    expect(tuned(calls, { goodCallWeight: 0.1, breaker: 'auto' }).settings.breaker.mode).toBe('auto');
  });

  test('probing early asks for fixed numbers, and with no log the choice is the same', () => {
    const modes = (stated) =>
      [tuned(outages(regular(3, 20)), stated), tuneFromFacts({ p99Ms: 200, callsPerSecond: 5 }, stated).tuning].map(
        ({ settings }) => settings.breaker.mode,
      );
    expect([modes({ breaker: 'auto' }), modes({ probeEarly: true })]).toEqual([
      ['auto', 'auto'],
      ['fixed', 'fixed'],
    ]);
  });
});

describe('tuning again', () => {
  const current = resolveSettings('a', {
    timeout: { read: '10s', total: '12s' },
    breaker: { window: { time: '10s' }, cooldown: { initial: '1m' } },
    bulkhead: { max: 300 },
  });

  test('a loose timeout falls only when calls hung, and the verdict asks for a look', () => {
    const [calm, hung] = [outages([]), outages(regular(1, 60), HANG)].map((calls) => tuned(calls, { current }));
    expect([calm.settings.timeout, calm.settings.bulkhead.max]).toMatchObject([{ read: 10_000, total: 12_000 }, 300]);
    expect([hung.settings.timeout.read < 1000, hung.verdict.kind]).toEqual([true, 'review']);
  });

  test('each change has its old value, its new one and its reason', () => {
    const { changes, settings } = tuned(outages(regular(4, 20)), { current, breaker: 'fixed' });
    const wait = changes.find(({ path }) => path === 'breaker.cooldown.initial');
    expect(wait).toMatchObject({ from: 60_000, to: settings.breaker.cooldown.initial, reason: { basis: 'measured' } });
    expect(changes.map(({ path }) => path)).not.toContain('timeout.read');
  });

  test('pins stay, and the values that would contradict them give way', () => {
    const pinned = {
      'timeout.total': '90ms',
      'breaker.minCalls': 60,
      'breaker.cooldown.initial': '45s',
      'bulkhead.max': 7,
    };
    const { settings, reasons, verdict } = tuned(outages(regular(3, 40)), { pinned });
    expect(settings).toMatchObject({
      timeout: { read: 90, total: 90 },
      breaker: { minCalls: 60, cooldown: { initial: 45_000 } },
      bulkhead: { max: 7 },
    });
    expect(resolveSettings('a', settings)).toEqual(settings);
    expect(Object.keys(pinned).map((path) => reasons[path].text)).toEqual(Array(4).fill('pinned, so it stays'));
    expect(verdict).toEqual({ kind: 'review', text: expect.stringContaining('the pinned timeouts') });
  });

  test('a pinned timeout that would cut a slow path without its name is to be reviewed', () => {
    const pinned = {
      'timeout.total': '1s',
      'operations./export.timeout.total': '1m',
      'operations./export.timeout.read': '1m',
    };
    const { verdict, notes } = tuned(slowExport(0.005), { pinned }, { operationsFromPaths: true });
    expect(verdict).toEqual({ kind: 'review', text: expect.stringMatching(/cuts \d+ good calls unless they give/) });
    expect(notes.join()).toMatch(/The dependency's would cut \d+ good calls/);
  });

  test('a pin that is no valid value is refused by name', () => {
    expect(() => tuned(outages([]), { pinned: { 'breaker.failureRate': 50 } })).toThrow(/pinned: breaker.failureRate/);
  });
});
