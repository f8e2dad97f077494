import { expect, test } from 'vitest';
import { callsOf, lines, names, open, outcomes, read, usage } from '../../../../test/support/logs.ts';

const START = '192.0.2.7:4000 [14/Mar/2025:13:05:09.350] web~';
const http = (timers, status, state, server = 'stock/s1') =>
  `${START} ${server} ${timers} ${status} 120 - - ${state} 1/1/0/0/0 0/0 {a.test} "GET /a?b=1 HTTP/1.1"`;
const OK = http('0/0/1/20/45', 200, '----');

test.each(['', 'Mar 14 13:05:09 lb haproxy[7]: ', '<134>'])(
  'takes the total time, after the prefix %j',
  async (prefix) => {
    expect(await read(lines(prefix + OK))).toEqual([['stock', 100, 45, 'success']]);
  },
);

test.each([
  ['a timeout', http('0/0/1/-1/5001', 504, 'sH--'), 'failure'],
  ['a refused connection', http('0/0/-1/-1/3', 503, 'SC--'), 'failure'],
  ['a body that broke off', http('0/0/1/5/9', 200, 'SD--'), 'failure'],
  ['a body that stalled', http('0/0/1/5/5009', 200, 'sD--'), 'failure'],
  ['a backend with no server', http('0/-1/-1/-1/0', 503, 'SC--', 'stock/<NOSRV>'), 'failure'],
  ['a client that left before the answer', http('0/0/1/-1/70', -1, 'CH--'), 'cancelled'],
  ['a client that left while it waited to connect', http('0/0/-1/-1/70', 503, 'CC--'), 'cancelled'],
  ['a client that left the body unread', http('0/0/1/5/70', 200, 'CD--'), 'success'],
  ['a 404', http('0/0/1/5/7', 404, '--NI'), 'ignored'],
  ['a TCP connection', `${START} stock/s1 0/1/50 212 -- 1/1/0/0/0 0/0`, 'success'],
  ['a refused TCP connection', `${START} stock/s1 0/-1/2 0 SC 1/1/0/0/3 0/0`, 'failure'],
])('judges %s', async (_, line, outcome) => {
  expect(await outcomes(lines(line))).toEqual([outcome]);
});

test('leaves out what ended in the proxy, and its own messages', async () => {
  const logs = await open(
    lines(
      '[NOTICE]   (1) : New worker (8) forked',
      'Server stock/s1 is DOWN, reason: Layer4 connection problem',
      '192.0.2.7:4000 [14/Mar/2025:13:05:09.350] web/1: SSL handshake failure',
      http('-1/-1/-1/-1/9000', 408, 'cR--', 'web/<NOSRV>'),
      http('0/-1/-1/-1/0', 403, 'PR--', 'web/<NOSRV>'),
      OK,
    ),
  );
  expect([callsOf(logs).length, logs.skipped, logs.warnings]).toEqual([1, 0, [expect.stringContaining('left out 2')]]);
});

test('says that a line logged early is timed to its headers', async () => {
  const logs = await open(lines(OK.replace('/45 200 120', '/+21 200 +80')));
  expect([callsOf(logs)[0][2], logs.warnings]).toEqual([21, [expect.stringContaining('logasap')]]);
});

test('regroups by server or frontend, and knows the method', async () => {
  expect([await names(lines(OK), 'server'), await names(lines(OK), 'Frontend')]).toEqual([['stock/s1'], ['web']]);
  expect(await usage(lines(OK))).toEqual([{ reads: 1, writes: 0, http: 1, other: 0 }]);
});
