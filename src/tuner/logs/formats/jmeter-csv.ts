import { findCsvHead, readCsvRows } from '../decode/csv-rows.ts';
import { cell, type Row, type TableHead } from '../decode/row.ts';
import type { LogFormat, LogReader } from '../log-format.ts';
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
    const read = sampleReader(head, options, text.warn);
    const isPart = partFinder(head);
    return (sink) => readCsvRows(text, head, (row) => (isPart(row) ? undefined : read(row)), sink);
  },
};

/** A sample's redirects and embedded resources follow it, labelled `label-0`, `label-1` and so on. It includes their time. */
function partFinder(head: TableHead): (row: Row) => boolean {
  const label = jmeterColumn(head, 'label');
  const thread = jmeterColumn(head, 'threadname');
  let whole: Row = [];
  let inParts = false;
  return (row) => {
    const start = `${cell(whole, label)}-`;
    const text = cell(row, label);
    const follows = text.startsWith(start) && cell(row, thread) === cell(whole, thread);
    inParts = follows && (inParts ? /^\d[\d-]*$/ : /^0$/).test(text.slice(start.length));
    if (!inParts) whole = row;
    return inParts;
  };
}
