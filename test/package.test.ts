import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { install, lendPeers, pack, run, tsc } from './support/installed.ts';
import { routedUpstream } from './support/sockets.ts';

const root = mkdtempSync(join(tmpdir(), 'switchgear-package-'));
const source = join(root, 'source');
const GIT = ['-c', 'user.name=test', '-c', 'user.email=test@localhost', '-c', 'commit.gpgsign=false'];

beforeAll(async () => {
  const files = (await run('.', 'git', 'ls-files', '--cached', '--others', '--exclude-standard'))
    .split('\n')
    .filter(existsSync);
  for (const file of files) cpSync(file, join(source, file));
  for (const args of [['init'], ['add', '.'], ['commit', '-m', 'test']]) await run(source, 'git', ...GIT, ...args);

  await install(join(root, 'tarball'), await pack(root));
  await install(join(root, 'git'), `git+${pathToFileURL(source)}`);
  lendPeers(join(root, 'tarball'));
});
afterAll(() => rmSync(root, { recursive: true, force: true }));

test.each(['tarball', 'git'])('installed from a %s, it runs the demo within a minute, and tunes', async (name) => {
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
});

test.each([
  ['outbox.db', 'better-sqlite3@12'],
  ['postgres://127.0.0.1:1/shop', 'pg'],
])('without its driver, `switchgear outbox list %s` says what to install', async (store, driver) => {
  const { code, stderr } = await run(join(root, 'git'), 'npx', '--no', 'switchgear', 'outbox', 'list', store).catch(
    (error) => error,
  );
  expect([code, stderr]).toEqual([2, expect.stringMatching(new RegExp(`^error: .*npm install ${driver}\n$`))]);
});

describe('the packed package', () => {
  const app = join(root, 'tarball');
  const script = (file, content, ...flags) => {
    writeFileSync(join(app, file), content);
    return run(app, 'node', ...flags, file);
  };

  test('loads every entry point as plain CommonJS, and the main one loads no undici, YAML, tuner or adapter', async () => {
    const content = `require('switchgear');
      const loaded = Object.keys(require.cache).filter((path) => /undici|yaml|papaparse|tuner|luxon|sqlite|postgres|prom|otel/.test(path));
      for (const entry of ['http', 'config', 'testing', 'tuner', 'sqlite', 'postgres', 'prometheus', 'otel', 'switchgear.schema.json', 'monitoring/dashboard.json']) require('switchgear/' + entry);
      console.log(JSON.stringify(loaded));`;
    expect(await script('load.cjs', content, '--no-experimental-require-module')).toBe('[]\n');
  });

  test('errors and the fake clock work across ESM and CommonJS', async () => {
    const content = `import { createRequire } from 'node:module';
      import * as esm from 'switchgear';
      import { fakeClock } from 'switchgear/testing';
      const cjs = createRequire(import.meta.url)('switchgear');
      for (const [one, other] of [[esm, cjs], [cjs, esm]]) {
        const clock = fakeClock();
        const call = one.dependency('a', { timeout: { total: '1h' }, clock }).call(() => new Promise(() => {})).catch((e) => e);
        await clock.advance('1h');
        const error = await call;
        console.log(one.TimeoutError === other.TimeoutError, ...['SwitchgearError', 'TimeoutError', 'CircuitOpenError'].map((name) => error instanceof other[name]));
      }`;
    expect(await script('both.mjs', content)).toBe('false true true false\n'.repeat(2));
  });

  const TYPED = `import { CircuitOpenError, dependency, type Operation, type OperationOptions, type Queued, queue, reconcile, type Sourced, stale } from 'switchgear';
    import { exportToOpenTelemetry } from 'switchgear/otel';
    import { postgresOutbox } from 'switchgear/postgres';
    import { exportToPrometheus } from 'switchgear/prometheus';
    import { loadConfig } from 'switchgear/config';
    import { httpDependency } from 'switchgear/http';
    import { fakeClock } from 'switchgear/testing';
    import { profile, readLogs } from 'switchgear/tuner';
    export async function use() {
      const db = dependency('db', loadConfig().options('db', { clock: fakeClock() }));
      const either: number | 'none' = await db.call(async ({ signal }) => Number(signal.aborted), { fallback: () => 'none' as const });
      // @ts-expect-error the fallback's type is part of the result
      const wrong: number = await db.call(() => 1, { fallback: () => 'none' });
      // @ts-expect-error a timeout is required
      dependency('a', {});
      const catalog = httpDependency('catalog', loadConfig().httpOptions('catalog'));
      const price = catalog.operation('price', async ({ fetch }, sku: string) => (await fetch(sku)).status, { fallback: (_, sku) => sku.length });
      const status: number = (await price.sourced('a')).value + (await catalog.request({ path: '/' })).statusCode;
      // @ts-expect-error an operation keeps its arguments' types
      await price(1);
      const shorter = db.operation('a', async (_, id: string, count = 1) => id.repeat(count), { fallback: (cause) => cause instanceof Error });
      const textOrFlag: string | boolean = await shorter('a');
      const sdkFetch: typeof fetch = catalog.fetch;
      const waitMs = (error: unknown): number => (error instanceof CircuitOpenError ? error.retryAfterMs : 0);
      const plainOptions: OperationOptions<[string], null> = { fallback: () => null };
      const plain: Operation<[string], number, null> = db.operation('a', (_, id: string) => id.length, plainOptions);
      const plainSourced: Sourced<number, null> = await plain.sourced('a');
      const plainSource: 'live' | 'default' = plainSourced.source;
      const cached = await catalog.operation('b', async ({ fetch }, id: string) => (await fetch(id)).status, { fallback: stale({ maxAge: 1, key: (id) => id.length, else: () => 'none' as const }) }).sourced('a');
      const ageOrValue: number | 'none' = cached.source === 'stale' ? cached.ageMs + cached.value : cached.value;
      // @ts-expect-error a stale cache queues nothing
      cached.source === 'queued';
      const outbox = postgresOutbox('');
      const pay = catalog.operation('c', async ({ idempotencyKey }, cents: number) => idempotencyKey + cents, { fallback: queue({ outbox, orderingKey: (cents) => cents.toFixed() }) });
      const paid: string | Queued = await pay(1);
      // @ts-expect-error a queued write has no result yet
      const receipt: string = await pay(1);
      const later: string | { due: number } = await db.operation('d', async (_, cents: number) => String(cents), { fallback: reconcile({ outbox, provisional: ({ args: [due] }) => ({ due }), onResult: (text, { args }) => text.repeat(args[0]), onRefusal: (error) => error.status }) })(1);
      // @ts-expect-error a callback gets the types of the work's arguments
      db.operation('e', async (_, cents: number) => cents, { fallback: queue({ outbox, orderingKey: () => 'all', idempotencyKey: (cents) => cents.length }) });
      const shared = stale({ maxAge: 1, key: (id: string) => id, else: { call: 1 } });
      const fromShared: number | { call: number } = await db.operation('f', (_, id: string, n: number) => id.length + n, { fallback: shared })('a', 1);
      // @ts-expect-error a promise has run already
      db.call(() => fromShared, { fallback: Promise.resolve(1) });
      exportToPrometheus([db, catalog]);
      exportToOpenTelemetry([db, catalog]);
      return [plainSource, ageOrValue, paid, receipt, later, textOrFlag, either, wrong, status, sdkFetch, waitMs, [...(await readLogs([])).traces.values()].map(profile)];
    }`;

  test.each(['es2022', 'es2022,dom'])('type-checks from ESM and CommonJS with the libraries %s', async (lib) => {
    for (const file of ['use.mts', 'use.cts']) writeFileSync(join(app, file), TYPED);
    expect(await tsc(app, lib, ['use.mts', 'use.cts'], '--module', 'node16')).toBe('');
  });

  const examples = ['README.md', ...readdirSync('docs').map((name) => `docs/${name}`)].flatMap((path) =>
    [...readFileSync(path, 'utf8').matchAll(/^```ts\n(.*?)^```/gms)].map(([, code]) => code),
  );

  test("the docs' examples type-check", async () => {
    const files = examples.map((code, index) => {
      writeFileSync(join(app, `example-${index}.mts`), code);
      return `example-${index}.mts`;
    });
    expect(files.length).toBeGreaterThan(5);
    expect(await tsc(app, 'es2022', files, '--module', 'nodenext', '--declaration')).toBe('');
  });

  test("the docs' tests pass", async () => {
    const tests = examples.filter((code) => code.includes('node:assert'));
    expect(tests).toHaveLength(2);
    for (const code of tests) await script('example.mjs', code);
  });

  test("the README's example runs, and records its call", async () => {
    const upstream = await routedUpstream();
    const code = examples[0].replace('https://catalog.internal', upstream.origin).replace('/items/', '/status/503?');
    expect(await script('readme.mjs', code.replace(': string', ''))).toBe('{ known: false }\n');
    expect(JSON.parse(readFileSync(join(app, 'calls.jsonl'), 'utf8'))).toMatchObject({
      operation: 'item',
      outcome: 'failure',
    });
  });
});
