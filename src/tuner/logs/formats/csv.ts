import { findCsvHead, readCsvRows } from '../decode/csv-rows.ts';
import { rowReader } from '../decode/table.ts';
import type { LogFormat, LogReader } from '../log-format.ts';

/** The plain log as CSV, or any other CSV whose columns the flags name. */
export const csv: LogFormat = {
  name: 'CSV with headings',
  isTable: true,
  open(text, options): LogReader | undefined {
    if (/^\s*(?:<|\{|\[\s*\{)/.test(text.head)) return undefined;
    const head = findCsvHead(text, options);
    return head && ((sink) => readCsvRows(text, head, rowReader(head, options, text.warn), sink));
  },
};
