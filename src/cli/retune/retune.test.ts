import { appendFileSync, chmodSync, existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse, parseDocument } from 'yaml';
import { json, switchgear } from '../../../test/support/command.ts';
import { scratchFile, scratchFolder } from '../../../test/support/scratch.ts';
import { csvOf, workload } from '../../../test/support/workload.ts';
import { loadConfig } from '../../config/load.ts';

const log = (durationMs = 40, name = 'stock') =>
  scratchFile(
    'calls.csv',
    csvOf(
      workload({ seconds: 15 }).map((call) => ({ ...call, durationMs })),
      name,
    ),
  );
const read = (file) => readFileSync(file, 'utf8');
const optionsIn = (file, name = 'stock') => parse(read(file), { merge: true }).dependencies[name];
const edit = (file, from, to) => {
  expect(read(file)).toMatch(from);
  writeFileSync(file, read(file).replace(from, to));
};
const own = (text) => scratchFile('switchgear.yaml', text);
/** Tunes into a file's folder, on calls that are slow enough to change the timeouts. */
const again = async (file, ...flags) =>
  (await json('tune', log(900), '--out', dirname(file), ...flags)).dependencies[0];
async function tuned(...flags) {
  const out = scratchFolder();
  await json('tune', log(), '--out', out, ...flags);
  return join(out, 'switchgear.yaml');
}
const FIXED = ['--breaker', 'fixed'];

describe('a file that tune wrote', () => {
  test.each([[[]], [FIXED]])('settles when it is tuned %j on the same log again', async (flags) => {
    const file = await tuned(...flags);
    const first = parse(read(file));
    await json('tune', log(), '--out', dirname(file), ...flags);
    const second = read(file);
    const [{ changes }] = (await json('tune', log(), '--out', dirname(file), ...flags)).dependencies;
    expect([parse(second), read(file), changes]).toEqual([first, second, []]);
  });

  test('takes the new values, and shows old against new', async () => {
    const file = await tuned();
    const before = loadConfig(file).dependencies.stock.timeout.read;
    const { changes, settings } = await again(file);
    expect(loadConfig(file).dependencies.stock).toEqual(settings);
    expect(changes).toContainEqual({
      path: 'timeout.read',
      from: before,
      to: settings.timeout.read,
      reason: expect.objectContaining({ basis: 'measured' }),
    });
    expect(read(file).match(/# Replayed on/g)).toHaveLength(1);
    const { out } = await switchgear('tune', log(3000), '--out', dirname(file));
    expect(out).toMatch(/What changes\n.*timeout\.read +[\d.]+s -> [\d.]+s +measured/s);
  });

  test('keeps an edited value week after week, scores it, and says what the advice is', async () => {
    const file = await tuned();
    edit(file, /total: .+/, 'total: 850ms');
    for (let week = 0; week < 2; week++) {
      const { kept, replay, calls } = await again(file);
      expect(kept).toEqual([
        expect.objectContaining({ path: 'timeout.total', value: '850ms', advice: expect.any(String) }),
      ]);
      expect([optionsIn(file).timeout.total, replay.recommended.goodCallsLost]).toEqual(['850ms', calls]);
    }
    expect((await switchgear('tune', log(900), '--out', dirname(file))).out).toMatch(/stays 850ms .*the advice is/);
    expect(read(file)).toMatch(/# stated: your own value; the advice is \S+\n +total: 850ms/);
    await again(file, '--force');
    expect(loadConfig(file).dependencies.stock.timeout.total).toBeGreaterThan(900);
  });

  test.each([
    ['beside it', /(read: .+)/, '$1 # pinned'],
    ['at the end of a remark', /(read: .+)/, '$1 # the SLA, so pinned'],
    ['above it', /( +)(read: .+)/, '$1# pinned: see the SLA\n$1$2'],
    ['on its group', 'timeout:', 'timeout: # pinned'],
    ['on its dependency', 'stock:', 'stock: # pinned'],
  ])('keeps a value with a pin %s, even with --force, until the pin is gone', async (_, from, to) => {
    const file = await tuned();
    const before = optionsIn(file).timeout.read;
    edit(file, from, to);
    await again(file);
    await again(file, '--force');
    expect(optionsIn(file).timeout.read).toBe(before);
    edit(file, /pinned(: see the SLA)?$/m, 'free');
    await again(file);
    expect(optionsIn(file).timeout.read).not.toBe(before);
  });

  test('keeps every comment, also those of values that go', async () => {
    const file = await tuned(...FIXED);
    const comments = ['head', 'above stock', 'beside timeout', 'beside read', 'above probes', 'beside probes', 'foot'];
    edit(file, /^/, '# head\n');
    edit(file, /^ {2}stock:/m, '  # above stock\n  stock:');
    edit(file, 'timeout:', 'timeout: # beside timeout');
    edit(file, /(read: .+)/, '$1 # beside read');
    edit(file, /( +)(probes: .+)/, '$1# above probes\n$1$2 # beside probes');
    edit(file, /(# assumed: ample.*)/, '$1, as we measured');
    appendFileSync(file, '# foot\n');
    for (const flags of [FIXED, ['--breaker', 'auto'], ['--force']]) {
      await again(file, ...flags);
      const text = read(file);
      expect(comments.filter((comment) => text.split(`# ${comment}\n`).length !== 2)).toEqual([]);
      expect(text).toMatch(/timeout: # beside timeout\n.*as we measured\n.*read: \S+ # beside read\n/s);
      if (flags[1] === 'auto') expect(loadConfig(file).dependencies.stock.breaker).toEqual({ mode: 'auto' });
    }
  });

  test('stays self-tuning once the user has taken the numbers out', async () => {
    const file = await tuned(...FIXED);
    const document = parseDocument(read(file));
    document.deleteIn(['dependencies', 'stock', 'breaker']);
    writeFileSync(file, String(document));
    for (let week = 0; week < 2; week++) {
      const { settings } = await again(file);
      expect([settings.breaker, loadConfig(file).dependencies.stock]).toEqual([{ mode: 'auto' }, settings]);
    }
    expect((await switchgear('tune', log(), '--out', dirname(file), ...FIXED)).err).toMatch(
      /doesn't go with your breaker/,
    );
  });

  test('stays fixed for a number that the user edited', async () => {
    const file = await tuned(...FIXED);
    edit(file, /minCalls: \d+/, 'minCalls: 77');
    edit(file, /(?:calls|time): .+/, 'time: 45s');
    const { settings } = await again(file);
    expect(settings.breaker).toMatchObject({ minCalls: 77, window: { time: 45_000 } });
    expect(loadConfig(file).dependencies.stock).toEqual(settings);
  });

  test("keeps the dependencies that the log lacks, with their alerts and their code's choices", async () => {
    const file = await tuned('--fallback', 'queue');
    const block = read(file).split('\n\n')[0];
    await json('tune', log(40, 'tax'), '--out', dirname(file));
    expect([read(file).startsWith(block), Object.keys(loadConfig(file).dependencies)]).toEqual([
      true,
      ['stock', 'tax'],
    ]);
    expect(read(join(dirname(file), 'switchgear-alerts.yaml'))).toContain('tax|stock');
    expect(await again(file)).toMatchObject({ kept: [], fallback: { kind: 'queue' } });
  });

  test.each([[[]], [['--force']]])('is not tightened by a quiet week %j', async (flags) => {
    const file = await tuned(...FIXED);
    const { settings } = await again(file, ...FIXED);
    await json('tune', log(), '--out', dirname(file), ...FIXED, ...flags);
    expect(loadConfig(file).dependencies.stock).toMatchObject({
      timeout: settings.timeout,
      bulkhead: settings.bulkhead,
    });
  });

  test('stays fixed through a quiet week, until --force', async () => {
    const file = await tuned(...FIXED);
    for (const flags of [
      ['--current', file],
      ['--out', dirname(file)],
    ])
      expect((await json('tune', log(), ...flags)).dependencies[0].changes).toEqual([]);
    expect((await again(file, '--force')).settings.breaker.mode).toBe('auto');
  });

  test('keeps its line ends', async () => {
    const file = await tuned();
    writeFileSync(file, read(file).replaceAll('\n', '\r\n'));
    expect([(await again(file)).kept, read(file)]).toEqual([[], expect.not.stringMatching(/[^\r]\n/)]);
  });

  test('carries its edits and comments into a new folder as --current, and is itself left alone', async () => {
    const file = await tuned();
    edit(file, /total: .+/, 'total: 77s # ours');
    const [before, out] = [read(file), scratchFolder()];
    await json('tune', log(900), '--current', file, '--out', out);
    expect([read(file), read(join(out, 'switchgear.yaml'))]).toEqual([before, expect.stringContaining('77s # ours')]);
  });
});

describe("a file of the user's own", () => {
  const SECRETS = `# ours
dependencies:
    stock:
        baseUrl: https://stock.internal/v2
        proxy: http://me:hunter2@proxy.internal:3128
        headers: { authorization: 'Bearer s3cret' } # rotated in May
        timeout: { read: 10s, total: 30s } # loose
        retry: {}
        operations:
            report.pdf: { timeout: { total: 5m } }
`;

  test('keeps its values without --force, and all but the tuned ones with it', async () => {
    const file = own(SECRETS);
    const { timeout, ...others } = optionsIn(file);
    await again(file);
    expect(optionsIn(file)).toMatchObject({ timeout, ...others });
    const { settings } = await again(file, '--force');
    expect(optionsIn(file)).toMatchObject(others);
    expect(optionsIn(file).timeout.total).not.toBe('30s');
    expect(loadConfig(file).dependencies.stock).toMatchObject(settings);
    expect(read(file)).toMatch(
      /^# ours\n.*^ {8}headers: { authorization: 'Bearer s3cret' } # rotated in May\n.*# loose/ms,
    );
  });

  test('has no secret shown, and its copy is as private as itself', async () => {
    const [file, out] = [own(SECRETS), scratchFolder()];
    chmodSync(file, 0o600);
    const said = [];
    for (const flag of ['--json', '--verbose'])
      said.push(await switchgear('tune', log(), '--current', file, '--out', out, flag));
    const copy = join(out, 'switchgear.yaml');
    const others = ['report.html', 'stock.breaker.test.mts', 'stock.guard.ts'].map((name) => read(join(out, name)));
    expect(JSON.stringify([said, others])).not.toMatch(/s3cret|hunter2/);
    expect([read(copy), statSync(copy).mode & 0o777]).toEqual([expect.stringMatching(/hunter2.*s3cret/s), 0o600]);
  });

  test.each([
    [
      'an anchor that another uses',
      '  stock: &all\n    timeout: &t { total: &s 30s }\n  tax: *all\n  vat: { timeout: *t }\n',
    ],
    ['an alias', '  tax: { timeout: &t { total: 30s } }\n  vat: { timeout: *t }\n  stock:\n    timeout: *t # shared\n'],
    ['a merge key', '  tax: &all\n    timeout: { total: 30s }\n  vat: *all\n  stock:\n    <<: *all\n'],
    [
      'merged numbers',
      '  tax: &all\n    timeout: { total: 30s }\n    breaker: { probes: 7 }\n  vat: *all\n  stock:\n    <<: *all\n',
    ],
    [
      'empty groups',
      '  tax: &a { timeout: { total: 30s } }\n  vat: *a\n  stock:\n    timeout: { total: 30s }\n    breaker:\n    bulkhead: {}\n',
    ],
  ])('with %s changes only for the dependency that was tuned', async (_, body) => {
    const file = own(`dependencies:\n${body}`);
    const { tax, vat } = loadConfig(file).dependencies;
    const { settings } = await again(file, '--force', '--breaker', 'auto');
    expect({ ...loadConfig(file).dependencies }).toEqual({ tax, vat, stock: settings });
  });

  test('is left alone if it is invalid', async () => {
    const text = 'dependencies:\n  stock: { timeout: { total: soon } }\n';
    const file = own(text);
    const { code, err } = await switchgear('tune', log(), '--out', dirname(file));
    expect([code, err, read(file)]).toEqual([2, expect.stringMatching(/yaml:2: .*--force/), text]);
  });
});

describe("the first release's file", () => {
  const released = () => own(read('test/fixtures/tuned-1.yaml'));

  test('is tuned again if only untuned options were added, and loses its old reasons', async () => {
    const file = released();
    edit(file, '    timeout:', '    shadow: true\n    timeout:');
    const { kept, settings } = await again(file);
    expect([kept, settings.shadow, loadConfig(file).dependencies.stock]).toEqual([[], true, settings]);
    expect(read(file)).not.toMatch(/97\.7 ms|only while it matches/);
  });

  test("keeps all its values if it was edited, since it doesn't say which, until --force", async () => {
    const file = released();
    edit(file, 'probes: 3', 'probes: 4 # ours');
    const before = optionsIn(file);
    await again(file);
    expect(optionsIn(file)).toMatchObject(before);
    await again(file, '--force');
    expect(optionsIn(file).timeout.read).not.toBe(before.timeout.read);
    expect(read(file)).toContain('# ours');
    expect(read(file)).not.toContain('97.7 ms');
  });
});

describe('for Resilience4j', () => {
  const TARGET = ['--target', 'resilience4j'];
  const SERVICE =
    'server:\n  port: 80 # ours\nresilience4j:\n  circuitbreaker:\n    instances:\n      stock:\n        slidingWindowSize: 5\n';

  test('the application.yml that tune wrote keeps edits, additions and other dependencies', async () => {
    const file = join(dirname(await tuned(...TARGET)), 'application.yml');
    edit(file, /failureRateThreshold: \d+/, 'failureRateThreshold: 65');
    edit(file, /( +)(readTimeout: .+)/, '$1$2\n$1url: https://stock.internal # ours');
    const before = parse(read(file)).clients.stock;
    await json('tune', log(40, 'tax'), '--out', dirname(file), ...TARGET);
    expect(read(join(dirname(file), 'resilience4j-alerts.yaml'))).toContain('tax|stock');
    const { resilience4j: values } = await again(file, ...TARGET);
    const { resilience4j, clients } = parse(read(file));
    expect([values.failureRateThreshold, resilience4j.circuitbreaker.instances.stock.failureRateThreshold]).toEqual([
      65, 65,
    ]);
    expect([Object.keys(clients), clients.stock.url]).toEqual([['stock', 'tax'], before.url]);
    expect(clients.stock.readTimeout).not.toBe(before.readTimeout);
  });

  test("a value that is pinned in a service's own file is scored as it is, and is no change", async () => {
    const file = scratchFile('application.yml', `${SERVICE}        failure-rate-threshold: 65 # pinned\n`);
    const { out } = await switchgear('tune', log(), '--current', file, ...TARGET);
    expect(out).toMatch(/failureRateThreshold +stays 65 +pinned +the advice is/);
    expect(out).not.toMatch(/65 ->|^[-+].*failure-?rate/im);
  });

  test('a placeholder is called one, and a pin that fails lint is to be reviewed', async () => {
    const held = `        failureRateThreshold: \${RATE:65}\n        minimumNumberOfCalls: 3 # pinned\n`;
    const flags = ['tune', log(), '--current', scratchFile('application.yml', SERVICE + held)];
    const { out } = await switchgear(...flags);
    expect(out).toMatch(/failureRateThreshold +stays 65 +placeholder +the advice is \d+$/m);
    expect((await json(...flags)).dependencies[0].verdict).toEqual({
      kind: 'review',
      text: expect.stringContaining('min-calls'),
    });
  });

  test("a service's secret is not in the terminal, the JSON or the report, and its patch is as private as its file", async () => {
    const file = scratchFile('application.yml', `${SERVICE}db.password: hunter2\n`);
    chmodSync(file, 0o600);
    const [flags, out] = [['tune', log(), '--current', file], scratchFolder()];
    const shown = [await switchgear(...flags), await json(...flags, '--out', out), read(join(out, 'report.html'))];
    expect(JSON.stringify(shown)).not.toContain('hunter2');
    expect(statSync(join(out, 'switchgear.patch')).mode & 0o777).toBe(0o600);
  });

  test("a service's own file gets a patch in the JSON, on the terminal or in the folder, and is not touched", async () => {
    const file = scratchFile('application.yml', SERVICE);
    const flags = ['tune', log(), '--current', file, ...TARGET];
    const { patch } = await json(...flags);
    expect(patch.diff).toContain('-        slidingWindowSize: 5\n');
    expect(`${(await switchgear(...flags)).out}\n`.endsWith(`\n${patch.diff}`)).toBe(true);
    expect(existsSync(join(dirname(file), 'switchgear.patch'))).toBe(false);
    await json(...flags, '--out', dirname(file));
    expect([read(join(dirname(file), 'switchgear.patch')), read(file)]).toEqual([patch.diff, SERVICE]);
  });
});
