import { quote } from '../../../config/fields.ts';
import { quantile } from '../../base/quantile.ts';
import { at } from '../../base/trace.ts';
import { LogError } from '../../logs/log-format.ts';
import type { Series } from '../server/series.ts';

// What a few minutes of a counter's samples show of how it is collected.

/** Counts are pushed if they change at least this many samples apart, so many times, by too much for chance, and mostly at one interval. */
const PUSHED = { samples: 1.75, changes: 3, rise: 3, regular: 0.75 };
/** A counter falls only at a restart. One that falls so often, and in this share of its samples, is a gauge. */
const GAUGE = { falls: 8, share: 0.25 };

/** The usual time between two samples; `NaN` if no series has two. */
export function sampleIntervalMs(all: readonly Series[]): number {
  return median(all.flatMap(({ timesMs }) => differences(timesMs.slice(0, 20))));
}

/**
 * The usual time between two counts. It is longer than that between two samples where a service pushes its metrics to a
 * collector, and the collector is scraped more often.
 */
export function countIntervalMs(all: readonly Series[], sampleMs: number): number {
  const changes = all.map((series) => {
    const counts = countsOf(series);
    const changed = [...counts.keys()].filter((index) => at(counts, index) > at(counts, index - 1));
    const rises = changed.map((index) => at(counts, index) - at(counts, index - 1));
    return { timesMs: changed.map((index) => at(series.timesMs, index)), rise: median(rises) };
  });
  const [busiest] = changes.sort((a, b) => b.timesMs.length * (b.rise || 0) - a.timesMs.length * (a.rise || 0));
  if (busiest === undefined || busiest.timesMs.length < PUSHED.changes || busiest.rise < PUSHED.rise) return sampleMs;
  const gapsMs = differences(busiest.timesMs);
  const usualMs = median(gapsMs);
  // A series of successes stands still in an outage, so not every gap is the usual one.
  const regular = gapsMs.filter((ms) => Math.abs(ms - usualMs) < 1.1 * sampleMs && ms >= sampleMs * PUSHED.samples);
  return regular.length >= gapsMs.length * PUSHED.regular ? usualMs : sampleMs;
}

/** Throws if the series go up and down. */
export function checkAreCounters(all: readonly Series[]): void {
  const steps = all.flatMap((series) => differences(countsOf(series)));
  if (steps.filter((step) => step < 0).length < Math.max(GAUGE.falls, steps.length * GAUGE.share)) return;
  throw new LogError(
    `${quote(all[0]?.labels.__name__)} goes up and down, so it is no counter; give --counter the total of calls`,
  );
}

function countsOf({ values }: Series): number[] {
  return values.map((value) => Number(typeof value === 'object' ? value.count : value));
}

function differences(values: readonly number[]): number[] {
  return values.slice(1).map((value, index) => value - at(values, index));
}

function median(values: readonly number[]): number {
  return quantile(Float64Array.from(values).sort(), 0.5);
}
