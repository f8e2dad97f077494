import type { Forced } from '../../core/settings.ts';
import type { StoreKind } from '../../runtime/guard/extension.ts';
import type { Activity } from '../history/history.ts';
import type { Concern, Figures } from '../status.ts';

/** All that a dependency is judged by. */
export interface Evidence {
  readonly figures: Figures;
  readonly activity: Activity;
  readonly longestTimeoutMs: number;
  /** For how long each store has been failing, if it is. */
  readonly downForMs: Readonly<Record<StoreKind, number | undefined>>;
  /** For how long the first of the keys that are forced open has been, and the first of those forced closed. */
  readonly keysForcedForMs: Readonly<Record<Forced, number>>;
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

/** The epoch time of so long ago, if that is known. */
export function ago({ history }: Figures, ms: number | undefined): number | undefined {
  return ms === undefined ? undefined : Math.round(history.end - ms);
}

/** Whether one of these kinds has been found. */
export function includes(findings: readonly Finding[], ...kinds: Concern['kind'][]): boolean {
  return findings.some(({ kind }) => kinds.includes(kind));
}
