import { closeSync, openSync, writeSync } from 'node:fs';
import { generate } from '../quality/traffic.mjs';

const RATE = 100;
const STATUSES = [200, 503, 404];

/** A workload of about so many calls, with an outage every twenty minutes and as many blips. */
export function workloadOf(calls) {
  const seconds = calls / RATE;
  const count = Math.round(seconds / 1200);
  const faults = [
    { count, from: 24, to: 36, failing: 1 },
    { count, from: 0.3, to: 2, failing: 1 },
  ];
  return generate({ seconds, rate: RATE, failing: 0.005, ignored: 0.02, faults }, 1).trace;
}

/** A request's method, path and pod: four endpoints, three of them with ids or queries, called from 30 pods. */
function requestOf(index) {
  const path = [`/items/${index}`, `/search?q=${index}`, `/users/u${index}/orders`, '/basket'][index % 4];
  return `,GET,${path},shop-7d9f8b6c5-${index % 30}`;
}

/**
 * Writes that workload as the plain CSV log, in the order in which the calls ended, as a proxy would. `withRequests`
 * adds columns for the method, the path and the pod.
 */
export function writeLog(path, calls, withRequests) {
  const { length, startMs, durationMs, outcome } = workloadOf(calls);
  const file = openSync(path, 'w');
  writeSync(file, `timestamp,dependency,duration_ms,status${withRequests ? ',method,path,pod' : ''}\n`);
  for (let from = 0; from < length; from += 10_000) {
    const rows = Array.from({ length: Math.min(10_000, length - from) }, (_, index) => from + index)
      .sort((a, b) => startMs[a] + durationMs[a] - startMs[b] - durationMs[b])
      .map(
        (at) =>
          `${new Date(startMs[at]).toISOString()},catalog,${durationMs[at].toFixed(1)},${STATUSES[outcome[at]]}${withRequests ? requestOf(at) : ''}\n`,
      );
    writeSync(file, rows.join(''));
  }
  closeSync(file);
}
