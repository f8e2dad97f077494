import { ratio } from '../harness/table.mjs';

export const IN_FLIGHT = 50;
const contenders = ['switchgear', 'bare'];

/** Guarded HTTP, beside the same client with no guard. */
export const http = {
  name: 'http',
  script: new URL('measure.mjs', import.meta.url),
  heading: `HTTP on loopback with ${IN_FLIGHT} in flight, in requests a second, and the client's CPU time for each:`,
  columns: ['Case', 'Switchgear', 'Bare', 'Ratio', 'Switchgear CPU, µs', 'Bare CPU, µs'],
  cases: [
    { id: 'request', contenders },
    { id: 'fetch', contenders },
  ],
  rows({ id }, figure) {
    const [ours, theirs] = contenders.map((contender) => figure(contender, 'perSecond'));
    const cpu = contenders.map((contender) => figure(contender, 'cpuUs'));
    return [[`\`${id}\``, ours, theirs, ratio(ours, theirs), ...cpu]];
  },
};
