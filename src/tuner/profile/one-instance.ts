import type { Estimate } from '../base/estimate.ts';
import { showCount } from '../base/format.ts';
import { randomGapMs, seededRandom } from '../base/random.ts';
import { at, detailAt, factsOf, indexAt, isGood, NO_OPERATION, pick, type Trace, TraceBuilder } from '../base/trace.ts';
import { incidentMask } from '../incidents/incidents.ts';
import { LogError } from '../logs/log-format.ts';
import { estimatedLatencyMs } from './estimated-latency.ts';
import { instanceProfile } from './instance-profile.ts';
import { type Profile, profile as profileOf } from './profile.ts';

/** How a log differs from the calls of one instance, which is all that a breaker sees. */
export interface LogCoverage {
  /** How many instances' calls are merged in it. A trace that tells its calls' instances needs no such count. */
  readonly instances?: number | undefined;
  /** The share of calls that it holds, from above 0 to 1. */
  readonly sampleRate?: number | undefined;
}

const MAX_CALLS = 20_000_000;
/** When upsampling, the call rate is taken as constant over this many logged calls. */
const BLOCK = 20;
const BURSTY = { share: 0.4, maxRate: 500 };

/** A log as single instances saw it. */
export interface InstanceView {
  /** The calls of one instance or, if it has an `instance` column, of them all, each to be replayed apart. */
  readonly trace: Trace;
  readonly profile: Profile;
  /** How many instances ran at once. */
  readonly instances: number;
}

/**
 * Gives a log as one instance's breaker sees it. Where the log names its instances, the profile has the quiet rate of
 * the quietest and the concurrency of the busiest. Otherwise the calls are resampled to an even share. Counts, latency
 * and incidents stay those of the whole log, which has the most evidence for them.
 */
export function oneInstance(logged: Trace, coverage: LogCoverage = {}): InstanceView {
  const view = viewOf(logged, coverage);
  const { estimate, instance } = logged;
  if (estimate === undefined) return view;
  const share = 1 / ((coverage.sampleRate ?? 1) * (instance ? 1 : (coverage.instances ?? 1)));
  return {
    ...view,
    instances: logged.instances ?? view.instances,
    profile: withEstimate(view.profile, estimate, share),
  };
}

/** Puts in the figures that metrics give for their whole period. One instance has `share` of each series' calls. */
function withEstimate(profile: Profile, estimate: Estimate, share: number): Profile {
  const { totals, callsPerSecond: counted, durations } = estimate;
  const own = (rate: number): number => Number((rate * share).toPrecision(3));
  const callsPerSecond = counted && {
    quiet: own(counted.quiet),
    typical: own(counted.typical),
    peak: Math.max(own(counted.peak), profile.callsPerSecond.peak),
  };
  const unknown = { p50: Number.NaN, p99: Number.NaN, p999: Number.NaN, max: Number.NaN };
  const healthy = {
    ...profile.healthy,
    ...(durations === 'none' && { latencyMs: unknown }),
    possibleConcurrency: Math.ceil(estimate.possibleConcurrency * Math.max(1, share)),
  };
  return {
    ...profile,
    ...totals,
    ...(callsPerSecond && { callsPerSecond }),
    latencyMs: estimatedLatencyMs([estimate]),
    healthy,
  };
}

function viewOf(logged: Trace, { instances = 1, sampleRate = 1 }: LogCoverage): InstanceView {
  const whole = profileOf(logged);
  const trace = resampled(logged, whole, 1 / (sampleRate * (logged.instance ? 1 : instances)));
  if (trace.instance !== undefined) {
    const { callsPerSecond, keys, peakConcurrency, busiestSecond } = instanceProfile(
      trace,
      trace.instance,
      whole.incidents,
    );
    const hidden = whole.healthy.possibleConcurrency;
    const possibleConcurrency =
      trace === logged ? hidden && Math.min(hidden, busiestSecond) : hiddenBySampling(logged, whole, sampleRate);
    const healthy = { ...whole.healthy, peakConcurrency, possibleConcurrency };
    return { trace, profile: { ...whole, callsPerSecond, keys, healthy }, instances: trace.instances ?? instances };
  }
  if (trace === logged) return { trace, profile: whole, instances };
  const { callsPerSecond, keys, healthy } = profileOf(trace);
  const possibleConcurrency = hiddenBySampling(logged, whole, sampleRate);
  const concurrency = { peakConcurrency: healthy.peakConcurrency, possibleConcurrency };
  return {
    trace,
    profile: { ...whole, callsPerSecond, keys, healthy: { ...whole.healthy, ...concurrency } },
    instances,
  };
}

function resampled(logged: Trace, whole: Profile, scale: number): Trace {
  if (Math.abs(scale - 1) < 1e-9) return logged;
  if (logged.length * scale > Math.max(MAX_CALLS, logged.length)) {
    const calls = `this log stands for over ${showCount(MAX_CALLS)} calls of one instance`;
    throw new LogError(`at that --sample-rate, ${calls}; give a shorter period, or --instances if it is a fleet's`);
  }
  const calls = scale < 1 ? downsampled(logged, scale) : upsampled(logged, whole, scale);
  return { ...calls, ...factsOf(logged), usage: logged.usage };
}

/**
 * A burst of calls may be one request's fan-out, all in one instance. Downsampling would break it up, and upsampling
 * wouldn't restore it, so the possible concurrency allows for the whole burst.
 */
function hiddenBySampling(logged: Trace, whole: Profile, sampleRate: number): number | undefined {
  const { peakConcurrency, possibleConcurrency } = whole.healthy;
  return isBursty(logged, whole) ? Math.ceil(peakConcurrency / sampleRate) : possibleConcurrency;
}

/**
 * Whether arrivals come in bursts. With Poisson arrivals, about one gap in ten is under a tenth of the mean gap; bursty
 * traffic has far more. Above `maxRate`, times in whole milliseconds are too coarse to tell.
 */
function isBursty({ startMs, length }: Trace, { callsPerSecond }: Profile): boolean {
  const nearMs = 100 / callsPerSecond.typical;
  let near = 0;
  for (let index = 1; index < length; index++) if (at(startMs, index) - at(startMs, index - 1) < nearMs) near++;
  return callsPerSecond.typical <= BURSTY.maxRate && near > length * BURSTY.share;
}

/**
 * Keeps a random share of the calls. Keeping every nth call would smooth away the bursts that one instance can get.
 * Each operation's slowest good call is kept too: any instance may make the next, and the timeouts must not cut it.
 */
function downsampled(logged: Trace, share: number): Trace {
  const random = seededRandom(4);
  const kept: number[] = [];
  const slowest = slowestGoodCalls(logged);
  for (let index = 0; index < logged.length; index++) {
    if (index === 0 || random() < share || slowest.has(index)) kept.push(index);
  }
  return pick(logged, Uint32Array.from(kept));
}

function slowestGoodCalls({ length, durationMs, outcome, operation }: Trace): Set<number | undefined> {
  const byOperation: number[] = [];
  for (let index = 0; index < length; index++) {
    if (!isGood(outcome[index])) continue;
    const number = operation?.[index] ?? NO_OPERATION;
    const before = byOperation[number];
    if (before === undefined || at(durationMs, index) > at(durationMs, before)) byOperation[number] = index;
  }
  return new Set(byOperation);
}

/**
 * Adds calls at Poisson times until there are `scale` times as many. Each copies a random call of the same incident, or
 * a random call outside incidents. Copying a neighbour would turn each stray failure into a burst.
 */
function upsampled(logged: Trace, { incidents }: Profile, scale: number): Trace {
  const { startMs, durationMs, outcome, key, operation, instance, length } = logged;
  const random = seededRandom(4);
  const inIncident = incidentMask(logged, incidents);
  const ordinary = Uint32Array.from(inIncident.keys()).filter((index) => !inIncident[index]);
  const parts = incidents.map((each) => ({
    ...each,
    from: indexAt(logged, each.startMs),
    to: indexAt(logged, each.endMs),
  }));
  const builder = new TraceBuilder();
  const add = (nowMs: number, model: number, keyModel = model, instanceModel = keyModel): void => {
    builder.add(nowMs, at(durationMs, model), at(outcome, model), key?.[keyModel], detailAt(logged, model));
    builder.label(operation?.[model], instance?.[instanceModel]);
  };
  const anyOrdinary = (): number | undefined => ordinary[Math.floor(random() * ordinary.length)];

  let part = 0;
  let next = 0;
  for (let from = 0; from < length - 1; from += BLOCK) {
    const to = Math.min(from + BLOCK, length - 1);
    const addedPerSecond = ((to - from) * (scale - 1) * 1000) / (at(startMs, to) - at(startMs, from));
    const gapMs = (): number => randomGapMs(random, addedPerSecond);
    for (let nowMs = at(startMs, from) + gapMs(); nowMs < at(startMs, to); nowMs += gapMs()) {
      for (; at(startMs, next) <= nowMs; next++) add(at(startMs, next), next);
      if (key !== undefined) {
        // With keys, the time alone doesn't tell whether a call is in an incident. Take both the key and that answer
        // from a nearby call.
        const near = from + Math.floor(random() * (to - from));
        add(nowMs, inIncident[near] ? near : (anyOrdinary() ?? near), near);
        continue;
      }
      while ((parts[part]?.endMs ?? Number.POSITIVE_INFINITY) <= nowMs) part++;
      const during = parts[part];
      const model =
        during !== undefined && during.startMs <= nowMs
          ? during.from + Math.floor(random() * (during.to - during.from))
          : (anyOrdinary() ?? from);
      // Only a nearby call's instance is sure to have been running at this time.
      add(nowMs, model, model, instance && from + Math.floor(random() * (to - from)));
    }
  }
  for (; next < length; next++) add(at(startMs, next), next);
  return builder.build();
}
