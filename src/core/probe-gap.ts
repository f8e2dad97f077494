/** How many past outages are remembered. */
export const REMEMBERED_OUTAGES = 8;

/** The least spread that outages' lengths are taken to have, as the standard deviation of their logarithms. */
const LEAST_SPREAD = 0.03;
/** The spread that is assumed before there are outages to measure it by. It counts as half of one outage. */
const ASSUMED_SPREAD = 0.25;
/** The past is only a guide, so it can make a gap at most this many times as long. */
const LONGEST_STRETCH = 4;
const STEPS = 64;

/**
 * The gap before the next probe of an outage that is `ageMs` old, with `callsPerMs` offered. A probe costs one doomed
 * call, so it is due when waiting any longer is expected to lose one good call.
 *
 * With nothing known, an outage is expected to go on for a time in proportion to its age, and the best gap is
 * 2√(age / rate). Past outages shorten the gap around their usual length, and lengthen it before that.
 */
export function probeGapMs(ageMs: number, callsPerMs: number, pastMs: readonly number[]): number {
  const plainMs = 2 * Math.sqrt(ageMs / callsPerMs);
  if (pastMs.length === 0) return plainMs;

  const lasts = survival(pastMs, Math.min(ageMs, 10 / callsPerMs));
  const lastedSoFar = lasts(ageMs);
  const stepMs = (plainMs * LONGEST_STRETCH) / STEPS;
  let lost = 0;
  let steps = 0;
  while (lost < 1 && steps < STEPS) {
    const chanceOver = 1 - lasts(ageMs + (++steps - 0.5) * stepMs) / lastedSoFar;
    lost += chanceOver * callsPerMs * stepMs;
  }
  return steps * stepMs;
}

/**
 * Gives the chance that an outage lasts at least a given time. It mixes a log-logistic distribution that is fitted to
 * the past with a heavy Pareto tail from `shortestMs`, which takes over when an outage outlasts all the others.
 */
function survival(pastMs: readonly number[], shortestMs: number): (lengthMs: number) => number {
  const count = pastMs.length;
  const logs = pastMs.map(Math.log);
  const mean = logs.reduce((sum, log) => sum + log, 0) / count;
  const squares = logs.reduce((sum, log) => sum + (log - mean) ** 2, ASSUMED_SPREAD ** 2 / count ** 2);
  const spread = Math.max(LEAST_SPREAD, Math.sqrt(squares / Math.max(1, count - 1)));
  const steepness = Math.PI / (Math.sqrt(3) * spread);
  const trust = count / (count + 2);
  return (lengthMs) =>
    trust / (1 + Math.exp(steepness * (Math.log(lengthMs) - mean))) + (1 - trust) * Math.sqrt(shortestMs / lengthMs);
}
