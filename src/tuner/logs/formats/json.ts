import { quote } from '../../../config/fields.ts';
import { rowByRow, sampleJsonRows } from '../decode/json-rows.ts';
import { isObject } from '../decode/json-values.ts';
import { objectReader, pathsIn } from '../decode/object-table.ts';
import { hasColumn, rolesFound } from '../fields/columns.ts';
import { LogError, type LogFormat, type LogReader } from '../log-format.ts';
import { refuseSummaryTable } from './summaries.ts';

/** The plain log as JSON Lines or a JSON array, or any other by its keys. A nested key goes by its dotted path. */
export const json: LogFormat = {
  name: 'JSON rows',
  isTable: true,
  open(text, options): LogReader | undefined {
    const samples = sampleJsonRows(text);
    const headings = [...pathsIn(samples).keys()];
    // A log of another format may contain a few lines of JSON. Those alone don't make it a JSON log.
    if (samples.length === 0 || (rolesFound(headings, options) === 0 && !/^\s*[[{]/.test(text.head))) return undefined;
    if (!hasColumn('duration', headings, options)) {
      refuseSummaryTable(text.path, headings);
      const entries = samples.length === 1 ? Object.entries(samples[0] ?? {}) : [];
      const [list] = entries.find(([, value]) => Array.isArray(value) && isObject(value[0])) ?? [];
      if (list !== undefined) {
        const fix = `if those are the calls, take them out, as with: jq -c '.${/^\w+$/.test(list) ? list : 'KEY'}[]'`;
        throw new LogError(`${text.path}: this is one JSON object, with its rows under ${quote(list)}; ${fix}`);
      }
    }
    return rowByRow(text, objectReader(text, options, samples));
  },
};
