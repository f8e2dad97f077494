import type { Permit, WindowCounts } from './policy.ts';
import { FAILED, IGNORED, type RecentCalls } from './recent-calls.ts';

/** The fewest calls on which a self-tuning breaker opens. */
export const MIN_CALLS = 10;

/** A CUSUM test: each failure adds 1 to a score, any other call takes off `credit`, and it fires at `threshold`. */
export interface Cusum {
  readonly credit: number;
  readonly threshold: number;
}

/** Finds a stretch in which over half of the calls fail, though too many succeed for `outageTest`. */
export const BROWNOUT_TEST: Cusum = { credit: 1.25, threshold: 40 };

/** Background errors alone should fill `outageTest` about once in this many calls. */
const CALLS_PER_FALSE_TRIP = 3e7;
/** A test looks no further back than this many calls, or once the score is this far below zero. */
const LONGEST_RUN = 256;
const HOPELESS_SCORE = -20;

/** Finds an outage. It takes 10 failures, or more where background errors would often give 10 in a row by chance. */
export function outageTest(backgroundRate: number): Cusum {
  const failuresInARow = Math.log(CALLS_PER_FALSE_TRIP) / -Math.log(Math.min(backgroundRate, 0.5));
  return { credit: 3, threshold: Math.max(MIN_CALLS, Math.round(failuresInARow)) };
}

/**
 * The run of calls up to `last` that fills a test, if there is one. A call that is still in flight counts as a success,
 * so more than half of the calls in such a run have certainly failed.
 */
export function failureRun(recent: RecentCalls, last: Permit, { credit, threshold }: Cusum): WindowCounts | undefined {
  const run = { calls: 0, failures: 0, slow: 0 };
  const first = Math.max(recent.oldest, last - LONGEST_RUN);
  let score = 0;
  for (let permit = last; permit >= first && score > HOPELESS_SCORE; permit--) {
    const mark = recent.at(permit);
    if (mark === IGNORED) continue;
    run.calls++;
    if (mark === FAILED) run.failures++;
    score += mark === FAILED ? 1 : -credit;
    if (score >= threshold) return run;
  }
  return undefined;
}
