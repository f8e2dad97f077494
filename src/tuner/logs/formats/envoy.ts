import type { Outcome } from '../../../core/verdict.ts';
import { instanceIn } from '../decode/instance-column.ts';
import { rowByRow, sampleJsonRows } from '../decode/json-rows.ts';
import { firstText, textOf } from '../decode/json-values.ts';
import { lineByLine, sampleLines, strayLine } from '../decode/lines.ts';
import { quotedFields } from '../decode/quoted-fields.ts';
import { wantsTable } from '../decode/table-flags.ts';
import { checked } from '../fields/checked-call.ts';
import { mayHoldDuration } from '../fields/columns.ts';
import { grpcStatusIn } from '../fields/grpc-status.ts';
import { plainHost, wholeOrHost } from '../fields/names.ts';
import { numberOf } from '../fields/numbers.ts';
import { envoyAnswered } from '../fields/own-answers.ts';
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
const GRPC_NAMES =
  'OK|Cancell?ed|Unknown|Invalid_?Argument|Deadline_?Exceeded|Not_?Found|Already_?Exists|Permission_?Denied|Resource_?Exhausted|Failed_?Precondition|Aborted|Out_?Of_?Range|Unimplemented|Internal|Unavailable|Data_?Loss|Unauthenticated';
/** A field that was added to a default format for `%GRPC_STATUS%`, with a key or bare. */
const GRPC_FIELD = new RegExp(
  `^(?:grpc[-_]?(?:status|code)\\w*[=:]"?([\\w-]*)"?|((?:${GRPC_NAMES}|${GRPC_NAMES.toUpperCase()})))$`,
);
const TIMES = ['start_time', '@timestamp', 'timestamp'];
const PATHS = ['path', 'x_envoy_original_path', 'x-envoy-origin-path', ':path', 'request_path', 'uri'];
const GRPC_PATH = /^\/[\w.]+\/[A-Z]\w*$/;
const INBOUND = new LeftOut('of the requests, which are inbound: calls to this service and not from it');

/** The response flags, by what they say of a call. No healthy host (UH) is a failure, since that is what an outage looks like. */
const FLAGS = {
  refused: /\b(?:UO|RL|RLSE|UAEX|OM|DO)\b/,
  failed: /\b(?:UH|UF|UT|UC|UR|LR|UPE|UMSDR|DF)\b/,
  idle: /\bSI\b/,
  clientLeft: /\b(?:DC|DR|DPE|DownstreamConnectionTermination|DownstreamRemoteReset)\b/,
};

/** The access logs of Envoy and Istio, as text in their default formats or as JSON. Calls group by cluster or authority. */
export const envoy: LogFormat = {
  name: 'Envoy',
  whenEmpty: "give the log of the caller's sidecar or of a gateway",
  grpcAdvice: 'add %GRPC_STATUS% to the end of its format, or as grpc_status to its json_format',
  open(text, options): LogReader | undefined {
    const read = entryReader(text);
    if (!sampleLines(text).some((line) => START.test(line) && fieldsOf(line) !== undefined))
      return openJson(text, options, read);
    return lineByLine(text, (line) => {
      if (!START.test(line)) return OWN_MESSAGES.test(line) ? undefined : strayLine(line);
      const fields = fieldsOf(line);
      return fields ? read(fields) : new Unreadable("it is not in Envoy's or Istio's default format", 'recurring');
    });
  },
};

function openJson(text: LogText, options: LogOptions, read: (entry: Fields) => Reading): LogReader | undefined {
  const isEntry = (row: Fields): boolean =>
    'response_code' in row && ('response_flags' in row || 'upstream_cluster' in row);
  const entry = sampleJsonRows(text).find(isEntry);
  if (entry === undefined || wantsTable(text, options)) return undefined;
  if (!mayHoldDuration(entry)) {
    throw new LogError(`${text.path}: this Envoy log has no durations; add duration: "%DURATION%" to its json_format`);
  }
  // If the log has its own key names, leave it to the general JSON reader.
  if (!('duration' in entry) || firstText(entry, TIMES) === '') return undefined;
  return rowByRow(text, (row) => ('response_code' in row ? read(row) : undefined), OWN_MESSAGES);
}

/** A line's values under their JSON keys. Istio's versions put different details before the four numbers. */
function fieldsOf(line: string): Fields | undefined {
  const values = quotedFields(line);
  const grpc_status = takeGrpcStatus(values);
  const isCount = (index: number): boolean => /^\d+$/.test(values[index] ?? '');
  const counts = values.findIndex(
    (_, index) => index >= 4 && isCount(index) && isCount(index + 1) && isCount(index + 2),
  );
  if (counts === -1 || values.length < counts + 9) return undefined;
  const [time = '', request = '', response_code, response_flags] = values;
  const [method, path] = request.split(' ', 2);
  const [, , duration, upstream_service_time, , , , authority, upstream_host, upstream_cluster, , , , , route_name] =
    values.slice(counts);
  const start_time = time.slice(1, -1);
  return {
    start_time,
    method,
    path,
    response_code,
    response_flags,
    response_code_details: counts > 4 ? values[4] : undefined,
    grpc_status,
    duration,
    upstream_service_time,
    authority,
    upstream_host,
    upstream_cluster,
    route_name,
  };
}

/** Takes a gRPC status out of a line's values, so that the others are where the default formats have them. */
function takeGrpcStatus(values: string[]): string | undefined {
  // A status starts with a capital and its key with a g, so most fields need no closer look.
  const mayBe = (first: number): boolean => (first >= 65 && first <= 90) || first === 103;
  const index = values.findIndex((value, place) => place > 2 && mayBe(value.charCodeAt(0)) && GRPC_FIELD.test(value));
  if (index === -1) return undefined;
  const [, keyed, bare] = GRPC_FIELD.exec(values.splice(index, 1)[0] ?? '') ?? [];
  return keyed ?? bare;
}

function entryReader({ warn }: LogText): (entry: Fields) => Reading {
  const readTime = timestampReader();
  return (entry) => {
    const cluster = textOf(entry.upstream_cluster).replace(/;$/, '');
    const flags = textOf(entry.response_flags);
    if (/^(?:inbound(?:-vip)?\||InboundPassthrough)/.test(cluster)) return INBOUND;
    if (cluster === 'BlackHoleCluster' || answeredItself(entry, flags)) return NO_UPSTREAM;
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
    return checked({
      dependency: service || authority || host,
      timeMs,
      durationMs: numberOf(entry.duration),
      outcome: outcomeOf(status, flags, isTcp),
      status,
      grpcStatus: grpcStatusOf(entry, method),
      action: method,
      operation: firstText(entry, PATHS),
      instance: instanceIn(entry) || textOf(entry.hostname),
      protocol: isTcp ? 'other' : 'http',
      fields: { cluster, host, route: entry.route_name, ...entry, authority },
    });
  };
}

/** An answer with no upstream host is Envoy's own, unless a flag says why no host was reached. DPE is a malformed request. */
function answeredItself(entry: Fields, flags: string): boolean {
  const details = textOf(entry.response_code_details);
  if (envoyAnswered(flags, details)) return true;
  if ((flags !== '' && flags !== 'DPE') || details === 'via_upstream') return false;
  const hadNoHost = 'upstream_host' in entry && firstText(entry, ['upstream_host', 'upstream_service_time']) === '';
  return hadNoHost && numberOf(entry.response_code) >= 200;
}

/** Envoy may log `Unknown` for a 200 that is no gRPC call, so that status needs a gRPC path. */
function grpcStatusOf(entry: Fields, method: string): string {
  const status = grpcStatusIn(entry, method);
  return /^(?:2|unknown)$/i.test(status) && !GRPC_PATH.test(firstText(entry, PATHS)) ? '' : status;
}

function outcomeOf(status: string, flags: string, isTcp: boolean): Outcome {
  if (FLAGS.refused.test(flags)) return 'refused';
  if (FLAGS.failed.test(flags)) return 'failure';
  if (isTcp) return 'success';
  if (FLAGS.idle.test(flags)) return 'failure';
  // With no response and no flag that blames the upstream, the client has gone.
  return outcomeOfStatusText(status) ?? (flags === '' || FLAGS.clientLeft.test(flags) ? 'cancelled' : 'failure');
}

/** The outcome of an HTTP request with this code and these response flags; undefined if it was no call to an upstream. */
export function outcomeOfEnvoy(status: string, flags: string): Outcome | undefined {
  return envoyAnswered(flags, '') || status.startsWith('1') ? undefined : outcomeOf(status, flags, false);
}
