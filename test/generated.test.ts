import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parseDocument } from 'yaml';
import { CLIENTS, FALLBACK_KINDS } from '../src/targets/switchgear/guard-module.ts';
import { install, lendPeers, pack, run, tsc } from './support/installed.ts';
import { csvOf, workload } from './support/workload.ts';

const root = mkdtempSync(join(tmpdir(), 'switchgear-generated-'));
const app = join(root, 'app');
const HOSTILE = `*/ "it's" \`\${1}\` \\ \u2028\n</script>`;
const CHOICES = FALLBACK_KINDS.flatMap((fallback) => CLIENTS.map((client) => [fallback, client]));

/** One call in fifty is a slow export. */
const PATHS = [
  'timestamp,dependency,duration_ms,status,path',
  ...workload({ seconds: 200 }).map(({ startMs, durationMs }, index) => {
    const [ms, path] =
      index % 50 === 0 ? [durationMs * 100, `/orders/${index}/export`] : [durationMs, `/items/${index}`];
    return `${new Date(startMs).toISOString()},stock,${ms.toFixed(1)},200,${path}`;
  }),
  '',
].join('\n');

const tune = (...args) => run(app, 'node', 'node_modules/.bin/switchgear', 'tune', ...args);
const tsx = (...args) => run(app, 'node', 'node_modules/.bin/tsx', ...args);
const filesOf = (folder, ending) =>
  readdirSync(join(app, folder))
    .filter((name) => name.endsWith(ending))
    .map((name) => `${folder}/${name}`);

beforeAll(async () => {
  await install(app, await pack(root), 'tsx@4');
  lendPeers(app);
  writeFileSync(join(app, 'long.csv'), csvOf(workload({ seconds: 600, outages: [[200, 230]] })));
  writeFileSync(join(app, 'short.csv'), csvOf(workload({ seconds: 2 }).map((call) => ({ ...call, durationMs: 900 }))));
  await tune('long.csv', '--out', 'tuned', '--breaker', 'fixed');
  await tune('long.csv', '--out', 'auto', '--breaker', 'auto');
  writeFileSync(join(app, 'paths.csv'), PATHS);
  for (const mode of ['auto', 'fixed']) await tune('paths.csv', '--out', `paths-${mode}`, '--breaker', mode);
  const bounded = { breaker: { mode: 'auto', cooldown: { initial: '7s', max: '9s' } }, bulkhead: { max: 3, queue: 2 } };
  mkdirSync(join(app, 'own'));
  writeFileSync(
    join(app, 'own/switchgear.yaml'),
    JSON.stringify({ dependencies: { stock: { timeout: { total: 900 }, ...bounded } } }),
  );
  await tune('long.csv', '--out', 'own');
  const kept = { shadow: true, force: 'open', retry: {}, keys: { max: 5 }, breaker: { rampUp: '1m' } };
  writeFileSync(
    join(app, 'today.yaml'),
    JSON.stringify({ dependencies: { stock: { timeout: { total: 900 }, ...kept } } }),
  );
  await tune('long.csv', '--out', 'kept', '--current', 'today.yaml');
  await tune('short.csv', '--out', 'hostile', '--name', HOSTILE);
  for (const [fallback, client] of CHOICES) {
    await tune('short.csv', '--out', `${fallback}-${client}`, '--fallback', fallback, '--client', client);
  }
});
afterAll(() => rmSync(root, { recursive: true, force: true }));

test('the TypeScript of every kind type-checks against the packed package', async () => {
  const files = ['tuned', 'paths-auto', 'hostile', ...CHOICES.map((choice) => choice.join('-'))].flatMap((folder) =>
    filesOf(folder, 'ts'),
  );
  expect(files).toHaveLength(26);
  const strictest = [
    '--noUnusedLocals',
    '--noUnusedParameters',
    '--noUncheckedIndexedAccess',
    '--exactOptionalPropertyTypes',
  ];
  expect(await tsc(app, 'es2022', files, '--module', 'nodenext', ...strictest, '--declaration')).toBe('');
});

test.each([
  ['tuned', 4],
  ['auto', 4],
  ['paths-auto', 5],
  ['paths-fixed', 5],
  ['own', 4],
  ['kept', 4],
  ['hostile', 4],
])('in %s, the %i tests pass and promtool accepts the rules', async (folder, tests) => {
  expect(await tsx('--test', '--test-reporter=tap', ...filesOf(folder, '.test.mts'))).toContain(
    `# pass ${tests}\n# fail 0`,
  );
  expect(await run(app, 'promtool', 'check', 'rules', `${folder}/switchgear-alerts.yaml`)).toContain('SUCCESS');
});

test.each([
  // The setting, its new value, and whether driving the breaker must notice, as well as comparing the settings.
  ['timeout.total', '9s', true],
  ['timeout.read', '123ms', false],
  ['breaker.minCalls', 3, true],
  ['breaker.failureRate', 0.05, true],
  ['breaker.cooldown.initial', '1s', true],
  ['breaker.cooldown.factor', 7, false],
  ['breaker.probes', 9, true],
  ['bulkhead.max', 77, true],
])('the test fails when %s is changed to %s', async (path, value, driven) => {
  const file = join(app, 'tuned/switchgear.yaml');
  const tuned = readFileSync(file, 'utf8');
  const changed = parseDocument(tuned);
  changed.setIn(['dependencies', 'stock', ...path.split('.')], value);
  writeFileSync(file, String(changed));
  const { code, stdout } = await tsx('--test', '--test-reporter=tap', 'tuned/stock.breaker.test.mts').catch(
    (error) => error,
  );
  writeFileSync(file, tuned);
  expect([code, stdout]).toEqual([1, expect.stringMatching(/not ok 1 - the settings/)]);
  expect(/not ok [2-4]/.test(stdout)).toBe(driven);
});

test("the module gives a path its operation's timeouts, and other paths the dependency's", async () => {
  writeFileSync(
    join(app, 'paths-auto/use.mts'),
    `import { once } from 'node:events';
    import { createServer } from 'node:http';
    import { loadConfig } from 'switchgear/config';
    import { guard } from './stock.guard.ts';

    const server = createServer((_, response) => setTimeout(() => response.end('"late"'), 1500)).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const { read } = guard(loadConfig('paths-auto/switchgear.yaml'), 'http://127.0.0.1:' + server.address().port);
    const paths = ['/orders/7/export?as=csv', '/items/7', '/items/search'];
    console.log(JSON.stringify(await Promise.all(paths.map((path) => read(path).catch(() => 'cut')))));
    process.exit();`,
  );
  expect(JSON.parse(await tsx('paths-auto/use.mts'))).toEqual(['late', 'cut', 'late']);
});

const EXPECTED = {
  stale: { source: 'stale', value: { ok: true } },
  default: { source: 'default', value: null },
  none: { error: 'ECONNREFUSED' },
  queue: { source: 'queued', value: { queued: true }, requests: 2, told: [] },
  reconcile: { source: 'queued', value: { status: 'pending' }, requests: 2, told: [{ ok: true }] },
};

const MORE = { stale: ", 'shared'", queue: ', outbox', reconcile: ', outbox, (result) => told.push(result), () => {}' };

test.each(CHOICES)('the %s fallback for the client %s works in an outage', async (fallback, client) => {
  const folder = `${fallback}-${client}`;
  writeFileSync(
    join(app, folder, 'use.mts'),
    `import { setTimeout as sleep } from 'node:timers/promises';
    import { NotSentError } from 'switchgear';
    import { loadConfig } from 'switchgear/config';
    import { sqliteOutbox } from 'switchgear/sqlite';
    import { faultyUpstream } from 'switchgear/testing';
    import { guard } from './stock.guard.ts';

    const upstream = await faultyUpstream();
    const outbox = sqliteOutbox('${folder}/outbox.db', { backoff: { initial: 10 } });
    const unsent = (error) => Promise.reject(write ? new NotSentError(error) : error);
    const work = async ({ signal }, path) => (await fetch(upstream.origin + path, { signal }).catch(unsent)).json();
    const told = [];
    const { read, write } = guard(loadConfig('${folder}/switchgear.yaml'), ${client === 'http' ? 'upstream.origin' : 'work'}${MORE[fallback] ?? ''});
    const call = () => (read ?? write).sourced('/a', 1).catch((error) => ({ error: error.cause.code }));
    await call();
    await upstream.fail('down');
    const { source, value, error } = await call();
    await upstream.recover();
    while ((await outbox.list()).length > 0) await sleep(20);
    console.log(JSON.stringify({ source, value, error, requests: upstream.requests.length, told }));`,
  );
  expect(JSON.parse(await tsx(`${folder}/use.mts`))).toMatchObject(EXPECTED[fallback]);
});
