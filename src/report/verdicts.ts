import { printable } from '../config/printable.ts';
import type { Verdict } from '../tuner/explain/verdict.ts';
import type { DependencyFindings } from './findings.ts';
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

/** The verdict of `tune`, or the result of `replay --check`. */
export function headlineOf({ tuning, needlessLoss }: DependencyFindings): Headline | undefined {
  if (tuning !== undefined) return { ...WORDS[tuning.verdict.kind], text: printable(tuning.verdict.text) };
  if (needlessLoss === undefined) return undefined;
  const texts = needlessLoss.toSorted((a, b) => b.calls - a.calls).map(({ text }) => printable(text));
  return texts.length === 0
    ? { word: 'pass', emphasis: 'good', text: 'no good call is lost needlessly' }
    : { word: 'fail', emphasis: 'error', text: texts.join('; and ') };
}
