import { writeFileSync } from 'node:fs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { BOTH_MODES, fail, never, onDefaults, watch } from '../../test/support/calls.ts';
import { scratchFile } from '../../test/support/scratch.ts';
import { loadConfig } from '../config/load.ts';
import { httpDependency } from '../http/index.ts';
import { dependency } from '../index.ts';
import { faultyUpstream } from '../testing/index.ts';
import { GUARD } from './guard/guard.ts';

const timeoutOf = ({ timeout }) => timeout;
const named = (dep, operation) => dep.call(timeoutOf, { operation });
const LONG = { timeout: { total: '30s' } };

describe.each(BOTH_MODES)('in %s mode', (_, mode) => {
  it.each([50, 30_000])(
    "an operation times out at its own %i ms, and other calls at the dependency's",
    async (total) => {
      const { dep, clock } = onDefaults(mode);
      const own = watch(dep.operation('own', never, { timeout: { total } })());
      const other = watch(dep.call(never));
      await clock.advance(total - 1);
      expect(own.settled).toBe(false);
      await clock.advance(1);
      expect(own.error).toMatchObject({ code: 'TIMEOUT', phase: 'total' });
      await clock.advance('1s');
      expect(other.error).toMatchObject({ message: expect.stringContaining('after 1s') });
    },
  );
});

it.each([
  [{ total: 30_000 }, { connect: 100, read: 30_000, total: 30_000 }],
  [
    { total: 30_000, read: 900 },
    { connect: 100, read: 900, total: 30_000 },
  ],
  [{ total: 700 }, { connect: 100, read: 400, total: 700 }],
  [{ read: 5000 }, { connect: 100, read: 5000, total: 5000 }],
  [
    { connect: 20, total: undefined },
    { connect: 20, read: 400, total: 1000 },
  ],
  [{}, { connect: 100, read: 400, total: 1000 }],
])("%j is completed with the dependency's timeouts to %j", async (timeout, expected) => {
  const { dep } = onDefaults({ timeout: { connect: 100, read: 400, total: 1000 } });
  expect(await dep.operation('report', timeoutOf, { timeout })()).toEqual(expected);
});

it('the option outranks the code member by member, and both follow configure()', async () => {
  const { dep } = onDefaults({ operations: { report: { timeout: { total: '1m' } } } });
  const report = dep.operation('report', timeoutOf, { timeout: { read: '5s', total: '30s' } });
  expect(await report()).toEqual({ read: 5000, total: 60_000 });
  dep.configure({ operations: { report: { timeout: { read: '2s' } }, other: LONG }, timeout: { connect: 7 } });
  expect(await report()).toEqual({ connect: 7, read: 2000, total: 60_000 });
  expect(dep[GUARD].timeoutOf('report')).toEqual(await report());
  expect(dep[GUARD].longestTotalMs).toBe(60_000);
  dep.configure({ operations: { report: undefined } });
  expect(await report()).toEqual({ connect: 7, read: 5000, total: 30_000 });
  expect(dep.settings.operations).toEqual({ other: { timeout: { total: 30_000 } } });
});

it('two operations of one name each keep their own timeouts, however many names there are', async () => {
  const { dep } = onDefaults();
  const make = (name, total) => dep.operation(name, ({ timeout }) => timeout.total, { timeout: { total } });
  const operations = [make('a', 5), make('a', 6), ...Array.from({ length: 200 }, (_, i) => make(`n${i}`, 7))];
  expect(await Promise.all([operations[0](), operations[1](), operations.at(-1)()])).toEqual([5, 6, 7]);
});

it.each(['__proto__', 'constructor', 'a.b', 'timeout', 'retry', ''])('an operation may be named %j', async (name) => {
  const { dep } = onDefaults({ operations: { [name]: LONG } });
  dep.configure({ operations: { [name]: { timeout: { read: 5 } } } });
  expect(await named(dependency('copy', dep.settings), name)).toEqual({ read: 5, total: 30_000 });
  expect(await named(dep, 'toString')).toEqual({ total: 1000 });
});

it('a reload adds, changes and removes timeouts, and leaves those that only configure() gave', async () => {
  const yaml = (operations) => `dependencies:\n  db:\n    timeout: { total: 1s }\n    operations: ${operations}\n`;
  const path = scratchFile('switchgear.yaml', yaml(''));
  const config = loadConfig(path);
  const dep = dependency('db', config.options('db'));
  const watcher = config.watch([dep]);
  onTestFinished(() => watcher.close());
  dep.configure({ operations: { mine: LONG } });
  for (const [operations, total] of [
    ['{ __proto__: { timeout: { total: 5s } } }', 5000],
    ['{ __proto__: { timeout: { total: 9s } } }', 9000],
    ['{ __proto__: { timeout: } }', 1000],
    ['{ __proto__: { timeout: { total: 2s } } }', 2000],
    ['', 1000],
  ]) {
    writeFileSync(path, yaml(operations));
    watcher.reload();
    expect([await named(dep, '__proto__'), await named(dep, 'mine')]).toEqual([{ total }, { total: 30_000 }]);
  }
});

it('a bad timeout is a ConfigError that names it', () => {
  expect(() => onDefaults().dep.operation('report', fail, { timeout: '30s' })).toThrow(
    "inventory: report: timeout is '30s'; give options such as { total: '30s' }",
  );
  expect(() => onDefaults({ operations: { report: { total: '30s' } } })).toThrow(
    'inventory: operations.report.total is not an option; put it under timeout',
  );
  expect(() => onDefaults({ operations: ['report'] })).toThrow('give options by name');
});

describe('a long operation', () => {
  it('can be cut short by a deadline that is longer than the timeout of the dependency', async () => {
    const { dep, clock } = onDefaults();
    const report = watch(dep.operation('report', never, LONG).with({ deadline: '5s' })());
    await clock.advance('5s');
    expect(report.error).toMatchObject({ phase: 'deadline', message: expect.stringContaining('after 5s') });
  });

  it('is no failure when its caller leaves after much longer than the quick calls take', async () => {
    const { dep, clock, traffic } = onDefaults();
    await traffic(() => clock.sleep(10), { forMs: 1000 });
    watch(dep.operation('report', never, LONG).with({ deadline: '5s' })());
    await clock.advance('5s');
    expect(dep.stats()).toMatchObject({ cancelled: 1, failures: 0 });
  });

  it('is retried within its own time', async () => {
    const { dep, clock } = onDefaults({ retry: { attempts: 2 } });
    const work = vi.fn(() => clock.sleep('5s').then(fail));
    watch(dep.operation('report', work, { ...LONG, idempotent: true })());
    await clock.advance('6s');
    expect(work).toHaveBeenCalledTimes(2);
  });

  it('is written off after ten of its own timeouts', async () => {
    const { dep, clock } = onDefaults();
    watch(dep.operation('report', never, LONG)());
    await clock.advance('329s');
    expect(dep.stats().bulkhead.writtenOff).toBe(0);
    await clock.advance('1s');
    expect(dep.stats().bulkhead.writtenOff).toBe(1);
  });

  it('passes its timeouts on to the calls of its work, but not to other operations', async () => {
    const { dep } = onDefaults();
    const item = dep.operation('item', timeoutOf);
    const report = dep.operation('report', async () => [await dep.call(timeoutOf), await item()], LONG);
    expect(await report()).toEqual([{ total: 30_000 }, { total: 1000 }]);
  });

  it("over HTTP is not cut off by the dependency's read timeout", async () => {
    const upstream = await faultyUpstream(() => 'ok');
    const timeout = { read: '50ms', total: '100ms' };
    const api = httpDependency('api', { origin: upstream.origin, timeout, operations: { export: LONG } });
    onTestFinished(() => api.close().then(() => upstream.close()));
    await upstream.fail({ delay: '400ms' });
    const text = async (response) => (await response).text();
    const report = api.operation('report', ({ fetch }, options) => text(fetch('/', options)), LONG);
    const answers = [report(), report({ fallback: null }), text(api.fetch('/', { operation: 'export' }))];
    expect(await Promise.all(answers)).toEqual(['"ok"', '"ok"', '"ok"']);
    await expect(api.fetch('/')).rejects.toMatchObject({ code: 'TIMEOUT' });
  });
});

it("the timer wakes often enough to notice a stall within a short operation's time", () => {
  const dep = dependency('db', { timeout: { total: '10s' } });
  dep.operation('lookup', fail, { timeout: { total: 40 } });
  expect(dep[GUARD].deadlines.longestSleepMs).toBe(10);
});
