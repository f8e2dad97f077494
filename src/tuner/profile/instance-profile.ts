import { at, byKey, isGood, NO_INSTANCE, pick, type Trace } from '../base/trace.ts';
import { type Incident, incidentMask } from '../incidents/incidents.ts';
import { withKnownOutcomes } from '../incidents/known-outcomes.ts';
import { BLOCK_CALLS, busiestSecond, peakConcurrency, type Rates, rates } from '../incidents/rates.ts';
import { type KeyProfile, keyProfile } from './key-profile.ts';

/** The traffic that one set of settings must suit on every instance. */
export interface InstanceProfile {
  /** The quietest instance's quiet rate, the typical rate where the median call was made, and the highest peak. */
  readonly callsPerSecond: Rates;
  readonly keys: KeyProfile | undefined;
  /** The most healthy calls that any one instance had at once. */
  readonly peakConcurrency: number;
  /** The most calls that any one instance began within a second. */
  readonly busiestSecond: number;
}

interface Measured extends InstanceProfile {
  readonly calls: number;
  readonly named: boolean;
}

/** Measures each instance's own calls, over the time for which it ran. */
export function instanceProfile(trace: Trace, instance: Uint16Array, incidents: readonly Incident[]): InstanceProfile {
  const inIncident = incidentMask(trace, incidents);
  // Calls that a full bulkhead refused are part of the demand that the next one must fit.
  const demand = withKnownOutcomes(trace);
  const all = Array.from(byKey(instance), ([number, indexes]): Measured => {
    const own = pick(demand, indexes);
    const isHealthy = (place: number): boolean => !inIncident[at(indexes, place)] && isGood(own.outcome[place]);
    return {
      calls: own.length,
      named: number !== NO_INSTANCE,
      callsPerSecond: rates(own),
      keys: own.key && keyProfile(own, own.key, isHealthy),
      peakConcurrency: peakConcurrency(own, isHealthy),
      busiestSecond: trace.wholeSeconds ? busiestSecond(own) : 0,
    };
  });
  const most = (figure: (each: Measured) => number | undefined): number =>
    all.reduce((highest, each) => Math.max(highest, figure(each) ?? 0), 0);
  // A pod that made a handful of calls before it was replaced has no rate to speak of.
  const steady = all.filter(({ calls, named }) => named && calls > BLOCK_CALLS);
  const across = (ratesOf: (each: Measured) => Rates): Rates =>
    steady.length > 0 ? combined(steady, ratesOf) : evenShare(trace);

  return {
    callsPerSecond: across((each) => each.callsPerSecond),
    keys: trace.key && {
      count: most(({ keys }) => keys?.count),
      inUse: most(({ keys }) => keys?.inUse),
      callsPerSecond: across((each) => (each.keys ?? each).callsPerSecond),
      peakConcurrency: most(({ keys }) => keys?.peakConcurrency),
    },
    peakConcurrency: most((each) => each.peakConcurrency),
    busiestSecond: most((each) => each.busiestSecond),
  };
}

function combined(instances: readonly Measured[], ratesOf: (each: Measured) => Rates): Rates {
  const sorted = instances
    .map((each) => ({ ...ratesOf(each), calls: each.calls }))
    .sort((a, b) => a.typical - b.typical);
  let half = sorted.reduce((sum, { calls }) => sum + calls, 0) / 2;
  const median = sorted.find(({ calls }) => {
    half -= calls;
    return half <= 0;
  }) as Rates;
  return {
    quiet: sorted.reduce((lowest, { quiet }) => Math.min(lowest, quiet), median.quiet),
    typical: median.typical,
    peak: sorted.reduce((highest, { peak }) => Math.max(highest, peak), median.peak),
  };
}

function evenShare(trace: Trace): Rates {
  const { quiet, typical, peak } = rates(trace);
  const share = (rate: number): number => Number((rate / (trace.instances ?? 1)).toPrecision(3));
  return { quiet: share(quiet), typical: share(typical), peak: share(peak) };
}
