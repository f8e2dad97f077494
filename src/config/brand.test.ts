import { expect, test, vi } from 'vitest';
import { ConfigError } from './error.ts';
import { LineError } from './yaml-file.ts';

test('a ConfigError is an instance of another copy of its class', async () => {
  vi.resetModules();
  const copy = await import('./error.ts');
  expect(copy.ConfigError).not.toBe(ConfigError);
  expect(new ConfigError('wrong') instanceof copy.ConfigError).toBe(true);
  expect(new LineError({ file: 'a.yaml', line: 1 }, 'wrong') instanceof copy.ConfigError).toBe(true);
});

test('a subclass matches only its own errors', () => {
  expect(new LineError({ file: 'a.yaml', line: 1 }, 'wrong') instanceof LineError).toBe(true);
  expect(new ConfigError('wrong') instanceof LineError).toBe(false);
});

test.each([null, undefined, 'ConfigError', new Error('wrong'), { ...new ConfigError('wrong') }])(
  '%o is not a ConfigError',
  (value) => expect(value instanceof ConfigError).toBe(false),
);
