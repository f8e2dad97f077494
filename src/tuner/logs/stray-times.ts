import { at, slice, type Trace } from '../base/trace.ts';

/** No log has a gap this long. It comes from a clock that was never set, or from a time in another unit. */
const MAX_GAP_MS = 5 * 365 * 86_400_000;

const dayOf = (ms: number): string => new Date(ms).toISOString().replace(/T.*/, '');

/** A dependency's calls without any that lie many years apart from most of them, which would dilute every rate. */
export function withoutStrayTimes(name: string, trace: Trace, warn: (warning: string) => void): Trace {
  const { startMs, length } = trace;
  if (!(at(startMs, length - 1) - at(startMs, 0) > MAX_GAP_MS)) return trace;
  let kept = { from: 0, to: 0 };
  for (let from = 0, to = 1; to <= length; to++) {
    if (to < length && at(startMs, to) - at(startMs, to - 1) <= MAX_GAP_MS) continue;
    if (to - from >= kept.to - kept.from) kept = { from, to };
    from = to;
  }
  const strays = length - (kept.to - kept.from);
  if (strays === 0) return trace;
  const [strayDay, usualDay] = [kept.from > 0 ? 0 : kept.to, kept.from].map((index) => dayOf(at(startMs, index)));
  warn(
    `${name}: left out ${strays} of the calls, whose times lie years apart from the rest: ${strayDay}, against ${usualDay}; check the clock and the times' unit`,
  );
  return slice(trace, kept.from, kept.to);
}

/** Warns if all of one dependency's calls lie many years apart from those of the busiest, which comes first. */
export function warnOfStrayTraces(traces: ReadonlyMap<string, Trace>, warn: (warning: string) => void): void {
  const starts = [...traces].map(([name, { startMs }]) => ({ name, ms: at(startMs, 0) }));
  const [busiest] = starts;
  const stray = busiest && starts.find(({ ms }) => Math.abs(ms - busiest.ms) > MAX_GAP_MS);
  if (busiest === undefined || stray === undefined) return;
  warn(
    `the times of ${stray.name} (${dayOf(stray.ms)}) lie years apart from those of ${busiest.name} (${dayOf(busiest.ms)}); check the clock and the times' unit`,
  );
}
