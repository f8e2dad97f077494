import { mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { scratchFile, scratchFolder } from '../../test/support/scratch.ts';
import { httpDependency } from '../http/index.ts';
import { dependency } from '../index.ts';
import { loadConfig } from './index.ts';

const yaml = (stock = 'timeout: { total: 1s }', catalog = 'timeout: { read: 1s, total: 2s }') =>
  `dependencies:\n  stock: { ${stock} }\n  catalog: { ${catalog} }\n`;
const LONGER = 'timeout: { total: 3s }';
const eventually = (check) => vi.waitFor(check, { timeout: 10_000 });

function watched(path = scratchFile('switchgear.yaml', yaml()), options = undefined) {
  const config = loadConfig(path);
  const stock = dependency('stock', config.options('stock', { bulkhead: { max: 7 } }));
  const catalog = httpDependency('catalog', config.httpOptions('catalog', { origin: 'http://127.0.0.1:1' }));
  const heard = [];
  const hooks = { onApplied: (names) => heard.push(names), onRefused: ({ message }) => heard.push(message) };
  const watcher = config.watch([stock, catalog], options ?? hooks);
  onTestFinished(() => watcher.close());
  const reload = (text) => writeFileSync(path, text) ?? watcher.reload();
  return { path, stock, catalog, heard, watcher, reload };
}

test('what changes in the file is applied, what is taken out goes back to its default, and the rest stays', () => {
  const { stock, reload } = watched();
  stock.configure({ breaker: { probes: 5 } });
  expect(reload(yaml(`${LONGER}, shadow: true, retry: {}, breaker: { window: { calls: 20 } }`))).toEqual(['stock']);
  expect(stock.settings).toMatchObject({ shadow: true, retry: { attempts: 3 }, breaker: { window: { calls: 20 } } });
  reload(yaml(LONGER));
  const { timeout, breaker, bulkhead, ...rest } = stock.settings;
  expect([timeout.total, breaker.window, breaker.probes, bulkhead.max, rest]).toEqual([
    3000,
    { time: 30_000, stretch: true },
    5,
    7,
    {},
  ]);
  expect(reload(`# a comment\n${yaml(LONGER)}`)).toEqual([]);
});

test('a change in the file neither undoes one from code nor brings back what code switched off', () => {
  const file = (total, budget) => yaml(`timeout: { total: ${total} }, retry: { attempts: 2, budget: ${budget} }`);
  const { stock, reload } = watched(scratchFile('switchgear.yaml', file('1s', 0.2)));
  stock.configure({ retry: undefined, bulkhead: { maxWait: 5 }, breaker: { cooldown: { initial: '5m' } } });
  reload(file('9s', 0.1));
  const { timeout, retry, bulkhead, breaker } = stock.settings;
  expect([timeout.total, retry, bulkhead.maxWait, breaker.cooldown.max]).toEqual([9000, undefined, 5, 300_000]);
});

test.each([
  ['a bad value', yaml(LONGER, 'timeout: { read: 1s, total: soon }'), /yaml:3: catalog: timeout.total is 'soon'/],
  ['no read timeout for HTTP', yaml(LONGER, LONGER), /yaml:3: catalog: timeout.read is missing/],
  [
    'another origin',
    yaml(LONGER, 'origin: "http://127.0.0.1:2", timeout: { read: 1, total: 1 }'),
    /origin can't change/,
  ],
  ['a dependency that is gone', `dependencies:\n  stock: { ${LONGER} }`, /has no dependency 'catalog'/],
  ['nothing in it', '', /the file is empty/],
])('a file with %s changes no dependency, and a mended one does', (_, text, message) => {
  const { stock, reload } = watched();
  expect(() => reload(text)).toThrow(message);
  expect(stock.settings.timeout.total).toBe(1000);
  expect(reload(yaml(LONGER))).toEqual(['stock']);
});

test('it sees a file that is edited, deleted and put back, until it is closed', async () => {
  const { path, stock, heard, watcher } = watched();
  writeFileSync(path, yaml(LONGER));
  await eventually(() => expect(heard).toEqual([['stock']]));
  rmSync(path);
  await eventually(() => expect(heard.at(-1)).toMatch(/no such file/));
  writeFileSync(path, yaml());
  await eventually(() => expect(stock.settings.timeout.total).toBe(1000));

  watcher.close();
  const other = watched(path);
  writeFileSync(path, yaml(LONGER));
  await eventually(() => expect(other.heard).toHaveLength(1));
  expect(stock.settings.timeout.total).toBe(1000);
});

test('it follows a link that moves, as in a ConfigMap, and warns of a bad file by default', async () => {
  const folder = scratchFolder();
  const publish = (version, text) => {
    mkdirSync(join(folder, version));
    writeFileSync(join(folder, version, 'switchgear.yaml'), text);
    symlinkSync(version, join(folder, 'next'));
    renameSync(join(folder, 'next'), join(folder, 'data'));
  };
  publish('1', yaml());
  symlinkSync('data/switchgear.yaml', join(folder, 'switchgear.yaml'));
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const { stock } = watched(join(folder, 'switchgear.yaml'), {});
  publish('2', yaml('timeout: 5'));
  await eventually(() => expect(warn.mock.calls[0][0]).toMatch(/refused.*yaml:2: stock: timeout is 5/));
  publish('3', yaml('timeout: { total: 1s }, force: open'));
  await eventually(() => expect(stock.state).toBe('open'));
});

test('watching a dependency that the file lacks, or no list, is refused at once', () => {
  const config = loadConfig(scratchFile('switchgear.yaml', yaml()));
  const other = dependency('other', { timeout: { total: 1 } });
  expect(() => config.watch([other])).toThrow("has no dependency 'other'");
  expect(() => config.watch(other)).toThrow('give a list of dependencies');
});
