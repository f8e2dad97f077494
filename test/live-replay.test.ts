import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { httpDependency } from '../src/http/index.ts';
import { dependency } from '../src/index.ts';
import { fakeClock, faultyUpstream } from '../src/testing/index.ts';
import { misjudged, replay } from '../src/tuner/index.ts';
import { json } from './support/command.ts';
import { scratchFile, scratchFolder } from './support/scratch.ts';
import { slowExport } from './support/troubled-logs.ts';
import { EPOCH, seeded, traceOf, workload } from './support/workload.ts';

test('a replay predicts the trips of real traffic against a faulty upstream, and its refusals within 5%', async () => {
  const upstream = await faultyUpstream();
  // The sockets are real. The clock is not, so a busy machine can't move a call across the edge of a fault.
  const clock = fakeClock();
  const live = httpDependency('stock', {
    origin: upstream.origin,
    timeout: { read: '300ms', total: '1s' },
    breaker: { window: { calls: 20 }, cooldown: { initial: '2s', factor: 1, jitter: 0 } },
    bulkhead: { max: 60 },
    clock,
  });
  onTestFinished(() => live.close().then(upstream.close));
  // Each fault ends well inside a cooldown, so that no probe races it. The first outlasts one.
  const faults = [
    { fromMs: 1000, toMs: 4000, fault: 503, durationMs: 2 },
    { fromMs: 6500, toMs: 8000, fault: 'hang', durationMs: 60_000 },
    { fromMs: 10_500, toMs: 11_700, fault: 'down', durationMs: 1 },
  ];
  const faultAt = (ms) => faults.find(({ fromMs, toMs }) => ms >= fromMs && ms < toMs);
  const script = Array.from({ length: 1400 }, (_, index) => {
    const fault = faultAt(index * 10);
    return { startMs: index * 10, durationMs: fault?.durationMs ?? 2, outcome: fault ? 'failure' : 'success' };
  });

  let predictedRefusals = 0;
  const decided = (_, decision) => {
    if (decision === 'circuit-open' || decision === 'bulkhead-full') predictedRefusals++;
  };
  const predicted = replay(traceOf(script), live.settings, { decided });

  const send = () =>
    live.request({ method: 'GET', path: '/' }).then(
      ({ body }) => body.text(),
      ({ code }) => code,
    );
  await send();
  const results = [];
  let fault;
  for (const { startMs } of script) {
    await clock.advance(startMs - clock.now());
    if (faultAt(startMs) !== fault) {
      fault = faultAt(startMs);
      await (fault ? upstream.fail(fault.fault) : upstream.recover());
    }
    const arrived = upstream.requests.length;
    let ended = false;
    results.push(send().finally(() => (ended = true)));
    // Time moves on only when the call has ended, or is hanging at the upstream.
    const isHanging = () => fault?.fault === 'hang' && upstream.requests.length > arrived;
    await vi.waitUntil(() => ended || isHanging(), { interval: 1, timeout: 10_000 });
  }
  const refusals = (await Promise.all(results)).filter(
    (code) => code === 'CIRCUIT_OPEN' || code === 'BULKHEAD_FULL',
  ).length;
  console.log(`Refusals: ${refusals} live, ${predictedRefusals} predicted`);
  expect([live.stats().trips, predicted.trips]).toEqual([4, 4]);
  expect(Math.abs(refusals / predictedRefusals - 1)).toBeLessThan(0.05);
});

/** Makes the calls through the library on its fake clock, and gives the recording. */
async function enforce(calls, settings) {
  const record = join(scratchFolder(), 'calls.jsonl');
  const clock = fakeClock();
  const now = vi.spyOn(Date, 'now').mockImplementation(() => EPOCH + clock.now());
  // Plain dependency() leaves the read timeout to the driver.
  const guarded = dependency('stock', { ...settings, timeout: { total: settings.timeout.read }, clock, record });
  for (const { startMs, durationMs, outcome, operation } of calls) {
    await clock.advance(startMs - EPOCH - clock.now());
    const work = ({ signal }) =>
      new Promise((resolve, reject) => {
        signal.addEventListener('abort', () => reject(signal.reason));
        clock.sleep(durationMs).then(outcome === 'failure' ? () => reject(new Error('down')) : resolve);
      });
    guarded.call(work, { operation }).catch(() => {});
  }
  await clock.advance('5m');
  await guarded.close();
  now.mockRestore();
  return record;
}

test('timeouts that are tuned on a recording of a slow operation cut it when it hangs, and nothing else', async () => {
  const calls = slowExport(0.01).slice(0, 4000);
  const [{ settings }] = (await json('tune', await enforce(calls, { timeout: { read: 600_000 } }))).dependencies;
  const hung = { ...calls.at(-1), operation: '/export', durationMs: 59_000_000 };
  const [{ failures, refused }] = (await json('profile', await enforce([...calls, hung], settings))).dependencies;
  expect([settings.timeout.read, failures, refused]).toEqual([100, 1, 0]);
});

describe.each([
  ['quick failures', { rate: 20, failing: 0.005 }],
  ['hangs', { rate: 20, during: { durationMs: 30_000 } }],
  ['light traffic with background failures', { rate: 3, failing: 0.08 }],
])('five rounds of enforce, record and tune on %s', (_, options) => {
  const random = seeded(11);
  const normal = () => Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
  const outages = [
    [60, 82],
    [200, 224],
    [340, 361],
    [480, 503],
  ];
  const calls = workload({ outages, ...options }).map((call) =>
    call.durationMs > 1000 ? call : { ...call, durationMs: 80 * Math.exp(0.4 * normal()) },
  );
  const UNGUARDED = { timeout: { read: 60_000 }, breaker: { minCalls: 1_000_000 }, bulkhead: { max: 10_000 } };

  /** The settings from an unguarded recording, then those of each round. */
  async function rounds(flagsFor) {
    const chance = vi.spyOn(Math, 'random').mockImplementation(seeded(3));
    onTestFinished(() => chance.mockRestore());
    const all = [];
    while (all.length <= 5) {
      const inForce = all.at(-1);
      const flags = ['--breaker', 'fixed', ...(inForce ? flagsFor(inForce) : [])];
      all.push((await json('tune', await enforce(calls, inForce ?? UNGUARDED), ...flags)).dependencies[0].settings);
    }
    return all;
  }

  test('move no cooldown or bulkhead, hardly move the timeout, and lose nothing', async () => {
    const [first, ...later] = await rounds(() => []);
    const score = (settings) => misjudged(replay(traceOf(calls), settings));
    for (const settings of later) {
      expect([settings.breaker.cooldown, settings.breaker.probes]).toEqual([
        first.breaker.cooldown,
        first.breaker.probes,
      ]);
      // The slowest call may be one that an earlier round refused.
      expect(Math.abs(settings.timeout.read / first.timeout.read - 1)).toBeLessThan(0.2);
      expect(settings.bulkhead).toMatchObject({ max: first.bulkhead.max });
      expect(score(settings)).toBeLessThan(score(first) * 1.15);
    }
  });

  test('keep the window too, given --current', async () => {
    const current = (stock) => ['--current', scratchFile('a.yaml', JSON.stringify({ dependencies: { stock } }))];
    const rules = (await rounds(current)).map(({ breaker: { window, minCalls, failureRate } }) => [
      window,
      minCalls,
      failureRate,
    ]);
    expect(rules).toEqual(Array(6).fill(rules[0]));
  });
});
