import { showCount, showTime } from '../base/format.ts';
import { at, isGood, type Trace } from '../base/trace.ts';
import { incidentMask } from '../incidents/incidents.ts';
import { forComparison, withKnownOutcomes, withLateCallsDoomed } from '../incidents/known-outcomes.ts';
import { deriveRecovery, isOutage } from '../incidents/recovery.ts';
import { CALLER_SHARE } from '../plan/derive.ts';
import type { StatedFacts } from '../plan/plan.ts';
import type { Profile } from '../profile/profile.ts';
import { type LostTo, replay, replayUnguarded } from '../replay/replay.ts';
import type { Replayable } from '../replay/replayable.ts';

/** Good calls that some settings lose for nothing. */
export interface NeedlessLoss {
  readonly cause: keyof LostTo;
  readonly calls: number;
  /** One line: what is lost, and what to change. */
  readonly text: string;
}

/**
 * The good calls that settings needn't lose on a log, by cause. It is empty if there are none.
 *
 * A timeout needn't cut any call that its caller would have waited for. Refusals are the price of sparing doomed calls,
 * so they are needless only if they outnumber those, or if a fixed bulkhead makes them in healthy times.
 */
export function needlessLoss(
  trace: Trace,
  profile: Profile,
  settings: Replayable,
  { callerTimeoutMs, goodCallWeight = 1 }: Pick<StatedFacts, 'callerTimeoutMs' | 'goodCallWeight'> = {},
): NeedlessLoss[] {
  const recoveryMs = deriveRecovery(profile.incidents, undefined, trace.cooldownMs).ms;
  const compared = forComparison(trace, withKnownOutcomes(trace), profile.incidents, recoveryMs);
  const allowedMs = Math.floor((callerTimeoutMs ?? Number.POSITIVE_INFINITY) * CALLER_SHARE);
  const known = withLateCallsDoomed(atTheirShortest(compared), () => allowedMs);
  const inOutage = incidentMask(known, profile.incidents.filter(isOutage));
  let [cut, slowestMs, crowdedOut] = [0, 0, 0];
  const { lostTo, doomedCallsSent } = replay(known, settings, {
    decided: (index, _, cause) => {
      if (!isGood(known.outcome[index])) return;
      if (cause === 'bulkhead' && !inOutage[index]) crowdedOut++;
      if (cause !== 'timeout') return;
      cut++;
      slowestMs = Math.max(slowestMs, at(known.durationMs, index));
    },
  });
  const spared = replayUnguarded(known).doomedCallsSent - doomedCallsSent;
  // What the self-tuning guard refuses under strain is how it gets the other calls answered, which no replay shows.
  const unscored = settings.breaker.mode === 'auto' ? (profile.strain?.calls ?? 0) : 0;
  const doesHarm = (lostTo.breaker + lostTo.bulkhead - unscored) * Math.min(1, goodCallWeight) > spared;
  const full = doesHarm ? lostTo.bulkhead : settings.bulkhead.mode === 'auto' ? 0 : crowdedOut;
  const good = (calls: number): string => showCount(calls, 'good call');
  const losses: NeedlessLoss[] = [
    {
      cause: 'timeout',
      calls: cut,
      text: `the timeouts cut ${good(cut)}, which took up to ${showTime(slowestMs)}${trace.estimate ? ' or more' : ''}; raise them`,
    },
    {
      cause: 'breaker',
      calls: doesHarm ? lostTo.breaker : 0,
      text: `the breaker refuses ${good(lostTo.breaker)} and spares ${showCount(spared, 'doomed call')}; shorten its wait, or make it open later`,
    },
    {
      cause: 'bulkhead',
      calls: full,
      text: `the bulkhead of ${showCount(settings.bulkhead.max)} refuses ${good(full)}; raise it`,
    },
  ];
  return losses.filter(({ calls }) => calls > 0);
}

/** A call that was rebuilt from a bucket may have taken no longer than its lower bound, so only that can fail a build. */
function atTheirShortest(trace: Trace): Trace {
  const { estimate, durationMs, outcome } = trace;
  if (estimate === undefined || estimate.durations === 'max') return trace;
  const shortest = (ms: number): number => estimate.boundsMs.findLast((boundMs) => boundMs < ms) ?? 0;
  return { ...trace, durationMs: durationMs.map((ms, index) => (isGood(outcome[index]) ? shortest(ms) + 0.001 : ms)) };
}
