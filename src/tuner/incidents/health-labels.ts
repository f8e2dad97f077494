import { quantile, sortedWhere } from '../base/quantile.ts';
import { at, CODE, type Trace } from '../base/trace.ts';
import { HEALTH } from './change-points.ts';

/** Slow answers beyond this share of a log are how the dependency is, and a timeout that cut them would be an outage. */
const MAX_SLOW_SHARE = 0.2;
/** The usual latency needs no more calls than this. */
const SAMPLE = 100_000;

/** The duration past which an answer is no longer a slow one of the same kind. */
function farSlowerMs(usualMs: number): number {
  return Math.max(10 * usualMs, usualMs + 1000);
}

/** Whether a fifth or more of some ascending durations are far slower than the fast ones. */
export function hasTwoSpeeds(sorted: Float64Array): boolean {
  return quantile(sorted, 1 - MAX_SLOW_SHARE) > farSlowerMs(quantile(sorted, 0.1));
}

/**
 * What each call says of its dependency's health. Where much of the log is slow, that is taken as normal, and `strict`
 * has the signs as they would be if only its fast calls were.
 */
export function healthLabels(trace: Trace): { labels: Int8Array; strict: Int8Array | undefined } {
  const { durationMs, outcome, length } = trace;
  const stride = Math.ceil(length / SAMPLE);
  const successes = sortedWhere(durationMs, (index) => outcome[index] === CODE.success, stride);
  const [fastMs, medianMs] = [quantile(successes, 0.1), quantile(successes, 0.5)];
  const slowIsUsual = successes.filter((ms) => ms > farSlowerMs(medianMs)).length * stride > length * MAX_SLOW_SHARE;
  return {
    labels: labelCalls(trace, medianMs, slowIsUsual ? Number.POSITIVE_INFINITY : farSlowerMs(medianMs)),
    strict: hasTwoSpeeds(successes) ? labelCalls(trace, fastMs, farSlowerMs(fastMs)) : undefined,
  };
}

function labelCalls({ outcome, durationMs, length }: Trace, usualMs: number, slowMs: number): Int8Array {
  const lateCancelMs = Math.max(5 * usualMs, usualMs + 100);
  const labels = new Int8Array(length);
  let latest: number = HEALTH.good;
  for (let index = 0; index < length; index++) {
    const code = outcome[index];
    const ms = at(durationMs, index);
    // A 4xx or a cancel says nothing, unless it came so late that the caller was waiting on a hang, as with a proxy's 499.
    if (code === CODE.failure || ms > slowMs || (code === CODE.cancelled && ms > lateCancelMs)) latest = HEALTH.bad;
    else if (code === CODE.success) latest = HEALTH.good;
    // A quick breaker leaves only a few failures to see, and the refusals that follow them are the rest of the evidence.
    else if (code !== CODE.refused || latest === HEALTH.good) continue;
    labels[index] = latest;
  }
  return labels;
}
