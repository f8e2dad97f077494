import { expect, test } from 'vitest';
import { iso, lines, open, T0 } from '../../../test/support/logs.ts';
import { detailAt } from '../base/trace.ts';

const table = (headings) => (cells, ms) =>
  `${ms === 0 ? `timestamp,duration_ms,${headings}\n` : ''}${iso(ms)},5,${cells}`;
const envoy = (grpc_status, ms) => ({
  start_time: iso(ms),
  duration: 5,
  response_code: 200,
  response_flags: '-',
  upstream_cluster: 'stock',
  grpc_status,
});
const nginx = (grpc_status, ms) => ({
  msec: (T0 + ms) / 1000,
  status: 200,
  upstream_response_time: '0.005',
  upstream_addr: 'stock:80',
  grpc_status,
});
const zipkin = (tags, ms) => [
  {
    traceId: '1',
    id: '2',
    kind: 'CLIENT',
    timestamp: (T0 + ms) * 1000,
    duration: 5000,
    tags,
  },
];
const aws = (code, status) => ({ 'rpc.system': 'aws-api', 'error.type': code, 'http.response.status_code': status });

test.each([
  ['a status by name', table('status'), 'RESOURCE_EXHAUSTED', 'UNAVAILABLE'],
  ["a column of gRPC's numbers", table('grpc_status'), '8', '14'],
  ['a gRPC status beside a 200', table('status,grpc_status'), '200,8', '200,14'],
  ["AWS's code beside a 400", table('status,error'), '400,ThrottlingException', '500,InternalFailure'],
  ["AWS's code beside a 503", table('status,error'), '503,SlowDown', '503,'],
  ['Envoy', envoy, 'ResourceExhausted', 'Unavailable'],
  ['nginx', nginx, '8', '14'],
  ['a gRPC span', zipkin, { 'rpc.grpc.status_code': '8' }, { 'rpc.grpc.status_code': '14' }],
  ['an AWS span', zipkin, aws('ThrottlingException', '400'), aws('InternalFailure', '500')],
])('throttling is told from other failures in %s', async (_, row, throttled, failed) => {
  const [trace] = (await open(lines(row(throttled, 0), row(failed, 100)))).traces.values();
  expect([0, 1].map((index) => detailAt(trace, index)?.throttled === true)).toEqual([true, false]);
});
