import { AsyncLocalStorage } from 'node:async_hooks';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import ts from 'typescript';
import { expect, test } from 'vitest';
import { runWithoutContext } from './no-context.ts';

test("background work sees neither its starter's context nor that of earlier background work", async () => {
  const storage = new AsyncLocalStorage();
  const look = () => runWithoutContext(() => sleep(1).then(() => storage.getStore()));
  runWithoutContext(() => storage.enterWith('earlier'));
  expect(await storage.run('alice', async () => [await look(), storage.getStore()])).toEqual([undefined, 'alice']);
});

test('nor that of a request in which Switchgear was first loaded', () => {
  const source = ts.transpile(readFileSync(new URL('no-context.ts', import.meta.url), 'utf8'), { module: 'commonjs' });
  const script = `const storage = new (require('node:async_hooks').AsyncLocalStorage)();
    const loaded = {};
    storage.run('alice', () => new Function('exports', 'require', ${JSON.stringify(source)})(loaded, require));
    loaded.runWithoutContext(() => setTimeout(() => console.log(storage.getStore() ?? 'nobody')));`;
  expect(execFileSync(process.execPath, ['-e', script], { encoding: 'utf8' })).toBe('nobody\n');
});
