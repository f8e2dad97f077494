import { farSlowerMs, findIncidents, type Incident } from './incidents.ts';
import { withKnownOutcomes } from './known-outcomes.ts';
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
  readonly healthy: {
    readonly calls: number;
    readonly latencyMs: { readonly p50: number; readonly p99: number; readonly p999: number; readonly max: number };
    /** It includes refused calls. */
    readonly peakConcurrency: number;
    /** Whether a fifth or more of them are far slower than the fast ones, as after a deploy or in a long slowdown. */
    readonly twoSpeeds: boolean;
  };
  /** The share of failures outside incidents, among successes and failures. */
  readonly backgroundFailureRate: number;
  /** A duration at which many failures pile up: a timeout that was already in force, and hides their true latency. */
  readonly existingTimeoutMs: number | undefined;
  readonly incidents: readonly Incident[];
}

/** Measures one dependency's calls. */
export function profile(trace: Trace): Profile {
  const { length, startMs, durationMs, outcome } = trace;
  const counts = [0, 0, 0, 0, 0];
  for (const code of outcome) counts[code] = at(counts, code) + 1;

  const callsPerSecond = rates(trace);
  const successMedianMs = quantile(
    sortedWhere(durationMs, (index) => outcome[index] === CODE.success),
    0.5,
  );
  const incidents = findIncidents(trace, successMedianMs, callsPerSecond.typical);
  const inIncident = incidentMask(trace, incidents);
  const isHealthyIn = (calls: Trace) => (index: number) => !inIncident[index] && isGood(calls.outcome[index]);
  // Calls that a full bulkhead refused are part of the demand that the next one must fit.
  const demand = withKnownOutcomes(trace);
  const background = [0, 0, 0, 0, 0];
  outcome.forEach((code, index) => {
    if (!inIncident[index]) background[code] = at(background, code) + 1;
  });

  const sent = sortedWhere(durationMs, (index) => outcome[index] !== CODE.refused);
  const healthy = sortedWhere(durationMs, isHealthyIn(trace));
  return {
    calls: length,
    failures: at(counts, CODE.failure),
    ignored: at(counts, CODE.ignored),
    cancelled: at(counts, CODE.cancelled),
    refused: at(counts, CODE.refused),
    startMs: at(startMs, 0),
    endMs: at(startMs, length - 1),
    latencyMs: latencies(sent),
    callsPerSecond,
    healthy: {
      calls: healthy.length,
      latencyMs: { ...latencies(healthy), p999: micros(quantile(healthy, 0.999)), max: micros(quantile(healthy, 1)) },
      twoSpeeds: quantile(healthy, 0.8) > farSlowerMs(quantile(healthy, 0.1)),
      peakConcurrency: peakConcurrency(demand, isHealthyIn(demand)),
    },
    backgroundFailureRate:
      at(background, CODE.failure) / Math.max(1, at(background, CODE.failure) + at(background, CODE.success)),
    existingTimeoutMs: existingTimeoutMs(trace, quantile(healthy, 0.99)),
    incidents,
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

/** 1 for each call that started during an incident. */
export function incidentMask(trace: Trace, incidents: readonly Incident[]): Uint8Array {
  const mask = new Uint8Array(trace.length);
  for (const { startMs, endMs } of incidents) mask.fill(1, indexAt(trace, startMs), indexAt(trace, endMs));
  return mask;
}

function latencies(sorted: Float64Array): Profile['latencyMs'] {
  return { p50: micros(quantile(sorted, 0.5)), p99: micros(quantile(sorted, 0.99)) };
}

function micros(ms: number): number {
  return Math.round(ms * 1000) / 1000;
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
  const endsMs = sortedWhere(
    startMs.map((ms, index) => ms + at(durationMs, index)),
    counts,
  );
  let peak = 0;
  for (let index = 0, started = 0, ended = 0; index < length; index++) {
    if (!counts(index)) continue;
    while (ended < started && at(endsMs, ended) <= at(startMs, index)) ended++;
    peak = Math.max(peak, ++started - ended);
  }
  return peak;
}

/** Looks among the failures that were slower than healthy calls for many that are within 5% of the slowest ones. */
function existingTimeoutMs({ durationMs, outcome }: Trace, healthyP99Ms: number): number | undefined {
  const failed = sortedWhere(durationMs, (index) => outcome[index] === CODE.failure);
  const topMs = quantile(failed, 0.97);
  const pile = failed.filter((ms) => Math.abs(ms - topMs) <= topMs * 0.05);
  const isPile = pile.length >= Math.max(5, failed.length * 0.15) && topMs >= 50 && !(topMs < healthyP99Ms);
  return isPile ? Math.round(quantile(pile, 0.5)) : undefined;
}
