import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { scratchFile } from '../../test/support/scratch.ts';
import { ConfigError, dependency } from '../index.ts';
import { loadConfig } from './index.ts';

const make = (options) => dependency('payments', { timeout: { total: '1s' }, ...options });
const yaml = (lines) => `dependencies:\n  payments:\n    timeout: { total: 1s }\n    ${lines}\n`;
const modesOf = (dep) => [dep.stats().mode, dep.stats().bulkhead.mode];

const MODES = [
  [{}, 'auto', 'auto'],
  [{ breaker: {}, bulkhead: {} }, 'auto', 'auto'],
  [{ breaker: { rampUp: '5s' }, bulkhead: { maxWait: 50, writeOffAfter: '5m' } }, 'auto', 'auto'],
  [{ breaker: { mode: 'auto', cooldown: { initial: '5s', max: '1m' } } }, 'auto', 'auto'],
  [{ breaker: { mode: 'auto', cooldown: { initial: '5m' } } }, 'auto', 'auto'],
  [{ breaker: { mode: 'auto', cooldown: { max: '2s' } } }, 'auto', 'auto'],
  [{ breaker: { mode: 'fixed' } }, 'fixed', 'auto'],
  [{ breaker: { window: { time: '10s' } } }, 'fixed', 'auto'],
  [{ breaker: { window: { stretch: false } } }, 'fixed', 'auto'],
  [{ breaker: { window: { calls: 20 } } }, 'fixed', 'auto'],
  [{ breaker: { minCalls: 10 } }, 'fixed', 'auto'],
  [{ breaker: { failureRate: 0.5 } }, 'fixed', 'auto'],
  [{ breaker: { slow: { after: 500 } } }, 'fixed', 'auto'],
  [{ breaker: { cooldown: { initial: '5s' } } }, 'fixed', 'auto'],
  [{ breaker: { cooldown: { jitter: 0 } } }, 'fixed', 'auto'],
  [{ breaker: { probes: 3 } }, 'fixed', 'auto'],
  [{ bulkhead: { mode: 'fixed' } }, 'auto', 'fixed'],
  [{ bulkhead: { max: 100 } }, 'auto', 'fixed'],
  [{ bulkhead: { queue: 0 } }, 'auto', 'fixed'],
  [{ bulkhead: { mode: 'auto', max: 20 } }, 'auto', 'auto'],
];

test.each(MODES)('%j gives the %s breaker and the %s bulkhead, in code and in a file', (options, ...modes) => {
  const dep = make(options);
  const content = JSON.stringify({ dependencies: { payments: { timeout: { total: '1s' }, ...options } } });
  const fromFile = dependency('payments', loadConfig(scratchFile('switchgear.yaml', content)).options('payments'));
  expect(modesOf(dep)).toEqual(modes);
  expect(fromFile.settings).toEqual(dep.settings);
});

test.each(MODES)('the settings that %j gives are the same when passed back as options', (options) => {
  const dep = make(options);
  const { settings } = dep;
  expect(dependency('copy', JSON.parse(JSON.stringify(settings))).settings).toEqual(settings);
  dep.configure(settings);
  expect(dep.settings).toEqual(settings);
});

test('an option that is undefined is not a number that was given', () => {
  const dep = make({ breaker: { probes: undefined, cooldown: { max: undefined } }, bulkhead: { max: undefined } });
  expect(dep.settings).toEqual(make({}).settings);
});

test('only the default window stretches, unless stretch is given', () => {
  const windows = [undefined, { time: '30s' }, { time: '30s', stretch: true }, { stretch: false }];
  const stretches = windows.map(
    (window) => make({ breaker: { mode: 'fixed', window } }).settings.breaker.window.stretch,
  );
  expect(stretches).toEqual([true, undefined, true, undefined]);
});

test.each([
  ['window', { window: { calls: 20 } }],
  ['minCalls', { minCalls: 5 }],
  ['failureRate', { failureRate: 0.3 }],
  ['slow', { slow: { after: 100 } }],
  ['probes', { probes: 1 }],
  ['cooldown.factor', { cooldown: { initial: '1s', factor: 3 } }],
  ['cooldown.jitter', { cooldown: { jitter: 0 } }],
])("mode 'auto' refuses %s, which it would not use", (option, numbers) => {
  const problem = "is a number that mode 'auto' works out for itself; remove it, or use mode 'fixed'";
  expect(() => make({ breaker: { mode: 'auto', ...numbers } })).toThrow(`payments: breaker.${option} ${problem}`);
});

test.each([
  [{ breaker: { mode: 'adaptive' } }, "payments: breaker.mode is 'adaptive'; give 'auto' or 'fixed'"],
  [{ bulkhead: { mode: true } }, "payments: bulkhead.mode is true; give 'auto' or 'fixed'"],
  [{ mode: 'auto' }, 'put it under breaker or bulkhead'],
  [{ breaker: { mode: 'auto', cooldown: { initial: '1m', max: '5s' } } }, 'cooldown.max is 5s, below the initial'],
  [{ breaker: { window: { calls: 20, stretch: true } } }, 'breaker.window.stretch applies only to a window of time'],
])('%j is refused with a way out', (options, message) => {
  expect(() => make(options)).toThrow(ConfigError);
  expect(() => make(options)).toThrow(message);
});

test("a number that a file's mode has no use for is refused with its line", () => {
  const path = scratchFile('switchgear.yaml', yaml('breaker:\n      mode: auto\n      probes: 5'));
  expect(() => loadConfig(path)).toThrow(/switchgear.yaml:6: payments: breaker.probes is a number that mode 'auto'/);
});

test('an edit of a watched file gives the same settings as a restart, from any mode to any other', () => {
  const versions = [
    '',
    'breaker: { cooldown: { initial: 5s } }',
    'breaker: { mode: auto, cooldown: { initial: 5s } }',
    'breaker: { mode: auto }',
    'breaker: { minCalls: 5, slow: { after: 100 }, cooldown: { jitter: 0 } }',
    'bulkhead: { max: 5 }',
    'bulkhead: { mode: auto, max: 5 }',
  ];
  for (const before of versions) {
    for (const after of versions) {
      const path = scratchFile('switchgear.yaml', yaml(before));
      const config = loadConfig(path);
      const dep = dependency('payments', config.options('payments'));
      const watcher = config.watch([dep]);
      onTestFinished(() => watcher.close());
      writeFileSync(path, yaml(after));
      watcher.reload();
      const restarted = dependency('payments', loadConfig(path).options('payments'));
      expect(dep.settings, `${before} to ${after}`).toEqual(restarted.settings);
    }
  }
});
