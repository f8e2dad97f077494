import { at, CODE, indexAt, type Trace, WITHHELD } from '../base/trace.ts';
import { SIGN, type Stretch, tally, unlikelyStretches } from './change-points.ts';
import { signsOf } from './health-labels.ts';

/** A span of time, in epoch milliseconds. */
export interface Period {
  readonly startMs: number;
  readonly endMs: number;
}

/** A stretch in which a dependency failed, or answered far slower than usual. */
export interface Incident extends Period {
  /**
   * How its end is known. `seen`: a success followed. `hidden`: a breaker was refusing calls, so it lasted at least
   * until `endMs`. `unknown`: the log stops or falls silent first, or began during it, or calls were withheld.
   */
  readonly recovery: 'seen' | 'hidden' | 'unknown';
  /** The share of its calls that failed or were far too slow. */
  readonly severity: number;
  /** Whether nearly all of those were answered, only slowly. */
  readonly onlySlow: boolean;
  /** Set where it was found among one key's calls. */
  readonly key?: number | undefined;
  /** In a trace with keys, the incidents at about this time that it stands for, itself among them. */
  readonly parts?: readonly Incident[] | undefined;
}

/** Trouble that is over before the shortest advisable cooldown is a blip. */
export const BLIP_MS = 5000;

/** Whether some trouble was too short for an open breaker to help. */
export function isBlip({ startMs, endMs }: Period): boolean {
  return endMs - startMs < BLIP_MS;
}

/** 1 for each call that started during an incident of its own key, or of all. */
export function incidentMask(trace: Trace, incidents: readonly Incident[]): Uint8Array {
  const mask = new Uint8Array(trace.length);
  const ahead = new Map<number, Period[]>();
  for (const part of incidents.flatMap((each) => each.parts ?? [each]).sort((a, b) => b.startMs - a.startMs)) {
    if (part.key === undefined) mask.fill(1, indexAt(trace, part.startMs), indexAt(trace, part.endMs));
    else if (ahead.has(part.key)) ahead.get(part.key)?.push(part);
    else ahead.set(part.key, [part]);
  }
  trace.key?.forEach((key, index) => {
    const periods = ahead.get(key);
    if (periods === undefined) return;
    const nowMs = at(trace.startMs, index);
    while ((periods.at(-1)?.endMs ?? Number.POSITIVE_INFINITY) <= nowMs) periods.pop();
    if ((periods.at(-1)?.startMs ?? Number.POSITIVE_INFINITY) <= nowMs) mask[index] = 1;
  });
  return mask;
}

/** Less than this is a burst, and counts among the background failures. */
const MIN_BAD_CALLS = 5;
const MIN_LENGTH_MS = 1000;
/** Stretches closer than this are one incident. */
const MERGE_GAP_MS = 2000;
const MIN_SILENCE_MS = 60_000;
/** Longer than the wait between a job's batches, which one outage may well span. */
const MIN_SPLIT_MS = 1_800_000;

/** Slowness in which this share of calls also fail is an overload, however much of the log it fills. */
const OVERLOAD_FAILING = 0.2;
const ONLY_SLOW_FAILING = 0.1;

/** A trace's incidents, and the bursts that are too short to be any. */
export interface Troubles {
  readonly incidents: Incident[];
  readonly bursts: Period[];
}

/** Finds the troubles in a trace, whatever its keys. It may be one part of a log of `among` calls. */
export function findIncidents(trace: Trace, callsPerSecond: number, among: number = trace.length): Troubles {
  const { signs, strict } = signsOf(trace);
  if (strict !== undefined) {
    for (const { first, last } of stretchesIn(trace, strict, among).lasting) {
      if (failuresIn(trace, { first, last }) >= (last + 1 - first) * OVERLOAD_FAILING)
        signs.set(strict.subarray(first, last + 1), first);
    }
  }

  const { lasting, brief } = stretchesIn(trace, signs, among);
  const silenceMs = Math.max(MIN_SILENCE_MS, 20_000 / callsPerSecond);
  const incidents = lasting
    .flatMap((whole) => splitAtSilences(trace, signs, whole, Math.max(silenceMs, MIN_SPLIT_MS)))
    .map((stretch) => {
      const { bad, all } = tally(signs, stretch.first, stretch.last + 1);
      const extent = extentOf(trace, signs, stretch, silenceMs);
      const onlySlow = extent.recovery !== 'hidden' && failuresIn(trace, stretch) < bad * ONLY_SLOW_FAILING;
      return { ...extent, severity: bad / all, onlySlow };
    });
  const bursts = brief.map(({ first, last }) => ({
    startMs: at(trace.startMs, first),
    endMs: at(trace.startMs, last),
  }));
  return { incidents, bursts };
}

/** The background failure rate is only known once incidents are left out, so the two are worked out in turn. */
function stretchesIn(trace: Trace, signs: Int8Array, among: number): { lasting: Stretch[]; brief: Stretch[] } {
  // It lasts until the next call, so that a whole batch that fails in a moment is no mere burst.
  const isLongEnough = ({ first, last }: Stretch): boolean =>
    at(trace.startMs, Math.min(last + 1, trace.length - 1)) - at(trace.startMs, first) >= MIN_LENGTH_MS &&
    tally(signs, first, last + 1).bad >= MIN_BAD_CALLS;

  let unlikely: Stretch[] = [];
  let lasting: Stretch[] = [];
  for (let round = 0, background = -1; round < 6; round++) {
    const estimate = backgroundShare(signs, lasting);
    if (Math.abs(estimate - background) < 0.002) break;
    background = estimate;
    unlikely = merged(trace, unlikelyStretches(signs, background, among)).flatMap((each) =>
      splitAtHolds(trace, signs, each),
    );
    lasting = unlikely.filter(isLongEnough);
  }
  return { lasting, brief: unlikely.filter((stretch) => !isLongEnough(stretch)) };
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

function failuresIn({ outcome }: Trace, { first, last }: Stretch): number {
  let failures = 0;
  for (let index = first; index <= last; index++) if (outcome[index] === CODE.failure) failures++;
  return failures;
}

/** A few failures on each side of a breaker that was held open don't make an outage of all the time between. */
function splitAtHolds({ startMs, outcome }: Trace, signs: Int8Array, whole: Stretch): Stretch[] {
  if (!outcome.subarray(whole.first, whole.last).includes(WITHHELD)) return [whole];
  let part: Stretch = { first: whole.first, last: whole.first };
  const parts = [part];
  for (let index = whole.first + 1, sentMs = at(startMs, whole.first), held = false; index <= whole.last; index++) {
    if (outcome[index] === WITHHELD) held ||= at(startMs, index) - sentMs > BLIP_MS;
    else sentMs = at(startMs, index);
    if (signs[index] !== SIGN.bad) continue;
    if (held) {
      part = { first: index, last: index };
      parts.push(part);
    }
    part.last = index;
    held = false;
  }
  return parts;
}

/** Nothing is known of a long time with no calls, so no incident spans one. */
function splitAtSilences({ startMs }: Trace, signs: Int8Array, { first, last }: Stretch, silenceMs: number): Stretch[] {
  const parts: Stretch[] = [];
  let part: Stretch | undefined;
  for (let index = first; index <= last; index++) {
    if (index > first && at(startMs, index) - at(startMs, index - 1) > silenceMs) part = undefined;
    if (signs[index] !== SIGN.bad) continue;
    if (part === undefined) {
      part = { first: index, last: index };
      parts.push(part);
    }
    part.last = index;
  }
  return parts;
}

function extentOf(
  trace: Trace,
  signs: Int8Array,
  { first, last }: Stretch,
  silenceMs: number,
): Omit<Incident, 'severity' | 'onlySlow'> {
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
  const endsInAGap = successMs - lastFailureMs > Math.max(BLIP_MS, lastFailureMs - startMs);
  const wasWithheld = trace.outcome.subarray(Math.max(0, first - 1), next + 1).includes(WITHHELD);
  if (fellSilent || endsInAGap || wasWithheld) return { startMs, endMs, recovery: 'unknown' };
  const beganUnseen = signs.lastIndexOf(SIGN.good, first) === -1 || startMs - at(trace.startMs, first - 1) > silenceMs;
  return { startMs, endMs: successMs, recovery: beganUnseen ? 'unknown' : 'seen' };
}
