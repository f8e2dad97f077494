import type { Counts } from '../runtime/telemetry/stats.ts';
import type { Rates } from './status.ts';

interface Look {
  readonly atMs: number;
  readonly counts: Counts;
}

const SPAN_MS = 10_000;
/** Looks are kept no closer than this, which bounds them however many people watch. */
const STEP_MS = 500;

/** Whether rates say how things are now. At the first look in a long while, they are an average over that while. */
export function areCurrent({ overMs }: Rates): boolean {
  return overMs >= STEP_MS && overMs <= 6 * SPAN_MS;
}

/** Works out rates from the counts at earlier looks, so that a call pays nothing for them and no timer runs. */
export class RateGauge {
  /** Oldest first. */
  private readonly looks: [Look, ...Look[]];

  constructor(counts: Counts, nowMs: number) {
    this.looks = [{ atMs: nowMs, counts }];
  }

  /** The rates over up to ten seconds, or since the last look if that was longer ago. */
  read(counts: Counts, nowMs: number): Rates {
    const { looks } = this;
    while (nowMs - looks[0].atMs > SPAN_MS && nowMs - (looks[1]?.atMs ?? nowMs) >= STEP_MS) looks.shift();
    if (nowMs - (looks.at(-1) as Look).atMs >= STEP_MS) looks.push({ atMs: nowMs, counts });
    const overMs = Math.round(nowMs - looks[0].atMs);
    const rate = (count: (counts: Counts) => number): number =>
      overMs === 0 ? 0 : Number((((count(counts) - count(looks[0].counts)) * 1000) / overMs).toPrecision(3));
    return {
      overMs,
      calls: rate(({ calls }) => calls),
      failures: rate(({ failures }) => failures),
      refusals: rate(({ refused }) => refused),
      wouldRefuse: rate(({ wouldRefuse }) => wouldRefuse.circuitOpen + wouldRefuse.bulkheadFull + wouldRefuse.rampUp),
      fallbacks: rate(({ fallbacks }) => fallbacks),
      retries: rate(({ retries }) => retries.sent),
      retriesOverBudget: rate(({ retries }) => retries.overBudget),
    };
  }
}
