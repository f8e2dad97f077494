import { METRICS } from '../../../config/metrics.ts';
import { plainHost } from '../../logs/fields/names.ts';
import { firstOf, type Labels, type Matcher } from '../server/selector.ts';
import { type Ending, endings } from './endings.ts';
import { spelled, timerSpellings } from './spellings.ts';

/** One library's or proxy's metrics of the calls that it makes. Of each list of names, the first that exists is used. */
export interface Source {
  readonly title: string;
  /** Sources of different protocols count different calls, so they are read together. */
  readonly protocol?: 'http' | 'grpc';
  /** The counter of calls. Without one, the timer's own count is used. */
  readonly counters?: readonly string[];
  /** The histogram or summary of durations. */
  readonly timers?: readonly string[];
  /** The milliseconds in one unit of the timer. */
  readonly unitMs: number;
  /** A counter of calls that were never sent, and that the others leave out. */
  readonly refusals?: string;
  /** A counter of those failures that were timeouts. */
  readonly timeouts?: string;
  /** Picks the calls that a service makes from those that it gets. */
  readonly matchers?: readonly Matcher[];
  /** The labels that may name the dependency. */
  readonly dependency: readonly string[];
  /** Turns that label's value into the name. By default it only takes out what may be private, as a URL's query. */
  readonly nameOf?: (value: string) => string;
  /** Tells apart two dependencies of one name. */
  readonly qualifier?: { readonly labels: readonly string[]; join(name: string, value: string): string };
  /** The labels that may name the calling service, if not the usual ones. */
  readonly service?: readonly string[];
  /** The labels whose values `--success` and `--failure` apply to. */
  readonly status: readonly string[];
  /** How a series' calls ended; undefined if they are no calls. */
  readonly endingOf: (labels: Labels) => Ending | undefined;
  /** The name that the program gives the operation. */
  readonly operation?: (labels: Labels) => string;
  /** The labels that may hold the request's path or its template. */
  readonly path?: readonly string[];
  readonly method?: readonly string[];
}

const BY_PORT = {
  labels: spelled('server.port', 'net.peer.port'),
  join: (name: string, port: string): string => plainHost(`${name}:${port}`),
};
const byNamespace = (...labels: string[]): Source['qualifier'] => ({
  labels,
  join: (name, namespace) => `${name}.${namespace}`,
});

function grpcMethod(service: readonly string[], method: readonly string[]): (labels: Labels) => string {
  return (labels) => {
    const [ofService, name] = [firstOf(labels, service), firstOf(labels, method)];
    if (/^(?:_OTHER|other|)$/.test(name)) return '';
    return name.includes('/') || ofService === '' ? name.replace(/^\//, '') : `${ofService}/${name}`;
  };
}

/** One source for each spelling of its timers, since two services on one server may spell them differently. */
function inEachSpelling(
  unit: 'seconds' | 'milliseconds',
  names: readonly string[],
  source: Omit<Source, 'timers' | 'unitMs'>,
): Source[] {
  return timerSpellings(unit, names).map((timers) => ({ ...source, timers, unitMs: unit === 'seconds' ? 1000 : 1 }));
}

const HTTP_STATUS = spelled('http.response.status_code', 'http.status_code');
const ERROR_TYPE = spelled('error.type');
const OTEL_HTTP = {
  protocol: 'http',
  dependency: spelled('server.address', 'net.peer.name', 'http.host'),
  nameOf: plainHost,
  qualifier: BY_PORT,
  status: [...HTTP_STATUS, ...ERROR_TYPE],
  endingOf: (labels: Labels) => endings.http(firstOf(labels, HTTP_STATUS), firstOf(labels, ERROR_TYPE)),
  path: spelled('url.template'),
  method: spelled('http.request.method', 'http.method'),
} as const;

const RPC_STATUS = spelled('rpc.status_code', 'rpc.response.status_code', 'rpc.grpc.status_code', 'error.type');
const OTEL_RPC = {
  protocol: 'grpc',
  qualifier: BY_PORT,
  status: RPC_STATUS,
  endingOf: (labels: Labels) => endings.grpc(firstOf(labels, RPC_STATUS) || 'OK'),
  operation: grpcMethod(spelled('rpc.service'), spelled('rpc.method')),
} as const;

const GRPC_STATUS = spelled('grpc.status');

const MICROMETER = {
  protocol: 'http',
  dependency: spelled('client.name', 'clientName'),
  status: ['status', 'outcome'],
  endingOf: endings.micrometer,
  path: ['uri'],
  method: ['method'],
} as const;

/** Istio's sidecars leave `envoy_` out of their labels. */
const ENVOY_CLUSTER = ['envoy_cluster_name', 'cluster_name'];
/** The clusters of the service itself, and of the proxy's own business. */
const NO_DEPENDENCY = 'inbound.*|([xs]ds[-_](grpc|cluster)|prometheus_stats|agent);?';

/** The metrics that are found unaided. */
export const SOURCES: readonly Source[] = [
  {
    title: 'Switchgear',
    counters: [METRICS.calls.name],
    timers: [METRICS.duration.name],
    unitMs: 1000,
    refusals: METRICS.refusals.name,
    timeouts: METRICS.timeouts.name,
    dependency: ['dependency'],
    nameOf: (name) => name,
    status: ['outcome'],
    endingOf: endings.switchgear,
    operation: ({ operation = '' }) => operation,
  },
  {
    title: 'Resilience4j',
    timers: ['resilience4j_circuitbreaker_calls_seconds'],
    unitMs: 1000,
    refusals: 'resilience4j_circuitbreaker_not_permitted_calls_total',
    dependency: ['name'],
    nameOf: (name) => name,
    status: ['kind'],
    endingOf: endings.resilience4j,
  },
  ...inEachSpelling('seconds', ['http.client.request.duration'], { ...OTEL_HTTP, title: 'OpenTelemetry HTTP' }),
  ...inEachSpelling('milliseconds', ['http.client.duration'], { ...OTEL_HTTP, title: 'OpenTelemetry HTTP, old names' }),
  ...inEachSpelling('seconds', ['rpc.client.call.duration'], {
    ...OTEL_RPC,
    title: 'OpenTelemetry RPC',
    dependency: spelled('server.address', 'rpc.service', 'rpc.method'),
    nameOf: (value) => value.replace(/^([^/]+)\/.*/, '$1'),
  }),
  ...inEachSpelling('milliseconds', ['rpc.client.duration'], {
    ...OTEL_RPC,
    title: 'OpenTelemetry RPC, old names',
    dependency: spelled('rpc.service', 'server.address', 'net.peer.name'),
  }),
  { ...MICROMETER, title: 'Micrometer', timers: ['http_client_requests_seconds'], unitMs: 1000 },
  // Micrometer's unit can be set, so its name is not known without one.
  { ...MICROMETER, title: 'Micrometer over OTLP', timers: spelled('http.client.requests_milliseconds'), unitMs: 1 },
  ...inEachSpelling('seconds', ['grpc.client.call.duration', 'grpc.client.attempt.duration'], {
    title: 'gRPC',
    protocol: 'grpc',
    dependency: spelled('grpc.target'),
    nameOf: (target) => plainHost(target.replace(/^[a-z]+:\/\/[^/]*\//, '')),
    status: GRPC_STATUS,
    endingOf: (labels) => endings.grpc(firstOf(labels, GRPC_STATUS) || 'OK'),
    operation: grpcMethod([], spelled('grpc.method')),
  }),
  {
    title: "gRPC's middleware",
    protocol: 'grpc',
    counters: ['grpc_client_handled_total'],
    timers: ['grpc_client_handling_seconds'],
    unitMs: 1000,
    // A stream lasts as long as its caller likes, so its duration is no latency.
    matchers: [{ label: 'grpc_type', operator: '!~', value: '(?i).*stream.*' }],
    dependency: ['grpc_service'],
    status: ['grpc_code'],
    endingOf: ({ grpc_code = 'OK' }) => endings.grpc(grpc_code),
    operation: grpcMethod(['grpc_service'], ['grpc_method']),
  },
  {
    title: 'Istio',
    counters: ['istio_requests_total'],
    timers: ['istio_request_duration_milliseconds'],
    unitMs: 1,
    matchers: [{ label: 'reporter', operator: '=', value: 'source' }],
    dependency: ['destination_service', 'destination_service_name'],
    service: ['source_workload', 'source_workload_namespace'],
    status: ['response_code', 'response_flags', 'grpc_response_status'],
    endingOf: endings.istio,
  },
  {
    title: 'Envoy',
    counters: ['envoy_cluster_upstream_rq', 'envoy_cluster_upstream_rq_xx', 'envoy_cluster_upstream_rq_xx_total'],
    timers: ['envoy_cluster_upstream_rq_time'],
    unitMs: 1,
    matchers: ENVOY_CLUSTER.map((label) => ({ label, operator: '!~', value: NO_DEPENDENCY })),
    dependency: ENVOY_CLUSTER,
    // Istio's clusters read outbound|port|subset|host.
    nameOf: (cluster) => cluster.slice(cluster.lastIndexOf('|') + 1).replace(/;$/, ''),
    status: ['envoy_response_code', 'envoy_response_code_class', 'response_code'],
    endingOf: endings.envoy,
  },
  {
    title: 'Linkerd',
    counters: ['response_total'],
    timers: ['response_latency_ms'],
    unitMs: 1,
    matchers: [{ label: 'direction', operator: '=', value: 'outbound' }],
    dependency: ['authority', 'dst_service', 'dst_deployment'],
    nameOf: plainHost,
    service: ['deployment', 'statefulset', 'daemonset', 'namespace'],
    status: ['status_code', 'grpc_status', 'classification'],
    endingOf: endings.linkerd,
  },
  {
    title: 'ingress-nginx',
    protocol: 'http',
    counters: ['nginx_ingress_controller_requests', 'nginx_ingress_controller_requests_total'],
    timers: ['nginx_ingress_controller_response_duration_seconds', 'nginx_ingress_controller_request_duration_seconds'],
    unitMs: 1000,
    // Where the scrape adds labels of the same names, Prometheus renames the controller's own.
    dependency: ['exported_service', 'service'],
    qualifier: byNamespace('exported_namespace', 'namespace'),
    service: ['controller_class'],
    status: ['status'],
    endingOf: ({ status = '' }) => endings.http(status),
    method: ['method'],
  },
];
