import { groupBy } from '../../base/group-by.ts';
import { at } from '../../base/trace.ts';
import type { Span } from '../options.ts';
import type { Meter } from './meters.ts';

// Prometheus' own increase() extrapolates, and loses the first count of a series that is born during an outage. So the
// differences are taken here, from the samples themselves.

/** What a meter counted between two scrapes of its instance. */
export interface Increase extends Span {
  readonly meter: Meter;
  readonly count: number;
  /** The index of the later sample. */
  readonly sample: number;
  /** Set if the meter started from zero in that time. Otherwise the sample before is the base. */
  readonly isFromZero: boolean;
}

/** The increases of some meters, and what got in their way. */
export interface Increases {
  readonly increases: Increase[];
  /** The scrapes before which calls went uncounted: the instance had restarted, or its first counts were of unknown age. */
  readonly breaksMs: number[];
  /** The longest time between two scrapes of an instance that counted calls meanwhile. */
  readonly longestGapMs: number;
}

/** A new process may count calls for this long, and for one scrape, before it is first scraped. */
const START_UP_MS = 150_000;
/** A first count this small is new, however quiet the traffic. */
const FEW_CALLS = 20;
/** Metrics that are pushed may be stamped this far apart, though they were collected together. */
const TOGETHER_MS = 1000;

/** The times at which one instance was scraped, and what its meters did at each. */
interface Scrapes {
  readonly timesMs: readonly number[];
  indexOf(timeMs: number): number;
  /** Whether any meter went on from an earlier scrape. Otherwise the instance is seen for the first time. */
  readonly goesOn: Uint8Array;
  /** The first counts of the meters that appeared. */
  readonly born: Float64Array;
  /** The rise of the other meters. */
  readonly rise: Float64Array;
  /** Whether most of what had been counted was gone. A single series that expires and comes back is no restart. */
  readonly restarted: readonly boolean[];
}

/** Takes the differences of each meter's samples, through restarts, births and gaps, for the scrapes within `span`. */
export function increasesOf(meters: readonly Meter[], span: Span, scrapeMs: number): Increases {
  const byInstance = groupBy(meters, ({ instance }) => instance);
  const instances = [...byInstance.values()].map((own) => ({ own, scrapes: scrapesOf(own, scrapeMs) }));
  const peakPerMs = instances.reduce((most, { scrapes }) => Math.max(most, peakRiseOf(scrapes)), 0);
  const mostAtStart = Math.max(FEW_CALLS, peakPerMs * (scrapeMs + START_UP_MS));
  const isWithin = (timeMs: number): boolean => timeMs > span.fromMs && timeMs <= span.toMs;

  const increases: Increase[] = [];
  for (const { own, scrapes } of instances) {
    for (const meter of own) {
      meter.timesMs.forEach((timeMs, sample) => {
        if (!isWithin(timeMs) || isOfUnknownAge(scrapes, scrapes.indexOf(timeMs), mostAtStart)) return;
        const increase = increaseAt(meter, sample, scrapes, scrapeMs, peakPerMs);
        if (increase !== undefined) increases.push(increase);
      });
    }
  }
  const breaksMs = instances.flatMap(({ scrapes }) =>
    scrapes.timesMs.filter((_, index) => scrapes.restarted[index] || isOfUnknownAge(scrapes, index, mostAtStart)),
  );
  const longestGapMs = increases.reduce(
    (most, each) => (each.isFromZero ? most : Math.max(most, each.toMs - each.fromMs)),
    0,
  );
  return { increases, breaksMs: breaksMs.filter(isWithin), longestGapMs };
}

/**
 * An instance's first counts are new calls if it has just started. Larger ones are of unknown age: the server has only
 * now begun to scrape it, or its labels have changed, or older samples were deleted.
 */
function isOfUnknownAge({ goesOn, born }: Scrapes, index: number, mostAtStart: number): boolean {
  return !goesOn[index] && at(born, index) > mostAtStart;
}

function increaseAt(
  meter: Meter,
  sample: number,
  scrapes: Scrapes,
  scrapeMs: number,
  peakPerMs: number,
): Increase | undefined {
  const index = scrapes.indexOf(at(meter.timesMs, sample));
  const toMs = at(scrapes.timesMs, index);
  const isFromZero = sample === 0 || hasFallen(meter, sample) || wasAwayInRestart(meter, sample, scrapes);
  const count = Math.round(at(meter.counts, sample)) - (isFromZero ? 0 : Math.round(at(meter.counts, sample - 1)));
  if (count <= 0) return undefined;
  const previousMs = scrapes.timesMs[index - 1] ?? Number.NEGATIVE_INFINITY;
  if (scrapes.goesOn[index])
    return { meter, count, sample, isFromZero, fromMs: countedBefore(scrapes, index, scrapeMs), toMs };

  const tookMs = Math.min(scrapeMs + START_UP_MS, Math.max(scrapeMs, at(scrapes.born, index) / peakPerMs));
  return { meter, count, sample, isFromZero, fromMs: Math.max(previousMs, toMs - tookMs), toMs };
}

/** When an instance's counts were last taken. Where they are pushed, the scrapes between two pushes repeat them. */
function countedBefore({ timesMs, rise, born }: Scrapes, index: number, scrapeMs: number): number {
  const toMs = at(timesMs, index);
  for (let earlier = index - 1; toMs - at(timesMs, earlier) <= 1.5 * scrapeMs; earlier--)
    if (at(rise, earlier) + at(born, earlier) > 0) return at(timesMs, earlier);
  const previousMs = at(timesMs, index - 1);
  return toMs - previousMs > scrapeMs * 0.9 ? previousMs : toMs - scrapeMs;
}

/**
 * Whether a counter started afresh. A slight fall to more than it could have counted since is no restart: Thanos gives
 * such dips when it changes from one server's copy to another's.
 */
function hasFallen({ counts, timesMs }: Meter, sample: number): boolean {
  const [count, before] = [at(counts, sample), at(counts, sample - 1)];
  if (!(count < before)) return false;
  const near = [-3, -2, -1, 1, 2, 3].map((offset) => sample + offset);
  const perMs = near.map(
    (each) => (at(counts, each) - at(counts, each - 1)) / (at(timesMs, each) - at(timesMs, each - 1)) || 0,
  );
  const possible = Math.max(...perMs) * (at(timesMs, sample) - at(timesMs, sample - 1) + START_UP_MS);
  return count < before / 2 || count <= Math.max(FEW_CALLS, possible);
}

/** A series of failures is gone after a restart, and may come back in the next outage above its old count. */
function wasAwayInRestart({ timesMs }: Meter, sample: number, { indexOf, restarted }: Scrapes): boolean {
  const [last, next] = [indexOf(at(timesMs, sample - 1)), indexOf(at(timesMs, sample))];
  return next > last + 1 && restarted.slice(last, next + 1).includes(true);
}

function scrapesOf(meters: readonly Meter[], scrapeMs: number): Scrapes {
  const distinct = new Set<number>();
  for (const meter of meters) for (const timeMs of meter.timesMs) distinct.add(timeMs);
  const timesMs: number[] = [];
  const indexes = new Map<number, number>();
  for (const timeMs of Float64Array.from(distinct).sort()) {
    if (!(timeMs - (timesMs.at(-1) as number) < Math.min(TOGETHER_MS, scrapeMs / 4))) timesMs.push(timeMs);
    indexes.set(timeMs, timesMs.length - 1);
  }
  const indexOf = (timeMs: number): number => indexes.get(timeMs) as number;

  const column = (): Float64Array => new Float64Array(timesMs.length);
  const [goesOn, born, rise, lostOverKept] = [new Uint8Array(timesMs.length), column(), column(), column()];
  for (const meter of meters) {
    meter.counts.forEach((count, sample) => {
      const index = indexOf(at(meter.timesMs, sample));
      if (sample === 0) {
        born[index] = at(born, index) + count;
        return;
      }
      if (index > 0) goesOn[index] = 1;
      const [before, fell] = [at(meter.counts, sample - 1), hasFallen(meter, sample)];
      rise[index] = at(rise, index) + Math.max(0, count - (fell ? 0 : before));
      if (indexOf(at(meter.timesMs, sample - 1)) === index - 1)
        lostOverKept[index] = at(lostOverKept, index) + (fell ? before : -before);
    });
  }
  return { timesMs, indexOf, goesOn, born, rise, restarted: Array.from(lostOverKept, (lost) => lost > 0) };
}

function peakRiseOf({ timesMs, rise }: Scrapes): number {
  const perMs = (index: number): number => at(rise, index) / (at(timesMs, index) - at(timesMs, index - 1));
  return timesMs.reduce((most, _, index) => (index === 0 ? 0 : Math.max(most, perMs(index))), 0);
}
