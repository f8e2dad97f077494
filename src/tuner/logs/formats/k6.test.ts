import { expect, test } from 'vitest';
import { iso, lines, names, open, read } from '../../../../test/support/logs.ts';

const URL = 'https://shop.test/items/7?key=1';
const point = (metric, value, tags) => ({
  metric,
  type: 'Point',
  data: { time: iso(100), value, tags: { method: 'GET', name: URL, url: URL, ...tags } },
});
const request = (value, tags) => [point('http_reqs', 1, tags), point('http_req_duration', value, tags)];

test('takes one call from each http_req_duration point, whose time is its end', async () => {
  const content = lines(
    { type: 'Metric', metric: 'http_req_duration', data: { type: 'trend' } },
    ...request(40, { status: '200', expected_response: 'false' }),
    ...request(30, { status: '404', error_code: '1404' }),
    ...request(20, { status: '200', error_code: '1050' }),
    ...request(0, { status: '0', error_code: '1212' }),
    ...request(5, { status: '200', name: 'login', url: 'login' }),
  );
  expect(await read(content)).toEqual([
    ['shop.test', 60, 40, 'success'],
    ['shop.test', 70, 30, 'ignored'],
    ['shop.test', 80, 20, 'failure'],
    ['shop.test', 100, 0, 'failure'],
    ['login', 95, 5, 'success'],
  ]);
  expect(await names(content, 'name')).toEqual(['shop.test/items/:id', 'login']);
});

const csv = (time) =>
  lines(
    'metric_name,timestamp,metric_value,error_code,method,name,status,url,extra_tags',
    `vus,${time},1.000000,,,,,,`,
    `http_req_duration,${time},100.000000,,GET,${URL},200,${URL},team=cart&tier=1`,
    `http_req_duration,${time},200.000000,1503,GET,${URL},503,${URL},team=cart`,
  );

test("spreads the CSV's whole seconds as ends, and takes finer times as they are", async () => {
  expect(await read(csv(1741957510))).toEqual([
    ['shop.test', 650, 100, 'success'],
    ['shop.test', 1050, 200, 'failure'],
  ]);
  expect((await read(csv(1741957510000))).map((call) => call[1])).toEqual([550, 650]);
});

test('regroups CSV by an extra tag', async () => {
  expect(await names(csv(1741957510), 'team')).toEqual(['cart']);
});

test.each([[JSON.stringify({ root_group: {}, metrics: {} }, null, 2)], [point('vus', 1)]])(
  'says how to get single calls from %j',
  async (content) => {
    await expect(open(lines(content))).rejects.toThrow('k6 run --out json=results.json');
  },
);
