import type { Histogram, Timeline } from '../tuner/replay/timeline.ts';

// What a report hands to its own script, as JSON, and how both of them write a time.

/** A log in equal steps of time, with its incidents and the open breakers. */
export interface ChartTimeline extends Omit<Timeline, 'calls' | 'failures'> {
  readonly callsPerSecond: readonly number[];
  readonly failuresPerSecond: readonly number[];
  /** The share of each step that lies in an incident. */
  readonly incident: readonly number[];
  /** The share of each step in which each breaker would not have been closed. */
  readonly open: readonly { key: string; label: string; shares: readonly number[] }[];
}

/** Calls by duration, and the times to draw over them. `key` names a colour of the style sheet. */
export interface ChartLatency extends Histogram {
  readonly marks: readonly { key: string; label: string; ms: number }[];
}

/** A time in UTC, as in `2025-03-14 09:05:00`. Every axis, table and sentence of the report writes it so. */
export function showMoment(epochMs: number): string {
  return new Date(epochMs).toISOString().slice(0, 19).replace('T', ' ');
}
