import { ratio } from '../harness/table.mjs';

const LABELS = { plain: 'Plain', prometheus: 'Prometheus on', recording: 'Recording on', both: 'Both on' };

/** What metrics and the recording add to a call. */
export const observed = {
  name: 'observed',
  script: new URL('measure.mjs', import.meta.url),
  heading: 'A successful call in Switchgear, with its share of a scrape and of writing the recording, in ns:',
  columns: ['Case', 'Time', 'CPU of all threads', 'Ratio'],
  cases: [{ id: 'success', contenders: Object.keys(LABELS) }],
  rows: ({ contenders }, figure) =>
    contenders.map((contender) => {
      const time = figure(contender, 'ns');
      const relative = contender === 'plain' ? '' : ratio(time, figure('plain', 'ns'));
      return [LABELS[contender], time, figure(contender, 'cpuNs'), relative];
    }),
};
