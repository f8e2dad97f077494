import { readFileSync, writeFileSync } from 'node:fs';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { json } from '../../test/support/command.ts';
import { recording } from '../../test/support/recording.ts';
import { seeded, traceOf, workload } from '../../test/support/workload.ts';
import { profile } from './profile/profile.ts';
import { misjudged, replay } from './replay/replay.ts';
import { tune } from './tune.ts';

beforeEach(() => void vi.spyOn(Math, 'random').mockImplementation(seeded(3)));
afterEach(() => vi.restoreAllMocks());

const TRAFFIC = { seconds: 80, rate: 20, failing: 0, fails: (second) => second > 20 && second < 40 };

test('a recording made behind the self-tuning breaker shows the recovery', async () => {
  const [{ incidents, refused }] = (await json('tune', await recording({}, TRAFFIC))).dependencies;
  expect([refused > 300, incidents.map(({ recovery }) => recovery)]).toEqual([true, ['seen']]);
  expect((new Date(incidents[0].end) - new Date(incidents[0].start)) / 1000).toBeCloseTo(21, -0.8);
});

test("the rate limit's refusals are read, and are no sign of an outage", async () => {
  const path = await recording({}, { ...TRAFFIC, fails: () => false });
  const rows = readFileSync(path, 'utf8').trimEnd().split('\n').map(JSON.parse);
  const throttled = { outcome: 'refused', reason: 'rate-limit', duration_ms: 0 };
  const edited = rows.map((row, index) => {
    if (index >= 400 && index < 800) return { ...row, ...throttled };
    return index === 800 ? { ...row, outcome: 'failure', status: 429 } : row;
  });
  writeFileSync(path, edited.map((row) => `${JSON.stringify(row)}\n`).join(''));
  const { dependencies, skipped } = await json('tune', path);
  const [{ refused, incidents, replay: results }] = dependencies;
  expect([skipped, refused, incidents, results.noBreaker.doomedCallsSent]).toEqual([0, 400, [], 1]);
});

test('in heavy traffic, an injected outage costs the defaults about what a real one does', () => {
  const quick = (options) => traceOf(workload({ rate: 1000, ...options }).map((call) => ({ ...call, durationMs: 5 })));
  const calm = quick({ seconds: 15 });
  const { injected, candidates } = tune(calm, profile(calm), { recoveryMs: 10_000 });
  const real = replay(quick({ seconds: 30, outages: [[10, 20]] }), candidates.defaults);
  const { defaults } = injected.find(({ fault }) => fault === 'down').replay;
  expect(defaults.doomedCallsSent / real.doomedCallsSent).toBeCloseTo(1, 0.4);
  expect(misjudged(defaults)).toBeLessThan(misjudged(real) * 2);
});
