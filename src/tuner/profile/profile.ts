import type { Estimate } from '../base/estimate.ts';
import { at, CODE, isGood, isRefused, REFUSED_BY_POLICY, type Trace } from '../base/trace.ts';
import { withGiveUps } from '../incidents/give-ups.ts';
import { findIncidents, type Incident, incidentMask, isBlip, type Period } from '../incidents/incidents.ts';
import { findKeyIncidents } from '../incidents/key-incidents.ts';
import { withKnownOutcomes } from '../incidents/known-outcomes.ts';
import { busiestSecond, LARGEST_FAN_OUT, peakConcurrency, type Rates, rates } from '../incidents/rates.ts';
import { findStrain, type Strain } from '../incidents/strain.ts';
import { estimatedLatencyMs } from './estimated-latency.ts';
import { type KeyProfile, keyProfile } from './key-profile.ts';
import { type HealthyLatency, healthyLatency, latencies } from './latency.ts';
import { valuesWhere } from './select.ts';

/** What a log shows of one dependency. A quantile of no calls is `NaN`. */
export interface Profile {
  readonly calls: number;
  readonly failures: number;
  /** Calls that got a 4xx, or were classified as ignored. */
  readonly ignored: number;
  readonly cancelled: number;
  /** Calls that a guard refused, whose outcome nobody knows. */
  readonly refused: number;
  readonly startMs: number;
  readonly endMs: number;
  /** Over all calls that were sent. */
  readonly latencyMs: { readonly p50: number; readonly p99: number };
  readonly callsPerSecond: Rates;
  /** Set where calls have keys, and so a breaker for each. */
  readonly keys?: KeyProfile | undefined;
  /** The calls that were answered outside incidents. */
  readonly healthy: HealthyLatency & {
    /** The most healthy calls that ran at once, counting refused calls as if they had run. */
    readonly peakConcurrency: number;
    /** An upper estimate of the concurrency, set if the log's times or sampling hide which calls overlapped. */
    readonly possibleConcurrency?: number | undefined;
  };
  /** The share of failures outside incidents, among successes and failures. */
  readonly backgroundFailureRate: number;
  /**
   * The duration of a timeout that was already in force, if many failures took just that long. It hides their true
   * latency.
   */
  readonly existingTimeoutMs: number | undefined;
  readonly incidents: readonly Incident[];
  /** Runs of failures too short to be incidents. */
  readonly bursts: readonly Period[];
  /** Set if the log shows a rate limit or an overload. */
  readonly strain?: Strain | undefined;
  /** Set if the calls were rebuilt from metrics. */
  readonly estimate?: Estimate | undefined;
}

/** Measures one dependency's calls. */
export function profile(trace: Trace): Profile {
  const { length, startMs, durationMs, outcome, key } = trace;
  const callsPerSecond = rates(trace);
  const judged = withGiveUps(trace);
  const { bursts, ...found } = key ? findKeyIncidents(judged, key) : findIncidents(judged, callsPerSecond.typical);
  const { incidents, strain } = findStrain(judged, found.incidents);
  const inIncident = incidentMask(trace, incidents);
  const counts = [0, 0, 0, 0, 0, 0];
  const background = [0, 0, 0, 0, 0, 0];
  for (let index = 0; index < length; index++) {
    const code = at(outcome, index);
    counts[code] = at(counts, code) + 1;
    const asJudged = at(judged.outcome, index);
    if (!inIncident[index]) background[asJudged] = at(background, asJudged) + 1;
  }

  const isHealthyIn = (calls: Trace) => (index: number) => !inIncident[index] && isGood(calls.outcome[index]);
  const { existingTimeoutMs, ...healthy } = healthyLatency(trace, inIncident);
  // Calls that a full bulkhead refused are part of the demand that the next one must fit.
  const demand = withKnownOutcomes(trace);
  return {
    calls: length,
    failures: at(counts, CODE.failure),
    ignored: at(counts, CODE.ignored),
    cancelled: at(counts, CODE.cancelled),
    refused: at(counts, CODE.refused) + at(counts, REFUSED_BY_POLICY),
    startMs: at(startMs, 0),
    endMs: at(startMs, length - 1),
    latencyMs: latencies(valuesWhere(durationMs, (index) => !isRefused(outcome[index]))),
    callsPerSecond,
    ...(key && { keys: keyProfile(demand, key, isHealthyIn(demand)) }),
    healthy: {
      ...healthy,
      peakConcurrency: peakConcurrency(demand, isHealthyIn(demand)),
      possibleConcurrency: trace.wholeSeconds ? Math.min(busiestSecond(trace), LARGEST_FAN_OUT) : undefined,
    },
    backgroundFailureRate:
      at(background, CODE.failure) / Math.max(1, at(background, CODE.failure) + at(background, CODE.success)),
    existingTimeoutMs,
    incidents,
    bursts,
    ...(strain && { strain }),
    ...(trace.estimate && { estimate: trace.estimate }),
  };
}

/** The median and p99 of several dependencies' calls together. */
export function overallLatencyMs(traces: readonly Trace[]): Profile['latencyMs'] {
  const estimates = traces.flatMap(({ estimate }) => estimate ?? []);
  if (estimates.length > 0) return estimatedLatencyMs(estimates);
  const all = new Float64Array(traces.reduce((sum, { length }) => sum + length, 0));
  let length = 0;
  for (const { durationMs, outcome } of traces) {
    outcome.forEach((code, index) => {
      if (!isRefused(code)) all[length++] = at(durationMs, index);
    });
  }
  return latencies(all.subarray(0, length));
}

/** The call rates that one breaker sees. */
export function breakerRates({ keys, callsPerSecond }: Profile): Rates {
  return keys?.callsPerSecond ?? callsPerSecond;
}

/**
 * The incidents and bursts in which a breaker should stay closed. One whose recovery wasn't seen may have been longer,
 * and is left out.
 */
export function blipsOf({ incidents, bursts, estimate }: Profile): Period[] {
  const seen = incidents.filter(({ recovery }) => recovery === 'seen');
  return [...(estimate === undefined ? seen : seen.map(atOnce)).filter(isBlip), ...bursts];
}

/** The time that an incident's failures would take if they came together. Metrics may spread a blip over its scrapes. */
function atOnce({ startMs, endMs, severity }: Incident): Period {
  return { startMs, endMs: startMs + (endMs - startMs) * severity };
}
