import { expect, test } from 'vitest';
import { periodOf } from './period.ts';

const NOW = Date.UTC(2025, 2, 14, 9);
const [HOUR, DAY] = [3_600_000, 86_400_000];

test.each([
  [{}, 7 * DAY, 0],
  [{ since: '90m' }, 1.5 * HOUR, 0],
  [{ since: '1d12h' }, 36 * HOUR, 0],
  [{ since: '2 weeks' }, 14 * DAY, 0],
  [{ since: '1D', to: '2025-03-14' }, 33 * HOUR, 9 * HOUR],
  [{ from: '2025-03-14 07:00', to: 'now' }, 2 * HOUR, 0],
  [{ from: '2025-03-14T09:00+02:00', to: `${NOW / 1000 - 3600}` }, 2 * HOUR, HOUR],
])('%j is read as a period', (flags, fromAgoMs, toAgoMs) => {
  expect(periodOf(flags, NOW)).toEqual({ fromMs: NOW - fromAgoMs, toMs: NOW - toAgoMs });
});

test.each([
  [{ since: '7' }, "--since is '7'; give a length"],
  [{ since: '101d' }, 'up to 100d'],
  [{ since: '1d', from: '2025-03-01' }, 'leave one out'],
  [{ from: 'yesterday' }, "--from is 'yesterday'; give a time such as"],
  [{ from: '2025-03-15' }, 'is empty'],
  [{ from: '2024-03-15' }, 'is over 100 days'],
])('%j is refused', (flags, message) => {
  expect(() => periodOf(flags, NOW)).toThrow(message);
});
