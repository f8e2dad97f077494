import { isThrottlingGrpcStatus, outcomeOfGrpcStatus } from '../../../clients/logged-code.ts';
import type { Outcome } from '../../../core/verdict.ts';
import { instanceIn } from '../decode/instance-column.ts';
import { firstText, textOf } from '../decode/json-values.ts';
import { checked, tidyMs } from '../fields/checked-call.ts';
import { plainHost } from '../fields/names.ts';
import { numberOf } from '../fields/numbers.ts';
import { isHttpStatus, outcomeOfAnswer } from '../fields/statuses.ts';
import { timestampReader } from '../fields/timestamps.ts';
import { type Fields, type LoggedCall, NO_UPSTREAM, type Readings, Unreadable } from '../log-format.ts';

/** The variables that hold a time, the most exact first. JSON logs often give it a key of their own. */
export const TIMES: readonly string[] = ['msec', 'time_iso8601', 'time_local', '@timestamp', 'timestamp', 'time'];
/** The variables that hold a duration. */
export const DURATIONS: readonly string[] = ['upstream_response_time', 'request_time'];
/** The variables that hold a status. */
export const STATUSES: readonly string[] = ['status', 'upstream_status'];

const UPSTREAMS = ['proxy_upstream_name', 'proxy_host', 'upstream_name', 'service_name'];
const HOSTS = ['host', 'vhost', 'http_host', 'server_name'];
const PATHS = ['request_uri', 'request', 'path', 'uri', 'document_uri'];
const GRPC_STATUSES = [
  'upstream_trailer_grpc_status',
  'upstream_http_grpc_status',
  'sent_trailer_grpc_status',
  'sent_http_grpc_status',
  'grpc_status',
];
const CLIENT_LEFT = '499';
/**
 * In `$upstream_*` variables, a comma separates the servers that nginx tried, and a colon separates internal redirects.
 */
const BETWEEN_TRIES = /, | : /;
const NO_STATUS = new Unreadable('it has no valid status', 'recurring');

const listOf = (value: unknown): string[] => textOf(value).split(BETWEEN_TRIES);
const msOf = (seconds: unknown): number => tidyMs(numberOf(seconds) * 1000);

/** A gRPC call is a 200 however it ends. */
function outcomeOf(status: string, grpcStatus: string): Outcome {
  const outcome = outcomeOfAnswer(status);
  return (outcome === 'success' && grpcStatus && outcomeOfGrpcStatus(grpcStatus)) || outcome;
}

/**
 * Makes the function that turns one request's variables into a call, as its client saw it: all of nginx's tries together,
 * with the last one's status. Where calls group by server, each try is a call.
 */
export function requestReader(dependencyColumn: string | undefined): (fields: Fields) => Readings {
  const readTime = timestampReader();
  const askedByServer = dependencyColumn !== undefined && /^\$?upstream_addr$/i.test(dependencyColumn);

  return (fields) => {
    const time = firstText(fields, TIMES);
    const endMs = readTime(time);
    if (typeof endMs !== 'number') return endMs;
    const sent = textOf(fields.status);
    const statuses = listOf(fields.upstream_status);
    const status = sent === CLIENT_LEFT || !isHttpStatus(statuses.at(-1) ?? '') ? sent : (statuses.at(-1) ?? '');
    if (!/^\d{1,3}$/.test(status)) return NO_STATUS;

    const upstream = firstText(fields, UPSTREAMS);
    const triesMs = listOf(fields.upstream_response_time).map((seconds) =>
      textOf(seconds) === '' ? undefined : msOf(seconds),
    );
    const timed = triesMs.some((ms) => ms !== undefined);
    if (!timed && answeredItself(fields, status, upstream)) return NO_UPSTREAM;
    const requestMs = msOf(fields.request_time);
    // The try that the client walked away from may have no time of its own.
    const abandoned = status === CLIENT_LEFT && !triesMs.at(-1) && requestMs > 0;
    const durationMs = timed && !abandoned ? triesMs.reduce((sum: number, ms) => sum + (ms ?? 0), 0) : requestMs;
    const leadMs = Math.max(requestMs || 0, durationMs);
    const grpcStatus = firstText(fields, GRPC_STATUSES);
    const endSecond = !time.includes('.') && endMs % 1000 === 0;

    /** The part of the request that began `afterMs` into it. */
    const part = (afterMs: number, ms: number, partStatus: string, server: string): LoggedCall => ({
      dependency: upstream || plainHost(firstText(fields, HOSTS)) || server,
      timeMs: endSecond ? endMs - Math.round((leadMs - afterMs - ms) / 1000) * 1000 : endMs - leadMs + afterMs,
      endSecond,
      durationMs: ms,
      outcome: outcomeOf(partStatus, grpcStatus),
      status: partStatus,
      throttled: grpcStatus !== '' && isThrottlingGrpcStatus(grpcStatus),
      action: firstText(fields, ['request_method', 'method', 'request']),
      operation: firstText(fields, PATHS),
      instance: instanceIn(fields) || textOf(fields.hostname),
      protocol: 'http',
      fields: askedByServer ? { ...fields, upstream_addr: server } : fields,
    });
    const servers = listOf(fields.upstream_addr);
    const whole = checked(part(0, durationMs, status, servers.at(-1) ?? ''));
    const byServer =
      askedByServer || (dependencyColumn === undefined && firstText(fields, [...UPSTREAMS, ...HOSTS]) === '');
    if (whole instanceof Unreadable || !byServer || servers.length < 2 || servers.length !== triesMs.length)
      return whole;

    let afterMs = 0;
    return servers.map((server, index) => {
      const ms = triesMs[index] ?? 0;
      afterMs += ms;
      return part(afterMs - ms, ms, index === servers.length - 1 ? status : (statuses[index] ?? ''), server);
    });
  };
}

/**
 * Whether nginx answered without needing an upstream. A failed DNS lookup or a service with no endpoints also leaves no
 * upstream time, but those are the upstream's failures, and are told by their status.
 */
function answeredItself(fields: Fields, status: string, upstream: string): boolean {
  if (!('upstream_response_time' in fields) || textOf(fields.upstream_addr) !== '') return false;
  if (status === CLIENT_LEFT && !('upstream_addr' in fields)) return false;
  return !(status === '502' || status === '504' || (upstream !== '' && (status === '503' || status === CLIENT_LEFT)));
}
