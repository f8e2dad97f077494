import { Schedule, type Scheduled, UNSCHEDULED } from '../core/schedule.ts';
import { findIncidents, type Incident, isBlip, type Period } from './incidents.ts';
import { withKnownOutcomes } from './known-outcomes.ts';
import { type HealthyLatency, healthyLatency, latencies } from './latency.ts';
import { quantile, sortedWhere } from './quantile.ts';
import { at, CODE, indexAt, isGood, type Trace } from './trace.ts';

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
  readonly callsPerSecond: { readonly quiet: number; readonly typical: number; readonly peak: number };
  /** The calls that were answered outside incidents. */
  readonly healthy: HealthyLatency & {
    /** It includes refused calls. */
    readonly peakConcurrency: number;
    /** Where the log can't show which calls ran together, how many may have. */
    readonly possibleConcurrency?: number | undefined;
  };
  /** The share of failures outside incidents, among successes and failures. */
  readonly backgroundFailureRate: number;
  /** A duration at which many failures pile up: a timeout that was already in force, and hides their true latency. */
  readonly existingTimeoutMs: number | undefined;
  readonly incidents: readonly Incident[];
  /** Runs of failures too short to be incidents. */
  readonly bursts: readonly Period[];
}

/** More calls than this in a second are taken for steady traffic, and not for one request's fan-out. */
const LARGEST_FAN_OUT = 66;

/** Measures one dependency's calls. */
export function profile(trace: Trace): Profile {
  const { length, startMs, durationMs, outcome } = trace;
  const callsPerSecond = rates(trace);
  const { incidents, bursts } = findIncidents(trace, callsPerSecond.typical);
  const inIncident = incidentMask(trace, incidents);
  const counts = [0, 0, 0, 0, 0];
  const background = [0, 0, 0, 0, 0];
  for (let index = 0; index < length; index++) {
    const code = at(outcome, index);
    counts[code] = at(counts, code) + 1;
    if (!inIncident[index]) background[code] = at(background, code) + 1;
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
    refused: at(counts, CODE.refused),
    startMs: at(startMs, 0),
    endMs: at(startMs, length - 1),
    latencyMs: latencies(sortedWhere(durationMs, (index) => outcome[index] !== CODE.refused)),
    callsPerSecond,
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
  };
}

/** The median and p99 of several dependencies' calls together. */
export function overallLatencyMs(traces: readonly Trace[]): Profile['latencyMs'] {
  const all = new Float64Array(traces.reduce((sum, { length }) => sum + length, 0));
  let length = 0;
  for (const { durationMs, outcome } of traces) {
    outcome.forEach((code, index) => {
      if (code !== CODE.refused) all[length++] = at(durationMs, index);
    });
  }
  return latencies(all.subarray(0, length).sort());
}

/** The incidents and bursts that a breaker should sit out. One that refusals hid may have been longer. */
export function blipsOf({ incidents, bursts }: Profile): Period[] {
  return [...incidents.filter((incident) => incident.recovery === 'seen' && isBlip(incident)), ...bursts];
}

/** 1 for each call that started during an incident. */
export function incidentMask(trace: Trace, incidents: readonly Incident[]): Uint8Array {
  const mask = new Uint8Array(trace.length);
  for (const { startMs, endMs } of incidents) mask.fill(1, indexAt(trace, startMs), indexAt(trace, endMs));
  return mask;
}

/** Rates over blocks of at least a second and 30 calls, so that neither a trickle nor a gap in the log distorts them. */
function rates({ startMs, length }: Trace): Profile['callsPerSecond'] {
  const blocks: number[] = [];
  for (let from = 0, to = 1; to < length; to++) {
    const spanMs = at(startMs, to) - at(startMs, from);
    if (to - from < 30 || spanMs < 1000) continue;
    blocks.push(((to - from) * 1000) / spanMs);
    from = to;
  }
  if (blocks.length === 0) blocks.push((length * 1000) / Math.max(1000, at(startMs, length - 1) - at(startMs, 0)));
  const sorted = Float64Array.from(blocks).sort();
  const rate = (share: number): number => Number(quantile(sorted, share).toPrecision(3));
  return { quiet: rate(0.05), typical: rate(0.5), peak: rate(1) };
}

function peakConcurrency({ startMs, durationMs, length }: Trace, counts: (index: number) => boolean): number {
  const running = new Schedule<Scheduled>();
  const spare: Scheduled[] = [];
  let made = 0;
  for (let index = 0; index < length; index++) {
    if (!counts(index)) continue;
    const nowMs = at(startMs, index);
    for (let ended = running.takeDue(nowMs); ended !== undefined; ended = running.takeDue(nowMs)) spare.push(ended);
    // An entry is made only when all the others are running.
    if (spare.length === 0) made++;
    running.set(
      spare.pop() ?? { dueAtMs: Number.NaN, position: UNSCHEDULED, sequence: 0 },
      nowMs + at(durationMs, index),
    );
  }
  return made;
}

function busiestSecond({ startMs, length }: Trace): number {
  let most = 0;
  for (let from = 0, to = 0; to < length; to++) {
    while (at(startMs, to) - at(startMs, from) >= 1000) from++;
    most = Math.max(most, to + 1 - from);
  }
  return most;
}
