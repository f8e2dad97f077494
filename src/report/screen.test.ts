import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { json, switchgear } from '../../test/support/command.ts';
import { scratchFile, scratchFolder } from '../../test/support/scratch.ts';
import { csvOf, workload } from '../../test/support/workload.ts';

const OUTAGE = workload({ seconds: 120, outages: [[40, 60]] });
const log = (calls, name) => scratchFile('calls.csv', csvOf(calls, name));
const config = (options) => scratchFile('a.yaml', JSON.stringify({ dependencies: { stock: options } }));
const widest = (text) => Math.max(...text.split('\n').map((line) => line.replace(/\p{Script=Han}/gu, '..').length));
const WORDS = { apply: 'apply', review: 'review', 'wrong-tool': 'wrong tool' };

describe('one dependency', () => {
  test('has its verdict first, and lost calls by cause', async () => {
    const flags = ['tune', log(OUTAGE), '--current', config({ timeout: { total: 50 } })];
    const [{ verdict, replay, instances }] = (await json(...flags)).dependencies;
    const { out } = await switchgear(...flags);
    expect(out.replace(/\n +/g, ' ').startsWith(`stock: ${WORDS[verdict.kind]} - ${verdict.text}`)).toBe(true);
    const { timeout, breaker, bulkhead } = replay.current.lostTo;
    expect([instances, timeout > 100]).toEqual([1, true]);
    expect(out).toMatch(new RegExp(`timeout +breaker +bulkhead.*current +${timeout} +${breaker} +${bulkhead} `, 's'));
  });

  test.each([
    ['a plain name', 'stock', []],
    ['a long name and fixed numbers', 'x'.repeat(300), ['--breaker', 'fixed', '--instances', '2']],
    ['wide characters, for Spring', '支払'.repeat(90), ['--target', 'resilience4j', '--caller-timeout', '50ms']],
  ])('with %s fits a screen, and --verbose fits its width', async (_, name, flags) => {
    const { out, err } = await switchgear('tune', log(OUTAGE, name), '--out', scratchFolder(), ...flags);
    const verbose = await switchgear('tune', log(OUTAGE, name), '--verbose', ...flags);
    expect(`${out}\n${err}`.split('\n').length).toBeLessThanOrEqual(40);
    expect(widest([out, err, verbose.out].join('\n'))).toBeLessThanOrEqual(100);
  });

  test('with more operations than fit says how many are left out', async () => {
    const operations = Object.fromEntries(
      Array.from({ length: 40 }, (_, index) => [`${'long/'.repeat(20)}${index}`, { timeout: { total: '9s' } }]),
    );
    const flags = ['tune', log(OUTAGE), '--current', config({ timeout: { total: 50 }, operations })];
    const [{ out }, verbose] = [await switchgear(...flags), await switchgear(...flags, '--verbose')];
    expect([out.split('\n').length <= 36, widest(`${out}\n${verbose.out}`) <= 100]).toEqual([true, true]);
    expect(verbose.out.match(/timeout\.total +9s/g)).toHaveLength(40);
  });
});

test('twenty dependencies give one table on one screen, with the worst first and names that differ', async () => {
  const nameOf = (index) => `production-eu-west-payments-${index}.shop.svc.cluster.local`;
  const logs = Array.from({ length: 20 }, (_, index) =>
    log(workload({ seconds: 15, rate: index === 13 ? 1 : 40 }), nameOf(index)),
  );
  const { out } = await switchgear('tune', ...logs);
  const rows = [...out.matchAll(/^ {2}…(\d+)\.\S+ +(apply|review) /gm)].map(([, index, word]) => [Number(index), word]);
  expect([rows[0], rows.at(-1)[1], new Set(rows.map(([index]) => index)).size]).toEqual([[13, 'review'], 'apply', 20]);
  expect([out.split('\n').length <= 36, widest(out) <= 100]).toEqual([true, true]);
});

test('a failing dependency comes before one to review, in the table as in the report', async () => {
  const folder = scratchFolder();
  const logs = [log(OUTAGE.slice(0, 700), 'well'), log(OUTAGE.slice(0, 20), 'brief'), log(OUTAGE, 'broken')];
  const { out } = await switchgear('tune', ...logs, '--out', folder);
  const report = readFileSync(join(folder, 'report.html'), 'utf8');
  const names = (text, pattern) => [...text.matchAll(pattern)].map(([, name]) => name);
  expect(names(out, /^ {2}(\w+) +(?:apply|review) /gm)).toEqual(['broken', 'brief', 'well']);
  expect(names(report, /<section id="dependency-\d+">\s*<h2>(\w+)/g)).toEqual(['broken', 'brief', 'well']);
  expect(out).toMatch(/broken +apply .* 1\d% failed; /);
});

describe('replay --check', () => {
  const check = (options, ...flags) =>
    switchgear('replay', log(OUTAGE), '--config', config(options), '--check', ...flags);

  test.each([
    ['timeout', { timeout: { total: 50 } }],
    ['bulkhead', { timeout: { total: '1s' }, bulkhead: { max: 1 } }],
    ['breaker', { timeout: { total: '1s' }, breaker: { window: { calls: 10 }, cooldown: { initial: '10m' } } }],
  ])('exits with 1 for good calls needlessly lost to the %s, and says so', async (cause, options) => {
    const { code, out } = await check(options);
    expect([code, out]).toEqual([1, expect.stringMatching(new RegExp(`^stock: fail - the ${cause}.* good calls`))]);
    const asJson = await check(options, '--json');
    expect([asJson.code, JSON.parse(asJson.out).dependencies[0].needlessLoss]).toEqual([
      1,
      expect.arrayContaining([expect.objectContaining({ cause })]),
    ]);
    expect((await switchgear('replay', log(OUTAGE), '--config', config(options))).code).toBe(0);
  });

  test("passes the price of an outage, and a timeout that the caller's own needs", async () => {
    expect(await check({ timeout: { total: '1s' } })).toMatchObject({
      code: 0,
      out: expect.stringMatching(/^stock: pass/),
    });
    expect((await check({ timeout: { total: 54 } }, '--caller-timeout', '60ms')).code).toBe(0);
  });
});
