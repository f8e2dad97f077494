import { isRefused } from '../../base/trace.ts';
import type { Feed } from '../metrics/dependencies.ts';
import { keyOf } from '../server/selector.ts';
import type { Batch } from './batch.ts';
import { timedIn } from './durations.ts';
import type { Increase } from './increases.ts';
import type { Meter } from './meters.ts';
import { type FailureBuckets, type Scrape, shareOut } from './sharing.ts';

/** Turns a dependency's increases into batches. Where a counter has the outcomes and a timer the durations, it joins them. */
export function batchesOf(increases: readonly Increase[], feed: Feed, failureBuckets: FailureBuckets): Batch[] {
  const meters = [...new Set(increases.map(({ meter }) => meter))];
  const kinds = new Map(meters.map((meter) => [meter, feed.kindOf(meter.labels)]));
  const joinKeys = joinKeysOf(meters);
  const batches: Batch[] = [];
  const scrapes = new Map<string, Scrape>();
  const scrapeOf = ({ meter, toMs }: Increase): Scrape => {
    const key = `${joinKeys.get(meter)} ${toMs}`;
    if (!scrapes.has(key)) scrapes.set(key, { calls: [], timed: [], timeouts: 0 });
    return scrapes.get(key) as Scrape;
  };

  for (const increase of increases) {
    const { meter, count, fromMs, toMs } = increase;
    const kind = kinds.get(meter) as Batch['kind'];
    const batch: Batch = { instance: meter.instance, kind, count, fromMs, toMs, durations: undefined };
    if (meter.role === 'timeouts') scrapeOf(increase).timeouts += count;
    else if (meter.role === 'timer' && feed.names.counter !== undefined)
      scrapeOf(increase).timed.push(...timedIn(increase, feed.source.unitMs));
    else if (kind.ending === undefined) continue;
    else if (meter.role === 'timer') {
      const timed = timedIn(increase, feed.source.unitMs);
      batches.push(...(timed.length === 0 ? [batch] : timed.map((each) => ({ ...batch, ...each }))));
    } else if (isRefused(kind.ending.code)) batches.push(batch);
    else scrapeOf(increase).calls.push(batch);
  }
  for (const scrape of scrapes.values()) failureBuckets.learnFrom(scrape);
  for (const scrape of scrapes.values()) batches.push(...shareOut(scrape, failureBuckets));
  return batches;
}

/** Meters count the same calls if they agree on every label that both the counter and the timer have. */
function joinKeysOf(meters: readonly Meter[]): Map<Meter, number> {
  const namesOf = (role: Meter['role']): Set<string> =>
    new Set(meters.flatMap((meter) => (meter.role === role ? Object.keys(meter.labels) : [])));
  const [ofCounter, ofTimer] = [namesOf('counter'), namesOf('timer')];
  const numbers = new Map<string, number>();
  return new Map(
    meters.map((meter) => {
      const key = meter.instance + keyOf(meter.labels, (name) => ofCounter.has(name) && ofTimer.has(name));
      if (!numbers.has(key)) numbers.set(key, numbers.size);
      return [meter, numbers.get(key) as number];
    }),
  );
}
