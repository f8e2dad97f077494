import { expect, test } from 'vitest';
import { callsOf, iso, lines, names, open, read } from '../../../../test/support/logs.ts';

const GROUP = 'arn:aws:elasticloadbalancing:eu-west-1:111122223333:targetgroup/stock/0a1b2c';
const entry = (outcome, target = '10.0.0.1:80', group = GROUP) =>
  `https ${iso(900)} app/shop/9f8e 192.0.2.7:4000 ${target} ${outcome} 34 366 "GET https://shop.test:443/a?b=1 HTTP/1.1" ` +
  `"an agent (with "quotes")" CIPHER TLSv1.2 ${group} "Root=1" "shop.test" "-" 0 ${iso(100)} "forward" "-" "-" "-" "-" "-" "-" TID_1 "new"`;

test.each([
  ['an answer', entry('0.001 0.048 0.000 200 200'), 48, 'success'],
  ['a timeout', entry('0.001 -1 -1 504 -'), 800, 'failure'],
  ['a group with no targets', entry('-1 -1 -1 503 -', '-'), 800, 'failure'],
  ['a client that left', entry('0.001 -1 -1 460 -'), 800, 'cancelled'],
  ['a 404', entry('0.001 0.002 0.000 404 404'), 2, 'ignored'],
])('reads %s', async (_, line, durationMs, outcome) => {
  expect(await read(lines(line))).toEqual([['stock', 100, durationMs, outcome]]);
});

test("leaves out the balancer's own answers", async () => {
  const logs = await open(
    lines(entry('-1 -1 -1 301 -', '-', '-'), entry('-1 -1 -1 403 -', '-'), entry('0 0.1 0 200 200')),
  );
  expect([callsOf(logs).length, logs.warnings]).toEqual([1, [expect.stringContaining('left out 2')]]);
});

test('regroups by host or target', async () => {
  const content = lines(entry('0 0.1 0 200 200'));
  expect([await names(content, 'host'), await names(content, 'target')]).toEqual([['shop.test'], ['10.0.0.1:80']]);
});
