import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { misjudged } from '../src/tuner/replay/replay.ts';
import { json, switchgear } from './support/command.ts';
import { scratchFile, scratchFolder } from './support/scratch.ts';
import { outages, overload, rateLimit, slowExport, slowMinute, traffic, within } from './support/troubled-logs.ts';

const TARGET = ['--target', 'resilience4j'];

/** The calls as a log, with the columns that they have. */
function log(calls, more = {}) {
  const rows = calls.map(({ startMs, durationMs, outcome, status, operation, instance }) =>
    JSON.stringify({
      timestamp: new Date(startMs).toISOString(),
      dependency: 'stock',
      duration_ms: Number(durationMs.toFixed(2)),
      status: status ?? (outcome === 'failure' ? 503 : 200),
      path: operation,
      pod: instance && `shop-${instance}`,
      ...more,
    }),
  );
  return scratchFile('calls.jsonl', rows.join('\n'));
}

const replayed = async (calls, config) => (await json('replay', calls, '--config', config)).dependencies[0].replay;

/** Tunes into a folder, whose configuration must replay as `tune` said, and no worse than no breaker. */
async function tuned(calls, out = scratchFolder()) {
  const [found] = (await json('tune', calls, ...TARGET, '--out', out)).dependencies;
  const file = join(out, 'application.yml');
  const { current, noBreaker } = await replayed(calls, file);
  expect(current).toEqual(found.replay.recommended);
  expect(misjudged(current)).toBeLessThanOrEqual(misjudged(noBreaker));
  return { ...found, file, out };
}

describe('tune --target resilience4j', () => {
  test.each([0.0005, 0.005])('cuts no export when they are %f of the calls', async (share) => {
    const { file } = await tuned(log(slowExport(share)));
    expect((await replayed(log(slowExport(share, 2)), file)).current.goodCallsLost).toBe(0);
  });

  test('loses no call of a slow minute', async () => {
    expect(misjudged((await tuned(log(slowMinute()))).replay.recommended)).toBe(0);
  });

  test.each([
    ['an overload', overload, /overload above about 8 calls/],
    ['a rate limit', rateLimit, /rate limit \(429\) of about 10\/s/],
  ])('says that a breaker is the wrong tool for %s', async (_, calls, text) => {
    expect((await tuned(log(calls()))).verdict).toEqual({ kind: 'wrong-tool', text: expect.stringMatching(text) });
  });

  test('starts short and backs off after one long outage', async () => {
    const { file, resilience4j } = await tuned(log(outages([[300, 1500]])));
    expect(resilience4j.exponentialMaxWaitDurationInOpenState).toBeGreaterThan(resilience4j.waitDurationInOpenState);
    const blips = outages(
      [150, 400, 650].map((from) => [from, from + 6]),
      { seed: 2 },
    );
    expect((await replayed(log(blips), file)).current.goodCallsLost).toBeLessThan(200);
  });

  test('changes nothing after a quiet week, in its own folder or by a patch', async () => {
    const busy = slowMinute().map((call, i) =>
      i % 2000 < 200 && i > 2000 && i < 8000 ? { ...call, outcome: 'failure' } : call,
    );
    const first = await tuned(log(busy));
    const quiet = log(outages([], { seed: 2, rate: 3 }));
    expect((await json('tune', quiet, ...TARGET, '--current', first.file)).patch.diff).toBe('');
    const second = await tuned(quiet, first.out);
    expect([second.changes, second.resilience4j.maxConcurrentCalls]).toEqual([
      [],
      first.resilience4j.maxConcurrentCalls,
    ]);
  });

  test('suits both the busiest and the quietest of 30 pods', async () => {
    const fleet = (spans, seed) =>
      traffic(
        seed,
        400,
        () => 100,
        (second, { random, around }) => ({
          durationMs: around(400),
          instance: random() < 0.4 ? 1 : 2 + Math.floor(random() * 29),
          ...(within(second, spans) && { outcome: 'failure' }),
        }),
      );
    const { instances, replay, file } = await tuned(log(fleet([], 1)));
    expect([instances, replay.recommended.goodCallsLost]).toEqual([30, 0]);
    const { current, noBreaker } = await replayed(log(fleet([[200, 260]], 2)), file);
    expect(current.doomedCallsSent).toBeLessThan(noBreaker.doomedCallsSent / 3);
  });

  test('queues no POST unasked', async () => {
    const { fallback, file } = await tuned(log(outages([[300, 330]], { seconds: 600 }), { method: 'POST' }));
    expect([fallback.kind, readFileSync(file, 'utf8').includes('queueFolder')]).toEqual(['none', false]);
  });

  test('spares the calls of a hang in which callers give up', async () => {
    const calls = outages([[300, 360]], { during: { durationMs: 2000 } });
    const rows = calls.map(({ startMs, durationMs, outcome }) =>
      JSON.stringify({
        start_time: new Date(startMs).toISOString(),
        duration: Math.round(durationMs),
        upstream_cluster: 'stock',
        ...(outcome === 'failure'
          ? { response_code: 0, response_flags: 'DC' }
          : { response_code: 200, response_flags: '-' }),
      }),
    );
    const { recommended, noBreaker } = (await tuned(scratchFile('envoy.jsonl', rows.join('\n')))).replay;
    expect(noBreaker.doomedCallsSent).toBe(calls.filter(({ outcome }) => outcome === 'failure').length);
    expect(misjudged(recommended)).toBeLessThan(noBreaker.doomedCallsSent / 3);
  });
});

const TROUBLED = outages(
  [
    [100, 120],
    [300, 320],
    [500, 520],
  ],
  { seconds: 700 },
);

test("tuning again keeps the user's values and comments in application.yml, and tunes around them", async () => {
  const { file, out } = await tuned(log(outages([], { seconds: 300 })));
  const text = readFileSync(file, 'utf8')
    .replace(/ {8}failureRateThreshold: .*/, '        # Ann chose this.\n        failureRateThreshold: 85')
    .replace(/permittedNumberOfCallsInHalfOpenState: \d+/, '$& # pinned')
    .replace(/^clients:\n {2}stock:\n/m, '$&    url: http://localhost/items\n');
  writeFileSync(file, text);
  const again = await tuned(log(TROUBLED), out);
  expect(again.changes.map(({ path }) => path)).toContain('breaker.cooldown.initial');
  for (const line of text.match(/.*(?:Ann|: 85|# pinned|url: ).*/g)) expect(readFileSync(file, 'utf8')).toContain(line);
  expect(again.resilience4j.failureRateThreshold).toBe(85);
});

describe('tune --current application.yml', () => {
  const IGNORING = 'ignoreExceptions: [io.github.resilience4j.bulkhead.BulkheadFullException]';
  const service = (name, lines) => `resilience4j.circuitbreaker.instances:\n  ${name}:\n    ${IGNORING}\n${lines}`;

  test.each([
    ['its own values', service('stock', '    slidingWindowSize: 200\n'), {}],
    [
      'an inherited placeholder',
      `${service('stock', '')}app.wait: 4s\nresilience4j.circuitbreaker.configs.default.waitDurationInOpenState: \${app.wait:9s}\n`,
      { waitDurationInOpenState: 4000 },
    ],
    ['no block yet', service('tax', ''), {}],
    [
      'pins',
      service('stock', '    slidingWindowSize: 8 # pinned\n    waitDurationInOpenState: 3s # pinned\n'),
      { slidingWindowSize: 8, slidingWindowType: 'COUNT_BASED', waitDurationInOpenState: 3000 },
    ],
  ])('gives a patch that replays as recommended, for a breaker with %s', async (_, text, pinned) => {
    const [calls, file, out] = [log(TROUBLED), scratchFile('application.yml', text), scratchFolder()];
    const { dependencies, patch } = await json('tune', calls, '--current', file, '--out', out);
    expect([readFileSync(file, 'utf8'), patch.notes.filter((note) => note.includes('leaves out'))]).toEqual([text, []]);
    execFileSync('git', ['apply', join(out, 'switchgear.patch')], { cwd: patch.folder });
    expect(dependencies[0].resilience4j).toMatchObject(pinned);
    expect(patch.notes.some((note) => note.includes('stay as they are'))).toBe(Object.keys(pinned).length > 0);
    expect((await replayed(calls, file)).current).toEqual(dependencies[0].replay.recommended);
  });

  test.each([
    ['failures', {}],
    ['a hang', { durationMs: 30_000 }],
  ])('changes nothing the second time on a log with %s, with a time limiter or with a client', async (_, during) => {
    const calls = log(outages([[200, 230]], { seconds: 400, during }));
    const [file, out] = [scratchFile('application.yml', service('stock', '')), scratchFolder()];
    const { patch } = await json('tune', calls, '--current', file);
    execFileSync('patch', ['-p1'], { cwd: patch.folder, input: patch.diff });
    const again = await json('tune', calls, '--current', file);
    expect(again.patch.diff).toBe('');
    const first = await tuned(calls, out);
    expect(await tuned(calls, out)).toMatchObject({ changes: [], resilience4j: first.resilience4j });
  });

  test("leaves a folder that has Switchgear's settings with Switchgear", async () => {
    const [facts, out] = [['--name', 'stock', '--p99', '1s', '--rate', '5'], scratchFolder()];
    await json('tune', ...facts, '--out', out);
    const { code } = await switchgear(
      'tune',
      ...facts,
      '--out',
      out,
      '--current',
      scratchFile('application.yml', service('stock', '')),
    );
    expect([code, existsSync(join(out, 'application.yml'))]).toEqual([0, false]);
  });
});
