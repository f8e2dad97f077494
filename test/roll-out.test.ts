import { execFile } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { loadConfig } from '../src/config/index.ts';
import { dependency } from '../src/index.ts';
import { fakeClock } from '../src/testing/index.ts';
import { drive } from './support/recording.ts';
import { scratchFolder } from './support/scratch.ts';

const PATIENCE = { timeout: 15_000 };
/** The third of four shards is down for 20 s. */
const OUTAGE = {
  seconds: 120,
  rate: 40,
  failing: 0,
  keyOf: (lot) => Math.floor(lot * 4),
  fails: (second, key) => key === 2 && second > 40 && second < 60,
};

test('shadow, record, tune, apply and enforce, with no restart', async () => {
  const folder = scratchFolder();
  const [file, calls] = [join(folder, 'switchgear.yaml'), join(folder, 'calls.jsonl')];
  writeFileSync(
    file,
    `dependencies:\n  stock:\n    timeout: { total: 30s }\n    shadow: true\n    record: ${JSON.stringify(calls)}\n`,
  );
  const tune = async (...flags) => {
    const args = [resolve('dist/cli.mjs'), 'tune', 'calls.jsonl', '--out', '.', '--json', ...flags];
    return JSON.parse((await promisify(execFile)(process.execPath, args, { cwd: folder })).stdout).dependencies[0];
  };

  const [config, clock, refusedChanges] = [loadConfig(file), fakeClock(), []];
  const stock = dependency('stock', config.options('stock', { clock }));
  const watcher = config.watch([stock], { onRefused: (error) => refusedChanges.push(error) });
  onTestFinished(() => {
    watcher.close();
    return stock.close();
  });
  const throughOutage = async () => {
    await drive(stock, clock, OUTAGE);
    const lines = () => (existsSync(calls) ? readFileSync(calls, 'utf8').split('\n').length - 1 : 0);
    await vi.waitFor(() => expect(lines()).toBe(stock.stats().calls), PATIENCE);
    return stock.stats();
  };

  const loose = await throughOutage();
  expect(loose).toMatchObject({ shadow: true, refused: 0 });

  // The first file is the user's own, so tuning its values takes --force.
  const { settings } = await tune('--force');
  expect(settings).toMatchObject({ shadow: true, timeout: { total: 1100 } });
  await vi.waitFor(() => expect(stock.settings).toEqual(settings), PATIENCE);
  expect(stock.stats()).toMatchObject({ shadow: true, calls: loose.calls, failures: loose.failures });

  const shadowed = await throughOutage();
  expect(shadowed.refused).toBe(0);
  expect(shadowed.wouldRefuse.circuitOpen - loose.wouldRefuse.circuitOpen).toBeGreaterThan(150);

  writeFileSync(file, readFileSync(file, 'utf8').replace(/^( +shadow:) true/m, '$1 false'));
  await vi.waitFor(() => expect(stock.stats().shadow).toBe(false), PATIENCE);
  const refusedKeys = new Set();
  stock.on('call', ({ outcome, key }) => outcome === 'refused' && refusedKeys.add(key));
  const enforced = await throughOutage();
  expect(enforced.refusals.circuitOpen).toBeGreaterThan(150);
  expect(enforced.failures - shadowed.failures).toBeLessThan(loose.failures / 4);
  expect([...refusedKeys]).toEqual(['2']);

  // The flip is no edit, and the next tuning keeps it.
  await tune('--caller-timeout', '1s');
  await vi.waitFor(() => expect(stock.settings.timeout.total).toBe(900), PATIENCE);
  expect([stock.stats().shadow, refusedChanges]).toEqual([false, []]);
});
