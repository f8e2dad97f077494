import { groupBy } from '../../base/group-by.ts';
import type { Feed } from '../metrics/dependencies.ts';
import { keyOf } from '../server/selector.ts';
import { type Batch, callsIn, isNotGood } from './batch.ts';
import { timedIn } from './durations.ts';
import type { FailureDurations, Scrape } from './failure-durations.ts';
import type { Increase } from './increases.ts';
import type { Meter } from './meters.ts';
import { shareOut } from './sharing.ts';

/**
 * Turns a dependency's increases into batches. Where a counter has the outcomes and a timer the durations, it joins them.
 * `scrapeMs` is undefined if the increases are over longer steps.
 */
export function batchesOf(
  increases: readonly Increase[],
  feed: Feed,
  evidence: FailureDurations,
  scrapeMs: number | undefined,
): Batch[] {
  const meters = [...new Set(increases.map(({ meter }) => meter))];
  const kinds = new Map(meters.map((meter) => [meter, feed.kindOf(meter.labels)]));
  const batchOf = ({ meter, count, fromMs, toMs }: Increase): Batch[] => {
    const kind = kinds.get(meter) as Batch['kind'];
    return kind.ending === undefined
      ? []
      : [{ instance: meter.instance, kind, count, fromMs, toMs, durations: undefined }];
  };
  const isAlone = ({ meter }: Increase): boolean => meter.role === 'refusals' || feed.names.counter === undefined;
  const alone = increases.filter(isAlone).flatMap((increase) => {
    const timed = increase.meter.role === 'timer' ? timedIn(increase, feed.source.unitMs) : [];
    return batchOf(increase).flatMap((batch) =>
      timed.length === 0 ? batch : timed.map((each) => ({ ...batch, ...each })),
    );
  });

  const joinKeys = joinKeysOf(meters);
  const groups = groupBy(
    increases.filter((each) => !isAlone(each)),
    ({ meter }) => joinKeys.get(meter),
  );
  const scrapes = [...groups.values()].flatMap((group) => scrapesIn(group, batchOf, feed.source.unitMs));
  if (scrapeMs === undefined)
    return [...alone, ...scrapes.flatMap((each) => shareOut(each, (...of) => evidence.inStep(...of)))];
  evidence.learnFrom(scrapes, scrapeMs);
  const joined = scrapes.flatMap((each) => shareOut(each, (...of) => evidence.inScrape(...of)));
  for (const batch of joined.filter(isNotGood)) evidence.note(batch);
  return [...alone, ...joined];
}

/** Sorts the increases of a counter and its timer by scrape. */
function scrapesIn(increases: readonly Increase[], batchOf: (increase: Increase) => Batch[], unitMs: number): Scrape[] {
  const scrapes: Scrape[] = [];
  for (const [, own] of [...groupBy(increases, ({ toMs }) => toMs)].sort(([a], [b]) => a - b)) {
    const of = (role: Meter['role']): Increase[] => own.filter(({ meter }) => meter.role === role);
    const [first, ...rest] = of('counter').flatMap(batchOf);
    const timed = of('timer').flatMap((increase) => timedIn(increase, unitMs));
    // Envoy's histograms lag behind its counters, so durations with no calls are those of earlier ones.
    if (first === undefined) scrapes.at(-1)?.timed.push(...timed);
    else scrapes.push({ calls: [first, ...rest], timed, timeouts: callsIn(of('timeouts')) });
  }
  return scrapes;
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
