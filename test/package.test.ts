import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { alerts, breaker, client, JAVA, log, project, YML } from './lint-projects.ts';
import { copyCheckout, footprint, install, pack, run } from './support/installed.ts';

const root = mkdtempSync(join(tmpdir(), 'switchgear-package-'));
const source = join(root, 'source');
const GIT = ['-c', 'user.name=test', '-c', 'user.email=test@localhost', '-c', 'commit.gpgsign=false'];

beforeAll(async () => {
  await copyCheckout(source);
  for (const args of [['init'], ['add', '.'], ['commit', '-m', 'test']]) await run(source, 'git', ...GIT, ...args);
  await Promise.all([
    pack(root).then((tarball) => install(join(root, 'tarball'), tarball)),
    install(join(root, 'git'), `git+${pathToFileURL(source)}`),
  ]);
});
afterAll(() => rmSync(root, { recursive: true, force: true }));

describe.each(['tarball', 'git'])('installed from a %s, it', (name) => {
  const app = join(root, name);
  const switchgear = (...args) => run(app, 'npx', '--no', 'switchgear', ...args);
  /** The JSON report on a folder. The exit code is 1 if there are errors among the findings. */
  const lint = async (folder) => JSON.parse(await switchgear('lint', folder, '--json').catch(({ stdout }) => stdout));

  test('takes at most 6 packages and 12 MB', () => {
    const { packages, megabytes } = footprint(app);
    expect(packages).toContain('node_modules/switchgear');
    expect(packages.length, packages.join(', ')).toBeLessThanOrEqual(6);
    expect(megabytes).toBeGreaterThan(1);
    expect(megabytes).toBeLessThanOrEqual(12);
  });

  test('tunes for Resilience4j', async () => {
    const folder = project({ 'calls.csv': log({ name: 'stock' }) });
    await switchgear('tune', join(folder, 'calls.csv'), '--target', 'resilience4j', '--out', join(folder, 'out'));
    expect(readFileSync(join(folder, 'out/application.yml'), 'utf8')).toMatch(/stock:.*failureRateThreshold/s);
  });

  test('lints Java and alert rules', async () => {
    const { findings } = await lint(
      project({
        [YML]: breaker(),
        [JAVA]: client('@CircuitBreaker(name = "stock", fallbackMethod = "absent")\npublic int count() { return 1; }'),
        ...alerts('up{job="shop"} == 0'),
      }),
    );
    // Neither rule gives a finding unless its parser could read the file.
    expect(findings.map(({ rule }) => rule)).toEqual(expect.arrayContaining(['no-fallback', 'no-alert']));
  });
});

// A demo mostly waits, so two of them leave each other the processor.
test.concurrent.each(['tarball', 'git'])(
  'installed from a %s, it runs the demo within a minute, and tunes',
  async (name) => {
    const switchgear = (...args) => run(join(root, name), 'npx', '--no', 'switchgear', ...args);
    const beganMs = Date.now();
    const shown = await switchgear('demo', '--out', 'demo');
    expect(Date.now() - beganMs).toBeLessThan(60_000);
    expect(shown).toMatch(
      /upstream hangs.*reviews: incident starts.*upstream recovers.*reviews: incident ends.*live again within.*recommended/s,
    );
    expect(shown).not.toMatch(/catalog: incident/);

    // What the demo says must agree with what its service recorded.
    const { dependencies } = JSON.parse(await switchgear('tune', 'demo/calls.jsonl', '--out', 'tuned', '--json'));
    const { catalog, reviews } = Object.fromEntries(dependencies.map((each) => [each.name, each]));
    expect([catalog.calls, catalog.failures, catalog.refused, reviews.incidents.length]).toEqual([700, 0, 0, 1]);
    expect(shown).toMatch(/catalog +300 of 300 calls live/);
    expect(Math.abs(shown.match(/(\d+) reached the hanging upstream/)[1] - reviews.failures)).toBeLessThanOrEqual(3);

    const load =
      "require('switchgear').dependency('reviews', require('switchgear/config').loadConfig('tuned/switchgear.yaml').options('reviews'))";
    expect(JSON.parse(await run(join(root, name), 'node', '-p', `JSON.stringify(${load}.settings)`))).toEqual(
      reviews.settings,
    );
  },
);

test.each([
  ['outbox.db', 'better-sqlite3@12'],
  ['postgres://127.0.0.1:1/shop', 'pg'],
])('without its driver, `switchgear outbox list %s` says what to install', async (store, driver) => {
  const { code, stderr } = await run(join(root, 'git'), 'npx', '--no', 'switchgear', 'outbox', 'list', store).catch(
    (error) => error,
  );
  expect([code, stderr]).toEqual([2, expect.stringMatching(new RegExp(`^error: .*npm install ${driver}\n$`))]);
});
