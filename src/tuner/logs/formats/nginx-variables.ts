import { instanceIn } from '../decode/instance-column.ts';
import { firstText, textOf } from '../decode/json-values.ts';
import { checked, tidyMs } from '../fields/checked-call.ts';
import { grpcStatusIn, withGrpcStatus } from '../fields/grpc-status.ts';
import { isAddress, plainHost } from '../fields/names.ts';
import { numberOf } from '../fields/numbers.ts';
import { isFromCache } from '../fields/own-answers.ts';
import { isHttpStatus, outcomeOfAnswer } from '../fields/statuses.ts';
import { timestampReader } from '../fields/timestamps.ts';
import { type Fields, isCall, type LoggedCall, NO_UPSTREAM, type Readings, Unreadable } from '../log-format.ts';
import type { Variables } from './nginx-template.ts';

/** The variables that hold a time, the most exact first. JSON logs often give it a key of their own. */
export const TIMES: readonly string[] = ['msec', 'time_iso8601', 'time_local', '@timestamp', 'timestamp', 'time'];
/** The variables that hold a duration. */
export const DURATIONS: readonly string[] = ['upstream_response_time', 'request_time'];
/** The variables that hold a status. */
export const STATUSES: readonly string[] = ['status', 'upstream_status'];

const UPSTREAMS = ['proxy_upstream_name', 'proxy_host', 'upstream_name', 'service_name'];
const HOSTS = ['host', 'vhost', 'http_host', 'server_name'];
const PATHS = ['request_uri', 'request', 'path', 'uri', 'document_uri'];
const CACHE_STATUSES = ['upstream_cache_status', 'cache_status', 'cache'];
const OF_THE_UPSTREAM = ['upstream_response_time', 'upstream_addr', 'upstream_status'];
/** The short keys that people give variables. */
const ABBREVIATIONS: ReadonlyMap<string, string> = new Map(
  Object.entries({
    rt: 'request_time',
    reqtime: 'request_time',
    urt: 'upstream_response_time',
    ut: 'upstream_response_time',
    apptime: 'upstream_response_time',
    upstream_time: 'upstream_response_time',
    us: 'upstream_status',
    uaddr: 'upstream_addr',
    sn: 'server_name',
    cs: 'upstream_cache_status',
    ucs: 'upstream_cache_status',
  }),
);
/** An upstream's address ends in a port or is a socket. */
const SERVERS = /^unix:|:\d+$/;
const CLIENT_LEFT = '499';
/**
 * In `$upstream_*` variables, a comma separates the servers that nginx tried, and a colon separates internal redirects.
 */
const BETWEEN_TRIES = /, | : /;
const NO_STATUS = new Unreadable('it has no valid status', 'recurring');

const listOf = (value: unknown): string[] => textOf(value).split(BETWEEN_TRIES);
const msOf = (seconds: unknown): number => tidyMs(numberOf(seconds) * 1000);

/** A line's `key=value` pairs or labels, under the names of the variables that they stand for. */
export function variablesOf(pairs: Variables): Variables {
  const values: Variables = {};
  for (const key in pairs) values[ABBREVIATIONS.get(key) ?? key] = pairs[key] as string;
  const { ua, upstream } = pairs;
  // `ua` may as well be the user agent.
  if (ua !== undefined && (SERVERS.test(ua) || (!ua.includes('/') && 'upstream_response_time' in values)))
    values.upstream_addr = ua;
  if (upstream === undefined) return values;
  const holdsServers =
    !('upstream_addr' in values) && (upstream.startsWith('unix:') || isAddress(listOf(upstream)[0] ?? ''));
  values[holdsServers ? 'upstream_addr' : 'proxy_host'] = upstream;
  return values;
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
    const cacheStatus = firstText(fields, CACHE_STATUSES);
    if (!timed && (isFromCache(cacheStatus) || answeredItself(fields, status, upstream))) return NO_UPSTREAM;
    // nginx serves a stale answer after a try only if that try failed.
    const wasRescued = cacheStatus === 'STALE' && !('upstream_status' in fields) && !('cache' in fields);
    const requestMs = msOf(fields.request_time);
    // The try that the client walked away from may have no time of its own.
    const abandoned = status === CLIENT_LEFT && !triesMs.at(-1) && requestMs > 0;
    const durationMs = timed && !abandoned ? triesMs.reduce((sum: number, ms) => sum + (ms ?? 0), 0) : requestMs;
    const leadMs = Math.max(requestMs || 0, durationMs);
    const action = firstText(fields, ['request_method', 'method', 'request']);
    const grpcStatus = grpcStatusIn(fields, action);
    const endSecond = !time.includes('.') && endMs % 1000 === 0;

    /** The part of the request that began `afterMs` into it. */
    const part = (afterMs: number, ms: number, partStatus: string, server: string): LoggedCall => ({
      dependency: upstream || plainHost(firstText(fields, HOSTS)) || server,
      timeMs: endSecond ? endMs - Math.round((leadMs - afterMs - ms) / 1000) * 1000 : endMs - leadMs + afterMs,
      endSecond,
      durationMs: ms,
      outcome: wasRescued ? 'failure' : outcomeOfAnswer(partStatus),
      status: partStatus,
      grpcStatus,
      action,
      operation: firstText(fields, PATHS),
      instance: instanceIn(fields) || textOf(fields.hostname),
      protocol: 'http',
      fields: askedByServer ? { ...fields, upstream_addr: server } : fields,
    });
    const servers = listOf(fields.upstream_addr);
    const whole = checked(part(0, durationMs, status, servers.at(-1) ?? ''));
    const byServer =
      askedByServer || (dependencyColumn === undefined && firstText(fields, [...UPSTREAMS, ...HOSTS]) === '');
    if (!isCall(whole) || !byServer || servers.length < 2 || servers.length !== triesMs.length) return whole;

    let afterMs = 0;
    return servers.map((server, index) => {
      const ms = triesMs[index] ?? 0;
      afterMs += ms;
      return withGrpcStatus(
        part(afterMs - ms, ms, index === servers.length - 1 ? status : (statuses[index] ?? ''), server),
      );
    });
  };
}

/**
 * Whether nginx answered without needing an upstream. A failed DNS lookup or a service with no endpoints also leaves no
 * upstream time, but those are the upstream's failures, and are told by their status.
 */
function answeredItself(fields: Fields, status: string, upstream: string): boolean {
  if (!OF_THE_UPSTREAM.some((name) => name in fields) || firstText(fields, OF_THE_UPSTREAM) !== '') return false;
  if (status === CLIENT_LEFT && !('upstream_addr' in fields)) return false;
  return !(status === '502' || status === '504' || (upstream !== '' && (status === '503' || status === CLIENT_LEFT)));
}
