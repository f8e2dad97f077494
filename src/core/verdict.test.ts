import { expect, test } from 'vitest';
import { defaultVerdict, looksHung, verdictOfStatus } from './verdict.ts';

test.each([
  ['success', [100, 200, 304, 399]],
  ['ignored', [400, 404, 407, 409, 428, 430, 499]],
  ['failure', [408, 429, 500, 503, 599]],
])('the verdict is %s for the statuses %j', (verdict, statuses) => {
  expect(statuses.map(verdictOfStatus)).toEqual(statuses.map(() => verdict));
});

test.each([
  ['a value', undefined, 'success'],
  ['a value', 200, 'success'],
  ['a value', 404, 'ignored'],
  ['a value', 503, 'failure'],
  ['an error', undefined, 'failure'],
  ['an error', 399, 'failure'],
  ['an error', 400, 'ignored'],
  ['an error', 429, 'failure'],
])('%s with the status %s has the verdict %s', (result, status, verdict) => {
  expect(defaultVerdict(result === 'a value', status)).toBe(verdict);
});

test('a call that was given up counts as a hang from half of its timeout', () => {
  expect([399, 400, 401].map((waitedMs) => looksHung(waitedMs, 800))).toEqual([false, true, true]);
});
