import { printable } from '../config/printable.ts';
import type { Verdict } from '../tuner/explain/verdict.ts';
import { misjudged } from '../tuner/replay/replay.ts';
import type { DependencyFindings, Findings } from './findings.ts';
import type { Emphasis } from './paint.ts';

/** A dependency's outcome in a word or two, and a line on why. */
export interface Headline {
  readonly word: string;
  readonly emphasis: Emphasis;
  readonly text: string;
}

const WORDS: Readonly<Record<Verdict['kind'], Omit<Headline, 'text'>>> = {
  apply: { word: 'apply', emphasis: 'good' },
  review: { word: 'review', emphasis: 'warning' },
  'wrong-tool': { word: 'wrong tool', emphasis: 'error' },
};
const WORST_FIRST: readonly (Emphasis | undefined)[] = ['error', 'warning', undefined, 'good'];

/** The verdict of `tune`, or the result of `replay --check`. */
export function headlineOf({ tuning, needlessLoss }: DependencyFindings): Headline | undefined {
  if (tuning !== undefined) return { ...WORDS[tuning.verdict.kind], text: printable(tuning.verdict.text) };
  if (needlessLoss === undefined) return undefined;
  const texts = needlessLoss.toSorted((a, b) => b.calls - a.calls).map(({ text }) => printable(text));
  return texts.length === 0
    ? { word: 'pass', emphasis: 'good', text: 'no good call is lost needlessly' }
    : { word: 'fail', emphasis: 'error', text: texts.join('; and ') };
}

/** The dependencies by their headlines, then by the good calls that they lose, then by their misjudged calls. */
export function worstFirst({ dependencies, goodCallWeight }: Findings): DependencyFindings[] {
  const ranked = dependencies.map((dependency) => {
    const result = dependency.replay?.recommended ?? dependency.replay?.current;
    const rank = WORST_FIRST.indexOf(headlineOf(dependency)?.emphasis);
    return {
      dependency,
      rank,
      lost: result?.goodCallsLost ?? 0,
      score: result ? misjudged(result, goodCallWeight) : 0,
    };
  });
  return ranked.sort((a, b) => a.rank - b.rank || b.lost - a.lost || b.score - a.score).map((each) => each.dependency);
}
