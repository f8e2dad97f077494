import { quantile } from '../../base/quantile.ts';
import { at } from '../../base/trace.ts';
import type { Feed } from '../metrics/dependencies.ts';
import type { Span } from '../options.ts';
import type { Api } from '../server/api.ts';
import { selector } from '../server/selector.ts';
import { readSamples, readSteps, type Series } from '../server/series.ts';
import type { Batch } from './batch.ts';
import { batchesOf } from './batches.ts';
import { increasesOf } from './increases.ts';
import { metersOf } from './meters.ts';
import { FailureBuckets } from './sharing.ts';

/** The calls of a span. */
export interface Reading {
  readonly batches: Batch[];
  readonly restartsMs: number[];
}

/** Until it has been measured. */
const USUAL_SCRAPE_MS = 15_000;
/** Long enough to hold two samples at any scrape interval that Prometheus can work with. */
const PROBE_MS = 900_000;
/** A span's first differences need the samples before it, even if a scrape or two failed. */
const LEAD_SCRAPES = 4;
/** The series that a timer has for each of its counts, and what a native histogram's sample is worth in plain ones. */
const WEIGHT = { classic: 18, native: 60 };

/** Reads one dependency's calls, scrape by scrape or in longer steps. */
export class Reader {
  scrapeMs: number = USUAL_SCRAPE_MS;
  /** The share of the period's series that exist at once. Each deploy replaces them all. */
  private liveShare = 1;
  private readonly failureBuckets = new FailureBuckets();
  private readonly api: Api;
  private readonly feeds: readonly Feed[];

  constructor(api: Api, feeds: readonly Feed[]) {
    this.api = api;
    this.feeds = feeds;
  }

  /** About how many samples each scrape has, of all instances together. */
  get samplesPerScrape(): number {
    return this.feeds.reduce((sum, feed) => sum + this.seriesOf(feed, true), 0);
  }

  /** Measures the scrape interval, and how many series there are at once, around a time at which there were calls. */
  async probe(atMs: number): Promise<void> {
    const span = { fromMs: atMs - PROBE_MS, toMs: atMs + PROBE_MS / 3 };
    const all: Series[] = [];
    for (const { names, matchers, series } of this.feeds) {
      const query = selector([names.calls], [...names.ofCalls, ...matchers]);
      for (const each of await readSamples(this.api, query, span, { series, scrapeMs: this.scrapeMs })) all.push(each);
    }
    const gapsMs = all.flatMap(({ timesMs }) => timesMs.slice(1, 20).map((ms, index) => ms - at(timesMs, index)));
    this.scrapeMs = quantile(Float64Array.from(gapsMs).sort(), 0.5) || USUAL_SCRAPE_MS;
    this.liveShare = Math.min(1, all.length / this.feeds.reduce((sum, { series }) => sum + series, 0)) || 1;
  }

  /** Every scrape of a span. */
  scrapes(span: Span): Promise<Reading> {
    const { api, scrapeMs } = this;
    const led = { fromMs: span.fromMs - LEAD_SCRAPES * scrapeMs, toMs: span.toMs };
    return this.read(span, scrapeMs, (feed) =>
      readSamples(api, selector(feed.names.all, feed.matchers), led, { series: this.seriesOf(feed, true), scrapeMs }),
    );
  }

  /** A span in steps, with all that is known of the durations or with only their means. */
  steps(span: Span, stepMs: number, durations: 'all' | 'means'): Promise<Reading> {
    const led = { fromMs: span.fromMs - stepMs, toMs: span.toMs };
    return this.read(span, stepMs, async (feed) => {
      const all: Series[] = [];
      for (const { name, query } of stepQueries(feed, stepMs, durations)) {
        const isWide = name === feed.names.timer || (name.endsWith('_bucket') && durations === 'all');
        const size = {
          series: isWide ? this.seriesOf(feed, true) : this.seriesOf(feed, false),
          scrapeMs: this.scrapeMs,
        };
        for (const each of await readSteps(this.api, query, led, stepMs, size))
          all.push({ ...each, labels: { ...each.labels, __name__: name } });
      }
      return all;
    });
  }

  private async read(span: Span, everyMs: number, seriesOf: (feed: Feed) => Promise<Series[]>): Promise<Reading> {
    const readings: Reading[] = [];
    for (const feed of this.feeds) {
      const { increases, restartsMs } = increasesOf(metersOf(await seriesOf(feed), feed), span, everyMs);
      readings.push({ batches: batchesOf(increases, feed, this.failureBuckets), restartsMs });
    }
    return {
      batches: readings.flatMap(({ batches }) => batches),
      restartsMs: readings.flatMap(({ restartsMs }) => restartsMs),
    };
  }

  private seriesOf({ series, names }: Feed, withBuckets: boolean): number {
    const plain = names.all.includes(`${names.timer}_bucket`) ? WEIGHT.classic : names.all.length;
    return Math.ceil(series * this.liveShare) * (withBuckets ? (names.isNative ? WEIGHT.native : plain) : 1);
  }
}

/** `last_over_time` gives a step's last sample, even of a pod that has since gone, and none in a gap. */
function stepQueries(
  { names, matchers }: Feed,
  stepMs: number,
  durations: 'all' | 'means',
): { name: string; query: string }[] {
  const { timer, isNative, all } = names;
  const over = (name: string, more = matchers): string =>
    `${name === `${timer}_max` ? 'max' : 'last'}_over_time(${selector([name], more)}[${stepMs}ms])`;
  return all.flatMap((name) => {
    if (durations === 'all') return { name, query: over(name) };
    if (isNative && name === timer)
      return ['count', 'sum'].map((part) => ({ name: `${timer}_${part}`, query: `histogram_${part}(${over(name)})` }));
    if (name === `${timer}_bucket` && !all.includes(`${timer}_count`))
      return { name, query: over(name, [...matchers, { label: 'le', operator: '=', value: '+Inf' }]) };
    return name === `${timer}_bucket` || name === `${timer}_max` ? [] : { name, query: over(name) };
  });
}
