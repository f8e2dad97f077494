import { findCsvHead, readCsvRows } from '../decode/csv-rows.ts';
import type { Row } from '../decode/row.ts';
import { watchingFlags } from '../decode/table-flags.ts';
import { isCall, type LogFormat, type LogReader, type Reading } from '../log-format.ts';
import { partFinder } from './jmeter-parts.ts';
import { jmeterColumn, notSaved, sampleReader } from './jmeter-rows.ts';

const WITHOUT_HEADINGS = /^\d{13},\d+,.{1,2000},(?:text|bin|),(?:true|false),/;

/** JMeter's results as CSV. Calls group by their URL's host, or by their label where there is no URL. */
export const jmeterCsv: LogFormat = {
  name: 'JMeter CSV',
  isTable: true,
  open(text, options): LogReader | undefined {
    if (WITHOUT_HEADINGS.test(text.head)) throw notSaved(text.path, 'headings', 'print_field_names');
    const head = findCsvHead(text, options);
    if (head === undefined) return undefined;
    const has = (name: string): boolean => jmeterColumn(head, name) !== -1;
    if (!['timestamp', 'label', 'success'].every(has) || !['elapsed', 'threadname', 'responsemessage'].some(has))
      return undefined;
    const read = watchingFlags(text, options, (given, warn) => sampleReader(head, given, warn));
    const isPart = partFinder(head);
    const readSample = (row: Row): Reading => {
      const reading = read(row);
      return isCall(reading) && isPart(row, reading) ? undefined : reading;
    };
    return (sink) => readCsvRows(text, head, readSample, sink);
  },
};
