import { execFile } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import ts from 'typescript';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import manifest from '../package.json' with { type: 'json' };
import { faultyUpstream } from '../src/testing/index.ts';
import clients from './clients/package.json' with { type: 'json' };
import { examplesOf } from './support/doc-code.ts';
import { install, lend, lendPeers, pack, tsc } from './support/installed.ts';
import { routedUpstream } from './support/sockets.ts';
import { userFolder } from './support/user-folder.ts';

const root = mkdtempSync(join(tmpdir(), 'switchgear-examples-'));
const app = join(root, 'app');

const pages = ['README.md', ...readdirSync('docs', { recursive: true }).map((name) => `docs/${name}`)];
const examples = pages
  .filter((page) => page.endsWith('.md'))
  .flatMap((page) =>
    examplesOf(page).map(({ code, line }) => ({ name: `${page.replaceAll('/', '-')}-line-${line}`, code })),
  );

/** An example with any of these needs something of its reader's, so it is only type-checked. */
const NEEDS = [
  /^declare /m,
  /\bprocess\.env\b/,
  // A host, unless it is loopback at a port that the example works out.
  /:\/\/(?!(?:127\.0\.0\.1|localhost):\$\{)|\.internal\b|\bhost: /,
  // A port that may be taken, for a server that never ends.
  /\.listen\((?!0\b)/,
];
const canRun = (code) => !NEEDS.some((need) => need.test(code));

beforeAll(async () => {
  await install(app, await pack(root));
  const isImported = (name) =>
    examples.some(({ code }) => new RegExp(`(?:from|import) '${name.replace('@types/', '')}['/]`).test(code));
  lendPeers(app, ...Object.keys(manifest.devDependencies).filter(isImported));
  lend(app, 'test/clients', Object.keys(clients.devDependencies).filter(isImported));
});
afterAll(() => rmSync(root, { recursive: true, force: true }));

/** Runs an example against the installed package, in a folder, and gives what it printed. */
async function runExample(code, cwd, ...flags) {
  const file = join(app, 'example.mjs');
  writeFileSync(file, ts.transpile(code, { module: ts.ModuleKind.ESNext, target: ts.ScriptTarget.ES2022 }));
  return (await promisify(execFile)(process.execPath, [...flags, file], { cwd, timeout: 60_000 })).stdout;
}

const runAlone = (code) => runExample(code, userFolder(), '--import', resolve('test/support/own-servers-only.mjs'));

test('every example type-checks', async () => {
  for (const { name, code } of examples) writeFileSync(join(app, `${name}.mts`), code);
  const files = examples.map(({ name }) => `${name}.mts`);
  expect(files.length).toBeGreaterThan(5);
  // The clients' own declarations are theirs to check. Ours are checked in tarball.test.ts.
  const flags = ['--module', 'nodenext', '--declaration', '--experimentalDecorators', '--skipLibCheck'];
  expect(await tsc(app, 'es2022', files, ...flags)).toBe('');
});

test.each(examples.filter(({ code }) => canRun(code)))('$name runs to its end', async ({ code }) => {
  await expect(runAlone(code)).resolves.toBeTypeOf('string');
});

test('every example that asserts something is among those that run', () => {
  const asserting = examples.filter(({ code }) => code.includes('node:assert'));
  expect(asserting.length).toBeGreaterThanOrEqual(2);
  expect(asserting.filter(({ code }) => !canRun(code))).toEqual([]);
});

test.each([
  "httpDependency('a', { origin: 'https://catalog.internal' })",
  "new Redis('cache.internal')",
  "new Pool({ host: 'db' })",
  "new Redis('redis://127.0.0.1:6379')",
])('an example with %s is not run', (code) => {
  expect(canRun(code)).toBe(false);
});

test('an example that reaches for a server that it did not start fails, and sends nothing', async () => {
  const upstream = await faultyUpstream();
  onTestFinished(() => upstream.close());
  await expect(runAlone(`await fetch('${upstream.origin}').catch(() => {})`)).rejects.toThrow(
    'not a server of its own',
  );
  expect(upstream.requests).toEqual([]);
});

test("the README's HTTP example runs against a server on loopback, and records its call", async () => {
  const upstream = await routedUpstream();
  const example = examples.find(({ name, code }) => name.startsWith('README') && code.includes('httpDependency'));
  const code = example.code.replace('https://catalog.internal', upstream.origin).replace('/items/', '/status/503?');
  expect(code.match(/\w+:\/\/[^'`]+/g)).toEqual([upstream.origin]);
  expect(await runExample(code, app)).toBe('{ known: false }\n');
  expect(JSON.parse(readFileSync(join(app, 'calls.jsonl'), 'utf8'))).toMatchObject({
    operation: 'item',
    outcome: 'failure',
  });
});
