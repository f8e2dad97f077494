import { showTime } from '../base/format.ts';
import { quantile } from '../base/quantile.ts';
import type { Trace } from '../base/trace.ts';
import type { Batch } from './counts/batch.ts';
import type { Reader, Reading } from './counts/reader.ts';
import type { Span } from './options.ts';
import { countedIn, latencyOf, totalsOf, usageOf } from './rebuild/estimate.ts';
import { type Budget, type Excerpt, excerptsOf, wholeOf } from './rebuild/excerpts.ts';
import { Rebuilder } from './rebuild/rebuilder.ts';
import { slowestIn } from './rebuild/slowest.ts';
import { SURVEY_STEP_MS, Survey } from './rebuild/survey.ts';

/** The buckets of a whole period are read in steps of this length. They show the slowest call, wherever it was. */
const BUCKET_STEP_MS = 7_200_000;
/** A longer time between two samples is a gap. */
const GAP_SCRAPES = 4.5;
/** Restarts get a warning if they may hide this share of the calls. */
const NOTABLE_LOSS = 0.01;

/** What reading one dependency needs. */
export interface Task {
  readonly reader: Reader;
  readonly period: Span;
  readonly budget: Budget;
  progress(share: number): void;
  warn(warning: string): void;
}

/** The rebuilt calls, the batches that count all of the period's, and those that tell the most of their durations. */
interface Evidence {
  readonly rebuilder: Rebuilder;
  readonly counted: readonly Batch[];
  readonly timed: readonly Batch[];
  /** What was read scrape by scrape, and the survey if that was not all. */
  readonly readings: readonly Omit<Reading, 'batches'>[];
}

/** Rebuilds a dependency's calls from its metrics; undefined if it had none in the period. */
export async function readDependency(task: Task): Promise<Trace | undefined> {
  const { reader, budget } = task;
  const { span, stepMs } = inSteps(task.period, SURVEY_STEP_MS);
  const survey = new Survey(await reader.steps(span, stepMs, 'means'), span, stepMs);
  if (survey.reading.batches.length + survey.broken().length === 0) return undefined;
  await reader.probe(survey.spanOf(0, survey.busiest()).toMs);
  task.progress(0.3);

  const { scrapeMs } = reader;
  const samplesPerStep = reader.samplesIn(stepMs);
  const whole = wholeOf(survey, samplesPerStep, budget);
  const { rebuilder, counted, timed, readings } = whole
    ? await readWhole(whole, task)
    : await readExcerpts(excerptsOf(survey, scrapeMs, samplesPerStep, budget), survey, task);
  const trace = rebuilder.finish();
  if (trace.length === 0) return undefined;
  const totals = totalsOf(counted);

  warnOfLosses(readings, totals.calls, survey, task);
  const fleet = whole ? undefined : survey.instances();
  return {
    ...trace,
    ...(fleet && { instances: fleet.count > 1 ? fleet.count : trace.instances }),
    usage: usageOf(counted),
    estimate: {
      scrapeMs,
      totals,
      rebuiltCalls: trace.length,
      counted: whole ? undefined : countedIn(counted),
      callsPerSecond: fleet?.callsPerSecond,
      possibleConcurrency: rebuilder.concurrency,
      ...latencyOf(timed),
    },
  };
}

async function readWhole(spans: readonly Span[], { reader, budget, progress }: Task): Promise<Evidence> {
  const parts: Reading[] = [];
  for (const span of spans) {
    parts.push(await reader.scrapes(span));
    progress(0.3 + (0.6 * parts.length) / spans.length);
  }
  const all = parts.flatMap(({ batches }) => batches);
  const slowest = slowestIn(all);
  const rebuilder = new Rebuilder(quantile(latencyOf(all).sampleMs, 0.5));
  for (const { batches } of parts) {
    const rest = batches.map((batch) => (slowest.has(batch) ? { ...batch, count: batch.count - 1 } : batch));
    rebuilder.add(rest, reader.scrapeMs, budget.calls * 2);
  }
  rebuilder.addSingle(slowest.values());
  return { rebuilder, counted: all, timed: all, readings: parts };
}

async function readExcerpts(excerpts: readonly Excerpt[], survey: Survey, task: Task): Promise<Evidence> {
  const rebuilder = new Rebuilder(survey.usualMs);
  const { reader, period } = task;
  let counted = survey.reading.batches;
  const { longestGapMs } = survey.reading;
  const readings: Evidence['readings'][number][] =
    longestGapMs > 2 * survey.stepMs ? [{ longestGapMs, breaksMs: [] }] : [];
  for (const [index, excerpt] of excerpts.entries()) {
    const isWithin = (timeMs: number): boolean => timeMs > excerpt.fromMs && timeMs <= excerpt.toMs;
    if (excerpt.isCoarse) {
      rebuilder.add(
        counted.filter(({ toMs }) => isWithin(toMs)),
        survey.stepMs,
        excerpt.room,
      );
      continue;
    }
    const { batches, ...reading } = await reader.scrapes(excerpt);
    readings.push(reading);
    rebuilder.add(batches, reader.scrapeMs, excerpt.room);
    // The scrapes have the calls that the step missed.
    if (survey.reading.breaksMs.some(isWithin))
      counted = [...counted.filter(({ toMs }) => !isWithin(toMs)), ...batches];
    task.progress(0.3 + (0.4 * (index + 1)) / excerpts.length);
  }
  if (excerpts.some(({ isCoarse }) => isCoarse))
    task.warn(
      `it has so much trouble that the longest incidents are read only to ${showTime(survey.stepMs)}; a shorter period sharpens them`,
    );

  const { span, stepMs } = inSteps(period, BUCKET_STEP_MS);
  const timed = (await reader.steps(span, stepMs, 'all')).batches;
  rebuilder.addSingle(slowestIn(timed).values());
  return { rebuilder, counted, timed, readings };
}

function warnOfLosses(readings: Evidence['readings'], calls: number, survey: Survey, { reader, warn }: Task): void {
  const gapMs = Math.max(...readings.map(({ longestGapMs }) => longestGapMs));
  if (gapMs > Math.max(60_000, GAP_SCRAPES * reader.scrapeMs))
    warn(
      `it has gaps of up to ${showTime(gapMs)} with no scrape. Their calls are counted, but an incident in one is blurred`,
    );
  const breaks = readings.reduce((sum, { breaksMs }) => sum + breaksMs.length, 0);
  // Each break loses up to a scrape's calls. The first may be only the start of the samples.
  if (
    breaks > 1 &&
    (breaks * survey.instances().callsPerSecond.typical * reader.scrapeMs) / 1000 > calls * NOTABLE_LOSS
  )
    warn(
      `its counters restarted or were first scraped at least ${breaks} times, and the calls just before each time are missing`,
    );
}

/** Divides a period into equal steps of whole milliseconds, none longer than `mostMs`. */
function inSteps({ fromMs, toMs }: Span, mostMs: number): { span: Span; stepMs: number } {
  const steps = Math.ceil((toMs - fromMs) / mostMs);
  const stepMs = Math.ceil((toMs - fromMs) / steps);
  return { span: { fromMs: toMs - steps * stepMs, toMs }, stepMs };
}
