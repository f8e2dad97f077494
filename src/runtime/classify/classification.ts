import type { Diagnosis, Verdict } from '../../core/verdict.ts';

/** What a transport makes of a result, before a client's error or the user's `classify` has had its say. */
export interface Classification {
  readonly status: number | undefined;
  readonly verdict: Verdict;
}

/** The last word on a result. */
export interface Judgement extends Classification, Diagnosis {
  /** Whether the verdict is a diagnosis, by a client's error or by `classify`. It then outranks the status. */
  readonly diagnosed?: boolean | undefined;
  /** Whether a result that is `ignored` came from the upstream, and so shows that the upstream is up. */
  readonly answered?: boolean | undefined;
}
