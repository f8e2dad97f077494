import { quantile } from '../base/quantile.ts';
import { at, byKey, NO_KEY, pick, type Trace } from '../base/trace.ts';
import { BLOCK_CALLS, peakConcurrency, type Rates, rates } from '../incidents/rates.ts';
import { MAX_COOLDOWN_MS } from '../incidents/recovery.ts';

/** What a log shows of its keys. */
export interface KeyProfile {
  readonly count: number;
  /** The most keys called within `IN_USE_MS`. */
  readonly inUse: number;
  /** The call rates of a single key, weighted by calls: half of all calls go to keys at least as busy as `typical`. */
  readonly callsPerSecond: Rates;
  /** The most healthy calls that one key had at once. */
  readonly peakConcurrency: number;
}

/** A key must be remembered for as long as its breaker may stay open. */
export const IN_USE_MS: number = MAX_COOLDOWN_MS;

/** How many calls are sampled to estimate the quantiles of the keys' rates. */
const SAMPLE = 10_000;

/** Measures a trace's keys. Calls without a key share one breaker, so for the rates they count as one more key. */
export function keyProfile(trace: Trace, keys: Uint32Array, isHealthy: (index: number) => boolean): KeyProfile {
  const { startMs, length } = trace;
  const seconds = Math.max(1, (at(startMs, length - 1) - at(startMs, 0)) / 1000);
  const stride = Math.ceil(length / SAMPLE);
  const sample: Rates[] = [];
  const inUse = new Map<number, number>();
  let [count, calls, peakRate, mostAtOnce] = [0, 0, 0, 0];
  for (const [key, indexes] of byKey(keys)) {
    const mean = Number((indexes.length / seconds).toPrecision(3));
    const own = indexes.length > Math.min(BLOCK_CALLS, mostAtOnce) ? pick(trace, indexes) : undefined;
    const rate = own && own.length > BLOCK_CALLS ? rates(own) : { quiet: mean, typical: mean, peak: mean };
    for (calls += indexes.length; sample.length * stride < calls; ) sample.push(rate);
    peakRate = Math.max(peakRate, rate.peak);
    if (key === NO_KEY) continue;

    count++;
    if (own)
      mostAtOnce = Math.max(
        mostAtOnce,
        peakConcurrency(own, (place) => isHealthy(at(indexes, place))),
      );
    let latest = -1;
    for (const index of indexes) {
      const span = Math.floor((at(startMs, index) - at(startMs, 0)) / IN_USE_MS);
      if (span > latest) inUse.set(span, (inUse.get(span) ?? 0) + 1);
      latest = span;
    }
  }
  const among = (kind: keyof Rates, share: number): number =>
    quantile(Float64Array.from(sample, (each) => each[kind]).sort(), share);
  return {
    count,
    inUse: [...inUse.values()].reduce((most, each) => Math.max(most, each), 0),
    callsPerSecond: { quiet: among('quiet', 0.05), typical: among('typical', 0.5), peak: peakRate },
    peakConcurrency: mostAtOnce,
  };
}
