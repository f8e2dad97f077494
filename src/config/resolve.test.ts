import { expect, test } from 'vitest';
import { httpDependency } from '../http/index.ts';
import { ConfigError, dependency } from '../index.ts';
import { formatDuration, parseDuration } from './duration.ts';
import { resolveSettings } from './resolve.ts';

const timeout = { total: '800ms' };

test('the defaults fill all but the timeout, and the result is valid as options', () => {
  const settings = resolveSettings('a', { timeout });
  expect(settings).toEqual({
    timeout: { total: 800 },
    breaker: { mode: 'auto' },
    bulkhead: { mode: 'auto', max: 100, queue: 10_000, writeOffAfter: 60_000 },
  });
  expect(dependency('a', settings).settings).toEqual(settings);
});

test('the fixed breaker and bulkhead have defaults for all their numbers', () => {
  expect(resolveSettings('a', { timeout, breaker: { mode: 'fixed' }, bulkhead: { mode: 'fixed' } })).toEqual({
    timeout: { total: 800 },
    breaker: {
      mode: 'fixed',
      window: { time: 30_000, stretch: true },
      minCalls: 10,
      failureRate: 0.5,
      cooldown: { initial: 30_000, factor: 2, max: 120_000, jitter: 0.1 },
      probes: 3,
    },
    bulkhead: { mode: 'fixed', max: 100, queue: 0, writeOffAfter: 60_000 },
  });
});

test('a default yields to a value that it would contradict', () => {
  const breakerOf = (breaker) => resolveSettings('a', { timeout, breaker }).breaker;
  expect(breakerOf({ window: { calls: 5 } }).minCalls).toBe(5);
  expect(breakerOf({ cooldown: { initial: '5m' } }).cooldown.max).toBe(300_000);
  expect(breakerOf({ cooldown: { max: '10s' } }).cooldown.initial).toBe(10_000);
});

test.each([
  [undefined, 'payments: its configuration is undefined; give options such as'],
  [{}, "payments: timeout is missing and has no default; add it, as in { timeout: { total: '800ms' } }"],
  [{ timeout: 800 }, "payments: timeout is 800; give options such as { total: '800ms' }"],
  [{ timeout: { total: '800' } }, "timeout.total is '800'; give milliseconds above 0, or a number with a unit"],
  [{ timeout: { total: 0 } }, 'timeout.total is 0;'],
  [{ timeout: { total: '0s' } }, 'timeout.total is 0;'],
  [{ timeout: { total: Number.NaN } }, 'timeout.total is NaN;'],
  [{ timeout: { total: Number.POSITIVE_INFINITY } }, 'the longest duration is 24 days'],
  [{ timeOut: timeout }, 'payments: timeOut is not an option; write it as timeout'],
  [{ timeout, breaker: { failureRate: 50 } }, 'payments: breaker.failureRate is 50; it is a share, so use 0.5'],
  [{ timeout, breaker: { failureRate: '25%' } }, "breaker.failureRate is '25%'; it is a share, so use 0.25"],
  [{ timeout, breaker: { failureRate: 0 } }, 'give a number above 0 up to 1'],
  [{ timeout, breaker: { threshold: 1 } }, 'breaker.threshold is not an option; the options here are mode, window'],
  [{ timeout, breaker: null }, 'payments: breaker is null; give options such as'],
  [{ timeout, breaker: { window: { time: '1s', calls: 5 } } }, 'breaker.window has both time and calls'],
  [{ timeout, breaker: { window: { calls: 5 }, minCalls: 6 } }, 'so it could never open; use 5 or less'],
  [{ timeout, breaker: { cooldown: { initial: '1m', max: '5s' } } }, 'breaker.cooldown.max is 5s, below the initial'],
  [{ timeout, bulkhead: { max: 2.5 } }, 'bulkhead.max is 2.5; give a whole number from 1'],
  [{ timeout, record: { file: 'a' } }, 'record.file is not an option; the options here are path, maxBytes'],
  [{ timeout, bulkhead: { max: '5' } }, "bulkhead.max is '5', which is text; give it as a number"],
  [{ timeout, record: true }, "record is true; give a file's path"],
  [{ timeout, classify: 'x' }, "classify is 'x'; give a function"],
  [{ timeout, origin: 'http://a' }, 'origin is not an option; only httpDependency()'],
])('bad options throw at construction: %j', (options, message) => {
  expect(() => dependency('payments', options)).toThrow(ConfigError);
  expect(() => dependency('payments', options)).toThrow(message);
});

test.each([
  [{ origin: 'http://a', timeout }, 'timeout.read is missing'],
  [{ origin: 'catalog.internal' }, "origin is 'catalog.internal'; give only http:// or https://"],
  [{ origin: 'https://a/api' }, "origin is 'https://a/api'"],
  [{ origin: 'https://me:secret@a?key=secret' }, "origin is 'https://***@a?***'"],
])('bad HTTP options throw at construction: %j', (options, message) => {
  expect(() => httpDependency('a', { timeout: { read: 1, total: 2 }, ...options })).toThrow(message);
});

test('durations read in any letter case, and write back as the same value', () => {
  expect(['1.1s', '250 MS', '2m', '1H', '.5sec'].map(parseDuration)).toEqual([1100, 250, 120_000, 3_600_000, 500]);
  for (const ms of [1, 999, 1001, 1250, 60_000, 90_000]) expect(parseDuration(formatDuration(ms))).toBe(ms);
});

test.each([
  [{ failureRate: 0.5 }, 'put it under breaker'],
  [{ max: 5 }, 'put it under bulkhead or keys'],
  [{ breaker: { jitter: 0 } }, 'put it under cooldown'],
  [{ fallback: null }, 'give it to a call or an operation'],
  [{ retries: 3 }, 'did you mean retry?'],
  [{ colour: 'red' }, 'not an option; the options here are'],
])('the misplaced or misspelt option in %j gets the advice: %s', (options, advice) => {
  expect(() => resolveSettings('a', { timeout: { total: 1 }, ...options })).toThrow(advice);
});
