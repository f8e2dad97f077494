import { lineByLine, sampleLines, strayLine } from '../decode/lines.ts';
import { checked, tidyMs } from '../fields/checked-call.ts';
import { grpcStatusIn } from '../fields/grpc-status.ts';
import { plainHost } from '../fields/names.ts';
import { numberOf } from '../fields/numbers.ts';
import { isHttpStatus, outcomeOfAnswer } from '../fields/statuses.ts';
import { timestampReader } from '../fields/timestamps.ts';
import {
  LogError,
  type LogFormat,
  type LogOptions,
  type LogReader,
  type LogText,
  NO_UPSTREAM,
  type Reading,
  UNIT_MS,
  type Unit,
  Unreadable,
} from '../log-format.ts';
import { durationIn, holdsNumber, parseCommon } from './apache-line.ts';
import { isApacheFormat, templateOf } from './apache-template.ts';
import { ACCESS_LINE, FOR_NGINX } from './nginx.ts';
import { compileTemplate, type Variables } from './nginx-template.ts';

const REQUEST = /\](?: [^\s"]+){0,3} ".* HTTP\/\d/;
/** The server's error log, which shares a container's output. */
const OWN_MESSAGES = /^(?:\[\w{3} \w{3} \d\d [\d:.]+ \d{4}\] |AH\d{5}: )/;
const GIVE_FORMAT = "give nginx's log_format or Apache's LogFormat with --log-format '...'";
const FOR_APACHE = 'For Apache, end the LogFormat with %{us}Tus';
const NO_STATUS = new Unreadable('it has no valid status', 'recurring');

/**
 * Apache's access log, and any other in its common, combined or vhost_combined format with a duration added. It comes
 * after the formats that start alike, so it also refuses the access logs that none of them can read.
 */
export const apache: LogFormat = {
  name: 'Apache',
  whenEmpty: 'give a log with requests in it',
  open(text, options): LogReader | undefined {
    if (options.logFormat === undefined) return openCommon(text, options);
    return isApacheFormat(options.logFormat) ? openCustom(text, options) : undefined;
  },
};

function openCustom(text: LogText, { logFormat = '', durationUnit }: LogOptions): LogReader {
  const { format, marksEnd } = templateOf(logFormat);
  const { names, match, endsInText } = compileTemplate(format);
  const logged = (['us', 'ms', 's'] as const).find((unit) => names.includes(`duration_${unit}`));
  const has = (...wanted: string[]): boolean => wanted.some((name) => names.includes(name));
  if (logged === undefined || !has('time', 'time_local') || !has('status')) {
    throw new LogError(`--log-format needs %t, %>s and %D, so ${text.path} can't be used; add them to the LogFormat`);
  }
  // Tomcat writes the same directives, but up to version 9 its %D is in milliseconds.
  const unit = durationUnit ?? logged;
  if (unit !== logged) text.flagMattered('durationUnit');
  const read = requestReader(text, marksEnd);
  const misfit = new Unreadable("it doesn't fit --log-format; copy the LogFormat that this CustomLog names");
  const readLine = (line: string, whole: string): Reading => {
    const { rest, ...values } = match(line) ?? match(whole) ?? {};
    if (rest === undefined) return OWN_MESSAGES.test(line) ? undefined : misfit;
    return read(values, numberOf(values[`duration_${logged}`]), unit);
  };
  return lineByLine(text, readLine, () => endsInText || undefined);
}

function openCommon(text: LogText, { durationUnit }: LogOptions): LogReader | undefined {
  const { path } = text;
  const lines = sampleLines(text).filter((line) => !line.startsWith('{') && ACCESS_LINE.test(line));
  if (!lines.some((line) => REQUEST.test(line))) return undefined;
  // The last line may be cut, which would make its last number look like another.
  const whole = text.head.endsWith('\n') || lines.length === 1 ? lines : lines.slice(0, -1);
  const parsed = whole.map(parseCommon).filter((line) => line !== undefined);
  const found = parsed.map(({ extras }) => durationIn(extras)).filter((duration) => duration !== undefined);
  if (found.length === 0) {
    const hasNumbers =
      parsed.length === 0 || parsed.some((line) => line.hasOtherNumber || line.extras.some(holdsNumber));
    if (!hasNumbers) throw new LogError(`${path}: this access log has no durations; ${FOR_NGINX} ${FOR_APACHE}`);
    throw new LogError(
      `${path}: this access log has a format of its own, so it is unclear which field is a duration; ${GIVE_FORMAT}`,
    );
  }
  const bare = found.find(({ unit }) => unit === undefined);
  if (bare !== undefined && durationUnit === undefined) {
    const units = "us for Apache's %D, ms for %{ms}T, or s for %T";
    throw new LogError(
      `${path}: its lines have a number with no unit, such as ${bare.value}; if that is the duration, add --duration-unit: ${units}. If another field is, give --log-format`,
    );
  }
  if (bare !== undefined) text.flagMattered('durationUnit');

  const read = requestReader(text, false);
  const untimed = new Unreadable(`it has no duration in a known place; ${GIVE_FORMAT}`, 'recurring');
  return lineByLine(text, (line) => {
    const { vhost = '', time, request = '', status = '', extras = [] } = parseCommon(line) ?? {};
    const duration = durationIn(extras);
    const unit = duration?.unit ?? durationUnit;
    if (time !== undefined && duration && unit) return read({ vhost, time, request, status }, duration.value, unit);
    if (OWN_MESSAGES.test(line)) return undefined;
    return ACCESS_LINE.test(line) ? untimed : strayLine(line);
  });
}

/** Apache's time is when the request came in, unless the format says `end:`. */
function requestReader(
  { warn }: LogText,
  marksEnd: boolean,
): (values: Variables, duration: number, unit: Unit) => Reading {
  const readTime = timestampReader();
  let hasFractions = false;
  return (values, duration, unit) => {
    const { time = values.time_local ?? '', request, status = '', vhost = '' } = values;
    // A connection that sent no request is logged as a 408, and Apache wakes its own workers with OPTIONS *.
    if (request === '-' || request === '' || request?.startsWith('OPTIONS * ')) return NO_UPSTREAM;
    const timeMs = readTime(time);
    if (typeof timeMs !== 'number') return timeMs;
    if (!isHttpStatus(status)) return NO_STATUS;
    hasFractions ||= unit !== 's' || !Number.isInteger(duration);
    if (!hasFractions) warn('durations are in whole seconds, which is too coarse for a timeout; log %D in place of %T');
    const durationMs = tidyMs(duration * UNIT_MS[unit]);
    const [method = values.method ?? '', path = values.path] = request?.split(' ', 2) ?? [];
    const endSecond = marksEnd && timeMs % 1000 === 0 && !/\.|^\d{13}/.test(time);
    const host = vhost === '-' ? '' : plainHost(vhost);
    return checked({
      dependency: host,
      timeMs: marksEnd && !endSecond ? timeMs - durationMs : timeMs,
      endSecond,
      durationMs,
      outcome: outcomeOfAnswer(status),
      status,
      grpcStatus: grpcStatusIn(values, method),
      action: method,
      operation: path,
      protocol: 'http',
      fields: { ...values, vhost: host, method, path },
    });
  };
}
