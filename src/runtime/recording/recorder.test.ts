import { lstatSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { fail, guarded, never, watch } from '../../../test/support/calls.ts';
import { scratchFile, scratchFolder } from '../../../test/support/scratch.ts';

const linesOf = (path) =>
  readFileSync(path, 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));

test('each call is one line with its start, dependency, operation, duration and outcome, and nothing more', async () => {
  const path = join(scratchFolder(), 'new', 'calls.jsonl');
  const { dep, clock } = guarded({ record: path, breaker: { minCalls: 2 } });
  dep.operation('stock', () => clock.sleep(12.5))('secret');
  await clock.advance(100);
  watch(dep.call(() => Promise.reject({ status: 404, message: 'secret' })));
  watch(dep.call(never));
  await clock.advance('1s');
  watch(dep.call(fail));
  await dep.close();

  const at = (ms) => ({ v: 1, timestamp: new Date(clock.originMs + ms).toISOString(), dependency: 'inventory' });
  expect(linesOf(path)).toEqual([
    { ...at(0), operation: 'stock', duration_ms: 12.5, outcome: 'success' },
    { ...at(100), duration_ms: 0, outcome: 'ignored', status: 404 },
    { ...at(100), duration_ms: 1000, outcome: 'failure', reason: 'timeout-total' },
    { ...at(1100), duration_ms: 0, outcome: 'refused', reason: 'circuit-open', cooldown_ms: 10_000 },
  ]);
});

test('dependencies that share a file keep it within its limit, and keep the latest calls whole', async () => {
  const folder = scratchFolder();
  const record = { path: join(folder, 'calls.jsonl'), maxBytes: 20_000 };
  const deps = [guarded({ record }).dep, guarded({ record }).dep];
  for (let i = 0; i < 2000; i++) await deps[i % 2].call(() => 1, { operation: String(i) });
  await Promise.all(deps.map((dep) => dep.close()));

  expect(readdirSync(folder)).toEqual(['calls.jsonl', 'calls.jsonl.1']);
  expect(statSync(record.path).size + statSync(`${record.path}.1`).size).toBeLessThanOrEqual(20_000);
  const kept = [...linesOf(`${record.path}.1`), ...linesOf(record.path)].map(({ operation }) => Number(operation));
  expect(kept.length).toBeGreaterThan(50);
  expect(kept).toEqual(kept.map((_, index) => 2000 - kept.length + index));
});

test('half a line left by a crash does not swallow the next call', async () => {
  const path = scratchFile('calls.jsonl', '{"v":1,"times');
  const { dep } = guarded({ record: path });
  await dep.call(() => 1);
  await dep.close();
  expect(JSON.parse(readFileSync(path, 'utf8').split('\n')[1]).outcome).toBe('success');
});

test('a path that cannot be written fails no call; the loss is counted and reported once', async () => {
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  const folder = scratchFolder();
  writeFileSync(join(folder, 'file'), '');
  const { dep } = guarded({ record: join(folder, 'file', 'calls.jsonl') });
  for (let i = 0; i < 5000; i++) await dep.call(() => 1);
  await dep.close();
  expect(dep.stats()).toMatchObject({ successes: 5000, unrecorded: 5000 });
  expect(warn).toHaveBeenCalledOnce();
  warn.mockRestore();
});

test('calls that outrun the disk are dropped and counted, so memory stays bounded', async () => {
  const path = join(scratchFolder(), 'calls.jsonl');
  const { dep } = guarded({ record: path });
  const operation = 'x'.repeat(1000);
  // Awaiting only promises never yields to I/O, so nothing is written until the loop ends.
  for (let i = 0; i < 20_000; i++) await dep.call(() => 1, { operation });
  await dep.close();
  expect(statSync(path).size).toBeLessThanOrEqual(16 * 1024 * 1024);
  expect(linesOf(path).length + dep.stats().unrecorded).toBe(20_000);
});

test('a link is followed, so the file that it names is the one kept within the limit', async () => {
  const target = scratchFile('calls.jsonl', '');
  const path = join(scratchFolder(), 'link');
  symlinkSync(target, path);
  const { dep } = guarded({ record: { path, maxBytes: 10_000 } });
  for (let i = 0; i < 500; i++) await dep.call(() => 1);
  await dep.close();
  expect(lstatSync(path).isSymbolicLink()).toBe(true);
  expect(statSync(target).size + statSync(`${target}.1`).size).toBeLessThanOrEqual(10_000);
});
