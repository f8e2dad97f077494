import type { Verdict } from '../../core/verdict.ts';

/** The verdict on a result before the user's `classify` has had its say. */
export interface Classification {
  readonly status: number | undefined;
  readonly verdict: Verdict;
}
