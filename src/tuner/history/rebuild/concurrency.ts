import { groupBy } from '../../base/group-by.ts';
import { quantile } from '../../base/quantile.ts';
import { LARGEST_FAN_OUT } from '../../incidents/rates.ts';
import { type Batch, callsIn } from '../counts/batch.ts';

// Counts don't show which calls overlapped. Calls that arrive one by one at random vary from scrape to scrape as a
// Poisson count does. Bursts vary more, and bursts on a timer less, so any other traffic may have come all at once.

/** The variance of the counts over their mean, within which arrivals pass for random. */
const POISSON = { least: 0.5, most: 1.6, pairs: 20 };
/** A change of this many standard deviations from one scrape to the next is a burst. */
const BURST_DEVIATIONS = 6;
/** A scrape with more bad calls than this share says little of ordinary arrivals. */
const MOST_BAD = 0.5;

/** Estimates from above how many good calls one instance had running at once. */
export class Concurrency {
  /** For each two scrapes in a row, the squared change over the sum, whose mean is 1 for Poisson counts. */
  private readonly changes: number[] = [];
  private mostCalls = 0;
  private mostRunning = 0;

  /** Takes in one excerpt's batches. */
  add(batches: readonly Batch[], isBad: (batch: Batch) => boolean, scrapeMs: number): void {
    for (const own of groupBy(batches, ({ instance }) => instance).values()) {
      const scrapes = [...groupBy(own, ({ toMs }) => toMs).values()].map((all) => {
        const { fromMs, toMs } = all[0] as Batch;
        const good = all.filter((batch) => !isBad(batch));
        const busyMs = good.reduce((sum, { count, durations }) => sum + count * (durations?.meanMs ?? 0), 0);
        // Little's law gives the mean.
        this.mostRunning = Math.max(this.mostRunning, busyMs / (toMs - fromMs));
        this.mostCalls = Math.max(this.mostCalls, callsIn(good));
        const isUsual = toMs - fromMs < scrapeMs * 1.2 && callsIn(good) >= callsIn(all) * MOST_BAD;
        return { fromMs, toMs, calls: callsIn(all), isUsual };
      });
      scrapes.sort((a, b) => a.toMs - b.toMs);
      // The first and the last may be cut short by the instance's start and end, and a hang delays its calls' counts.
      for (let index = 2; index < scrapes.length - 1; index++) {
        const near = scrapes.slice(index - 2, index + 2);
        const [, before, now] = near as [unknown, (typeof near)[0], (typeof near)[0]];
        const earlier = before.toMs < now.fromMs ? 0 : before.calls;
        if (near.every(({ isUsual }) => isUsual)) this.changes.push((now.calls - earlier) ** 2 / (now.calls + earlier));
      }
    }
  }

  /** The estimate so far. */
  get possible(): number {
    const changes = Float64Array.from(this.changes).sort();
    const dispersion = changes.reduce((sum, each) => sum + each, 0) / changes.length;
    const isRandom =
      changes.length >= POISSON.pairs &&
      dispersion > POISSON.least &&
      dispersion < POISSON.most &&
      quantile(changes, 1) < BURST_DEVIATIONS ** 2;
    const steady = Math.ceil(this.mostRunning + 4 * Math.sqrt(this.mostRunning));
    return Math.max(steady, isRandom ? 0 : Math.min(this.mostCalls, LARGEST_FAN_OUT));
  }
}
