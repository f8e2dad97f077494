import { isThrottlingGrpcStatus, outcomeOfGrpcStatus } from '../../../clients/logged-code.ts';
import { findCsvHead, readCsvRows } from '../decode/csv-rows.ts';
import { rowByRow, sampleJsonRows } from '../decode/json-rows.ts';
import { firstText, isObject, objectOf, textOf } from '../decode/json-values.ts';
import { cell, type Row } from '../decode/row.ts';
import { checked } from '../fields/checked-call.ts';
import { grpcStatusIn } from '../fields/grpc-status.ts';
import { hostOfUrl } from '../fields/names.ts';
import { numberOf } from '../fields/numbers.ts';
import { outcomeOfAnswer } from '../fields/statuses.ts';
import { timestampReader } from '../fields/timestamps.ts';
import { type Fields, type LogFormat, type LogReader, type LogText, type Reading, Unreadable } from '../log-format.ts';
import { K6_POINTS } from './summaries.ts';

/** Each request is a point of several metrics, and one of these is its duration. */
const HTTP_METRIC = 'http_req_duration';
const GRPC_METRIC = 'grpc_req_duration';
const NO_STATUS = new Unreadable("its request has no status; put 'status' back in the systemTags option", 'recurring');

/** k6's points, as its CSV and JSON outputs write them. */
export const k6: LogFormat = {
  name: 'k6',
  whenEmpty: `only ${HTTP_METRIC} and ${GRPC_METRIC} points are calls; make requests, and ${K6_POINTS}`,
  open(text): LogReader | undefined {
    if (/^"?metric_name\b/m.test(text.head)) return openCsv(text);
    const isPoint = ({ type, metric, data }: Fields): boolean =>
      (type === 'Point' || type === 'Metric') && typeof metric === 'string' && isObject(data);
    if (!sampleJsonRows(text).some(isPoint)) return undefined;
    const read = pointReader();
    return rowByRow(text, ({ type, metric, data }) => {
      const { time, value, tags } = objectOf(data);
      return type === 'Point' && isDuration(metric) ? read(metric, textOf(time), value, objectOf(tags)) : undefined;
    });
  },
};

function isDuration(metric: unknown): boolean {
  return metric === HTTP_METRIC || metric === GRPC_METRIC;
}

function openCsv(text: LogText): LogReader | undefined {
  const head = findCsvHead(text, {});
  if (head?.headings.slice(0, 3).join() !== 'metric_name,timestamp,metric_value') return undefined;
  const read = pointReader();
  const readRow = (row: Row): Reading => {
    if (!isDuration(cell(row, 0))) return undefined;
    const columns = head.headings.map((name, index): [string, string] => [name, cell(row, index)]);
    const { extra_tags, ...tags } = Object.fromEntries(columns.slice(3));
    return read(cell(row, 0), cell(row, 1), cell(row, 2), {
      ...tags,
      ...Object.fromEntries(new URLSearchParams(extra_tags)),
    });
  };
  return (sink) => readCsvRows(text, head, readRow, sink);
}

function pointReader(): (metric: unknown, time: string, value: unknown, tags: Fields) => Reading {
  const readTime = timestampReader();
  return (metric, time, value, tags) => {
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
    const isGrpc = metric === GRPC_METRIC;
    // A gRPC call's URL is its address and its method, with no scheme.
    const host = hostOfUrl(target) ?? (isGrpc ? /^[^/]+(?=\/)/.exec(target)?.[0] : undefined);
    return checked({
      dependency: host ?? target,
      timeMs: endSecond ? endMs : endMs - durationMs,
      endSecond,
      durationMs,
      outcome: isGrpc ? (outcomeOfGrpcStatus(status) ?? 'failure') : broken ? 'failure' : outcomeOfAnswer(status),
      status,
      throttled: isGrpc && isThrottlingGrpcStatus(status),
      grpcStatus: isGrpc ? undefined : grpcStatusIn(tags, textOf(tags.method)),
      action: textOf(tags.method),
      operation: firstText(tags, ['name', 'url']),
      protocol: isGrpc ? 'other' : 'http',
      fields: { host, ...tags },
    });
  };
}
