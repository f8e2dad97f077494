import type { Outcome } from '../../../core/verdict.ts';
import { cell, type Row, type TableHead } from '../decode/row.ts';
import { rowReader } from '../decode/table.ts';
import { columnsNamed } from '../fields/columns.ts';
import { hostOfUrl, wholeOrHost } from '../fields/names.ts';
import { outcomeOfStatusText, statedVerdicts, statusReader } from '../fields/statuses.ts';
import { LogError, type LogOptions, type LogText, type Reading, type Unreadable } from '../log-format.ts';

/** The error for results that JMeter saved without a needed field. It names the property that saves the field. */
export function notSaved(where: string, what: string, property: string): LogError {
  const fix = `add jmeter.save.saveservice.${property}=true to user.properties, and run the test again`;
  return new LogError(`${where}: these JMeter results have no ${what}; ${fix}`);
}

/** The index of one of JMeter's columns, or -1. */
export function jmeterColumn({ headings }: TableHead, name: string): number {
  return columnsNamed([name], headings)[0] ?? -1;
}

/** Makes the function that turns one of JMeter's samples, as a row under its CSV headings, into a call. */
export function sampleReader(head: TableHead, options: LogOptions, warn: LogText['warn']): (row: Row) => Reading {
  // JMeter's own Latency column is the time to the first byte, so the duration has to be named.
  const durationColumn = options.durationColumn ?? head.headings[jmeterColumn(head, 'elapsed')];
  if (durationColumn === undefined) throw notSaved(head.where, 'elapsed times', 'time');
  const read = rowReader(head, { ...options, durationColumn, durationUnit: options.durationUnit ?? 'ms' }, warn, {
    wholeDurations: options.durationColumn === undefined && options.decimal === undefined,
    ...(options.statusColumn === undefined && {
      status: jmeterColumn(head, 'responsecode'),
      verdict: verdictRule(head, options),
    }),
    ...(options.dependencyColumn === undefined && { dependency: dependencyRule(head) }),
    ...(options.operationColumn === undefined && { operation: operationRule(head) }),
    // Its Hostname is a load generator, which is no instance of the user's service.
    ...(options.instanceColumn === undefined && { instance: -1 }),
  });
  const message = jmeterColumn(head, 'responsemessage');
  // A transaction sums up calls that are samples of their own.
  return (row) => (isTransaction(cell(row, message)) ? undefined : read(row));
}

/** Whether a sample's response message is that of a transaction. */
export function isTransaction(message: string): boolean {
  return /^number of samples in transaction/i.test(message);
}

/** An HTTP status decides, since `success` also reflects the test's own assertions. Other samplers have only `success`. */
function verdictRule(head: TableHead, options: LogOptions): (row: Row) => Outcome | Unreadable {
  const code = jmeterColumn(head, 'responsecode');
  const success = jmeterColumn(head, 'success');
  const readSuccess = statusReader('success', {});
  const stated = statedVerdicts(options);
  return (row) => {
    const text = cell(row, code);
    return stated.get(text.toLowerCase()) ?? outcomeOfStatusText(text) ?? readSuccess(cell(row, success));
  };
}

/** A sampler that nobody named is labelled `HTTP Request`, whatever it calls. */
function operationRule(head: TableHead): (row: Row) => string {
  const url = jmeterColumn(head, 'url');
  const label = jmeterColumn(head, 'label');
  return (row) => cell(row, cell(row, label) === 'HTTP Request' && hostOfUrl(cell(row, url)) ? url : label);
}

function dependencyRule(head: TableHead): (row: Row) => string {
  const url = jmeterColumn(head, 'url');
  const label = jmeterColumn(head, 'label');
  // JMeter may log no URL for a call that never connected. It belongs with the other calls of its label.
  const hosts = new Map<string, string>();
  const hostIn = (row: Row): string | undefined => {
    const host = hostOfUrl(cell(row, url));
    if (host !== undefined && hosts.size < 10_000) hosts.set(cell(row, label), host);
    return host;
  };
  head.samples.forEach(hostIn);
  return (row) => hostIn(row) ?? hosts.get(cell(row, label)) ?? wholeOrHost(cell(row, label));
}
