import { MAX_DURATION_MS } from '../../config/duration.ts';
import { answerTimeoutMs } from '../../core/settings.ts';
import type { Estimate } from '../base/estimate.ts';
import { showCount, showTime } from '../base/format.ts';
import type { Derived } from '../base/reason.ts';
import type { Slowest } from '../profile/slowest.ts';
import { MIN_HEALTHY_CALLS, MIN_TIMEOUT_MS, roundUp } from './derive.ts';
import type { StatedFacts } from './facts.ts';

/** The most headroom that a log's slowest call gets, so that metrics never give a tighter timeout than the log would. */
const HEADROOM = { usual: 2, thin: 3 };
/** The guess where the metrics don't show how long good calls may take: the least, and multiples of the top bucket and of the slowest mean. */
const UNKNOWN = { leastMs: 30_000, ofTop: 10, ofMean: 3 };

/** The read timeout for calls that were rebuilt from metrics, whose slowest has the longest duration that it may have had. */
export function estimatedRead(
  { calls, durationsMs: [slowestMs = 0] }: Slowest,
  { durations }: Estimate,
): Derived<number> {
  const headroom = calls < MIN_HEALTHY_CALLS ? HEADROOM.thin : HEADROOM.usual;
  const value = Math.min(MAX_DURATION_MS / 2, roundUp(Math.max(MIN_TIMEOUT_MS, slowestMs * headroom)));
  const seen = `every good call ended within ${showTime(slowestMs)}${durations === 'bucket' ? ", a bucket's bound" : ''}`;
  return { value, basis: 'estimated', text: `${seen}, plus headroom` };
}

/** Why some metrics don't show how long good calls may take; undefined if they do. */
export function whyUnbounded({ durations, aboveTop }: Estimate): string | undefined {
  if (durations === 'none') return 'the metrics have no durations';
  if (durations === 'mean') return 'the metrics have only mean durations';
  return aboveTop && `${showCount(aboveTop.calls, 'good call')} outlasted the top bucket of ${showTime(aboveTop.ms)}`;
}

/** The read timeout where that is unknown: the one in force if the calls seem to fit it, or else a loose guess. */
export function unknownRead(
  why: string,
  { aboveTop }: Estimate,
  { durationsMs: [slowestMs = 0] }: Slowest,
  { current }: StatedFacts,
): Derived<number> {
  const inForceMs = current ? answerTimeoutMs(current.timeout) : Number.POSITIVE_INFINITY;
  if (Number.isFinite(inForceMs) && inForceMs >= slowestMs)
    return { value: inForceMs, basis: 'stated', text: `as it is now; what calls need is unknown, since ${why}` };
  const guessMs = Math.max(UNKNOWN.leastMs, (aboveTop?.ms ?? 0) * UNKNOWN.ofTop, slowestMs * UNKNOWN.ofMean);
  const value = Math.min(MAX_DURATION_MS / 2, roundUp(guessMs));
  return { value, basis: 'assumed', text: `unknown, since ${why}; this is a loose guess` };
}
