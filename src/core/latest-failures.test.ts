import { expect, test } from 'vitest';
import { LatestFailures } from './latest-failures.ts';

const TIMEOUT = { timedOut: true };
const times = (count, detail) => Array(count).fill(detail);

test.each([
  ['errors with no status', times(10, {}), 10, {}],
  ['errors', [{ status: 500 }, { status: 503 }], 2, { status: 503 }],
  ['timeouts after earlier errors', [{ status: 500 }, ...times(10, TIMEOUT)], 10, { timeouts: 10 }],
  ['errors after earlier timeouts', [...times(5, TIMEOUT), ...times(4, {})], 4, {}],
  ['a mix', [TIMEOUT, { status: 502 }, TIMEOUT], 3, { timeouts: 2, status: 502 }],
  ['more than are kept', [...times(80, {}), ...times(10, TIMEOUT)], 90, { timeouts: 30 }],
  ['more than were seen, as after a restore', times(2, TIMEOUT), 10, { timeouts: 10 }],
  ['no failures', [{ status: 500 }], 0, {}],
])('tells the kinds of %s', (_, details, failures, kinds) => {
  const latest = new LatestFailures();
  for (const detail of details) latest.add(detail);
  expect(latest.kindsOf(failures)).toStrictEqual(kinds);
});
