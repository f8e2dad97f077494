import { iso, lines, T0 } from './logs.ts';

// One request, written as each tool would log it. `ms` after T0 it starts, and it lasts for `took`.

const clf = (ms) => `14/Mar/2025:${iso(ms).slice(11, 19)} +0000`;
const seconds = (ms) => (ms / 1000).toFixed(3);
const request = ({ method, path }) => `${method} ${path} HTTP/1.1`;
const common = (call) => `192.0.2.7 - - [${clf(call.ms)}] "${request(call)}" ${call.status} 5`;
const grpcHeader = ({ grpc }) => (grpc === undefined ? {} : { 'Grpc-Status': [grpc] });
const rows =
  (write, ...above) =>
  (calls) =>
    lines(...above, ...calls.map(write));
const caddyEntry = (call) => ({
  request: { method: call.method, host: 'stock', uri: call.path },
  duration: call.took / 1000,
  status: call.status,
  resp_headers: { Date: ['today'], ...grpcHeader(call) },
});
const envoyStart = (call) => `[${iso(call.ms)}] "${request(call)}" ${call.status} -`;
const envoyEnd = (call) => `0 5 ${call.took} 1 "-" "an agent" "id" "stock" "10.0.0.1:80"`;

const WRITERS = {
  CSV: rows(
    (c) => `${iso(c.ms)},stock,${c.method},${c.path},${c.grpc ?? ''},${c.took},${c.status}`,
    'timestamp,dependency,method,path,upstream_grpc_status,duration_ms,status',
  ),
  'CSV that ends in the duration': rows(
    (c) => `${iso(c.ms)},stock,${c.method},${c.status},${c.took}`,
    'timestamp,dependency,method,status,duration_ms',
  ),
  'CSV that ends in the time': rows(
    (c) => `stock,${c.method},${c.status},${c.took},${iso(c.ms)}`,
    'dependency,method,status,duration_ms,timestamp',
  ),
  'CSV with quoted lines': rows(
    (c) => `${T0 + c.ms},${c.method},${c.status},${c.took},"a, b\nc","stock"`,
    'timestamp,method,status,duration_ms,note,dependency',
  ),
  'JSON Lines': rows((c) => ({
    timestamp: iso(c.ms),
    dependency: 'stock',
    method: c.method,
    duration_ms: c.took,
    status: c.status,
    response: { 'grpc-status': c.grpc },
  })),
  Envoy: rows((c) => `${envoyStart(c)} ${envoyEnd(c)}${c.grpc ? ` grpc_status=${c.grpc}` : ''}`),
  Istio: rows(
    (c) =>
      `${envoyStart(c)} via_upstream - "-" ${envoyEnd(c)} outbound|80||stock 10.0.0.2:1 10.0.0.3:80 10.0.0.2:2 - default`,
  ),
  'Envoy JSON': rows((c) => ({
    start_time: iso(c.ms),
    method: c.method,
    path: c.path,
    response_code: c.status,
    response_flags: '-',
    duration: c.took,
    upstream_cluster: 'stock',
    'grpc-status': c.grpc,
  })),
  nginx: rows(
    (c) =>
      `${common(c)} "-" "an agent" msec=${seconds(T0 + c.ms + c.took)} upstream=stock grpc_status=${c.grpc ?? '-'} rt=${seconds(c.took)}`,
  ),
  'nginx with bare times': rows((c) => `${common(c)} "-" "an agent" ${seconds(c.took + 3)} ${seconds(c.took)}`),
  LTSV: rows(
    (c) =>
      `time:${iso(c.ms + c.took)}\treq:${request(c)}\tgrpc_status:${c.grpc ?? '-'}\tapptime:${seconds(c.took)}\tvhost:stock\tstatus:${c.status}`,
  ),
  Apache: rows((c) => `stock:80 ${common(c)} "-" "an agent" ${Math.floor(c.took / 1000)}/${c.took * 1000}`),
  HAProxy: rows(
    (c) =>
      `192.0.2.7:4000 [14/Mar/2025:${iso(c.ms).slice(11, 23)}] web stock/s1 0/0/1/2/${c.took} ${c.status} 5 - - ---- 1/1/0/0/0 0/0 {a} "${request(c)}"`,
  ),
  ALB: rows(
    (c) =>
      `https ${iso(c.ms + c.took)} app/shop/9f 192.0.2.7:4000 10.0.0.1:80 0.001 ${seconds(c.took)} 0.000 ${c.status} ${c.status} 34 366 "${request(c)}" "an agent" C TLSv1.2 arn:targetgroup/stock/0a "Root=1" "a" "-" 0 ${iso(c.ms)} "forward" "-" "-"`,
  ),
  Caddy: rows((c) => ({
    level: 'info',
    ts: (T0 + c.ms + c.took) / 1000,
    logger: 'http.log.access.log0',
    ...caddyEntry(c),
  })),
  "Caddy's console": rows(
    (c) =>
      `${iso(c.ms + c.took)
        .replace('T', ' ')
        .replaceAll('-', '/')
        .slice(0, -1)}\tINFO\thttp.log.access\thandled request\t${JSON.stringify(caddyEntry(c))}`,
  ),
  Traefik: rows((c) => `${common(c)} "-" "an agent" 7 "stock" "http://10.0.0.1:80" ${c.took}ms`),
  'Traefik JSON': rows((c) => ({
    DownstreamStatus: c.status,
    Duration: c.took * 1e6,
    RequestMethod: c.method,
    RequestPath: c.path,
    ServiceName: 'stock',
    StartUTC: iso(c.ms),
    'origin_Trailer:Grpc-Status': c.grpc,
  })),
  'pino-http': rows((c) => ({
    level: 30,
    time: T0 + c.ms + c.took,
    req: { method: c.method, url: c.path, headers: { host: 'stock' } },
    res: { statusCode: c.status, headers: grpcHeader(c) },
    responseTime: c.took,
  })),
  'JMeter CSV': rows(
    (c) => `${T0 + c.ms},${c.took},stock,${c.status},true,12`,
    'timeStamp,elapsed,label,responseCode,success,Connect',
  ),
  'JMeter XML': rows(
    (c) =>
      `<httpSample t="${c.took}" ts="${T0 + c.ms}" s="true" lb="stock" rc="${c.status}"><method>${c.method}</method></httpSample>`,
    '<testResults>',
  ),
  k6: rows((c) => ({
    metric: 'http_req_duration',
    type: 'Point',
    data: {
      time: iso(c.ms + c.took),
      value: c.took,
      tags: { method: c.method, status: `${c.status}`, url: `http://stock${c.path}`, grpc_status: c.grpc },
    },
  })),
  vegeta: rows((c) => ({
    attack: '',
    code: c.status,
    timestamp: iso(c.ms),
    latency: c.took * 1e6,
    method: c.method,
    url: `http://stock${c.path}`,
    headers: grpcHeader(c),
  })),
  Gatling: rows(
    (c) =>
      `REQUEST\t\tget\t${T0 + c.ms}\t${T0 + c.ms + c.took}\t${c.status === 200 ? 'OK\t ' : `KO\tstatus.find.is(200), but actually found ${c.status}`}`,
    `RUN\tstock\tstock\t${T0}\t \t3.9.5`,
  ),
  HAR: (calls) =>
    JSON.stringify({
      log: {
        version: '1.2',
        entries: calls.map((c) => ({
          startedDateTime: iso(c.ms),
          time: c.took,
          request: { method: c.method, url: `http://stock${c.path}` },
          response: { status: c.status, headers: c.grpc && [{ name: 'grpc-status', value: c.grpc }] },
        })),
      },
    }),
  Zipkin: (calls) =>
    JSON.stringify(
      calls.map((c) => ({
        traceId: '1',
        id: `${c.ms}`,
        kind: 'CLIENT',
        timestamp: (T0 + c.ms) * 1000,
        duration: c.took * 1000,
        tags: {
          'peer.service': 'stock',
          'http.method': c.method,
          'http.status_code': `${c.status}`,
          'grpc.status_code': c.grpc,
        },
      })),
    ),
};

/** The names of the formats that `logOf` writes. */
export const FORMATS = Object.keys(WRITERS);

/** A log of these calls, two seconds apart. Each is a quick, successful GET unless it says otherwise. */
export const logOf = (format, ...calls) =>
  WRITERS[format](
    calls.map((call, index) => ({ ms: index * 2000, took: 120, method: 'GET', path: '/a', status: 200, ...call })),
  );
