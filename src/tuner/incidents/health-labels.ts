import { quantile, sortedWhere } from '../base/quantile.ts';
import { at, CODE, type Trace } from '../base/trace.ts';
import { HEALTH } from './change-points.ts';

/**
 * If more than this share of a log is slow, slowness is normal for the dependency, and must not count as an incident.
 */
const MAX_SLOW_SHARE = 0.2;
/** The most calls that are sampled to estimate the usual latency. */
const SAMPLE = 100_000;

/** The duration above which a call counts as bad, even if it succeeded. */
export function farSlowerMs(usualMs: number): number {
  return Math.max(10 * usualMs, usualMs + 1000);
}

/** The wait after which a caller who gave up was waiting on a hang. */
export function lateCancelMs(usualMs: number): number {
  return Math.max(5 * usualMs, usualMs + 100);
}

/** Whether ascending durations are bimodal: a fifth or more of them are far slower than the 10th percentile. */
function hasTwoSpeeds(sorted: Float64Array): boolean {
  return quantile(sorted, 1 - MAX_SLOW_SHARE) > farSlowerMs(quantile(sorted, 0.1));
}

/**
 * Gives each call a `HEALTH` label. In `labels`, slow calls are bad unless much of the log is slow. If latency is
 * bimodal, `strict` is a second labelling in which all calls of the slow mode are bad.
 */
export function healthLabels(trace: Trace): { labels: Int8Array; strict: Int8Array | undefined } {
  const { durationMs, outcome, length } = trace;
  const stride = Math.ceil(length / SAMPLE);
  const successes = sortedWhere(durationMs, (index) => outcome[index] === CODE.success, stride);
  const [fastMs, medianMs] = [quantile(successes, 0.1), quantile(successes, 0.5)];
  // A trace that was rebuilt from metrics may hold all the incidents of a period, and little of the rest.
  const calls = trace.estimate?.totals.calls ?? length;
  const slowIsUsual = successes.filter((ms) => ms > farSlowerMs(medianMs)).length * stride > calls * MAX_SLOW_SHARE;
  return {
    labels: labelCalls(trace, medianMs, slowIsUsual ? Number.POSITIVE_INFINITY : farSlowerMs(medianMs)),
    strict: hasTwoSpeeds(successes) ? labelCalls(trace, fastMs, farSlowerMs(fastMs)) : undefined,
  };
}

function labelCalls({ outcome, durationMs, length }: Trace, usualMs: number, slowMs: number): Int8Array {
  const lateMs = lateCancelMs(usualMs);
  const labels = new Int8Array(length);
  let latest: number = HEALTH.good;
  for (let index = 0; index < length; index++) {
    const code = outcome[index];
    const ms = at(durationMs, index);
    // A 4xx or a cancelled call stays unknown, unless it took so long that the caller was waiting on a hang, as with a
    // proxy's 499.
    if (code === CODE.failure || ms > slowMs || (code === CODE.cancelled && ms > lateMs)) latest = HEALTH.bad;
    else if (code === CODE.success) latest = HEALTH.good;
    // A breaker that opens quickly leaves few failures in the log, so refusals that follow a bad call are bad too.
    else if (code !== CODE.refused || latest === HEALTH.good) continue;
    labels[index] = latest;
  }
  return labels;
}
