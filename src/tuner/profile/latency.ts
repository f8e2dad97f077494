import { quantile, sortedWhere } from '../base/quantile.ts';
import { CODE, isGood, type Trace } from '../base/trace.ts';
import { tidyMs } from '../logs/fields/checked-call.ts';
import { select, valuesWhere } from './select.ts';

/** The latency of the calls that were answered outside incidents. A quantile of no calls is `NaN`. */
export interface HealthyLatency {
  readonly calls: number;
  readonly latencyMs: { readonly p50: number; readonly p99: number; readonly p999: number; readonly max: number };
  /**
   * How many healthy but slow calls an existing timeout cut off. They are right-censored: the quantiles count them at
   * that timeout, though they would have taken longer.
   */
  readonly censored: number;
}

/** Failures whose durations differ by less than this share were cut by the same timeout. */
const CLUSTER_WIDTH = 0.05;

/** Measures healthy latency, and finds any timeout that was already in force. */
export function healthyLatency(
  { durationMs, outcome }: Trace,
  inIncident: Uint8Array,
): HealthyLatency & { existingTimeoutMs: number | undefined } {
  const answered = valuesWhere(durationMs, (index) => !inIncident[index] && isGood(outcome[index]));
  const p99Ms = select(answered, 0.99);
  const backgroundFailures = sortedWhere(durationMs, (index) => !inIncident[index] && outcome[index] === CODE.failure);
  const failed = sortedWhere(durationMs, (index) => outcome[index] === CODE.failure);
  const cluster = timeoutCluster(backgroundFailures, p99Ms);
  const existingTimeoutMs = (cluster ?? timeoutCluster(failed, p99Ms))?.ms;

  // If many answers came just before the timeout, the calls that it cut were the rest of the healthy tail, and count as
  // censored. Otherwise they were hangs, and are left out.
  const nearTimeout =
    cluster === undefined ? 0 : answered.reduce((count, ms) => count + Number(ms >= cluster.ms * 0.7), 0);
  const censored = cluster !== undefined && nearTimeout * 4 >= cluster.calls ? cluster.calls : 0;
  const upTo = (share: number): number => {
    const among = (share * (answered.length + censored)) / Math.max(1, answered.length);
    return tidyMs(among > 1 ? Math.max(cluster?.ms ?? 0, select(answered, 1)) : select(answered, among));
  };
  return {
    calls: answered.length,
    latencyMs: { p50: upTo(0.5), p99: upTo(0.99), p999: upTo(0.999), max: upTo(1) },
    censored,
    existingTimeoutMs,
  };
}

/** The median and p99 of some durations, which it reorders. */
export function latencies(durationsMs: Float64Array): { p50: number; p99: number } {
  return { p50: tidyMs(select(durationsMs, 0.5)), p99: tidyMs(select(durationsMs, 0.99)) };
}

/**
 * Detects a timeout already in force: a cluster of failures of nearly one duration, among the slowest failures and at
 * or above the healthy p99.
 */
function timeoutCluster(failed: Float64Array, healthyP99Ms: number): { ms: number; calls: number } | undefined {
  const topMs = quantile(failed, 0.97);
  const cluster = failed.filter((ms) => Math.abs(ms - topMs) <= topMs * CLUSTER_WIDTH);
  const isCluster = cluster.length >= Math.max(5, failed.length * 0.15) && topMs >= 50 && !(topMs < healthyP99Ms);
  return isCluster ? { ms: Math.round(quantile(cluster, 0.5)), calls: cluster.length } : undefined;
}
