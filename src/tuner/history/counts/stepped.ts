import type { Feed } from '../metrics/dependencies.ts';
import { keyOf, type Matcher, selector } from '../server/selector.ts';
import type { Series } from '../server/series.ts';

/** Gives a query's value at the end of each step. `withBuckets` says that the answer is a wide one. */
export type Ask = (query: string, withBuckets: boolean) => Promise<Series[]>;

/** A feed's series at the end of each step. */
export interface Stepped {
  readonly series: Series[];
  /** The steps within which a series ended, if its last value is unknown. */
  readonly endedMs: number[];
}

const ALL_CALLS: Matcher = { label: 'le', operator: '=', value: '+Inf' };

/** Reads a feed in steps. `last_over_time` gives a step's last sample even of a pod that has since gone, and none in a gap. */
export async function readStepped(ask: Ask, feed: Feed, stepMs: number, durations: 'all' | 'means'): Promise<Stepped> {
  const { names, matchers } = feed;
  const parts: Series[][] = [];
  let endedMs: number[] = [];
  for (const name of names.all) {
    const [isBucket, isMax] = [name === `${names.timer}_bucket`, name === `${names.timer}_max`];
    const isCount = isBucket && durations === 'means' && !names.all.includes(`${names.timer}_count`);
    if (durations === 'means' && (isMax || isBucket) && !isCount) continue;
    const own = selector([name], isCount ? [...matchers, ALL_CALLS] : matchers);
    if (name !== names.timer) {
      const query = `${isMax ? 'max' : 'last'}_over_time(${own}[${stepMs}ms])`;
      parts.push(named(name, await ask(query, isBucket && !isCount)));
    } else if (durations === 'all') parts.push(await nativeBuckets(ask, own, stepMs));
    else {
      const [counts, sums] = [await ask(`histogram_count(${own})`, false), await ask(`histogram_sum(${own})`, false)];
      parts.push(named(`${name}_count`, counts), named(`${name}_sum`, sums));
      endedMs = endsOf(await ask(`count_over_time(${own}[${stepMs}ms])`, false), counts);
    }
  }
  return { series: parts.flat(), endedMs };
}

/** The first releases with native histograms give a plain 0 for `last_over_time`. */
async function nativeBuckets(ask: Ask, own: string, stepMs: number): Promise<Series[]> {
  const last = await ask(`last_over_time(${own}[${stepMs}ms])`, true);
  return last.every(({ values }) => typeof values[0] === 'object') ? last : ask(own, true);
}

/** The steps in which a series had samples, but no value at the end. */
function endsOf(sampled: readonly Series[], counts: readonly Series[]): number[] {
  const valued = new Map(counts.map(({ labels, timesMs }) => [keyOf(labels), new Set(timesMs)]));
  return sampled.flatMap(({ labels, timesMs }) => {
    const own = valued.get(keyOf(labels));
    return timesMs.filter((ms) => !own?.has(ms));
  });
}

/** A function's result has lost its metric's name. */
function named(name: string, series: readonly Series[]): Series[] {
  return series.map((each) => ({ ...each, labels: { ...each.labels, __name__: name } }));
}
