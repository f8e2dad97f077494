import type { Feed } from '../metrics/dependencies.ts';
import type { Span } from '../options.ts';
import type { Api } from '../server/api.ts';
import { selector } from '../server/selector.ts';
import { readSamples, readSteps, type Series } from '../server/series.ts';
import type { Batch } from './batch.ts';
import { batchesOf } from './batches.ts';
import { FailureDurations } from './failure-durations.ts';
import { type Increases, increasesOf } from './increases.ts';
import { metersOf } from './meters.ts';
import { checkAreCounters, countIntervalMs, sampleIntervalMs } from './probe.ts';
import { type Ask, readStepped } from './stepped.ts';

/** The calls of a span. */
export interface Reading extends Omit<Increases, 'increases'> {
  readonly batches: Batch[];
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
  /** The time between two counts. */
  scrapeMs: number = USUAL_SCRAPE_MS;
  /** The time between two samples, which may be shorter. */
  private sampleMs: number = USUAL_SCRAPE_MS;
  /** The share of the period's series that exist at once. Each deploy replaces them all. */
  private liveShare = 1;
  private readonly evidence = new FailureDurations();
  private readonly api: Api;
  private readonly feeds: readonly Feed[];

  constructor(api: Api, feeds: readonly Feed[]) {
    this.api = api;
    this.feeds = feeds;
  }

  /** About how many samples there are in a time, of all instances together. */
  samplesIn(ms: number): number {
    return (this.feeds.reduce((sum, feed) => sum + this.seriesOf(feed, true), 0) * ms) / this.sampleMs;
  }

  /** Measures the scrape interval, and how many series there are at once, around a time at which there were calls. */
  async probe(atMs: number): Promise<void> {
    const span = { fromMs: atMs - PROBE_MS, toMs: atMs + PROBE_MS / 3 };
    const all: Series[] = [];
    for (const { names, matchers, series } of this.feeds) {
      const query = selector([names.calls], [...names.ofCalls, ...matchers]);
      for (const each of await readSamples(this.api, query, span, { series, sampleMs: this.sampleMs })) all.push(each);
    }
    checkAreCounters(all);
    this.sampleMs = sampleIntervalMs(all) || USUAL_SCRAPE_MS;
    this.scrapeMs = countIntervalMs(all, this.sampleMs);
    this.liveShare = Math.min(1, all.length / this.feeds.reduce((sum, { series }) => sum + series, 0)) || 1;
  }

  /** Every scrape of a span. */
  scrapes(span: Span): Promise<Reading> {
    const { api, scrapeMs, sampleMs } = this;
    const led = { fromMs: span.fromMs - LEAD_SCRAPES * scrapeMs, toMs: span.toMs };
    return this.read(span, undefined, (feed) =>
      readSamples(api, selector(feed.names.all, feed.matchers), led, { series: this.seriesOf(feed, true), sampleMs }),
    );
  }

  /** A span in steps, with all that is known of the durations or with only their means. */
  async steps(span: Span, stepMs: number, durations: 'all' | 'means'): Promise<Reading> {
    const led = { fromMs: span.fromMs - stepMs, toMs: span.toMs };
    const endedMs: number[] = [];
    const reading = await this.read(span, stepMs, async (feed) => {
      const ask: Ask = (query, withBuckets) =>
        readSteps(this.api, query, led, stepMs, { series: this.seriesOf(feed, withBuckets), sampleMs: this.sampleMs });
      const stepped = await readStepped(ask, feed, stepMs, durations);
      for (const ms of stepped.endedMs) if (ms > span.fromMs) endedMs.push(ms);
      return stepped.series;
    });
    return { ...reading, breaksMs: [...reading.breaksMs, ...endedMs] };
  }

  private async read(
    span: Span,
    stepMs: number | undefined,
    seriesOf: (feed: Feed) => Promise<Series[]>,
  ): Promise<Reading> {
    const readings: Reading[] = [];
    for (const feed of this.feeds) {
      const { increases, breaksMs, longestGapMs } = increasesOf(
        metersOf(await seriesOf(feed), feed),
        span,
        stepMs ?? this.scrapeMs,
      );
      readings.push({
        batches: batchesOf(increases, feed, this.evidence, stepMs ? undefined : this.scrapeMs),
        breaksMs,
        longestGapMs,
      });
    }
    return {
      batches: readings.flatMap(({ batches }) => batches),
      breaksMs: readings.flatMap(({ breaksMs }) => breaksMs),
      longestGapMs: Math.max(...readings.map(({ longestGapMs }) => longestGapMs)),
    };
  }

  private seriesOf({ series, names }: Feed, withBuckets: boolean): number {
    const plain = names.all.includes(`${names.timer}_bucket`) ? WEIGHT.classic : names.all.length;
    return Math.ceil(series * this.liveShare) * (withBuckets ? (names.isNative ? WEIGHT.native : plain) : 1);
  }
}
