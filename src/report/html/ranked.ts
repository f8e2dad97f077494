import type { Tuning } from '../../tuner/tune.ts';
import { hasFailed, isFailing, needsAttention, worstFirst } from '../attention.ts';
import type { DependencyFindings, Findings } from '../findings.ts';
import { headlineOf } from '../verdicts.ts';
import { html, type Markup, tag } from './markup.ts';

/** A tuned dependency, with its place in the report. */
export interface Ranked extends DependencyFindings {
  readonly tuning: Tuning;
  /** Whether it has its charts and its files. */
  readonly isInFull: boolean;
  /** The id of its section, if it has one. */
  readonly id: string | undefined;
}

/** More would make a page too large to pass around. */
export const MAX_IN_FULL = 30;

/** The dependencies in the report's order. */
export function ranked(findings: Findings): Ranked[] {
  return worstFirst(findings).map((dependency, index) => ({
    ...dependency,
    tuning: dependency.tuning as Tuning,
    isInFull: index < MAX_IN_FULL,
    id: index < MAX_IN_FULL || needsAttention(dependency) ? `dependency-${index}` : undefined,
  }));
}

/** A dependency's verdict, and the words that say why it needs attention. */
export function markWords(dependency: Ranked): string[] {
  return [
    headlineOf(dependency)?.word ?? '',
    ...(isFailing(dependency) ? ['failing'] : []),
    ...(hasFailed(dependency.checklist?.recommended) ? ['fails a check'] : []),
    ...(hasFailed(dependency.checklist?.current) ? ['faulty settings today'] : []),
  ];
}

/** The same, as tags. */
export function marks(dependency: Ranked): Markup {
  return html`${markWords(dependency).map((word) => html`${tag(word)} `)}`;
}
