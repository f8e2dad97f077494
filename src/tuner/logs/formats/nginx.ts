import { rowByRow, sampleJsonRows } from '../decode/json-rows.ts';
import { textOf } from '../decode/json-values.ts';
import { lineByLine, STRAY_LINE, sampleLines, strayLine } from '../decode/lines.ts';
import { wantsTable } from '../decode/table-flags.ts';
import { mayHoldDuration } from '../fields/columns.ts';
import {
  type Fields,
  LogError,
  type LogFormat,
  type LogOptions,
  type LogReader,
  type LogText,
  type Readings,
  Unreadable,
} from '../log-format.ts';
import { compileTemplate, formatOf, type Variables } from './nginx-template.ts';
import { DURATIONS, requestReader, STATUSES, TIMES, variablesOf } from './nginx-variables.ts';

const COMMON = '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent';
const COMBINED = `${COMMON} "$http_referer" "$http_user_agent"`;
const TIMINGS =
  'msec=$msec rt=$request_time urt="$upstream_response_time" us="$upstream_status" ua="$upstream_addr" upstream=$proxy_host';
/** How to get a log from nginx that needs no flag. */
export const FOR_NGINX: string = `add to nginx's http block: log_format timed '${COMBINED} ${TIMINGS}'; access_log /var/log/nginx/timed.log timed;`;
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
/** The time of the common log format, which marks a line as a request. */
export const ACCESS_LINE: RegExp = /\[\d\d\/\w{3}\/\d{4}:\d\d:\d\d:\d\d [+-]\d{4}\]/;
/** nginx's error log, and the messages of its container and of the ingress controller. */
const OWN_MESSAGES =
  /^(?:\d{4}\/\d\d\/\d\d [\d:]{8} \[|[IWEF]\d{4} [\d:.]+ |nginx: |\/docker-entrypoint|\d\d-[\w.-]+sh: )/;

/** nginx's access log: a widespread format with times in it, JSON keyed by its variables, or the format that the user gives. */
export const nginx: LogFormat = {
  name: 'nginx',
  whenEmpty: 'give the log of a server that proxies requests',
  grpcAdvice: 'add grpc_status=$upstream_trailer_grpc_status grpc_code=$upstream_http_grpc_status to its log_format',
  open(text, options): LogReader | undefined {
    return options.logFormat === undefined
      ? (openJson(text, options) ?? openText(text, options))
      : openCustom(text, options);
  },
};

const hasAny = (fields: Fields, names: readonly string[]): boolean => names.some((name) => name in fields);

function openCustom(text: LogText, { logFormat = '', dependencyColumn }: LogOptions): LogReader {
  const { names, match, endsInText } = compileTemplate(formatOf(logFormat));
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
  const readLine = (line: string, whole: string): Readings => {
    const { rest, ...values } = match(line) ?? match(whole) ?? {};
    const reading = rest === undefined ? misfit : read(values);
    return reading instanceof Unreadable && OWN_MESSAGES.test(line) ? undefined : reading;
  };
  return lineByLine(text, readLine, () => endsInText || undefined);
}

function openJson(text: LogText, options: LogOptions): LogReader | undefined {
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
  if (entry === undefined || wantsTable(text, options)) return undefined;
  const isAbbreviated = !hasAny(entry, DURATIONS);
  if (isAbbreviated && !hasSeconds(variablesIn(entry))) {
    if (mayHoldDuration(entry)) return undefined;
    const keys = `'"request_time":"$request_time","upstream_response_time":"$upstream_response_time",'`;
    throw new LogError(`${text.path}: this nginx log has no durations; add to its log_format: ${keys}`);
  }
  const read = requestReader(options.dependencyColumn);
  return rowByRow(
    text,
    (row) => (hasAny(row, STATUSES) ? read(isAbbreviated ? variablesIn(row) : row) : STRAY_LINE),
    OWN_MESSAGES,
  );
}

function variablesIn(row: Fields): Variables {
  return variablesOf(Object.fromEntries(Object.entries(row).map(([key, value]) => [key, textOf(value)])));
}

function openText(text: LogText, { dependencyColumn }: LogOptions): LogReader | undefined {
  const isTimed = (line: string): boolean =>
    !line.startsWith('{') && ACCESS_LINE.test(line) && hasSeconds(timedVariables(line) ?? {});
  if (!sampleLines(text).some(isTimed)) return undefined;
  const read = requestReader(dependencyColumn);
  const untimed = new Unreadable(`it has no duration in a known place; ${GIVE_FORMAT}`, 'recurring');
  return lineByLine(text, (line) => {
    if (OWN_MESSAGES.test(line)) return undefined;
    const values = timedVariables(line);
    if (values !== undefined) return read(values);
    return ACCESS_LINE.test(line) ? untimed : strayLine(line);
  });
}

/** Apache's formats borrow keys such as `rt=` for whole microseconds, where nginx has seconds with a fraction. */
function hasSeconds(values: Variables): boolean {
  return DURATIONS.some((name) => /\.|^-$/.test(values[name] ?? ''));
}

/** The variables of a line that starts like the combined format and has a duration after it. */
function timedVariables(line: string): Variables | undefined {
  const { rest, time_local = '', request = '', status = '' } = START.match(line) ?? {};
  if (rest === undefined) return pairsAfterTime(line);
  const tail = rest.replace(AGENT, '');
  const [method = '', path = ''] = request.split(' ', 2);
  const more = ingressVariables(tail) ?? bareTimes(tail) ?? pairs(tail);
  return hasAny(more, DURATIONS) ? { ...more, time_local, status, method, path } : undefined;
}

/** The variables of a line that has only `key=value` pairs after its time. */
function pairsAfterTime(line: string): Variables | undefined {
  const time = ACCESS_LINE.exec(line);
  const values = time === null ? {} : pairs(line.slice(time.index + time[0].length));
  if (time === null || !hasAny(values, DURATIONS) || !hasAny(values, STATUSES)) return undefined;
  return { ...values, time_local: time[0] };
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
  for (const [, key = '', quoted, bare = ''] of tail.matchAll(PAIR)) values[key] = quoted ?? bare;
  return variablesOf(values);
}
