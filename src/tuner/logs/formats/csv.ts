import { findCsvHead, readCsvRows } from '../decode/csv-rows.ts';
import { rowReader } from '../decode/table.ts';
import { watchingFlags } from '../decode/table-flags.ts';
import { hasColumn } from '../fields/columns.ts';
import type { LogFormat, LogReader } from '../log-format.ts';
import { refuseSummaryTable } from './summaries.ts';

/** The plain log as CSV, or any other CSV whose columns the flags name. */
export const csv: LogFormat = {
  name: 'CSV with headings',
  isTable: true,
  open(text, options): LogReader | undefined {
    if (/^\s*(?:<|\{|\[\s*\{)/.test(text.head)) return undefined;
    const head = findCsvHead(text, options);
    if (head === undefined) return undefined;
    if (!hasColumn('duration', head.headings, options)) refuseSummaryTable(text.path, head.headings);
    const read = watchingFlags(text, options, (given, warn) => rowReader(head, given, warn));
    return (sink) => readCsvRows(text, { ...head, mayBeTyped: true }, read, sink);
  },
};
