import { findColumn } from '../columns.ts';
import { type JsonRow, readJsonRows, sampleJsonRows } from '../json-rows.ts';
import type { LogFormat, LogReader } from '../log-format.ts';
import { type Row, rowReader } from '../table.ts';

/** The plain log as JSON Lines, or any other whose top-level keys the flags name. */
export const jsonLines: LogFormat = {
  name: 'JSON Lines',
  open(text, options): LogReader | undefined {
    const samples = sampleJsonRows(text);
    if (samples.length === 0) return undefined;
    const headings = [...new Set(samples.flatMap((sample) => Object.keys(sample)))];
    // The key may first appear far down the file.
    if (findColumn('dependency', headings, options, text.path) === -1) headings.push('dependency');
    const toRow = (object: JsonRow): Row => headings.map((key) => toText(object[key]));
    const read = rowReader({ where: text.path, headings, samples: samples.map(toRow), commaCountry: false }, options);
    return (sink) => readJsonRows(text, (object) => read(toRow(object)), sink);
  },
};

function toText(value: unknown): string | undefined {
  return value === undefined || typeof value === 'object' ? undefined : String(value);
}
