import { expect, test } from 'vitest';
import { backoffMs, RetryBudget, retryWaitMs } from './retry.ts';

const settings = { attempts: 3, backoff: { initial: 1000, max: 60_000 }, budget: 0.25 };

test('the back-off doubles up to its cap, and jitter shortens it by up to half', () => {
  const waits = [1, 2, 3, 7, 5000].map((attempts) => backoffMs(settings.backoff, attempts, 0));
  expect([...waits, backoffMs(settings.backoff, 1, 1)]).toEqual([1000, 2000, 4000, 60_000, 60_000, 500]);
});

test.each([
  [{}, 1000],
  [{ attempts: 2, askedMs: 500 }, 2500],
  [{ attempts: 3 }, undefined],
  [{ leftMs: 2000 }, 1000],
  [{ leftMs: 1999 }, undefined],
])('after the setback %j the wait is %s', (setback, waitMs) => {
  const usual = { attempts: 1, askedMs: 0, leftMs: 9000, totalMs: 10_000 };
  expect(retryWaitMs(settings, { ...usual, ...setback }, 0)).toBe(waitMs);
});

function spendAll(budget) {
  let retries = 0;
  while (budget.spend(settings)) retries++;
  return retries;
}

test("a budget starts with one call's retries, and then has what calls earn, however far apart", () => {
  const budget = new RetryBudget();
  const retries = [spendAll(budget)];
  for (let call = 1; call <= 8; call++) {
    budget.earn(settings, call * 60_000);
    retries.push(spendAll(budget));
  }
  expect(retries).toEqual([2, 0, 0, 0, 1, 0, 0, 0, 1]);
});

test.each([
  [0, 12],
  [500, 7],
  [5000, 2],
])('what is saved beyond the reserve fades: after %d ms it has %d retries', (ms, retries) => {
  const budget = new RetryBudget();
  for (let call = 0; call < 40; call++) budget.earn(settings, 7000);
  budget.earn(settings, 7000 + ms);
  expect(spendAll(budget)).toBe(retries);
});
