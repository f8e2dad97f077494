import { expect, test } from 'vitest';
import { callsOf, iso, names, open } from '../../../../test/support/logs.ts';

const entry = (ms, response, more = {}, url = 'https://me:pw@shop.test/users/7?key=1') => ({
  startedDateTime: iso(ms),
  time: 30.5,
  timings: { blocked: 10, dns: -1, connect: -1, send: 0.5, wait: 15, receive: 5 },
  request: { method: 'GET', url },
  response,
  ...more,
});
const har = (...entries) => JSON.stringify({ log: { version: '1.2', creator: { name: 'test' }, entries } }, null, 2);

test('takes the whole time of each request that was sent', async () => {
  const logs = await open(
    har(
      entry(0, { status: 200, content: { text: 'é'.repeat(2e6) } }),
      entry(1, { status: 0, _error: 'net::ERR_CONNECTION_REFUSED' }, { time: -1 }),
      entry(2, { status: 0, _error: 'net::ERR_ABORTED' }),
      entry(3, { status: 200, _error: 'net::ERR_CONTENT_LENGTH_MISMATCH' }),
      entry(4, { status: 0 }),
      entry(5, { status: 200 }, { _fromCache: 'disk' }),
      entry(6, { status: 0, _error: 'net::ERR_BLOCKED_BY_CLIENT' }),
      entry(7, { status: 200 }, {}, 'data:image/png;base64,AAAA'),
    ),
  );
  expect(callsOf(logs)).toEqual([
    ['shop.test', 0, 30.5, 'success'],
    ['shop.test', 1, 0, 'failure'],
    ['shop.test', 2, 30.5, 'cancelled'],
    ['shop.test', 3, 30.5, 'failure'],
    ['shop.test', 4, 30.5, 'failure'],
  ]);
  expect(logs.warnings).toEqual([expect.stringContaining('left out 3')]);
});

test('regroups by endpoint, without credentials, ids or query', async () => {
  expect(await names(har(entry(0, { status: 200 })), 'endpoint')).toEqual(['shop.test/users/:id']);
});
