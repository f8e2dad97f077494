import type { Counted } from '../base/estimate.ts';
import { quantile } from '../base/quantile.ts';
import { at, CODE, indexAt, isGood, isRefused, type Trace } from '../base/trace.ts';
import type { Period } from '../incidents/incidents.ts';
import { type ReplayResult, replay } from './replay.ts';
import type { Replayable } from './replayable.ts';

// Aggregates a log for the report's charts. The result's size doesn't depend on the number of calls.

/** Traffic in equal steps of whole seconds. A step with no call has no latency. */
export interface Timeline {
  readonly startMs: number;
  /** The end of the second that has the last call. The last step ends here, and so may overlap the one before. */
  readonly endMs: number;
  readonly stepMs: number;
  readonly calls: readonly number[];
  readonly failures: readonly number[];
  readonly p50Ms: readonly (number | null)[];
  readonly p99Ms: readonly (number | null)[];
  /** 1 for a step whose calls metrics have counted, but which were not rebuilt. Such a step has no latency either. */
  readonly notRebuilt: readonly number[];
}

/** Calls by duration, in logarithmic bins. `fromMs` has each bin's lower bound. */
export interface Histogram {
  readonly fromMs: readonly number[];
  readonly good: readonly number[];
  readonly failed: readonly number[];
}

const MAX_STEPS = 500;
/** With fewer calls to a step, a chart shows only noise. */
const CALLS_PER_STEP = 5;
const BINS_PER_DECADE = 16;
const SHORTEST_MS = 0.1;

/** The calls, failures and latency of each step. Of metrics that were rebuilt in part, the traffic is that of their counts. */
export function timeline(trace: Trace): Timeline {
  const { counted, totals } = trace.estimate ?? {};
  const period = counted && totals;
  const startMs = period?.startMs ?? at(trace.startMs, 0);
  const lastMs = period ? period.endMs - 1 : at(trace.startMs, trace.length - 1);
  const seconds = Math.floor((lastMs - startMs) / 1000) + 1;
  const mostSteps = Math.min(MAX_STEPS, Math.max(10, Math.floor(trace.length / CALLS_PER_STEP)));
  // A step with part of a second would show a rate that no second had, above all where a log's times are whole seconds.
  const stepSeconds = Math.ceil(seconds / mostSteps);
  const [stepMs, endMs] = [stepSeconds * 1000, startMs + seconds * 1000];
  const steps = Array.from({ length: Math.ceil(seconds / stepSeconds) }, (_, step) => {
    const fromMs = Math.min(startMs + step * stepMs, endMs - stepMs);
    const [from, to] = [indexAt(trace, fromMs), indexAt(trace, fromMs + stepMs)];
    const sent = new Float64Array(to - from);
    let [length, failures] = [0, 0];
    for (let index = from; index < to; index++) {
      if (!isRefused(trace.outcome[index])) sent[length++] = at(trace.durationMs, index);
      if (trace.outcome[index] === CODE.failure) failures++;
    }
    const sorted = sent.subarray(0, length).sort();
    const traffic = counted ? countedWithin(counted, fromMs, fromMs + stepMs) : { calls: to - from, failures };
    // The slowest calls are rebuilt wherever they were, and one of those doesn't stand for its step.
    const isUnknown = to - from < Math.min(CALLS_PER_STEP, traffic.calls / 2);
    const latency = (share: number): number | null =>
      length === 0 || isUnknown ? null : Number(Math.max(SHORTEST_MS, quantile(sorted, share)).toPrecision(3));
    return { ...traffic, notRebuilt: Number(isUnknown), p50Ms: latency(0.5), p99Ms: latency(0.99) };
  });
  const column = <Key extends keyof (typeof steps)[number]>(key: Key): (typeof steps)[number][Key][] =>
    steps.map((step) => step[key]);
  return {
    startMs,
    endMs,
    stepMs,
    calls: column('calls'),
    failures: column('failures'),
    p50Ms: column('p50Ms'),
    p99Ms: column('p99Ms'),
    notRebuilt: column('notRebuilt'),
  };
}

/** The calls and failures between two times, with each count spread evenly over its span. */
function countedWithin(counted: readonly Counted[], fromMs: number, toMs: number): { calls: number; failures: number } {
  const sum = { calls: 0, failures: 0 };
  for (const each of counted) {
    const overlapMs = Math.min(toMs, each.toMs) - Math.max(fromMs, each.fromMs);
    if (overlapMs <= 0) continue;
    const share = overlapMs / (each.toMs - each.fromMs);
    sum.calls += each.calls * share;
    sum.failures += each.failures * share;
  }
  return sum;
}

/** A replay's result, and the periods in which any of its breakers would not have been closed. */
export function replayWithPeriods(trace: Trace, settings: Replayable): { result: ReplayResult; open: Period[] } {
  const open: { startMs: number; endMs: number }[] = [];
  const tripped = new Set<string>();
  const result = replay(trace, settings, {
    transitioned: (to, nowMs, _key, breaker) => {
      if (to === 'closed') tripped.delete(breaker);
      else tripped.add(breaker);
      const latest = open.at(-1);
      if (latest?.endMs === Number.POSITIVE_INFINITY) latest.endMs = tripped.size === 0 ? nowMs : latest.endMs;
      else if (tripped.size > 0) open.push({ startMs: nowMs, endMs: Number.POSITIVE_INFINITY });
    },
  });
  return { result, open };
}

/** The share of each step of a timeline that lies in some periods, rounded up so that none vanishes. */
export function sharesOf({ startMs, stepMs, calls }: Timeline, periods: readonly Period[]): number[] {
  const shares = calls.map(() => 0);
  for (const period of periods) {
    const from = Math.max(0, (period.startMs - startMs) / stepMs);
    const to = Math.min(shares.length, (period.endMs - startMs) / stepMs);
    for (let step = Math.floor(from); step < to; step++) {
      shares[step] = at(shares, step) + Math.min(to, step + 1) - Math.max(from, step);
    }
  }
  return shares.map((share) => Math.min(1, Math.ceil(share * 100) / 100));
}

/** The latency histogram, with a range that also covers the durations in `alsoMs`. */
export function histogram({ durationMs, outcome, length }: Trace, alsoMs: readonly number[]): Histogram {
  const binOf = (ms: number): number =>
    Math.floor(Math.log10(Math.max(SHORTEST_MS, ms) / SHORTEST_MS) * BINS_PER_DECADE);
  const good: number[] = [];
  const failed: number[] = [];
  for (let index = 0; index < length; index++) {
    const counts = isGood(outcome[index]) ? good : outcome[index] === CODE.failure ? failed : undefined;
    const bin = binOf(at(durationMs, index));
    if (counts !== undefined) counts[bin] = (counts[bin] ?? 0) + 1;
  }
  const used = [...Object.keys(good), ...Object.keys(failed)].map(Number).concat(alsoMs.map(binOf));
  const first = Math.min(...used) - 1;
  const bins = Array.from({ length: Math.max(...used) + 4 - first }, (_, index) => first + index);
  return {
    fromMs: bins.map((bin) => Number((SHORTEST_MS * 10 ** (bin / BINS_PER_DECADE)).toPrecision(3))),
    good: bins.map((bin) => good[bin] ?? 0),
    failed: bins.map((bin) => failed[bin] ?? 0),
  };
}
