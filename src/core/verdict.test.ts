import { expect, test } from 'vitest';
import { defaultVerdict, isAnswered, verdictOfStatus } from './verdict.ts';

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

test.each([
  ['success', undefined, true],
  ['ignored', 400, true],
  ['ignored', 499, true],
  ['ignored', 302, false],
  ['ignored', 500, false],
  ['ignored', undefined, false],
  ['failure', 429, false],
])('whether the verdict %s with the status %s shows that the upstream is up: %s', (verdict, status, isUp) => {
  expect(isAnswered(verdict, { status })).toBe(isUp);
});
