import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadConfig } from '../src/config/index.ts';
import { dependency } from '../src/index.ts';
import { misjudged } from '../src/tuner/index.ts';
import { json, switchgear } from './support/command.ts';
import { scratchFile, scratchFolder } from './support/scratch.ts';

// Other people's public logs, which are not part of this repository. docs/logs.md says where they come from.
const FOLDER = process.env.SWITCHGEAR_REAL_LOGS ?? '../shared/data/logs';
const REDIS = join(FOLDER, 'redis-migrations.csv');
const REDIS_FLAGS = ['--duration-unit', 's', '--name', 'redis'];

/** Each file's flags, and its calls, failures, ignored calls, p50 and p99. */
const LOGS = [
  ['redis-migrations.csv', REDIS_FLAGS, [7164, 1543, 0, 10.106, 114.678]],
  ['jmeter-report.csv', [], [255, 0, 3, 232, 353]],
  ['jmeter-taurus.jtl', [], [599, 61, 0, 490, 3201]],
  ['jmeter-taurus.jtl', ['--name', 'bank'], [599, 61, 0, 490, 3201]],
  ['jmeter-xml-long.jtl', [], [10000, 1, 0, 251, 4026]],
  ['jmeter-xml-assertions.jtl', [], [62, 0, 0, 15, 16646]],
  ['gatling-overload.log', [], [1560, 545, 533, 15004, 60001]],
  ['haproxy.log', [], [1956, 44, 10, 313, 2514]],
  ['browser.har', [], [270, 94, 0, 17.691, 938.499]],
  ['jaeger.json', [], [14, 0, 0, 250, 3500]],
  ['zipkin-oauth.json', [], [87, 0, 1, 1.347, 624.147]],
  ['zipkin-small.json', [], [11, 0, 0, 1.066, 125]],
];

// Small files in shapes that are easy to misread, with the right counts in expected.json.
const MISREAD = join(FOLDER, '../misread');

test.runIf(existsSync(MISREAD))('logs that are easy to misread give the expected counts', async () => {
  const expected = Object.entries({
    ...JSON.parse(readFileSync(join(MISREAD, 'expected.json'), 'utf8')),
    'nginx-mostly-unreadable.log': { calls: 30, failures: 26 },
    'spans-no-status.csv': { calls: 10, failures: 0, flags: ['--status-column', 'none'] },
  });
  for (const [name, { calls, failures, flags = [] }] of expected) {
    const args = ['profile', join(MISREAD, name), ...flags];
    if (calls === undefined) expect((await switchgear(...args)).err, name).toContain('aggregates');
    else expect((await json(...args)).total, name).toMatchObject({ calls, failures });
  }
});

describe.runIf(existsSync(FOLDER))('real logs', () => {
  test('are all listed here', () => {
    expect(new Set(LOGS.map(([name]) => name))).toEqual(new Set(readdirSync(FOLDER)));
  });

  test.each([
    ['redis-migrations.csv', ['--duration-unit', 's'], ['unknown']],
    ['jmeter-xml-long.jtl', [], ['jakarta.apache.org']],
    ['gatling-overload.log', [], ['OpenModel_IncrementUsersPerSec']],
    ['haproxy.log', [], ['deliverance', 'epp']],
  ])('%s %j groups into %j', async (name, flags, names) => {
    const { dependencies } = await json('profile', join(FOLDER, name), ...flags);
    expect(dependencies.map((each) => each.name)).toEqual(names);
  });

  test('a trace of eleven calls is said to be too little', async () => {
    expect((await switchgear('tune', join(FOLDER, 'zipkin-small.json'))).out).toMatch(/only 5 healthy calls/);
  });

  test.each(LOGS)(
    '%s %j profiles as counted by other means, tunes, and the library loads the result',
    async (name, flags, figures) => {
      const [calls, failures, ignored, p50, p99] = figures;
      const profiled = await json('profile', join(FOLDER, name), ...flags);
      expect([profiled.total, profiled.skipped]).toEqual([{ calls, failures, ignored, latencyMs: { p50, p99 } }, 0]);

      const out = scratchFolder();
      const { dependencies } = await json('tune', join(FOLDER, name), ...flags, '--out', out);
      const config = loadConfig(join(out, 'switchgear.yaml'));
      expect(dependencies).toHaveLength(profiled.dependencies.length);
      for (const { name, settings } of dependencies) {
        const dep = dependency(name, config.options(name));
        expect([dep.settings, await dep.call(() => 1)]).toEqual([settings, 1]);
      }
    },
  );

  test('the Redis log has ten outages, and a fixed breaker gets a cooldown just above their length', async () => {
    const [{ incidents, settings }] = (await json('tune', REDIS, ...REDIS_FLAGS, '--breaker', 'fixed')).dependencies;
    const lengthsMs = incidents.map(({ start, end }) => Date.parse(end) - Date.parse(start));
    expect(lengthsMs.map((ms) => ms > 21_500 && ms < 24_000)).toEqual(Array(10).fill(true));
    expect(settings.breaker.cooldown.initial).toBeGreaterThan(lengthsMs.sort((a, b) => a - b)[5]);
    expect(settings.breaker.cooldown.initial).toBeLessThanOrEqual(25_000);
  });

  test('the Gatling overload is one incident, and the timeouts cut none of its slow answers', async () => {
    const [{ incidents, settings, checklist }] = (await json('tune', join(FOLDER, 'gatling-overload.log')))
      .dependencies;
    expect([incidents.length, settings.timeout.read > 59_800]).toEqual([1, true]);
    expect(checklist.recommended.filter(({ result }) => result === 'fail')).toEqual([]);
  });

  test('tuned on its first half, it misjudges at most half as many calls on the second as no breaker', async () => {
    const [header, ...rows] = readFileSync(REDIS, 'utf8').trimEnd().split('\n');
    const half = (part) => scratchFile('half.csv', `${[header, ...part].join('\n')}\n`);
    const out = scratchFolder();
    await json('tune', half(rows.slice(0, rows.length / 2)), ...REDIS_FLAGS, '--out', out);
    const second = half(rows.slice(rows.length / 2));
    const [{ replay }] = (await json('replay', second, ...REDIS_FLAGS, '--config', join(out, 'switchgear.yaml')))
      .dependencies;
    console.log(
      'Misjudged on the second half:',
      Object.entries(replay)
        .map(([name, result]) => `${name} ${misjudged(result)}`)
        .join(', '),
    );
    expect(misjudged(replay.noBreaker)).toBe(782);
    expect(misjudged(replay.current)).toBeLessThanOrEqual(782 / 2);
  });
});
