import { quantile, sortedWhere } from '../base/quantile.ts';
import { at, CODE, isGood, type Trace } from '../base/trace.ts';
import { hasTwoSpeeds } from '../incidents/health-labels.ts';
import { tidyMs } from '../logs/fields/checked-call.ts';

/** The latency of the calls that were answered outside incidents. A quantile of no calls is `NaN`. */
export interface HealthyLatency {
  readonly calls: number;
  readonly latencyMs: { readonly p50: number; readonly p99: number; readonly p999: number; readonly max: number };
  /** Slow calls that an existing timeout cut off. They count in the latency at that timeout, which is their least. */
  readonly censored: number;
  /** Whether a fifth or more of them are far slower than the fast ones, as after a deploy or in a long slowdown. */
  readonly twoSpeeds: boolean;
}

/** Durations this near each other are the same timeout. */
const CLUSTER_WIDTH = 0.05;

/** Measures healthy latency, and finds any timeout that was already in force. */
export function healthyLatency(
  { durationMs, outcome }: Trace,
  inIncident: Uint8Array,
): HealthyLatency & { existingTimeoutMs: number | undefined } {
  const answered = sortedWhere(durationMs, (index) => !inIncident[index] && isGood(outcome[index]));
  const backgroundFailures = sortedWhere(durationMs, (index) => !inIncident[index] && outcome[index] === CODE.failure);
  const failed = sortedWhere(durationMs, (index) => outcome[index] === CODE.failure);
  const cluster = timeoutCluster(backgroundFailures, quantile(answered, 0.99));
  const existingTimeoutMs = (cluster ?? timeoutCluster(failed, quantile(answered, 0.99)))?.ms;

  // Where answers come right up to the timeout, the calls it cut were the rest of that tail. Else they were hangs.
  const nearTimeout =
    answered.length - 1 - answered.findLastIndex((ms) => cluster === undefined || ms < cluster.ms * 0.7);
  const censored = cluster !== undefined && nearTimeout * 4 >= cluster.calls ? cluster.calls : 0;
  const upTo = (share: number): number => {
    const among = (share * (answered.length + censored)) / Math.max(1, answered.length);
    return tidyMs(
      among > 1 ? Math.max(cluster?.ms ?? 0, at(answered, answered.length - 1)) : quantile(answered, among),
    );
  };
  return {
    calls: answered.length,
    latencyMs: { p50: upTo(0.5), p99: upTo(0.99), p999: upTo(0.999), max: upTo(1) },
    censored,
    twoSpeeds: hasTwoSpeeds(answered),
    existingTimeoutMs,
  };
}

/** The median and p99 of ascending durations. */
export function latencies(sorted: Float64Array): { p50: number; p99: number } {
  return { p50: tidyMs(quantile(sorted, 0.5)), p99: tidyMs(quantile(sorted, 0.99)) };
}

/** Looks among failures that were slower than healthy calls for many that took as long as the slowest ones. */
function timeoutCluster(failed: Float64Array, healthyP99Ms: number): { ms: number; calls: number } | undefined {
  const topMs = quantile(failed, 0.97);
  const cluster = failed.filter((ms) => Math.abs(ms - topMs) <= topMs * CLUSTER_WIDTH);
  const isCluster = cluster.length >= Math.max(5, failed.length * 0.15) && topMs >= 50 && !(topMs < healthyP99Ms);
  return isCluster ? { ms: Math.round(quantile(cluster, 0.5)), calls: cluster.length } : undefined;
}
