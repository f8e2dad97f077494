import { showCount } from '../base/format.ts';
import type { Reason } from '../base/reason.ts';
import type { Trace } from '../base/trace.ts';
import { staysFixed } from '../plan/held.ts';
import type { Plan, StatedFacts } from '../plan/plan.ts';
import { KEPT } from '../plan/timeouts.ts';
import type { Profile } from '../profile/profile.ts';
import type { ReplayResult } from '../replay/replay.ts';
import type { Replayable } from '../replay/replayable.ts';
import { fixedMayWin, fixedWins, type HeldBack, holdout } from './holdout.ts';
import { type Recommendation, recommendFixed, recommending } from './recommend.ts';

/** A log with more calls is split for a holdout test only if that could change the recommendation. */
const LONG_LOG_CALLS = 100_000;

/** Whether the user has asked for the self-tuning guard, whatever a replay says. */
export function insistsOnSelfTuning({ pins, selfTuning }: Plan, { breaker }: StatedFacts): boolean {
  return selfTuning !== undefined && (pins['breaker.mode'] ?? breaker) === 'auto';
}

/**
 * Chooses between the self-tuning guard and fixed numbers. Fixed numbers are fitted to the log, so they must win clearly
 * on calls that their search never saw. `replayed` gives the result of settings on the whole log.
 */
export function choose(
  trace: Trace,
  profile: Profile,
  plan: Plan,
  stated: StatedFacts,
  replayed: (settings: Replayable) => ReplayResult,
): { recommendation: Recommendation; heldBack: HeldBack | undefined } {
  const { selfTuning } = plan;
  if (selfTuning === undefined) {
    const recommendation = recommendFixed(trace, profile, plan, stated);
    return { recommendation, heldBack: holdout(trace, profile, stated)?.resultOf('fixed') };
  }

  if (!insistsOnSelfTuning(plan, stated) && staysFixed('breaker', profile, stated)) {
    const mode: Reason = { basis: 'stated', text: KEPT };
    const recommendation = { ...recommendFixed(trace, profile, plan, stated), overrides: { 'breaker.mode': mode } };
    return { recommendation, heldBack: undefined };
  }

  // A replay can't score a rate limit or an overload, which only the self-tuning guard adapts to.
  const isOpen = !insistsOnSelfTuning(plan, stated) && profile.strain === undefined && isSharp(profile);
  const isContest = isOpen && fixedMayWin(trace, profile, replayed(selfTuning), stated);
  const held = isContest || trace.length <= LONG_LOG_CALLS ? holdout(trace, profile, stated) : undefined;
  const recommendation = recommending(selfTuning, plan, stated);
  if (held === undefined || !isContest || !fixedWins(held)) return { recommendation, heldBack: held?.resultOf('auto') };

  const scores = `${showCount(held.avoidableOf('fixed'))} against ${showCount(held.avoidableOf('auto'))}`;
  const mode: Reason = {
    basis: 'measured',
    text: `fixed numbers misjudged fewer held-back calls than self-tuning: ${scores}`,
  };
  return {
    recommendation: { ...recommendFixed(trace, profile, plan, stated), overrides: { 'breaker.mode': mode } },
    heldBack: held.resultOf('fixed'),
  };
}

/** Whether the incidents are known well enough to fit numbers to. Metrics only guess at those that last under a scrape. */
function isSharp({ estimate, incidents }: Profile): boolean {
  return estimate === undefined || incidents.every(({ startMs, endMs }) => endMs - startMs >= estimate.scrapeMs);
}
