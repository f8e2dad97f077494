import type { Activity } from '../history/history.ts';
import type { Concern, Figures } from '../status.ts';

/** All that a dependency is judged by. */
export interface Evidence {
  readonly figures: Figures;
  readonly activity: Activity;
  readonly longestTimeoutMs: number;
  /** Whether `close()` has been called. */
  readonly isShutDown: boolean;
}

/** A concern, with what it takes to compare it with another dependency's. */
export interface Finding extends Concern {
  /** The share of callers that it shuts out, where that is known without any call being made. */
  readonly reach?: number;
  /** How many things it is about, if those are not calls. */
  readonly size?: number;
}

/** Looks for one thing that may be wrong. `earlier` is what the checks before it have found. */
export type Check = (evidence: Evidence, earlier: readonly Finding[]) => Finding | undefined;

/** Whether one of these kinds has been found. */
export function includes(findings: readonly Finding[], ...kinds: Concern['kind'][]): boolean {
  return findings.some(({ kind }) => kinds.includes(kind));
}
