import type { Histogram, Timeline } from '../tuner/replay/timeline.ts';

// What a report hands to its own script, as JSON.

/** One of the compared settings, as a point on the cost chart. */
export interface ChartCandidate {
  readonly key: string;
  readonly label: string;
  readonly goodCallsLost: number;
  readonly doomedCallsSent: number;
}

/** A log in equal steps of time, with its incidents and the open breakers. */
export interface ChartTimeline extends Timeline {
  /** The share of each step that lies in an incident. */
  readonly incident: readonly number[];
  /** The share of each step in which each breaker would not have been closed. */
  readonly open: readonly { key: string; label: string; shares: readonly number[] }[];
}

/** Calls by duration, and the times to draw over them. */
export interface ChartLatency extends Histogram {
  readonly marks: readonly { key: string; label: string; ms: number }[];
}

/** The charts of one dependency. With no log there is only the comparison. */
export interface ChartData {
  readonly candidates: readonly ChartCandidate[];
  readonly goodCallWeight: number;
  readonly timeline?: ChartTimeline;
  readonly latency?: ChartLatency;
}
