import { type CsvHead, findCsvHead, readCsvRows } from '../csv-rows.ts';
import type { LogFormat } from '../log-format.ts';
import { rowReader } from '../table.ts';

/** The plain log as CSV, or any other CSV whose columns the flags name. */
export const csv: LogFormat = {
  name: 'CSV with headings',
  recognises: (text, options) => !/^\s*(?:<|\{|\[\s*\{)/.test(text.head) && findCsvHead(text, options) !== undefined,
  read(text, options, sink): Promise<void> {
    const head = findCsvHead(text, options) as CsvHead;
    return readCsvRows(text, head, rowReader(head, options), sink);
  },
};
