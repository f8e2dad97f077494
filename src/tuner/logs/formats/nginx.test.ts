import { expect, test } from 'vitest';
import { callsOf, lines, names, open, outcomes, read, T0, usage } from '../../../../test/support/logs.ts';

const COMBINED = (status = 200) =>
  `192.0.2.7 - - [14/Mar/2025:14:05:10 +0100] "POST /a?key=1 HTTP/1.1" ${status} 5 "-" "curl rt=9.999"`;
const timed = (status, rt, urt, us, ua = '10.0.0.1:80', upstream = 'stock') =>
  `${COMBINED(status)} msec=${(T0 + 1000) / 1000} rt=${rt} urt="${urt}" us="${us}" ua="${ua}" upstream=${upstream}`;
const RETRIED = timed(200, '0.800', '0.100, 0.600', '504, 200', '10.0.0.1:80, 10.0.0.2:80');

test('a call starts a request_time before its timestamp, and lasts as long as its upstream took', async () => {
  const content = lines(timed(200, '0.900', '0.250', '200'));
  expect(await read(content)).toEqual([['stock', 100, 250, 'success']]);
  expect(await usage(content)).toEqual([{ reads: 0, writes: 1, http: 1, other: 0 }]);
});

test('retries and internal redirects are one call, with the last status', async () => {
  const redirected = timed(200, '0.702', '0.001 : 0.701', '200 : 503', '10.0.0.1:80 : 10.0.0.3:80');
  expect(await read(lines(RETRIED, redirected))).toEqual([
    ['stock', 200, 700, 'success'],
    ['stock', 298, 702, 'failure'],
  ]);
});

test('grouped by server, each try is a call with its own status', async () => {
  expect(await read(lines(RETRIED), { dependencyColumn: 'upstream_addr' })).toEqual([
    ['10.0.0.1:80', 200, 100, 'failure'],
    ['10.0.0.2:80', 300, 600, 'success'],
  ]);
});

test('a client that left cancelled its call, and having no live server is a failure', async () => {
  const content = lines(
    timed(499, '0.300', '0.300', '-'),
    timed(499, '0.200', '-', '-'),
    timed(502, '0.000', '0.000', '502', 'stock'),
  );
  expect(await read(content)).toEqual([
    ['stock', 700, 300, 'cancelled'],
    ['stock', 800, 200, 'cancelled'],
    ['stock', 1000, 0, 'failure'],
  ]);
  expect(await outcomes(content, { failure: ['499'] })).toEqual(['failure', 'failure', 'failure']);
});

test("nginx's own answers and messages are no calls, and other lines are counted", async () => {
  const error = '2025/03/14 13:05:09 [error] 7#7: *1 connect() failed, request: "GET / HTTP/1.1"';
  const logs = await open(lines('-----', 'Welcome', error, timed(200, '0.000', '-', '-', '-', '-'), RETRIED));
  expect([callsOf(logs).length, logs.skipped]).toEqual([1, 2]);
  expect(logs.warnings).toEqual([
    expect.stringContaining('left out 1 of the requests'),
    expect.stringContaining('log:1:'),
  ]);
});

test.each([
  [
    'ingress-nginx',
    '90 0.300 [shop-stock-80] [] 10.0.0.1:80, 10.0.0.2:80 0, 5 0.100, 0.200 502, 200 ab12',
    'shop-stock-80',
  ],
  ['an older ingress-nginx', '90 0.300 [shop-stock-80] 10.0.0.1:80 5 0.300 200 ab12', 'shop-stock-80'],
  ['rt= and urt=', 'rt=0.301 uct="0.001" uht="0.290" urt="0.300"', 'unknown'],
  ['unquoted lists', '"-" request_time=0.300 upstream_response_time=0.100, 0.200 host=Shop.test', 'shop.test'],
  ['sn= and ut=', '"-" "a.test" sn="shop.test" rt=0.300 ua="10.0.0.1:80" us="200" ut="0.300" cs=-', 'shop.test'],
  ['two bare times', '"-" 0.310 0.300 .', 'unknown'],
  ['one bare time', '0.300', 'unknown'],
])('reads the format of %s', async (_, tail, name) => {
  expect(await read(lines(`${COMBINED()} ${tail}`))).toEqual([[name, 450, 300, 'success']]);
});

test('upstream= with addresses in it names the servers that were tried', async () => {
  const tail = 'upstream_status=500, 200 upstream=10.0.0.1:80, 10.0.0.2:80 rt=0.300 urt=0.100, 0.200';
  expect((await read(lines(`${COMBINED()} ${tail}`))).map(([name, , , outcome]) => [name, outcome])).toEqual([
    ['10.0.0.1:80', 'failure'],
    ['10.0.0.2:80', 'success'],
  ]);
});

test('requests in another shape are read if they have pairs, and otherwise stop the reading', async () => {
  const start = '192.0.2.7 - - [14/Mar/2025:14:05:11 +0100]';
  const log = (line) => lines(`${COMBINED()} rt=0.100`, ...Array(6).fill(line));
  expect(await outcomes(log(`${start} upstream_status=500 rt=0.900`))).toEqual([
    'success',
    ...Array(6).fill('failure'),
  ]);
  await expect(open(log(`${start} 500 0.900`))).rejects.toThrow('6 rows are like this');
  await expect(open(log('1741957511 GET /a HTTP/1.1 500'))).rejects.toThrow('a request in another format');
});

test('a stale answer after a try stands for a failure', async () => {
  expect(await outcomes(lines(`${COMBINED()} rt=1.001 urt=1.000 cs=STALE`))).toEqual(['failure']);
});

test('a service with no endpoints fails', async () => {
  expect(await outcomes(lines(`${COMBINED(503)} 90 0.000 [shop-stock-80] [] - - - - ab12`))).toEqual(['failure']);
});

test('whole seconds are spread as ends, and --time-marks shifts nothing and says so', async () => {
  const logs = await open(lines(`${COMBINED()} 0.100 0.100`, `${COMBINED()} 0.200 0.200`), {
    timeMarks: 'end',
    name: 'a',
  });
  expect(callsOf(logs).map((call) => call[1])).toEqual([650, 1050]);
  expect(logs.warnings).toEqual([
    expect.stringContaining('--time-marks has no effect on nginx'),
    expect.stringContaining('whole seconds'),
  ]);
});

test('reads JSON with the usual short keys', async () => {
  const row = { msec: `${T0 / 1000 + 1}`, status: '200', rt: '0.500', urt: '0.400', upstream: 'stock' };
  expect(await read(lines(row))).toEqual([['stock', 500, 400, 'success']]);
});

test('reads JSON keyed by its variables', async () => {
  const row = {
    msec: `${T0 / 1000 + 1}`,
    status: '504',
    request_time: 0.5,
    upstream_response_time: '0.500',
    host: 'a.test',
    remote_addr: '192.0.2.7',
  };
  const content = lines(row, { ...row, status: '200', upstream_response_time: '' });
  expect(await read(content)).toEqual([['a.test', 500, 500, 'failure']]);
  await expect(names(content, 'remote_addr')).rejects.toThrow("holds clients' addresses");
  await expect(names(content, 'pool')).rejects.toThrow(
    /there is no field 'pool'; give --dependency-column one of 'host', /,
  );
});

test.each([
  '$time_iso8601|$proxy_host $upstream_response_time $status "$request"',
  `'$time_iso8601|$proxy_host ' '$upstream_response_time $status "$request"'`,
  `log_format mine escape=default '$time_iso8601|$proxy_host ' # the upstream
      "$upstream_response_time $status \\"$request\\"";`,
])('reads a custom format given as %s', async (logFormat) => {
  const line = '2025-03-14T13:05:10+00:00|stock 0.100, 0.150 404 "GET / HTTP/1.1"';
  for (const prefix of ['', '2025-03-14T13:05:10.123456789Z ']) {
    expect(await read(lines(prefix + line), { logFormat })).toEqual([['stock', 500, 250, 'ignored']]);
  }
});

test('reads a custom format that is JSON with keys of its own', async () => {
  const logFormat = `log_format j escape=json '{"a":"$http_user_agent","t":$msec,"d":"$request_time","s":$status}';`;
  const content = lines({ a: 'x","t":1', t: T0 / 1000 + 1, d: '0.250', s: 200 });
  expect(await read(content, { logFormat, name: 'a' })).toEqual([['a', 750, 250, 'success']]);
});

test.each([
  [COMBINED(), {}, /has no durations; add to nginx's http block: log_format timed '.*For Apache, end the LogFormat/],
  [`${COMBINED()} a 0.100 b`, {}, /a format of its own, .* which field is a duration; give .* --log-format/],
  [
    { time_local: '14/Mar/2025:13:05:10 +0000', status: 200 },
    {},
    /no durations; add to its log_format: '"request_time"/,
  ],
  [COMBINED(), { logFormat: '$msec $status' }, /--log-format lacks \$request_time/],
  [COMBINED(), { logFormat: ' - [] ""' }, /--log-format has no \$variable; put it in single quotes/],
  [COMBINED(), { logFormat: '$msec|$status|$request_time' }, /log:1: it doesn't fit --log-format/],
])('refuses %j with %j', async (line, options, message) => {
  await expect(open(lines(line), options)).rejects.toThrow(message);
});
