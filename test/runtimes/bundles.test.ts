import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ENTRIES } from '../support/installed.ts';
import { scratchFolder } from '../support/scratch.ts';
import { routedUpstream } from '../support/sockets.ts';
import { tool, userProject } from './project.ts';

const { folder, run } = userProject();

/** Bundles a program, and runs it where there is no node_modules. */
async function bundleAndRun(flags, program, ...args) {
  const bundle = join(scratchFolder(), flags.includes('--format=esm') ? 'bundle.mjs' : 'bundle.cjs');
  await run(tool('esbuild'), program, '--bundle', '--platform=node', ...flags, `--outfile=${bundle}`);
  const { stdout, stderr } = await run(process.execPath, bundle, ...args);
  expect(stderr).toBe('');
  return JSON.parse(stdout);
}

function program(name, text) {
  mkdirSync(join(folder, 'entries'), { recursive: true });
  writeFileSync(join(folder, 'entries', name), text);
  return join('entries', name);
}

describe.each([
  ['an ESM bundle', ['--format=esm']],
  ['a minified ESM bundle', ['--format=esm', '--minify']],
  ['a CommonJS bundle', ['--format=cjs']],
  ['a minified CommonJS bundle', ['--format=cjs', '--minify']],
])('%s by esbuild', (_, flags) => {
  test('reads YAML, makes requests, times out and exports metrics', async () => {
    const { origin } = await routedUpstream();
    expect(await bundleAndRun(flags, 'service.mjs', origin)).toEqual({
      fetched: 'ok',
      requested: 'ok',
      error: ['TimeoutError', true, 'read'],
      stale: { count: 1 },
      hasMetrics: true,
    });
  });
});

// A native addon can't be put in a bundle.
test.each(ENTRIES.map(([entry]) => entry).filter((entry) => entry !== 'switchgear/sqlite'))(
  'an ESM bundle of %s alone starts',
  async (entry) => {
    const file = program('one.mjs', `import * as all from '${entry}'; console.log(Object.keys(all).length);`);
    expect(await bundleAndRun(['--format=esm'], file)).toBeGreaterThan(0);
  },
);

test('no global `require` is added, unless a bundle could not start without it', async () => {
  const report = "console.log('require' in globalThis);";
  const withHttp = program('http.mjs', `export * from 'switchgear/http'; ${report}`);
  const plain = program('plain.mjs', `export * from 'switchgear'; ${report}`);
  expect((await run(process.execPath, withHttp)).stdout).toBe('false\n');
  expect(await bundleAndRun(['--format=cjs'], withHttp)).toBe(false);
  expect(await bundleAndRun(['--format=esm'], plain)).toBe(false);
  expect(await bundleAndRun(['--format=esm'], withHttp)).toBe(true);
});
