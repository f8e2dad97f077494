import { expect, test } from 'vitest';
import { iso, lines, outcomes, read } from '../../../test/support/logs.ts';

const csv = (headings, cells) => lines(`timestamp,dependency,duration_ms,${headings}`, `${iso()},a,3000,${cells}`);
const envoy = (more) => lines({ start_time: iso(), duration: 3000, upstream_cluster: 'a', method: 'POST', ...more });
const nginx = (status, times) =>
  lines(`1.2.3.4 - - [14/Mar/2025:13:05:09 +0000] "GET / HTTP/1.1" ${status} 0 "-" "curl" ${times}`);
const alb = (target) =>
  lines(
    `http ${iso(3000)} app/b/1 1.2.3.4:5 ${target} -1 -1 -1 460 - 1 0 "GET http://a.test/ HTTP/1.1" "curl" - - arn:targetgroup/a/1 "-" "-" "-" 0 ${iso()} "forward"`,
  );
const span = (tags) =>
  JSON.stringify([{ traceId: 'a', id: 'b', kind: 'CLIENT', timestamp: 1741957509250000, duration: 3e6, tags }]);

test.each([
  ["Envoy's 0 DC", envoy({ response_code: 0, response_flags: 'DC' })],
  ["Envoy's long flag", envoy({ response_code: 0, response_flags: 'DownstreamConnectionTermination' })],
  ["Envoy's gRPC status", envoy({ response_code: 200, response_flags: 'DR', grpc_status: 'Canceled' })],
  ["nginx's 499", nginx(499, '3.000 3.000')],
  ["nginx's 499 with no upstream time", nginx(499, '3.000 -')],
  ["nginx's 499 in a second try", nginx(499, '3.000 1.000, -')],
  [
    "nginx's gRPC status",
    lines({ msec: 1741957509.25, status: 200, request_time: 3, upstream_trailer_grpc_status: 1 }),
  ],
  [
    "HAProxy's CH",
    lines('1.2.3.4:5 [14/Mar/2025:13:05:09.250] f a/s 0/0/0/-1/3000 -1 0 - - CH-- 1/1/0/0/0 0/0 "GET / HTTP/1.1"'),
  ],
  ["ALB's 460", alb('10.0.0.1:80')],
  ["ALB's 460 before it had connected", alb('-')],
  ['a 499 in a table', csv('status', '499')],
  ['a 460 in a table', csv('elb_status_code', '460')],
  ['a word in a table', csv('outcome', 'canceled')],
  ["Envoy's flags in a table", csv('response_code,response_flags', '0,DC')],
  ["HAProxy's state in a table", csv('status,termination_state', '-1,CH--')],
  ["gRPC's status in a table", csv('status,grpc_status', '0,1')],
  ["gRPC's status by name in a table", csv('status', 'CANCELLED')],
  ["Go's error in a table", csv('status,error', '0,Get http://a.test: context canceled')],
  ["Node's error in a table", csv('status,error', ',AbortError: This operation was aborted')],
  ["a span's gRPC status", span({ 'rpc.grpc.status_code': '1', error: '' })],
  ["a span's 499", span({ 'http.status_code': '499', error: '' })],
  ["Envoy's span", span({ 'http.status_code': '0', response_flags: 'DC', error: 'true' })],
  ["Go's span", span({ 'http.method': 'GET', error: 'context canceled' })],
])('%s is a cancelled call, with the time that its caller waited', async (_, content) => {
  expect((await read(content)).map((call) => call.slice(2))).toEqual([[3000, 'cancelled']]);
});

test.each([
  ['a flag that blames the upstream', csv('response_code,response_flags', '0,"UF,DC"')],
  ["the server's end of a session", csv('status,termination_state', '504,sH--')],
  ['a deadline', csv('status,error', '0,context deadline exceeded')],
  ["a statement's timeout", span({ error: 'canceling statement due to statement timeout' })],
  ['a 503 whose caller then left', csv('response_code,response_flags', '503,DC')],
])('%s is still a failure', async (_, content) => {
  expect(await outcomes(content)).toEqual(['failure']);
});

test('--failure outranks a sign that the caller left', async () => {
  expect(await outcomes(csv('status,response_flags', '0,DC'), { failure: ['0'] })).toEqual(['failure']);
});
