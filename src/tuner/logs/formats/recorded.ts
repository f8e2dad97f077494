import { RECORD_VERSION } from '../../../config/record-format.ts';
import type { Outcome } from '../../../core/verdict.ts';
import { CODE } from '../../trace.ts';
import { type JsonRow, readJsonRows, sampleJsonRows } from '../json-rows.ts';
import { type LogFormat, type LogReader, type Reading, Unreadable } from '../log-format.ts';

/** The calls that the library's `record` option writes. */
export const recorded: LogFormat = {
  name: 'recorded calls',
  exactNames: true,
  open(text, { dependencyColumn }): LogReader | undefined {
    if (!sampleJsonRows(text).some((row) => 'v' in row && 'outcome' in row && 'duration_ms' in row)) return undefined;
    const byOperation = (row: JsonRow): Reading => readCall({ ...row, dependency: row.operation ?? '' });
    return (sink) => readJsonRows(text, dependencyColumn === 'operation' ? byOperation : readCall, sink);
  },
};

function readCall({ v, timestamp, dependency, duration_ms: durationMs, outcome, cooldown_ms }: JsonRow): Reading {
  if (typeof v === 'number' && v > RECORD_VERSION) {
    return new Unreadable(
      `it has format version ${v}, and this release reads up to ${RECORD_VERSION}; upgrade Switchgear`,
      'log',
    );
  }
  const startMs = typeof timestamp === 'string' ? Date.parse(timestamp) : Number.NaN;
  const whole =
    !Number.isNaN(startMs) &&
    typeof dependency === 'string' &&
    typeof durationMs === 'number' &&
    durationMs >= 0 &&
    typeof outcome === 'string' &&
    Object.hasOwn(CODE, outcome);
  if (!whole) return new Unreadable('it lacks a valid timestamp, dependency, duration_ms or outcome');
  const cooldownMs = typeof cooldown_ms === 'number' && cooldown_ms > 0 ? cooldown_ms : undefined;
  return { dependency, startMs, durationMs, outcome: outcome as Outcome, cooldownMs };
}
