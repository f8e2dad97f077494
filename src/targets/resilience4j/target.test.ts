import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { json, switchgear } from '../../../test/support/command.ts';
import { scratchFile, scratchFolder } from '../../../test/support/scratch.ts';
import { csvOf, traceOf, workload } from '../../../test/support/workload.ts';
import { resolveSettings } from '../../config/resolve.ts';
import { profile } from '../../tuner/profile/profile.ts';
import { misjudged, replay } from '../../tuner/replay/replay.ts';
import { safeTripRules } from '../../tuner/search/trip-rules.ts';
import { RESILIENCE4J, replayable } from './engine.ts';
import { BREAKER_DEFAULTS } from './settings.ts';

const OUTAGES = [
  [60, 80],
  [200, 220],
];
const log = (options, name) =>
  scratchFile('calls.csv', csvOf(workload({ seconds: 300, outages: OUTAGES, ...options }), name));
const TARGET = ['--target', 'resilience4j'];
const yml = (breaker, rest = '') =>
  scratchFile('application.yml', `resilience4j:\n  circuitbreaker.instances.stock: {${breaker}}\n${rest}`);
const replayed = async (calls, config, ...flags) =>
  (await json('replay', calls, '--config', config, ...flags)).dependencies[0].replay;

describe('tune --target resilience4j', () => {
  test.each([
    ['steady traffic', {}, []],
    ['background failures and 4xx', { failing: 0.15, ignored: 0.3 }, []],
    ['hangs, probing early', { during: { durationMs: 30_000 } }, ['--probe-early']],
    ['a name that Spring would mangle', { rate: 3 }, ['--name', 'api.example.com:443']],
  ])(
    'on %s, the file that it writes replays as it said, and beats the defaults on other calls',
    async (_, options, flags) => {
      const out = scratchFolder();
      const [tuned] = (await json('tune', log(options), ...TARGET, '--out', out, ...flags)).dependencies;
      expect(tuned.settings).toBeUndefined();
      expect(Object.keys(tuned.resilience4j)).toEqual(Object.keys(tuned.reasons));

      const named = flags.includes('--name') ? flags : [];
      const file = join(out, 'application.yml');
      expect(Object.keys(parse(readFileSync(file, 'utf8')))).toEqual(['resilience4j', 'clients']);
      expect((await replayed(log(options), file, ...named)).current).toEqual(tuned.replay.recommended);
      const linted = await json('lint', out, '--log', log(options), ...named);
      expect([linted.findings, linted.notChecked.filter(({ needs }) => needs.includes('--log'))]).toEqual([[], []]);
      const unseen = await replayed(log({ ...options, seed: 2 }), file, ...named);
      expect(misjudged(unseen.current)).toBeLessThan(Math.min(misjudged(unseen.defaults), misjudged(unseen.noBreaker)));
    },
  );

  test('it keeps three or more probes under background failures, since Resilience4j judges them by their rate', async () => {
    const [{ resilience4j }] = (await json('tune', log({ failing: 0.15 }), ...TARGET)).dependencies;
    expect(resilience4j.permittedNumberOfCallsInHalfOpenState).toBeGreaterThanOrEqual(3);
  });

  test('no window that it may choose opens on a blip that comes as a second begins', () => {
    const blip = traceOf(workload({ rate: 1000, seconds: 12, outages: [[9.96, 10.2]] }));
    const seen = profile(blip);
    const start = RESILIENCE4J.adapt(resolveSettings('a', { timeout: { total: 500 } }), seen);
    const timed = safeTripRules(seen, start, 1, RESILIENCE4J).filter(({ window }) => 'time' in window);
    const trips = timed.map((rule) => replay(blip, { ...start, breaker: { ...start.breaker, ...rule } }).trips);
    expect(new Set(trips)).toEqual(new Set([0]));
  });

  test("the terminal has Resilience4j's names", async () => {
    const { out } = await switchgear('tune', log(), ...TARGET);
    expect(out).toMatch(/slidingWindowType +(COUNT|TIME)_BASED +measured.*waitDurationInOpenState +2\d(\.\d+)?s /s);
  });

  test('tuning again keeps the client, fallback and package that the code was written for', async () => {
    const out = scratchFolder();
    const facts = ['tune', '--name', 'pay', '--p99', '1s', '--rate', '1', ...TARGET, '--out', out];
    await json(...facts, '--client', 'webclient', '--fallback', 'queue', '--java-package', 'shop');
    const first = readFileSync(join(out, 'application.yml'), 'utf8');
    expect((await json(...facts)).dependencies[0].fallback).toMatchObject({ kind: 'queue', client: 'webclient' });
    expect([first.includes('timelimiter'), readFileSync(join(out, 'application.yml'), 'utf8')]).toEqual([true, first]);
    expect((await json(...facts, '--client', 'feign')).dependencies[0].fallback).toMatchObject({
      kind: 'queue',
      client: 'feign',
    });
  });

  test("not even --force replaces a service's own application.yml", async () => {
    const file = join(scratchFolder(), 'application.yml');
    writeFileSync(file, 'spring.datasource.url: mine\n');
    const { code, err } = await switchgear('tune', log(), ...TARGET, '--out', join(file, '..'), '--force');
    expect([code, err, readFileSync(file, 'utf8')]).toEqual([
      2,
      expect.stringContaining('to get a patch for it'),
      'spring.datasource.url: mine\n',
    ]);
  });
});

describe("today's settings", () => {
  test('count 4xx as failures until they are ignored', async () => {
    const calls = log({ ignored: 0.7, outages: [] });
    const ignoring = yml('ignoreExceptions: [org.springframework.web.client.HttpClientErrorException]');
    expect([
      (await replayed(calls, yml('slidingWindowSize: 100'))).current.trips > 0,
      (await replayed(calls, ignoring)).current.trips,
    ]).toEqual([true, 0]);
  });

  test("get the checklist by Resilience4j's own rules", async () => {
    const config = yml('slidingWindowSize: 5, ringBufferSizeInClosedState: 30');
    const [{ checklist }] = (await json('tune', log(), '--current', config, ...TARGET)).dependencies;
    const failed = (checks) => checks.filter(({ result }) => result === 'fail').map(({ rule }) => rule);
    expect([failed(checklist.recommended), failed(checklist.current)]).toEqual([
      [],
      ['min-calls', 'client-errors-counted', 'no-bulkhead', 'unknown-key'],
    ]);
    expect(checklist.current.map(({ rule }) => rule)).toEqual(checklist.recommended.map(({ rule }) => rule));
  });

  test('are read under the given profile', async () => {
    const config = yml(
      'slidingWindowSize: 10',
      '---\nspring.config.activate.on-profile: prod\nresilience4j.circuitbreaker.instances.stock.initialState: DISABLED\n',
    );
    expect([
      (await replayed(log(), config)).current.trips,
      (await replayed(log(), config, '--profile', 'prod')).current.trips,
    ]).toEqual([2, 0]);
  });

  test.each([[['--target', 'switchgear']], [TARGET]])(
    'are scored by tune %j as by replay, also with no timeout',
    async (flags) => {
      const config = yml('slidingWindowSize: 10, waitDurationInOpenState: 5s');
      const [{ replay: results }] = (await json('tune', log(), '--current', config, '--out', scratchFolder(), ...flags))
        .dependencies;
      expect(results.current).toEqual((await replayed(log(), config)).current);
    },
  );
});

test('a call that waits for a slot keeps its permit, and one that waits in vain is a failure', () => {
  const calls = [0, 1, 2, 3].map((startMs) => ({ startMs, durationMs: 100, outcome: 'success' }));
  const decisions = [];
  const settings = replayable({
    breaker: { ...BREAKER_DEFAULTS, slidingWindowSize: 2 },
    bulkhead: { maxConcurrentCalls: 1, maxWaitDuration: 150 },
    judgements: { clientError: 'failure', serverError: 'failure', timeout: 'failure', bulkheadFull: 'failure' },
  });
  const { trips } = replay(traceOf(calls), settings, {
    decided: (index, decision) => decisions.push([index, decision]),
  });
  expect([trips, decisions]).toEqual([
    1,
    [
      [0, 'answered'],
      [2, 'bulkhead-full'],
      [3, 'bulkhead-full'],
      [1, 'answered'],
    ],
  ]);
});
