import type { Outcome } from '../core/verdict.ts';

/** The version of the recorded calls that this release writes. The tuner reads it and every earlier one. */
export const RECORD_VERSION = 1;

/** One line of a recording: what the library writes and the tuner reads. */
export interface RecordedCall {
  readonly v: number;
  /** The call's start, in ISO 8601. */
  readonly timestamp: string;
  readonly dependency: string;
  readonly operation: string | undefined;
  /** The call's key, if it had one. */
  readonly key: string | undefined;
  readonly duration_ms: number;
  readonly outcome: Outcome;
  readonly reason: string | undefined;
  readonly status: number | undefined;
  /** On a call that the breaker refused: its first cooldown. Refusals hide the recovery, so the tuner keeps to this. */
  readonly cooldown_ms: number | undefined;
  /** On a call that was refused because the breaker was held open, which is no sign of an outage. */
  readonly forced: true | undefined;
}
