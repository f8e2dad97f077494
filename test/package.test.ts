import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { copyCheckout, install, pack, run } from './support/installed.ts';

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

// A demo mostly waits, so two of them leave each other the processor.
test.concurrent.each(['tarball', 'git'])(
  'installed from a %s, it runs the demo within a minute, and tunes',
  async (name) => {
    const switchgear = (...args) => run(join(root, name), 'npx', '--no', 'switchgear', ...args);
    const beganMs = Date.now();
    const shown = await switchgear('demo', '--out', 'demo');
    expect(Date.now() - beganMs).toBeLessThan(60_000);
    expect(shown).toMatch(
      /upstream hangs.*reviews: closed -> open.*upstream recovers.*reviews: half-open -> closed.*recommended/s,
    );
    expect(shown).not.toMatch(/catalog: \w+ -> /);

    // What the demo says must agree with what its service recorded.
    const { dependencies } = JSON.parse(await switchgear('tune', 'demo/calls.jsonl', '--out', 'tuned', '--json'));
    const { catalog, reviews } = Object.fromEntries(dependencies.map((each) => [each.name, each]));
    expect([catalog.calls, catalog.failures, catalog.refused, reviews.incidents.length]).toEqual([800, 0, 0, 1]);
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
