import { at, CODE, indexAt, REFUSED_BY_RAMP_OR_FORCE, type Trace } from '../base/trace.ts';
import { countBad, HEALTH, raisedFailureSegments, type Segment } from './change-points.ts';
import { healthLabels } from './health-labels.ts';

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
export interface IncidentsAndBursts {
  readonly incidents: Incident[];
  readonly bursts: Period[];
}

/** Finds the troubles in a trace, whatever its keys. It may be one part of a log of `among` calls. */
export function findIncidents(
  trace: Trace,
  callsPerSecond: number,
  totalCalls: number = trace.length,
): IncidentsAndBursts {
  const { labels, strict } = healthLabels(trace);
  if (strict !== undefined) {
    for (const { first, last } of segmentsIn(trace, strict, totalCalls).lasting) {
      if (failuresIn(trace, { first, last }) >= (last + 1 - first) * OVERLOAD_FAILING)
        labels.set(strict.subarray(first, last + 1), first);
    }
  }

  const { lasting, brief } = segmentsIn(trace, labels, totalCalls);
  const silenceMs = Math.max(MIN_SILENCE_MS, 20_000 / callsPerSecond);
  const incidents = lasting
    .flatMap((whole) => splitAtSilences(trace, labels, whole, Math.max(silenceMs, MIN_SPLIT_MS)))
    .map((segment) => {
      const { bad, all } = countBad(labels, segment.first, segment.last + 1);
      const extent = extentOf(trace, labels, segment, silenceMs);
      const onlySlow = extent.recovery !== 'hidden' && failuresIn(trace, segment) < bad * ONLY_SLOW_FAILING;
      return { ...extent, severity: bad / all, onlySlow };
    });
  const bursts = brief.map(({ first, last }) => ({
    startMs: at(trace.startMs, first),
    endMs: at(trace.startMs, last),
  }));
  return { incidents, bursts };
}

/** The background failure rate is only known once incidents are left out, so the two are worked out in turn. */
function segmentsIn(trace: Trace, labels: Int8Array, totalCalls: number): { lasting: Segment[]; brief: Segment[] } {
  // It lasts until the next call, so that a whole batch that fails in a moment is no mere burst.
  const isLongEnough = ({ first, last }: Segment): boolean =>
    at(trace.startMs, Math.min(last + 1, trace.length - 1)) - at(trace.startMs, first) >= MIN_LENGTH_MS &&
    countBad(labels, first, last + 1).bad >= MIN_BAD_CALLS;

  let unlikely: Segment[] = [];
  let lasting: Segment[] = [];
  for (let round = 0, background = -1; round < 6; round++) {
    const estimate = backgroundShare(labels, lasting);
    if (Math.abs(estimate - background) < 0.002) break;
    background = estimate;
    unlikely = merged(trace, raisedFailureSegments(labels, background, totalCalls)).flatMap((each) =>
      splitAtForcedRefusals(trace, labels, each),
    );
    lasting = unlikely.filter(isLongEnough);
  }
  return { lasting, brief: unlikely.filter((segment) => !isLongEnough(segment)) };
}

function backgroundShare(labels: Int8Array, segments: readonly Segment[]): number {
  let { bad, all } = countBad(labels, 0, labels.length);
  for (const { first, last } of segments) {
    const inside = countBad(labels, first, last + 1);
    bad -= inside.bad;
    all -= inside.all;
  }
  return Math.min(0.5, Math.max(0.005, bad / Math.max(1, all)));
}

function merged({ startMs }: Trace, segments: readonly Segment[]): Segment[] {
  const result: Segment[] = [];
  for (const segment of segments) {
    const previous = result.at(-1);
    if (previous !== undefined && at(startMs, segment.first) - at(startMs, previous.last) < MERGE_GAP_MS) {
      previous.last = Math.max(previous.last, segment.last);
    } else result.push(segment);
  }
  return result;
}

function failuresIn({ outcome }: Trace, { first, last }: Segment): number {
  let failures = 0;
  for (let index = first; index <= last; index++) if (outcome[index] === CODE.failure) failures++;
  return failures;
}

/** A few failures on each side of a breaker that was held open don't make an outage of all the time between. */
function splitAtForcedRefusals({ startMs, outcome }: Trace, labels: Int8Array, whole: Segment): Segment[] {
  if (!outcome.subarray(whole.first, whole.last).includes(REFUSED_BY_RAMP_OR_FORCE)) return [whole];
  let part: Segment = { first: whole.first, last: whole.first };
  const parts = [part];
  for (let index = whole.first + 1, sentMs = at(startMs, whole.first), held = false; index <= whole.last; index++) {
    if (outcome[index] === REFUSED_BY_RAMP_OR_FORCE) held ||= at(startMs, index) - sentMs > BLIP_MS;
    else sentMs = at(startMs, index);
    if (labels[index] !== HEALTH.bad) continue;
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
function splitAtSilences(
  { startMs }: Trace,
  labels: Int8Array,
  { first, last }: Segment,
  silenceMs: number,
): Segment[] {
  const parts: Segment[] = [];
  let part: Segment | undefined;
  for (let index = first; index <= last; index++) {
    if (index > first && at(startMs, index) - at(startMs, index - 1) > silenceMs) part = undefined;
    if (labels[index] !== HEALTH.bad) continue;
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
  labels: Int8Array,
  { first, last }: Segment,
  silenceMs: number,
): Omit<Incident, 'severity' | 'onlySlow'> {
  let lastSent = last;
  while (lastSent > first && (trace.outcome[lastSent] === CODE.refused || labels[lastSent] !== HEALTH.bad)) lastSent--;
  const startMs = at(trace.startMs, first);
  const lastFailureMs = at(trace.startMs, lastSent) + at(trace.durationMs, lastSent);
  const next = labels.indexOf(HEALTH.good, last);
  const successMs = next === -1 ? Number.POSITIVE_INFINITY : at(trace.startMs, next);
  const endMs = Math.min(lastFailureMs, successMs);
  // Refusals that end as the last failure does came from a full bulkhead, and hide nothing.
  if (at(trace.startMs, last) > lastFailureMs) return { startMs, endMs, recovery: 'hidden' };

  const times = trace.startMs.subarray(first, next + 1);
  const fellSilent = times.some((ms, index) => index > 0 && ms - at(times, index - 1) > silenceMs);
  const endsInAGap = successMs - lastFailureMs > Math.max(BLIP_MS, lastFailureMs - startMs);
  const touchesRampOrForce = trace.outcome
    .subarray(Math.max(0, first - 1), next + 1)
    .includes(REFUSED_BY_RAMP_OR_FORCE);
  if (fellSilent || endsInAGap || touchesRampOrForce) return { startMs, endMs, recovery: 'unknown' };
  const beganUnseen =
    labels.lastIndexOf(HEALTH.good, first) === -1 || startMs - at(trace.startMs, first - 1) > silenceMs;
  return { startMs, endMs: successMs, recovery: beganUnseen ? 'unknown' : 'seen' };
}
