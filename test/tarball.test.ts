import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join, normalize } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import manifest from '../package.json' with { type: 'json' };
import { packageFolders, sourcesOf } from './support/built.ts';
import { ENTRIES, install, lendPeers, pack, run, tsc } from './support/installed.ts';

const root = mkdtempSync(join(tmpdir(), 'switchgear-tarball-'));
const app = join(root, 'app');
const SPECIFIERS = ENTRIES.map(([specifier]) => specifier);
const ENGINES = manifest.imports['#node-engine'];
let tarball;

beforeAll(async () => {
  tarball = await pack(root);
  await install(app, tarball);
  lendPeers(app);
});
afterAll(() => rmSync(root, { recursive: true, force: true }));

test.each([
  ['publint', ['run', '--strict']],
  ['attw', ['--no-definitely-typed', '--format', 'ascii']],
])('%s finds no fault', async (tool, flags) => {
  const {
    code = 0,
    stdout,
    stderr,
  } = await run('.', `node_modules/.bin/${tool}`, ...flags, tarball).catch((error) => error);
  expect(code, `${stdout}${stderr}`).toBe(0);
});

const textOf = (file) => readFileSync(join(app, 'node_modules/switchgear', file), 'utf8');
const declarationsOf = (file) => file.replace(/\.([cm])js$/, '.d.$1ts');

/** These files of the installed package, and all that they import, however indirectly. */
function withImports(files) {
  const found = new Set(files.map(normalize));
  for (const file of found) {
    const text = textOf(file);
    for (const [, path] of text.matchAll(/(?:from |import |import\(|require\()["'](\.\/[\w.-]+\.[cm]js)["']/g)) {
      found.add(join(dirname(file), file.endsWith('ts') ? declarationsOf(path) : path));
    }
    if (text.includes('"#node-engine"')) found.add(normalize(ENGINES[file.endsWith('.mjs') ? 'import' : 'require']));
  }
  return [...found];
}

const matchesIn = (files, pattern) =>
  [...new Set(files.flatMap((file) => [...textOf(file).matchAll(pattern)].map(([, found]) => found)))].sort();
const namesOfPackages = (paths) => packageFolders(paths).map((folder) => folder.split('node_modules/').at(-1));
const builtFiles = () => readdirSync(join(app, 'node_modules/switchgear/dist')).map((name) => `dist/${name}`);

/** The packages that these built files load from node_modules. */
function importedBy(files) {
  const names = matchesIn(files, /^(?:import (?:.* from )?|export .* from |(?:\w+ \S+ = )?require\()"([^.#"][^"]*)"/gm);
  return namesOfPackages(names.filter((name) => !isBuiltin(name)).map((name) => `node_modules/${name}`));
}

test.each(['import', 'require'])('by %s, the main entry loads no HTTP, YAML or tuner code', (format) => {
  const loadedBy = (entry) => withImports([manifest.exports[entry][format]]);
  const heavyIn = (entry) =>
    sourcesOf(loadedBy(entry)).filter((path) => /^src\/(?:http|tuner|cli|lint|targets)\/|yaml/.test(path));
  expect(heavyIn('.')).toEqual([]);
  expect(namesOfPackages(sourcesOf(loadedBy('.')))).toEqual(['devalue', 'fastest-levenshtein', 'lru-cache']);
  expect(importedBy(loadedBy('.'))).toEqual(['valibot']);

  // The same check does see that code in the entries that have it.
  for (const entry of ['./http', './config', './tuner']) expect(heavyIn(entry)).not.toEqual([]);
});

test('only the tuner and the command load `createRequire(import.meta.url)`, which throws on workerd', () => {
  const usesIt = (file) => withImports([file]).some((each) => textOf(each).includes('createRequire'));
  const library = ENTRIES.filter(([specifier]) => specifier !== 'switchgear/tuner');
  expect(library.flatMap(([, files]) => Object.values(files)).filter(usesIt)).toEqual([]);
  expect(usesIt(manifest.bin.switchgear)).toBe(true);
});

test('its code and types import exactly its dependencies and peers', () => {
  const declared = Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies });
  expect(importedBy(builtFiles())).toEqual(declared.sort());
});

test('its notices list each package that its code names as a source', () => {
  // The bundler heads most source files' code with a comment. That is a check on the list that the notices come from.
  const named = namesOfPackages(matchesIn(builtFiles(), /^\/\/#region (.+)/gm));
  expect(named).toContain('java-parser');
  expect(matchesIn(['THIRD-PARTY.md'], /^\| (\S+) \| \d/gm)).toEqual(expect.arrayContaining(named));
});

test('it holds the code that package.json leads to, the files that users load, the notices, and nothing else', async () => {
  const modules = ENTRIES.flatMap(([, files]) => Object.values(files));
  const code = withImports([
    ...modules,
    ...modules.map(declarationsOf),
    ...Object.values(manifest.bin),
    ...Object.values(manifest.imports).flatMap((target) =>
      typeof target === 'string' ? target : Object.values(target),
    ),
  ]);
  const loaded = ['package.json', 'switchgear.schema.json', 'monitoring/alerts.yaml', 'monitoring/dashboard.json'];
  const packed = (await run('.', 'tar', '-tzf', tarball)).match(/(?<=^package\/).+/gm);
  // Of a module whose types are all unused, the bundler leaves a stub with only its imports, or an empty export.
  const isStub = (file) =>
    !code.includes(file) && /\.d\.[cm]ts$/.test(file) && /^(?:import .*\n?|export \{ \};)+$/.test(textOf(file));
  expect(packed.filter((file) => !isStub(file)).sort()).toEqual(
    [...code, ...loaded, 'CHANGELOG.md', 'LICENSE', 'README.md', 'THIRD-PARTY.md'].sort(),
  );
});

describe('installed, it', () => {
  const script = (file, content, ...flags) => {
    writeFileSync(join(app, file), content);
    return run(app, 'node', ...flags, file);
  };

  test('loads every entry point as plain CommonJS', async () => {
    const all = [...SPECIFIERS, 'switchgear/switchgear.schema.json', 'switchgear/monitoring/dashboard.json'];
    const content = `console.log(${JSON.stringify(all)}.filter((entry) => Object.keys(require(entry)).length > 0).length);`;
    expect(await script('load.cjs', content, '--no-experimental-require-module')).toBe(`${all.length}\n`);
  });

  test('exports the same names from ESM and CommonJS', async () => {
    const content = `import { createRequire } from 'node:module';
      for (const entry of ${JSON.stringify(SPECIFIERS)}) {
        const both = [await import(entry), createRequire(import.meta.url)(entry)];
        console.log(JSON.stringify(both.map((each) => Object.keys(each).sort())));
      }`;
    const pairs = (await script('names.mjs', content))
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(pairs).toHaveLength(SPECIFIERS.length);
    for (const [esm, cjs] of pairs) expect(cjs).toEqual(esm);
  });

  test('has errors and a fake clock that work across ESM and CommonJS', async () => {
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

  test('has a ConfigError and an OutboxError that `instanceof` knows in every build', async () => {
    const content = `import { createRequire } from 'node:module';
      const require = createRequire(import.meta.url);
      const mains = [await import('switchgear'), require('switchgear')];
      const caught = async (work) => { try { await work(); } catch (error) { return error; } };
      for (const load of [(entry) => import(entry), require]) {
        const { loadConfig } = await load('switchgear/config');
        const { tuneFromFacts } = await load('switchgear/tuner');
        const { sqliteOutbox } = await load('switchgear/sqlite');
        for (const work of [() => loadConfig('absent.yaml'), () => tuneFromFacts({ p99Ms: 100, callsPerSecond: 10 }, { kept: { shadow: 'wrong' } }), () => sqliteOutbox('absent.db', { create: false }).list()]) {
          const error = await caught(work);
          console.log(mains.flatMap((main) => ['ConfigError', 'OutboxError'].filter((name) => error instanceof main[name])).join());
        }
      }`;
    const expected = 'ConfigError,ConfigError\nConfigError,ConfigError\nOutboxError,OutboxError\n';
    expect(await script('errors.mjs', content)).toBe(expected.repeat(2));
  });

  test("lists an outbox with the project's own driver, and explains one that is missing", async () => {
    const content = `import { dependency, queue } from 'switchgear';
      import { sqliteOutbox } from 'switchgear/sqlite';
      const outbox = sqliteOutbox('outbox.db');
      const payments = dependency('payments', { timeout: { total: '1s' }, force: 'open' });
      await payments.operation('charge', async (_, cents) => cents, { fallback: queue({ outbox, orderingKey: false }) })(100);
      await payments.close();
      await outbox.close();`;
    await script('queue.mjs', content);
    const list = (store) => run(app, 'npx', '--no', 'switchgear', 'outbox', 'list', store, '--json');
    expect(JSON.parse(await list('outbox.db')).entries).toMatchObject([
      { dependency: 'payments', operation: 'charge' },
    ]);
    await expect(list('absent.db')).rejects.toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/^error: .*absent\.db: there is no such file/),
    });
  });

  test('has types for every entry point, from ESM and CommonJS', async () => {
    const content = SPECIFIERS.map((entry, index) => `export * as entry${index} from '${entry}';`).join('\n');
    for (const file of ['all.mts', 'all.cts']) writeFileSync(join(app, file), content);
    expect(await tsc(app, 'es2022', ['all.mts', 'all.cts'], '--module', 'node16')).toBe('');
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
      const cached = await catalog.operation('b', async ({ fetch }, id: string) => (await fetch(id)).status, { fallback: stale({ maxAge: 1, scope: 'shared', key: (id) => id.length, else: () => 'none' as const }) }).sourced('a');
      const ageOrValue: number | 'none' = cached.source === 'stale' ? cached.ageMs + cached.value : cached.value;
      // @ts-expect-error a stale cache queues nothing
      cached.source === 'queued';
      const outbox = postgresOutbox('');
      const pay = catalog.operation('c', async ({ idempotencyKey }, cents: number) => idempotencyKey + cents, { fallback: queue({ outbox, orderingKey: (cents) => cents.toFixed() }) });
      const paid: string | Queued = await pay(1);
      // @ts-expect-error a queued write has no result yet
      const receipt: string = await pay(1);
      const later: string | { due: number } = await db.operation('d', async (_, cents: number) => String(cents), { fallback: reconcile({ outbox, orderingKey: false, provisional: ({ args: [due] }) => ({ due }), onResult: (text, { args }) => text.repeat(args[0]), onRefusal: (error) => error.status }) })(1);
      // @ts-expect-error a callback gets the types of the work's arguments
      db.operation('e', async (_, cents: number) => cents, { fallback: queue({ outbox, orderingKey: () => 'all', idempotencyKey: (cents) => cents.length }) });
      const shared = stale({ maxAge: 1, scope: 'shared', key: (id: string) => id, else: { call: 1 } });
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
});
