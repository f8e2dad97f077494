import type { Check } from '../lint/checklist.ts';
import { showShare } from '../tuner/base/format.ts';
import { misjudged } from '../tuner/replay/replay.ts';
import type { DependencyFindings, Findings } from './findings.ts';
import { headlineOf } from './verdicts.ts';

// Which dependencies need attention, and in what order. The terminal and the report both go by this.

/** With this share of failures, a dependency is failing even if they form no incident. */
export const FAILING_SHARE = 0.01;

/** The reasons for a place in the order, gravest first. */
const RANKS: readonly ((dependency: DependencyFindings) => boolean)[] = [
  (each) => headlineOf(each)?.emphasis === 'error',
  isFailing,
  (each) =>
    headlineOf(each)?.emphasis === 'warning' ||
    hasFailed(each.checklist?.recommended) ||
    hasFailed(each.checklist?.current),
  (each) => headlineOf(each) === undefined,
];

/** Whether a tuned dependency's calls went wrong, whatever the verdict on its settings. */
export function isFailing(dependency: DependencyFindings): boolean {
  const { tuning, profile } = dependency;
  return tuning !== undefined && (profile.incidents.length > 0 || (failureShare(dependency) ?? 0) >= FAILING_SHARE);
}

/** Whether a dependency has anything that puts it before those that are fine. */
export function needsAttention(dependency: DependencyFindings): boolean {
  return RANKS.some((applies) => applies(dependency));
}

/** Wrong tool or failed, then failing, then to review, then the rest. Within each, the more failures or losses first. */
export function worstFirst({ dependencies, goodCallWeight }: Findings): DependencyFindings[] {
  const ranked = dependencies.map((dependency) => {
    const result = dependency.replay?.recommended ?? dependency.replay?.current;
    return {
      dependency,
      rank: [...RANKS.map((applies) => applies(dependency)), true].indexOf(true),
      // `replay` judges settings, so only what they lose counts there.
      share: (dependency.tuning && failureShare(dependency)) ?? 0,
      lost: result?.goodCallsLost ?? 0,
      score: result ? misjudged(result, goodCallWeight) : 0,
    };
  });
  return ranked
    .sort((a, b) => a.rank - b.rank || b.share - a.share || b.lost - a.lost || b.score - a.score)
    .map(({ dependency }) => dependency);
}

/** The share of a dependency's calls that failed, as text. It is never rounded up to all of them. */
export function showFailureShare(dependency: DependencyFindings): string {
  const share = failureShare(dependency);
  if (share === undefined) return 'unknown';
  return share > 0.99 && share < 1 ? 'over 99%' : showShare(share);
}

/** Whether any of these rules failed. */
export function hasFailed(checks: readonly Check[] = []): boolean {
  return checks.some(({ result }) => result === 'fail');
}

function failureShare({ trace, profile }: DependencyFindings): number | undefined {
  return trace && profile.failures / profile.calls;
}
