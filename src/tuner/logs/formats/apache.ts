import { lineByLine, sampleLines, strayLine } from '../decode/lines.ts';
import { checked, tidyMs } from '../fields/checked-call.ts';
import { parseHeading, unitOfWord } from '../fields/columns.ts';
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
import { isApacheFormat, templateOf } from './apache-template.ts';
import { ACCESS_LINE, FOR_NGINX } from './nginx.ts';
import { compileTemplate, type Variables } from './nginx-template.ts';

/** The common format, perhaps after a virtual host, and then the rest of the line. */
const COMMON =
  /^(?:([a-z][\w.-]*(?::\d+)?) (?=\S+ \S+ \S+ \[))?[^[]*\[(\d\d\/\w{3}\/\d{4}:[^\]]+)\] "((?:[^"\\]|\\.)*)" (\d{3}) (?:\d+|-)( .*)?$/i;
const FIELD = /(?:"(?:[^"\\]|\\.)*"|[^\s"])+(?: (?:[muµn]?s|(?:micro|milli)?sec(?:ond)?s?)\b)?/g;
/** A number, perhaps with a key before it, `%T/` before it, or its unit after it. */
const NUMBER = /^(?:([a-z_][\w-]*)[=:])?["[(*]*(\d+\/)?(\d+(?:\.\d+)?) ?([a-zµ]*)["\])*]*$/i;
const DURATION_KEY = /^(?:d|t|rt)$|time|dur|took|taken|elapsed|latency|^[mu]s$/i;
/** The server's error log, which shares a container's output. */
const OWN_MESSAGES = /^(?:\[\w{3} \w{3} \d\d [\d:.]+ \d{4}\] |AH\d{5}: )/;
const GIVE_FORMAT = "give nginx's log_format or Apache's LogFormat with --log-format '...'";
const FOR_APACHE = 'For Apache, end the LogFormat with %{us}Tus';
const NO_STATUS = new Unreadable('it has no valid status', 'recurring');

/** A number after the common format's fields that may be a duration. */
interface Candidate {
  readonly value: number;
  readonly unit: Unit | undefined;
}

/**
 * Apache's access log, and any other in its common, combined or vhost_combined format with a duration after it. It comes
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
  if (!lines.some((line) => line.includes('] "') && / HTTP\/\d/.test(line))) return undefined;
  // The last line may be cut, which would make its last number look like another.
  const whole = text.head.endsWith('\n') || lines.length === 1 ? lines : lines.slice(0, -1);
  const tails = whole.map((line) => COMMON.exec(line)).flatMap((parts) => (parts ? [parts[5] ?? ''] : []));
  const found = tails.map(durationIn).filter((duration) => duration !== undefined);
  if (found.length === 0) {
    const hasNumbers = tails.length === 0 || tails.some((tail) => fieldsOf(tail).some(holdsNumber));
    if (!hasNumbers) throw new LogError(`${path}: this access log has no durations; ${FOR_NGINX} ${FOR_APACHE}`);
    throw new LogError(
      `${path}: this access log has a format of its own, so it is unclear which field is a duration; ${GIVE_FORMAT}`,
    );
  }
  const bare = found.find(({ unit }) => unit === undefined);
  if (bare !== undefined && durationUnit === undefined) {
    const units = "us for Apache's %D, ms for %{ms}T, or s for %T";
    throw new LogError(
      `${path}: its lines have a number with no unit, such as ${bare.value}; if that is the duration, add --duration-unit: ${units}`,
    );
  }
  if (bare !== undefined) text.flagMattered('durationUnit');

  const read = requestReader(text, false);
  const untimed = new Unreadable(`it has no duration in a known place; ${GIVE_FORMAT}`, 'recurring');
  return lineByLine(text, (line) => {
    const [, vhost = '', time, request = '', status = '', tail = ''] = COMMON.exec(line) ?? [];
    const duration = durationIn(tail);
    const unit = duration?.unit ?? durationUnit;
    if (time !== undefined && duration && unit) return read({ vhost, time, request, status }, duration.value, unit);
    if (OWN_MESSAGES.test(line)) return undefined;
    return ACCESS_LINE.test(line) ? untimed : strayLine(line);
  });
}

function fieldsOf(tail: string): string[] {
  return tail.match(FIELD) ?? [];
}

/** Whether a field is a number or has one as its value. An address, a referrer or a user agent has none. */
function holdsNumber(field: string): boolean {
  return NUMBER.test(field) || /^(?:[\w-]+[=:])?["[(]?\d+(?:\.\d+)?(?:[,/;|]| :)/.test(field);
}

/** The duration among the fields that follow the common ones, if only one number can be that. */
function durationIn(tail: string): Candidate | undefined {
  const numbers: Candidate[] = [];
  for (const field of fieldsOf(tail)) {
    const [, key = '', seconds, amount, word = ''] = NUMBER.exec(field) ?? [];
    if (amount === undefined || (key !== '' && !DURATION_KEY.test(key))) continue;
    // Seconds with three decimals are nginx's, whose time is the request's end.
    if (word === '' && /\.\d{3}$/.test(amount)) return undefined;
    const value = Number(amount);
    if (seconds !== undefined && Number.parseInt(seconds, 10) !== Math.floor(value / 1e6)) continue;
    const unit =
      seconds !== undefined ? 'us' : word !== '' ? unitOfWord(word) : key ? parseHeading(key).unit : undefined;
    if (unit !== undefined || word === '') numbers.push({ value, unit });
  }
  const [first, second] = numbers;
  if (second === undefined) return first;
  const withUnits = numbers.filter(({ unit }) => unit !== undefined);
  if (withUnits.length === 1) return withUnits[0];
  // %T beside %D is the same time in whole seconds. That doesn't prove the unit, since a 0 fits any small number.
  const [seconds = 0, value = 0] = numbers.map((each) => each.value).sort((a, b) => a - b);
  return numbers.length === 2 && seconds === Math.floor(value / 1e6) ? { value, unit: undefined } : undefined;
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
