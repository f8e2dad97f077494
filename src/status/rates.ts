import type { Counts, Refusals } from '../runtime/telemetry/stats.ts';
import type { Rates } from './status.ts';

interface Sample {
  readonly atMs: number;
  readonly counts: Counts;
}

const SPAN_MS = 10_000;
/** The least time between stored samples, which bounds their number however many people watch. */
const STEP_MS = 500;

/** Whether rates describe the present. The first request after a long gap gets an average over that gap. */
export function areCurrent({ overMs }: Rates): boolean {
  return overMs >= STEP_MS && overMs <= 6 * SPAN_MS;
}

/** Refusals for all reasons together. */
export function totalOf({ circuitOpen, bulkheadFull, rampUp, rateLimit }: Refusals): number {
  return circuitOpen + bulkheadFull + rampUp + rateLimit;
}

/** Computes rates from the counts sampled at earlier requests, so that calls pay nothing for them and no timer runs. */
export class RateGauge {
  /** Oldest first. */
  private readonly samples: [Sample, ...Sample[]];

  constructor(counts: Counts, nowMs: number) {
    this.samples = [{ atMs: nowMs, counts }];
  }

  /** The rates over up to ten seconds, or since the last sample if that was longer ago. */
  read(counts: Counts, nowMs: number): Rates {
    const { samples } = this;
    while (nowMs - samples[0].atMs > SPAN_MS && nowMs - (samples[1]?.atMs ?? nowMs) >= STEP_MS) samples.shift();
    if (nowMs - (samples.at(-1) as Sample).atMs >= STEP_MS) samples.push({ atMs: nowMs, counts });
    const overMs = Math.round(nowMs - samples[0].atMs);
    const rate = (count: (counts: Counts) => number): number =>
      overMs === 0 ? 0 : Number((((count(counts) - count(samples[0].counts)) * 1000) / overMs).toPrecision(3));
    return {
      overMs,
      calls: rate(({ calls }) => calls),
      failures: rate(({ failures }) => failures),
      refusals: rate(({ refused }) => refused),
      rateLimited: rate(({ refusals }) => refusals.rateLimit),
      bulkheadFull: rate(({ refusals }) => refusals.bulkheadFull),
      wouldRefuse: rate(({ wouldRefuse }) => totalOf(wouldRefuse)),
      fallbacks: rate(({ fallbacks }) => fallbacks),
      retries: rate(({ retries }) => retries.sent),
      retriesOverBudget: rate(({ retries }) => retries.overBudget),
    };
  }
}
