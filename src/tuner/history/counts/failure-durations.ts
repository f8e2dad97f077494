import { type Batch, callsIn, isNotGood } from './batch.ts';
import type { Timed } from './durations.ts';

/** What a counter and its timer show of the same calls. */
export interface Scrape {
  /** Batches of one instance and one span, which have no durations yet. */
  readonly calls: readonly [Batch, ...Batch[]];
  readonly timed: Timed[];
  /** How many of the failures a counter of timeouts counted. */
  readonly timeouts: number;
}

/** A bucket is the failures' in a scrape if it holds this share of so many, and no more. */
const PROOF = { share: 0.8, failures: 10, failuresAlone: 3, shareOfCalls: 0.1 };
/** Such a proof also covers the scrapes around it, in which the outage began and ended. */
const NEIGHBOURS = [-2, -1, 0, 1, 2];

/** Tells which durations of a timer with no status were failures', on the evidence of an outage that filled their bucket. */
export class FailureDurations {
  private readonly proofs = new Set<string>();
  private readonly taken = new Map<string, { toMs: number; count: number }[]>();
  /** Undefined until single scrapes are read. */
  private scrapeMs: number | undefined;

  /** Looks for proof in single scrapes. */
  learnFrom(scrapes: readonly Scrape[], scrapeMs: number): void {
    this.scrapeMs = scrapeMs;
    for (const { calls, timed } of scrapes) {
      const failures = callsIn(calls.filter(isNotGood));
      const least = calls.every(isNotGood) ? PROOF.failuresAlone : PROOF.failures;
      // Among many good calls, some bucket holds about as many as there are failures by chance.
      if (failures < Math.max(least, callsIn(calls) * PROOF.shareOfCalls)) continue;
      for (const each of timed.filter(({ count }) => count >= failures * PROOF.share && count <= failures))
        this.proofs.add(this.placeOf(each, calls[0], 0));
    }
  }

  /** How many of a single scrape's durations may be failures'. */
  inScrape(timed: Timed, batch: Batch): number {
    const isProved = NEIGHBOURS.some((offset) => this.proofs.has(this.placeOf(timed, batch, offset)));
    return isProved && timed.durations.from === 'bucket' ? timed.count : 0;
  }

  /** Notes that the failures of a single scrape took some durations. */
  note({ instance, durations, toMs, count }: Batch): void {
    const key = `${durations?.lowMs} ${instance}`;
    if (!this.taken.get(key)?.push({ toMs, count })) this.taken.set(key, [{ toMs, count }]);
  }

  /** How many of a long step's durations the failures of its scrapes took. */
  inStep({ durations }: Timed, { instance, fromMs, toMs }: Batch): number {
    const taken = this.taken.get(`${durations.lowMs} ${instance}`) ?? [];
    return callsIn(taken.filter((each) => each.toMs > fromMs && each.toMs <= toMs));
  }

  private placeOf({ durations }: Timed, { toMs }: Batch, offset: number): string {
    return `${durations.lowMs} ${Math.round(toMs / (this.scrapeMs as number)) + offset}`;
  }
}
