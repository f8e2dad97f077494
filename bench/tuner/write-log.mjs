import { closeSync, openSync, writeSync } from 'node:fs';
import { generate } from '../quality/workloads.mjs';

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

/** Writes that workload as the plain CSV log, in the order in which the calls ended, as a proxy would. */
export function writeLog(path, calls) {
  const { length, startMs, durationMs, outcome } = workloadOf(calls);
  const file = openSync(path, 'w');
  writeSync(file, 'timestamp,dependency,duration_ms,status\n');
  for (let from = 0; from < length; from += 10_000) {
    const rows = Array.from({ length: Math.min(10_000, length - from) }, (_, index) => from + index)
      .sort((a, b) => startMs[a] + durationMs[a] - startMs[b] - durationMs[b])
      .map(
        (at) =>
          `${new Date(startMs[at]).toISOString()},catalog,${durationMs[at].toFixed(1)},${STATUSES[outcome[at]]}\n`,
      );
    writeSync(file, rows.join(''));
  }
  closeSync(file);
}
