import { at, CODE, indexAt, REFUSED_BY_POLICY, type Trace } from '../base/trace.ts';
import { countBad, HEALTH, raisedFailureSegments, type Segment } from './change-points.ts';
import { healthLabels } from './health-labels.ts';

/** A span of time, in epoch milliseconds. */
export interface Period {
  readonly startMs: number;
  readonly endMs: number;
}

/** A period in which a dependency failed, or answered far slower than usual. */
export interface Incident extends Period {
  /**
   * Whether the log shows the recovery. `seen`: a success followed. `hidden`: a breaker was refusing calls, so the
   * incident lasted at least until `endMs`. `unknown`: the log ends or has a gap before the recovery, or began during
   * the incident, or a ramp-up, the rate limit or `force` was refusing calls.
   */
  readonly recovery: 'seen' | 'hidden' | 'unknown';
  /** The share of its calls that failed or were far too slow. */
  readonly severity: number;
  /** Whether nearly all of its bad calls were slow answers, and not failures. */
  readonly onlySlow: boolean;
  /** Set if it is part of a rate limit or an overload, and so depends on how much was sent. */
  readonly strained?: boolean | undefined;
  /** The key number, if the incident was found among one key's calls. */
  readonly key?: number | undefined;
  /** In a trace with keys, the simultaneous incidents of single keys that were merged into this one. */
  readonly parts?: readonly Incident[] | undefined;
}

/** An incident shorter than this is a blip: it is over before the shortest advisable cooldown would end. */
export const BLIP_MS = 5000;

/** Whether an incident or a burst was too short for an open breaker to help. */
export function isBlip({ startMs, endMs }: Period): boolean {
  return endMs - startMs < BLIP_MS;
}

/** A flag for each call: 1 if it started during an incident of its own key, or one that affected all keys. */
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

/** A segment with fewer bad calls, or a shorter one, is a burst. Its failures count as background failures. */
const MIN_BAD_CALLS = 5;
const MIN_LENGTH_MS = 1000;
/** Segments closer than this are merged into one incident. */
const MERGE_GAP_MS = 2000;
const MIN_SILENCE_MS = 60_000;
/** A gap with no calls splits an incident only if it is this long: one outage may span several runs of a batch job. */
const MIN_SPLIT_MS = 1_800_000;

/** A slow period in which this share of calls also fail is an overload. It is an incident even if it fills the log. */
const OVERLOAD_FAILING = 0.2;
const ONLY_SLOW_FAILING = 0.1;

/** A trace's incidents, and its bursts: runs of failures too short to be incidents. */
export interface IncidentsAndBursts {
  readonly incidents: Incident[];
  readonly bursts: Period[];
}

/**
 * Finds the incidents and bursts in a trace, ignoring its keys. If the trace is part of a larger log, `totalCalls` is
 * that log's size.
 */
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

/**
 * Finds the lasting and the brief segments. Detection needs the background failure rate, and that rate must leave
 * incidents out, so the two are iterated until the rate settles.
 */
function segmentsIn(trace: Trace, labels: Int8Array, totalCalls: number): { lasting: Segment[]; brief: Segment[] } {
  // Measure a segment up to the next call, so that a whole batch that fails in an instant counts as an incident.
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

/**
 * Splits a segment where a ramp-up or `force` refused every call for longer than a blip. Otherwise a few failures on
 * each side would make all the time between look like one outage.
 */
function splitAtForcedRefusals({ startMs, outcome }: Trace, labels: Int8Array, whole: Segment): Segment[] {
  if (!outcome.subarray(whole.first, whole.last).includes(REFUSED_BY_POLICY)) return [whole];
  let part: Segment = { first: whole.first, last: whole.first };
  const parts = [part];
  for (let index = whole.first + 1, sentMs = at(startMs, whole.first), held = false; index <= whole.last; index++) {
    if (outcome[index] === REFUSED_BY_POLICY) held ||= at(startMs, index) - sentMs > BLIP_MS;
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

/** Splits a segment at each gap of over `silenceMs` with no calls, since the dependency's health then is unknown. */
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

/** Probes show when an incident ended if the last gap between them is under this share of its length. */
const CLOSE_PROBE_SHARE = 0.25;

/** When a segment's incident started and ended, and whether the log shows its recovery. */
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
  // Refusals after the last failure had ended came from an open breaker, which hides the recovery. Refusals before that
  // may be a full bulkhead's, which hides nothing.
  if (at(trace.startMs, last) > lastFailureMs) {
    // A self-tuning breaker probes long before the cooldown that it records, and often closely enough to show the end.
    const closeMs = Math.min((lastFailureMs - startMs) * CLOSE_PROBE_SHARE, (trace.cooldownMs ?? 0) / 2);
    const wasProbedClosely = closeMs > 0 && successMs - lastFailureMs < closeMs;
    return wasProbedClosely ? { startMs, endMs: successMs, recovery: 'seen' } : { startMs, endMs, recovery: 'hidden' };
  }

  const times = trace.startMs.subarray(first, next + 1);
  const fellSilent = times.some((ms, index) => index > 0 && ms - at(times, index - 1) > silenceMs);
  const endsInAGap = successMs - lastFailureMs > Math.max(BLIP_MS, lastFailureMs - startMs);
  const touchesPolicyRefusals = trace.outcome.subarray(Math.max(0, first - 1), next + 1).includes(REFUSED_BY_POLICY);
  if (fellSilent || endsInAGap || touchesPolicyRefusals) return { startMs, endMs, recovery: 'unknown' };
  const beganUnseen =
    labels.lastIndexOf(HEALTH.good, first) === -1 || startMs - at(trace.startMs, first - 1) > silenceMs;
  return { startMs, endMs: successMs, recovery: beganUnseen ? 'unknown' : 'seen' };
}
