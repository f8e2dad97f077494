import { showCount } from '../base/format.ts';
import { randomGapMs, seededRandom } from '../base/random.ts';
import { at, indexAt, type Trace, TraceBuilder } from '../base/trace.ts';
import { incidentMask } from '../incidents/incidents.ts';
import { LogError } from '../logs/log-format.ts';
import { type Profile, profile as profileOf } from './profile.ts';

/** How a log differs from the calls of one instance, which is all that a breaker sees. */
export interface LogCoverage {
  /** How many instances' calls are merged in it. */
  readonly instances?: number | undefined;
  /** The share of calls that it holds, from above 0 to 1. */
  readonly sampleRate?: number | undefined;
}

const MAX_CALLS = 20_000_000;
/** When upsampling, the call rate is taken as constant over this many logged calls. */
const BLOCK = 20;
const BURSTY = { share: 0.4, maxRate: 500 };

/**
 * Resamples a log to the calls of one instance. The profile has that instance's rates and concurrency. Its counts,
 * latency and incidents stay those of the whole log, which has the most evidence for them.
 */
export function oneInstance(
  logged: Trace,
  { instances = 1, sampleRate = 1 }: LogCoverage = {},
): { trace: Trace; profile: Profile; instances: number } {
  const whole = profileOf(logged);
  const scale = 1 / (sampleRate * instances);
  if (Math.abs(scale - 1) < 1e-9) return { trace: logged, profile: whole, instances };
  if (logged.length * scale > Math.max(MAX_CALLS, logged.length)) {
    const calls = `this log stands for over ${showCount(MAX_CALLS)} calls of one instance`;
    throw new LogError(`at that --sample-rate, ${calls}; give a shorter period, or --instances if it is a fleet's`);
  }
  const calls = scale < 1 ? downsampled(logged, scale) : upsampled(logged, whole, scale);
  const trace = { ...calls, cooldownMs: logged.cooldownMs, usage: logged.usage };
  const { callsPerSecond, keys, healthy } = profileOf(trace);
  // A burst of calls may be one request's fan-out, all in one instance. Downsampling would break it up, and upsampling
  // wouldn't restore it, so allow for the whole burst in the possible concurrency.
  const together = Math.ceil(whole.healthy.peakConcurrency / sampleRate);
  const possibleConcurrency = isBursty(logged, whole) ? together : whole.healthy.possibleConcurrency;
  const concurrency = { peakConcurrency: healthy.peakConcurrency, possibleConcurrency };
  return {
    trace,
    profile: { ...whole, callsPerSecond, keys, healthy: { ...whole.healthy, ...concurrency } },
    instances,
  };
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

/** Keeps a random share of the calls. Keeping every nth call would smooth away the bursts that one instance can get. */
function downsampled({ startMs, durationMs, outcome, key, length }: Trace, share: number): Trace {
  const random = seededRandom(4);
  const builder = new TraceBuilder();
  for (let index = 0; index < length; index++) {
    if (index === 0 || random() < share)
      builder.add(at(startMs, index), at(durationMs, index), at(outcome, index), key?.[index]);
  }
  return builder.build();
}

/**
 * Adds calls at Poisson times until there are `scale` times as many. Each copies a random call of the same incident, or
 * a random call outside incidents. Copying a neighbour would turn each stray failure into a burst.
 */
function upsampled(logged: Trace, { incidents }: Profile, scale: number): Trace {
  const { startMs, durationMs, outcome, key, length } = logged;
  const random = seededRandom(4);
  const inIncident = incidentMask(logged, incidents);
  const ordinary = Uint32Array.from(inIncident.keys()).filter((index) => !inIncident[index]);
  const parts = incidents.map((each) => ({
    ...each,
    from: indexAt(logged, each.startMs),
    to: indexAt(logged, each.endMs),
  }));
  const builder = new TraceBuilder();
  const add = (nowMs: number, model: number, keyModel = model): void =>
    builder.add(nowMs, at(durationMs, model), at(outcome, model), key?.[keyModel]);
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
      if (during !== undefined && during.startMs <= nowMs)
        add(nowMs, during.from + Math.floor(random() * (during.to - during.from)));
      else add(nowMs, anyOrdinary() ?? from);
    }
  }
  for (; next < length; next++) add(at(startMs, next), next);
  return builder.build();
}
