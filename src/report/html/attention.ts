import type { Check } from '../../lint/checklist.ts';
import { showShare } from '../../tuner/base/format.ts';
import type { Tuning } from '../../tuner/tune.ts';
import type { DependencyFindings, Findings } from '../findings.ts';
import { headlineOf } from '../verdicts.ts';
import { html, type Markup, tag } from './markup.ts';

/** A tuned dependency, with its place in the report. */
export interface Ranked extends DependencyFindings {
  readonly tuning: Tuning;
  /** Whether its calls went wrong, whatever the verdict on its settings. */
  readonly isFailing: boolean;
  readonly needsAttention: boolean;
  /** Whether it has its charts and its files. */
  readonly isInFull: boolean;
  /** The id of its section, if it has one. */
  readonly id: string | undefined;
}

/** More would make a page too large to pass around. */
export const MAX_IN_FULL = 30;
/** With this share of failures, a dependency is failing even if they form no incident. */
export const FAILING_SHARE = 0.01;

/** The dependencies in the report's order: wrong tool, failing, to review, then the rest, each by its failure share. */
export function ranked({ dependencies }: Findings): Ranked[] {
  const judged = dependencies.map((dependency) => {
    const { profile, checklist } = dependency;
    const tuning = dependency.tuning as Tuning;
    const share = failureShare(dependency) ?? 0;
    const isFailing = profile.incidents.length > 0 || share >= FAILING_SHARE;
    const { kind } = tuning.verdict;
    const isDoubtful = kind === 'review' || hasFailed(checklist?.recommended) || hasFailed(checklist?.current);
    const rank = [kind === 'wrong-tool', isFailing, isDoubtful, true].indexOf(true);
    return { dependency: { ...dependency, tuning, isFailing, needsAttention: rank < 3 }, rank, share };
  });
  return judged
    .sort((a, b) => a.rank - b.rank || b.share - a.share)
    .map(({ dependency }, index) => ({
      ...dependency,
      isInFull: index < MAX_IN_FULL,
      id: index < MAX_IN_FULL || dependency.needsAttention ? `dependency-${index}` : undefined,
    }));
}

/** The share of a dependency's calls that failed, as text. It is never rounded up to all of them. */
export function showFailureShare(dependency: DependencyFindings): string {
  const share = failureShare(dependency);
  if (share === undefined) return 'unknown';
  return share > 0.99 && share < 1 ? 'over 99%' : showShare(share);
}

/** A dependency's verdict, and the marks that say why it needs attention. */
export function marks(dependency: Ranked): Markup {
  const words = [
    headlineOf(dependency)?.word ?? '',
    ...(dependency.isFailing ? ['failing'] : []),
    ...(hasFailed(dependency.checklist?.recommended) ? ['fails a check'] : []),
    ...(hasFailed(dependency.checklist?.current) ? ['faulty settings today'] : []),
  ];
  return html`${words.map((word) => html`${tag(word)} `)}`;
}

function failureShare({ trace, profile }: DependencyFindings): number | undefined {
  return trace && profile.failures / profile.calls;
}

/** Whether any of these rules failed. */
export function hasFailed(checks: readonly Check[] = []): boolean {
  return checks.some(({ result }) => result === 'fail');
}
