import { expect, test } from 'vitest';
import { lines, names, open, outcomes, read, T0 } from '../../../../test/support/logs.ts';

const RUN = `RUN\tcom.shop.Checkout\tcheckout\t${T0}\t \t3.9.5`;
const request = (result = 'OK\t ', before = '') => `REQUEST\t${before}cart\tadd item\t${T0 + 5}\t${T0 + 45}\t${result}`;

test.each([
  ['2.3', 'Buyers\t17\t'],
  ['3.3', '17\t'],
  ['3.9', ''],
])("reads version %s as the simulation's one dependency", async (_, before) => {
  const content = lines(
    'ASSERTION\tAAEB',
    RUN,
    `USER\tBuyers\tSTART\t${T0}`,
    request('OK\t ', before),
    `GROUP\tcart\t${T0}\t${T0 + 50}\t40\tOK`,
  );
  expect(await read(content)).toEqual([['Checkout', 5, 40, 'success']]);
  expect([await names(content, 'request'), await names(content, 'group')]).toEqual([['add item'], ['cart']]);
});

test.each([
  ['status.find.in(200,304), found 503', 'failure'],
  ['status.find.is(200), but actually found 404', 'ignored'],
  ['status.find.is(201), but actually found 200', 'success'],
  ['jsonPath($.total).find.is(7), but actually found 500', 'success'],
  ['regex(TimeoutException).find.exists, found nothing', 'success'],
  ['j.n.UnknownHostException: host not found', 'failure'],
  ['Request timeout after 60000 ms', 'failure'],
])('KO with %s is %s', async (message, outcome) => {
  expect(await outcomes(lines(RUN, request(`KO\t${message}`)))).toEqual([outcome]);
});

test('names the binary format', async () => {
  await expect(open('\0\0\0\0\x063.13.5\0\0\0\0\x08Checkout')).rejects.toThrow("Gatling's binary simulation.log");
});
