import { at, CODE, indexAt, type Trace } from '../base/trace.ts';
import type { Incident, Period } from './incidents.ts';
import { findOverload } from './overload.ts';
import { findRateLimit } from './rate-limit.ts';

/**
 * Trouble that depends on how much is sent. A replay can't score it, since the logged answers stay as they were,
 * whatever a guard refuses.
 */
export interface Strain {
  readonly kind: 'rate-limit' | 'overload';
  readonly periods: readonly Period[];
  /** The calls a second that the dependency answered meanwhile. */
  readonly acceptedPerSecond: number;
  /** In an overload, the calls that it can work on at once: that rate times its unloaded latency (Little's law). */
  readonly concurrency: number | undefined;
  /** The calls that were made in those periods. */
  readonly calls: number;
  readonly failures: number;
  /** Whether it accounts for at least half of the failures in it and in all incidents together. */
  readonly dominates: boolean;
}

/** Finds a rate limit or an overload, and marks the incidents that are part of it. */
export function findStrain(
  trace: Trace,
  incidents: readonly Incident[],
): { strain: Strain | undefined; incidents: Incident[] } {
  const marked = (found: readonly Incident[], periods: readonly Period[] = []): Incident[] =>
    found.map((each) => (periods.some((period) => covers(period, each)) ? { ...each, strained: true } : each));
  const limit = findRateLimit(trace);
  const unlimited = marked(incidents, limit?.periods);
  const overload = findOverload(trace, unlimited);
  const all = marked(unlimited, overload?.periods);
  const [worst] = [limit, overload]
    .flatMap((found) => (found ? [{ ...found, ...countIn(trace, found.periods) }] : []))
    .sort((a, b) => b.failures - a.failures);
  const others = all.filter(({ strained }) => !strained);
  return {
    strain: worst && { ...worst, dominates: worst.failures >= countIn(trace, others).failures },
    incidents: all,
  };
}

/** Whether most of an incident lies in a period. */
function covers(period: Period, { startMs, endMs }: Period): boolean {
  return Math.min(period.endMs, endMs) - Math.max(period.startMs, startMs) >= (endMs - startMs) / 2;
}

function countIn(trace: Trace, periods: readonly Period[]): { calls: number; failures: number } {
  let [calls, failures] = [0, 0];
  for (const { startMs, endMs } of periods) {
    for (let index = indexAt(trace, startMs); index < trace.length && at(trace.startMs, index) <= endMs; index++) {
      calls++;
      if (trace.outcome[index] === CODE.failure) failures++;
    }
  }
  return { calls, failures };
}
