/** What one call says of its dependency's health. */
export const HEALTH = { bad: 1, good: -1, unknown: 0 } as const;

const MANY_BURSTS = 4;

/** A run of calls, by the indexes of its first and last bad one. */
export interface Segment {
  first: number;
  last: number;
}

/** The log-likelihood ratio that a bad and a good call each add, and the sum that chance is unlikely to reach. */
interface CusumTest {
  readonly forBad: number;
  readonly forGood: number;
  readonly threshold: number;
}

/**
 * The stretches whose calls are far likelier to come from a raised failure rate than from the background one. A test for
 * a hard outage finds sharp edges but breaks a partial one into pieces, so a test for a mild rise is run beside it.
 * Chance has had `among` calls in which to make one.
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

  // A mild stretch stands if its calls outside the hard ones are evidence by themselves, or if it is many short bursts.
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

/** How many of the calls from one index up to another are bad, and how many say anything. */
export function countBad(labels: Int8Array, from: number, to: number): { bad: number; all: number } {
  let bad = 0;
  let all = 0;
  for (let index = from; index < to; index++) {
    if (labels[index] !== HEALTH.unknown) all++;
    if (labels[index] === HEALTH.bad) bad++;
  }
  return { bad, all };
}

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
