import { findCsvHead, readCsvRows } from '../decode/csv-rows.ts';
import { rowByRow, sampleJsonRows } from '../decode/json-rows.ts';
import { firstText, isObject, objectOf, textOf } from '../decode/json-values.ts';
import { cell, type Row } from '../decode/row.ts';
import { checked } from '../fields/checked-call.ts';
import { hostOfUrl } from '../fields/names.ts';
import { numberOf } from '../fields/numbers.ts';
import { outcomeOfAnswer } from '../fields/statuses.ts';
import { timestampReader } from '../fields/timestamps.ts';
import {
  type Fields,
  LogError,
  type LogFormat,
  type LogReader,
  type LogText,
  type Reading,
  Unreadable,
} from '../log-format.ts';

/** Each request is a point of several metrics, and this one is its duration. */
const METRIC = 'http_req_duration';
const POINTS = 'run the test with: k6 run --out json=results.json script.js';
const NO_STATUS = new Unreadable("its request has no status; put 'status' back in the systemTags option", 'recurring');

/** k6's points, as its CSV and JSON outputs write them. */
export const k6: LogFormat = {
  name: 'k6',
  whenEmpty: `only ${METRIC} points are calls; make requests with k6/http, and ${POINTS}`,
  open(text): LogReader | undefined {
    if (/^\s*\{/.test(text.head) && text.head.includes('"root_group"')) {
      throw new LogError(`${text.path}: this is k6's summary, which has no single calls; ${POINTS}`);
    }
    if (/^"?metric_name\b/m.test(text.head)) return openCsv(text);
    const isPoint = ({ type, metric, data }: Fields): boolean =>
      (type === 'Point' || type === 'Metric') && typeof metric === 'string' && isObject(data);
    if (!sampleJsonRows(text).some(isPoint)) return undefined;
    const read = pointReader();
    return rowByRow(text, ({ type, metric, data }) => {
      const { time, value, tags } = objectOf(data);
      return type === 'Point' && metric === METRIC ? read(textOf(time), value, objectOf(tags)) : undefined;
    });
  },
};

function openCsv(text: LogText): LogReader | undefined {
  const head = findCsvHead(text, {});
  if (head?.headings.slice(0, 3).join() !== 'metric_name,timestamp,metric_value') return undefined;
  const read = pointReader();
  const readRow = (row: Row): Reading => {
    if (cell(row, 0) !== METRIC) return undefined;
    const columns = head.headings.map((name, index): [string, string] => [name, cell(row, index)]);
    const { extra_tags, ...tags } = Object.fromEntries(columns.slice(3));
    return read(cell(row, 1), cell(row, 2), { ...tags, ...Object.fromEntries(new URLSearchParams(extra_tags)) });
  };
  return (sink) => readCsvRows(text, head, readRow, sink);
}

function pointReader(): (time: string, value: unknown, tags: Fields) => Reading {
  const readTime = timestampReader();
  return (time, value, tags) => {
    const endMs = readTime(time);
    if (typeof endMs !== 'number') return endMs;
    const status = textOf(tags.status);
    if (status === '') return NO_STATUS;
    const durationMs = numberOf(value);
    const endSecond = /^\d{10}$|T[\d:]{8}[Z+-]/.test(time);
    // Codes from 1400 to 1599 repeat an HTTP status. The rest are faults of the connection or the body.
    const broken = !/^(?:|1[45]\d\d)$/.test(textOf(tags.error_code));
    // A request's name takes the place of its URL.
    const target = firstText(tags, ['url', 'name']);
    const host = hostOfUrl(target);
    return checked({
      dependency: host ?? target,
      timeMs: endSecond ? endMs : endMs - durationMs,
      endSecond,
      durationMs,
      outcome: broken ? 'failure' : outcomeOfAnswer(status),
      status,
      action: textOf(tags.method),
      operation: firstText(tags, ['name', 'url']),
      protocol: 'http',
      fields: { host, ...tags },
    });
  };
}
