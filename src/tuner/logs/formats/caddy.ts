import { instanceIn } from '../decode/instance-column.ts';
import { parseRow, rowByRow, sampleJsonRows } from '../decode/json-rows.ts';
import { firstText, isObject, objectOf, textOf } from '../decode/json-values.ts';
import { lineByLine, sampleLines, strayLine } from '../decode/lines.ts';
import { wantsTable } from '../decode/table-flags.ts';
import { checked, tidyMs } from '../fields/checked-call.ts';
import { grpcStatusIn } from '../fields/grpc-status.ts';
import { plainHost } from '../fields/names.ts';
import { numberOf } from '../fields/numbers.ts';
import { outcomeOfStatusText } from '../fields/statuses.ts';
import { timestampReader } from '../fields/timestamps.ts';
import {
  type Fields,
  LogError,
  type LogFormat,
  type LogOptions,
  type LogReader,
  type LogText,
  NO_UPSTREAM,
  type Reading,
  UNIT_MS,
  Unreadable,
  UPGRADED,
} from '../log-format.ts';

/** The console format has the time, level, logger and message before the JSON, perhaps in colour. */
const CONSOLE = /^([^\t]{8,50})\t[^\t]{4,20}\t(http\.log\.access[^\t]*)\t([^\t]*)\t(\{.*)$/;
const OWN_MESSAGES = /^[^\t]{8,50}\t[^\t]{0,6}(?:debug|info|warn|error)/i;
const ACCESS_LOGGER = 'http.log.access';
const TIMES = ['ts', 'time', 'timestamp', '@timestamp'];
const GO_DURATION = /([\d.]+)(h|ms|m|s|[uµμ]s|ns)/g;
const GO_UNIT_MS: Readonly<Record<string, number>> = { ...UNIT_MS, h: 3_600_000, m: 60_000, µs: 1e-3, μs: 1e-3 };
/** Caddy's own answers take tens of microseconds, and a request to an upstream on the same host a few hundred. */
const OWN_ANSWER_MS = 0.15;
const BROKEN = new Unreadable('it does not end in a whole JSON object');
const NO_STATUS = new Unreadable('it has no status', 'recurring');

/** Caddy's access log, as JSON or in its console format. Calls group by the request's host. */
export const caddy: LogFormat = {
  name: 'Caddy',
  whenEmpty: 'give the log of a site with reverse_proxy and the log directive',
  open(text, options): LogReader | undefined {
    // Caddy's own messages stay JSON when only its access log is in the console format.
    const samples = sampleLines(text).map(consoleEntry).filter(isObject);
    return samples.length > 0 ? openConsole(text, options, samples) : openJson(text, options);
  },
};

function openJson(text: LogText, options: LogOptions): LogReader | undefined {
  const rows = sampleJsonRows(text);
  // Caddy's start-up messages may fill the head, so those tell the format too.
  const isCaddy = rows.some(
    (row) => isAccess(row) || /^(?:http\.(?:log|handlers)|tls\.cache)\b/.test(textOf(row.logger)),
  );
  if (!isCaddy || wantsTable(text, options)) return undefined;
  const read = entryReader(text, options, rows.filter(isAccess));
  return rowByRow(text, (row) => (isAccess(row) ? read(row) : undefined));
}

function openConsole(text: LogText, options: LogOptions, samples: readonly Fields[]): LogReader {
  const read = entryReader(text, options, samples);
  const readLine = (line: string): Reading => {
    const entry = consoleEntry(line) ?? parseRow(line);
    if (entry !== undefined) return isAccess(entry) ? read(entry) : undefined;
    if (!OWN_MESSAGES.test(line)) return strayLine(line);
    const logger = line.split('\t', 3)[2] ?? '';
    return ACCESS_LOGGER.startsWith(logger.slice(0, ACCESS_LOGGER.length)) ? BROKEN : undefined;
  };
  return lineByLine(text, readLine, () => true);
}

/** A failed request is also in the logger `http.log.error`, with the same status and duration. */
function isAccess({ logger, msg, request }: Fields): boolean {
  return logger === undefined
    ? msg === 'handled request' && isObject(request)
    : textOf(logger).startsWith(ACCESS_LOGGER);
}

function consoleEntry(line: string): Fields | undefined {
  const [, time = '', logger, msg, json = ''] = CONSOLE.exec(line) ?? [];
  const entry = parseRow(json);
  // An epoch time is written as 1.7419428e+09.
  return entry && { ts: Number(time) || time, logger, msg, ...entry };
}

/** Durations are seconds with a fraction. `duration_format` makes them text, or whole numbers of another unit. */
function durationReader(
  text: LogText,
  { durationUnit }: LogOptions,
  samples: readonly Fields[],
): (value: unknown) => number {
  const areWhole = samples.length > 0 && samples.every(({ duration }) => Number.isInteger(duration));
  if (areWhole && durationUnit === undefined) {
    const fix = 'add --duration-unit ns or ms, as its duration_format says';
    throw new LogError(`${text.path}: this Caddy log's durations are whole numbers, so they aren't seconds; ${fix}`);
  }
  if (areWhole) text.flagMattered('durationUnit');
  const unitMs = UNIT_MS[(areWhole && durationUnit) || 's'];
  return (value) => {
    const parts = typeof value === 'string' ? [...value.matchAll(GO_DURATION)] : [];
    if (parts.length === 0) return tidyMs(numberOf(value) * unitMs);
    return tidyMs(parts.reduce((ms, [, amount, unit = '']) => ms + Number(amount) * (GO_UNIT_MS[unit] ?? 0), 0));
  };
}

function entryReader(text: LogText, options: LogOptions, samples: readonly Fields[]): (entry: Fields) => Reading {
  const readTime = timestampReader();
  const readDuration = durationReader(text, options, samples);
  return (entry) => {
    const endMs = readTime(firstText(entry, TIMES));
    if (typeof endMs !== 'number') return endMs;
    const status = textOf(entry.status);
    if (status === '') return NO_STATUS;
    const durationMs = readDuration(entry.duration ?? entry.latency);
    const headers = objectOf(entry.resp_headers);
    // Caddy logs 0 if it wrote no status: the connection was upgraded, no handler took the request, or the client left.
    if (status === '0' && 'Upgrade' in headers) return UPGRADED;
    if (answeredItself(entry, durationMs)) return NO_UPSTREAM;
    const request = objectOf(entry.request);
    const method = textOf(request.method);
    const host = plainHost(textOf(request.host));
    const endSecond = endMs % 1000 === 0 && !/^\d+$|\./.test(firstText(entry, TIMES));
    return checked({
      dependency: host,
      timeMs: endSecond ? endMs : endMs - durationMs,
      endSecond,
      durationMs,
      outcome: outcomeOfStatusText(status) ?? 'cancelled',
      status,
      grpcStatus: grpcStatusIn(headers, method),
      action: method,
      operation: textOf(request.uri),
      instance: instanceIn(entry),
      protocol: 'http',
      fields: { ...entry, host, method, path: request.uri },
    });
  };
}

/**
 * The log doesn't name the handler, but it has a proxied answer's headers. Caddy's own answers get their `Date` only as
 * they are sent, and their `Content-Length` too, unless they are files. Upstreams such as Netty, gRPC and FastCGI send no
 * `Date` either, so the answer must also be a file, instant or a bare refusal.
 */
function answeredItself({ msg, status, size, resp_headers: headers }: Fields, durationMs: number): boolean {
  if (msg === 'NOP') return true;
  if (!isObject(headers) || numberOf(status) >= 499) return false;
  const hasTwoServers = Array.isArray(headers.Server) && headers.Server.length > 1;
  if ('Date' in headers || 'Via' in headers || hasTwoServers) return false;
  if ('Etag' in headers && ('Accept-Ranges' in headers || status === 304)) return true;
  const isBareRefusal = size === 0 && numberOf(status) >= 400;
  return !('Content-Length' in headers) && (durationMs < OWN_ANSWER_MS || isBareRefusal);
}
