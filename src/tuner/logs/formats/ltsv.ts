import { lineByLine, STRAY_LINE, sampleLines, strayLine } from '../decode/lines.ts';
import { objectReader } from '../decode/object-table.ts';
import { wantsTable } from '../decode/table-flags.ts';
import { isAddress } from '../fields/names.ts';
import type { LogFormat, LogReader, Readings } from '../log-format.ts';
import type { Variables } from './nginx-template.ts';
import { DURATIONS, requestReader, STATUSES, TIMES, variablesOf } from './nginx-variables.ts';

const LINE = /^[a-z@][\w.@-]*:[^\t]*(?:\t[\w.@-]+:[^\t]*){2}/i;
/** nginx writes seconds with three decimals. Apache writes whole numbers, and H2O six decimals. */
const NGINX_SECONDS = /^\d+\.\d{3}(?!\d)/;

/** Labelled tab-separated values. nginx's are read by the usual labels for its variables, and any other as a table. */
export const ltsv: LogFormat = {
  name: 'LTSV',
  isTable: true,
  open(text, options): LogReader | undefined {
    const samples = sampleLines(text)
      .filter((line) => LINE.test(line))
      .map(labelsOf);
    if (samples.length === 0) return undefined;
    let read: (labels: Variables) => Readings;
    if (samples.map(asVariables).some(isNginx) && !wantsTable(text, options)) {
      const readRequest = requestReader(options.dependencyColumn);
      read = (labels) => {
        const variables = asVariables(labels);
        return STATUSES.some((name) => name in variables) ? readRequest(variables) : STRAY_LINE;
      };
    } else {
      const isSeconds = samples.some(({ reqtime, apptime }) => (reqtime ?? apptime)?.includes('.'));
      const isUsual = options.durationColumn === undefined && !samples.some((labels) => 'reqtime_microsec' in labels);
      read = objectReader(text, options, samples, isSeconds && isUsual ? 's' : undefined);
    }
    return lineByLine(text, (line) => (LINE.test(line) ? read(labelsOf(line)) : strayLine(line)));
  },
};

function labelsOf(line: string): Variables {
  const labels: Variables = {};
  for (const field of line.split('\t')) {
    const colon = field.indexOf(':');
    const label = field.slice(0, colon);
    if (colon > 0) labels[label === 'req' ? 'request' : label] = field.slice(colon + 1);
  }
  return labels;
}

/** In LTSV, `host` is usually the client and `ua` its user agent. */
function asVariables({ host, ua: _, ...labels }: Variables): Variables {
  return variablesOf(host === undefined || 'vhost' in labels || isAddress(host) ? labels : { ...labels, host });
}

function isNginx(variables: Variables): boolean {
  const has = (names: readonly string[]): boolean => names.some((name) => name in variables);
  return has(TIMES) && has(STATUSES) && DURATIONS.some((name) => NGINX_SECONDS.test(variables[name] ?? ''));
}
