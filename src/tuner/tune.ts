import type { Settings } from '../core/settings.ts';
import type { Reason } from './base/reason.ts';
import type { Trace } from './base/trace.ts';
import { type Change, changesFrom } from './explain/changes.ts';
import { noteOnHiddenOutages, notesOn } from './explain/notes.ts';
import { reasonsFor } from './explain/reasons.ts';
import { noteOnUnnamedEndpoints } from './explain/unnamed-calls.ts';
import { type Verdict, verdictOn } from './explain/verdict.ts';
import type { Period } from './incidents/incidents.ts';
import { forComparison, withKnownOutcomes } from './incidents/known-outcomes.ts';
import type { Recovery } from './incidents/recovery.ts';
import { planFromLog, type StatedFacts } from './plan/plan.ts';
import type { Profile } from './profile/profile.ts';
import { type ReplayResult, replayUnguarded } from './replay/replay.ts';
import type { Replayable } from './replay/replayable.ts';
import { replayWithPeriods } from './replay/timeline.ts';
import { choose } from './search/choose.ts';
import type { HeldBack } from './search/holdout.ts';
import { withoutHarm } from './search/no-harm.ts';
import { type Comparison, compare, memoised, type Recommendation } from './search/recommend.ts';
import { type InjectedResult, injectedResults } from './search/validation.ts';

/** The settings for one dependency, with their evidence. */
export interface Tuning {
  /** They may be self-tuning. `reasons` names the values to write, and the others are defaults. */
  readonly settings: Settings;
  readonly verdict: Verdict;
  /** How the settings differ from `current`. Empty if that wasn't given. */
  readonly changes: readonly Change[];
  /** The reason for each value that the tuner chose, by its path in the settings, such as `timeout.read`. */
  readonly reasons: Readonly<Record<string, Reason>>;
  readonly recovery: Recovery;
  /** The settings that were compared. */
  readonly candidates: Recommendation['candidates'];
  /** The results on the log itself, which the search has seen. With no log, the sum over the injected faults. */
  readonly replay: Comparison & { readonly recommended: ReplayResult };
  readonly replayedOn: 'log' | 'metrics' | 'injected faults';
  /** When each candidate's breaker would not have been closed, in the log. */
  readonly openPeriods?: ReadonlyMap<Replayable, readonly Period[]>;
  /** The holdout results: the log's later part, under settings tuned on its earlier part alone. */
  readonly heldBack?: HeldBack | undefined;
  readonly injected: readonly InjectedResult[];
  /** What the user should know before relying on the settings. */
  readonly notes: readonly string[];
}

/**
 * Works out one dependency's settings from its calls and their profile. `progress` is called with the share that is
 * done.
 */
export function tune(
  trace: Trace,
  profile: Profile,
  stated: StatedFacts = {},
  progress?: (share: number) => void,
): Tuning {
  const known = withKnownOutcomes(trace);
  const plan = planFromLog(trace, profile, stated);
  const compared = forComparison(trace, known, profile.incidents, plan.recovery.ms);
  const watched = memoised((settings: Replayable) => replayWithPeriods(compared, settings));
  const replayed = (settings: Replayable): ReplayResult => watched(settings).result;
  const first = choose(trace, profile, plan, stated, replayed);
  progress?.(0.5);
  const checked = withoutHarm(first.recommendation, { trace, compared, profile, stated, replayed });
  const { recommendation } = checked;
  const { candidates } = recommendation;
  const replay = compare(candidates, (settings) => (settings ? replayed(settings) : replayUnguarded(compared)));
  progress?.(0.8);
  const reasons = reasonsFor(recommendation, profile, stated);
  return {
    settings: candidates.recommended,
    verdict: verdictOn(checked, trace, profile, replay, stated),
    changes: changesFrom(stated.current, candidates.recommended, reasons),
    reasons,
    recovery: plan.recovery,
    candidates,
    replay,
    replayedOn: trace.estimate ? 'metrics' : 'log',
    openPeriods: new Map(Object.values(candidates).map((settings) => [settings, watched(settings).open])),
    // The holdout test says nothing of a breaker that replaced the one that it tested.
    heldBack:
      candidates.recommended.breaker === first.recommendation.candidates.recommended.breaker
        ? first.heldBack
        : undefined,
    injected: injectedResults(known, profile, recommendation),
    notes: [
      ...noteOnHiddenOutages(known, compared, candidates, plan.recovery.ms, stated.goodCallWeight),
      ...notesOn(trace, known, profile, candidates.recommended, stated),
      ...noteOnUnnamedEndpoints(compared, profile, candidates.recommended, replay),
    ],
  };
}
