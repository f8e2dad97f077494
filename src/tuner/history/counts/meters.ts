import { at } from '../../base/trace.ts';
import type { Feed } from '../metrics/dependencies.ts';
import { keyOf, type Labels } from '../server/selector.ts';
import type { NativeSample, Series } from '../server/series.ts';

/** A counter, or all the series of a timer, with one set of labels. Each array has a value for each of `timesMs`. */
export interface Meter {
  readonly role: 'counter' | 'timer' | 'refusals' | 'timeouts';
  readonly labels: Labels;
  readonly instance: string;
  readonly timesMs: readonly number[];
  readonly counts: readonly number[];
  /** These two are in the timer's own unit, and `NaN` where a scrape lacked them. */
  readonly sums: readonly number[] | undefined;
  readonly longest: readonly number[] | undefined;
  /** The finite buckets, ascending. Each counts the calls up to its bound, and is `NaN` where a scrape lacked it. */
  readonly buckets: readonly { readonly bound: number; readonly counts: readonly number[] }[];
}

type Samples = Pick<Series, 'timesMs' | 'values'>;

/** Joins a dependency's series into meters. */
export function metersOf(all: readonly Series[], { source, names, owns, instanceOf }: Feed): Meter[] {
  const meters: Meter[] = [];
  const timers = new Map<string, Series[]>();
  const roles = new Map<string | undefined, Meter['role']>([
    [source.refusals, 'refusals'],
    [source.timeouts, 'timeouts'],
    [names.counter, 'counter'],
  ]);
  const identity = ({ __name__, le, ...labels }: Labels): Pick<Meter, 'labels' | 'instance'> => ({
    labels,
    instance: instanceOf(labels),
  });
  for (const series of all.filter(({ labels, timesMs }) => timesMs.length > 0 && owns(labels))) {
    const role = roles.get(series.labels.__name__ ?? '');
    if (role !== undefined) {
      const [{ timesMs }, counts] = [series, series.values as number[]];
      meters.push({
        role,
        ...identity(series.labels),
        timesMs,
        counts,
        sums: undefined,
        longest: undefined,
        buckets: [],
      });
      continue;
    }
    const key = keyOf(identity(series.labels).labels);
    timers.set(key, [...(timers.get(key) ?? []), series]);
  }
  for (const parts of timers.values()) {
    const [first] = parts as [Series];
    const timer = typeof first.values[0] === 'object' ? nativeTimer(first) : classicTimer(parts, names.timer);
    if (timer !== undefined) meters.push({ role: 'timer', ...identity(first.labels), ...timer });
  }
  return meters;
}

type Timer = Omit<Meter, 'role' | 'labels' | 'instance'>;

function classicTimer(parts: readonly Series[], name: string | undefined): Timer | undefined {
  const named = (suffix: string): Series[] => parts.filter(({ labels }) => labels.__name__ === `${name}${suffix}`);
  // One bound may have two series: an upgrade to Prometheus 3 respells le="1" as "1.0".
  const byBound = new Map<number, Series[]>();
  for (const series of named('_bucket')) {
    const bound = Number(series.labels.le?.replace(/^\+?Inf$/i, 'Infinity'));
    byBound.set(bound, [...(byBound.get(bound) ?? []), series]);
  }
  const [count] = [...named('_count'), ...(byBound.get(Number.POSITIVE_INFINITY) ?? [])];
  if (count === undefined) return undefined;
  const { timesMs } = count;
  const column = (series: Series[]): number[] | undefined =>
    series.length === 0 ? undefined : aligned(series, timesMs);
  const bounds = [...byBound.keys()].filter(Number.isFinite).sort((a, b) => a - b);
  return {
    timesMs,
    counts: count.values as number[],
    sums: column(named('_sum')),
    longest: column(named('_max')),
    buckets: bounds.map((bound) => ({ bound, counts: aligned(byBound.get(bound) as Series[], timesMs) })),
  };
}

/** The values that some series have at these times. */
function aligned(all: readonly Samples[], timesMs: readonly number[]): number[] {
  const result = timesMs.map(() => Number.NaN);
  for (const series of all) {
    for (let index = 0, own = 0; index < timesMs.length; index++) {
      while (at(series.timesMs, own) < at(timesMs, index)) own++;
      if (series.timesMs[own] === timesMs[index]) result[index] = series.values[own] as number;
    }
  }
  return result;
}

/** A native histogram in the classic form, with every bound that it ever had. Its buckets come and go, and may merge. */
function nativeTimer({ timesMs, values }: Series): Timer {
  const samples = values as NativeSample[];
  const edges = new Set(samples.flatMap(({ buckets = [] }) => buckets.flatMap(([, low, high]) => [low, high])));
  const bounds = [...edges].map(Number).filter((bound) => bound > 0 && Number.isFinite(bound));
  const buckets = bounds.sort((a, b) => a - b).map((bound) => ({ bound, counts: [] as number[] }));
  for (const { buckets: own = [] } of samples) {
    let [next, below] = [0, 0];
    for (const { bound, counts } of buckets) {
      for (; Number(own[next]?.[2]) <= bound; next++) below += Number(own[next]?.[3]);
      counts.push(below);
    }
  }
  const [counts, sums] = [samples.map(({ count }) => Number(count)), samples.map(({ sum }) => Number(sum))];
  return { timesMs, counts, sums, longest: undefined, buckets };
}
