import { isThrottlingGrpcStatus, outcomeOfGrpcStatus } from '../../../clients/logged-code.ts';
import type { Outcome } from '../../../core/verdict.ts';
import { instanceIn } from '../decode/instance-column.ts';
import { rowByRow, sampleJsonRows } from '../decode/json-rows.ts';
import { firstText, textOf } from '../decode/json-values.ts';
import { lineByLine, STRAY_LINE, sampleLines } from '../decode/lines.ts';
import { quotedFields } from '../decode/quoted-fields.ts';
import { checked } from '../fields/checked-call.ts';
import { hasColumn } from '../fields/columns.ts';
import { plainHost, wholeOrHost } from '../fields/names.ts';
import { numberOf } from '../fields/numbers.ts';
import { outcomeOfStatusText } from '../fields/statuses.ts';
import { timestampReader } from '../fields/timestamps.ts';
import {
  type Fields,
  LeftOut,
  LogError,
  type LogFormat,
  type LogOptions,
  type LogReader,
  type LogText,
  NO_UPSTREAM,
  type Reading,
  Unreadable,
} from '../log-format.ts';

const START = /^\[\d{4}-\d\d-\d\dT[\d:.]+Z\] "/;
/** Envoy's own messages, and those of Istio's agent. */
const OWN_MESSAGES = /^(?:\[\d{4}-\d\d-\d\d [\d:.]+\]\[|\S+\t(?:trace|debug|info|warn|warning|error|critical)\t)/;
const GRPC_STATUSES = ['grpc_status', 'grpc_status_number'];
const TIMES = ['start_time', '@timestamp', 'timestamp'];
const PATHS = ['path', 'x_envoy_original_path', 'x-envoy-origin-path', ':path', 'request_path', 'uri'];
const GRPC_PATH = /^\/[\w.]+\/[A-Z]\w*$/;
const INBOUND = new LeftOut('of the requests, which are inbound: calls to this service and not from it');

/** The response flags, by what they say of a call. No healthy host (UH) is a failure, since that is what an outage looks like. */
const FLAGS = {
  unrouted: /\b(?:NR|NC)\b/,
  refused: /\b(?:UO|RL|RLSE|UAEX|OM|DO)\b/,
  failed: /\b(?:UH|UF|UT|UC|UR|LR|UPE|UMSDR|DF)\b/,
  idle: /\bSI\b/,
  clientLeft: /\b(?:DC|DR|DPE|DownstreamConnectionTermination|DownstreamRemoteReset)\b/,
};

/** The access logs of Envoy and Istio, as text in their default formats or as JSON. Calls group by cluster or authority. */
export const envoy: LogFormat = {
  name: 'Envoy',
  whenEmpty: "give the log of the caller's sidecar or of a gateway",
  open(text, options): LogReader | undefined {
    const read = entryReader(text);
    if (!sampleLines(text).some((line) => START.test(line) && fieldsOf(line) !== undefined))
      return openJson(text, options, read);
    return lineByLine(text, (line) => {
      if (!START.test(line)) return OWN_MESSAGES.test(line) ? undefined : STRAY_LINE;
      const fields = fieldsOf(line);
      return fields ? read(fields) : new Unreadable("it is not in Envoy's or Istio's default format", 'recurring');
    });
  },
};

function openJson(text: LogText, options: LogOptions, read: (entry: Fields) => Reading): LogReader | undefined {
  const isEntry = (row: Fields): boolean =>
    'response_code' in row && ('response_flags' in row || 'upstream_cluster' in row);
  const entry = sampleJsonRows(text).find(isEntry);
  if (entry === undefined) return undefined;
  if (!hasColumn('duration', Object.keys(entry), options)) {
    throw new LogError(`${text.path}: this Envoy log has no durations; add duration: "%DURATION%" to its json_format`);
  }
  // If the log has its own key names, or the user named columns, leave it to the general JSON reader.
  const named = options.timeColumn ?? options.durationColumn ?? options.statusColumn;
  if (named !== undefined || !('duration' in entry) || firstText(entry, TIMES) === '') return undefined;
  return rowByRow(text, (row) => ('response_code' in row ? read(row) : undefined), OWN_MESSAGES);
}

/** A line's values under their JSON keys. Istio's versions put different details before the four numbers. */
function fieldsOf(line: string): Fields | undefined {
  const values = quotedFields(line);
  const isCount = (index: number): boolean => /^\d+$/.test(values[index] ?? '');
  const counts = values.findIndex(
    (_, index) => index >= 4 && isCount(index) && isCount(index + 1) && isCount(index + 2),
  );
  if (counts === -1 || values.length < counts + 9) return undefined;
  const [time = '', request = '', response_code, response_flags] = values;
  const [method, path] = request.split(' ', 2);
  const [, , duration, , , , , authority, upstream_host, upstream_cluster, , , , , route_name] = values.slice(counts);
  const start_time = time.slice(1, -1);
  return {
    start_time,
    method,
    path,
    response_code,
    response_flags,
    duration,
    authority,
    upstream_host,
    upstream_cluster,
    route_name,
  };
}

function entryReader({ warn }: LogText): (entry: Fields) => Reading {
  const readTime = timestampReader();
  return (entry) => {
    const cluster = textOf(entry.upstream_cluster).replace(/;$/, '');
    const flags = textOf(entry.response_flags);
    if (/^(?:inbound(?:-vip)?\||InboundPassthrough)/.test(cluster)) return INBOUND;
    if (FLAGS.unrouted.test(flags) || cluster === 'BlackHoleCluster') return NO_UPSTREAM;
    const timeMs = readTime(firstText(entry, TIMES));
    if (typeof timeMs !== 'number') return timeMs;

    const status = textOf(entry.response_code);
    const method = textOf(entry.method);
    const isTcp = 'method' in entry && method === '' && outcomeOfStatusText(status) === undefined;
    if (isTcp) warn("Envoy's TCP lines time whole connections, each of which is taken as one call");
    const authority = plainHost(firstText(entry, ['authority', ':authority']));
    const host = wholeOrHost(textOf(entry.upstream_host));
    // Istio's clusters read outbound|port|subset|host.
    const service = cluster === 'PassthroughCluster' ? '' : cluster.split('|').at(-1);
    const outcome = outcomeOf(status, flags, isTcp);
    const grpcOutcome = outcome === 'success' ? outcomeOfGrpc(entry) : undefined;
    return checked({
      dependency: service || authority || host,
      timeMs,
      durationMs: numberOf(entry.duration),
      outcome: grpcOutcome ?? outcome,
      status,
      throttled: grpcOutcome === 'failure' && isThrottlingGrpcStatus(firstText(entry, GRPC_STATUSES)),
      action: method,
      operation: firstText(entry, PATHS),
      instance: instanceIn(entry) || textOf(entry.hostname),
      protocol: isTcp ? 'other' : 'http',
      fields: { cluster, host, route: entry.route_name, ...entry, authority },
    });
  };
}

/** A gRPC call is a 200 however it ends. Envoy may log `Unknown` for a 200 that is no gRPC call, so that needs a path. */
function outcomeOfGrpc(entry: Fields): Outcome | undefined {
  const status = firstText(entry, GRPC_STATUSES);
  if (/^(?:2|unknown)$/i.test(status) && !GRPC_PATH.test(textOf(entry.path))) return undefined;
  return outcomeOfGrpcStatus(status);
}

function outcomeOf(status: string, flags: string, isTcp: boolean): Outcome {
  if (FLAGS.refused.test(flags)) return 'refused';
  if (FLAGS.failed.test(flags)) return 'failure';
  if (isTcp) return 'success';
  if (FLAGS.idle.test(flags)) return 'failure';
  // With no response and no flag that blames the upstream, the client has gone.
  return outcomeOfStatusText(status) ?? (flags === '' || FLAGS.clientLeft.test(flags) ? 'cancelled' : 'failure');
}
