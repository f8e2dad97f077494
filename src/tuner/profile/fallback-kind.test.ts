import { expect, test } from 'vitest';
import { suggestFallback } from './fallback-kind.ts';

test.each([
  [undefined, ['stale', true, 'assumed', 'nothing shows whether the calls read or write']],
  [{ reads: 99, writes: 1, http: 100, other: 0 }, ['stale', true, 'measured', '99% of the calls are reads']],
  [
    { reads: 70, writes: 30, http: 0, other: 100 },
    ['stale', false, 'measured', '70% of the calls are reads; use it only for those'],
  ],
  [
    { reads: 0, writes: 5, http: 5, other: 0 },
    ['none', true, 'assumed', '100% of the calls may write, so they fail fast; --fallback chooses another'],
  ],
])('%j suggests %j', (usage, expected) => {
  const { kind, overHttp, basis, text } = suggestFallback(usage);
  expect([kind, overHttp, basis, text]).toEqual(expected);
});
