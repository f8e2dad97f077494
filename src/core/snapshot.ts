import type { EasingPlan } from './easing.ts';
import type { RampSnapshot } from './ramp.ts';
import type { Bucket } from './window.ts';

/** An outage as far as it has come. */
export interface OutageSnapshot {
  /** How long ago it began, and the calls offered since. */
  readonly ageMs: number;
  readonly calls: number;
  /** How long ago the last probe was sent, and how many probes were writes that could end in doubt. */
  readonly probeAgeMs?: number | undefined;
  readonly costlyProbes?: number | undefined;
}

/** What a self-tuning breaker has learned. Each part is left out until there is something to say. */
export interface Learned {
  /** The latency of answered calls: a moving average, and a maximum that decays slowly. */
  readonly latency?: { readonly meanMs: number; readonly peakMs: number } | undefined;
  /** The share of calls that fail while the upstream is up. */
  readonly backgroundFailureRate?: number | undefined;
  /** The lengths of the latest outages, oldest first. */
  readonly outagesMs?: readonly number[] | undefined;
  /** The outage that is going on. */
  readonly outage?: OutageSnapshot | undefined;
  /** How the load is brought back after closing, because the upstream has fallen over under all of it. */
  readonly easing?: EasingPlan | undefined;
}

/** A breaker's state as plain data. Times are relative to the snapshot, so it can be restored on another clock. */
export type BreakerSnapshot = { readonly learned?: Learned | undefined } & (
  | { readonly state: 'closed'; readonly window: readonly Bucket[]; readonly ramp?: RampSnapshot | undefined }
  | { readonly state: 'open'; readonly failedRounds: number; readonly leftMs: number }
  | { readonly state: 'half-open'; readonly failedRounds: number; readonly succeeded: number }
);

/** The snapshot of a new breaker. */
export const INITIAL: BreakerSnapshot = { state: 'closed', window: [] };
