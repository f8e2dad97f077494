import { answerTimeoutMs, type Settings } from '../../core/settings.ts';
import { sourceOf } from '../base/estimate.ts';
import { showCount, showTime } from '../base/format.ts';
import type { Trace } from '../base/trace.ts';
import type { Strain } from '../incidents/strain.ts';
import { MIN_HEALTHY_CALLS } from '../plan/derive.ts';
import { whyUnbounded } from '../plan/estimated-timeouts.ts';
import { pinsAny } from '../plan/pins.ts';
import type { StatedFacts } from '../plan/plan.ts';
import type { Profile } from '../profile/profile.ts';
import type { ReplayResult } from '../replay/replay.ts';
import type { Checked } from '../search/no-harm.ts';
import type { Comparison } from '../search/recommend.ts';
import { cutUnlessNamed } from './unnamed-calls.ts';

/** What to do with some tuned settings. */
export interface Verdict {
  readonly kind: 'apply' | 'review' | 'wrong-tool';
  /** One line, which doesn't repeat the kind: why they are safe, what to review, or the trouble and what to do. */
  readonly text: string;
}

type Results = Comparison & { readonly recommended: ReplayResult };

/** A timeout gives most calls little protection if it is this long, and this many times their median. */
const LOOSE = { ms: 5000, medians: 100 };

/** The one thing that the user most needs to know about a recommendation. */
export function verdictOn(
  checked: Checked,
  trace: Trace,
  profile: Profile,
  results: Results,
  stated: StatedFacts,
): Verdict {
  const { strain } = profile;
  if (strain?.dominates) return { kind: 'wrong-tool', text: describeStrain(strain) };
  const doubt = doubtAbout(checked, trace, profile, results, stated);
  if (doubt !== undefined) return { kind: 'review', text: doubt };

  const { recommended, noBreaker } = results;
  const what = checked.recommendation.candidates.recommended.breaker.mode === 'auto' ? 'self-tuning' : 'fixed numbers';
  const spared = noBreaker.doomedCallsSent - recommended.doomedCallsSent;
  const lost = recommended.goodCallsLost === 0 ? 'no good call' : showCount(recommended.goodCallsLost, 'good call');
  const outcome =
    spared > 0
      ? `${showCount(spared)} of ${showCount(noBreaker.doomedCallsSent, 'doomed call')} spared, and ${lost} lost`
      : `${lost} lost${profile.incidents.length === 0 ? `, in a ${sourceOf(profile)} with no incident` : ''}`;
  return { kind: 'apply', text: `${what}: ${outcome}` };
}

/** Names a rate limit or an overload, with its figure and what to do about it. */
export function describeStrain({ kind, acceptedPerSecond, concurrency = 1 }: Strain): string {
  // The advice is about the rate: a bulkhead as small as the concurrency would refuse good calls in every burst.
  if (kind === 'overload')
    return `overload above about ${showCount(concurrency, 'call')} at once (${acceptedPerSecond}/s): stay below that rate, or add capacity`;
  if (acceptedPerSecond === 0) return 'a rate limit (429) that accepted no calls: raise the quota, or wait for it';
  return `a rate limit (429) of about ${acceptedPerSecond}/s: send less, cache, or raise the quota`;
}

/** The gravest reason to look before applying, if there is any. */
function doubtAbout(
  { recommendation: { candidates, plan }, fellBackOn, worseThan }: Checked,
  trace: Trace,
  { healthy, strain, estimate }: Profile,
  { recommended: { lostTo } }: Results,
  { callerTimeoutMs, current }: StatedFacts,
): string | undefined {
  const settings = candidates.recommended;
  const isPinned = pinsAny(plan.pins, 'timeout.', 'operations.');
  if (lostTo.timeout > 0 && (isPinned || callerTimeoutMs !== undefined || fellBackOn === 'current')) {
    const whose = isPinned
      ? 'the pinned timeouts'
      : callerTimeoutMs === undefined
        ? 'the current timeouts'
        : `the caller's ${showTime(callerTimeoutMs)}`;
    return `${showCount(lostTo.timeout, 'good call')} would not fit in ${whose}; check that they may be cut`;
  }
  if (estimate?.isPartial) return 'the server gave partial answers, so incidents may be missing; run it again';
  const unbounded = estimate && whyUnbounded(estimate);
  if (unbounded && !isPinned) return `the timeout is unknown, since ${unbounded}; check it, or add buckets`;
  const unnamed = cutUnlessNamed(trace, settings);
  if (unnamed > 0)
    return `the timeout of ${showTime(answerTimeoutMs(settings.timeout))} cuts ${showCount(unnamed, 'good call')} unless they give their 'operation'; name it, or raise the timeout`;
  if (worseThan !== undefined) return `the best that your choices allow misjudges more calls here than ${worseThan}`;
  if (
    lostTo.bulkhead > 0 &&
    (plan.slots.fixed.basis === 'stated' || 'bulkhead.max' in plan.pins) &&
    healthy.peakConcurrency > settings.bulkhead.max
  )
    return `the bulkhead that you gave refuses ${showCount(lostTo.bulkhead, 'good call')}; check that it should`;
  if (healthy.calls < MIN_HEALTHY_CALLS)
    return `${healthy.calls === 0 ? 'no healthy call' : `only ${showCount(healthy.calls, 'healthy call')}`}, so these are loose guesses; tune again on a longer ${sourceOf({ estimate })}`;
  if (strain !== undefined) return `besides outages, ${describeStrain(strain)}`;
  if (fellBackOn === 'loose') return 'a breaker loses more calls here than it spares, so this one opens very late';
  return doubtAboutTimeouts(settings, healthy.latencyMs.p50, current, callerTimeoutMs !== undefined || isPinned);
}

function doubtAboutTimeouts(
  { timeout, operations }: Settings,
  medianMs: number,
  current: Settings | undefined,
  areGiven: boolean,
): string | undefined {
  if (areGiven) return undefined;
  const [readMs, inForceMs] = [answerTimeoutMs(timeout), current && answerTimeoutMs(current.timeout)];
  if (inForceMs !== undefined && Number.isFinite(inForceMs) && readMs < inForceMs)
    return `calls hung, so the timeout falls from ${showTime(inForceMs)} to ${showTime(readMs)}; check that none needs longer`;
  if (readMs === inForceMs || operations !== undefined || readMs < Math.max(LOOSE.ms, medianMs * LOOSE.medians))
    return undefined;
  return `most calls take ${showTime(medianMs)}, but slow ones need a timeout of ${showTime(readMs)}; --caller-timeout cuts them`;
}
