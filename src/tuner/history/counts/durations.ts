import { at } from '../../base/trace.ts';
import type { Increase } from './increases.ts';

/** How long some calls took, as closely as their metrics tell. */
export interface Durations {
  readonly lowMs: number;
  /** Infinite above a histogram's top bucket. */
  readonly highMs: number;
  readonly meanMs: number;
  /** `bucket`: the bounds are certain. `max`: no call was slower than the timer's highest `_max`. `mean`: the bounds are a guess. */
  readonly from: 'bucket' | 'max' | 'mean';
}

/** Calls with like durations. */
export interface Timed {
  count: number;
  readonly durations: Durations;
}

/** Where only their mean is known, calls are taken to lie between these multiples of it. */
const AROUND_MEAN = { low: 0.5, high: 4 };

/** The durations of a timer's increase, the quickest first. It is empty if the timer has only a count. */
export function timedIn(increase: Increase, unitMs: number): Timed[] {
  const { meter, sample, isFromZero, count } = increase;
  const riseOf = (values: readonly number[]): number => at(values, sample) - (isFromZero ? 0 : at(values, sample - 1));
  const sumMs = meter.sums === undefined ? Number.NaN : Math.max(0, riseOf(meter.sums) * unitMs);
  const maxMs = (meter.longest?.[sample] ?? Number.NaN) * unitMs;
  // A `_max` that has decayed below the mean says nothing of these calls.
  const longestMs = maxMs > 0 && !(maxMs * 1.001 < sumMs / count) ? maxMs : Number.POSITIVE_INFINITY;

  const buckets: Bucket[] = [];
  let [lowMs, below, hasBuckets] = [0, 0, false];
  for (const { bound, counts } of meter.buckets) {
    // The series of one histogram are not read in one instant, so they may disagree by a few calls.
    const upTo = Math.min(count, Math.max(below, Math.round(riseOf(counts))));
    if (Number.isNaN(upTo)) continue;
    if (upTo > below) buckets.push({ count: upTo - below, lowMs, highMs: bound * unitMs });
    [lowMs, below, hasBuckets] = [bound * unitMs, upTo, true];
  }
  if (below < count) buckets.push({ count: count - below, lowMs, highMs: Number.POSITIVE_INFINITY });
  if (hasBuckets) return fitted(buckets, sumMs, longestMs);
  const isNewMax = isFromZero || sample === 1 || !(maxMs <= at(meter.longest ?? [], sample - 1) * unitMs);
  return Number.isNaN(sumMs) ? [] : aroundMean(count, sumMs, longestMs, isNewMax);
}

interface Bucket {
  readonly count: number;
  readonly lowMs: number;
  readonly highMs: number;
}

/** Gives each bucket the mean that makes all add up to the timer's sum. Timeouts then keep their exact length. */
function fitted(counted: readonly Bucket[], sumMs: number, longestMs: number): Timed[] {
  const buckets = counted.map((each) =>
    longestMs > each.lowMs && longestMs < each.highMs ? { ...each, highMs: longestMs } : each,
  );
  const finite = buckets.filter(({ highMs }) => Number.isFinite(highMs));
  const totalAt = (place: number): number =>
    finite.reduce((total, { count, lowMs, highMs }) => total + count * (lowMs + place * (highMs - lowMs)), 0);
  const exact = (sumMs - totalAt(0)) / (totalAt(1) - totalAt(0));
  const place = finite.length < buckets.length || Number.isNaN(exact) ? 0.5 : Math.min(1, Math.max(0, exact));
  return buckets.map(({ count, lowMs, highMs }) => {
    const meanMs = Number.isFinite(highMs)
      ? lowMs + place * (highMs - lowMs)
      : Math.max(lowMs, (sumMs - totalAt(place)) / count || lowMs * 1.5);
    return { count, durations: { lowMs, highMs, meanMs, from: 'bucket' } };
  });
}

/** For a timer with no buckets. When its `_max` rises, one of the new calls took just that long. */
function aroundMean(count: number, sumMs: number, longestMs: number, isNewMax: boolean): Timed[] {
  const from = Number.isFinite(longestMs) ? 'max' : 'mean';
  const exactly = (ms: number): Timed => ({ count: 1, durations: { lowMs: ms, highMs: ms, meanMs: ms, from } });
  if (count === 1) return [exactly(sumMs)];
  const slowest = from === 'max' && isNewMax && longestMs <= sumMs ? [exactly(longestMs)] : [];
  const meanMs = (sumMs - (slowest[0]?.durations.meanMs ?? 0)) / (count - slowest.length);
  const [lowMs, highMs] = [meanMs * AROUND_MEAN.low, Math.max(meanMs, Math.min(longestMs, meanMs * AROUND_MEAN.high))];
  return [{ count: count - slowest.length, durations: { lowMs, highMs, meanMs, from } }, ...slowest];
}

/** One duration from the range, such that many have its mean. */
export function drawn({ lowMs, highMs, meanMs }: Durations, random: () => number): number {
  if (!(meanMs > lowMs && meanMs < highMs && Number.isFinite(highMs))) return meanMs;
  return lowMs + (highMs - lowMs) * random() ** ((highMs - meanMs) / (meanMs - lowMs));
}
