import type { Estimate } from '../base/estimate.ts';
import { quantile } from '../base/quantile.ts';

const POOLED = 20_000;

/** The median and p99 of the calls of some dependencies' metrics together, to three figures. */
export function estimatedLatencyMs(estimates: readonly Estimate[]): { p50: number; p99: number } {
  const timed = estimates.filter(({ sampleMs }) => sampleMs.length > 0);
  const calls = timed.reduce((sum, { totals }) => sum + totals.calls, 0);
  const pooled = timed.flatMap(({ totals, sampleMs }) => {
    const length = Math.round((POOLED * totals.calls) / calls);
    return Array.from({ length }, (_, index) => quantile(sampleMs, (index + 0.5) / length));
  });
  const sorted = Float64Array.from(pooled).sort();
  const upTo = (share: number): number => Number(quantile(sorted, share).toPrecision(3));
  return { p50: upTo(0.5), p99: upTo(0.99) };
}
