import { expect, test } from 'vitest';
import { iso, lines, names, open, read, T0 } from '../../../../test/support/logs.ts';

const RESULTS = [
  [0, 200, ''],
  [1, 0, 'connection refused'],
  [2, 404, '404 Not Found'],
  [3, 200, 'unexpected EOF'],
];
const CALLS = ['success', 'failure', 'ignored', 'failure'].map((outcome, ms) => ['shop.test', ms, 12.5, outcome]);
const URL = 'http://shop.test/a?b=1';

test('reads JSON, with times at the start and latencies in nanoseconds', async () => {
  const rest = { latency: 12_500_000, bytes_in: 2, method: 'GET', url: URL };
  const content = lines(
    ...RESULTS.map(([seq, code, error]) => ({ attack: 'peak', seq, code, timestamp: iso(seq), error, ...rest })),
  );
  expect([await read(content), await names(content, 'attack')]).toEqual([CALLS, ['peak']]);
});

test('reads CSV, which has no headings', async () => {
  const rows = RESULTS.map(
    ([seq, code, error]) => `${T0 + seq}000000,${code},12500000,0,2,${error},b2s=,,${seq},GET,${URL},`,
  );
  expect(await read(lines(...rows))).toEqual(CALLS);
});

test('says how to convert binary results', async () => {
  const gob =
    '\xff\xa0\x7f\x03\x01\x01\x06Result\x01\xff\x80\0\x01\x0c\x01\x06Attack\x01\x0c\0\x01\x03Seq\x01\x06\0\x01\x04Code';
  await expect(open(Buffer.from(gob, 'latin1'))).rejects.toThrow('vegeta encode');
});
