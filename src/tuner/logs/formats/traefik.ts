import { instanceIn } from '../decode/instance-column.ts';
import { rowByRow, sampleJsonRows } from '../decode/json-rows.ts';
import { firstText, textOf } from '../decode/json-values.ts';
import { lineByLine, sampleLines, strayLine } from '../decode/lines.ts';
import { wantsTable } from '../decode/table-flags.ts';
import { checked, tidyMs } from '../fields/checked-call.ts';
import { grpcStatusIn } from '../fields/grpc-status.ts';
import { wholeOrHost } from '../fields/names.ts';
import { numberOf } from '../fields/numbers.ts';
import { isHttpStatus, outcomeOfStatusText } from '../fields/statuses.ts';
import { timestampReader } from '../fields/timestamps.ts';
import {
  type Fields,
  LogError,
  type LogFormat,
  type LogReader,
  NO_UPSTREAM,
  type Reading,
  Unreadable,
  UPGRADED,
} from '../log-format.ts';

const LINE_START = /\[(\d\d\/\w{3}\/\d{4}:[\d:]{8} [+-]\d{4})\] "(\S+) (\S*) [^"]*" (\d{1,3}|-) /;
/** The request's number, its router, its server's URL and its duration. */
const LINE_END = / (?:\d+|-) (?:"([^"]*)"|-) (?:"([^"]*)"|-) (\d+)ms$/;
/** The messages of Traefik 3, perhaps in colour, and of Traefik 2. */
const OWN_MESSAGES =
  /^\S{20,45} \S{0,6}(?:TRC|DBG|INF|WRN|ERR)\b|^time="[^"]+" level=|^.\[0m$|^(?:Version check|Stats collection|You will|Help us|Many thanks|More details)/;
// Each list has the present name first, then Traefik 1's.
const SERVICES = ['ServiceName', 'BackendName'];
const ROUTERS = ['RouterName', 'FrontendName'];
const SERVERS = ['ServiceAddr', 'ServiceURL', 'BackendAddr'];
const MAX_ROUTERS = 10_000;
const MISFIT = new Unreadable(
  "it doesn't end in a router, a server and a duration, as Traefik's lines do",
  'recurring',
);

/** Traefik's access log, as text or as JSON. Calls group by service, or by router in the text, which names no service. */
export const traefik: LogFormat = {
  name: 'Traefik',
  whenEmpty: 'give a log in which requests went to a service',
  grpcAdvice: 'set accessLog.format to json, and accessLog.fields.headers.defaultMode to keep',
  open(text, options): LogReader | undefined {
    const isEntry = (row: Fields): boolean => 'DownstreamStatus' in row || 'OriginStatus' in row;
    const samples = sampleJsonRows(text).filter(isEntry);
    if (samples.length > 0) {
      if (wantsTable(text, options)) return undefined;
      if (!samples.some((row) => 'Duration' in row || 'OriginDuration' in row)) {
        throw new LogError(`${text.path}: this Traefik log has no durations; keep Duration in accessLog.fields.names`);
      }
      const read = entryReader(samples);
      return rowByRow(text, (row) => (isEntry(row) ? read(row) : undefined), OWN_MESSAGES);
    }
    if (!sampleLines(text).some((line) => entryOf(line) !== undefined)) return undefined;
    const read = entryReader([{ ServiceURL: '' }]);
    const readLine = (line: string): Reading => {
      const entry = entryOf(line);
      if (entry !== undefined) return read(entry);
      if (OWN_MESSAGES.test(line)) return undefined;
      return LINE_START.test(line) ? MISFIT : strayLine(line);
    };
    return lineByLine(text, readLine, (line) => line.endsWith('ms'));
  },
};

/** A line's values under their JSON keys. */
function entryOf(line: string): Fields | undefined {
  const end = line.endsWith('ms') ? LINE_END.exec(line) : null;
  const start = end && LINE_START.exec(line);
  if (!start) return undefined;
  const [, StartUTC, RequestMethod, RequestPath, DownstreamStatus] = start;
  const [, RouterName, ServiceURL, ms] = end;
  return { StartUTC, RequestMethod, RequestPath, DownstreamStatus, RouterName, ServiceURL, Duration: Number(ms) * 1e6 };
}

function entryReader(samples: readonly Fields[]): (entry: Fields) => Reading {
  const readTime = timestampReader();
  // Any field may be dropped from the JSON.
  const tellsUpstream = samples.some((row) => [...SERVICES, ...SERVERS, 'OriginStatus'].some((key) => key in row));
  // While a service has no server, its requests name only their router. They belong with that router's other calls.
  const services = new Map<string, string>();
  const serviceIn = (entry: Fields): string => {
    const service = firstText(entry, SERVICES);
    if (service !== '' && services.size < MAX_ROUTERS) services.set(firstText(entry, ROUTERS), service);
    return service;
  };
  samples.forEach(serviceIn);

  return (entry) => {
    const router = firstText(entry, ROUTERS);
    const named = serviceIn(entry);
    const server = wholeOrHost(firstText(entry, SERVERS));
    const [origin, sent] = [textOf(entry.OriginStatus), textOf(entry.DownstreamStatus)];
    const status = isHttpStatus(origin) || sent === '' ? origin : sent;
    const wasSent = !tellsUpstream || named !== '' || server !== '' || isHttpStatus(origin);
    const hadNoServer = router !== '' && status === '503';
    const isInternal = (named || router).endsWith('@internal') || router === 'backend not found';
    if (isInternal || !(wasSent || hadNoServer)) return NO_UPSTREAM;
    // Traefik takes over an upgraded connection before it has written a status.
    if (status === '0') return UPGRADED;

    const timeMs = readTime(firstText(entry, ['StartUTC', 'StartLocal']) || textOf(entry.time));
    if (typeof timeMs !== 'number') return timeMs;
    const durationMs = tidyMs(numberOf(entry.Duration ?? entry.OriginDuration) / 1e6);
    const method = textOf(entry.RequestMethod);
    const service = named || (router && services.get(router)) || router;
    const host = textOf(entry.RequestHost);
    return checked({
      dependency: service || host || server,
      timeMs,
      endSecond: !('StartUTC' in entry || 'StartLocal' in entry),
      durationMs,
      outcome: outcomeOfStatusText(status) ?? 'cancelled',
      status,
      grpcStatus: grpcStatusIn(entry, method),
      action: method,
      operation: textOf(entry.RequestPath),
      instance: instanceIn(entry),
      protocol: 'http',
      fields: { service, router, server, host, method, path: entry.RequestPath, ...entry },
    });
  };
}
