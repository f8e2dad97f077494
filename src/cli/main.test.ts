import { appendFileSync, chmodSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { json, switchgear } from '../../test/support/command.ts';
import { scratchFile, scratchFolder } from '../../test/support/scratch.ts';
import { csvOf, workload } from '../../test/support/workload.ts';
import { loadConfig } from '../config/index.ts';
import { httpDependency } from '../http/index.ts';
import { dependency } from '../index.ts';
import { main } from './main.ts';

const CALLS = workload({ seconds: 200, outages: [[60, 80]] });
const FAILURES = CALLS.filter(({ outcome }) => outcome === 'failure').length;
const log = () => scratchFile('calls.csv', csvOf(CALLS));
const shortLog = (name) => scratchFile('calls.csv', csvOf(CALLS.slice(0, 20), name));
const RESULT = { goodCallsLost: expect.any(Number), doomedCallsSent: expect.any(Number), trips: expect.any(Number) };

describe('results', () => {
  test('profile --json has the shape of the contract, and warns of skipped rows apart from it', async () => {
    const { code, out, err } = await switchgear(
      'profile',
      scratchFile('calls.csv', `${csvOf(CALLS)}rubbish\n`),
      '--json',
    );
    expect([code, err]).toEqual([0, expect.stringContaining('warning: skipped 1 unreadable row')]);
    const incident = {
      start: expect.stringMatching(/^2025-03-14T09:01:00/),
      end: expect.stringMatching(/^2025-03-14T09:01:20/),
    };
    const latencyMs = { p50: expect.closeTo(40, -1), p99: expect.closeTo(60, -1) };
    expect(JSON.parse(out)).toMatchObject({
      dependencies: [
        { name: 'stock', calls: CALLS.length, failures: FAILURES, ignored: 0, latencyMs, incidents: [incident] },
      ],
      skipped: 1,
    });
  });

  test('tune writes a file that the library, the schema and replay all take, with the settings it printed', async () => {
    const out = join(scratchFolder(), 'new');
    const file = join(out, 'switchgear.yaml');
    const [{ settings, replay }] = (await json('tune', log(), '--out', out)).dependencies;
    expect(replay).toMatchObject({
      recommended: RESULT,
      defaults: RESULT,
      noBreaker: { goodCallsLost: 0, doomedCallsSent: FAILURES, trips: 0 },
    });

    const config = loadConfig(file);
    expect(dependency('stock', config.options('stock')).settings).toEqual(settings);
    expect(httpDependency('stock', config.httpOptions('stock', { origin: 'http://127.0.0.1' })).settings).toEqual(
      settings,
    );
    const text = readFileSync(file, 'utf8');
    expect(new Ajv().validate(JSON.parse(readFileSync('switchgear.schema.json', 'utf8')), parse(text))).toBe(true);
    const values = text.match(/^ +\w+: \S+$/gm);
    expect(text.match(/^ +# (?:measured|stated|assumed): .+\n +\w+: \S+$/gm)).toHaveLength(values.length);

    expect((await json('replay', log(), '--config', file)).dependencies[0].replay.current).toEqual(replay.recommended);
    expect((await json('tune', log(), '--current', file)).dependencies[0].replay.current).toEqual(replay.recommended);
  });

  test('tune prints each setting with its reason, and the comparison', async () => {
    const { out } = await switchgear('tune', log(), '--caller-timeout', '1s');
    expect(out).toMatch(/timeout.total +900ms +stated +a tenth below the caller's 1 s/);
    expect(out).toMatch(
      new RegExp(`recommended .*\\n +defaults .*\\n +no breaker +0 +0 +0 +${FAILURES} +${FAILURES}\\n`),
    );
  });

  test('tune with no log writes settings that fit the stated facts, and calls nothing measured', async () => {
    const out = scratchFolder();
    const facts = [
      '--name',
      'pay',
      '--p99',
      '300ms',
      '--rate',
      '400',
      '--instances',
      '4',
      '--recovery',
      '45s',
      '--breaker',
      'fixed',
    ];
    const [tuned] = (await json('tune', ...facts, '--out', out)).dependencies;
    expect(tuned).toMatchObject({
      calls: 0,
      callsPerSecond: { typical: 100 },
      settings: { timeout: { read: 900 }, bulkhead: { max: 60 }, breaker: { cooldown: { jitter: 0.1 } } },
      replay: { recommended: RESULT, defaults: RESULT, noBreaker: RESULT },
      replayedOn: 'injected faults',
    });
    expect(tuned.settings.breaker.cooldown.initial / 45_000).toBeCloseTo(1.04, 1);
    expect(Object.values(tuned.reasons).filter(({ basis }) => basis === 'measured')).toEqual([]);
    expect(loadConfig(join(out, 'switchgear.yaml')).dependencies.pay).toMatchObject(tuned.settings);
  });

  test.each([
    ['1ms', '1000000', '0'],
    ['1h', '0.001', '70%'],
  ])('tune with no log copes with a p99 of %s at %s calls/s', async (p99, rate, errors) => {
    const [{ settings }] = (await json('tune', '--name', 'a', '--p99', p99, '--rate', rate, '--error-rate', errors))
      .dependencies;
    expect(dependency('a', settings).settings).toEqual(settings);
  });

  test('tune with no log still prints a comparison where most calls fail', async () => {
    const { code, out } = await switchgear(
      'tune',
      '--name',
      'a',
      '--p99',
      '1h',
      '--rate',
      '0.001',
      '--error-rate',
      '70%',
      '--verbose',
    );
    expect([code, out]).toEqual([0, expect.stringMatching(/the stated\s+traffic\s+alone.*no breaker/s)]);
  });

  test('--instances and --sample-rate change the rates and replays, and not the counts', async () => {
    const config = scratchFile('a.yaml', 'dependencies: {stock: {timeout: {total: 1s}}}');
    const flags = ['--config', config, '--instances', '2', '--sample-rate', '10%'];
    const [{ calls, callsPerSecond, replay }] = (await json('replay', log(), ...flags)).dependencies;
    expect([calls, callsPerSecond.typical / 100, replay.noBreaker.doomedCallsSent / FAILURES]).toEqual([
      CALLS.length,
      expect.closeTo(1, 1),
      expect.closeTo(5, 0),
    ]);
    expect((await switchgear('replay', log(), ...flags)).out).toContain('10% of the calls of 2 instances');
  });

  test('the checklist passes what tune recommends, and names the faults of the current settings', async () => {
    const current = scratchFile('a.yaml', 'dependencies: {stock: {timeout: {total: 5s}, breaker: {minCalls: 2}}}');
    const flags = ['tune', log(), '--current', current, '--caller-timeout', '3s', '--probe-early'];
    const [{ checklist }] = (await json(...flags)).dependencies;
    const failed = (checks) => checks.filter(({ result }) => result === 'fail').map(({ rule }) => rule);
    expect([failed(checklist.recommended), failed(checklist.current)]).toEqual([[], ['min-calls', 'no-timeout']]);
    expect((await switchgear(...flags)).out).toContain(
      'The current settings fail min-calls: it can open after only 2 calls.',
    );
  });

  test('the checklist passes no rule that lacks its evidence', async () => {
    const unchecked = async (...args) =>
      (
        await json('tune', ...args, '--breaker', 'fixed', '--caller-timeout', '3s')
      ).dependencies[0].checklist.recommended
        .filter(({ result }) => result === 'not checked')
        .map(({ rule }) => rule);
    const stated = await unchecked('--name', 'pay', '--p99', '300ms', '--rate', '1');
    expect(stated).toEqual(['failure-rate', 'wait-too-short', 'same-timeout', 'shared-guard']);

    const out = scratchFolder();
    const args = [log(), '--recovery', '30s', '--out', out];
    expect(await unchecked(...args)).toEqual(['same-timeout', 'shared-guard']);
    for (const file of ['stock.guard.ts', 'switchgear-alerts.yaml']) writeFileSync(join(out, file), '');
    expect(await unchecked(...args)).toEqual(['client-errors-counted', 'no-fallback', 'shared-guard', 'no-alert']);
  });

  test('progress only ever grows, and its bar is gone before the results are printed', async () => {
    const events = [];
    const progressBar = () => ({
      show: (label, share) => events.push([label, share]),
      clear: () => events.push(['clear']),
    });
    await main(['tune', log(), shortLog('tax')], { out: () => events.push(['out']), err: () => {}, progressBar });
    const shares = events.filter(([label]) => label === 'stock' || label === 'tax').map(([, share]) => share);
    expect(shares).toEqual(shares.toSorted((a, b) => a - b));
    expect([shares[0], shares.at(-1), ...events.slice(-2)]).toEqual([0, expect.closeTo(1, 1), ['clear'], ['out']]);
  });

  test.each(['a: b # c', '__proto__', '<<', 'no', 'null', '007', '../x', 'two\nlines', '\x1b[2J\u009b"\'', '支払い'])(
    'the name %j stays text in the file and on the terminal',
    async (name) => {
      const out = scratchFolder();
      const printed = await switchgear('tune', shortLog(`"${name.replaceAll('"', '""')}"`), '--out', out);
      expect(Object.keys(loadConfig(join(out, 'switchgear.yaml')).dependencies)).toEqual([name]);
      const { out: asJson } = await switchgear('profile', shortLog(`"${name.replaceAll('"', '""')}"`), '--json');
      expect([JSON.parse(asJson).dependencies[0].name, /[^\P{Cc}\n]/u.test(asJson)]).toEqual([name, false]);
      expect(printed.out.split('\n')[0]).toMatch(/^\P{Cc}+: review - \P{Cc}+$/u);
      expect(readFileSync(join(out, 'switchgear.yaml'), 'utf8').replaceAll('\n', '')).not.toMatch(/\p{Cc}/u);
    },
  );
});

describe('tune --out', () => {
  async function written() {
    const out = scratchFolder();
    await json('tune', shortLog(), '--out', out);
    return { out, file: join(out, 'switchgear.yaml') };
  }

  test('replaces its own file, also once Git has changed the line ends', async () => {
    const { out, file } = await written();
    writeFileSync(file, readFileSync(file, 'utf8').replaceAll('\n', '\r\n'));
    await json('tune', shortLog(), '--out', out, '--caller-timeout', '500ms');
    expect([loadConfig(file).dependencies.stock.timeout.total, readdirSync(out)]).toEqual([
      450,
      ['report.html', 'stock.breaker.test.mts', 'stock.guard.ts', 'switchgear-alerts.yaml', 'switchgear.yaml'],
    ]);
    expect(readFileSync(join(out, 'stock.breaker.test.mts'), 'utf8')).toContain('total: 450');
  });

  test("keeps the current file's origin and recording, and the replaced file's permissions", async () => {
    const kept = { origin: 'https://stock.internal', record: { path: 'calls.jsonl', maxBytes: 50_000 } };
    const file = scratchFile(
      'switchgear.yaml',
      JSON.stringify({ dependencies: { stock: { ...kept, timeout: { total: 1 } } } }),
    );
    chmodSync(file, 0o600);
    const { mode } = statSync(file);
    await json('tune', shortLog(), '--current', file, '--out', join(file, '..'), '--force');
    expect([loadConfig(file).dependencies.stock, statSync(file).mode]).toMatchObject([kept, mode]);
  });

  test('keeps that origin and recording when it later replaces its own file', async () => {
    const kept = { origin: 'https://stock.internal', record: 'calls.jsonl' };
    const current = scratchFile(
      'a.yaml',
      JSON.stringify({ dependencies: { stock: { ...kept, timeout: { total: 1 } } } }),
    );
    const out = scratchFolder();
    await json('tune', shortLog(), '--current', current, '--out', out);
    await json('tune', shortLog(), '--out', out);
    expect(loadConfig(join(out, 'switchgear.yaml')).dependencies.stock).toMatchObject(kept);
  });

  test.each(['switchgear-alerts.yaml', 'stock.breaker.test.mts', 'report.html'])(
    'keeps an edited %s, and says so',
    async (name) => {
      const { out, file } = await written();
      appendFileSync(join(out, name), 'mine');
      const { code, err } = await switchgear('tune', shortLog(), '--out', out, '--caller-timeout', '500ms');
      expect([code, loadConfig(file).dependencies.stock.timeout.total]).toEqual([0, 450]);
      expect(err).toMatch(new RegExp(`Kept +${name} +it has been edited`));
      expect(readFileSync(join(out, name), 'utf8')).toMatch(/mine$/);
      await json('tune', shortLog(), '--out', out, '--force');
      expect(readFileSync(join(out, name), 'utf8')).not.toMatch(/mine$/);
    },
  );

  test('replaces the fallback only for a new --fallback, and never once it has been edited', async () => {
    const { out } = await written();
    const module = join(out, 'stock.guard.ts');
    const after = (...flags) =>
      json('tune', shortLog(), '--out', out, ...flags).then(() => readFileSync(module, 'utf8'));
    expect(await after('--fallback', 'queue')).toContain('queue({');
    expect(await after('--force')).toContain('queue({');
    appendFileSync(module, 'mine');
    expect(await after('--fallback', 'queue', '--force')).toMatch(/mine$/);
    await expect(after('--fallback', 'stale', '--force')).rejects.toThrow(
      /your code.*--fallback queue, so nothing was written/,
    );
    expect(readFileSync(module, 'utf8')).toMatch(/mine$/);
  });

  test('gives each dependency the fallback and client that are named for it', async () => {
    const out = scratchFolder();
    const flags = ['--fallback', 'pay=queue', '--fallback', 'none', '--client', 'stock=other'];
    await json('tune', shortLog(), shortLog('pay'), '--out', out, ...flags);
    expect(readFileSync(join(out, 'pay.guard.ts'), 'utf8')).toMatch(/httpDependency.*queue\(\{/s);
    expect(readFileSync(join(out, 'stock.guard.ts'), 'utf8')).toMatch(/= dependency\(.*No fallback/s);
  });

  test('gives each dependency files of its own, inside the folder, whatever its name', async () => {
    const names = ['../up', '/up', 'GET /up', 'nul', '日本', '中国', `${'x'.repeat(300)}a`, `${'x'.repeat(300)}b`];
    const out = scratchFolder();
    await json('tune', ...names.map((name) => shortLog(name)), '--out', out);
    const modules = readdirSync(out).filter((name) => name.endsWith('.guard.ts'));
    expect(modules).toEqual(names.map(() => expect.stringMatching(/^[a-z-]{1,40}-[\da-f]{8}\.guard\.ts$/)));
  });
});

test.each([
  [() => [], 'Usage: switchgear'],
  [() => ['tunes'], "unknown command 'tunes'"],
  [() => ['profile'], 'give a log, or --prometheus URL'],
  [() => ['tune'], 'with neither at hand, all of: --name'],
  [() => ['tune', '--name', 'a', '--rate', '5'], '--p99 300ms'],
  [() => ['tune', '--name', 'a', '--p99', '1s', '--rate', '0'], 'Give a number from 0.001'],
  [() => ['tune', '--name', 'a', '--p99', '1s', '--rate', '1', '--sample-rate', '1%'], 'is about a log'],
  [() => ['tune', shortLog(), '--profile', 'prod'], '--profile goes with --current'],
  [() => ['tune', shortLog(), '--p99', '1s'], 'stand in for a log'],
  [() => ['tune', shortLog(), '--sample-rate', '10'], 'such as 0.1 or 10%'],
  [() => ['tune', shortLog(), '--instances', '0'], 'a whole number from 1 up'],
  [() => ['tune', shortLog(), '--good-call-weight', 'high'], 'Give a number from 0.01 to 100'],
  [() => ['profile', log(), '--sample-rate', '0.01%'], 'give a shorter period'],
  [() => ['tune', shortLog(), '--recover', '5s'], 'Did you mean --recovery?'],
  [() => ['tune', shortLog(), '--recovery', '45'], 'Give a duration above zero with its unit'],
  [() => ['tune', shortLog(), '--duration-unit', 'days'], 'Allowed choices are s, ms, us, ns'],
  [() => ['tune', shortLog(), '--out', '--json'], 'Give it a value'],
  [() => ['tune', shortLog(), '--out', shortLog()], "can't be written"],
  [() => ['tune', shortLog(), '--dependency', 'tax'], "'tax' is not in the log, which has 'stock'"],
  [() => ['tune', scratchFile('a.csv', '')], 'a.csv: the file is empty'],
  [
    () => ['profile', scratchFile('a.png', Buffer.from([0x89, 0x50, 0x4e, 0x47, 0, 1]))],
    'no log that Switchgear knows',
  ],
  [
    () => ['tune', shortLog(), '--client', 'feign'],
    "--client 'feign' is not for --target switchgear, which has http, other",
  ],
  [
    () => ['tune', shortLog(), '--target', 'resilience4j', '--fallback', 'reconcile'],
    'is not for --target resilience4j',
  ],
  [() => ['tune', shortLog(), '--target', 'resilience4j', '--breaker', 'auto'], "can't tune itself"],
  [() => ['replay', shortLog(), '--config', 'a.yaml', '--caller-timeout', '1s'], 'goes with --check'],
  [() => ['tune', shortLog(), '--java-package', 'com.shop'], 'goes with --target resilience4j'],
  [() => ['tune', shortLog(), '--target', 'resilience4j', '--java-package', '../x'], 'such as com.example.shop'],
  [() => ['tune', shortLog(), '--out', scratchFolder(), '--fallback', 'tax=queue'], "'tax' is not among 'stock'"],
  [() => ['tune', shortLog(), '--fallback', 'cache'], 'Allowed choices are stale'],
  [() => ['outbox', 'list', 'mysql://user:secret@db/shop'], "a SQLite file's path, or a postgres:// URL"],
  [() => ['replay', shortLog()], "'--config <config>' not specified"],
  [() => ['replay', shortLog(), '--config', shortLog()], 'no Switchgear configuration'],
  [
    () => ['replay', shortLog(), '--config', scratchFile('a.yaml', 'dependencies: {a: {timeout: {total: 1}}}')],
    'no dependency matches',
  ],
  [() => ['demo', '--out', join(scratchFile('calls.jsonl', 'mine'), '..')], 'it is already there'],
])('bad usage or input gets a message and exit 2: %#, $1', async (args, message) => {
  expect(await switchgear(...args())).toEqual({ code: 2, out: '', err: expect.stringContaining(message) });
});

test('a log of a few calls says so before its figures, and a longer one does not', async () => {
  const logOf = (calls) =>
    scratchFile(
      'calls.csv',
      `timestamp,dependency,duration_ms,status\n${Array.from({ length: calls }, (_, i) => `${1.7e12 + i * 100},a,5,200\n`).join('')}`,
    );
  const [few, many] = await Promise.all([10, 1000].map((calls) => switchgear('profile', logOf(calls))));
  expect([few.out.split('\n')[1], many.out]).toEqual([
    expect.stringContaining('too few calls'),
    expect.not.stringContaining('too few calls'),
  ]);
});
