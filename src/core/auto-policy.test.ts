// What stays true of the self-tuning breaker, whatever the traffic and the upstream.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  answer,
  autoSettings,
  burst,
  failure,
  HANG,
  seeded,
  simulate,
  traffic,
} from '../../test/support/simulation.ts';

const TIMEOUT_MS = 1000;

/** A stretch of time in which the traffic and the upstream stay the same. */
const phase = fc.record({
  calls: fc.integer({ min: 1, max: 300 }),
  perSecond: fc.constantFrom(0.1, 2, 30, 500, 'burst'),
  badShare: fc.constantFrom(0, 0, 0.1, 0.4, 0.6, 0.9, 1, 1),
  bad: fc.constantFrom(
    failure(),
    failure(503),
    failure(429),
    failure(500, { afterMs: 200 }),
    failure(503, { retryAfterMs: 3000 }),
    HANG,
  ),
  latencyMs: fc.constantFrom(1, 20, 300, 900),
  status: fc.constantFrom(200, 200, 404),
});

function run(phases, seed, labels = () => ({})) {
  const random = seeded(seed);
  let fromMs = 0;
  const calls = phases.flatMap((each) => {
    const startMs = fromMs;
    fromMs += each.perSecond === 'burst' ? 500 : (each.calls * 1000) / each.perSecond;
    const some =
      each.perSecond === 'burst'
        ? burst(each.calls, startMs)
        : traffic(each.perSecond, fromMs, { fromMs: startMs, random });
    return some.map((call) => ({ ...call, ...labels(random), phase: each }));
  });
  const upstream = (_, { phase: { badShare, bad, latencyMs, status } }) =>
    random() < badShare ? bad : answer(latencyMs * (0.5 + random() / 2), status);
  return { ...simulate(calls, upstream, { host: { random } }), endMs: fromMs };
}

function holds(check, labels) {
  const property = fc.property(fc.array(phase, { minLength: 1, maxLength: 6 }), fc.nat(1e6), (phases, seed) => {
    check(run(phases, seed, labels));
  });
  fc.assert(property, { seed: 15, numRuns: 150 });
}

test('it never opens on fewer than ten calls, or while under half of them go wrong', () => {
  let checked = 0;
  holds(({ calls, transitions }) => {
    for (const [index, { trip, atMs }] of transitions.entries()) {
      if (trip === undefined) continue;
      const closedAtMs = transitions[index - 1]?.atMs ?? 0;
      const sent = calls
        .filter(({ sentMs }) => sentMs >= closedAtMs && sentMs <= atMs)
        .sort((a, b) => a.permit - b.permit);
      // A call has gone wrong if it has failed, or, in a hang, if it is still unanswered.
      const wrong = sent.map(({ outcome, endMs }) =>
        endMs <= atMs ? outcome === 'failed' : trip.reason === 'overdue',
      );
      const mostWrong = Math.max(
        ...wrong.map((_, from) => wrong.slice(from, from + trip.calls).filter(Boolean).length),
      );
      expect(trip.calls).toBeGreaterThanOrEqual(10);
      expect(mostWrong).toBeGreaterThanOrEqual(Math.max(10, trip.calls / 2));
      checked++;
    }
  });
  expect(checked).toBeGreaterThan(100);
});

test('it takes three answers to close it, and nothing is sent while it is open', () => {
  holds(({ calls, transitions, closings }) => {
    for (const closing of closings) {
      const opening = transitions.findLast(({ to }, index) => to === 'open' && index < transitions.indexOf(closing));
      const answers = calls.filter(
        ({ outcome, endMs }) => outcome === 'good' && endMs >= opening.atMs && endMs <= closing.atMs,
      );
      expect([closing.from, answers.length >= 3]).toEqual(['half-open', true]);
    }
    expect(calls.filter(({ stateWhenSent }) => stateWhenSent === 'open')).toEqual([]);
  });
});

test('a probe that fails before it is overdue reopens it', () => {
  holds(({ probes, transitions }) => {
    for (const { outcome, sentMs, endMs } of probes) {
      if (outcome !== 'failed' || endMs - sentMs > 50) continue;
      const next = transitions.find(({ atMs, from }) => from === 'half-open' && atMs >= sentMs);
      expect(next.atMs).toBeLessThanOrEqual(endMs);
    }
  });
});

test('through a first outage, the wait grows', () => {
  const property = fc.property(
    fc.double({ min: -1, max: 3, noNaN: true }),
    fc.nat(1e6),
    fc.constantFrom(failure(), failure(503), HANG),
    (exponent, seed, bad) => {
      const random = seeded(seed);
      const rate = 10 ** exponent;
      const { waitsMs } = simulate(traffic(rate, Math.max(1_000_000 / rate, 5000), { random }), () => bad, {
        host: { random },
      });
      const growing = waitsMs.filter((waitMs) => waitMs < 30_000);
      expect(growing).toEqual(growing.toSorted((a, b) => a - b));
      if (rate < 100) expect(waitsMs.at(-1)).toBeGreaterThan(waitsMs[0]);
    },
  );
  fc.assert(property, { seed: 15, numRuns: 60 });
});

test('it never floods an upstream that has just come back', () => {
  holds(({ calls, closings, transitions }) => {
    for (const closing of closings) {
      const tripAtMs = transitions.findLast(({ trip, atMs }) => trip !== undefined && atMs <= closing.atMs).atMs;
      const wasDown = calls.some(
        ({ outcome, endMs }) => outcome === 'failed' && endMs >= tripAtMs && endMs <= closing.atMs,
      );
      const untilMs = Math.min(
        closing.atMs + 10_000,
        ...calls.filter(({ endMs, sentMs }) => sentMs >= 0 && endMs > closing.atMs).map(({ endMs }) => endMs),
      );
      const atOnce = calls.filter(({ sentMs }) => sentMs >= closing.atMs && sentMs < untilMs);
      // Ten calls may start for each 100 ms of latency, and two probes may have left in the same instant.
      const slowestMs = Math.max(100, ...calls.map(({ phase }) => phase.latencyMs));
      if (wasDown) expect(atOnce.length).toBeLessThanOrEqual(slowestMs / 10 + 2);
    }
  });
});

const pick = (random, values) => values[Math.floor(random() * values.length)];
const labelled = (random) => ({
  key: pick(random, [undefined, undefined, undefined, 'k']),
  operation: pick(random, [undefined, 'a', 'a', 'b']),
  probeCost: pick(random, ['low', 'low', 'medium', 'high']),
});

test('every call ends in time, the ceiling holds, and no slot or probe is left taken', () => {
  holds(({ calls, gate, peakInFlight }) => {
    expect(calls.filter(({ atMs, endMs }) => !(endMs - atMs <= TIMEOUT_MS + 1))).toEqual([]);
    expect(peakInFlight).toBeLessThanOrEqual(100);
    expect([gate.bulkhead.active, gate.bulkhead.queued]).toEqual([0, 0]);
    const { keys, operations } = gate.breakers;
    for (const { breaker } of [gate, ...(keys?.all() ?? []), ...(operations?.all() ?? [])])
      expect(breaker.probing).toBe(false);
  }, labelled);
});

test('whatever has gone before, a healthy upstream soon gets every call', () => {
  const healthy = { calls: 3000, perSecond: 10, badShare: 0, latencyMs: 20, status: 200 };
  const property = fc.property(fc.array(phase, { maxLength: 5 }), fc.nat(1e6), (phases, seed) => {
    const { between, endMs } = run([...phases, healthy], seed, labelled);
    expect(between(endMs - 150_000).refused).toBe(0);
  });
  fc.assert(property, { seed: 15, numRuns: 60 });
});

test('a healthy upstream never has a call refused, while the calls in flight fit the ceiling', () => {
  const healthy = phase.map((each) => ({ ...each, badShare: 0, latencyMs: Math.min(each.latencyMs, 20) }));
  const property = fc.property(fc.array(healthy, { minLength: 1, maxLength: 6 }), fc.nat(1e6), (phases, seed) => {
    expect(run(phases, seed, labelled).between().refused).toBe(0);
  });
  fc.assert(property, { seed: 15, numRuns: 100 });
});

test('a snapshot carries what it has learned and the outage that is going on', () => {
  const upstream = (nowMs) => (nowMs % 100_000 > 50_000 ? failure() : answer(40));
  const { breaker } = simulate(traffic(10, 290_000), upstream).gate;
  const snapshot = breaker.snapshot(290_000);
  expect(snapshot.learned).toMatchObject({
    latency: { meanMs: 40, peakMs: 40 },
    outage: { ageMs: 39_900, calls: 399 },
  });
  expect(snapshot.learned.outagesMs).toHaveLength(2);
  const other = simulate([], undefined, { settings: autoSettings() }).gate.breaker;
  other.restore(JSON.parse(JSON.stringify(snapshot)), 0, 'restored', 290_000);
  expect(other.snapshot(290_000)).toEqual(snapshot);
});

test('a snapshot carries the latest outcomes in their order', () => {
  const letters = 'aaafaafffffff';
  const { breaker } = simulate(traffic(1, 13_000), (nowMs) =>
    letters[nowMs / 1000] === 'a' ? answer() : failure(),
  ).gate;
  const snapshot = breaker.snapshot(13_000);
  expect(snapshot.window).toEqual([
    [0, 3, 0, 0],
    [0, 1, 1, 0],
    [0, 2, 0, 0],
    [0, 7, 7, 0],
  ]);
  const onCall = (gate, nowMs) => nowMs === 0 && gate.breaker.restore(snapshot, 0, 'restored', 0);
  expect(simulate(traffic(1, 5000), () => failure(), { onCall }).trips[0].atMs).toBe(2001);
  expect(breaker.windowAt(13_000)).toEqual({ calls: 13, failures: 8, slow: 0 });
});

test('a process that lives for one call, and restores a snapshot, still probes with a costly write now and then', () => {
  let snapshot = { state: 'closed', window: [] };
  const sentMs = [];
  for (let atMs = 0; atMs < 250_000; atMs += 1000) {
    const onCall = (gate) => gate.breaker.restore(snapshot, 500, 'restored', atMs);
    const { gate, between } = simulate([{ atMs, probeCost: 'high' }], () => failure(), { onCall });
    snapshot = gate.breaker.snapshot(atMs + 500);
    if (between().sent > 0) sentMs.push(atMs);
  }
  expect(sentMs.slice(10).map((atMs) => Math.round(atMs / 10_000) * 10)).toEqual([40, 100, 220]);
});
