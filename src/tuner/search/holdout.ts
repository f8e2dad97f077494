import { at, CODE, indexAt, slice, type Trace } from '../base/trace.ts';
import { type Incident, incidentMask, isBlip } from '../incidents/incidents.ts';
import { withKnownOutcomes } from '../incidents/known-outcomes.ts';
import { deriveRecovery, isRealOutage } from '../incidents/recovery.ts';
import { MIN_HEALTHY_CALLS } from '../plan/derive.ts';
import { planFromLog, type StatedFacts } from '../plan/plan.ts';
import { oneInstance } from '../profile/one-instance.ts';
import type { Profile } from '../profile/profile.ts';
import { misjudged, type ReplayResult } from '../replay/replay.ts';
import { type Comparison, compare, memoised, recommendFixed, recommending, replayOn } from './recommend.ts';
import { MIN_TRIP_MS } from './trip-rules.ts';

/** The log's later part, under the settings that its earlier part alone gives. */
export interface HeldBack {
  readonly startMs: number;
  readonly incidents: number;
  readonly replay: Comparison;
}

/** The two kinds of guard, each tuned on a log's earlier part and replayed on its later part when it is asked for. */
export interface Holdout {
  /** How many incidents were held back. */
  readonly incidents: number;
  resultOf(mode: 'auto' | 'fixed'): HeldBack;
  /** The misjudged calls that a breaker could have avoided: not the background failures, nor what the timeouts cut. */
  avoidableOf(mode: 'auto' | 'fixed'): number;
}

/** To win clearly, fixed numbers must misjudge this share of the calls or less, and so many fewer, over so many incidents. */
const CLEAR_WIN = { share: 0.75, calls: 20, incidents: 2 };

/**
 * Holdout validation: splits the log after its middle incident. Gives `undefined` unless each part has an incident, no
 * recovery was hidden, and the earlier part has enough calls to search.
 */
export function holdout(trace: Trace, { incidents }: Profile, stated: StatedFacts): Holdout | undefined {
  const startMs = splitMs(incidents);
  if (startMs === undefined) return undefined;
  const earlier = slice(trace, 0, indexAt(trace, startMs));
  const later = slice(trace, earlier.length, trace.length);
  if (earlier.length === 0) return undefined;
  const { profile } = oneInstance(earlier);
  if (profile.healthy.calls < MIN_HEALTHY_CALLS) return undefined;

  const plan = planFromLog(earlier, profile, stated);
  const run = memoised(replayOn(later));
  const count = incidents.filter((incident) => incident.startMs > startMs).length;
  const results: Partial<Record<'auto' | 'fixed', HeldBack>> = {};
  const resultOf = (mode: 'auto' | 'fixed'): HeldBack => {
    if (results[mode] !== undefined) return results[mode];
    const { candidates } =
      mode === 'auto' && plan.selfTuning !== undefined
        ? recommending(plan.selfTuning, plan, stated)
        : recommendFixed(earlier, profile, plan, stated);
    results[mode] = { startMs, incidents: count, replay: compare(candidates, run) };
    return results[mode];
  };
  const avoidableOf = (mode: 'auto' | 'fixed'): number =>
    avoidable(resultOf(mode).replay.recommended as ReplayResult, later, incidents, stated);
  return { incidents: count, resultOf, avoidableOf };
}

/** Whether fixed numbers did so much better than the self-tuning guard that luck is an unlikely cause. */
export function fixedWins(held: Holdout): boolean {
  return held.incidents >= CLEAR_WIN.incidents && isClearWin(held.avoidableOf('fixed'), held.avoidableOf('auto'));
}

/**
 * Whether fixed numbers could win at all, given what the self-tuning guard did on the whole log. In each outage they
 * must send half a second of calls to open, and then refuse calls until their first wait is over.
 */
export function fixedMayWin(
  trace: Trace,
  { incidents }: Profile,
  selfTuning: ReplayResult,
  stated: StatedFacts,
): boolean {
  const { ms, keptCooldownMs: waitMs = ms } = deriveRecovery(incidents, stated.recoveryMs, trace.cooldownMs);
  const callsIn = (fromMs: number, toMs: number): number => Math.max(0, indexAt(trace, toMs) - indexAt(trace, fromMs));
  const least = incidents.filter(isRealOutage).reduce((sum, { startMs, endMs }) => {
    const lost = isBlip({ startMs, endMs }) ? 0 : callsIn(endMs, startMs + MIN_TRIP_MS + waitMs);
    const sent = callsIn(startMs, isBlip({ startMs, endMs }) ? endMs : startMs + MIN_TRIP_MS);
    return sum + sent + lost * (stated.goodCallWeight ?? 1);
  }, 0);
  return isClearWin(least, avoidable(selfTuning, trace, incidents, stated));
}

function isClearWin(fixed: number, selfTuning: number): boolean {
  return fixed <= Math.min(selfTuning * CLEAR_WIN.share, selfTuning - CLEAR_WIN.calls);
}

function splitMs(incidents: readonly Incident[]): number | undefined {
  if (incidents.some(({ recovery }) => recovery === 'hidden')) return undefined;
  const lasting = incidents.filter((incident) => !isBlip(incident));
  const known = lasting.length > 0 ? lasting : incidents;
  const [before, after] = known.slice(Math.ceil(known.length / 2) - 1);
  return before && after && (before.endMs + after.startMs) / 2;
}

function avoidable(
  result: ReplayResult,
  trace: Trace,
  incidents: readonly Incident[],
  { goodCallWeight = 1 }: StatedFacts,
): number {
  const { outcome, length } = withKnownOutcomes(trace);
  const inIncident = incidentMask(trace, incidents);
  let background = 0;
  for (let index = 0; index < length; index++)
    if (at(outcome, index) === CODE.failure && !inIncident[index]) background++;
  return Math.max(
    0,
    Math.round(misjudged(result, goodCallWeight) - result.lostTo.timeout * goodCallWeight - background),
  );
}
