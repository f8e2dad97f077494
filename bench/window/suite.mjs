import { ratio } from '../harness/table.mjs';

/** The calls in the window, for each contender. */
export const SIZES = { large: 100_000, small: 100 };
const contenders = Object.keys(SIZES);

/** Whether a failure costs more when the window holds more. */
export const window = {
  name: 'window',
  script: new URL('measure.mjs', import.meta.url),
  heading: 'A failure in Switchgear, by the calls in its window, in ns:',
  columns: ['Case', '100,000 calls', '100 calls', 'Ratio'],
  cases: [
    { id: 'time', label: 'Time window', contenders },
    { id: 'count', label: 'Count window', contenders },
  ],
  rows({ label }, figure) {
    const [large, small] = contenders.map((contender) => figure(contender, 'ns'));
    return [[label, large, small, ratio(large, small)]];
  },
};
