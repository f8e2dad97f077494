import { showCount } from '../../base/format.ts';
import { LogError } from '../../logs/log-format.ts';
import type { Span } from '../options.ts';
import { type Api, TooMuch } from './api.ts';
import { keyOf, type Labels } from './selector.ts';

/** A sample of a native histogram. Each bucket is its boundary rule, its bounds and its own count. */
export interface NativeSample {
  readonly count: string;
  readonly sum: string;
  readonly buckets?: readonly (readonly [rule: number, low: string, high: string, count: string])[];
}

/** One series' samples, in order of time. */
export interface Series {
  readonly labels: Labels;
  readonly timesMs: number[];
  /** Numbers or, for a native histogram, its samples. */
  readonly values: (number | NativeSample)[];
}

interface Result {
  readonly metric: Labels;
  readonly values?: readonly (readonly [seconds: number, value: string])[];
  readonly histograms?: readonly (readonly [seconds: number, sample: NativeSample])[];
}

/** What one request may ask for: the samples in its answer, those that the server goes through, and steps. */
const CHUNK = { answered: 400_000, scanned: 30_000_000, steps: 10_000 };
/** The most samples that one reading holds in memory. */
const MAX_SAMPLES = 20_000_000;
/** How often chunks shrink while the server refuses them as too much, and while it leaves them unanswered. */
const MAX_SHRINKS = { refused: 6, unanswered: 1 };

/** About how large a reading is, for dividing it into chunks. */
export interface Size {
  readonly series: number;
  readonly sampleMs: number;
}

/** The labels of the series that have samples in a span. */
export async function listSeries(api: Api, selector: string, span: Span): Promise<Labels[]> {
  const data = await api.get('series', { 'match[]': selector, ...between(span) });
  if (!Array.isArray(data) || data.some((each) => typeof each !== 'object' || each === null)) throw api.strange();
  return data;
}

/** The values that a label has, from the server's index alone. It may add some from just outside the span. */
export async function listValues(api: Api, label: string, selector: string, span: Span): Promise<string[]> {
  const data =
    (await api.get(`label/${encodeURIComponent(label)}/values`, { 'match[]': selector, ...between(span) })) ?? [];
  if (!Array.isArray(data)) throw api.strange();
  return data.map(String);
}

/** Every sample in a span, as it was scraped. */
export function readSamples(api: Api, selector: string, span: Span, { series, sampleMs }: Size): Promise<Series[]> {
  const chunkMs = sampleMs * Math.max(1, Math.floor(CHUNK.answered / series));
  return inChunks(api, span, chunkMs, 1, ({ fromMs, toMs }) =>
    api.get('query', { query: `${selector}[${toMs - fromMs}ms]`, time: seconds(toMs) }),
  );
}

/** A query's value at the end of each step of a span. */
export function readSteps(api: Api, query: string, span: Span, stepMs: number, size: Size): Promise<Series[]> {
  const perSeries = Math.min(CHUNK.answered, (CHUNK.scanned * size.sampleMs) / stepMs);
  const chunkMs = stepMs * Math.max(1, Math.min(CHUNK.steps, Math.floor(perSeries / size.series)));
  return inChunks(api, span, chunkMs, stepMs, ({ fromMs, toMs }) =>
    api.get('query_range', { query, ...between({ fromMs: fromMs + stepMs, toMs }), step: `${stepMs}ms` }),
  );
}

/** Asks for a span one chunk at a time, each a multiple of `unitMs`. Chunks shrink if the server finds them too much. */
async function inChunks(
  api: Api,
  span: Span,
  firstChunkMs: number,
  unitMs: number,
  ask: (chunk: Span) => Promise<unknown>,
): Promise<Series[]> {
  const all = new Map<string, Series>();
  let [chunkMs, shrinks, samples] = [Math.min(Math.ceil(firstChunkMs), span.toMs - span.fromMs), 0, 0];
  for (let { fromMs } = span; fromMs < span.toMs; ) {
    const toMs = Math.min(span.toMs, fromMs + chunkMs);
    try {
      for (const result of resultsIn(api, await ask({ fromMs, toMs }))) samples += append(all, result);
      fromMs = toMs;
    } catch (error) {
      if (!(error instanceof TooMuch) || chunkMs <= unitMs) throw error;
      if (++shrinks > (error.isUnanswered ? MAX_SHRINKS.unanswered : MAX_SHRINKS.refused)) throw error;
      chunkMs = unitMs * Math.ceil(chunkMs / unitMs / 4);
    }
    if (samples > MAX_SAMPLES) {
      const fix = 'read fewer series with --match, or a shorter period';
      throw new LogError(`${api.shown}: one dependency needs over ${showCount(MAX_SAMPLES)} samples; ${fix}`);
    }
  }
  return [...all.values()];
}

function resultsIn(api: Api, data: unknown): readonly Result[] {
  const { result } = (data ?? {}) as { result?: Result[] };
  const isResult = (each: Result | null): boolean =>
    typeof each?.metric === 'object' && Array.isArray(each.values ?? each.histograms ?? []);
  if (!Array.isArray(result) || !result.every(isResult)) throw api.strange();
  return result;
}

/** Adds a chunk's samples to their series, and gives their count. Prometheus 2 repeats the sample on a chunk's edge. */
function append(all: Map<string, Series>, { metric, values, histograms }: Result): number {
  const key = keyOf(metric);
  const series = all.get(key) ?? { labels: metric, timesMs: [], values: [] };
  all.set(key, series);
  let [lastMs, samples] = [series.timesMs.at(-1) ?? Number.NEGATIVE_INFINITY, 0];
  for (const [time, sample] of histograms ?? values ?? []) {
    const [timeMs, value] = [Math.round(time * 1000), typeof sample === 'object' ? sample : Number(sample)];
    if (timeMs <= lastMs || !(typeof value === 'object' || Number.isFinite(value))) continue;
    series.timesMs.push(timeMs);
    series.values.push(value);
    lastMs = timeMs;
    samples += typeof value === 'object' ? 2 + 4 * (value.buckets?.length ?? 0) : 1;
  }
  return samples;
}

function between({ fromMs, toMs }: Span): Record<string, string> {
  return { start: seconds(fromMs), end: seconds(toMs) };
}

function seconds(ms: number): string {
  return (ms / 1000).toFixed(3);
}
