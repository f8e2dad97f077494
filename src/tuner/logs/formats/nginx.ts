import { rowByRow, sampleJsonRows } from '../decode/json-rows.ts';
import { lineByLine, STRAY_LINE, sampleLines } from '../decode/lines.ts';
import {
  type Fields,
  LogError,
  type LogFormat,
  type LogOptions,
  type LogReader,
  type LogText,
  Unreadable,
} from '../log-format.ts';
import { compileTemplate, formatOf, type Variables } from './nginx-template.ts';
import { DURATIONS, requestReader, STATUSES, TIMES } from './nginx-variables.ts';

const COMMON = '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent';
const COMBINED = `${COMMON} "$http_referer" "$http_user_agent"`;
const TIMINGS =
  'msec=$msec rt=$request_time urt="$upstream_response_time" us="$upstream_status" ua="$upstream_addr" upstream=$proxy_host';
const FOR_NGINX = `add to nginx's http block: log_format timed '${COMBINED} ${TIMINGS}'; access_log /var/log/nginx/timed.log timed;`;
const FOR_APACHE = String.raw`For Apache: CustomLog logs/timed.log "{\"timestamp\":%{msec}t,\"dependency\":\"%v\",\"duration_us\":%D,\"status\":%>s}"`;
const GIVE_FORMAT = "give its log_format from nginx.conf with --log-format '...'";

const START = compileTemplate(COMMON);
const AGENT = /^ "(?:[^"\\]|\\.)*" "(?:[^"\\]|\\.)*"/;
const UPSTREAM_INFO = '$upstream_addr $upstream_response_length $upstream_response_time $upstream_status';
/** What ingress-nginx puts after the combined format, now and before it had canaries. */
const INGRESS = ['[$proxy_alternative_upstream_name] ', ''].map((alternative) =>
  compileTemplate(` $request_length $request_time [$proxy_upstream_name] ${alternative}${UPSTREAM_INFO}`),
);
const SECONDS = String.raw`\d{1,6}\.\d{3}`;
/** `$request_time`, and perhaps `$upstream_response_time` and `$pipe`. */
const BARE_TIMES = new RegExp(
  `^(?: "[^"]*")?? "?(${SECONDS})"?(?: "?((?:${SECONDS}|-)(?:(?:, | : )(?:${SECONDS}|-))*)"?)?(?: [.p])?$`,
);
const PAIR = / (\w+)[=:](?:"([^"]*)"|([^\s,]*(?:(?:, | : )[^\s,=]+(?![^\s,]))*))/g;
/** The short keys that people give variables. */
const ABBREVIATIONS: ReadonlyMap<string, string> = new Map(
  Object.entries({
    rt: 'request_time',
    urt: 'upstream_response_time',
    ut: 'upstream_response_time',
    upstream_time: 'upstream_response_time',
    us: 'upstream_status',
    uaddr: 'upstream_addr',
    sn: 'server_name',
  }),
);
/** An upstream's address ends in a port or is a socket. `ua` may as well be the user agent. */
const SERVERS = /^unix:|:\d+$/;
const ADDRESS = /\b(?:\d{1,3}\.){3}\d{1,3}/g;
const ACCESS_LINE = /\[\d\d\/\w{3}\/\d{4}:\d\d:\d\d:\d\d [+-]\d{4}\]/;
/** nginx's error log, and the messages of its container and of the ingress controller. */
const OWN_MESSAGES =
  /^(?:\d{4}\/\d\d\/\d\d [\d:]{8} \[|[IWEF]\d{4} [\d:.]+ |nginx: |\/docker-entrypoint|\d\d-[\w.-]+sh: )/;

/** nginx's access log: a widespread format with times in it, JSON keyed by its variables, or the format that the user gives. */
export const nginx: LogFormat = {
  name: 'nginx',
  whenEmpty: 'give the log of a server that proxies requests',
  open(text, options): LogReader | undefined {
    return options.logFormat === undefined
      ? (openJson(text, options) ?? openText(text, options))
      : openCustom(text, options);
  },
};

const hasAny = (fields: Fields, names: readonly string[]): boolean => names.some((name) => name in fields);

function openCustom(text: LogText, { logFormat = '', dependencyColumn }: LogOptions): LogReader {
  const { names, match } = compileTemplate(formatOf(logFormat));
  for (const [needed, variable] of [
    [DURATIONS, '$request_time $upstream_response_time'],
    [TIMES, '$msec'],
    [STATUSES, '$status'],
  ] as const) {
    if (needed.some((name) => names.includes(name))) continue;
    throw new LogError(`--log-format lacks ${variable}, so ${text.path} can't be used; ${FOR_NGINX}`);
  }
  const read = requestReader(dependencyColumn);
  const misfit = new Unreadable("it doesn't fit --log-format; copy the log_format that this access_log names");
  return lineByLine(text, (line, whole) => {
    const { rest, ...values } = match(line) ?? match(whole) ?? {};
    const reading = rest === undefined ? misfit : read(values);
    return reading instanceof Unreadable && OWN_MESSAGES.test(line) ? undefined : reading;
  });
}

function openJson(text: LogText, options: LogOptions): LogReader | undefined {
  // If the user named columns, leave the log to the general JSON reader.
  if ((options.timeColumn ?? options.durationColumn ?? options.statusColumn) !== undefined) return undefined;
  const own = [
    'upstream_response_time',
    'upstream_addr',
    'time_local',
    'time_iso8601',
    'msec',
    'body_bytes_sent',
    'remote_addr',
  ];
  const entry = sampleJsonRows(text).find((row) => hasAny(row, own) && hasAny(row, STATUSES) && hasAny(row, TIMES));
  if (entry === undefined) return undefined;
  if (!hasAny(entry, DURATIONS)) {
    if (
      Object.keys(entry).some((key) => /dur|latency|elapsed|took|(?:resp|req|upstream).*time/i.test(key.slice(0, 100)))
    )
      return undefined;
    const keys = `'"request_time":"$request_time","upstream_response_time":"$upstream_response_time",'`;
    throw new LogError(`${text.path}: this nginx log has no durations; add to its log_format: ${keys}`);
  }
  const read = requestReader(options.dependencyColumn);
  return rowByRow(text, (row) => (hasAny(row, STATUSES) ? read(row) : STRAY_LINE), OWN_MESSAGES);
}

function openText(text: LogText, { dependencyColumn }: LogOptions): LogReader | undefined {
  const lines = sampleLines(text).filter(
    (line) => !line.startsWith('{') && ACCESS_LINE.test(line) && / HTTP\/\d/.test(line),
  );
  if (!lines.some((line) => timedVariables(line) !== undefined)) {
    if (!lines.some((line) => line.includes('] "'))) return undefined;
    const tails = lines.flatMap((line) => START.match(line)?.rest?.replace(AGENT, '') ?? []);
    if (tails.every((tail) => /\d\.\d{3}(?:[ ",]|$)/.test(tail.replace(ADDRESS, '')))) {
      throw new LogError(`${text.path}: this access log has a format of its own; ${GIVE_FORMAT}, or ${FOR_NGINX}`);
    }
    throw new LogError(`${text.path}: this access log has no durations; ${FOR_NGINX} ${FOR_APACHE}`);
  }
  const read = requestReader(dependencyColumn);
  const untimed = new Unreadable(`it has no duration in a known place; ${GIVE_FORMAT}`, 'recurring');
  return lineByLine(text, (line) => {
    if (OWN_MESSAGES.test(line)) return undefined;
    const values = timedVariables(line);
    if (values !== undefined) return read(values);
    return ACCESS_LINE.test(line) && line.includes('] "') ? untimed : STRAY_LINE;
  });
}

/** The variables of a line that starts like the combined format and has a duration after it. */
function timedVariables(line: string): Variables | undefined {
  const { rest, time_local = '', request = '', status = '' } = START.match(line) ?? {};
  if (rest === undefined) return undefined;
  const tail = rest.replace(AGENT, '');
  const [method = '', path = ''] = request.split(' ', 2);
  const more = ingressVariables(tail) ?? bareTimes(tail) ?? pairs(tail);
  return hasAny(more, DURATIONS) ? { ...more, time_local, status, method, path } : undefined;
}

function ingressVariables(tail: string): Variables | undefined {
  for (const { match } of /^ \d+ [\d.]+ \[/.test(tail) ? INGRESS : []) {
    const { rest, ...values } = match(tail) ?? {};
    if (rest !== undefined) return values;
  }
  return undefined;
}

function bareTimes(tail: string): Variables | undefined {
  const [, request_time, upstream_response_time] = BARE_TIMES.exec(tail) ?? [];
  if (request_time === undefined) return undefined;
  return upstream_response_time === undefined ? { request_time } : { request_time, upstream_response_time };
}

function pairs(tail: string): Variables {
  const values: Variables = {};
  for (const [, key = '', quoted, bare = ''] of tail.matchAll(PAIR)) {
    const value = quoted ?? bare;
    if (key === 'upstream') values.proxy_host = value;
    else if (key !== 'ua') values[ABBREVIATIONS.get(key) ?? key] = value;
    else if (SERVERS.test(value) || !value.includes('/')) values.upstream_addr = value;
  }
  return values;
}
