import { SIGN, type Stretch, tally, unlikelyStretches } from './stretches.ts';
import { at, CODE, type Trace } from './trace.ts';

/** A span of time, in epoch milliseconds. */
export interface Period {
  readonly startMs: number;
  readonly endMs: number;
}

/** A stretch in which a dependency failed, or answered far slower than usual. */
export interface Incident extends Period {
  /**
   * How its end is known. `seen`: a success followed. `hidden`: a breaker was refusing calls, so it lasted at least
   * until `endMs`. `unknown`: the log stops or falls silent first, or began during it.
   */
  readonly recovery: 'seen' | 'hidden' | 'unknown';
  /** The share of its calls that failed or were far too slow. */
  readonly severity: number;
}

/** Trouble that is over before the shortest advisable cooldown is a blip. */
export const BLIP_MS = 5000;

/** Whether some trouble was too short for an open breaker to help. */
export function isBlip({ startMs, endMs }: Period): boolean {
  return endMs - startMs < BLIP_MS;
}

/** Less than this is a burst, and counts among the background failures. */
const MIN_BAD_CALLS = 5;
const MIN_LENGTH_MS = 1000;
/** Stretches closer than this are one incident. */
const MERGE_GAP_MS = 2000;
const MIN_SILENCE_MS = 60_000;

/** Slow answers beyond this share of a log are how the dependency is, and a timeout that cut them would be an outage. */
const MAX_SLOW_SHARE = 0.2;

/** The duration past which an answer is no longer a slow one of the same kind. */
export function farSlowerMs(usualMs: number): number {
  return Math.max(10 * usualMs, usualMs + 1000);
}

/** Finds a trace's incidents. The background failure rate is only known once they are left out, so the two are worked out in turn. */
export function findIncidents(
  trace: Trace,
  medianMs: number,
  callsPerSecond: number,
): { incidents: Incident[]; bursts: Period[] } {
  const signs = signsOf(trace, medianMs);
  const isLongEnough = ({ first, last }: Stretch): boolean =>
    at(trace.startMs, last) - at(trace.startMs, first) >= MIN_LENGTH_MS &&
    tally(signs, first, last + 1).bad >= MIN_BAD_CALLS;

  let unlikely: Stretch[] = [];
  let stretches: Stretch[] = [];
  for (let round = 0, background = -1; round < 6; round++) {
    const estimate = backgroundShare(signs, stretches);
    if (Math.abs(estimate - background) < 0.002) break;
    background = estimate;
    unlikely = merged(trace, unlikelyStretches(signs, background));
    stretches = unlikely.filter(isLongEnough);
  }

  const silenceMs = Math.max(MIN_SILENCE_MS, 20_000 / callsPerSecond);
  const incidents = stretches.map((stretch) => {
    const { bad, all } = tally(signs, stretch.first, stretch.last + 1);
    return { ...extentOf(trace, signs, stretch, silenceMs), severity: bad / all };
  });
  const bursts = unlikely
    .filter((stretch) => !isLongEnough(stretch))
    .map(({ first, last }) => ({ startMs: at(trace.startMs, first), endMs: at(trace.startMs, last) }));
  return { incidents, bursts };
}

function signsOf({ outcome, durationMs, length }: Trace, medianMs: number): Int8Array {
  let slowMs = farSlowerMs(medianMs);
  let slow = 0;
  for (let index = 0; index < length; index++)
    if (outcome[index] === CODE.success && at(durationMs, index) > slowMs) slow++;
  if (slow > length * MAX_SLOW_SHARE) slowMs = Number.POSITIVE_INFINITY;
  const outwaitedMs = Math.max(5 * medianMs, medianMs + 100);

  const signs = new Int8Array(length);
  let latest: number = SIGN.good;
  for (let index = 0; index < length; index++) {
    const code = outcome[index];
    const ms = at(durationMs, index);
    // A 4xx or a cancel says nothing, unless it came so late that the caller was waiting on a hang, as with a proxy's 499.
    if (code === CODE.failure || ms > slowMs || (code === CODE.cancelled && ms > outwaitedMs)) latest = SIGN.bad;
    else if (code === CODE.success) latest = SIGN.good;
    // A quick breaker leaves only a few failures to see, and the refusals that follow them are the rest of the evidence.
    else if (code !== CODE.refused || latest === SIGN.good) continue;
    signs[index] = latest;
  }
  return signs;
}

function backgroundShare(signs: Int8Array, stretches: readonly Stretch[]): number {
  let { bad, all } = tally(signs, 0, signs.length);
  for (const { first, last } of stretches) {
    const inside = tally(signs, first, last + 1);
    bad -= inside.bad;
    all -= inside.all;
  }
  return Math.min(0.5, Math.max(0.005, bad / Math.max(1, all)));
}

function merged({ startMs }: Trace, stretches: readonly Stretch[]): Stretch[] {
  const result: Stretch[] = [];
  for (const stretch of stretches) {
    const previous = result.at(-1);
    if (previous !== undefined && at(startMs, stretch.first) - at(startMs, previous.last) < MERGE_GAP_MS) {
      previous.last = Math.max(previous.last, stretch.last);
    } else result.push(stretch);
  }
  return result;
}

function extentOf(
  trace: Trace,
  signs: Int8Array,
  { first, last }: Stretch,
  silenceMs: number,
): Omit<Incident, 'severity'> {
  let lastSent = last;
  while (lastSent > first && (trace.outcome[lastSent] === CODE.refused || signs[lastSent] !== SIGN.bad)) lastSent--;
  const startMs = at(trace.startMs, first);
  const lastFailureMs = at(trace.startMs, lastSent) + at(trace.durationMs, lastSent);
  const next = signs.indexOf(SIGN.good, last);
  const successMs = next === -1 ? Number.POSITIVE_INFINITY : at(trace.startMs, next);
  const endMs = Math.min(lastFailureMs, successMs);
  // Refusals that end as the last failure does came from a full bulkhead, and hide nothing.
  if (at(trace.startMs, last) > lastFailureMs) return { startMs, endMs, recovery: 'hidden' };

  const times = trace.startMs.subarray(first, next + 1);
  const fellSilent = times.some((ms, index) => index > 0 && ms - at(times, index - 1) > silenceMs);
  if (next === -1 || fellSilent) return { startMs, endMs, recovery: 'unknown' };
  return { startMs, endMs: successMs, recovery: signs.lastIndexOf(SIGN.good, first) === -1 ? 'unknown' : 'seen' };
}
