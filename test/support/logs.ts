import { CODE } from '../../src/tuner/base/trace.ts';
import { readLogs } from '../../src/tuner/logs/read-logs.ts';
import { scratchFile } from './scratch.ts';

/** The time that the sample logs count from: 2025-03-14T13:05:09.250Z. */
export const T0 = Date.UTC(2025, 2, 14, 13, 5, 9, 250);
export const OUTCOMES = Object.keys(CODE);

/** The ISO time this many milliseconds after T0. */
export const iso = (ms = 0) => new Date(T0 + ms).toISOString();

/** Each call as [dependency, milliseconds after T0, duration, outcome]. */
export function callsOf({ traces }) {
  return [...traces].flatMap(([name, { startMs, durationMs, outcome }]) =>
    Array.from(startMs, (ms, i) => [name, Math.round(ms) - T0, Number(durationMs[i].toFixed(6)), OUTCOMES[outcome[i]]]),
  );
}

/** A file's text from its lines, of which objects are written as JSON. */
export const lines = (...rows) =>
  rows.map((row) => `${typeof row === 'string' ? row : JSON.stringify(row)}\n`).join('');

export const open = (content, options) => readLogs([scratchFile('log', content)], options);
export const read = async (content, options) => callsOf(await open(content, options));
export const outcomes = async (content, options) => (await read(content, options)).map((call) => call[3]);
export const names = async (content, dependencyColumn) => [
  ...(await open(content, { dependencyColumn })).traces.keys(),
];
export const usage = async (content) => [...(await open(content)).traces.values()].map((trace) => trace.usage);
