import type { Verdict } from '../../../core/verdict.ts';
import { parseHeading } from '../columns.ts';
import { type CsvHead, findCsvHead, readCsvRows } from '../csv-rows.ts';
import type { LogFormat, LogOptions, LogReader, Unreadable } from '../log-format.ts';
import { statusReader, verdictOfStatusText } from '../statuses.ts';
import { cell, type Row, type RowRules, rowReader } from '../table.ts';

const REQUIRED = ['timestamp', 'elapsed', 'label', 'success'];

/** JMeter's results as CSV. Calls group by their URL's host, or by their label where there is no URL. */
export const jmeterCsv: LogFormat = {
  name: 'JMeter CSV',
  open(text, options): LogReader | undefined {
    const head = findCsvHead(text, options);
    if (head === undefined || REQUIRED.some((name) => column(head, name) === -1)) return undefined;
    // JMeter's own Latency column is the time to the first byte, so the duration has to be named.
    const durationColumn = options.durationColumn ?? head.headings[column(head, 'elapsed')];
    const read = rowReader(head, { ...options, durationColumn, durationUnit: options.durationUnit ?? 'ms' }, {
      wholeDurations: options.durationColumn === undefined && options.decimal === undefined,
      ...(options.statusColumn === undefined && { verdict: verdictRule(head, options) }),
      ...(options.dependencyColumn === undefined && { dependency: dependencyRule(head) }),
    } satisfies RowRules);
    const message = column(head, 'responsemessage');
    const isTransaction = (row: Row): boolean => /^number of samples in transaction/i.test(cell(row, message));
    // A transaction's row sums up calls that have rows of their own.
    return (sink) => readCsvRows(text, head, (row) => (isTransaction(row) ? undefined : read(row)), sink);
  },
};

function column({ headings }: CsvHead, name: string): number {
  return headings.findIndex((heading) => parseHeading(heading).name === name);
}

/** An HTTP status decides, since `success` also reflects the test's own assertions. Other samplers have only `success`. */
function verdictRule(head: CsvHead, options: LogOptions): (row: Row) => Verdict | Unreadable {
  const code = column(head, 'responsecode');
  const success = column(head, 'success');
  const readCode = statusReader('responseCode', options);
  const readSuccess = statusReader('success', {});
  const stated = new Set([...(options.success ?? []), ...(options.failure ?? [])]);
  return (row) => {
    const text = cell(row, code);
    return stated.has(text) ? readCode(text) : (verdictOfStatusText(text) ?? readSuccess(cell(row, success)));
  };
}

function dependencyRule(head: CsvHead): (row: Row) => string {
  const url = column(head, 'url');
  const label = column(head, 'label');
  const hostOf = (text: string): string | undefined =>
    /^https?:\/\/(?:[^/?#]*@)?([^/?#\s]+)/i.exec(text)?.[1]?.toLowerCase();
  // JMeter may log no URL for a call that never connected. It belongs with the other calls of its label.
  const hosts = new Map<string, string>();
  const hostIn = (row: Row): string | undefined => {
    const host = hostOf(cell(row, url));
    if (host !== undefined && hosts.size < 10_000) hosts.set(cell(row, label), host);
    return host;
  };
  head.samples.forEach(hostIn);
  return (row) => hostIn(row) ?? hosts.get(cell(row, label)) ?? hostOf(cell(row, label)) ?? cell(row, label);
}
