import { expect, test } from 'vitest';
import { logOf } from '../../../../test/support/log-samples.ts';
import { iso, lines, open, outcomes, read, T0 } from '../../../../test/support/logs.ts';

test.each([
  [
    "Locust's statistics",
    'Type,Name,Request Count,Failure Count,Requests/s,Failures/s,50%,99%\nGET,/,9,0,1.0,0.0,5,9\n',
  ],
  ["Artillery's report", JSON.stringify({ aggregate: { counters: { 'http.requests': 9 } } }, null, 1)],
  ["k6's summary", JSON.stringify({ metrics: { http_req_duration: { avg: 5 } } })],
  ["k6's summary", '     checks.....: 100%\n     http_req_duration..............: avg=5ms min=1ms\n'],
  ["JMeter's summary", 'Label,# Samples,Average,Min,Max\nhome,9,5,1,9\n'],
  ["JMeter's summary", JSON.stringify({ Total: { sampleCount: 9, meanResTime: 5 } })],
  ["JMeter's summary", 'summary +     16 in 00:00:12 =    1.3/s Avg:  1608 Min:  1163\n'],
  ["vegeta's report", JSON.stringify({ latencies: { total: 9 } })],
  ['a table of averages or percentiles', `time,service,p50,p99\n${iso()},a,5,9\n`],
  ['a table of averages or percentiles', lines({ time: iso(), avg_ms: 5, p95_ms: 9 })],
])('%s is refused as aggregates, with the ways out', async (what, content) => {
  const { message } = await open(content).catch((error) => error);
  expect(message).toContain(`this is ${what}: aggregates`);
  expect(message).toMatch(/--p99 .* --prometheus URL/);
  expect(message.length).toBeLessThan(400);
});

test.each(['# HELP up Up\n# TYPE up gauge\nup 1\n', 'http_requests_total{code="200",path="/a"} 9\n'])(
  'a scrape of metrics is sent to --prometheus: %j',
  async (content) => {
    await expect(open(content)).rejects.toThrow(/one scrape of Prometheus metrics.*tune --prometheus URL --since 7d/);
  },
);

test.each([
  [{ time: iso(), remote_addr: '192.0.2.7', status: 200, wait: '0.012' }, /--duration-column one of .*'wait'/],
  [
    { start_time: iso(), response_code: 200, response_flags: '-', upstream_ms: 12 },
    /--duration-column one of .*'upstream_ms'/,
  ],
  ['192.0.2.7 - - [14/Mar/2025:13:05:10 +0000] "GET / HTTP/1.1" 200 5 "-" "a" 412 12137', /--log-format/],
  ['192.0.2.7 - - [14/Mar/2025:13:05:10 +0000] "GET / HTTP/1.1" 200 5 12137', /such as 12137.*--duration-unit: us/],
  [{ count: 1, results: [{ timestamp: T0, duration_ms: 5, status: 200 }] }, /jq -c '.results\[\]'/],
])('a log that may have durations is never said to have none: %j', async (row, advice) => {
  const { message } = await open(lines(row)).catch((error) => error);
  expect(message).toMatch(advice);
  expect(message).not.toContain('no durations');
});

test("a summary or a scrape among a log's rows doesn't get it refused", async () => {
  expect(await read(`${logOf('k6', {})}     http_req_duration......: avg=5ms\n`)).toHaveLength(1);
  const body = '<responseData>\n# TYPE up gauge\n</responseData><method>';
  expect(await read(logOf('JMeter XML', {}).replace('<method>', body))).toHaveLength(1);
});

test('a table with no status is read once a flag says that its calls succeeded', async () => {
  const row = (ms) => `${T0 + ms}000000,${T0 + ms + 12}000000,12000`;
  const content = lines('StartTimeUnixNano,EndTimeUnixNano,Duration', row(0), row(50));
  await expect(open(content)).rejects.toThrow('if all the calls succeeded, give --status-column none');
  expect(await read(content, { statusColumn: 'none', name: 'a' })).toEqual([
    ['a', 0, 12, 'success'],
    ['a', 50, 12, 'success'],
  ]);
  const withErrors = lines({ t: T0, duration_ms: 5 }, { t: T0 + 1, duration_ms: 5, error: 'socket hang up' });
  expect(await outcomes(withErrors, { statusColumn: 'none' })).toEqual(['success', 'failure']);
});
