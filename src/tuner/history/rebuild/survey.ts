import { groupBy } from '../../base/group-by.ts';
import { quantile } from '../../base/quantile.ts';
import { at, CODE, isGood } from '../../base/trace.ts';
import { farSlowerMs } from '../../incidents/health-labels.ts';
import type { Rates } from '../../incidents/rates.ts';
import { type Batch, hasFailed } from '../counts/batch.ts';
import type { Reading } from '../counts/reader.ts';
import type { Span } from '../options.ts';
import { backgroundShare, surprise } from './surprise.ts';

/** The length of the steps in which a whole period is looked over. */
export const SURVEY_STEP_MS = 300_000;

/** Failures are looked for in runs of this many steps. At a low rate, one step has too few calls to show an outage. */
const WIDTHS = [1, 2, 4, 16];
const SURPRISING = 7;
/** The least trouble that is always read: this share of the calls going wrong, for two scrapes. */
const LEAST_INCIDENT = 0.15;
/** Lesser trouble, down to a second's worth of a step's calls, is read in only so many steps. It shows the blips. */
const BLIPS = { share: 0.003, steps: 12 };
/** A step is slow if its mean is up by as much as this share of far slower calls would give, and by so many deviations. */
const SLOW = { share: 0.04, calls: 4, deviations: 4 };

/** A period in equal steps, as its counts show it. */
export class Survey {
  /** The calls that ended in each step. */
  readonly calls: Float64Array;
  /** The mean duration of good calls in the median step; `NaN` if there are no durations. */
  readonly usualMs: number;
  readonly reading: Reading;
  readonly stepMs: number;
  private readonly failed: Float64Array;
  private readonly timed: Float64Array;
  private readonly timedMs: Float64Array;
  private readonly period: Span;

  constructor(reading: Reading, period: Span, stepMs: number) {
    this.reading = reading;
    this.period = period;
    this.stepMs = stepMs;
    const sums = (amount: (batch: Batch) => number): Float64Array => {
      const steps = new Float64Array(Math.round((period.toMs - period.fromMs) / stepMs));
      for (const batch of reading.batches) {
        // A batch from a gap in the scrapes covers several steps.
        const [first, last] = [
          Math.min(this.stepAt(batch.fromMs + stepMs / 2), this.stepAt(batch.toMs)),
          this.stepAt(batch.toMs),
        ];
        for (let step = first; step <= last; step++) steps[step] = at(steps, step) + amount(batch) / (last + 1 - first);
      }
      return steps;
    };
    const timed = ({ kind, count, durations }: Batch): number => (isGood(kind.ending.code) && durations ? count : 0);
    this.calls = sums(({ count }) => count);
    this.failed = sums((batch) => (hasFailed(batch) || batch.kind.ending.code === CODE.cancelled ? batch.count : 0));
    this.timed = sums(timed);
    this.timedMs = sums((batch) => timed(batch) * (batch.durations?.meanMs ?? 0));
    this.usualMs = quantile(this.meansMs().sort(), 0.5);
  }

  /** The step that a time falls in. */
  stepAt(timeMs: number): number {
    return Math.max(0, Math.ceil((timeMs - this.period.fromMs) / this.stepMs) - 1);
  }

  /** The time from the start of one step to the end of another. */
  spanOf(first: number, last: number): Span {
    const { fromMs } = this.period;
    return { fromMs: fromMs + first * this.stepMs, toMs: fromMs + (last + 1) * this.stepMs };
  }

  /** The steps in which some calls went uncounted, as between the last step's end and a restart. */
  broken(): number[] {
    return this.reading.breaksMs.map((ms) => this.stepAt(ms));
  }

  /** The step with the most calls. */
  busiest(): number {
    return this.calls.reduce(
      (best, calls, step) => (calls > at(this.calls, best) ? step : best),
      this.broken()[0] ?? 0,
    );
  }

  /** A flag for each step that may hold an incident: its calls failed or were slow, or a restart hid some. */
  troubled(scrapeMs: number): Uint8Array {
    const { calls, failed } = this;
    const flags = new Uint8Array(calls.length);
    const background = backgroundShare(failed, calls);
    const surpriseIn = (steps: number[], leastShare: number): number => {
      const [bad, all] = [failed, calls].map((column) => steps.reduce((sum, step) => sum + at(column, step), 0)) as [
        number,
        number,
      ];
      return bad / all - background >= leastShare ? surprise(bad, all, background) : 0;
    };
    const steps = [...calls.keys()];
    for (const width of WIDTHS) {
      const runs = steps.map((first) => steps.slice(first, first + width).filter((step) => !flags[step]));
      const leastShare = Math.min(LEAST_INCIDENT, (LEAST_INCIDENT * 2 * scrapeMs) / this.stepMs);
      for (const step of runs.filter((run) => surpriseIn(run, leastShare) > SURPRISING).flat()) flags[step] = 1;
    }
    const blips = steps.map((step) => ({ step, score: flags[step] ? 0 : surpriseIn([step], BLIPS.share) }));
    for (const { step, score } of blips.sort((a, b) => b.score - a.score).slice(0, BLIPS.steps))
      if (score > SURPRISING) flags[step] = 1;
    for (const step of [...this.slowSteps(), ...this.broken()]) flags[step] = 1;
    return flags;
  }

  /** The rates of one instance, weighted by calls, and how many instances made calls in the median step. */
  instances(): { count: number; callsPerSecond: Rates } {
    const byStep = [...groupBy(this.reading.batches, ({ toMs }) => toMs).values()].map((batches) =>
      [...groupBy(batches, ({ instance }) => instance).values()].map((own) =>
        own.reduce((rate, { count, fromMs, toMs }) => rate + (count * 1000) / (toMs - fromMs), 0),
      ),
    );
    const rates = Float64Array.from(byStep.flat()).sort();
    const rateAt = (share: number): number => {
      let left = rates.reduce((sum, rate) => sum + rate, 0) * share;
      const found = rates.find((rate) => {
        left -= rate;
        return left <= 0;
      });
      return Number((found ?? (rates.at(-1) as number)).toPrecision(3));
    };
    return {
      count: quantile(Float64Array.from(byStep, ({ length }) => length).sort(), 0.5),
      callsPerSecond: { quiet: rateAt(0.05), typical: rateAt(0.5), peak: rateAt(1) },
    };
  }

  private meansMs(): Float64Array {
    return this.timedMs.map((ms, step) => ms / at(this.timed, step)).filter(Number.isFinite);
  }

  private slowSteps(): number[] {
    const { usualMs, timed, timedMs } = this;
    const deviationMs = quantile(
      this.meansMs()
        .map((ms) => Math.abs(ms - usualMs))
        .sort(),
      0.5,
    );
    return [...timed.keys()].filter((step) => {
      const excessMs = at(timedMs, step) / at(timed, step) - usualMs;
      const share = excessMs / (farSlowerMs(usualMs) - usualMs);
      return share >= SLOW.share && share * at(timed, step) >= SLOW.calls && excessMs > SLOW.deviations * deviationMs;
    });
  }
}
