import { askedColumn, columnsNamed, lastPart } from '../fields/columns.ts';
import { publicValues } from '../fields/names.ts';
import { isHttpMethod, methodIn } from '../fields/operation-name.ts';
import type { LogOptions } from '../log-format.ts';
import { cell, type Row, type TableHead } from './row.ts';

/** The usual headings, from those that hold a name to those that hold a whole URL. */
const RANKS = [
  'operation operationname op',
  'route httproute urltemplate rpcmethod grpcmethod fullmethod procedure endpoint',
  'path urlpath requestpath httppath httptarget csuristem uri requesturi url urlfull requesturl httpurl request',
  'spanname method',
].map((names) => names.split(' '));
const SERVICES = ['grpcservice', 'rpcservice'];
/** A log shipper's `log.file.path` and the like are about the log, not the call. */
const OF_THE_LOG = /(?:^|\.)(?:file|source|code|caller|labels|kubernetes)\./i;

/** Makes the function that gives a row's operation, path or URL; `undefined` if the table has none. */
export function operationRule(head: TableHead, options: LogOptions): ((row: Row) => string) | undefined {
  const { headings, samples, where } = head;
  if (options.operationColumn !== undefined) {
    const column = askedColumn('operation', headings, options, where);
    if (column === -1) return undefined;
    const checked = publicValues(headings[column] ?? '', 'operation', where);
    return (row) => checked(cell(row, column));
  }
  const lastParts = headings.map((heading) => (OF_THE_LOG.test(heading) ? '' : lastPart(heading)));
  const found = new Set(
    RANKS.flatMap((names) => [...columnsNamed(names, headings), ...columnsNamed(names, lastParts)]),
  );
  const hasOnlyMethods = (column: number): boolean => {
    const texts = samples.map((row) => cell(row, column).toUpperCase()).filter(Boolean);
    return texts.length > 0 && texts.every(isHttpMethod);
  };
  // A `request` that is no request line may be a body or a prompt.
  const bodies = columnsNamed(['request'], lastParts).filter(
    (column) => !samples.some((row) => methodIn(cell(row, column))),
  );
  const columns = [...found].filter((column) => !hasOnlyMethods(column) && !bodies.includes(column));
  if (columns.length === 0) return undefined;

  const [service = -1] = columnsNamed(SERVICES, headings);
  return (row) => {
    for (const column of columns) {
      const text = cell(row, column);
      if (text === '' || text === '-') continue;
      return cell(row, service) === '' || text.includes('/') ? text : `${cell(row, service)}/${text}`;
    }
    return '';
  };
}
