import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { json, switchgear } from '../../../test/support/command.ts';
import { scratchFile, scratchFolder } from '../../../test/support/scratch.ts';
import { csvOf, workload } from '../../../test/support/workload.ts';
import { main } from '../../cli/main.ts';
import { untunedIn, withUntuned } from '../../tuner/plan/untuned.ts';

const KEPT = {
  origin: 'https://stock.internal',
  breaker: { rampUp: '20s' },
  bulkhead: { maxWait: '70ms', writeOffAfter: '3m' },
  retry: {},
  keys: { max: 50, share: 0.25 },
  shadow: true,
  force: 'closed',
  record: { path: 'calls.jsonl', maxBytes: 50_000 },
};

const log = (options = { seconds: 2 }) => scratchFile('calls.csv', csvOf(workload(options)));
const fileWith = (options) =>
  scratchFile('switchgear.yaml', stringify({ dependencies: { stock: { timeout: { total: '9s' }, ...options } } }));
const optionsIn = (file) => parse(readFileSync(file, 'utf8')).dependencies.stock;
const edit = (file, from, to) => writeFileSync(file, readFileSync(file, 'utf8').replace(from, to));
const tuneOver = (file, ...flags) => switchgear('tune', log(), '--out', dirname(file), ...flags);
async function tunedFile(options) {
  const file = fileWith(options);
  await tuneOver(file, '--force');
  return file;
}

test('what is not tuned is kept as it was written, from --current and from a file that is replaced', async () => {
  const out = scratchFolder();
  await json('tune', log(), '--current', fileWith(KEPT), '--out', out);
  await json('tune', log(), '--out', out);
  for (const file of [`${out}/switchgear.yaml`, await tunedFile(KEPT)]) {
    expect(optionsIn(file)).toMatchObject(KEPT);
  }
});

test('an option that the tuner has never heard of is untuned, and none that it writes is', async () => {
  const out = scratchFolder();
  await json('tune', log({ seconds: 30 }), '--out', out, '--breaker', 'fixed');
  const options = optionsIn(`${out}/switchgear.yaml`);
  Object.assign(options, { hedge: { after: 1 } });
  Object.assign(options.breaker.cooldown, { floor: 2 });
  expect(untunedIn(options)).toEqual([
    [['breaker', 'cooldown', 'floor'], 2],
    [['hedge'], { after: 1 }],
  ]);
});

test('tune and replay report the kept options, and a kept ramp-up costs what it would', async () => {
  const calls = log({ seconds: 120, outages: [[30, 45]] });
  const out = scratchFolder();
  const [plain] = (await json('tune', calls)).dependencies;
  const [tuned] = (await json('tune', calls, '--current', fileWith(KEPT), '--out', out)).dependencies;
  const [replayed] = (await json('replay', calls, '--config', `${out}/switchgear.yaml`)).dependencies;
  expect(tuned.settings).toMatchObject({ shadow: true, force: 'closed', keys: KEPT.keys, breaker: { rampUp: 20_000 } });
  expect([replayed.settings, replayed.replay.current]).toEqual([tuned.settings, tuned.replay.recommended]);
  expect(tuned.replay.recommended.goodCallsLost).toBeGreaterThan(plain.replay.recommended.goodCallsLost + 100);
  expect(tuned.notes.join()).toMatch(/stays in shadow.*stays forced closed/);
});

test.each([
  ['flipping shadow', 'shadow: true', 'shadow: false', { shadow: false }],
  ['taking shadow out', /^ +shadow: true\n/m, '', {}],
  ['adding a group', 'shadow: true', 'retry:\n      attempts: 2', { retry: { attempts: 2 } }],
  ['adding a ramp-up', /^ {4}breaker:\n/m, '$&      rampUp: 9s\n', { breaker: { rampUp: '9s' }, shadow: true }],
])('%s stands after tuning again', async (_, from, to, expected) => {
  const file = await tunedFile({ shadow: true });
  edit(file, from, to);
  expect(await tuneOver(file)).toMatchObject({ code: 0 });
  expect(withUntuned({}, optionsIn(file))).toEqual(expected);
});

test('the file that is replaced wins over --current, with a warning', async () => {
  const file = await tunedFile({ shadow: true });
  const { err } = await tuneOver(file, '--current', fileWith({ shadow: false }));
  expect([optionsIn(file).shadow, err]).toEqual([true, expect.stringContaining(`shadow is kept from ${file}`)]);
});

test('not even --force replaces a faulty file that is in shadow', async () => {
  const file = fileWith({ shadow: true, retyr: {} });
  expect(await tuneOver(file, '--force')).toMatchObject({
    code: 2,
    err: expect.stringMatching(/retyr.*would be lost/),
  });
  expect(optionsIn(file).shadow).toBe(true);
});

test('a change that is made during the tuning is not overwritten', async () => {
  const file = await tunedFile({ shadow: true });
  const said = [];
  const err = (text) => {
    said.push(text);
    edit(file, 'shadow: true', 'shadow: false');
  };
  // The warning that --current differs comes after the file was read, and before the tuning.
  const code = await main(['tune', log(), '--out', dirname(file), '--current', fileWith({})], { out: err, err });
  expect([code, optionsIn(file).shadow, said.at(-1)]).toEqual([2, false, expect.stringContaining('changed during')]);
});

test('the file is swapped for a new one, so a watcher never reads half of it', async () => {
  const file = await tunedFile({});
  const { ino } = statSync(file);
  await tuneOver(file);
  expect(statSync(file).ino).not.toBe(ino);
});
