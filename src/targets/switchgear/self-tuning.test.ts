import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { json, switchgear } from '../../../test/support/command.ts';
import { scratchFile, scratchFolder } from '../../../test/support/scratch.ts';
import { csvOf, workload } from '../../../test/support/workload.ts';
import { loadConfig } from '../../config/load.ts';

const log = () => scratchFile('calls.csv', csvOf(workload({ seconds: 100, outages: [[30, 50]] })));
const fileWith = (options) =>
  scratchFile('switchgear.yaml', stringify({ dependencies: { stock: { timeout: { total: '1s' }, ...options } } }));
const auto = (cooldown, max) => ({
  breaker: { mode: 'auto', cooldown, rampUp: '2s' },
  bulkhead: { mode: 'auto', max, maxWait: '70ms' },
});

test('replay says in words what tunes itself, and scores only timeouts as the defaults', async () => {
  const { out } = await switchgear('replay', log(), '--config', fileWith(auto({ initial: '2s', max: '9s' }, 40)));
  expect(out.replace(/\s+/g, ' ')).toContain(
    'a self-tuning breaker that waits 2 s to 9 s and a self-tuning bulkhead of up to 40 calls',
  );
  const [{ replay }] = (await json('replay', log(), '--config', fileWith({}))).dependencies;
  expect([replay.current, replay.current.trips]).toEqual([replay.defaults, 1]);
});

test.each(['auto', 'fixed'])('tune --breaker %s writes that mode, and keeps the other options', async (mode) => {
  const out = scratchFolder();
  const flags = ['--current', fileWith(auto({ initial: '2s', max: '9s' }, 40)), '--breaker', mode, '--out', out];
  const [{ settings, checklist }] = (await json('tune', log(), ...flags)).dependencies;
  expect(loadConfig(`${out}/switchgear.yaml`).dependencies.stock).toEqual(settings);
  expect(settings).toMatchObject({
    breaker: { mode, rampUp: 2000, cooldown: { max: 9000 } },
    bulkhead: { mode, maxWait: 70 },
  });
  expect(checklist.current.filter(({ text }) => text.includes('it tunes'))).toEqual(
    Array(6).fill(expect.objectContaining({ result: 'pass' })),
  );
});

test.each([
  ['floor', { initial: '12s' }, { initial: 12_000 }],
  ['floor', { initial: '50s' }, { initial: 50_000, max: 50_000 }],
  ['ceiling', { max: '8s' }, { max: 8000, jitter: 0 }],
])('the numbers keep to a %s that self-tuning was given', async (bound, given, cooldown) => {
  const file = fileWith(auto(given, 6));
  for (const flags of [
    ['--current', file],
    ['--out', dirname(file), '--force'],
  ]) {
    const [{ settings, reasons }] = (await json('tune', log(), '--breaker', 'fixed', ...flags)).dependencies;
    expect(settings).toMatchObject({ breaker: { cooldown }, bulkhead: { max: 6 } });
    expect(reasons[`breaker.cooldown.${Object.keys(given)[0]}`]).toEqual({
      basis: 'stated',
      text: expect.stringContaining(bound),
    });
  }
});

test("the bulkhead's default ceiling is no choice of the user's, and limits nothing", async () => {
  const facts = ['--name', 'stock', '--p99', '2s', '--rate', '50'];
  const [{ settings }] = (await json('tune', ...facts, '--current', fileWith({}))).dependencies;
  expect(settings.bulkhead.max).toBe(200);
});
