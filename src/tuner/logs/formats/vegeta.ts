import { readCsvRows } from '../decode/csv-rows.ts';
import { rowByRow, sampleJsonRows } from '../decode/json-rows.ts';
import { objectOf, textOf } from '../decode/json-values.ts';
import type { Row } from '../decode/row.ts';
import { checked } from '../fields/checked-call.ts';
import { grpcStatusIn } from '../fields/grpc-status.ts';
import { hostOfUrl } from '../fields/names.ts';
import { numberOf } from '../fields/numbers.ts';
import { outcomeOfAnswer } from '../fields/statuses.ts';
import { timestampReader } from '../fields/timestamps.ts';
import { type Fields, LogError, type LogFormat, type LogReader, type Reading, Unreadable } from '../log-format.ts';

/** Its CSV has these columns and no headings. */
const COLUMNS = 'timestamp code latency bytes_out bytes_in error body attack seq method url headers'.split(' ');
const CSV_START = /^\d{19},\d{1,3},\d+,\d+,\d+,/;
/** The binary encoding starts by describing its type. */
const GOB_START = /^.{1,16}Result.{1,16}Attack.{1,16}Seq.{1,16}Code/s;

/** vegeta's results, as `vegeta encode` writes them in JSON or CSV. */
export const vegeta: LogFormat = {
  name: 'vegeta',
  open(text): LogReader | undefined {
    if (GOB_START.test(text.head) && /\p{Cc}/u.test(text.head.slice(0, 8))) {
      throw new LogError(
        `${text.path}: these are vegeta's binary results; convert them with: vegeta encode results.bin > results.json`,
      );
    }
    const read = resultReader();
    if (CSV_START.test(text.head)) {
      const layout = { headings: COLUMNS, separator: ',', line: 0, offset: 0, samples: [] };
      const readRow = (row: Row): Reading => read(Object.fromEntries(COLUMNS.map((name, index) => [name, row[index]])));
      return (sink) => readCsvRows(text, layout, readRow, sink);
    }
    const isResult = (row: Fields): boolean => ['seq', 'code', 'latency', 'bytes_in'].every((key) => key in row);
    // A result holds its response's body, so the first may be longer than the head.
    return text.head.startsWith('{"attack":') || sampleJsonRows(text).some(isResult) ? rowByRow(text, read) : undefined;
  },
};

/** The CSV has the response's headers as they were sent, in base64. */
function headersOf(headers: unknown): Fields {
  if (typeof headers !== 'string') return objectOf(headers);
  return { 'grpc-status': /^grpc-status: *(\d+)/im.exec(Buffer.from(headers, 'base64').toString('latin1'))?.[1] };
}

function resultReader(): (result: Fields) => Reading {
  const readTime = timestampReader();
  return ({ timestamp, code, latency, error, attack, method, url, headers }) => {
    const timeMs = readTime(textOf(timestamp));
    if (typeof timeMs !== 'number') return timeMs;
    const status = textOf(code);
    if (status === '') return new Unreadable('it has no code', 'recurring');
    const verdict = outcomeOfAnswer(status);
    const host = hostOfUrl(textOf(url));
    return checked({
      dependency: host ?? textOf(attack),
      timeMs,
      durationMs: numberOf(latency) / 1e6,
      // An error beside a 200 is a body that broke off.
      outcome: verdict === 'success' && textOf(error) !== '' ? 'failure' : verdict,
      status,
      grpcStatus: grpcStatusIn(headersOf(headers), textOf(method)),
      action: textOf(method),
      operation: textOf(url),
      protocol: 'http',
      fields: { host, url, endpoint: url, attack, method },
    });
  };
}
