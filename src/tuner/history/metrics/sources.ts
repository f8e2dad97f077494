import { METRICS } from '../../../config/metrics.ts';
import { plainHost } from '../../logs/fields/names.ts';
import { firstOf, type Labels, type Matcher } from '../server/selector.ts';
import { type Ending, endings } from './endings.ts';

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
  labels: ['server_port', 'net_peer_port'],
  join: (name: string, port: string): string => plainHost(`${name}:${port}`),
};
const byNamespace = (...labels: string[]): Source['qualifier'] => ({
  labels,
  join: (name, namespace) => `${name}.${namespace}`,
});

function grpcMethod(service: string, method: string): (labels: Labels) => string {
  return (labels) => {
    const [ofService = '', name = ''] = [labels[service], labels[method]];
    if (/^(?:_OTHER|other|)$/.test(name)) return '';
    return name.includes('/') || ofService === '' ? name.replace(/^\//, '') : `${ofService}/${name}`;
  };
}

const OTEL_HTTP = {
  protocol: 'http',
  dependency: ['server_address', 'net_peer_name', 'http_host'],
  nameOf: plainHost,
  qualifier: BY_PORT,
  status: ['http_response_status_code', 'http_status_code', 'error_type'],
  endingOf: (labels: Labels) =>
    endings.http(firstOf(labels, ['http_response_status_code', 'http_status_code']), labels.error_type),
  path: ['url_template'],
  method: ['http_request_method', 'http_method'],
} as const;

const RPC_STATUS = ['rpc_status_code', 'rpc_response_status_code', 'rpc_grpc_status_code', 'error_type'];
const OTEL_RPC = {
  protocol: 'grpc',
  qualifier: BY_PORT,
  status: RPC_STATUS,
  endingOf: (labels: Labels) => endings.grpc(firstOf(labels, RPC_STATUS) || 'OK'),
  operation: grpcMethod('rpc_service', 'rpc_method'),
} as const;

const MICROMETER = {
  protocol: 'http',
  dependency: ['client_name', 'clientName'],
  status: ['status', 'outcome'],
  endingOf: endings.micrometer,
  path: ['uri'],
  method: ['method'],
} as const;

/** Istio's sidecars leave `envoy_` out of their labels. */
const ENVOY_CLUSTER = ['envoy_cluster_name', 'cluster_name'];
/** The clusters of the service itself, and of the proxy's own business. */
const NO_DEPENDENCY = 'inbound.*|([xs]ds[-_](grpc|cluster)|prometheus_stats|agent);?';

/** The metrics that are found unaided. OpenTelemetry's exporters differ in whether they add the unit to a name. */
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
  {
    ...OTEL_HTTP,
    title: 'OpenTelemetry HTTP',
    timers: ['http_client_request_duration_seconds', 'http_client_request_duration'],
    unitMs: 1000,
  },
  {
    ...OTEL_HTTP,
    title: 'OpenTelemetry HTTP, old names',
    timers: ['http_client_duration_milliseconds', 'http_client_duration'],
    unitMs: 1,
  },
  {
    ...OTEL_RPC,
    title: 'OpenTelemetry RPC',
    timers: ['rpc_client_call_duration_seconds', 'rpc_client_call_duration'],
    unitMs: 1000,
    dependency: ['server_address', 'rpc_service', 'rpc_method'],
    nameOf: (value) => value.replace(/^([^/]+)\/.*/, '$1'),
  },
  {
    ...OTEL_RPC,
    title: 'OpenTelemetry RPC, old names',
    timers: ['rpc_client_duration_milliseconds', 'rpc_client_duration'],
    unitMs: 1,
    dependency: ['rpc_service', 'server_address', 'net_peer_name'],
  },
  { ...MICROMETER, title: 'Micrometer', timers: ['http_client_requests_seconds'], unitMs: 1000 },
  { ...MICROMETER, title: 'Micrometer over OTLP', timers: ['http_client_requests_milliseconds'], unitMs: 1 },
  {
    title: 'gRPC',
    protocol: 'grpc',
    timers: ['call', 'attempt'].flatMap((kind) => [
      `grpc_client_${kind}_duration_seconds`,
      `grpc_client_${kind}_duration`,
    ]),
    unitMs: 1000,
    dependency: ['grpc_target'],
    nameOf: (target) => plainHost(target.replace(/^[a-z]+:\/\/[^/]*\//, '')),
    status: ['grpc_status'],
    endingOf: ({ grpc_status = 'OK' }) => endings.grpc(grpc_status),
    operation: grpcMethod('', 'grpc_method'),
  },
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
    operation: grpcMethod('grpc_service', 'grpc_method'),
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
