/** The label of one call: evidence that its dependency was failing, that it was healthy, or of neither. */
export const HEALTH = { bad: 1, good: -1, unknown: 0 } as const;

/** This many short total failures, close together, are one partial outage. */
const MANY_BURSTS = 4;

/** A run of consecutive calls, given by the indexes of its first and last bad call. */
export interface Segment {
  first: number;
  last: number;
}

/** A CUSUM test: the log-likelihood ratio that a bad and a good call each add, and the sum that raises an alarm. */
interface CusumTest {
  readonly forBad: number;
  readonly forGood: number;
  readonly threshold: number;
}

/**
 * Finds the segments in which the failure rate rose above `background`, by CUSUM change-point detection. Two tests run.
 * The one for a hard outage finds sharp edges but breaks a partial outage into pieces; the one for a mild rise finds
 * those whole. The threshold grows with `totalCalls`, since a longer log has more runs of bad luck.
 */
export function raisedFailureSegments(labels: Int8Array, background: number, totalCalls: number): Segment[] {
  const testFor = (raised: number): CusumTest => ({
    forBad: Math.log(raised / background),
    forGood: Math.log((1 - raised) / (1 - background)),
    threshold: Math.log(totalCalls) + 3,
  });
  const mildTest = testFor(background + 0.2);
  const hard = cusum(labels, testFor(0.7 + 0.3 * background));
  const mild = cusum(labels, mildTest);

  // Every hard outage also passes the mild test, with blurred edges. So keep a mild segment only if it passes without
  // the calls of the hard segments, or if it joins many short bursts.
  const outside = labels.slice();
  for (const { first, last } of hard) outside.fill(HEALTH.unknown, first, last + 1);
  const partial = mild.filter(({ first, last }) => {
    const rest = countBad(outside, first, last + 1);
    if (rest.bad * mildTest.forBad + (rest.all - rest.bad) * mildTest.forGood > mildTest.threshold) return true;
    const whole = countBad(labels, first, last + 1);
    return (
      whole.bad * 2 < whole.all &&
      hard.filter((burst) => burst.first >= first && burst.last <= last).length >= MANY_BURSTS
    );
  });
  return [...hard, ...partial].sort((a, b) => a.first - b.first);
}

/** Counts the bad calls, and all calls whose label is known, from index `from` up to `to`. */
export function countBad(labels: Int8Array, from: number, to: number): { bad: number; all: number } {
  let bad = 0;
  let all = 0;
  for (let index = from; index < to; index++) {
    if (labels[index] !== HEALTH.unknown) all++;
    if (labels[index] === HEALTH.bad) bad++;
  }
  return { bad, all };
}

/**
 * One-sided Bernoulli CUSUM. A segment starts where the sum leaves zero, and ends at the sum's peak. It is closed once
 * the sum is back at zero or has fallen by `threshold`, and reported if its peak was above `threshold`.
 */
function cusum(labels: Int8Array, { forBad, forGood, threshold }: CusumTest): Segment[] {
  const found: Segment[] = [];
  let segment: Segment = { first: 0, last: 0 };
  let sum = 0;
  let peak = 0;
  const close = (): void => {
    if (peak > threshold) found.push(segment);
    sum = peak = 0;
  };

  for (let index = 0; index < labels.length; index++) {
    if (labels[index] === HEALTH.bad) {
      if (sum === 0) segment = { first: index, last: index };
      sum += forBad;
      if (sum <= peak) continue;
      peak = sum;
      segment.last = index;
    } else if (labels[index] === HEALTH.good && sum > 0) {
      sum += forGood;
      if (sum <= 0 || peak - sum > threshold) close();
    }
  }
  close();
  return found;
}
