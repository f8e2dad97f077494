import { DEFAULTS } from '../../config/defaults.ts';
import { showCount } from '../base/format.ts';
import type { Derived } from '../base/reason.ts';
import { at, byKey, isGood, pick, type Trace } from '../base/trace.ts';
import { incidentMask } from '../incidents/incidents.ts';
import { peakConcurrency } from '../incidents/rates.ts';
import type { Profile } from '../profile/profile.ts';
import { slotsWithin } from './bounds.ts';
import { deriveSlots, slotsFor } from './derive.ts';
import type { StatedFacts } from './facts.ts';
import { KEPT } from './timeouts.ts';

/** The size of a fixed bulkhead, and the ceiling that a self-tuning one needs. */
export interface PlannedSlots {
  readonly fixed: Derived<number>;
  readonly ceiling: Derived<number>;
}

/** The slots that fit every good call of a log, in incidents too, if none runs for over `limitMs`. */
export function slotsFromLog(known: Trace, profile: Profile, limitMs: number, stated: StatedFacts): PlannedSlots {
  const healthy = deriveSlots(profile, stated.kept?.keys?.share ?? DEFAULTS.keys.share);
  // The healthy figure covers all other moments.
  const near = incidentMask(
    known,
    profile.incidents.map((each) => ({
      ...each,
      parts: undefined,
      key: undefined,
      startMs: each.startMs - limitMs,
      endMs: each.endMs + limitMs,
    })),
  );
  const isAnswered = (index: number): boolean => near[index] === 1 && isGood(known.outcome[index]);
  const peak = profile.incidents.length === 0 ? 0 : busiestInstance(known, limitMs, isAnswered);
  const text = `at most ${showCount(peak, 'good call')} ran at once, in an incident, plus half as headroom`;
  const fixed: Derived<number> =
    slotsFor(peak) > healthy.value ? { value: slotsFor(peak), basis: 'measured', text } : healthy;
  const borne = profile.strain?.concurrency;
  if (borne === undefined) return { fixed, ceiling: fixed };
  // The calls that queued in an overload are no reason to let more of them in.
  const room = `three times the ${showCount(borne, 'call')} that the upstream can work on at once`;
  return { fixed, ceiling: { value: slotsFor(borne * 2), basis: 'measured', text: room } };
}

/** The most calls that one instance had running at once, among those that `counts` accepts. */
export function busiestInstance(trace: Trace, limitMs: number, counts: (index: number) => boolean): number {
  if (trace.instance === undefined) return peakConcurrency(trace, counts, limitMs);
  let most = 0;
  for (const [, indexes] of byKey(trace.instance)) {
    const own = peakConcurrency(pick(trace, indexes), (place) => counts(at(indexes, place)), limitMs);
    most = Math.max(most, own);
  }
  return most;
}

/**
 * The slots to recommend. A larger bulkhead that is in force stays: it may be there for a burst that this log happens
 * not to hold. A ceiling that the user gave is kept to, unless it is above the default and the calls outgrew it, since
 * the tuner itself writes such ceilings.
 */
export function withSlotsInForce(needed: Derived<number>, { current, bounds }: StatedFacts): Derived<number> {
  const { mode, max = 0 } = current?.bulkhead ?? {};
  // The default ceiling is nobody's choice.
  const inForce = Math.max(mode === 'auto' && max === DEFAULTS.bulkheadMax ? 0 : max, raisedCeiling(bounds?.slots));
  if (Number.isFinite(inForce) && inForce > needed.value)
    return slotsWithin({ value: inForce, basis: 'stated', text: KEPT }, bounds);
  const isOutgrown = raisedCeiling(bounds?.slots) > 0 && needed.value > slotsFor(bounds?.slots as number);
  return isOutgrown ? needed : slotsWithin(needed, bounds);
}

function raisedCeiling(ceiling = 0): number {
  return ceiling > DEFAULTS.bulkheadMax ? ceiling : 0;
}
